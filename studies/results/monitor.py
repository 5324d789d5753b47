"""This module measures a study's progress, for its live page and the API."""

from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from statistics import median
from typing import Annotated, Any

import numpy as np
from django.db.models import Count, Min
from django.utils import timezone

from oracle.core.imaging.overlays import data_url
from oracle.core.json_form import Hidden, Inline, JsonResult, Key
from oracle.core.reporting.drawing import MEDIA_TYPES, render
from studies.analysis.calibration import bin_edges, calibrate
from studies.analysis.figures import score_curve
from studies.design.checks import CHECKS, CheckScore
from studies.models import Rater, Study
from studies.publishing.document import canvas_for
from studies.rating import adapting, exclusion
from studies.results.reports import about_study
from studies.results.tallies import (
    Tally,
    counted_trials,
    counted_trials_of,
    raters_of,
    ratings_in,
    tally_of,
    with_counts,
)
from studies.stimuli.cache import is_drawing

ACTIVE = timedelta(minutes=2)
PACE_WINDOW = timedelta(minutes=10)
LATEST_RATERS = 8


@dataclass(frozen=True)
class StudyProgress(JsonResult):
    """`seconds_left` goes by the pace of the last ten minutes. An adaptive design `may_grow` until it stops."""

    tally: Inline[Tally]
    active: int
    completed: int
    flagged: int
    seconds_left: float | None
    minutes_each: float | None  # the median from consent to completion
    stop: str
    left_out: int
    simulated: bool
    is_complete: bool
    pictures_ready: bool  # false while a worker is still filling the picture cache
    scores: Annotated[dict[str, CheckScore], Key("checks")]  # by kind, for the kinds that raters have met
    latest: Hidden[list[Rater]]
    is_capped: Hidden[bool]  # answer slots are free, but the limit on raters keeps newcomers out

    @property
    def score(self) -> CheckScore:
        return sum(self.scores.values(), CheckScore())


def progress_of(study: Study) -> StudyProgress:
    exclusion.settle_absent_raters(study)
    adapting.advance(study)
    study.refresh_from_db(fields=["stop"])
    now, raters, tally = timezone.now(), list(raters_of(study)), tally_of(study)
    conducts = [rater.conduct for rater in raters]
    scores = {kind: sum((each.scores.get(kind, CheckScore()) for each in conducts), CheckScore()) for kind in CHECKS}
    took = [(rater.completed_at - rater.joined_at).total_seconds() / 60 for rater in raters if rater.completed_at]
    since = now - PACE_WINDOW
    recent = counted_trials_of(study.raters.filter(seen_at__gt=since)).filter(answered_at__gt=since)
    pace = recent.aggregate(answers=Count("pk"), since=Min("answered_at"))
    goal = study.design.adaptive.most_answers if tally.may_grow else tally.needed
    is_moving = pace["answers"] >= 10 and study.state == Study.State.OPEN and goal > tally.counted
    most = study.design.task.most_raters
    return StudyProgress(
        tally=tally,
        active=sum(rater.stage != Rater.Stage.ENDED and rater.seen_at > now - ACTIVE for rater in raters),
        completed=len(took),
        flagged=sum(bool(conduct.flags(study.design.checks)) for conduct in conducts),
        scores={kind: score for kind, score in scores.items() if score.seen},
        seconds_left=(now - pace["since"]).total_seconds() * (goal - tally.counted) / pace["answers"]
        if is_moving
        else None,
        minutes_each=median(took) if took and not study.simulated else None,
        latest=with_counts(sorted(raters, key=lambda rater: rater.seen_at, reverse=True)[:LATEST_RATERS]),
        stop=study.stop.get("reason", ""),
        left_out=study.items.filter(unshowable=True).count(),
        simulated=study.simulated,
        is_complete=tally.is_complete,
        pictures_ready=not is_drawing(study),
        is_capped=most is not None and len(raters) >= most and tally.counted + tally.leased < tally.needed,
    )


def raters_shown(study: Study, only: str) -> list[Rater]:
    exclusion.settle_absent_raters(study)
    shown = [
        rater
        for rater in raters_of(study)
        if {"excluded": rater.excluded, "flagged": rater.flags, "unfinished": not rater.ending}.get(only, True)
    ]
    return with_counts(shown)


def curve_so_far(study: Study) -> dict[str, Any]:
    about, ratings = about_study(study), ratings_in(study, counted_trials(study))
    edges = bin_edges(ratings.measured()[1], about.metric)
    ends = np.array(about.ends, dtype=float) if about.analysis == "scale" else None
    calibration = calibrate(ratings, study.design.question.scores, levels=about.levels, edges=edges, ends=ends)
    canvas = canvas_for(about, calibration)
    figure = (
        data_url(render(partial(score_curve, canvas, calibration)), MEDIA_TYPES["svg"]) if calibration.curve else ""
    )
    thresholds = [(title, calibration.thresholds[name]) for name, title in about.levels.items()]
    return {"figure": figure, "thresholds": thresholds, "metric": canvas.metric}
