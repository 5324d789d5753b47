"""This module keeps released import paths working after the code behind them has moved or been renamed.

To forward something, add a line to `FORWARDED`. An old name gives the very same object as the new one, so
`isinstance`, `except` and old pickles all keep working. `tests/release` fails for any released name that is lost.
An engine function that only a release needs goes in `oracle.engine.released`, and is forwarded from here.
"""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pkgutil import resolve_name
from types import ModuleType

# A module is written `package.module`, and a name in it `package.module:name`, under the module's current path.
FORWARDED = {
    "oracle.core.archives": "oracle.core.readers.archives",
    "oracle.core.arrays": "oracle.core.readers.arrays",
    "oracle.core.calibration": "oracle.core.runs.calibration",
    "oracle.core.classes": "oracle.core.readers.classes",
    "oracle.core.collection": "oracle.core.readers.collection",
    "oracle.core.comparison": "oracle.core.runs.comparison",
    "oracle.core.concepts": "oracle.core.runs.concepts",
    "oracle.core.document": "oracle.core.reporting.document",
    "oracle.core.drawing": "oracle.core.reporting.drawing",
    "oracle.core.histogram": "oracle.core.runs.histogram",
    "oracle.core.image_set": "oracle.core.readers.image_set",
    "oracle.core.images": "oracle.core.imaging.images",
    "oracle.core.labels": "oracle.core.readers.labels",
    "oracle.core.limits": "oracle.core.readers.limits",
    "oracle.core.overlays": "oracle.core.imaging.overlays",
    "oracle.core.plan": "oracle.core.runs.plan",
    "oracle.core.png": "oracle.core.imaging.png",
    "oracle.core.quota": "oracle.core.runs.quota",
    "oracle.core.records": "oracle.core.runs.records",
    "oracle.core.run_folder": "oracle.core.runs.run_folder",
    "oracle.core.run_report": "oracle.core.runs.run_report",
    "oracle.core.samples": "oracle.core.readers.samples",
    "oracle.core.settings": "oracle.core.runs.settings",
    "oracle.core.summary": "oracle.core.runs.summary",
    "oracle.core.tables": "oracle.core.readers.tables",
    "oracle.core.words": "oracle.core.reporting.words",
    "oracle.engine.controls": "oracle.engine.runs.controls",
    "oracle.engine.convolution": "oracle.engine.acceleration.convolution",
    "oracle.engine.examiner": "oracle.engine.runs.runner",
    "oracle.engine.explainer": "oracle.engine.attribution.explainer",
    "oracle.engine.hunt": "oracle.engine.runs.hunt",
    "oracle.engine.masks": "oracle.engine.attribution.masks",
    "oracle.engine.pairing": "oracle.engine.runs.pairing",
    "oracle.engine.scheduling": "oracle.engine.runs.scheduling",
    "oracle.engine.verification": "oracle.engine.attribution.verification",
    "oracle.core.explanation:Explanation.essence": "oracle.core.explanation:Explanation.identity",
    "oracle.core.mutations:Dice": "oracle.core.mutations:ParameterSampler",
    "oracle.core.reporting.document:Table": "oracle.core.reporting.document:ReportTable",
    "oracle.core.robustness.attempts:Trial": "oracle.core.robustness.attempts:AttackResults",
    "oracle.core.runs.comparison:Comparison": "oracle.core.runs.comparison:RunComparison",
    "oracle.core.runs.plan:Task": "oracle.core.runs.plan:ImageTask",
    "oracle.core.runs.summary:Findings": "oracle.core.runs.summary:PairFindings",
    "oracle.core.workbench.attacking:Outcome": "oracle.core.workbench.attacking:AttackOutcome",
    "oracle.engine.acceleration:FastModel": "oracle.engine.acceleration.fast_model:FastModel",
    "oracle.engine.attribution.captum_methods:method_named": "oracle.engine.released:method_named",
    "oracle.engine.attribution.explainer:BLUR_SIGMA": "oracle.engine.attribution.references:BLUR_SIGMA",
    "oracle.engine.attribution.rules:Rule": "oracle.engine.attribution.rules:DeepLiftRule",
    "oracle.engine.devices:full_precision": "oracle.engine.precision:full_precision",
    "oracle.engine.models.weights:RESAVE": "oracle.engine.models.checkpoints:RESAVE",
    "oracle.engine.models.small:CIFAR": "oracle.core.model_spec:CIFAR",
    "oracle.engine.models.small:DIGITS": "oracle.core.model_spec:DIGITS",
    "oracle.engine.mutations:SIMPLE": "oracle.engine.released:SIMPLE",
    "oracle.engine.mutations.adversarial:attack": "oracle.engine.released:attack",
    "oracle.engine.mutations.style:Styles.apply": "oracle.engine.released:apply_styles",
    "oracle.engine.robustness.attacking:run_trial": "oracle.engine.robustness.attacking:attack_inputs",
    "oracle.engine.runs.pairing:Comparison": "oracle.engine.runs.pairing:MaskComparison",
    "oracle.engine.runs.pairing:Original": "oracle.engine.runs.pairing:ExplainedOriginal",
    "oracle.engine.runs.runner:Examiner": "oracle.engine.runs.runner:Runner",
    "oracle.engine.trees.training:Lessons": "oracle.engine.trees.training:TrainingSet",
    "oracle.engine.trees.training:read_lessons": "oracle.engine.trees.training:read_training_set",
    "studies.design.stimuli:LEAST_AREA": "studies.design.check_masks:LEAST_AREA",
    "studies.design.stimuli:GAP": "studies.design.check_masks:GAP",
    "studies.analysis.columns:Columns": "studies.analysis.columns:RatingColumns",
    "oracle.core.readers.arrays:CIFAR_BATCH": "oracle.core.readers.cifar:CIFAR_BATCH",
    "oracle.core.readers.arrays:CIFAR_PIXELS": "oracle.core.readers.cifar:CIFAR_PIXELS",
    "oracle.core.readers.arrays:is_cifar_batch": "oracle.core.readers.cifar:is_cifar_batch",
    "oracle.core.readers.arrays:read_cifar_batch": "oracle.core.readers.cifar:read_cifar_batch",
    "oracle.core.readers.arrays:read_cifar_names": "oracle.core.readers.cifar:read_cifar_names",
    "oracle.core.readers.arrays:unpickle_batch": "oracle.core.readers.cifar:unpickle_batch",
    "oracle.core.readers.arrays:read_npz": "oracle.core.readers.npz:read_npz",
    "oracle.core.readers.arrays:read_pixel_table": "oracle.core.readers.pixel_tables:read_pixel_table",
    "oracle.core.readers.labels:FILE_TITLES": "oracle.core.readers.label_tables:FILE_TITLES",
    "oracle.core.readers.tables:DELIMITERS": "oracle.core.readers.cells:DELIMITERS",
    "oracle.core.readers.tables:END_MARK": "oracle.core.readers.cells:END_MARK",
    "oracle.core.readers.tables:INVISIBLE": "oracle.core.readers.cells:INVISIBLE",
    "oracle.core.readers.tables:GROUPED": "oracle.core.readers.numbers:GROUPED",
    "oracle.core.readers.tables:decode_text": "oracle.core.readers.text:decode_text",
    "studies.analysis.layouts:MOST_DATA_COLUMNS": "studies.analysis.layouts.label_studio:MOST_DATA_COLUMNS",
    "studies.analysis.layouts:from_label_studio": "studies.analysis.layouts.label_studio:from_label_studio",
    "studies.analysis.layouts:looks_like_json": "studies.analysis.layouts.label_studio:looks_like_json",
    "studies.analysis.layouts:TICKED": "studies.analysis.layouts.mturk:TICKED",
    "studies.analysis.layouts:UNTICKED": "studies.analysis.layouts.mturk:UNTICKED",
    "studies.analysis.layouts:from_mturk": "studies.analysis.layouts.mturk:from_mturk",
    "studies.analysis.layouts:is_mturk": "studies.analysis.layouts.mturk:is_mturk",
    "studies.analysis.layouts:from_wide": "studies.analysis.layouts.released:from_wide",
    "studies.analysis.layouts:split_columns": "studies.analysis.layouts.released:split_columns",
    "studies.analysis.ratings_file:LAYOUTS": "studies.analysis.reading:LAYOUTS",
    "studies.analysis.ratings_file:REPEATS": "studies.analysis.reading:REPEATS",
    "studies.analysis.ratings_file:MAX_COUNT_CELLS": "studies.analysis.reading:MAX_COUNT_CELLS",
    "studies.design.blocks:Slot": "studies.design.blocks:PlannedTrial",
    "studies.design.blocks:known_answer_slots": "studies.design.blocks:plan_known_answer_trials",
    "studies.design.blocks:practice_slots": "studies.design.blocks:plan_practice",
    "studies.design.spec:MOST_ANSWERS": "studies.design.settings:MOST_ANSWERS",
    "studies.design.spec:MOST_PAIRS": "studies.design.settings:MOST_PAIRS",
    "studies.design.spec:SHORTEST_EXPOSURE_MS": "studies.design.settings:SHORTEST_EXPOSURE_MS",
    "studies.design.spec:CODE": "studies.design.settings:CODE",
    "studies.design.spec:setting": "studies.design.sections:setting",
    "studies.design.spec:extra_of": "studies.design.sections:extra_of",
    "studies.design.simulation:CHOICES": "studies.design.questions.answers:CHOICES",
    "studies.design.study_file:MOST_BYTES": "studies.design.yaml_files:MOST_BYTES",
    "studies.design.study_file:DEEPEST": "studies.design.yaml_files:DEEPEST",
    "studies.design.study_file:NOTHING": "studies.design.yaml_files:NOTHING",
    "studies.design.checks:Rule": "studies.design.checks:ExclusionRule",
}
_HAVE_FORWARDS = {old.partition(":")[0] if ":" in old else old.rpartition(".")[0] for old in FORWARDED}


class _MovedModule(Loader):
    def exec_module(self, module: ModuleType) -> None:
        # An import gives whatever it finds in `sys.modules` afterwards.
        sys.modules[module.__name__] = import_module(FORWARDED[module.__name__])


class _ModuleWithOldNames(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        for old, new in FORWARDED.items():
            home, _, name = old.partition(":")
            if home == module.__name__:
                owner, _, member = name.rpartition(".")
                setattr(getattr(module, owner) if owner else module, member, resolve_name(new))
        if hasattr(module, "__path__"):
            vars(module)["__getattr__"] = partial(_moved_submodule, module, vars(module).get("__getattr__"))


def _moved_submodule(package: ModuleType, own_lookup: Callable[[str], object] | None, name: str) -> object:
    """Find `oracle.core.records` as an attribute, which it was once any module had imported it."""
    if f"{package.__name__}.{name}" in FORWARDED:
        return import_module(f"{package.__name__}.{name}")
    if own_lookup:
        return own_lookup(name)
    raise AttributeError(f"module {package.__name__!r} has no attribute {name!r}")


class _Finder(MetaPathFinder):
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name in FORWARDED:
            return ModuleSpec(name, _MovedModule())
        if name in _HAVE_FORWARDS and (spec := PathFinder.find_spec(name, path)) and spec.origin:
            spec.loader = _ModuleWithOldNames(name, spec.origin)
            return spec
        return None


def install() -> None:
    sys.meta_path.insert(0, _Finder())
