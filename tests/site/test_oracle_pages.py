import csv
import io

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile as Upload
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from oracle.forms.runs import RunForm
from oracle.models import Dataset, Run, StoredModel
from tests.files import digits, png, zipped
from tests.networks import SMALL, small_weights
from tests.rows import a_dataset, a_drawn_run, a_model, a_queued_run, an_open_study, work

MARKUP = "<img src=x onerror=alert(1)>"


def submit(browser, name, data):
    """Posts a form, lets the worker work, and gives the page that it led to."""
    response = browser.post(reverse(name), data)
    if response.status_code != 302:
        return response
    work()
    return browser.get(response.url)


def run_form(**changes):
    defaults = {name: field.initial for name, field in RunForm.base_fields.items() if field.initial is not None}
    return defaults | {"recipe": "paper", "method": "deeplift", "reference": "mean", "mutations": ["blur"]} | changes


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


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"mutations": []}, "mutations"),
        ({"model": "other", "other_model": "os:getcwd"}, "other_model"),
        ({"model": "other"}, "other_model"),
        ({"quota": 5}, "pairs"),
        ({"quota": 5, "pairs": 50, "bins": "0.5-0.2"}, "bins"),
        ({"weakest": 0.9, "strongest": 0.1}, "strongest"),
        ({"threshold": "nan"}, "threshold"),
    ],
)
def test_errors_stand_beside_their_fields(researcher, changes, field):
    page = submit(researcher, "run-new", run_form(dataset=a_dataset(1).pk, **{"model": "resnet18.a1_in1k"} | changes))
    assert list(page.context["form"].errors) == [field]
    assert f'id="id_{field}_error"' in page.text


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


def test_the_users_own_styles_are_used(researcher):
    images = a_dataset(1).pk
    submit(
        researcher,
        "run-new",
        run_form(dataset=images, styles=a_dataset(1).pk, model=f"stored:{a_model().pk}", mutations=["colour"]),
    )
    assert Run.objects.get().pairs.get().parameters["style"] == "0.png"


@pytest.mark.parametrize(
    ("query", "numbers"),
    [
        ("verdict=hidden_defect", [1]),
        ("low=0.3&high=0.65&order=highest", [5, 4, 3]),
        ("mutation=all-pixel&label=A&low=0.8", [7]),
        ("label=b", []),
        ("low=oops&page=99&verdict=hidden_defect", [1]),
    ],
)
def test_the_gallery_filters_and_sorts(researcher, query, numbers):
    page = researcher.get(f"{a_drawn_run(7).get_absolute_url()}?{query}")
    assert [pair.number for pair in page.context["page"]] == numbers


def test_a_run_page_makes_no_more_queries_as_it_grows(researcher):
    counts = []
    for run in (a_drawn_run(3), a_drawn_run(60)):
        with CaptureQueriesContext(connection) as queries:
            researcher.get(run.get_absolute_url())
        counts.append(len(queries))
    assert counts[0] == counts[1]


def test_the_table_of_pairs_keeps_names_as_text(researcher):
    run = a_drawn_run(3)
    run.originals.update(name="=cmd()")
    rows = list(csv.DictReader(io.StringIO(researcher.get(reverse("run-table", args=[run.pk])).getvalue().decode())))
    assert [(row["source"], float(row["iou"])) for row in rows] == [("'=cmd()", iou) for iou in (0.25, 0.5, 0.75)]


def test_runs_are_compared_on_the_pairs_that_they_share(researcher):
    first = a_queued_run(mutations=("blur", "shear"), seed=3)
    work()
    again = researcher.get(f"{reverse('run-new')}?like={first.pk}").context["form"]
    same = {field.name: field.value() for field in again if field.value() is not None}
    second = submit(researcher, "run-new", same | {"mutations": ["shear", "fog"]}).context["run"]
    page = researcher.get(reverse("run-compare"), {"run": [first.pk, second.pk]}).context
    assert [summary.overall.pairs for _, summary in page["comparison"].summaries] == [4, 4]
    assert [(left.mutation, left.iou) for left, _ in page["rows"]] == [
        ("shear", right.iou) for _, right in page["rows"]
    ]


def test_deleting_removes_the_files_but_not_what_a_study_rests_on(researcher, settings):
    study = an_open_study()
    url = reverse("run-delete", args=[study.runs[0].pk])
    for page in (researcher.get(url), researcher.post(url)):
        assert ("used by the study “Study”" in page.text, 'class="danger"' in page.text) == (True, False)
    researcher.post(reverse("study-delete", args=[study.pk]))
    researcher.post(url)
    assert not Run.objects.exists()
    assert not list(settings.MEDIA_ROOT.rglob("*.png"))
