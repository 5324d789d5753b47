"""This module creates, changes and copies draft studies, from a design or from a YAML file.

A small draft is saved at once. A job fills a large one, and `patience` is how many seconds the caller waits for that.
"""

from collections.abc import Sequence
from typing import Any, TypeVar

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet

from oracle.core.errors import InputError
from oracle.models import Job, Original, Pair, Project, Run
from oracle.models.base import FEW_ROWS, Named, are_many
from oracle.platform import audit, deletion
from oracle.platform.jobs import queue, waiting
from oracle.platform.jobs.leases import Lease
from oracle.platform.naming import unused_name
from oracle.platform.steps import Steps
from studies.design.around import Translation
from studies.design.sections import DesignError
from studies.design.spec import Design
from studies.design.study_file import StudyFile, read_study_file, write_study_file
from studies.design.wording_file import read_wording_file
from studies.models import OutsidePair, PairSet, Source, Study
from studies.setup.items import copied_items, replace_items, sampled_items

Origin = TypeVar("Origin", bound=Named | Project)
FROZEN = "This study has been opened, so its name, pairs and design can no longer change."
FEW_SLOTS = 10 * FEW_ROWS  # a slot is stored many times faster than an item


def save_draft(
    study: Study,
    design: Design,
    *,
    runs: Sequence[Run] = (),
    pair_sets: Sequence[PairSet] = (),
    patience: float | None = None,
) -> Study:
    """Save a new or changed draft, and sample its pairs afresh. Sources with too few pairs give all that they have."""
    runs, pair_sets = sorted(set(runs), key=lambda run: run.pk), sorted(set(pair_sets), key=lambda each: each.pk)
    if not study.name and (names := [each.name for sources in (runs, pair_sets) for each in sources]):
        more = f" and {len(names) - 1} more" if names[1:] else ""
        study.name = unused_name(Study.objects, f"Study of {names[0][:95]}{more}")
    sources = Pair.objects.filter(run__in=runs), OutsidePair.objects.filter(pair_set__in=pair_sets)
    slots = min(design.sample.pairs, FEW_ROWS) * design.task.raters_per_pair * design.arms
    if any(map(are_many, sources)) or (slots > FEW_SLOTS and (runs or pair_sets)) or (study.pk and study.is_large()):
        ids = {"runs": [run.pk for run in runs], "pair_sets": [each.pk for each in pair_sets]}
        return _filled_by_a_job(study, design, runs, pair_sets, ids, patience)
    chosen = sampled_items(design, runs, pair_sets)
    with transaction.atomic():
        if study.pk:
            _require_draft(study)
            _record_change(study)
            study.start_change(None)
        _set_out(study, design, runs, pair_sets)
        replace_items(study, chosen, Steps())
    return study


def redesign(study: Study, *, patience: float | None = None, **sections: Any) -> Study:
    """Change parts of a draft's design, and keep its sources."""
    design = study.design.changed(**sections)
    return save_draft(study, design, runs=study.runs, pair_sets=study.pair_sets, patience=patience)


def copy_of(study: Study, *, patience: float | None = None, **fields: object) -> Study:
    """Return a new draft with the same design and the same pairs, even if its runs have gained pairs since."""
    study.require_sampled()
    copy = Study(project_id=study.project_id, **fields)
    if study.pairs > FEW_ROWS or study.places.all()[FEW_SLOTS:].exists():
        return _filled_by_a_job(copy, study.design, study.runs, study.pair_sets, {"copy_of": study.pk}, patience)
    chosen = copied_items(study.pk, study.design)
    with transaction.atomic():
        _set_out(copy, study.design, study.runs, study.pair_sets)
        replace_items(copy, chosen, Steps())
    return copy


def copy_as_draft(study: Study, user: User | None, patience: float | None = None) -> Study:
    return copy_of(study, patience=patience, name=unused_name(Study.objects, f"Copy of {study.name}"), created_by=user)


def fill_draft(lease: Lease) -> None:
    """Sample or copy a draft's items, and store them. The draft stays as it was until they have been chosen."""
    asked, steps = lease.chunk.payload, Steps(lease)
    study, design = Study.objects.get(change_job=lease.job), Design.of(asked["design"])
    if "copy_of" in asked:
        chosen = copied_items(asked["copy_of"], design)
    else:
        steps.begin("Sampling the pairs")
        runs = [named(usable_runs(), "run", f"#{pk}") for pk in asked["runs"]]
        pair_sets = [named(usable_pair_sets(), "pair set", f"#{pk}") for pk in asked["pair_sets"]]
        chosen = sampled_items(design, runs, pair_sets)
        with steps.step():
            if study.lock().state != Study.State.DRAFT:  # the job was resumed after the earlier sample was opened
                raise InputError(FROZEN)
            study.name = asked["name"]
            _set_out(study, design, runs, pair_sets)
    replace_items(study, chosen, steps)


def design_to_edit(study: Study) -> Design:
    """Return a draft's design, or the changed one that a job has refused, so that the researcher can correct it."""
    job = study.change_job
    return Design.of(job.chunks.get().payload["design"]) if job and job.refusal else study.design


@transaction.atomic
def reword(study: Study, texts: dict[str, str], translations: Sequence[Translation] | None = None) -> None:
    audit.record(audit.Action.CHANGE, f"Changed the wording of {study.in_words}.", study.project_id)
    (current := _require_draft(study)).require_sampled()
    design = current.design
    own = design.translations if translations is None else translations
    study.set_design(Design.of(design.as_json() | {"wording": texts, "translations": own}))
    study.save(update_fields=["stored_design"])


def reword_from_file(study: Study, name: str, data: bytes) -> list[str]:
    """Give a draft the texts of a wording file, and return a note on each part of the file that was not used."""
    found = read_wording_file(name, data, study.design)
    reword(study, found.design.wording, found.design.translations)
    return found.notes


def draft_from_file(
    study: Study, name: str, data: bytes, user: User | None = None, patience: float | None = None
) -> Study:
    given = read_study_file(name, data)
    study.name, study.created_by = given.name or study.name, study.created_by or user
    try:
        runs = [named(usable_runs(), "run", key) for key in given.runs]
        pair_sets = [named(usable_pair_sets(), "pair set", key) for key in given.pair_sets]
        return save_draft(study, given.design, runs=runs, pair_sets=pair_sets, patience=patience)
    except InputError as error:
        where = f"{'.'.join(error.path)}: " if isinstance(error, DesignError) else ""
        raise InputError(f"{name}: {where}{error}") from error


def as_file(study: Study) -> str:
    runs = tuple(_reference(usable_runs(), run) for run in study.runs)
    pair_sets = tuple(_reference(usable_pair_sets(), each) for each in study.pair_sets)
    return write_study_file(StudyFile(study.name, runs, pair_sets, study.design), study.wording)


def usable_runs() -> QuerySet[Run]:
    return Run.objects.filter(Exists(Original.objects.filter(run=OuterRef("pk"))))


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


def _reference(among: QuerySet[Origin], source: Origin) -> str:
    """Return how a study file refers to a source: by name if that is unambiguous, and otherwise as `#id`."""
    is_clear = among.filter(name__iexact=source.name).count() == 1 and not source.name.startswith("#")
    return source.name if is_clear else f"#{source.pk}"


def _require_draft(study: Study) -> Study:
    current = study.lock()
    if current.state != Study.State.DRAFT:
        raise InputError(FROZEN)
    return current


def _record_change(study: Study) -> None:
    audit.record(audit.Action.CHANGE, f"Changed the design of {study.in_words}.", study.project_id)


def _set_out(study: Study, design: Design, runs: Sequence[Run], pair_sets: Sequence[PairSet]) -> None:
    """Save a draft with its design and its sources, as one that has yet to get its items."""
    study.set_design(design)
    study.pairs, study.sample = 0, {}
    study.save()
    for model, sources in ((Run, runs), (PairSet, pair_sets)):
        # The lock makes a deletion wait for the rows below, and so be refused.
        if len(model.objects.filter(pk__in=[each.pk for each in sources]).select_for_update()) < len(sources):
            raise InputError("One of the runs or pair sets has just been deleted.")
    study.sources.all().delete()
    Source.objects.bulk_create(
        [*(Source(study=study, run=run) for run in runs), *(Source(study=study, pair_set=s) for s in pair_sets)]
    )


def _filled_by_a_job(
    study: Study,
    design: Design,
    runs: Sequence[Run],
    pair_sets: Sequence[PairSet],
    source: dict[str, Any],
    patience: float | None,
) -> Study:
    """Queue the filling of a draft, and wait for it. If it is refused meanwhile, raise that and leave no trace."""
    is_new = study.pk is None

    def start() -> Job:
        if is_new:
            _set_out(study, design, runs, pair_sets)
        else:
            _require_draft(study)
            _record_change(study)
        study.start_change(
            job := queue.enqueue("draft", source | {"name": study.name, "design": design.as_json()}, urgent=True)
        )
        return job

    job = waiting.run(start, patience)
    if job.refusal:
        _undo(study, is_new=is_new)
        if job.refusal["path"]:
            raise DesignError(tuple(job.refusal["path"]), job.error)
    waiting.require_success(job)
    study.refresh_from_db()
    return study


def _undo(study: Study, *, is_new: bool) -> None:
    if is_new:
        deletion.delete(study)
        study.pk, study.change_job, study._state.adding = None, None, True
    elif study.pairs:
        with transaction.atomic():
            study.start_change(None)
