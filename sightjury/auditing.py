"""This module runs the oracle on a model, for the library and for `sightjury oracle`."""

import operator
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from oracle.core.errors import InputError
from oracle.core.mutations import DEFAULT_MUTATIONS, NO_GRADIENTS
from oracle.core.readers.limits import MAX_STYLES
from oracle.core.runs.plan import used_sources
from oracle.core.runs.quota import Quota, parse_bins
from oracle.core.runs.settings import RunSettings
from sightjury.choices import GIVEN, Method, Mutations, calibration_of, masks_of, mutations_of, require_one_threshold
from sightjury.feedback import Feedback
from sightjury.folders import require_safe_out
from sightjury.options import Images, Model, ModelOptions, PathName, feedback_of, is_path, path_of, precision_of
from sightjury.runs import Run
from sightjury.subjects import Subject, open_subject, opened

if TYPE_CHECKING:
    from sightjury.ratings import Calibration


def audit(
    model: Model,
    images: Images,
    *,
    mutations: "Mutations | None" = None,
    mutated: "Images | None" = None,
    map_back: Callable[..., Any] | None = None,
    pairs: int | None = None,
    strength: float | tuple[float, float] = (0.0, 1.0),
    seed: int = 0,
    method: "Method | None" = None,
    recipe: str | None = None,
    reference: str | None = None,
    layers: str | Sequence[str] | None = None,
    threshold: float | None = None,
    calibration: "PathName | Calibration | None" = None,
    styles: "Images | None" = None,
    hunt: int = 0,
    quota: int | None = None,
    bins: str = "",
    controls: int | None = None,
    out: PathName | None = None,
    resume: bool = False,
    **options: Unpack[ModelOptions],
) -> Run:
    """Find hidden defects: pairs of images on which a model keeps its label but relies on other regions.

    Args:
        model: A live torch module, a function from images to scores, or a name, folder or file as for `--model`.
            A live model gets pixels from 0 to 1 unless `mean` and `std` are given, and is left as it is.
        images: A path, a float tensor (N, C, H, W) from 0 to 1, a list of images, a Dataset or a DataLoader.
        mutations: Built-in names and families, and your own functions, transforms and `Mutation`s.
        mutated: The second images of pairs that you made. `map_back` takes masks from their frame to the originals'.
        pairs: How many to make. The default is one for each image and mutation.
        strength: The range, within 0 to 1, from which each pair's strength is drawn, or one strength.
        method: A built-in attribution method, a function `(model, images, labels)`, or a Captum class or object.
        threshold: The IoU under which a kept label is a hidden defect. A `calibration` sets it and the masks.
        out: A folder to write the run to as it goes. With `resume`, a run that was stopped there is finished.
        **options: `mean`, `std`, `size`, `classes`, `explain`, `device`, `precision` and others. These and the
            remaining arguments mean what the flags of `sightjury oracle` do.

    Raises:
        InputError: Something that was given cannot be used. The message names the cause.
    """
    feedback = feedback_of(options, ModelOptions.__annotations__, audit)
    with feedback.wording_errors(), ExitStack() as stack:
        folder = None if out is None else path_of(out)
        _require_sense(folder, resume, images, mutated, map_back, bins, quota)
        require_one_threshold(calibration, threshold)
        calibrated, takes_defaults = calibration_of(calibration), mutations is None and mutated is None
        masks = masks_of(method, recipe, reference, layers, calibrated)
        built_in, chosen = mutations_of(DEFAULT_MUTATIONS if takes_defaults else () if mutations is None else mutations)
        own_names = (*chosen, *([] if mutated is None else [GIVEN]))
        settings = RunSettings(
            mutations=(*built_in, *own_names),
            own_mutations=own_names,
            explanation=masks.explanation,
            quota=None if quota is None else Quota(quota, parse_bins(bins)),
            strength=range_of(strength),
            precision=precision_of(options),
            **whole_numbers(pairs=pairs, seed=seed, hunt=hunt, controls=controls),
        ).judged_by(calibrated, None if threshold is None else float(threshold))
        settings.require_calibration_to_fit()
        earlier = Run(folder) if folder and resume and (folder / "run.json").exists() else None
        style_files = _styles(styles, feedback)
        needed = partial(used_sources, settings=settings)
        subject = stack.enter_context(open_subject(model, images, options, feedback, settings.seed, needed))

        from sightjury import given_pairs, making, resuming

        own: dict[str, Any] = dict(chosen)
        second = None
        if mutated is not None:
            second = stack.enter_context(opened(mutated, options, feedback, settings.seed, needed)).images
            by_name, framing = is_path(images) and is_path(mutated), subject.classifier.framing
            own[GIVEN] = given_pairs.given_images(subject.images, second, framing, map_back, feedback, by_name=by_name)
        settings = _fitted_to(subject, settings) if takes_defaults else settings
        digests = resuming.digests_of(subject, second, style_files)
        if earlier:
            resuming.require_same_inputs(earlier.description, settings, digests, earlier.folder)
        runner = subject.runner(settings, styles=style_files, own_mutations=own, own_method=masks.own_method)
        with runner, _temporary_unless(folder) as target:
            settings.require_calibration_to_fit(runner.facts.method)
            run = making.make_run(subject, runner, settings, target, digests, earlier, is_temporary=not folder)
        if not folder:
            run.delete_folder_when_unused()
        for caution in run.report.cautions:
            feedback.warn(caution)
        return run


def _require_sense(
    folder: Path | None, resume: bool, images: Any, mutated: Any, map_back: object, bins: str, quota: int | None
) -> None:
    if folder:
        require_safe_out(folder, *(path_of(each) for each in (images, mutated) if is_path(each)))
    elif resume:
        raise InputError("--resume needs --out, the folder of the run that was stopped.")
    if bins and quota is None:
        raise InputError("--bins names a quota's sets, so it needs --quota.")
    if map_back and mutated is None:
        raise InputError("map_back goes with --mutated. For a mutation, write Mutation(function, map_back=...).")
    if mutated is not None and not (is_path(images) and is_path(mutated)):
        from sightjury.live_images import is_shuffled

        if is_shuffled(images) or is_shuffled(mutated):
            raise InputError("Images are paired by position, which a DataLoader's sampler changes. Give its Dataset.")


def range_of(strength: Any) -> tuple[float, float]:
    try:
        low, high = strength if isinstance(strength, tuple | list) else (strength, strength)
        return float(low), float(high)
    except (TypeError, ValueError):
        raise InputError(f"--strength takes a number from 0 to 1, or the lowest and highest; not {strength}.") from None


def whole_numbers(**given: Any) -> dict[str, Any]:
    for name, value in given.items():
        if value is not None and not hasattr(value, "__index__"):
            raise InputError(f"--{name} takes a whole number, not {value!r}.")
    return {name: operator.index(value) for name, value in given.items() if value is not None}


def _fitted_to(subject: Subject, settings: RunSettings) -> RunSettings:
    """Leave out the default mutations that the model cannot take."""
    from oracle.engine.runs.runner import unfit_mutations

    unfit = unfit_mutations(subject.classifier, settings.mutations)
    if attacks := unfit.get(NO_GRADIENTS):
        subject.feedback.warn(f"{NO_GRADIENTS}, so these mutations were left out: {', '.join(attacks)}.")
    left_out = {name for names in unfit.values() for name in names}
    return replace(settings, mutations=tuple(name for name in settings.mutations if name not in left_out))


def _styles(given: Any, feedback: Feedback) -> dict[str, bytes] | None:
    if given is None:
        return None
    with opened(given, {}, feedback) as found:
        entries = found.images.entries
        if len(entries) > MAX_STYLES:
            raise InputError(f"--styles holds {len(entries):,} images; a set of styles may have {MAX_STYLES:,}.")
        return {entry.name: found.images.read(entry) for entry in entries}


@contextmanager
def _temporary_unless(folder: Path | None) -> Iterator[Path]:
    """Yield the folder, or a temporary one. That outlives a failure only if a run was begun in it."""
    target = folder or Path(tempfile.mkdtemp(prefix="sightjury-run-"))
    try:
        yield target
    except BaseException:
        if not folder and not (target / "run.json").exists():
            shutil.rmtree(target, ignore_errors=True)
        raise
