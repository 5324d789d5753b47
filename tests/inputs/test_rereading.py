"""An upload's page says how it was read, and the user corrects that without uploading it again."""

import io
from importlib import import_module

import numpy as np
import pytest
import torch
from django.apps import apps
from django.core.files.uploadedfile import SimpleUploadedFile as Upload
from django.db import connection
from django.urls import reverse
from PIL import Image

from evalsite.upkeep.files import missing_files
from oracle.core.imaging.images import decode_pixels
from oracle.inputs.feature_tables import features_of
from oracle.models import Dataset, FeatureTable, Run, StoredModel
from oracle.platform import storage
from studies.models import PairSet, RatingSet
from tests.inputs.test_checkpoints import says
from tests.support.api import call, get, made
from tests.support.files import npz, png, saved, zipped
from tests.support.forms import MARKUP, run_form, submit
from tests.support.networks import SMALL
from tests.support.rows import a_model, work


def correct(browser, route, thing, **options):
    response = browser.post(reverse(route, args=[thing.pk]), options)
    work()
    return browser.get(response.url).text


def test_an_image_sets_labels_and_range_are_corrected(researcher):
    deep = saved(Image.fromarray(np.full((8, 8), 2000, np.uint16)))
    files = {"cat/1.png": png(), "dog/2.png": deep, "l.csv": b"file,label\n1.png,dog\n2.png,dog", "no.jpg": b"no"}
    page = submit(researcher, "dataset-new", {"uploads": [Upload("a.zip", zipped(files))]}).text
    assert "disagree on 1 image" in page
    assert "the field “Labels from”" in page
    dataset = Dataset.objects.get()
    old = dataset.images.last().file
    assert "no source of labels called" in correct(researcher, "dataset-reading", dataset, labels_from="oops")
    page = correct(researcher, "dataset-reading", dataset, labels_from="folders", pixel_range="0,10000")
    assert ("disagree on" in page, page.count("no.jpg")) == (False, 1)
    assert [image.label for image in dataset.images.all()] == ["cat", "dog"]
    assert decode_pixels(storage.read(dataset.images.last().file)).max() == 51
    assert old not in set(storage.walk())
    call(researcher, "patch", f"image-sets/{dataset.pk}/", {"pixel_range": ""})
    work()
    assert get(researcher, f"image-sets/{dataset.pk}/")["reading"]["labels_from"] == ["class folders"]
    assert (storage.read(dataset.images.first().file), dataset.images.last().file) == (png(), old)
    assert missing_files(set(storage.walk())) == {}


def test_an_upload_that_gave_no_image_is_read_once_its_range_is_known(researcher):
    upload = Upload("a.npz", npz(x=np.linspace(-1, 1, 128).reshape(2, 8, 8)))
    assert "Pixel range" in submit(researcher, "dataset-new", {"uploads": [upload]}).text
    assert "2 images" in correct(researcher, "dataset-reading", Dataset.objects.get(), pixel_range="-1,1")


@pytest.mark.slow
def test_a_run_reports_accuracy_and_fixes_its_image_sets_reading(researcher):
    files = {f"{label}/{n}.png": png(n) for label in range(4) for n in range(2)}
    submit(researcher, "dataset-new", {"uploads": [Upload("a.zip", zipped(files))]})
    dataset = Dataset.objects.get()
    page = submit(researcher, "run-new", run_form(dataset=dataset.pk, model=f"stored:{a_model().pk}", pairs=2)).text
    assert ("right on 2 of 8" in page, "on 8 labelled images" in page) == (True, True)
    assert get(researcher, f"runs/{Run.objects.get().pk}/report/")["accuracy"]["value"] == 0.25
    assert "its reading cannot change" in correct(researcher, "dataset-reading", dataset, labels_from="none")
    assert dataset.images.first().label == "0"


def test_ratings_are_asked_about_and_only_researchers_see_the_raters_titles(researcher, reader):
    text = f"Title,Year,north,{MARKUP}\nx,2020,1,.\ny,2021,2,2\nz,2021,1,1\n"
    page = submit(researcher, "rating-set-new", {"file": Upload("r.csv", text.encode()), "layout": "wide"}).text
    assert "give it in the field “Missing”" in page
    assert page.index('name="missing"') < page.index('name="metric"')
    found = RatingSet.objects.get()
    page = correct(researcher, "rating-set", found, layout="wide", missing='., "a, b"')
    assert ("Year (a date or time)" in page, "north, &lt;img" in page, MARKUP in page) == (True, True, False)
    assert "<td>x</td><td>R001</td><td>1</td>" in page
    assert call(researcher, "patch", f"rating-sets/{found.pk}/", {"repeats": "last"})["options"]["missing"] == [
        ".",
        "a, b",
    ]
    work()
    assert "north" not in reader.get(found.get_absolute_url()).text + str(get(reader, f"rating-sets/{found.pk}/"))


TABLE = b'Unnamed: 0,bytes,age,label\n0,310,1,a\n1,"1,250",2,b\n'


def test_a_feature_table_is_corrected(researcher):
    assert "Decimal: point" in submit(researcher, "table-new", {"file": Upload("t.csv", TABLE)}).text
    page = correct(researcher, "table-reading", FeatureTable.objects.get(), decimal="point", ignore="age")
    assert "<td>b</td><td>1250</td></tr>" in page
    assert "Unnamed: 0 (an index or an id); age (not chosen)" in page


def test_a_table_that_version_1_stored_keeps_the_features_that_its_models_know(researcher):
    made(researcher, "tables/", {"file": Upload("t.csv", TABLE), "decimal": "point"}, files=True)
    FeatureTable.objects.update(options={"label": "", "group": "", "fixed": []}, reading=None)
    migration = import_module("oracle.migrations.0003_how_uploads_were_read")
    migration.keep_tables_as_they_were_read(apps, connection.schema_editor())
    table = FeatureTable.objects.get()
    assert features_of(table).values.tolist() == [[0, 310, 1], [1, 1.25, 2]]
    call(researcher, "patch", f"tables/{table.pk}/", {"decimal": "point"})
    assert features_of(FeatureTable.objects.get()).values.tolist() == [[310, 1], [1250, 2]]


def test_a_pair_set_is_corrected(researcher):
    table = b'Unnamed: 0,image,mutated_image,l0,junk\n0,a.png,b.png,"1,250",1\n1,b.png,a.png,"1,500,000",2\n'
    files = {"pairs.csv": table, "a.png": png(), "b.png": png(1), "c.png": png(2)}
    submit(researcher, "pair-set-new", {"uploads": [Upload("a.zip", zipped(files))]})
    pair_set = PairSet.objects.get()
    assert (pair_set.pairs.first().numbers, pair_set.reading["unmatched_images"]) == ({"l0": 1250, "junk": 1}, 1)
    assert "junk (not chosen)" in correct(researcher, "pair-set-reading", pair_set, ignore="junk")
    assert [pair.numbers for pair in pair_set.pairs.all()] == [{"l0": 1250}, {"l0": 1_500_000}]


@pytest.mark.slow
def test_a_models_architecture_and_weights_are_corrected(researcher):
    torch.save({"state_dict": says(0), "state_dict_ema": says(2)}, buffer := io.BytesIO())
    form = {"architecture": "lenet1", "weights": Upload("w.pt", buffer.getvalue())}
    assert "does not fit lenet1" in submit(researcher, "model-upload", form).text
    model = StoredModel.objects.get()
    assert "the averaged ones" in correct(researcher, "model-reading", model, architecture=SMALL, size=32)
    call(researcher, "patch", f"models/{model.pk}/", {"weights_key": "state_dict"})
    work()
    found = get(researcher, f"models/{model.pk}/")
    assert (found["preprocessing"][:7], found["reading"]["notes"], found["job"]["state"]) == ("32 × 32", [], "done")
