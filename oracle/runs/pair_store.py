"""This module stores the oracle's pair records as database rows and files, and reads the rows back as records."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace

from oracle.core.runs.details import ImageDetails
from oracle.core.runs.records import OriginalRecord, PairRecord, Prediction, Verdict
from oracle.core.runs.run_folder import StoredPair
from oracle.models import Original, Pair, Run
from oracle.platform import storage
from oracle.platform.jobs.leases import Lease


def store_pairs(run: Run, found: Sequence[StoredPair], lease: Lease, **progress: int) -> None:
    """Store pairs and their originals. Storing a pair twice is harmless.

    Files are written before rows, so that no row ever points at a missing file.
    """
    by_source = {each.pair.original.source: each for each in found}
    known = set(run.originals.filter(source__in=by_source).values_list("source", flat=True))
    originals = [_original_row(run, each) for source, each in by_source.items() if source not in known]
    pairs = [_pair_row(run, each.pair) for each in found]
    with lease.writing(**progress):
        Original.objects.bulk_create(originals, ignore_conflicts=True)
        ids = dict(run.originals.filter(source__in=by_source).values_list("source", "pk"))
        for row, each in zip(pairs, found, strict=True):
            row.original_id = ids[each.pair.original.source]
        Pair.objects.bulk_create(pairs, ignore_conflicts=True)


def stored_pairs(run: Run) -> Iterator[StoredPair]:
    """Yield the run's pairs in order of number, without their images and masks."""
    pairs = (
        run.pairs.select_related("original")
        .defer("mask", "mutated_mask", "drawn_mask", "original__object_mask")
        .order_by("number")
    )
    for pair in pairs.iterator(2_000):
        yield StoredPair(
            _record(pair), pair.original.name, pair.original.true_label, ImageDetails.from_json(pair.original.details)
        )


def whole_record(pair: Pair) -> PairRecord:
    """Return a stored pair with its images and masks."""
    record, pictures = _record(pair), pair.pictures()
    return replace(
        record,
        original=replace(record.original, image=pictures.original()),
        image=pictures.mutated(),
        mask=pictures.mask,
        mutated_mask=pictures.mutated_mask,
        drawn_mask=pictures.drawn_mask,
    )


def answer_columns(pair: PairRecord) -> dict[str, object]:
    return {"confirmed": pair.confirmed, "stored_reliance": pair.reliance and pair.reliance.as_json()}


def _record(pair: Pair) -> PairRecord:
    original = pair.original
    return PairRecord(
        number=pair.number,
        original=OriginalRecord(original.source, _prediction(original), b""),
        mutation=pair.mutation,
        strength=pair.strength,
        parameters=pair.parameters,
        hunted=pair.hunted,
        prediction=_prediction(pair),
        image=b"",
        mask=b"",
        mutated_mask=b"",
        drawn_mask=None,
        iou=pair.iou,
        verdict=Verdict(pair.verdict),
        sars=pair.sars,
        missing_concepts=pair.missing_concepts,
        new_concepts=pair.new_concepts,
        confirmed=pair.confirmed,
        reliance=pair.reliance,
    )


def _prediction(row: Original | Pair) -> Prediction:
    return Prediction(row.label, row.label_name, row.confidence)


def _columns(prediction: Prediction) -> dict[str, object]:
    return {"label": prediction.label, "label_name": prediction.name, "confidence": prediction.confidence}


def _original_row(run: Run, found: StoredPair) -> Original:
    record = found.pair.original
    return Original(
        run=run,
        source=record.source,
        name=found.source,
        true_label=found.true_label,
        details=found.details.as_json(),
        image=storage.save(f"{run.folder}/originals/{record.source}.png", record.image),
        **_columns(record.prediction),
    )


def _pair_row(run: Run, pair: PairRecord) -> Pair:
    return Pair(
        run=run,
        number=pair.number,
        mutation=pair.mutation,
        strength=pair.strength,
        parameters=pair.parameters,
        hunted=pair.hunted,
        iou=pair.iou,
        verdict=pair.verdict,
        missing_concepts=pair.missing_concepts,
        new_concepts=pair.new_concepts,
        image=storage.save(f"{run.folder}/{pair.number // 1000}/{pair.number}.png", pair.image),
        mask=pair.mask,
        mutated_mask=pair.mutated_mask,
        drawn_mask=pair.drawn_mask,
        **_columns(pair.prediction),
        **asdict(pair.sars),
        **answer_columns(pair),
    )
