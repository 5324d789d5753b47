"""This module makes data at the stated limits, by repeating a small run's pairs and by drawing answers at random."""

import io
from typing import Any

import numpy as np
from PIL import Image

ROWS_AT_A_TIME, BLOCK = 20_000, 80


def repeat_pairs(run: Any, pairs: int) -> None:
    """Repeat a run's pairs that kept their label, until there are so many of those."""
    from oracle.models import Pair

    kept, last = list(run.pairs.filter(verdict__in=("consistent", "hidden_defect"))), run.pairs.latest("number").number
    columns = [field.attname for field in Pair._meta.concrete_fields if field.name not in ("id", "number")]
    rows = [{name: getattr(pair, name) for name in columns} for pair in kept[:ROWS_AT_A_TIME]]
    for start in range(0, pairs - len(kept), ROWS_AT_A_TIME):
        numbers = range(start, min(start + ROWS_AT_A_TIME, pairs - len(kept)))
        Pair.objects.bulk_create(Pair(number=last + 1 + at, **rows[at % len(rows)]) for at in numbers)
    _count_rows_again()


def fill_with_answers(study: Any, seed: int) -> None:
    """Make a draft a closed, simulated study in which every slot has an answer. Each rater has given one block."""
    from django.db.models import OuterRef, Subquery
    from django.utils import timezone

    from studies.models import Rater, Study, Trial

    rng, now, seats = np.random.default_rng(seed), timezone.now(), study.design.task.raters_per_pair
    Study.objects.filter(pk=study.pk).update(state=Study.State.CLOSED, simulated=True)
    items = list(study.sampled.order_by("number").values_list("pk", "likeness"))
    ended = {"study": study, "origin": "simulated", "stage": "ended", "ending": "completed"}
    answered = {"block": 1, "kind": "pair", "state": "answered", "swapped": False, "answered_at": now}
    for start in range(0, len(items), BLOCK):
        block = items[start : start + BLOCK]
        for seat in range(seats):
            number = 1 + start // BLOCK * seats + seat
            rater = Rater.objects.create(**ended, number=number, identity=str(number))
            choices = ["yes" if rng.random() < likeness else "no" for _, likeness in block]
            Trial.objects.bulk_create(
                Trial(**answered, rater=rater, number=at, item_id=item, response=choice, choice=choice)
                for at, ((item, _), choice) in enumerate(zip(block, choices, strict=True), 1)
            )
            own = Trial.objects.filter(rater=rater, item=OuterRef("item"), kind="pair").values("pk")
            slots = study.places.model.objects.filter(item__in=[item for item, _ in block], seat=seat)
            slots.update(trial=Subquery(own))
    _count_rows_again()


def ratings_file(items: int, categories: int, seed: int) -> bytes:
    """Return a long table of simulated ratings, three for each item, of which two agree."""
    labels = np.random.default_rng(seed).integers(categories, size=(items, 2))[:, [0, 0, 1]]
    rows = (f"{item},r{rater},c{label},yes\n" for item, own in enumerate(labels) for rater, label in enumerate(own))
    return f"item,rater,label,simulated\n{''.join(rows)}".encode()


def flat_png(pixels: int) -> bytes:
    """Return a square image of one colour, whose file is tiny for its size."""
    buffer, side = io.BytesIO(), int(pixels**0.5)
    Image.new("1", (side, side)).save(buffer, "PNG")
    return buffer.getvalue()


def _count_rows_again() -> None:
    """Do at once what PostgreSQL would do within minutes of so many rows arriving."""
    from django.db import connection

    if connection.vendor == "postgresql":
        connection.cursor().execute("VACUUM ANALYZE")
