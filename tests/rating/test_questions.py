"""Every question through a whole study, and what is particular to scales, preferences and regions."""

import io
import json
import re
import zipfile

import numpy as np
import pytest
from django.urls import reverse

from oracle.core.errors import InputError
from oracle.core.explanation import Explanation
from oracle.core.imaging.images import decode_mask, decode_pixels
from oracle.core.imaging.overlays import chequer
from oracle.platform.documents import as_html
from studies.analysis.marks import GRID, decode_marks, encode_marks
from studies.design.checks import Kind
from studies.design.planning import make_plan
from studies.design.presets import preset
from studies.design.questions import QUESTIONS
from studies.models import Study, Trial
from studies.publishing.publication import exporter_of
from studies.rating import actions
from studies.results.consensus import consensus_zip
from studies.results.reports import report_data_of
from studies.setup.decisions import contender_names
from studies.setup.drafting import save_draft
from studies.setup.simulating import start_simulation
from studies.stimuli.pictures import pictures_for, still_pictures
from tests.release.comparing import csv_rows
from tests.support.api import call, get
from tests.support.commands import run
from tests.support.contenders import SQUARES, a_draft_of, a_run_on_images, a_study_of, square
from tests.support.rows import a_design, a_rater, answer_all, assert_exactly_full, work

pytestmark = pytest.mark.django_db
CONDITIONS = [{"name": "Plain"}, {"name": "Named", "show_class": True}]


def fill_with(study, choose):
    """Every rater passes the checks, and answers a real item with what `choose` gives."""
    while study.places.filter(trial=None).exists():
        answer_all(a_rater(study), lambda trial: trial.expected or choose(trial))
    return exporter_of(report_data_of(study))


def shown_share(picture):
    pixels = decode_pixels(picture)
    return (pixels != chequer(*pixels.shape[:2])).any(2).mean()


@pytest.mark.slow
@pytest.mark.parametrize("question", [name for name in QUESTIONS if name not in ("same_decision", "same_object")])
def test_a_rehearsal_in_two_conditions_fills_the_study_and_its_report_recomputes(question, admin, tmp_path):
    draft = a_draft_of(question, models=SQUARES, practice_trials=2, block_size=12, conditions=CONDITIONS)
    study = start_simulation(draft, user=None)
    work()
    for condition in (0, 1):
        assert study.places.filter(trial__rater__condition=condition, trial__state="answered").count() == 24
    report = get(admin, f"studies/{study.pk}/report/")
    assert (report["analysis"], report["simulated"]) == (QUESTIONS[question].analysis, True)
    page = admin.get(reverse("report", args=[study.pk])).text
    assert all(text in page for text in ("Simulated raters", "By condition", "assigned at random", "Named"))
    assert not re.search(r"(two|among|against) people|with a person|<th[^>]*>\s*Same\s*<", page, re.IGNORECASE)
    exporter_of(report_data_of(study)).write(tmp_path / "report.zip", as_html)
    assert run("recompute", tmp_path / "report.zip").exit_code == 0


@pytest.mark.slow
@pytest.mark.parametrize("question", ["rate_pair", "preference", "region"])
def test_every_kind_of_report_can_group_its_raters(question, admin):
    study = start_simulation(a_draft_of(question, raters_per_pair=10, block_size=12, rule="off"), user=None)
    work()
    for rater in study.raters.all():
        study.raters.filter(pk=rater.pk).update(demographics={"student": ["Yes", "No"][rater.number % 2]})
    groups = get(admin, f"studies/{study.pk}/report/?by=student")["groups"]["rater student status"]
    assert [each if isinstance(each, str) else each["name"] for each in groups] == ["No", "Yes"]
    assert "By rater student status" in admin.get(f"/studies/{study.pk}/report/?by=student").text


@pytest.mark.parametrize("question", QUESTIONS)
def test_every_trial_has_its_pictures_and_tells_nothing_and_one_raters_report_opens(question, admin, client):
    study = a_study_of(question, practice_trials=2, raters_per_pair=1, block_size=3)
    rater, design = a_rater(study), study.design
    told = client.get(rater.get_absolute_url()).text + client.get(f"{rater.get_absolute_url()}step/").text
    assert "secret" not in told
    for trial in rater.trials.all():
        assert tuple(pictures_for(design, trial)) == design.question.slots
    anything = design.question.responses[:1] or ["4096"]
    assert answer_all(rater, lambda trial: trial.expected or anything[0]).ending == "completed"
    assert get(admin, f"studies/{study.pk}/report/")["finding"]
    assert admin.get(study.get_absolute_url()).status_code == 200


@pytest.mark.slow
@pytest.mark.parametrize("name", ["rate-pair", "rate-decision", "preference", "region"])
def test_a_presets_checks_keep_attentive_raters_and_catch_careless_ones(name):
    design = preset(name)
    plan = make_plan(design, np.linspace(0, 1, design.sample.pairs))
    assert (plan.attentive_excluded.value < 0.03, plan.uncaught, plan.width.value > 0) == (True, {}, True)


@pytest.mark.parametrize(
    ("scale", "passing", "refused"),
    [
        ({}, {"5", "6", "7"}, "0"),
        ({"points": 4}, {"3", "4"}, "5"),
        ({"points": 11, "reversed": True}, {"0", "1", "2", "3", "4"}, "yes"),
        ({"slider": True}, set(map(str, range(51, 101))), "101"),
    ],
)
def test_identical_pictures_are_passed_in_the_scales_positive_half(scale, passing, refused):
    question = a_design(question="rate_pair", **scale).question
    expected = question.expected_for(Kind.IDENTICAL, swapped=False, rng=None)
    assert {each for each in question.responses if question.passes(Kind.IDENTICAL, expected, each)} == passing
    assert not question.accepts(refused)


def test_single_decisions_are_averaged_by_model_on_right_and_wrong_predictions():
    def rate(trial):
        return str(2 + 3 * (trial.item.model == "secret-b") + int(trial.item.numbers["correct"]))

    report = fill_with(a_study_of("rate_decision", 24, block_size=24), rate).publication.report
    means = {model: {name: each.value for name, each in own.items()} for model, own in report.by_prediction.items()}
    assert means == {
        "secret-a": pytest.approx({"right": 3, "wrong": 2}),
        "secret-b": pytest.approx({"right": 6, "wrong": 5}),
    }
    assert report.overall.reliability.interval_alpha.value == 1


def test_a_rater_who_picks_by_the_pictures_is_credited_to_the_right_model_on_either_side():
    study = a_study_of("preference", 12, models=SQUARES, block_size=12, repeat=2)

    def the_larger(trial):
        pictures = pictures_for(study.design, trial)
        return max(("left", "right"), key=lambda side: shown_share(pictures[side]))

    while study.places.filter(trial=None).exists():
        answer_all(a_rater(study), the_larger)
    exporter = exporter_of(report_data_of(study))
    shares = {(each.first[-1], each.second[-1]): each.share.value for each in exporter.publication.report.matchups}
    assert shares == pytest.approx({("a", "b"): 1, ("a", "c"): 0, ("b", "c"): 0})
    assert (
        exporter.publication.report.left_preferred.value,
        exporter.publication.report.larger_preferred.value,
    ) == pytest.approx((0.5, 1))
    assert not Trial.objects.filter(passed=False).exists()
    assert {(row["first"], row["second"], row["label"]) for row in csv_rows(exporter.tables["answers"].decode())} == {
        ("secret-a", "secret-b", "second"),
        ("secret-a", "secret-c", "first"),
        ("secret-b", "secret-c", "first"),
    }
    assert_exactly_full(study)


def test_rivals_that_crop_differently_are_drawn_in_the_narrower_view():
    study = a_draft_of("preference", 2)
    item = study.items.first()
    assert item.numbers == pytest.approx(
        {"iou": 0.25, "first_area": 0.25, "second_area": 1, "correct": item.numbers["correct"]}
    )
    pixels = decode_pixels(still_pictures(study.design, item)["left"])
    assert np.argwhere((pixels != chequer(224, 224)).any(2))[[0, -1]].tolist() == [[0, 0], [111, 111]]


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"model": "secret-a"}, "needs two models or methods"),
        ({"model": "secret-b", "label": "dog"}, "gave one class"),
        ({"model": "secret-b", "mutation": "rotation"}, "masks are cut"),
    ],
)
def test_decisions_that_cannot_be_compared_are_refused(other, message):
    runs = [a_run_on_images("secret-a", 2), a_run_on_images(images=2, **other)]
    with pytest.raises(InputError, match=message):
        save_draft(Study(), a_design(question="preference"), runs=runs)


def test_different_files_under_one_name_are_refused():
    runs = [a_run_on_images(model, 2) for model in ("secret-a", "secret-b")]
    original = runs[1].originals.first()
    original.details["sha256"] = "another"
    original.save()
    with pytest.raises(InputError, match=r"different files called 0\.jpg"):
        save_draft(Study(), a_design(question="preference"), runs=runs)


def test_contenders_are_named_by_what_tells_them_apart():
    cam = {"explanation": Explanation("grad-cam", "smooth")}
    a, a_cam, b = a_run_on_images("secret-a", 1), a_run_on_images("secret-a", 1, **cam), a_run_on_images("secret-b", 1)
    assert contender_names([a, b, a]) == ["secret-a", "secret-b", "secret-a"]
    assert [names[1] for names in map(contender_names, ([a, a_cam], [b, a_cam]))] == [
        "Grad-CAM",
        "secret-a with Grad-CAM",
    ]


def test_a_region_check_shows_the_photograph_where_the_marks_must_lie():
    study = a_study_of("region")
    trial, question = a_rater(study).trials.filter(kind=Kind.INSET).first(), study.design.question
    inside = decode_marks(trial.expected)
    detail = np.abs(np.diff(decode_pixels(pictures_for(study.design, trial)["single"])[..., 0].astype(int))) > 4
    rows, columns = np.nonzero(detail)
    assert inside[rows * GRID // 224, columns * GRID // 224].mean() > 0.9
    marks = inside, ~inside, inside | True, inside & False, square((16, 16, 48, 48), GRID)
    assert [question.passes(Kind.INSET, trial.expected, encode_marks(each)) for each in marks] == [True] + [False] * 4


def test_marks_give_the_known_agreement_and_their_consensus_becomes_a_runs_objects(admin):
    study = a_study_of("region", 4, raters_per_pair=3, repeat=0)
    # In the narrow view, secret-a holds the top left quarter and secret-b everything. Two people mark that quarter.
    regions = [encode_marks(square(box, GRID)) for box in ((0, 0, 32, 32), (0, 0, 32, 32), (0, 0, 64, 32))]
    overall = fill_with(study, lambda trial: regions[trial.rater.number - 1]).publication.report.overall
    a, b = overall.models
    assert (overall.among_people.value, a.iou.value, b.iou.value) == pytest.approx((2 / 3, 5 / 6, 1 / 3))
    assert (a.share_of_ceiling.value, a.consensus_iou.value) == pytest.approx((1.25, 1))

    masks = zipfile.ZipFile(io.BytesIO(consensus_zip(study)))
    assert (decode_mask(masks.read(masks.namelist()[1])) == square(SQUARES["secret-a"], 64)).all()
    wide = study.runs[0]
    call(admin, "post", f"studies/{study.pk}/objects/", {"run": wide.pk}, status=202)
    work()
    marked = wide.originals.exclude(object_mask=None)
    assert sorted(each.name for each in marked) == sorted(item.source for item in study.items.all())
    assert all((decode_mask(bytes(each.object_mask)) == square((8, 8, 16, 16), 32)).all() for each in marked)
    item = study.items.first()
    for name, status in (("consensus", 200), ("decision-1", 200), ("single", 200), ("decision-2", 404)):
        assert admin.get(reverse("study-item-picture", args=[item.pk, name])).status_code == status


def test_simulated_marks_are_never_used_as_objects():
    with pytest.raises(InputError, match="Simulated raters do not see"):
        consensus_zip(start_simulation(a_draft_of("region", 2), user=None))


@pytest.mark.parametrize("response", ["yes", "4095", "0 0 4096", "1 2 3"])
def test_an_answer_that_is_no_region_is_refused_and_the_trial_stays(response, client):
    rater = a_rater(a_study_of("region", 2, repeat=0))
    reply = client.post(f"{rater.get_absolute_url()}1/answer/", json.dumps({"response": response}), "application/json")
    assert (reply.status_code, actions.current_step(rater).done) == (409, 0)
