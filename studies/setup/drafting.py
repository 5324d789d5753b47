"""This module creates, changes and copies draft studies, from a design or from a YAML file."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, TypeVar

import numpy as np
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet

from oracle.core.errors import InputError
from oracle.models import Project, Run
from oracle.models.base import Named
from oracle.platform import audit
from oracle.platform.naming import unused_name
from studies.design.around import Translation
from studies.design.sampling import Candidate, likeness_of, sample_pairs
from studies.design.sections import DesignError
from studies.design.spec import Design
from studies.design.study_file import StudyFile, read_study_file, write_study_file
from studies.design.wording_file import read_wording_file
from studies.models import Item, PairSet, Source, Study
from studies.rating import answer_slots
from studies.setup.decisions import Fields
from studies.setup.sources import candidates, explanation_of

Origin = TypeVar("Origin", bound=Named | Project)
FROZEN = "This study has been opened, so its name, pairs and design can no longer change."


def save_draft(study: Study, design: Design, *, runs: Sequence[Run] = (), pair_sets: Sequence[PairSet] = ()) -> Study:
    """Save a new or changed draft, and sample its pairs afresh. Sources with too few pairs give all that they have."""
    runs, pair_sets = sorted(set(runs), key=lambda run: run.pk), sorted(set(pair_sets), key=lambda each: each.pk)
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
    first, *others = (each.name for sources in (runs, pair_sets) for each in sources)
    more = f" and {len(others)} more" if others else ""
    study.name = study.name or unused_name(Study.objects, f"Study of {first[:95]}{more}")
    study.pairs, study.explanation = len(items), None if pair_sets else explanation
    items += [
        Item(number=number, likeness=0, stratum=0, planned=False, **found[at])
        for number, at in enumerate(gold, len(items))
    ]
    study.sample = {"strata": [asdict(stratum) for stratum in sampled.strata], "edges": sampled.edges}
    study.set_design(design)
    with transaction.atomic():
        if study.pk:
            _require_draft(study)
            audit.record(audit.Action.CHANGE, f"Changed the design of {study.in_words}.", study.project_id)
            study.raters.all().delete()  # a draft's only raters are previews
            study.sources.all().delete()
            study.items.all().delete()
        study.save()
        Source.objects.bulk_create(
            [*(Source(study=study, run=run) for run in runs), *(Source(study=study, pair_set=s) for s in pair_sets)]
        )
        _store(study, items)
    return study


def redesign(study: Study, **sections: Any) -> Study:
    """Change parts of a draft's design, and keep its sources."""
    return save_draft(study, study.design.changed(**sections), runs=study.runs, pair_sets=study.pair_sets)


def copy_of(study: Study, **fields: object) -> Study:
    """Return a new draft with the same design and the same pairs, even if its runs have gained pairs since."""
    items = list(study.items.order_by("number"))
    copy = Study(
        project_id=study.project_id,
        stored_design=study.stored_design,
        explanation=study.explanation,
        pairs=study.pairs,
        sample=study.sample,
    )
    for name, value in fields.items():
        setattr(copy, name, value)
    with transaction.atomic():
        copy.save()
        Source.objects.bulk_create(
            Source(study=copy, run_id=source.run_id, pair_set_id=source.pair_set_id) for source in study.sources.all()
        )
        for item in items:
            item.pk, item.unshowable = None, False
        _store(copy, items)
    return copy


def copy_as_draft(study: Study, user: User | None) -> Study:
    return copy_of(study, name=unused_name(Study.objects, f"Copy of {study.name}"), created_by=user)


@transaction.atomic
def reword(study: Study, texts: dict[str, str], translations: Sequence[Translation] | None = None) -> None:
    audit.record(audit.Action.CHANGE, f"Changed the wording of {study.in_words}.", study.project_id)
    design = _require_draft(study).design
    own = design.translations if translations is None else translations
    study.set_design(Design.of(design.as_json() | {"wording": texts, "translations": own}))
    study.save(update_fields=["stored_design"])


def reword_from_file(study: Study, name: str, data: bytes) -> list[str]:
    """Give a draft the texts of a wording file, and return a note on each part of the file that was not used."""
    found = read_wording_file(name, data, study.design)
    reword(study, found.design.wording, found.design.translations)
    return found.notes


def draft_from_file(study: Study, name: str, data: bytes, user: User | None = None) -> Study:
    given = read_study_file(name, data)
    study.name, study.created_by = given.name or study.name, study.created_by or user
    try:
        runs = [named(usable_runs(), "run", key) for key in given.runs]
        pair_sets = [named(usable_pair_sets(), "pair set", key) for key in given.pair_sets]
        return save_draft(study, given.design, runs=runs, pair_sets=pair_sets)
    except InputError as error:
        where = f"{'.'.join(error.path)}: " if isinstance(error, DesignError) else ""
        raise InputError(f"{name}: {where}{error}") from error


def as_file(study: Study) -> str:
    runs = tuple(_reference(usable_runs(), run) for run in study.runs)
    pair_sets = tuple(_reference(usable_pair_sets(), each) for each in study.pair_sets)
    return write_study_file(StudyFile(study.name, runs, pair_sets, study.design), study.wording)


def usable_runs() -> QuerySet[Run]:
    return Run.objects.filter(originals__isnull=False).distinct()


def usable_pair_sets() -> QuerySet[PairSet]:
    return PairSet.objects.filter(size__gt=0)


def named(among: QuerySet[Origin], kind: str, key: str) -> Origin:
    """Find the one object that `key` refers to, by name or by id. Raise InputError if there is none, or several.

    A name carries over to another site. An id is written `#12`, or `12` if nothing has that name.
    """
    number = key.strip().removeprefix("#")
    by_number = among.filter(pk=int(number)) if number.isdecimal() and len(number) < 18 else among.none()
    found = list(by_number if key.startswith("#") else ()) or list(among.filter(name__iexact=key.strip()) or by_number)
    if len(found) == 1:
        return found[0]
    listed = ", ".join(f"{each.pk} ({each.name})" for each in (found or among)[:10])
    cause = f"More than one {kind} is called {key!r}" if found else f"There is no {kind} {key!r}"
    raise InputError(f"{cause}. Give one of these numbers: {listed}." if listed else f"{cause}, nor any other.")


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


def _reference(among: QuerySet[Origin], source: Origin) -> str:
    """Return how a study file refers to a source: by name if that is unambiguous, and otherwise as `#id`."""
    is_clear = among.filter(name__iexact=source.name).count() == 1 and not source.name.startswith("#")
    return source.name if is_clear else f"#{source.pk}"


def _require_draft(study: Study) -> Study:
    current = study.lock()
    if current.state != Study.State.DRAFT:
        raise InputError(FROZEN)
    return current


def _store(study: Study, items: list[Item]) -> None:
    for item in items:
        item.study = study
    Item.objects.bulk_create(items)
    answer_slots.resize(study)
