"""The checklist, wording files, the pages for a design's lists, and the preregistration."""

import io
import json
import zipfile

import pytest
import yaml
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from oracle.core.errors import InputError
from studies.design.spec import Design
from studies.design.study_file import read_study_file
from studies.design.wording import wording_for
from studies.design.wording_file import read_wording_file, write_wording_file
from studies.models import Study
from studies.rating import actions, joining
from studies.setup import drafting, lifecycle
from studies.setup.checklist import checklist_of, link_concerns, untranslated
from tests.support.api import call, get
from tests.support.commands import run, use_the_open_site
from tests.support.contenders import a_draft_of
from tests.support.rows import a_draft, answer_all, form_values

pytestmark = pytest.mark.django_db
PUBLIC = "https://study.example.org"
[USUAL] = Design().task.closing_questions


def concerns(study):
    return [each.name for each in checklist_of(study, PUBLIC).concerns]


def translated(text):
    content = yaml.safe_load(text)
    content["wording"] = {name: each and f"{each} auf Deutsch" for name, each in content["wording"].items()}
    content["wording"] |= {"language": "de", "keys": "J N U"}
    for entry in content["translations"]:
        entry["shown"] = f"Übersetzt: {entry['text']}"
    return yaml.safe_dump(content, allow_unicode=True).encode()


@pytest.mark.parametrize(
    ("wording", "expected"),
    [
        ({}, ["institution", "contact"]),
        ({"consent": "Write to lab@example.org."}, ["institution"]),
        ({"institution": "A university", "contact": "Room 1"}, []),
        ({"institution": "A university", "contact": "Room 1", "language": "en-GB"}, []),
        ({"institution": "Eine Universität", "contact": "Raum 1", "language": "de"}, ["english"]),
    ],
)
def test_the_checklist_names_what_the_consent_and_the_language_lack(wording, expected):
    assert concerns(a_draft(wording=wording)) == expected


@pytest.mark.parametrize(
    ("site", "start"),
    [
        ("", "Only this machine"),
        ("http://localhost:8000", "Only this machine"),
        ("http://[::1]:8000", "Only this machine"),
        ("http://0.0.0.0:8000", "Only this machine"),
        ("http://192.168.1.4:8000", "Only machines on this network"),
        ("http://lab-pc:8000", "Only machines on this network"),
        ("http://study.example.org", "The study's link is not HTTPS"),
    ],
)
def test_the_checklist_tells_how_far_the_link_reaches(site, start):
    assert [each.text[: len(start)] for each in link_concerns(site)] == [start]


def test_the_checklist_is_on_the_draft_before_opening_and_in_the_api(researcher):
    study = a_draft(via="prolific")
    for page in (researcher.get(study.get_absolute_url()), researcher.post(reverse("study-open", args=[study.pk]))):
        assert all(text in page.text for text in ("names no institution", "#field-recruiting-completed_code"))
    assert 'name="sure"' not in page.text
    found = get(researcher, f"studies/{study.pk}/checklist/")["concerns"]
    assert [each["name"] for each in found if each["blocks"]] == ["completed_code"]


def test_only_texts_that_raters_can_meet_count_as_untranslated():
    plain, timed = (untranslated(a_draft(closing_questions=[USUAL], exposure_ms=each)) for each in (0, 500))
    assert (plain[0], "show" in plain, "show" in timed, "answer_left" in timed) == (
        "the closing question",
        False,
        True,
        False,
    )


def test_a_translated_file_leaves_no_english_and_serves_another_study(researcher):
    first = a_draft(closing_questions=[USUAL], closing=[{"text": "Hand", "choices": ["Left", "Right"]}])
    file = translated(get(researcher, f"studies/{first.pk}/wording.yaml").getvalue())
    assert call(
        researcher, "post", f"studies/{first.pk}/reword/", {"file": SimpleUploadedFile("de.yaml", file)}, files=True
    ) == {"notes": []}
    first.refresh_from_db()
    assert (untranslated(first), first.design.own_texts["Left"]) == ([], "Übersetzt: Left")

    other = a_draft_of("preference", closing_questions=[USUAL])
    again = SimpleUploadedFile("de.yaml", researcher.get(reverse("study-wording-file", args=[first.pk])).getvalue())
    page = researcher.post(reverse("study-wording-upload", args=[other.pk]), {"file": again}, follow=True).text
    other.refresh_from_db()
    assert ("for the question same_decision" in page, "lacks 3 texts" in page) == (True, True)
    assert (other.wording["agree"], other.design.own_texts[USUAL]) == (first.wording["agree"], f"Übersetzt: {USUAL}")
    assert {"question", "left", "answer_not_sure"} < set(untranslated(other))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name: A study", "no section `wording`"),
        ("wording:\n  agre: Ja", "line 2: wording.agre: .*Did you mean 'agree'"),
        ("wording:\n  unsent: Nicht gesendet", r"line 2: wording.unsent: Keep \{count\}"),
        ("wording:\n  agree: [Ja]", "line 2: wording.agree"),
        ("wording: {}\ntask: {}", "line 2: task: A wording file holds only"),
        ("wording: {}\nquestion: regoin", "line 2: question: .*Did you mean 'region'"),
        ("wording: {}\nformat_version: 2", "reads version 1, not 2"),
        ("wording: {}\ntranslations:\n  - shown: Ja", "line 3: translations.1.text"),
    ],
)
def test_a_fault_in_a_wording_file_is_named(text, message):
    with pytest.raises(InputError, match=f"de.yaml.*{message}"):
        read_wording_file("de.yaml", text.encode(), Design())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_untouched_wording_file_changes_nothing(encoding):
    text = write_wording_file(Design(), wording_for("same_decision", {})).replace("\n", "\r\n")
    assert read_wording_file("w.yaml", text.encode(encoding), Design()).design == Design()


def post_entries(browser, url, *changes):
    entries = browser.get(url).context["entries"]
    data = {
        form.add_prefix(name): value
        for form in (entries.management_form, *entries)
        for name, value in form_values(form).items()
    }
    return browser.post(
        url, data | {f"form-{at}-{name}": value for at, each in enumerate(changes) for name, value in each.items()}
    )


def test_questions_are_added_corrected_and_deleted_on_their_page(researcher):
    study = a_draft()
    url, sight = (
        reverse("study-screening", args=[study.pk]),
        {"text": "Sight", "kind": "choice", "choices": "Good\r\n\r\nPoor"},
    )
    assert "is not among the choices" in post_entries(researcher, url, sight | {"admit": "Fine"}).text
    post_entries(researcher, url, sight | {"admit": "Good"})
    post_entries(researcher, url, {}, {"text": "Age", "kind": "number", "admit_from": "18"})
    post_entries(researcher, url)
    study.refresh_from_db()
    assert [(each.text, each.choices, each.admit, each.admit_from) for each in study.design.screening] == [
        ("Sight", ("Good", "Poor"), ("Good",), None),
        ("Age", (), (), 18),
    ]
    post_entries(researcher, url, {"DELETE": "on"})
    study.refresh_from_db()
    assert [each.text for each in study.design.screening] == ["Age"]


def test_conditions_are_set_on_their_page_and_multiply_the_answers(researcher):
    study = a_draft()
    url = reverse("study-conditions", args=[study.pk])
    assert "two conditions or more" in post_entries(researcher, url, {"name": "Alone"}).text
    post_entries(researcher, url, {"name": "Plain", "show_class": "False"}, {"name": "Timed", "exposure_ms": "800"})
    assert '<option value="False" selected>' in researcher.get(url).text
    study.refresh_from_db()
    assert [each.display for each in study.design.conditions] == [{"show_class": False}, {"exposure_ms": 800}]
    assert (study.places.count(), get(researcher, f"studies/{study.pk}/plan/")["answers"]) == (40, 40)


def test_a_gold_item_is_picked_from_the_sample_which_otherwise_stays(researcher):
    study = a_draft_of("preference", 8)
    url, before = reverse("study-gold", args=[study.pk]), set(study.sampled.values_list("name", flat=True))
    item, form = researcher.get(url).context["offered"][0]
    values = {"item": item.name, "answer": "second", "use": "practice", "why": "It shows all"}
    page = researcher.post(
        url, {form.add_prefix(name): each for name, each in values.items()} | {"form": form.prefix}, follow=True
    )
    assert (
        [each[2] for each in page.context["chosen"]],
        before - set(study.sampled.values_list("name", flat=True)),
    ) == (["Right"], {item.name})
    researcher.post(url, {"remove": item.name})
    assert set(study.items.values_list("name", flat=True)) == before


def test_a_form_from_before_the_new_settings_still_saves(researcher):
    study = a_draft(points=5)
    url = reverse("study-edit", args=[study.pk])
    values = {
        name: value
        for name, value in form_values(researcher.get(url).context["form"]).items()
        if name not in ("scale-points", "checks-gold")
    }
    assert researcher.post(url, values | {"runs": study.runs[0].pk, "pair_sets": []}).status_code == 302
    assert Study.objects.get().design == study.design


@pytest.mark.slow
def test_the_preregistration_stays_as_frozen_holds_no_code_and_its_fingerprint_is_in_the_report(admin):
    study = a_draft(
        hypotheses="People agree with the IoU.",
        completed_code="SECRET1",
        screening=[{"text": "Age", "kind": "number", "admit_from": 18}],
    )

    def exported(ending="json"):
        return get(admin, f"studies/{study.pk}/preregistration.{ending}").getvalue()

    first = json.loads(exported())["fingerprint"]
    drafting.reword(study, {"question": "The same?"})
    as_draft = json.loads(exported())
    lifecycle.move(study, Study.State.OPEN)
    lifecycle.amend(study, study.design.changed(task={"raters_per_pair": 1}))
    opened = json.loads(exported())
    assert first != as_draft["fingerprint"] == opened["fingerprint"]
    assert (opened["design"], "Raters for each pair, now 1" in opened["cautions"][0]) == (as_draft["design"], True)
    files = zipfile.ZipFile(io.BytesIO(exported("zip")))
    assert not any(b"SECRET1" in files.read(name) for name in files.namelist())
    assert all(
        text in files.read("preregistration.html").decode()
        for text in ("People agree", "at least 18", "monotone spline", "about 4 minutes", "Yuan, Y.")
    )
    assert read_study_file("d", files.read("design.yaml")).design.task.raters_per_pair == 2
    actions.answer_screening_questions(rater := joining.join(study), ["30"])
    answer_all(rater)
    assert opened["fingerprint"] in admin.get(reverse("report", args=[study.pk])).text


@pytest.mark.slow
def test_the_commands_check_reword_preregister_and_give_the_consensus(tmp_path, monkeypatch, settings):
    use_the_open_site(monkeypatch)
    settings.PUBLIC_URL, study, file = PUBLIC, a_draft_of("region", 2, repeat=0), tmp_path / "w.yaml"
    lacking = run("study", "check", study.pk)
    assert (lacking.exit_code, "names no institution" in lacking.stdout) == (1, True)
    text = run("study", "wording", study.pk).stdout
    file.write_text(
        text.replace("institution: ''", "institution: A lab").replace("contact: ''", "contact: Room 1"), "utf-8"
    )
    run("study", "wording", study.pk, "--from", file)
    assert run("study", "check", study.pk).stdout == "Nothing is missing.\n"
    fingerprint = run("study", "preregister", study.pk, "--out", tmp_path / "p.json").stdout.strip()
    assert json.loads((tmp_path / "p.json").read_bytes())["fingerprint"] == fingerprint

    run("study", "open", study.pk)
    assert "from two raters yet" in run("study", "consensus", study.pk, "--out", tmp_path / "c.zip").stderr
    study.refresh_from_db()
    for _ in range(2):
        answer_all(joining.join(study), lambda trial: trial.expected or "0 2048 2048")
    run("study", "consensus", study.pk, "--out", tmp_path / "c.zip", "--run", study.runs[0].pk)
    assert len(zipfile.ZipFile(tmp_path / "c.zip").namelist()) == 1 + 2
    assert study.runs[0].originals.exclude(object_mask=None).count() == 2
