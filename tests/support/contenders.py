"""Runs of several models on one set of images, with drawn decisions, for the questions that compare them."""

import numpy as np

from oracle.core.imaging.images import encode_png
from oracle.core.runs.details import ImageDetails
from oracle.core.runs.settings import RunSettings
from oracle.models import Job, Original, Pair, Run
from oracle.platform import storage
from studies.design.questions import QUESTIONS
from studies.models import Study
from studies.setup import lifecycle
from studies.setup.drafting import save_draft
from tests.support.files import png
from tests.support.rows import a_design, a_drawn_run

SIDE, FILE_SIDE = 32, 64
# Each model's decision is a square, and its view a box. Both are in the pixels of the image's file.
SQUARES = {"secret-a": (16, 16, 32, 32), "secret-b": (16, 16, 48, 48), "secret-c": (40, 40, 48, 48)}
VIEWS = {"secret-b": (16, 16, 48, 48)}


def square(box, side):
    mask = np.zeros((side, side), bool)
    mask[box[1] : box[3], box[0] : box[2]] = True
    return mask


def a_run_on_images(model, images=12, *, label="cat", mutation="blur", **settings):
    job, seen = Job.objects.create(kind="run", state=Job.State.DONE), VIEWS.get(model, (0, 0, FILE_SIDE, FILE_SIDE))
    stored = RunSettings((mutation,), **settings).as_json()
    run = Run.objects.create(name=f"Run of {model}", job=job, model=model, stored_settings=stored)
    mask = encode_png(square([(edge - seen[0]) * SIDE // (seen[2] - seen[0]) for edge in SQUARES[model]], SIDE))
    for source in range(images):
        image = storage.save(f"{run.folder}/{source}.png", png(source))
        details = ImageDetails(f"hash {source}", (FILE_SIDE, FILE_SIDE), seen, true_class=source % 4 // 3).as_json()
        about = {"label": 0, "label_name": label, "confidence": (source + 1) / images, "image": image}
        original = Original.objects.create(run=run, source=source, name=f"{source}.jpg", details=details, **about)
        Pair.objects.create(
            **dict.fromkeys(("missing_concepts", "new_concepts", "l0", "l1", "l2", "dp"), 0),
            **{"run": run, "number": source + 1, "original": original, "mutation": mutation, "strength": 0.5},
            **{"parameters": {}, "hunted": False, "iou": 1, "verdict": "consistent", **about},
            mask=mask,
            mutated_mask=mask,
            drawn_mask=mask if mutation == "rotation" else None,
        )
    return run


def a_draft_of(question, pairs=12, *, models=("secret-a", "secret-b"), **settings):
    is_of_pairs = QUESTIONS[question].unit == "pair"
    runs = [a_drawn_run(pairs + 3)] if is_of_pairs else [a_run_on_images(model, pairs + 3) for model in models]
    design = a_design(question=question, pairs=pairs, balance=("model",), **settings)
    return save_draft(Study(name="Study"), design, runs=runs)


def a_study_of(question, pairs=12, **settings):
    lifecycle.move(study := a_draft_of(question, pairs, **settings), Study.State.OPEN)
    return study
