"""A run is the result of an audit. It reads its pictures from its folder, so only its table is in memory."""

import shutil
import weakref
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from oracle.core.audits.audit import Audit, PairRow
from oracle.core.errors import InputError
from oracle.core.estimate import Estimate
from oracle.core.imaging.overlays import PairPictures
from oracle.core.readers.text import parse_json
from oracle.core.runs.records import PairRecord, Verdict
from oracle.core.runs.run_folder import (
    COLUMNS,
    FILES,
    RunDescription,
    RunWriter,
    StoredPair,
    measures_of,
    read_pairs,
    replace_file,
    whole_rows,
)
from oracle.core.runs.run_report import RunReport
from oracle.core.runs.summary import Faithfulness, Outcome
from sightjury.feedback import Feedback, in_python_words
from sightjury.folders import require_safe_out
from sightjury.options import PathName, is_path, path_of
from sightjury.text import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

    from sightjury.sending import SentRun


def load_run(folder: PathName) -> "Run":
    """Open a folder that `Run.save`, `audit` or `sightjury oracle` wrote. An unfinished one gives a warning."""
    run = Run(path_of(folder))
    if not run.complete:
        Feedback().warn(run.cautions[0])
    return run


def run_of(given: "Run | PathName") -> "Run":
    if not isinstance(given, Run) and not is_path(given):
        raise InputError(f"A run is what `audit` returns, or the folder of one, and not a {type(given).__name__}.")
    return given if isinstance(given, Run) else Run(path_of(given))


class Run:
    """A run holds the pairs of an audit and its findings. Each rate is an `Estimate`, with a `value` and a `ci`."""

    def __init__(self, folder: Path) -> None:
        if not (folder / "run.json").is_file() or not (folder / "pairs.csv").is_file():
            raise InputError(f"{folder} is not the folder of a run, which holds run.json and pairs.csv.")
        self.folder, self._is_temporary = folder.absolute(), False
        self.accept_changes()
        self.description = about = RunDescription.from_json(self._stored)
        table = whole_rows((folder / "pairs.csv").read_bytes(), about)
        # In these records, each image and mask is its file's path.
        self.records: list[StoredPair] = list(read_pairs(table, self._checked_path, about.settings.threshold))
        self.report: RunReport = about.report([Outcome.of(each.pair) for each in self.records])

    @property
    def confirmed_defect_rate(self) -> Estimate:
        """This is the share on which the model's reliance was shown to move, of the same pairs as `defect_rate`."""
        return self.report.summary.overall.confirmed_defect_rate

    @property
    def defect_rate(self) -> Estimate:
        """This is the share under the threshold, confirmed or not, of the pairs that kept their label and have an IoU.

        Steered and hunted pairs are left out.
        """
        return self.report.defect_rate

    @property
    def label_change_rate(self) -> Estimate:
        return self.report.summary.overall.label_change_rate

    @property
    def accuracy(self) -> Estimate:
        check = self.report.label_check
        return check.accuracy if check else Estimate.undefined("the images have no labels")

    @property
    def faithfulness(self) -> Faithfulness | None:
        return self.report.faithfulness

    @property
    def threshold(self) -> float:
        return self.description.settings.threshold

    @property
    def complete(self) -> bool:
        return self.report.unfinished is None

    @property
    def cautions(self) -> list[str]:
        """These are the warnings about anything that could make the rates mislead."""
        of_model = self.as_json().get("model_reading", {}).get("warnings", ())
        found = *self.report.cautions, self.description.facts.note, *(f"The model: {each}" for each in of_model)
        return [in_python_words(each) for each in found if each]

    @cached_property
    def pairs(self) -> "DataFrame":
        """This table has the columns of pairs.csv. Its paths are relative to `folder`."""
        from pandas import DataFrame

        table = DataFrame(self.rows(), columns=list(COLUMNS))
        table["confirmed"] = table["confirmed"].where(table["confirmed"] != "")
        return table.astype(dict.fromkeys(("iou", "shift", "sars_term"), float))

    @property
    def by_mutation(self) -> "DataFrame":
        from sightjury.frames import findings_frame

        return findings_frame(self.report.summary.mutations, "mutation")

    @property
    def by_class(self) -> "DataFrame":
        """This table covers the twelve classes that the model predicted most often."""
        from sightjury.frames import findings_frame

        return findings_frame(self.report.summary.classes, "class")

    @property
    def by_strength(self) -> "DataFrame":
        from sightjury.frames import strength_frame

        return strength_frame(self.report.summary.strengths)

    def worst(self, count: int = 10) -> "DataFrame":
        """Return the rows of the likeliest defects: confirmed ones first, and then by rising IoU."""
        numbers = [each.pair.number for each in self.likeliest_defects()[:count]]
        return self.pairs.set_index("pair", drop=False).loc[numbers].reset_index(drop=True)

    def plot_histogram(self) -> "Figure":
        """Plot the IoUs of the pairs that kept their label."""
        from sightjury import figures

        return figures.histogram(self.report)

    def plot_strength(self) -> "Figure":
        """Plot label changes and confirmed defects against strength, for each mutation."""
        from sightjury import figures

        return figures.strengths(self.report.summary.strengths)

    def plot_pair(self, number: int | None = None) -> "Figure":
        """Plot the pair with this number in the column `pair`, or else the likeliest defect."""
        from sightjury import figures

        found = [each for each in self.likeliest_defects() if number is None or each.pair.number == number]
        if not found:
            raise InputError(f"The run has no pair {number}. Its {len(self.records):,} pairs are numbered from 1.")
        return figures.pair(found[0], self.pictures_of(found[0].pair))

    def assert_passes(
        self, *, confirmed: float | None = 0.0, hidden: float | None = None, label_changes: float | None = None
    ) -> None:
        """Raise an AssertionError that names the worst pairs, if a rate is over its limit. None sets no limit.

        A rate that is undefined fails too, and so does an unfinished run.
        """
        __tracebackhide__ = True
        from sightjury.gates import failure_message

        if message := failure_message(self, confirmed=confirmed, hidden=hidden, label_changes=label_changes):
            raise AssertionError(message)

    def export(self, path: PathName) -> Path:
        """Write the report of `diagnose`, as the ending selects: .zip for everything, .pdf, .html, .tex and others."""
        from sightjury.diagnosing import diagnose

        return diagnose(self).export(path)

    def save(self, folder: PathName) -> Path:
        """Write the folder that the site imports, in place of any earlier run there, and return its path."""
        target = path_of(folder)
        self._require_unchanged()
        if target.resolve() == self.folder.resolve():
            return target
        require_safe_out(target)
        if self._is_temporary:
            self.write_report()
        RunWriter(target, self.description.model)
        replace_file(target / "run.json", self._stored)
        for name in sorted(self.file_names() - {"run.json"}, key="pairs.csv".__eq__):  # rows come after their files
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(self.folder / name, target / name)
        return target

    def send(self, site: str, token: str | None = None, *, name: str = "") -> "SentRun":
        """Import the run into a Sightjury site, and wait until it is there. The default token is SIGHTJURY_TOKEN."""
        from sightjury.sending import send

        self._require_unchanged()
        return send(self.folder, self.file_names() - {"report.html"}, site, token, name or self.description.model)

    def as_json(self) -> dict[str, Any]:
        """Return the findings, as `sightjury oracle --json` prints them."""
        stored = parse_json("run.json", self._stored)
        readings = {key: stored[key] for key in ("reading", "model_reading") if key in stored}
        return self.report.as_json() | {"skipped": stored.get("findings", {}).get("skipped", [])} | readings

    def __repr__(self) -> str:
        state = "" if self.complete else ", unfinished"
        rate = f"confirmed defect rate {self.confirmed_defect_rate.in_words('.1%')}"
        return printable(f"<Run of {self.description.model}{state}: {len(self.records):,} pairs, {rate}>")

    def _repr_html_(self) -> str:
        from sightjury.display import run_as_html

        return run_as_html(self)

    def rows(self) -> list[dict[str, object]]:
        model = self.description.model
        return [
            measures_of(each, model) | dict(zip(FILES, self.files_of(each.pair), strict=True)) for each in self.records
        ]

    def as_audit(self, name: str) -> Audit:
        pairs = {each.pair.number: each.pair for each in self.records}
        rows = [PairRow.of(each, (each.pair.mask.decode(), each.pair.mutated_mask.decode())) for each in self.records]
        return Audit(name, self.description, rows, lambda row: self.pictures_of(pairs[row.number]))

    def likeliest_defects(self) -> list[StoredPair]:
        def rank(stored: StoredPair) -> tuple[bool, bool, float]:
            pair = stored.pair
            is_confirmed = pair.confirmed and pair.verdict == Verdict.HIDDEN_DEFECT
            return not pair.same_label, not is_confirmed, 2 if pair.iou is None else pair.iou

        return sorted(self.records, key=rank)

    def pictures_of(self, pair: PairRecord) -> PairPictures:
        masks = (
            self.read(pair.mask),
            self.read(pair.mutated_mask),
            self.read(pair.drawn_mask) if pair.drawn_mask else None,
        )
        movement = pair.reliance.movement if pair.reliance else None
        return PairPictures(lambda: self.read(pair.original.image), lambda: self.read(pair.image), *masks, movement)

    @staticmethod
    def files_of(pair: PairRecord) -> list[str]:
        paths = pair.original.image, pair.image, pair.mask, pair.mutated_mask, pair.drawn_mask or pair.mutated_mask
        return [path.decode() for path in paths]

    def file_names(self) -> set[str]:
        names = {"run.json", "pairs.csv", *(name for each in self.records for name in self.files_of(each.pair))}
        return names | ({"report.html"} if (self.folder / "report.html").exists() else set())

    def read(self, path: bytes) -> bytes:
        self._require_unchanged()
        return (self.folder / path.decode()).read_bytes()

    def write_report(self) -> None:
        from sightjury.display import run_as_html

        replace_file(self.folder / "report.html", run_as_html(self, as_page=True).encode())

    def accept_changes(self) -> None:
        """Take the folder's run.json as this run's own. If it changes later, another run has replaced this one."""
        self._stored, self._stamp = (self.folder / "run.json").read_bytes(), self._current_stamp()

    def delete_folder_when_unused(self) -> None:
        self._is_temporary = True
        weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)

    @property
    def is_saved(self) -> bool:
        return not self._is_temporary

    def _current_stamp(self) -> int | None:
        file = self.folder / "run.json"
        return file.stat().st_mtime_ns if file.exists() else None

    def _require_unchanged(self) -> None:
        if self._current_stamp() != self._stamp:
            raise InputError(
                f"{self.folder} was replaced or removed after this run was read, so its pictures are gone."
            )

    @staticmethod
    def _checked_path(path: str) -> bytes:
        if path.startswith(("/", "\\")) or ":" in path or ".." in path.replace("\\", "/").split("/"):
            raise InputError(f"{path} lies outside the run's folder.")
        return path.encode()
