"""This module writes a run folder's self-contained HTML report, with the run page's templates but no database."""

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
    pairs = (
        (each.source, each.pair.parameters, Outcome.of(each.pair)) for each in _pairs_with_paths(folder, threshold=0)
    )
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


def _pairs_with_paths(folder: Path, threshold: float) -> Iterator[StoredPair]:
    """Yield the folder's pairs without reading their files. Each image and mask field holds a path, as bytes."""
    return read_pairs((folder / "pairs.csv").read_bytes(), str.encode, threshold)


def _sample(folder: Path, threshold: float, pairs: int) -> list[StoredPair]:
    """Choose the pairs to show: the likeliest defects, and others spread evenly over the run.

    Showing every pair of a large run would make the report too big to open.
    """

    def defects_first(stored: StoredPair) -> tuple[bool, bool, float]:
        return not stored.pair.same_label, not stored.pair.confirmed, 2 if stored.pair.iou is None else stored.pair.iou

    if pairs <= SHOWN_LOWEST + SHOWN_OTHERS:
        return sorted(_pairs_with_paths(folder, threshold), key=defects_first)
    spread = {1 + step * pairs // SHOWN_OTHERS for step in range(SHOWN_OTHERS)}
    chosen = [stored for stored in _pairs_with_paths(folder, threshold) if stored.pair.number in spread]
    rest = (stored for stored in _pairs_with_paths(folder, threshold) if stored.pair.number not in spread)
    return sorted([*chosen, *heapq.nsmallest(SHOWN_LOWEST, rest, key=defects_first)], key=defects_first)


def _card(folder: Path, stored: StoredPair) -> dict[str, object]:
    """Return a pair as a dict with the attribute names that the gallery's card template reads from a database row."""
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
