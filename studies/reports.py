"""From a study's stored answers to its figures."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from django.db.models import Count, Q, QuerySet

from studies.analysis.agreement import Agreement, measure_agreement
from studies.analysis.calibration import Calibration, calibrate, category_scores
from studies.analysis.ratings import Ratings, numbered
from studies.design.checks import CheckScore, Choice
from studies.design.task_sets import Kind
from studies.models import Answer, Rater, Study, Trial

CATEGORIES = [choice.value for choice in Choice]
SIMULATED_NOTICE = "Simulated raters: no person gave these answers."


@dataclass(frozen=True)
class Tally:
    needed: int
    counted: int
    raters: int
    excluded: int

    @property
    def is_complete(self) -> bool:
        return self.counted == self.needed


@dataclass(frozen=True)
class RaterRow:
    pseudonym: str
    answers: int  # on ordinary pairs
    identical: CheckScore
    repeats: CheckScore
    excluded: bool
    finished: bool

    @property
    def checks(self) -> CheckScore:
        return CheckScore(self.identical.passed + self.repeats.passed, self.identical.seen + self.repeats.seen)


@dataclass(frozen=True)
class StudyReport:
    study: Study
    tally: Tally
    raters: list[RaterRow]
    agreement: Agreement
    calibration: Calibration

    def as_json(self) -> dict[str, Any]:
        study = self.study
        return {
            **self.calibration.as_json(),
            "study": study.name,
            "simulated": study.simulated,
            **({"notice": SIMULATED_NOTICE} if study.simulated else {}),
            "design": {field: getattr(study, field) for field in Study.DESIGN},
            "model": study.run.model,
            "explanation": vars(study.run.settings.explanation) | {"method": study.run.facts.get("method")},
            "agreement": self.agreement.as_json(),
        }


def raters_of(study: Study) -> QuerySet[Rater]:
    return study.raters.exclude(origin=Rater.Origin.PREVIEW)


def tally_of(study: Study) -> Tally:
    places = study.places.aggregate(needed=Count("pk"), counted=Count("pk", Q(trial__state=Trial.State.ANSWERED)))
    raters = raters_of(study).aggregate(everyone=Count("pk"), out=Count("pk", Q(excluded=True)))
    return Tally(places["needed"], places["counted"], raters["everyone"], raters["out"])


def counted_ratings(study: Study) -> Ratings:
    """Checks hold no place, nor do an excluded rater's answers, so neither is here."""
    answers = Answer.objects.filter(trial__place__study=study).order_by("pk")
    rows = list(answers.values_list("trial__item", "trial__rater", "choice", "trial__item__iou"))
    items, raters, choices, ious = zip(*rows, strict=True) if rows else ((), (), (), ())
    labels = np.array([CATEGORIES.index(choice) for choice in choices], dtype=np.intp)
    return Ratings(numbered(items), numbered(raters), labels, CATEGORIES, np.array(ious, dtype=float))


def rater_rows(study: Study) -> list[RaterRow]:
    def answered(kind: Kind, **more: bool) -> Count:
        return Count("trials__answer", Q(trials__kind=kind, **more))

    raters = raters_of(study).annotate(
        pairs=answered(Kind.PAIR),
        identical=answered(Kind.IDENTICAL),
        identical_passed=answered(Kind.IDENTICAL, trials__answer__passed=True),
        repeats=answered(Kind.REPEAT, trials__answer__passed__isnull=False),
        repeats_passed=answered(Kind.REPEAT, trials__answer__passed=True),
    )
    return [
        RaterRow(
            pseudonym=rater.pseudonym,
            answers=rater.pairs,
            identical=CheckScore(rater.identical_passed, rater.identical),
            repeats=CheckScore(rater.repeats_passed, rater.repeats),
            excluded=rater.excluded,
            finished=rater.finished_at is not None,
        )
        for rater in raters.order_by("pk")
    ]


def report_on(study: Study) -> StudyReport:
    ratings = counted_ratings(study)
    calibration = calibrate(ratings, category_scores(CATEGORIES))
    return StudyReport(study, tally_of(study), rater_rows(study), measure_agreement(ratings.counts()), calibration)
