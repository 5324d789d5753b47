import json

import pytest
from click.testing import CliRunner
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from evalsite.cli import main
from oracle.core.explanation import Explanation
from studies.design.presets import PRESETS, preset
from studies.models import Study
from studies.rating import actions
from studies.results.methods_text import collection_methods
from studies.results.monitor import progress_of
from studies.setup import lifecycle
from tests.support.api import get
from tests.support.commands import use_the_open_site
from tests.support.contenders import a_run_on_images
from tests.support.rows import a_draft, a_drawn_run, a_rater, always, an_open_study, answer_all, form_values, work

pytestmark = pytest.mark.django_db


def submit(browser, url, **changes):
    return browser.post(url, form_values(browser.get(url).context["form"]) | changes, follow=True)


@pytest.mark.slow
@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_passes_through_the_form_unchanged_and_has_a_plan(researcher, name):
    unit = preset(name).question.unit
    models = ("secret-a", "secret-b")[: 1 + (unit == "rivals")]
    runs = [a_drawn_run(30)] if unit == "pair" else [a_run_on_images(model, 30) for model in models]
    page = submit(researcher, f"{reverse('study-new')}?preset={name}", runs=[run.pk for run in runs])
    assert "only 30 suitable" in page.text
    study = Study.objects.get()
    assert study.design == preset(name)
    assert "Answers needed" in researcher.get(reverse("study-plan", args=[study.pk])).text


def test_a_draft_samples_over_runs_and_shows_what_is_short(researcher):
    runs = [a_drawn_run(20, model="big", mutations=("blur", "shear")), a_drawn_run(2, model="small")]
    changes = {"runs": [run.pk for run in runs], "sample-pairs": 12, "sample-balance": ["model", "family"]}
    assert "2 groups have too few pairs" in submit(researcher, reverse("study-new"), **changes).text
    study = Study.objects.get()
    assert [(each["model"], each["family"], each["taken"]) for each in study.sample["strata"]] == [
        ("big", "affine", 5),
        ("big", "pixel", 5),
        ("small", "affine", 0),
        ("small", "pixel", 2),
    ]
    assert len({item.name for item in study.items.all()}) == 12
    submit(researcher, reverse("study-edit", args=[study.pk]), **{"sample-pairs": 4, "task-raters_per_pair": 5})
    assert (study.items.count(), study.places.count(), len(study.runs)) == (4, 20, 2)


def test_a_refusal_stands_beside_its_setting_and_keeps_what_was_typed(researcher):
    runs = [a_drawn_run(5).pk, a_drawn_run(5, explanation=Explanation(recipe="smooth")).pk]
    form = submit(researcher, reverse("study-new"), **{"sample-metric": "size", "name": "Mine"}).context["form"]
    assert (list(form.errors), form["name"].value()) == (["sample-metric"], "Mine")
    assert "For 2 seconds, write 2000" in submit(researcher, reverse("study-new"), **{"task-exposure_ms": 2}).text
    assert "masks in different ways" in submit(researcher, reverse("study-new"), runs=runs).text
    assert "at least one run" in submit(researcher, reverse("study-new"), runs=[]).text
    assert not Study.objects.exists()


def test_a_downloaded_design_makes_the_same_study(researcher):
    a_drawn_run(5)  # of the same name
    study = a_draft(20, seed=3, wording={"question": "Gleich?"})
    file = researcher.get(reverse("study-file", args=[study.pk])).getvalue()
    researcher.post(reverse("study-upload"), {"file": SimpleUploadedFile("study.yaml", file)})
    copy = Study.objects.first()
    assert (copy.pk != study.pk, copy.design) == (True, study.design)
    copied, original = (list(each.items.order_by("number").values_list("pair", "number")) for each in (copy, study))
    assert copied == original


def test_wording_reaches_raters_as_text_and_is_fixed_at_opening(researcher, client):
    study = a_draft(closing_questions=["<b>Why?</b>"])
    url = reverse("study-wording", args=[study.pk])
    assert "language tag" in submit(researcher, url, language="Arabic!").text
    submit(researcher, url, language="ar", title='"><script>', consent="**نعم** {minutes} {other}")
    study.refresh_from_db()
    assert set(study.design.wording) == {"language", "title", "consent"}
    lifecycle.move(study, Study.State.OPEN)
    consent = client.get(reverse("study-entry", args=[study.link])).text
    assert all(part in consent for part in ('lang="ar" dir="rtl"', "<strong>نعم</strong> 4 {other}", "&lt;script&gt;"))
    assert "&lt;b&gt;Why?" in client.get(a_rater(study).get_absolute_url()).text
    assert "can no longer change" in researcher.post(url, {"title": "New"}, follow=True).text


def test_the_live_page_follows_the_raters(researcher):
    study = an_open_study(20, block_size=10, raters_per_pair=2)
    answer_all(a_rater(study))
    answer_all(a_rater(study), always("yes"))
    answer_all(a_rater(study), most=5)
    pulse = researcher.get(study.get_absolute_url()).context["pulse"]
    assert (pulse.active, pulse.completed, pulse.tally.excluded, pulse.tally.counted + pulse.tally.leased) == (
        1,
        2,
        1,
        20,
    )
    assert (pulse.seconds_left > 0, pulse.score.seen - pulse.score.passed) == (True, 1)
    assert "data:image/svg" in researcher.get(reverse("study-curve", args=[study.pk])).text
    excluded = researcher.get(reverse("study-raters", args=[study.pk]) + "?only=excluded").context["page"]
    assert [rater.pseudonym for rater in excluded] == ["R002"]


def test_the_live_page_says_when_its_own_pictures_are_still_being_drawn(researcher):
    ready = an_open_study()
    work()
    new = an_open_study()
    assert ["still being prepared" in researcher.get(each.get_absolute_url()).text for each in (ready, new)] == [
        False,
        True,
    ]
    assert get(researcher, f"studies/{new.pk}/progress/")["pictures_ready"] is False
    work()
    assert get(researcher, f"studies/{new.pk}/progress/")["pictures_ready"] is True


def test_a_closed_study_promises_no_more_answers(researcher):
    study = an_open_study()
    assert "Known once answers are coming in" in researcher.get(study.get_absolute_url()).text
    lifecycle.move(study, Study.State.CLOSED)
    assert "The study is closed." in researcher.get(study.get_absolute_url()).text


def test_changes_made_on_the_pages_are_logged_with_who_made_them(researcher):
    study = an_open_study()
    rater = a_rater(study)
    answer_all(rater, most=2)
    submit(researcher, reverse("study-amend", args=[study.pk]), **{"task-raters_per_pair": 3, "task-block_size": 99})
    page = reverse("study-rater", args=[study.pk, 1])
    assert "required" in researcher.post(page, {"action": "overrule", "verdict": "exclude"}).text
    researcher.post(page, {"action": "overrule", "verdict": "exclude", "reason": "<i>A bot</i>"})
    researcher.post(page, {"action": "terms", "own_cap": 4, "bonus": "0"})
    assert "1 rater is still at work" in researcher.post(reverse("study-close", args=[study.pk])).text
    researcher.post(reverse("study-close", args=[study.pk]), {"sure": "yes"})
    assert [entry.text for entry in study.log.filter(by="researcher")] == [
        "Closed.",
        "Most blocks for R001: 1 → 4.",
        "The answers of R001 are excluded: <i>A bot</i>",
        "Raters for each pair: 2 → 3.",
    ]
    assert "<i>" not in researcher.get(reverse("study-log", args=[study.pk])).text
    assert actions.current_step(rater).ending == "completed"


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_the_command_takes_a_file_to_a_simulated_report(tmp_path, monkeypatch):
    use_the_open_site(monkeypatch)

    def run(*arguments, status=0):
        result = CliRunner().invoke(main, ["study", *map(str, arguments)])
        assert result.exit_code == status, result.output
        return result

    a_drawn_run(30)
    file = tmp_path / "study.yaml"
    file.write_text(run("preset", "which-altered").stdout.replace("runs: []", "runs: [drawn]"))
    made = json.loads(run("create", file, "--open", "--json").stdout)
    assert (made["pairs"], made["state"]) == (30, "open")
    assert json.loads(run("plan", made["id"], "--json").stdout)["answers"] == 90
    copy = json.loads(run("simulate", made["name"], "--json").stdout)
    assert (copy["simulated"], copy["answers_counted"]) == (True, 90)
    report = json.loads(run("report", copy["id"], "--json").stdout)
    assert (report["simulated"], set(report["thresholds"])) == (True, {"noticed", "same"})
    run("export", copy["id"], "--out", tmp_path / "all.zip")
    assert (tmp_path / "all.zip").read_bytes().startswith(b"PK")
    assert "There is no study '99'" in run("report", 99, status=2).stderr


def test_a_study_that_its_limit_on_raters_leaves_short_says_so(researcher):
    study = an_open_study(most_raters=1)
    assert not progress_of(study).is_capped
    answer_all(a_rater(study))
    assert "turns newcomers away" in researcher.get(study.get_absolute_url()).text
    assert "meant for 2 raters. Of the 20 answers planned, 5 came in." in collection_methods(study)
    assert "1 person consented" in collection_methods(study)
