"""The three pictures of a trial."""

from oracle.core.images import encode_png
from oracle.core.overlays import decision_only, enlarged
from studies.design.task_sets import Kind
from studies.models import Trial

SLOTS = ("original", "left", "right")


def picture_for(trial: Trial, slot: str) -> bytes:
    """Always drawn afresh, so that no metadata of a stored file can reach a rater."""
    pictures = trial.item.pair.pictures()
    if slot == "original":
        return encode_png(enlarged(pictures.image(mutated=False)))
    mutated = trial.kind != Kind.IDENTICAL and (slot == "left") == trial.swapped
    return encode_png(decision_only(*pictures.decision(mutated=mutated)))
