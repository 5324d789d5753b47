"""This module evaluates a model's robustness, to find its weakest group."""

import io
import zipfile
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import partial

import numpy as np
import torch

from oracle.core.errors import InputError
from oracle.core.imaging.images import encode_png
from oracle.core.readers.tables import csv_lines
from oracle.core.robustness.attempts import AttackResults
from oracle.core.robustness.results import Result, evaluation_of
from oracle.core.robustness.settings import AttackSettings
from oracle.core.runs.accuracy import LabelCheck
from oracle.engine.devices import describe_device
from oracle.engine.models.black_boxes import BlackBox
from oracle.engine.precision import full_precision
from oracle.engine.provenance import provenance_of
from oracle.engine.robustness.attacking import Batch, attack_inputs, usable
from oracle.engine.robustness.diagnosis import sweep_budgets
from oracle.engine.robustness.targets import Progress, Target
from oracle.engine.tensors import to_arrays

FEWEST_SWEPT, MOST_SWEPT = 20, 200
MOST_PAIR_BYTES = 200_000_000


@dataclass(frozen=True)
class Evaluated:
    result: Result
    trial: AttackResults
    pairs: bytes | None  # for images: successful attacks at every budget, as a zip that a study can be made from


def evaluate(
    target: Target,
    settings: AttackSettings,
    progress: Progress = lambda *_: None,
    on_warning: Callable[[str], None] = lambda warning: None,
    **about: str,
) -> Evaluated:
    """Attack a sample of the target's inputs, and score each group.

    A model that was trained on this data is attacked on its training inputs, as in the paper. `on_warning` hears of
    an accuracy near chance before the attacks start.
    """
    target.compute_in(settings.precision)
    settings, own = usable(target, settings), target.was_trained_on_this
    pool = target.split(settings.seed)[1] if own else np.flatnonzero(target.labels >= 0).tolist()
    inputs, pairs = (
        target.spread_over_groups(pool, settings.inputs, settings.seed),
        _Pairs(target, settings.attack, about.get("model", "")),
    )
    with full_precision():
        require_gradients(target, inputs[0])
        check = _label_check(target, inputs)
        for warning in check.warnings if check else ():
            on_warning(warning)
        results = attack_inputs(target, target.model, inputs, settings, partial(progress, "Attacking"))
        right = [at for at, is_right in zip(inputs, results.right, strict=True) if is_right]
        swept = target.spread_over_groups(right, min(MOST_SWEPT, max(FEWEST_SWEPT, len(right) // 4)), settings.seed)
        budgets, gradient_warnings = (
            sweep_budgets(target, swept, settings, partial(progress, "Trying other budgets"), pairs.add)
            if swept
            else ([], [])
        )
    kind = "training inputs" if own else "inputs"
    facts = {
        "pool": f"{len(inputs):,} of its {len(pool):,} {kind}, spread evenly over the groups",
        "device": describe_device(target.device),
        "provenance": provenance_of(target.model, target.device, target.digest).as_json(),
        "settings": asdict(settings),
        "budgets": budgets,
        "budget_inputs": len(swept),
        **({"accuracy": check.accuracy.as_json()} if check else {}),
    }
    result = evaluation_of(
        results,
        settings.seed,
        warnings=[
            *(check.warnings if check else ()),
            *target.model.as_read.warnings,
            *target.warnings,
            *gradient_warnings,
        ],
        also=target.all_groups,
        **about,
        **facts,
    )
    return Evaluated(result, results, pairs.zipped())


def _label_check(target: Target, inputs: list[int]) -> LabelCheck | None:
    if not target.has_labels:
        return None
    return LabelCheck.of(target.labels[inputs], target.predict(target.model, inputs), target.class_count)


def require_gradients(target: Target, at: int) -> None:
    if isinstance(target.model.network, BlackBox):
        raise InputError("The model is a black box, which gives no gradient for its input, and these attacks need one.")
    values = target.load([at]).requires_grad_()
    try:
        torch.autograd.grad(target.model(values).sum(), values)
    except RuntimeError as error:
        raise InputError(f"The model gives no gradient for its input, and these attacks need one. ({error})") from error


@dataclass
class _Pairs:
    target: Target
    attack: str
    model: str
    files: dict[str, bytes] = field(default_factory=dict)
    rows: list[tuple[object, ...]] = field(default_factory=list)

    def add(self, batch: Batch) -> None:
        if self.target.table or sum(map(len, self.files.values())) > MOST_PAIR_BYTES:
            return
        attempts, originals, changed = batch.attempts, to_arrays(batch.originals), to_arrays(batch.changed)
        terms, sizes = attempts.terms, (batch.changed - batch.originals).flatten(1).abs().amax(1).tolist()
        for row in np.flatnonzero(~np.isnan(terms)).tolist():
            at, number = int(attempts.input[row]), len(self.rows) + 1
            paths = f"original-{at}.png", f"attacked-{number}.png"
            for path, image in zip(paths, (originals[row], changed[row]), strict=True):
                if path not in self.files:
                    self.files[path] = encode_png(image)
            label = self.target.model.class_name(int(self.target.labels[at]))
            numbers = (float(each[row]) for each in (terms, attempts.l0, attempts.l2, attempts.dp))
            self.rows.append(
                (number, *paths, self.model, "adversarial", self.attack, label, *numbers, round(sizes[row], 6))
            )

    def zipped(self) -> bytes | None:
        if not self.rows:
            return None
        header = (
            "pair",
            "image",
            "mutated_image",
            "model",
            "family",
            "mutation",
            "label",
            "sars_term",
            "l0",
            "l2",
            "dp",
            "budget",
        )
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, data in ({"pairs.csv": "".join(csv_lines([header, *self.rows])).encode()} | self.files).items():
                archive.writestr(name, data)
        return buffer.getvalue()
