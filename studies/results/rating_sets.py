"""This module stores uploads of ratings that were collected elsewhere, and turns them into report data in a worker."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any

from django.contrib.auth.models import User
from django.core.files import File

from oracle.core.errors import InputError, require_choice
from oracle.core.publishing.report_data import DataTable
from oracle.platform import storage
from oracle.platform.jobs import queue
from oracle.platform.jobs.leases import Lease
from oracle.platform.rereading import errors_in_form_words, in_form_words, storable
from studies.analysis.ratings_file import MASK_COLUMNS, Reading, parse_ratings
from studies.models import RatingSet
from studies.publishing import outside
from studies.publishing.publication import Publication
from studies.publishing.report_data import ANSWERS, About, RatingsData


def create_rating_set(*, name: str, file: "File[bytes]", options: dict[str, Any], user: User | None) -> RatingSet:
    with queue.for_uploads("rating-set", [file]) as job:
        return RatingSet.objects.create(name=name, job=job, options=options, created_by=user)


def read_upload(lease: Lease) -> None:
    rating_set, [upload] = RatingSet.objects.get(job=lease.job), lease.chunk.payload["uploads"]
    options = rating_set.options
    lease.announce("Reading the ratings")
    with errors_in_form_words():
        reading = Reading.of(options)
        compare = options.get("compare", "")
        reading = replace(reading, by=[*reading.by, *filter(None, [compare])])
        found = parse_ratings(upload["name"], storage.as_member(upload).read(), reading, whole=True)
        found.warnings[:] = map(in_form_words, found.warnings)
        explanation = outside.explanation_for(found, {name: options.get(name) for name in MASK_COLUMNS})
        report_data = outside.as_report_data(
            outside.describe(rating_set.name, found, reading, compare=compare, explanation=explanation), found
        )
        if compare:
            # This refuses a column with three values at upload.
            Publication.of(report_data.about, report_data.written([ANSWERS]))
    table = report_data.tables[ANSWERS]
    storage.save(f"{rating_set.folder}/rows.jsonl", "".join(json.dumps(row) + "\n" for row in table.rows()).encode())
    storage.save(f"{rating_set.folder}/key.csv", b"".join(outside.rater_key(found).csv()))
    with lease.writing():
        rating_set.about, rating_set.columns = asdict(report_data.about), list(table.columns.items())
        rating_set.reading = storable(replace(found.as_read, first_rows=outside.without_names(found).first_rows))
        rating_set.metrics = outside.metrics_in(report_data.about, found)
        rating_set.save()


def report_data_of(rating_set: RatingSet, *, metric: str = "") -> RatingsData:
    if not rating_set.about:
        raise InputError("These ratings have not been read yet.")
    about = About(**rating_set.about)
    if metric and metric != about.metric:
        about = outside.against(about, require_choice("metric", metric, rating_set.metrics))
    storage.require(f"{rating_set.folder}/rows.jsonl")

    def rows() -> Iterator[Sequence[object]]:
        with storage.open_stored(f"{rating_set.folder}/rows.jsonl") as file:
            yield from map(json.loads, file)

    return RatingsData(about, {ANSWERS: DataTable(dict(rating_set.columns), rows)})


def rater_key(rating_set: RatingSet) -> bytes:
    return storage.read(f"{rating_set.folder}/key.csv")
