"""A study's answers and report as files."""

import io
import json
import zipfile
from collections.abc import Iterator

from django.template.loader import render_to_string

from oracle.core.tables import csv_lines
from oracle.templatetags.embedding import data_url
from studies.analysis.figures import MEDIA_TYPES
from studies.design.checks import Kind
from studies.models import Study, Trial
from studies.reports import StudyReport, report_on
from studies.tallies import raters_of

REPORTED = ("response_ms", "exposure_ms", "frame_ms", "viewport_width", "viewport_height", "pixel_ratio")


def answers_csv(study: Study) -> Iterator[str]:
    """Ordinary pairs only, in the long layout that `sightjury agreement` and `calibrate` read."""
    return csv_lines(_answer_rows(study, checks=False))


def report_html(report: StudyReport) -> str:
    context = {"study": report.study, "report": report, "figure": data_url(report.figure(), MEDIA_TYPES["svg"])}
    return render_to_string("studies/report_file.html", context)


def report_archive(study: Study) -> bytes:
    report = report_on(study)
    files: dict[str, str | bytes] = {
        "report.html": report_html(report),
        "report.json": json.dumps(report.as_json(), indent=1, ensure_ascii=False),
        "answers.csv": "".join(answers_csv(study)),
        "checks.csv": "".join(csv_lines(_answer_rows(study, checks=True))),
        "raters.csv": "".join(csv_lines(_rater_rows(report))),
        **{f"score-curve.{kind}": report.figure(kind) for kind in MEDIA_TYPES},
    }
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def _answer_rows(study: Study, *, checks: bool) -> Iterator[tuple[object, ...]]:
    judged = ("check", "passed") if checks else (study.design.metric, "counted")
    yield (
        "item",
        "rater",
        "label",
        *judged,
        "simulated",
        "source",
        "mutation",
        "trial",
        "swapped",
        "answered_at",
        *REPORTED,
    )
    names = {rater.pk: rater.pseudonym for rater in raters_of(study)}
    answers = Trial.objects.filter(rater__in=raters_of(study), state=Trial.State.ANSWERED, practice=False)
    answers = answers.exclude(kind=Kind.PAIR) if checks else answers.filter(kind=Kind.PAIR)
    columns = answers.order_by("pk").values_list(
        *("item__name", "rater", "choice", *(("kind", "passed") if checks else ("item__value", "place"))),
        *("item__source", "item__mutation", "number", "swapped", "answered_at", "reported"),
    )
    for item, rater, label, what, good, source, mutation, trial, swapped, at, reported in columns.iterator(2_000):
        yield (
            *(
                item,
                names[rater],
                label,
                what,
                _yes(good),
                _yes(study.simulated),
                source,
                mutation,
                trial,
                _yes(swapped),
            ),
            *(at.isoformat(timespec="seconds"), *(reported.get(name) for name in REPORTED)),
        )


def _rater_rows(report: StudyReport) -> Iterator[tuple[object, ...]]:
    study = report.study
    yield (
        *(
            "rater",
            "simulated",
            "answers",
            "checks_seen",
            "checks_passed",
            "excluded",
            "overrule_reason",
            "flags",
            "ending",
        ),
        *study.design.task.closing_questions,
    )
    for rater in report.raters:
        score = rater.conduct.score
        yield (
            *(
                rater.pseudonym,
                _yes(study.simulated),
                rater.conduct.pairs,
                score.seen,
                score.passed,
                _yes(rater.excluded),
            ),
            *(rater.overrule_reason, "; ".join(rater.flags), rater.ending, *(rater.closing_answers or ())),
        )


def _yes(value: object) -> str:
    return "yes" if value else "no"
