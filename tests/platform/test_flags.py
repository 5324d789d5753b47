"""Commands name their flags. Pages and the API name the fields that stand for them."""

import ast
import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile as Upload
from django.urls import reverse

from oracle.core.explanation import OWN_PREFIX, Explanation
from oracle.core.runs.calibration import CalibratedThreshold
from oracle.inputs.forms.models import WeightsForm
from oracle.inputs.forms.uploads import ImageReadingForm, TableReadingForm
from oracle.models import Job
from oracle.platform.rereading import in_form_words, in_site_words
from oracle.runs.calibrations import save_calibration
from studies.models import RatingSet
from studies.results.forms import ReadingForm
from studies.setup.forms.pair_sets import PairReadingForm
from tests.support.api import call, get
from tests.support.commands import run
from tests.support.forms import run_form, submit
from tests.support.rows import a_dataset, a_drawn_run
from tests.support.server import ROOT

FLAG = re.compile(r"(?<!\S)--[a-z]+(?:-[a-z]+)*")
UNORDERED = b"item,rater,label\n1,a,cat\n1,b,dog\n2,a,cow\n2,b,cow\n3,a,dog\n3,b,dog\n"


def flags_in(folder):
    """Return the flags in a package's strings, apart from its docstrings."""
    found = set()
    for path in (ROOT / folder).rglob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_bytes())))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        texts = (node.value for node in nodes if isinstance(node, ast.Constant) and node not in docstrings)
        found.update(flag for text in texts if isinstance(text, str) for flag in FLAG.findall(text))
    assert found
    return found


@pytest.mark.parametrize(
    ("folder", "forms"),
    [
        ("oracle/core/readers", [ImageReadingForm, TableReadingForm]),
        ("oracle/engine/models", [WeightsForm, TableReadingForm]),
        ("studies/analysis", [ReadingForm]),
        ("studies/design", [PairReadingForm]),
    ],
)
def test_every_flag_that_a_reader_names_is_a_field_of_its_form(folder, forms):
    fields = {f"The field “{field.label}”" for form in forms for field in form()}
    assert {in_form_words(flag) for flag in flags_in(folder)} <= fields


def test_every_flag_that_loading_a_model_names_is_placed_for_a_runs_page():
    assert [flag for flag in flags_in("oracle/engine/models") if in_site_words(flag) == flag] == []


@pytest.mark.parametrize(
    ("message", "worded"),
    [
        (
            "It is odd. --scale is 1:7, or give --truth.",
            "It is odd. The field “Scale” is 1:7, or give the field “Truth”.",
        ),
        ("If it is not, give --labels-from none.", "If it is not, give “Labels from: none”."),
    ],
)
def test_a_reworded_message_is_still_a_sentence(message, worded):
    assert in_form_words(message) == worded


@pytest.mark.parametrize(
    ("error", "shown"),
    [
        (
            "Name them with --classes.",
            "Name them with the field “Class names”. See the form for a model's weights, under Models.",
        ),
        ("OSError: nvcc has no --size-of", "OSError: nvcc has no --size-of"),
    ],
)
def test_a_failed_job_names_fields_on_its_page_and_in_the_api(researcher, error, shown):
    failed = a_drawn_run(0)
    Job.objects.update(state=Job.State.FAILED, error=error)
    page = researcher.get(failed.get_absolute_url()).text
    assert all(text in page for text in ("This failed, and is unfinished.", shown.replace("'", "&#x27;")))
    assert get(researcher, f"jobs/{failed.job_id}/")["error"] == shown
    assert get(researcher, f"runs/{failed.pk}/")["job"]["error"] == shown


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"[]", "no calibration file"),
        (b'{"format_version": 1, "metric": "iou", "thresholds": {"different": {"value": 0.3}}}', "the field “Recipe”"),
    ],
)
def test_a_refused_calibration_file_names_no_flag(researcher, content, cause):
    page = researcher.post(reverse("calibrations"), {"file": Upload("c.json", content)}).text
    reply = call(researcher, "post", "calibrations/", {"file": Upload("c.json", content)}, files=True, status=400)
    assert [(cause in text, FLAG.findall(text)) for text in (page, reply["detail"])] == [(True, [])] * 2


def test_a_calibration_of_a_custom_attribution_is_refused_before_a_worker_asks_for_its_flag(researcher):
    own = CalibratedThreshold("Own", Explanation(f"{OWN_PREFIX}mine"), 0.3, (0.2, 0.4), True, 5, 50)
    given = run_form(dataset=a_dataset(1).pk, model="resnet18.a1_in1k", method="", recipe="", reference="")
    page = researcher.post(reverse("run-new"), given | {"calibration": save_calibration(own, None).pk})
    assert "which the site cannot run" in page.text


@pytest.mark.slow
def test_only_the_command_names_the_flag_that_orders_categories(researcher, tmp_path):
    page = submit(researcher, "rating-set-new", {"file": Upload("r.csv", UNORDERED)}).text
    numbers = str(get(researcher, f"rating-sets/{RatingSet.objects.get().pk}/report/"))
    assert [("no known order" in text, FLAG.findall(text)) for text in (page, numbers)] == [(True, [])] * 2
    (file := tmp_path / "r.csv").write_bytes(UNORDERED)
    assert "--categories" in run("agreement", file).stdout
