"""From a study's stored answers to its figures."""

from dataclasses import dataclass
from typing import Any

from oracle.templatetags.embedding import data_url
from studies import judging
from studies.analysis.agreement import Agreement, measure_agreement
from studies.analysis.calibration import Calibration, calibrate, category_scores
from studies.analysis.figures import MEDIA_TYPES, score_curve_figure
from studies.analysis.scale import metric_title
from studies.models import Rater, Study
from studies.summaries import settings_in_words
from studies.tallies import CATEGORIES, Tally, counted_trials, raters_of, ratings_in, tally_of

SIMULATED_NOTICE = "Simulated raters: no person gave these answers."


@dataclass(frozen=True)
class StudyReport:
    study: Study
    tally: Tally
    raters: list[Rater]
    agreement: Agreement
    calibration: Calibration

    @property
    def metric(self) -> str:
        return metric_title(self.study.design.metric)

    @property
    def facts(self) -> dict[str, str]:
        return settings_in_words(self.study)

    @property
    def thresholds(self) -> list[tuple[str, Any]]:
        return [(title, self.calibration.thresholds[name]) for name, title in self.study.design.question.levels.items()]

    def figure(self, file_format: str = "svg") -> bytes:
        return score_curve_figure(
            self.calibration, self.metric, simulated=self.study.simulated, file_format=file_format
        )

    def as_json(self) -> dict[str, Any]:
        study = self.study
        return {
            **self.calibration.as_json(),
            "study": study.name,
            "simulated": study.simulated,
            **({"notice": SIMULATED_NOTICE} if study.simulated else {}),
            "design": study.stored_design,
            "explanation": study.explanation,
            "agreement": self.agreement.as_json(),
        }


def report_on(study: Study) -> StudyReport:
    judging.sweep(study)
    ratings = ratings_in(counted_trials(study))
    calibration = calibrate(ratings, category_scores(CATEGORIES), levels=study.design.question.levels)
    agreement = measure_agreement(ratings.counts())
    return StudyReport(study, tally_of(study), list(raters_of(study)), agreement, calibration)


def curve_so_far(study: Study) -> dict[str, Any]:
    report = report_on(study)
    figure = data_url(report.figure(), MEDIA_TYPES["svg"]) if report.calibration.curve else ""
    return {"figure": figure, "thresholds": report.thresholds, "metric": report.metric}
