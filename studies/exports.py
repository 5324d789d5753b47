"""A study's answers and report as files."""

import io
import json
import zipfile
from collections.abc import Iterator

from django.template.loader import render_to_string

from oracle.core.tables import csv_lines
from oracle.templatetags.embedding import data_url
from studies.analysis.figures import MEDIA_TYPES, score_curve_figure
from studies.design.task_sets import Kind
from studies.models import Answer, Study
from studies.reports import StudyReport, raters_of, report_on

REPORTED = ("response_ms", "exposure_ms", "frame_ms", "viewport_width", "viewport_height", "pixel_ratio")


def answers_csv(study: Study) -> Iterator[str]:
    """Ordinary pairs only, in the long layout that `sightjury agreement` and `calibrate` read."""
    return csv_lines(_answer_rows(study, checks=False))


def report_html(report: StudyReport) -> str:
    figure = score_curve_figure(report.calibration, simulated=report.study.simulated)
    context = {"study": report.study, "report": report, "figure": data_url(figure, MEDIA_TYPES["svg"])}
    return render_to_string("studies/report_file.html", context)


def report_archive(study: Study) -> bytes:
    report = report_on(study)
    files: dict[str, str | bytes] = {
        "report.html": report_html(report),
        "report.json": json.dumps(report.as_json(), indent=1, ensure_ascii=False),
        "answers.csv": "".join(answers_csv(study)),
        "checks.csv": "".join(csv_lines(_answer_rows(study, checks=True))),
        "raters.csv": "".join(csv_lines(_rater_rows(report))),
    }
    for kind in MEDIA_TYPES:
        files[f"score-curve.{kind}"] = score_curve_figure(
            report.calibration, simulated=study.simulated, file_format=kind
        )
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def _answer_rows(study: Study, *, checks: bool) -> Iterator[tuple[object, ...]]:
    judged = ("check", "passed") if checks else ("iou", "counted")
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
    answers = Answer.objects.filter(trial__rater__in=raters_of(study))
    answers = answers.exclude(trial__kind=Kind.PAIR) if checks else answers.filter(trial__kind=Kind.PAIR)
    columns = answers.order_by("pk").values_list(
        *("trial__item__pair__number", "trial__rater__pseudonym", "choice"),
        *(("trial__kind", "passed") if checks else ("trial__item__iou", "trial__place")),
        *("simulated", "trial__item__pair__original__name", "trial__item__pair__mutation"),
        *("trial__number", "trial__swapped", "answered_at", "reported"),
    )
    for *start, good, simulated, source, mutation, trial, swapped, at, reported in columns.iterator(2_000):
        yield (
            *(*start, _yes(good), _yes(simulated), source, mutation, trial, _yes(swapped)),
            *(at.isoformat(timespec="seconds"), *(reported.get(name) for name in REPORTED)),
        )


def _rater_rows(report: StudyReport) -> Iterator[tuple[object, ...]]:
    yield "rater", "simulated", "answers", "checks_seen", "checks_passed", "check_score", "excluded", "finished"
    for row in report.raters:
        score = row.checks.seen, row.checks.passed, row.checks.share
        yield row.pseudonym, _yes(report.study.simulated), row.answers, *score, _yes(row.excluded), _yes(row.finished)


def _yes(value: object) -> str:
    return "yes" if value else "no"
