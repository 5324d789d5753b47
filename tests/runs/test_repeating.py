"""The form for a new run, filled in from an earlier run."""

import pytest
from django.urls import reverse

from oracle.core.explanation import DEFAULT_EXPLANATION, Explanation
from oracle.core.runs.calibration import CalibratedThreshold
from oracle.core.runs.settings import RunSettings
from oracle.models import Run
from oracle.runs.calibrations import save_calibration
from oracle.runs.start import start_run
from tests.support.rows import a_dataset, form_values

PAPER = Explanation()


def a_calibration(value, explanation=DEFAULT_EXPLANATION):
    return save_calibration(CalibratedThreshold(f"At {value}", explanation, value, (0.1, 0.9), True, 5, 50), None)


def form_like(**settings):
    run = start_run(
        name="Run", dataset=a_dataset(1), model="resnet18.a1_in1k", settings=RunSettings(("blur",), **settings)
    )
    return f"{reverse('run-new')}?like={run.pk}"


def send(browser, address, **changes):
    return browser.post(address, form_values(browser.get(address).context["form"]) | changes, follow=True)


def judging(page):
    assert "form" not in page.context, page.context["form"].errors
    settings = page.context["run"].settings
    return settings.threshold, settings.calibration and settings.calibration.name, settings.explanation


@pytest.mark.parametrize("explanation", [DEFAULT_EXPLANATION, PAPER])
@pytest.mark.parametrize("first", ["calibrated", "own threshold", "usual threshold"])
def test_a_chosen_calibration_replaces_what_the_form_filled_in(researcher, first, explanation):
    settings = {"calibrated": {"calibration": a_calibration(0.31).threshold}, "own threshold": {"threshold": 0.3}}
    address = form_like(explanation=DEFAULT_EXPLANATION, **settings.get(first, {}))
    page = send(researcher, address, calibration=a_calibration(0.55, explanation).pk)
    assert judging(page) == (0.55, "At 0.55", explanation)
    assert ("The masks are those of the calibration" in page.text) == (explanation == PAPER)


def test_a_new_runs_form_takes_a_calibrations_masks(researcher):
    given = {"dataset": a_dataset(1).pk, "model": "resnet18.a1_in1k", "calibration": a_calibration(0.55, PAPER).pk}
    assert judging(send(researcher, reverse("run-new"), **given)) == (0.55, "At 0.55", PAPER)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, (0.31, "At 0.31", DEFAULT_EXPLANATION)),
        ({"calibration": ""}, (0.4, None, DEFAULT_EXPLANATION)),
        ({"calibration": "", "threshold": 0.25}, (0.25, None, DEFAULT_EXPLANATION)),
    ],
)
def test_a_calibrations_number_stays_only_with_the_calibration(researcher, changes, expected):
    assert judging(send(researcher, form_like(calibration=a_calibration(0.31).threshold), **changes)) == expected


@pytest.mark.parametrize(("own", "threshold"), [({}, 0.2), ({"threshold": 0.3}, 0.3)])
def test_another_recipe_brings_its_threshold_unless_the_run_had_its_own(researcher, own, threshold):
    page = send(researcher, form_like(explanation=DEFAULT_EXPLANATION, **own), recipe="paper", method="deeplift")
    assert judging(page) == (threshold, None, PAPER)


@pytest.mark.parametrize(
    ("changes", "field"), [({"threshold": 0.5}, "threshold"), ({"recipe": "paper"}, "calibration")]
)
def test_what_the_user_set_against_a_calibration_is_refused(researcher, changes, field):
    page = send(researcher, form_like(calibration=a_calibration(0.31).threshold), **changes)
    assert (list(page.context["form"].errors), Run.objects.count()) == ([field], 1)


def test_a_deleted_calibration_is_named_and_leaves_its_number(researcher):
    address = form_like(calibration=(saved := a_calibration(0.31)).threshold)
    saved.delete()
    assert "“At 0.31” has been deleted" in researcher.get(address).text
    assert judging(send(researcher, address)) == (0.31, None, DEFAULT_EXPLANATION)
