"""Run folders with drawn masks, whose findings are known without a model."""

from functools import cache

import numpy as np

from oracle.core.explanation import DEFAULT_EXPLANATION
from oracle.core.imaging.images import Framing, encode_png
from oracle.core.iou import iou
from oracle.core.provenance import Provenance
from oracle.core.runs.details import ImageDetails
from oracle.core.runs.records import (
    ControlRecord,
    OriginalRecord,
    PairRecord,
    Prediction,
    RunFacts,
    Verdict,
    verdict_for,
)
from oracle.core.runs.run_folder import RunDescription, RunWriter, StoredPair
from oracle.core.runs.settings import RunSettings
from oracle.core.sars import SarsComponents
from tests.support.files import png, zipped

SIDE = 32
MUTATIONS = ("blur", "contrast")


def box(left, top, right, bottom):
    mask = np.zeros((SIDE, SIDE), bool)
    mask[top:bottom, left:right] = True
    return mask


CORNER, CENTRE = box(0, 0, 9, 9), box(9, 9, 23, 23)
# The two decisions of each kind of pair. A weak pair has an IoU of 0.5, and a stuck one ignores the object throughout.
MASKS = {
    "fine": (CENTRE, CENTRE),
    "defect": (CORNER, CENTRE),
    "unconfirmed": (CORNER, CENTRE),
    "flip": (CENTRE, CENTRE),
    "weak": (CENTRE, box(9, 9, 16, 23)),
    "stuck": (CORNER, CORNER),
}
image = cache(png)


def drawn_run(folder, kind=lambda source, mutation: "fine", images=20, columns=lambda source: {}, first=0, **settings):
    """`kind` names one of MASKS for each pair. Every fifth image is predicted wrongly."""
    settings = RunSettings(MUTATIONS, **{"explanation": DEFAULT_EXPLANATION} | settings)
    writer, number = RunWriter(folder, folder.name), 0
    for source in range(images):
        file = image(first + source)
        details = ImageDetails.of(file, Framing(SIDE, SIDE), int(source % 5 == 0), columns(source))
        for mutation in MUTATIONS:
            own, number = kind(source, mutation), number + 1
            overlap, label = iou(*MASKS[own]), int(own == "flip")
            verdict = verdict_for(same_label=not label, iou=overlap, threshold=settings.threshold)
            pair = PairRecord(
                *(number, OriginalRecord(source, Prediction(0, "cat", 1), file), mutation, 0.5, {"level": 1}, False),
                *(
                    Prediction(label, ("cat", "dog")[label], 1),
                    file,
                    *map(encode_png, MASKS[own]),
                    None,
                    overlap,
                    verdict,
                ),
                *(SarsComponents(1, 1, 1, 0), 0, 0, own == "defect" if verdict == Verdict.HIDDEN_DEFECT else None),
            )
            writer.add(StoredPair(pair, f"{source}.png", ("cat", "dog")[details.true_class], details))
    control = ControlRecord(0.19, True, True, True, True, False, False, 0.9, 0.9, 0.125)
    provenance = Provenance.here(torch="2.0", device="CPU", weights=folder.name, data="0" * 64)
    facts = RunFacts("CPU", settings.explanation.method, "", "32 × 32")
    writer.describe(RunDescription(folder.name, settings, facts, [control], pairs=number, provenance=provenance))
    return folder


def blur_fails(upto, kind="defect"):
    return lambda source, mutation: kind if mutation == "blur" and source < upto else "fine"


def as_zip(folder):
    return zipped({path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*.*")})
