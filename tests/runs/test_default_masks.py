"""Which masks and threshold a call gets, and what it is told."""

import json

import pytest
from django.urls import reverse

from oracle.core.explanation import DEFAULT_EXPLANATION, Explanation
from oracle.core.runs.calibration import CalibratedThreshold
from oracle.core.runs.settings import RunSettings
from oracle.runs.calibrations import save_calibration
from tests.support.api import call
from tests.support.commands import run
from tests.support.files import folder_of, pictures
from tests.support.forms import run_form
from tests.support.rows import a_dataset

SMOOTH = CalibratedThreshold("Raters", Explanation(recipe="smooth", reference="black"), 0.3, (0.2, 0.4), False, 9, 99)
# What is given; the masks and the threshold that follow; and whether the user is told that they are the paper's.
CALLS = [
    ({}, DEFAULT_EXPLANATION, 0.4, False),
    ({"threshold": 0.3}, Explanation(), 0.3, True),
    ({"method": "saliency"}, Explanation("saliency"), 0.2, True),
    ({"reference": "blur"}, Explanation(reference="blur"), 0.2, True),
    ({"recipe": "paper"}, Explanation(), 0.2, False),
    ({"recipe": "smooth", "threshold": 0.3}, Explanation(recipe="smooth"), 0.3, False),
    (
        {"recipe": "regions", "threshold": 0.3, "reference": "blur"},
        Explanation("layers", "regions", "blur"),
        0.3,
        False,
    ),
    ({"method": "layers"}, DEFAULT_EXPLANATION, 0.4, False),
    ({"layers": "5, 3"}, Explanation("layers", "regions", layers="3,5"), 0.4, False),
    ({"calibration": SMOOTH}, SMOOTH.explanation, 0.3, False),
]


@pytest.mark.parametrize(("given", "explanation", "threshold", "is_told"), CALLS)
def test_the_command(tmp_path, given, explanation, threshold, is_told):
    (file := tmp_path / "calibration.json").write_text(json.dumps(SMOOTH.as_json()))
    flags = [part for name, value in given.items() for part in (f"--{name}", file if value is SMOOTH else value)]
    small = "--model", "tests.support.networks:tiny", "--mutations", "blur", "--controls", 0
    result = run("oracle", folder_of(tmp_path / "in", pictures(1)), *small, "--out", tmp_path / "out", *flags)
    settings = json.loads((tmp_path / "out/run.json").read_text())["settings"]
    assert (Explanation(**settings["explanation"]), settings["threshold"]) == (explanation, threshold)
    assert ("so the masks use the “paper” recipe" in result.stderr) == is_told
    is_cautioned = "brightness or contrast alone can lower" in (tmp_path / "out/report.html").read_text()
    assert is_cautioned == (explanation.method != "layers")


def test_the_api(researcher):
    body = {"dataset": a_dataset(1).pk, "model": "resnet18.a1_in1k"}
    for given, explanation, threshold, is_told in CALLS:
        sent = {name: save_calibration(value, None).pk if value is SMOOTH else value for name, value in given.items()}
        reply = call(researcher, "post", "runs/", body | sent)
        found = reply["settings"]["explanation"], reply["settings"]["threshold"], bool(reply["notice"])
        assert found == (explanation.as_json(), threshold, is_told), given


def test_the_page_says_when_a_threshold_makes_the_masks_the_paper_s(researcher):
    reply = researcher.post(
        reverse("run-new"),
        run_form(dataset=a_dataset(1).pk, model="resnet18.a1_in1k", threshold=0.3, recipe=""),
        follow=True,
    )
    assert "so the masks use the “paper” recipe" in reply.text


@pytest.mark.parametrize(
    ("given", "explanation", "threshold"),
    [
        ({}, DEFAULT_EXPLANATION, 0.4),
        ({"threshold": 0.3}, Explanation(), 0.3),
        ({"explanation": Explanation()}, Explanation(), 0.2),
        ({"calibration": SMOOTH}, SMOOTH.explanation, 0.3),
    ],
)
def test_run_settings(given, explanation, threshold):
    settings = RunSettings(("blur",), **given)
    assert (settings.explanation, settings.threshold) == (explanation, threshold)
    assert RunSettings.from_json(json.loads(json.dumps(settings.as_json()))) == settings


def test_a_calibration_belongs_to_the_layers_that_were_named(tmp_path):
    rows = (
        f"{item},{rater},{'yes' if item + rater > 20 else 'no'},{item / 40}" for item in range(40) for rater in range(4)
    )
    (ratings := tmp_path / "ratings.csv").write_text("\n".join(["item,rater,label,iou", *rows]))
    run("calibrate", ratings, "--metric", "iou", "--layers", "Stage2", "--save", file := tmp_path / "saved.json")
    found = CalibratedThreshold.from_file("saved.json", file.read_bytes()).explanation
    assert (found, found.identity == DEFAULT_EXPLANATION.identity) == (
        Explanation("layers", "regions", layers="Stage2"),
        False,
    )
