import csv
import io

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from oracle.models import Run
from tests.support.forms import run_form, submit
from tests.support.rows import a_dataset, a_drawn_run, a_model, a_queued_run, an_open_study, work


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


@pytest.mark.slow
def test_runs_are_compared_on_the_pairs_that_they_share(researcher):
    first = a_queued_run(mutations=("blur", "shear"), seed=3)
    work()
    again = researcher.get(f"{reverse('run-new')}?like={first.pk}").context["form"]
    same = {field.name: field.value() for field in again if field.value() is not None}
    second = submit(researcher, "run-new", same | {"mutations": ["shear", "fog"]}).context["run"]
    page = researcher.get(reverse("run-compare"), {"run": [first.pk, second.pk]}).context
    assert page["counts"]["all"] == 4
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


def test_a_run_takes_its_precision_from_the_form(researcher):
    given = {"dataset": a_dataset(1).pk, "model": f"stored:{a_model().pk}", "mutations": ["blur"]}
    for precision in ("", "bfloat16"):
        submit(researcher, "run-new", run_form(**given, method="occlusion", precision=precision))
    full, halved = Run.objects.order_by("pk")
    assert (full.settings.precision, halved.settings.precision) == ("float32", "bfloat16")
    assert 0 < abs(full.pairs.get().confidence - halved.pairs.get().confidence) < 0.05
