"""Confirming a hidden defect by asking the model, and steering."""

import csv
import io
import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from django.core.files.uploadedfile import SimpleUploadedFile as Upload
from django.urls import reverse
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage, stats
from torch import nn

from oracle.core.explanation import Explanation
from oracle.core.imaging.images import Framing, decode_mask, decode_pixels, encode_png
from oracle.core.mutations import DEFAULT_MUTATIONS, expand_names
from oracle.core.runs.plan import plan_rounds
from oracle.core.runs.records import Verdict
from oracle.core.runs.reliance import HIDDEN_VIEWS, Answer, Cutoff, Reliance, hidden, hidden_images, own_regions
from oracle.core.runs.settings import RunSettings
from oracle.core.runs.summary import Outcome, findings
from oracle.engine.models.classifier import Classifier, Preprocessing
from oracle.engine.runs.confirming import Suspect
from oracle.engine.runs.runner import Runner
from oracle.engine.tensors import to_tensor
from oracle.models import Run
from tests.support.api import call, get, made
from tests.support.commands import run
from tests.support.files import folder_of, pictures, png, zipped
from tests.support.networks import classifier
from tests.support.rows import a_queued_run, finished

CPU = torch.device("cpu")
CUTOFF = Cutoff(0.25, 12, 0.01, 1.0)


def examine(model, settings, images, read=png):
    with Runner(model, settings, CPU) as runner:
        return list(runner.pairs(next(plan_rounds(images, settings)), read, runner.cutoff(range(images), read)))


def two_cues():
    """Its label rests on the larger of two cues: fine checks, or a tenth of the amount of red."""
    cues = nn.Conv2d(3, 3, 2, 2).requires_grad_(False)
    checks = torch.tensor([[1.0, -1], [-1, 1]])
    cues.weight.zero_()
    cues.bias.copy_(torch.tensor([-0.2, -0.2, -0.01]))  # so that noise is no cue
    cues.weight[0, 1], cues.weight[1, 1], cues.weight[2, 0], cues.weight[2, 2] = checks, -checks, 0.025, -0.025
    head = nn.Linear(3, 2, bias=False).requires_grad_(False)
    head.weight.copy_(torch.tensor([[1.0] * 3, [-1.0] * 3]) * 400)
    network = nn.Sequential(cues, nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), head)
    return Classifier(network, Preprocessing(Framing(32, 32)), ["thing", "nothing"]).eval()


def scene(*, tagged):
    pixels = np.full((32, 32, 3), 128, np.uint8)
    pixels[20:28, 20:28] = 255, 128, 0
    if tagged:
        pixels[:8, :8] = 255 * (np.indices((8, 8)).sum(0) % 2)[..., None]
    return encode_png(pixels)


def test_a_model_that_falls_back_from_a_tag_is_confirmed_and_one_that_never_had_it_is_consistent():
    files = [scene(tagged=True), scene(tagged=False)]
    tagged, plain = examine(two_cues(), RunSettings(("blur",), strength=(0.5, 0.5)), 2, files.__getitem__)
    assert (tagged.verdict, tagged.confirmed, plain.verdict, plain.confirmed) == (
        "hidden_defect",
        True,
        "consistent",
        None,
    )
    assert [answer.loss for answer in tagged.reliance.answers] == pytest.approx([0.95, 0.05, 0, 1], abs=0.12)


def test_the_answers_are_the_model_s_own_on_the_images_that_a_page_draws():
    model = classifier()
    settings = RunSettings(("rotation", "blur"), explanation=Explanation(recipe="smooth"), threshold=1)
    asked = [pair for pair in examine(model, settings, 4) if pair.reliance]
    assert {pair.reliance.movement is None for pair in asked} == {True, False}
    for pair in asked:
        suspect = Suspect.of(pair)
        images = [*suspect.images, *hidden_images(suspect.images, suspect.masks, pair.reliance.movement)]
        p = model(to_tensor(images, CPU)).double().softmax(1)[:, suspect.label].numpy()
        leads = np.log(p / (1 - p)) - np.log(1 / 3)
        losses = ((leads[[0, 0, 1, 1]] - leads[2:]) / leads[[0, 0, 1, 1]].clip(min=1)).clip(0, 1)
        assert [answer.probability for answer in pair.reliance.answers] == pytest.approx(p[2:], abs=1e-3)
        assert pair.reliance.shift == pytest.approx(losses @ [1, -1, -1, 1], abs=1e-3)


def test_regions_follow_a_mutation_that_moves_pixels():
    pair = next(each for each in examine(classifier(), RunSettings(("rotation",), strength=(1, 1)), 1))
    suspect, white = Suspect.of(pair), np.full((32, 32, 3), 255, np.uint8)
    drawn = decode_mask(pair.drawn_mask)
    image = np.where(drawn[..., None], 0, white)
    *_, without_new = hidden_images((white, image), (np.zeros_like(drawn), suspect.masks[1]), suspect.movement)
    filled = (without_new != image).any(2)
    assert (filled & drawn).sum() / (filled | drawn).sum() > 0.85


def test_different_masks_of_a_model_that_treats_both_images_alike_are_not_confirmed():
    settings = RunSettings(("blur",))
    with Runner(two_cues(), settings, CPU) as runner:
        [pair] = runner.pairs(next(plan_rounds(1, settings)), lambda _: scene(tagged=True))
        artefact = replace(pair, image=pair.original.image)
        empty = replace(pair, mutated_mask=encode_png(np.zeros((32, 32), bool)))
        real, artefact, empty = runner.confirm([pair, artefact, empty], CUTOFF)
    assert (pair.confirmed, real.confirmed, artefact.confirmed, empty.confirmed) == (None, True, False, False)
    assert (artefact.reliance.shift, empty.reliance) == (0, None)


@pytest.mark.parametrize(("recipe", "verdict", "iou"), [("regions", "undecided", None), ("smooth", "hidden_defect", 0)])
def test_one_empty_mask_is_never_a_confirmed_defect(monkeypatch, recipe, verdict, iou):
    monkeypatch.setattr("oracle.engine.mutations.pixel.blur", lambda images, parameters: images * 0 + 128 / 255)
    settings = RunSettings(("blur",), explanation=Explanation("layers", recipe))
    [pair] = examine(two_cues(), settings, 1, lambda _: scene(tagged=True))
    assert (decode_mask(pair.mask).any(), decode_mask(pair.mutated_mask).any()) == (True, False)
    assert (pair.verdict, pair.iou, bool(pair.confirmed)) == (verdict, iou, False)


MASKS = arrays(bool, (12, 9))


@given(arrays(np.uint8, (12, 9, 3), elements=st.integers(0, 200)), MASKS)
def test_hiding_reads_only_what_is_left_and_follows_brightness(pixels, region):
    found = hidden(pixels, region)
    assert np.array_equal(found[~region], pixels[~region])
    assert np.abs(hidden(pixels + 50, region).astype(int) - found - 50).max() <= 1
    if not region.all():
        assert np.array_equal(hidden(np.where(region[..., None], 255, pixels), region), found)
        spread = [
            ndimage.gaussian_filter(each * 1.0, 1.08, mode="constant", radius=12)
            for each in (pixels[..., 0] * ~region, ~region)
        ]
        assert np.abs(found[..., 0] - spread[0] / spread[1])[region].max(initial=0) <= 0.51


@given(MASKS, MASKS)
def test_own_regions_split_the_two_decisions_and_leave_the_smaller_whole(old, new):
    first, second = own_regions(old, new)
    assert not (first & second).any()
    assert np.array_equal(first | second, old | new)
    assert np.array_equal(first, old) if old.sum() < new.sum() else np.array_equal(second, new)


@pytest.mark.parametrize(("spread", "is_set_by_noise"), [(0.01, False), (0.2, True)])
def test_the_cutoff_clears_both_the_control_s_noise_and_a_quarter_of_a_decision(spread, is_set_by_noise):
    controls = [
        Reliance(tuple(Answer("a", 0.5, loss) for loss in (0.6, 0, 0.6 + sign * spread, 0))) for sign in (1, -1) * 6
    ]
    noise = stats.t.ppf(0.99, 12) * spread
    assert Cutoff.of(controls).value == pytest.approx(noise if is_set_by_noise else 0.15)


def test_the_confirmed_rate_shares_the_hidden_rate_s_pairs_and_waits_for_every_answer():
    answers = [(0.1, True), (0.1, False), (0.5, True), (0.9, None)]
    outcomes = [Outcome(at, "blur", "a", True, iou, False, answer) for at, (iou, answer) in enumerate(answers)]
    outcomes.append(Outcome(9, "steer", "a", True, 0.0, True, True))
    found = findings(outcomes, 0.45)
    assert (found.confirmed_defect_rate.value, found.defect_rate.value, found.confirmed_defects) == (0.25, 0.5, 2)
    assert "not been asked about 1 hidden defect" in findings(outcomes, 1).confirmed_defect_rate.reason


@pytest.mark.slow
def test_steering_stays_in_its_budget_keeps_the_label_and_goes_further_with_strength(pretrained):
    from oracle.core.model_spec import ModelSpec
    from oracle.core.readers.samples import sample_crops
    from oracle.engine.models.loading import load_classifier

    pretrained("resnet18.a1_in1k")
    model, files = load_classifier(ModelSpec("resnet18.a1_in1k")), sample_crops()
    [mild], [strong] = (
        examine(model, RunSettings(("steer",), strength=(each, each)), 1, lambda _: files["coffee-1.jpg"])
        for each in (0.3, 1)
    )
    assert (mild.verdict, strong.verdict, strong.confirmed) == (Verdict.CONSISTENT, Verdict.HIDDEN_DEFECT, True)
    assert mild.iou == pytest.approx(mild.parameters["aim"], abs=0.12)
    for pair in (mild, strong):
        change = np.abs(decode_pixels(pair.image).astype(int) - decode_pixels(pair.original.image)).max()
        assert (pair.hunted, 0 < change <= pair.parameters["epsilon"] <= 8) == (True, True)


def test_steering_is_only_used_where_it_is_named():
    assert "steer" not in {*DEFAULT_MUTATIONS, *expand_names(["adversarial"])}


@pytest.mark.django_db
def test_a_run_folder_keeps_its_answers_through_an_import(tmp_path, researcher):
    options = "--mutations", "blur,rotation", "--recipe", "regions", "--threshold", 1, "--out", tmp_path / "out"
    command = "oracle", folder_of(tmp_path / "in", pictures(4)), "--model", "tests.support.networks:tiny", *options
    printed = json.loads(run(*command, "--json").stdout)
    files = {str(path.relative_to(tmp_path)): path.read_bytes() for path in (tmp_path / "out").rglob("*.*")}
    rows = list(csv.DictReader(io.StringIO(files["out/pairs.csv"].decode())))
    for row in rows:
        is_over = row["shift"] and float(row["shift"]) > printed["cutoff"]["value"]
        assert row["confirmed"] == (("yes" if is_over else "no") if row["verdict"] == "hidden_defect" else "")
    assert printed["confirmed_defects"] == sum(row["confirmed"] == "yes" for row in rows)
    assert any(row["shift"] for row in rows)

    imported = made(researcher, "runs/import/", {"archive": Upload("run.zip", zipped(files))}, files=True)
    report = get(researcher, f"runs/{imported['id']}/report/")
    assert [report[key] for key in ("confirmed_defect_rate", "cutoff")] == [
        printed["confirmed_defect_rate"],
        printed["cutoff"],
    ]
    listed = list(csv.DictReader(io.StringIO(get(researcher, f"runs/{imported['id']}/pairs.csv").getvalue().decode())))
    assert [(row["confirmed"], row["shift"]) for row in listed] == [(row["confirmed"], row["shift"]) for row in rows]
    assert (
        "imported run has no model" in call(researcher, "post", f"runs/{imported['id']}/confirm/", status=400)["detail"]
    )


@pytest.mark.django_db
def test_a_raised_threshold_waits_for_the_model_and_then_gives_what_a_new_run_would(researcher):
    settings = {"explanation": Explanation("layers", "regions"), "controls": 0}
    raised, direct = (finished(a_queued_run(threshold=threshold, **settings)) for threshold in (0, 1))
    call(researcher, "post", f"runs/{raised.pk}/threshold/", {"threshold": 1})
    assert get(researcher, f"runs/{raised.pk}/report/")["confirmed_defect_rate"]["value"] is None
    assert "Ask the model" in researcher.get(raised.get_absolute_url()).text
    Run.objects.filter(pk=raised.pk).update(stored_cutoff=None)  # as in a run that release 1 stored
    researcher.post(reverse("run-confirm", args=[raised.pk]))
    assert "Ask the model" not in researcher.get(finished(raised).get_absolute_url()).text
    first, second = (get(researcher, f"runs/{each.pk}/pairs/?order=number")["results"] for each in (raised, direct))
    assert (first, raised.cutoff, raised.job.is_done) == (second, direct.cutoff, True)

    pair = raised.pairs.filter(stored_reliance__isnull=False).first()
    page, shown = researcher.get(pair.get_absolute_url()), get(researcher, f"runs/{raised.pk}/pairs/{pair.number}/")
    assert [each["view"] for each in shown["hidden_images"]] == list(HIDDEN_VIEWS)
    for view in HIDDEN_VIEWS:
        address = reverse("pair-picture", args=[pair.pk, view])
        assert (address in page.text, researcher.get(address)["Content-Type"]) == (True, "image/jpeg")
