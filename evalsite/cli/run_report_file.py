"""A run folder's self-contained HTML report. It uses the run page's templates, but no database."""

import heapq
from collections.abc import Iterator, Sequence
from pathlib import Path

from django.template.loader import render_to_string

from evalsite.cli.publishing import use_templates
from oracle.core.errors import InputError
from oracle.core.imaging.overlays import CARD_VIEWS, PairPictures, encode_jpeg
from oracle.core.mutations import MUTATIONS
from oracle.core.readers.archives import Skipped
from oracle.core.runs.comparison import PairKey, compare, keyed
from oracle.core.runs.run_folder import RunDescription, StoredPair, read_pairs
from oracle.core.runs.run_report import RunReport
from oracle.core.runs.summary import Outcome
from oracle.templatetags.embedding import data_url

SHOWN_LOWEST, SHOWN_OTHERS = 48, 48
Compared = tuple[str, dict[PairKey, Outcome]]


def load_for_comparison(folder: Path) -> Compared:
    if not (folder / "run.json").exists():
        raise InputError(f"{folder} is not the --out folder of an earlier run.")
    model = RunDescription.from_json((folder / "run.json").read_bytes()).model
    pairs = ((each.source, each.pair.parameters, Outcome.of(each.pair)) for each in _listed(folder, threshold=0))
    return f"{model} ({folder.name})", keyed(pairs)


def write(folder: Path, report: RunReport, skipped: Sequence[Skipped], others: Sequence[Compared]) -> None:
    use_templates()
    threshold = report.settings.threshold
    context = {
        "report": report,
        "threshold": threshold,
        "calibration": report.settings.calibration,
        "skipped": skipped,
        "cards": [_card(folder, stored) for stored in _sample(folder, threshold, report.summary.overall.pairs)],
        "comparison": compare([load_for_comparison(folder), *others], threshold) if others else None,
    }
    (folder / "report.html").write_text(render_to_string("runs/report_file.html", context), encoding="utf-8")


def _listed(folder: Path, threshold: float) -> Iterator[StoredPair]:
    """With each file's path where its content would be."""
    return read_pairs((folder / "pairs.csv").read_bytes(), str.encode, threshold)


def _sample(folder: Path, threshold: float, pairs: int) -> list[StoredPair]:
    """The likeliest defects, and others spread over the run. All of a large run would make the file too big to open."""

    def suspicion(stored: StoredPair) -> tuple[bool, float]:
        return not stored.pair.same_label, 2 if stored.pair.iou is None else stored.pair.iou

    if pairs <= SHOWN_LOWEST + SHOWN_OTHERS:
        return sorted(_listed(folder, threshold), key=suspicion)
    spread = {1 + turn * pairs // SHOWN_OTHERS for turn in range(SHOWN_OTHERS)}
    chosen = [stored for stored in _listed(folder, threshold) if stored.pair.number in spread]
    rest = (stored for stored in _listed(folder, threshold) if stored.pair.number not in spread)
    return sorted([*chosen, *heapq.nsmallest(SHOWN_LOWEST, rest, key=suspicion)], key=suspicion)


def _card(folder: Path, stored: StoredPair) -> dict[str, object]:
    """A pair under the names that the gallery's card reads from the database."""
    pair = stored.pair

    def read(path: bytes) -> bytes:
        return (folder / path.decode()).read_bytes()

    masks = read(pair.mask), read(pair.mutated_mask), read(pair.drawn_mask) if pair.drawn_mask else None
    pictures = PairPictures(lambda: read(pair.original.image), lambda: read(pair.image), *masks)
    return {
        **vars(pair),
        "same_label": pair.same_label,
        "label_name": pair.prediction.name,
        "original": {"name": stored.source, "label_name": pair.original.prediction.name},
        "mutation_title": MUTATIONS[pair.mutation].title,
        "get_verdict_display": pair.verdict.label,
        "picture_urls": [data_url(encode_jpeg(pictures.draw(view)), "image/jpeg") for view in CARD_VIEWS],
    }
