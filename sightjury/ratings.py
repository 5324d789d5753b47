"""This module analyses ratings from a file, a DataFrame or an array. All three go through the same reader."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

import numpy as np

from oracle.core.errors import InputError
from oracle.core.estimate import Estimate
from oracle.core.runs.calibration import CalibratedThreshold
from sightjury.feedback import Feedback, in_python_words
from sightjury.options import PathName, feedback_of, is_path, path_of
from sightjury.text import printable, rows_as_text
from studies.analysis import calibration
from studies.analysis.agreement import NO_ORDER, Agreement, category_kappas, measure_agreement
from studies.analysis.cohen import RaterPair, pairwise_kappas
from studies.analysis.labels import category_scores
from studies.analysis.ratings_file import RatingsFile, Reading, parse_ratings, read_ratings
from studies.analysis.reliability import Reliability, measure_reliability
from studies.publishing.outside import explanation_for

if TYPE_CHECKING:
    from pandas import DataFrame

IN_MEMORY = "The table"
MOST_LISTED = 12


class RatingOptions(TypedDict, total=False):
    """These say how to read a table of ratings. Each is a flag of `sightjury agreement` too."""

    layout: str
    categories: Sequence[object]
    scale: tuple[float, float] | str
    item: str
    rater: str
    label: str
    truth: str
    repeats: str
    columns: Sequence[object]
    missing: Sequence[object]
    raters_in_rows: bool
    raters_in_columns: bool
    header: bool
    no_header: bool
    encoding: str
    decimal: str
    feedback: Feedback


class _ShownAsRows(ABC):
    """Such a result shows the rows that its command prints, under a title."""

    @property
    @abstractmethod
    def _title(self) -> str: ...

    @abstractmethod
    def in_words(self) -> dict[str, str]: ...

    def __repr__(self) -> str:
        return f"{printable(self._title)}\n{rows_as_text(self.in_words())}"

    def _repr_html_(self) -> str:
        from sightjury.display import rows_as_html

        return rows_as_html(self._title, self.in_words())


@dataclass(frozen=True, repr=False)
class RaterAgreement(_ShownAsRows):
    """These coefficients say how far raters agree. Each is an `Estimate`, with a `value` and a 95% interval `ci`."""

    items: int
    ratings: int
    raw_agreement: Estimate
    fleiss_kappa: Estimate
    krippendorff_alpha: Estimate
    ordinal_alpha: Estimate
    gwet_ac1: Estimate
    category_kappas: dict[str, Estimate]
    simulated: bool
    _found: RatingsFile = field(compare=False)
    reliability: Reliability | None = None  # interval alpha, weighted kappa and the ICC, for the points of a scale

    @property
    def percent_agreement(self) -> float | None:
        return self.raw_agreement.value

    @property
    def cohen_kappa(self) -> Estimate:
        if not self.has_two_raters:
            return Estimate.undefined("it needs exactly two raters, who share items")
        return self._rater_pairs[0].kappa

    @property
    def weighted_cohen_kappas(self) -> dict[str, Estimate]:
        """Two raters on a scale have Cohen's kappa with `linear` and with `quadratic` weights. Others have none."""
        return (self._rater_pairs[0].weighted or {}) if self.has_two_raters else {}

    @property
    def has_two_raters(self) -> bool:
        ratings = self._found.ratings
        return ratings is not None and len(ratings.rater_names) == 2 and bool(self._rater_pairs)

    @property
    def table(self) -> "DataFrame":
        from sightjury.frames import estimates_frame

        found = vars(self) | (vars(self.reliability) if self.reliability else {})
        return estimates_frame(
            {name: each for name, each in found.items() if isinstance(each, Estimate)}, "coefficient"
        )

    @property
    def pairwise(self) -> "DataFrame":
        """This table has Cohen's kappa for the pairs of raters."""
        import pandas as pd

        from sightjury.frames import columns_of

        rows = [
            (each.first, each.second, each.items, *columns_of(kappa=each.kappa).values()) for each in self._rater_pairs
        ]
        return pd.DataFrame(rows, columns=["first", "second", "items", "kappa", "kappa_low", "kappa_high"])

    def as_json(self) -> dict[str, Any]:
        """Return what `sightjury agreement --json` prints."""
        coefficients = self.fleiss_kappa, self.krippendorff_alpha, self.ordinal_alpha, self.gwet_ac1
        return Agreement(self.items, self.ratings, self.raw_agreement, *coefficients).as_json() | {
            "category_kappas": {name: kappa.as_json() for name, kappa in self.category_kappas.items()},
            **({"cohen_kappa": self.cohen_kappa.as_json()} if self.has_two_raters else {}),
            "pairwise_cohen": [pair.as_json() for pair in self._rater_pairs],
            **({"reliability": self.reliability.as_json()} if self.reliability else {}),
            "categories": list(self._found.categories),
            "simulated": self.simulated,
            "reading": self._found.as_read.as_json(),
        }

    def in_words(self, worded: Callable[[str], str] = in_python_words) -> dict[str, str]:
        """Return the rows that `sightjury agreement` prints. `worded` rewrites the one that names a flag."""
        kappas = list(self.category_kappas.items())[:MOST_LISTED]
        of_scale = self.reliability.titled() if self.reliability else {}
        return {
            **({"Raters": "simulated"} if self.simulated else {}),
            "Items": f"{self.items:,}",
            "Ratings": f"{self.ratings:,}",
            "Raw agreement": self.raw_agreement.in_words(".1%"),
            "Fleiss' kappa": self.fleiss_kappa.in_words(),
            **{f"  for {name[:30]!r}": kappa.in_words() for name, kappa in kappas},
            **({"Cohen's kappa": self.cohen_kappa.in_words()} if self.has_two_raters else {}),
            **{f"  with {name} weights": each.in_words() for name, each in self.weighted_cohen_kappas.items()},
            "Krippendorff's alpha": self.krippendorff_alpha.in_words(),
            "  ordinal": worded(self.ordinal_alpha.in_words().replace(NO_ORDER, f"{NO_ORDER}, with --categories")),
            "Gwet's AC1": self.gwet_ac1.in_words(),
            **{title: each.in_words() for title, each in of_scale.items()},
        }

    @cached_property
    def _rater_pairs(self) -> list[RaterPair]:
        return [] if self._found.ratings is None else pairwise_kappas(self._found.ratings, self._found.points)

    @property
    def _title(self) -> str:
        return "Agreement between raters"


@dataclass(frozen=True, repr=False)
class Calibration(_ShownAsRows):
    """A calibration holds the metric's values at which answers turn `different`, `neutral` and `same`."""

    thresholds: dict[str, Estimate]
    items: int
    ratings: int
    raters: int
    simulated: bool
    _stored: dict[str, Any]
    _reading: dict[str, Any] = field(compare=False)

    @property
    def table(self) -> "DataFrame":
        from sightjury.frames import estimates_frame

        return estimates_frame(self.thresholds, "threshold")

    @property
    def curve(self) -> "DataFrame":
        """This table has the fitted score, from -1 for different to 1 for same, and its 95% band."""
        from pandas import DataFrame

        rows = [(point["metric"], point["score"], *point["ci"]) for point in self._stored["curve"]]
        return DataFrame(rows, columns=["metric", "score", "low", "high"])

    def save(self, file: PathName) -> Path:
        """Write the file that `audit`, `sightjury oracle` and the site take. One that no run could use is refused."""
        CalibratedThreshold.from_json(self._stored)
        (path := path_of(file)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(self._stored, indent=1), encoding="utf-8")
        return path

    def as_json(self) -> dict[str, Any]:
        """Return what `sightjury calibrate --json` prints."""
        return self._stored | {"reading": self._reading}

    def in_words(self) -> dict[str, str]:
        """Return the rows that `sightjury calibrate` prints."""
        raters = f"{self.raters:,} {'simulated ' if self.simulated else ''}raters"
        return {"Answers": f"{self.ratings:,} on {self.items:,} items, from {raters}"} | {
            f"{name} (score {calibration.LEVELS[name]:g})": each.in_words("#.3g")
            for name, each in self.thresholds.items()
        }

    @property
    def _title(self) -> str:
        return f"Values of {self._stored['metric']} at which the answers change"


def agreement(ratings: Any, **options: Unpack[RatingOptions]) -> RaterAgreement:
    """Measure how far raters agree.

    `ratings` is a file, a DataFrame or an array. It is long (the columns item, rater and label), wide (a row for each
    item and a column for each rater), or with `layout="counts"` has a column for each category. NaN is no answer.
    """
    feedback = feedback_of(options, RatingOptions.__annotations__, agreement)
    with feedback.wording_errors():
        found = read(ratings, Reading.of(_as_text(options)), feedback)
    kappas = category_kappas(found.counts, found.categories)
    result = measure_agreement(found.counts, ordered=found.ordered)
    reliability = None if found.points is None else measure_reliability(found.counts, found.points, found.ratings)
    return RaterAgreement(
        **vars(result), category_kappas=kappas, simulated=found.simulated, _found=found, reliability=reliability
    )


def calibrate(
    ratings: Any,
    *,
    metric: Any = "iou",
    recipe: str | None = None,
    method: str | None = None,
    reference: str | None = None,
    layers: str | None = None,
    **options: Unpack[RatingOptions],
) -> Calibration:
    """Find the values of a metric at which raters' answers change.

    `ratings` is as for `agreement`. `metric` names its column, or is an array with one IoU for each row. To judge a
    run, a calibration must know how the rated masks were made: give `recipe="regions"` for the default masks.
    """
    feedback = feedback_of(options, RatingOptions.__annotations__, calibrate)
    with feedback.wording_errors():
        reading = Reading.of(_as_text(options))
        if not isinstance(metric, str):
            (ratings, reading), metric = _with_metric(ratings, metric, reading, feedback), "iou"
        reading = replace(reading, metric=metric)
        found = read(ratings, reading, feedback)
        if found.ratings is None or not metric:
            raise InputError("--metric has to name a column.")
        try:
            scores = category_scores(found.categories, ordered=bool(reading.categories), scale=bool(reading.scale))
            masks = {"method": method, "recipe": recipe, "reference": reference, "layers": layers}
            explanation, edges = (
                explanation_for(found, masks),
                calibration.bin_edges(found.ratings.measured()[1], metric),
            )
            result = calibration.calibrate(found.ratings, scores, edges=edges)
        except InputError as error:
            raise InputError(f"{ratings if is_path(ratings) else IN_MEMORY}: {error}") from error
    name = Path(ratings).stem if is_path(ratings) else "ratings"
    about = {"name": name, "metric": metric, "explanation": explanation, "simulated": found.simulated}
    stored = result.as_json() | about | ({"question": found.question} if found.question else {})
    sizes = result.items, result.ratings, result.raters
    return Calibration(result.thresholds, *sizes, found.simulated, stored, found.as_read.as_json())


def read(ratings: Any, reading: Reading, feedback: Feedback, *, whole: bool = False) -> RatingsFile:
    name = ratings if is_path(ratings) else IN_MEMORY
    if is_path(ratings):
        found = read_ratings(path_of(ratings), reading, whole=whole)
    else:
        from sightjury.frames import as_csv, as_frame, has_titles

        frame = as_frame(ratings)
        if not has_titles(frame) and not reading.item:
            frame, reading = _titled_array(frame, reading, feedback)
        titled = has_titles(frame)
        reading = replace(reading, header=titled, no_header=not titled, decimal=reading.decimal or "point")
        found = parse_ratings(name, as_csv(frame, header=titled), reading, whole=whole)
    feedback.read(name, found.as_read)
    if found.simulated:
        feedback.warn(f"{name}: these answers come from simulated raters.")
    return found


def _titled_array(frame: "DataFrame", reading: Reading, feedback: Feedback) -> tuple["DataFrame", Reading]:
    """Give a wide array or one of counts titles, so that the reader takes none of its columns for names."""
    layout = "wide" if reading.raters_in_rows else reading.layout or _layout_of_array(frame, feedback)
    if layout not in ("wide", "counts") or reading.columns:
        return frame, reading
    if layout == "wide" and not (reading.layout or reading.raters_in_rows) and frame.shape[1] > len(frame):
        feedback.warn(
            f"It was read as {len(frame):,} items and {frame.shape[1]:,} raters. Confirm that with --layout wide, or "
            "give --raters-in-rows to turn it."
        )
    frame, reading = frame.T if reading.raters_in_rows else frame, replace(reading, raters_in_rows=False)
    titles = list(reading.categories) if layout == "counts" and reading.categories else list(map(str, frame.columns))
    if len(titles) != frame.shape[1]:
        raise InputError(f"--categories names {len(titles)} categories, but the counts have {frame.shape[1]} columns.")
    frame = frame.set_axis([f"rater {each}" for each in titles] if layout == "wide" else titles, axis=1)
    stated = {"item": "item", "columns": [f"2-{1 + frame.shape[1]}"], "raters_in_columns": layout == "wide"}
    return frame.rename_axis("item"), replace(reading, layout=layout, **stated)  # type: ignore[arg-type]


def _layout_of_array(frame: "DataFrame", feedback: Feedback) -> str:
    """Return `wide`, the usual layout of an array, or a blank where it may have another, for the reader to judge."""
    is_long = frame.shape[1] == 3 and frame.duplicated(0).any() and not frame.duplicated([0, 1]).any()
    numbers = frame.select_dtypes("number").to_numpy(float)
    if is_long or numbers.shape != frame.shape or not numbers.size:
        return ""
    if (numbers >= 0).all() and (numbers % 1 == 0).all():
        if not np.ptp(numbers.sum(1)):
            return ""
        if numbers.min() == 0 and numbers.max() > 1:
            feedback.warn("Each column was read as a rater. Confirm that with --layout wide, or give --layout counts.")
    return "wide"


def _as_text(options: RatingOptions) -> dict[str, Any]:
    """Return the options with their lists of labels as text. One label may stand for a list of it."""
    given: dict[str, Any] = dict(options)
    for name in given.keys() & {"categories", "columns", "missing"}:
        given[name] = [str(each) for each in np.ravel(np.array(given[name], dtype=object)) if each is not None]
    if np.ndim(scale := given.get("scale", "")):
        given["scale"] = ":".join(map(str, np.ravel(scale)))
    return given


def _with_metric(ratings: Any, metric: Any, reading: Reading, feedback: Feedback) -> tuple["DataFrame", Reading]:
    from sightjury.frames import as_frame, has_titles

    frame, values = as_frame(ratings), np.asarray(metric)
    if not has_titles(frame):
        frame, reading = _titled_array(frame, replace(reading, layout="wide"), feedback)
    if values.shape != (len(frame),):
        raise InputError(f"--metric has the shape {values.shape}, but needs one value for each of {len(frame):,} rows.")
    return frame.assign(iou=values), reading
