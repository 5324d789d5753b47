"""This module chooses a draft's items, by sampling or from another study, and stores them with their answer slots."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from oracle.core.errors import InputError
from oracle.models import Run
from oracle.platform.steps import Steps
from studies.design.sampling import Candidate, likeness_of, sample_pairs
from studies.design.sections import DesignError
from studies.design.spec import Design
from studies.models import Item, PairSet, Study
from studies.rating import answer_slots
from studies.setup.decisions import Fields
from studies.setup.sources import candidates, explanation_of


@dataclass(frozen=True)
class ChosenItems:
    items: list[Item]  # unsaved, in order of number
    pairs: int  # how many of them are rated; the rest are gold items
    sample: dict[str, Any]
    explanation: dict[str, str] | None


def sampled_items(design: Design, runs: Sequence[Run], pair_sets: Sequence[PairSet]) -> ChosenItems:
    found, explanation = candidates(design, runs, pair_sets), explanation_of(design, runs)
    gold = _gold_among(found, design)
    sampled = sample_pairs([_candidate(each) for each in found], design, without=set(gold))
    if not sampled.chosen:
        raise DesignError(("gold",), "Every item is a gold item, so none is left to rate.")
    likeness = likeness_of(np.array([found[at]["value"] for at in sampled.chosen]), design).tolist()
    planned = design.planned_pairs(len(likeness))
    order = np.random.default_rng(design.sample.seed).permutation(len(likeness)).tolist()
    order.sort(key=lambda index: index >= planned)
    items = [
        Item(
            number=number,
            likeness=likeness[index],
            stratum=sampled.stratum_of[index],
            planned=index < planned,
            **found[sampled.chosen[index]],
        )
        for number, index in enumerate(order)
    ]
    pairs = len(items)
    items += [
        Item(number=number, likeness=0, stratum=0, planned=False, **found[at]) for number, at in enumerate(gold, pairs)
    ]
    sample = {"strata": [asdict(stratum) for stratum in sampled.strata], "edges": sampled.edges}
    return ChosenItems(items, pairs, sample, None if pair_sets else explanation)


def copied_items(pk: int, design: Design) -> ChosenItems:
    """Return copies of a study's items. Raise InputError if it is a draft that no longer has this design."""
    items = list(Item.objects.filter(study=pk).order_by("number"))
    study = Study.objects.filter(pk=pk).first()
    is_whole = study and study.is_sampled and len(items) == study.pairs + len(design.gold)
    if not (study and is_whole) or (study.state == Study.State.DRAFT and study.design != design):
        raise InputError("The original was changed or deleted before its pairs were copied.")
    for item in items:
        item.pk, item.unshowable = None, False
    return ChosenItems(items, study.pairs, study.sample, study.explanation)


def replace_items(study: Study, chosen: ChosenItems, steps: Steps) -> None:
    """Give a study these items in place of any that it has. Its `pairs` is set last, which marks it as whole."""
    steps.begin("Removing the earlier sample", sum(rows.count() for rows in study.bulk()))
    for rows in study.bulk():  # a draft's only raters are previews
        steps.delete(rows)
    steps.begin("Storing the pairs", len(chosen.items))
    for items in steps.through(chosen.items):
        for item in items:
            item.study = study
        with steps.step(len(items)):
            Item.objects.bulk_create(items)
            answer_slots.resize(study, [item.number for item in items])
    answer_slots.refresh_statistics()
    with steps.step():
        study.pairs, study.sample, study.explanation = chosen.pairs, chosen.sample, chosen.explanation
        study.save(update_fields=["pairs", "sample", "explanation"])


def _gold_among(found: list[Fields], design: Design) -> list[int]:
    """Return each gold item's position among the candidates."""
    positions, chosen = {each["name"]: at for at, each in enumerate(found)}, []
    for number, gold in enumerate(design.gold, 1):
        if gold.item not in positions:
            cause = f"The gold item {gold.item!r} is not among this design's items, such as {found[0]['name']!r}."
            raise DesignError(("gold", str(number), "item"), f"{cause} Correct it, or remove it first.")
        if positions[gold.item] in chosen:
            raise DesignError(("gold", str(number), "item"), f"{gold.item} is a gold item twice.")
        chosen.append(positions[gold.item])
    return chosen


def _candidate(pair: Fields) -> Candidate:
    return Candidate(pair["model"], pair["family"], pair["value"], pair["numbers"].get("confirmed") == 1)
