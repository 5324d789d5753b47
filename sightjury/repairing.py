"""This module repairs a model, for the library and for `sightjury repair`."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from oracle.core.audits import repair as report
from oracle.core.audits.repair_settings import AUDITED, SUSPECTED, RepairSettings
from oracle.core.errors import InputError
from oracle.core.mutations import expand_names
from oracle.core.paired import Change
from oracle.core.runs.run_folder import replace_file
from oracle.core.runs.settings import RunSettings
from sightjury.auditing import range_of, whole_numbers
from sightjury.choices import Mutations, calibration_of, masks_of, mutations_of, require_one_threshold
from sightjury.comparing import PairedResult
from sightjury.folders import require_weights_file
from sightjury.options import (
    Images,
    Model,
    ModelOptions,
    PathName,
    device_of,
    feedback_of,
    names_of,
    path_of,
    precision_of,
    with_gradients,
)
from sightjury.published import Reported
from sightjury.subjects import open_subject, opened, with_class_names

if TYPE_CHECKING:
    from torch import nn

    from oracle.engine.repair.repairing import Repaired
    from sightjury.ratings import Calibration


def repair(
    model: Model,
    images: Images,
    *,
    mutations: "Mutations | None" = None,
    unseen: str | Sequence[str] = (),
    clean: "Images | None" = None,
    strength: float | tuple[float, float] = (0.0, 1.0),
    epochs: int | None = None,
    learning_rate: float | None = None,
    audited: int = AUDITED,
    seed: int = 0,
    method: str | None = None,
    recipe: str | None = None,
    reference: str | None = None,
    layers: str | Sequence[str] | None = None,
    threshold: float | None = None,
    calibration: "PathName | Calibration | None" = None,
    **options: Unpack[ModelOptions],
) -> "Repair":
    """Fine-tune a copy of a model so that its evidence stays put, and audit it on held-out images.

    Args:
        model: As for `audit`, and with gradients. It is left as it is.
        images: As for `audit`. A quarter is held out. Without labels, the model's own predictions stand in.
        mutations: The mutations to try; those that fail are trained on. The default is the pixel and affine ones.
        unseen: Built-in mutations to test on but not to train on. The default is three corruptions.
        clean: Other labelled images, without the shortcut, on which accuracy is measured too.
        audited: The most held-out images to make pairs of.
        **options: These and the remaining arguments mean what the flags of `sightjury repair` do.

    Raises:
        InputError: Something that was given cannot be used, or no mutation fails.
    """
    feedback = feedback_of(options, ModelOptions.__annotations__, repair)
    with feedback.wording_errors(), ExitStack() as stack:
        require_one_threshold(calibration, threshold)
        calibrated, held_back = calibration_of(calibration), expand_names(names_of(unseen))
        masks = masks_of(method, recipe, reference, layers, calibrated)
        if masks.own_method:
            raise InputError("A repair is audited by the built-in methods. Audit its weights by your own afterwards.")
        built_in, own = mutations_of(
            [each for each in SUSPECTED if each not in held_back] if mutations is None else mutations
        )
        run = RunSettings(
            mutations=(*built_in, *own),
            own_mutations=tuple(own),
            explanation=masks.explanation,
            strength=range_of(strength),
            precision=precision_of(options),
            **whole_numbers(seed=seed),
        ).judged_by(calibrated, threshold)
        run.require_calibration_to_fit()
        settings = RepairSettings(
            run, held_back, learning_rate=learning_rate, **whole_numbers(epochs=epochs, audited=audited)
        )
        subject = stack.enter_context(open_subject(model, images, options, feedback, seed))
        others = (
            None
            if clean is None
            else with_class_names(stack.enter_context(opened(clean, options, feedback, seed)), subject.classifier)
        )

        from oracle.engine.repair import repairing
        from oracle.engine.repair.auditing import Auditor

        with with_gradients(), feedback.stages() as progress:
            auditor = Auditor(
                subject.spec.title,
                subject.images,
                device_of(options, feedback),
                own,
                progress,
                options.get("batch_size"),
            )
            found = Repair(repairing.repair(subject.classifier, auditor, settings, others))
    for caution in found.cautions:
        feedback.warn(caution)
    return found


class Repair(Reported[report.Repair], PairedResult):
    """A repair has the new model, and its changes from the old one on the mutations that it was trained on.

    `repaired`, `augmented` and `repaired_against_augmented` have all the changes, with those of the baseline.
    """

    def __init__(self, made: "Repaired") -> None:
        super().__init__(made.exporter)
        self._made, self._changes, self.threshold = made, self._found.main, self._found.threshold
        self.repaired, self.augmented = self._found.repaired, self._found.augmented
        self.repaired_against_augmented = self._found.repaired_against_augmented

    @property
    def model(self) -> "nn.Module":
        """This is the repaired network. It takes the same input as the one that was given."""
        return self._made.model.network

    @property
    def mutations(self) -> list[str]:
        return self._found.training.mutations

    @property
    def accuracy(self) -> dict[str, Change]:
        """This has the change in accuracy on the `held_out` images and on the `clean` ones, where they have labels."""
        return self.repaired.accuracy

    def save(self, path: PathName, *, baseline: bool = False) -> Path:
        """Write the repaired weights, or else the baseline's, as a safetensors file."""
        from oracle.engine.models.weights import write_weights

        require_weights_file(target := path_of(path))
        target.parent.mkdir(parents=True, exist_ok=True)
        replace_file(target, write_weights(self._made.baseline if baseline else self._made.model))
        return target
