"""Image sets and models are uploaded, trained and shown on the site."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile as Upload
from django.urls import reverse

from oracle.models import Dataset, Run, StoredModel
from oracle.runs.forms.runs import RunForm
from tests.support.files import digits, png, zipped
from tests.support.forms import MARKUP, run_form, submit
from tests.support.networks import SMALL, small_weights
from tests.support.rows import a_dataset


def test_an_upload_names_what_it_skipped_and_keeps_the_rest(researcher, settings):
    files = [
        Upload("a.png", png()),
        Upload("empty.jpg", b""),
        Upload("more.zip", zipped({f"{MARKUP}.jpg": b"no", "b.png": png(1)})),
    ]
    page = submit(researcher, "dataset-new", {"uploads": files}).text
    assert [image.name for image in Dataset.objects.get().images.all()] == ["a.png", "more.zip/b.png"]
    assert "empty.jpg</strong>: the file is empty" in page
    assert ("&lt;img src=x" in page, MARKUP in page) == (True, False)
    assert not list((settings.MEDIA_ROOT / "uploads").iterdir())


def test_an_upload_without_images_says_so(researcher):
    assert "holds no readable image" in submit(researcher, "dataset-new", {"uploads": [Upload("a.txt", b"hi")]}).text


def test_too_many_files_are_refused_with_the_way_out(researcher, settings):
    settings.DATA_UPLOAD_MAX_NUMBER_FILES = 1
    assert (
        "Put them in a zip"
        in submit(researcher, "dataset-new", {"uploads": [Upload("a", b"1"), Upload("b", b"2")]}).text
    )


@pytest.mark.slow
def test_uploaded_weights_are_checked_and_then_offered(researcher):
    form = {"architecture": SMALL, "size": 32, "classes": "w\nx\ny\nz", "mean": "0.5"}
    assert "mean 0.500" in submit(researcher, "model-upload", form | {"weights": Upload("ok.pt", small_weights())}).text
    wrong = form | {"architecture": "lenet1", "weights": Upload("no.pt", small_weights())}
    assert "no.pt does not fit lenet1" in submit(researcher, "model-upload", wrong).text
    assert [title for _, title in RunForm().fields["model"].choices.func()[1][1]] == ["ok"]
    submit(
        researcher,
        "run-new",
        run_form(dataset=a_dataset(2).pk, model=f"stored:{StoredModel.objects.get(name='ok').pk}"),
    )
    assert {pair.label_name for pair in Run.objects.get().pairs.all()} <= set("wxyz")
    assert Run.objects.get().pairs.count() == 2


@pytest.mark.slow
def test_training_takes_its_precision_from_the_form(researcher):
    submit(researcher, "dataset-new", {"uploads": [Upload("digits.npz", digits(100))]})
    given = {"dataset": Dataset.objects.get().pk, "architecture": "lenet1", "epochs": 1, "seed": 0}
    pages = [submit(researcher, "model-train", given | {"precision": each}) for each in ("", "float32", "bfloat16")]
    assert ["in bfloat16" in page.text for page in pages] == [False, False, True]
    blank, full, halved = (
        researcher.get(reverse("model-weights", args=[model.pk])).getvalue()
        for model in StoredModel.objects.order_by("pk")
    )
    assert blank == full != halved


@pytest.mark.slow
def test_a_model_is_trained_downloaded_and_put_under_test(researcher):
    submit(researcher, "dataset-new", {"uploads": [Upload("digits.npz", digits(300))]})
    dataset = Dataset.objects.get().pk
    assert (
        "held-out images"
        in submit(
            researcher, "model-train", {"dataset": dataset, "architecture": "lenet1", "epochs": 8, "seed": 0}
        ).text
    )
    model = StoredModel.objects.get()
    assert model.training["accuracy"]["value"] > 0.5
    assert b"lenet1" in researcher.get(reverse("model-weights", args=[model.pk])).getvalue()
    form = run_form(dataset=dataset, model=f"stored:{model.pk}", pairs=6)
    assert "Untick: Fog" in submit(researcher, "run-new", form | {"mutations": ["fog"]}).text
    assert submit(researcher, "run-new", form).context["report"].summary.overall.pairs == 6
