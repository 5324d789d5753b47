import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oracle.core.errors import InputError
from studies.design.presets import PRESETS, preset
from studies.design.spec import Design
from studies.design.study_file import StudyFile, read_study_file, write_study_file
from studies.design.wording import as_html

PLAIN = """\
name: Größe
runs: [First run, 7]
preset: paper
task:
  raters_per_pair: 5
recruiting:
  completed_code: 007
pay:
  hourly_rate: 12.5
wording:
  language: no
  answer_yes: Ja
  consent: |
    Line one

    Line two
"""


def read(text):
    return read_study_file("study.yaml", text if isinstance(text, bytes) else text.encode())


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_round_trips(name):
    study = StudyFile("A: study #1", ("yes", "#3"), (), preset(name))
    assert read(write_study_file(study)) == study


@pytest.mark.slow
@settings(max_examples=40)
@given(st.text(min_size=1, max_size=60), st.text(max_size=200), st.floats(0, 1e6), st.integers(1, 100_000))
def test_any_wording_and_number_round_trips(question, consent, rate, pairs):
    design = Design.of(
        {"wording": {"consent": consent}, "pay": {"hourly_rate": rate}, "sample": {"pairs": pairs}},
        {"task": {"closing_questions": [question]}},
    )
    assert read(write_study_file(StudyFile("", (), (), design))).design == design


def test_a_file_changes_a_preset_and_its_words_and_codes_stay_text():
    study = read(PLAIN)
    design = study.design
    assert (study.name, study.runs) == ("Größe", ("First run", "7"))
    assert (design.task.raters_per_pair, design.task.block_size, design.checks.rule) == (5, 100, "paper")
    assert (design.recruiting.completed_code, design.wording["language"]) == ("007", "no")


@pytest.mark.parametrize(
    "saved",
    [
        PLAIN.encode("utf-8-sig"),
        PLAIN.encode("utf-16"),
        PLAIN.encode("cp1252"),
        PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("  ", "\t"),
        "---\n# A comment\n" + PLAIN.replace("12.5", "12,5").replace("raters_per_pair", "Raters per pair"),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(saved):
    assert read(saved) == read(PLAIN)


def test_changing_the_question_in_a_downloaded_file_changes_its_wording():
    text = write_study_file(StudyFile("", (), (), Design())).replace("same_decision", "same_object")
    assert read(text).design.wording == {}


def test_a_caption_is_kept_though_it_is_another_questions_default():
    design = read("wording: {left: Image A}").design
    assert design.wording == Design.of({"wording": {"left": "Image A"}}).wording == {"left": "Image A"}
    assert read(write_study_file(StudyFile("", (), (), design))).design == design


def test_lists_are_read_as_typed_and_round_trip():
    design = read(
        "screening:\n  - {text: Glasses, choices: [no, yes, 007], admit: no}\n"
        "  - {text: Age, kind: number, admit_from: 18, highest: }\n"
        "closing: ['Why?']\nconditions:\n  - {name: 1, exposure_ms: '2,000', background: grey, show_class: yes}\n  - "
        "name: no\n"
    ).design
    glasses, age = design.screening
    assert (glasses.kind, glasses.choices, glasses.admit) == ("choice", ("no", "yes", "007"), ("no",))
    assert (age.admit_from, age.highest, design.closing[0].text) == (18, None, "Why?")
    assert [(each.name, each.display) for each in design.conditions] == [
        ("1", {"exposure_ms": 2000, "background": "grey", "show_class": True}),
        ("no", {}),
    ]
    assert read(write_study_file(StudyFile("", (), (), design))).design == design


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("task:\n  raters_per_par: 3", r"line 2: task.raters_per_par: .*Did you mean 'raters_per_pair'"),
        ("name: x\nsample:\n  pairs: many", r"line 3: sample.pairs: It should be a valid integer"),
        ("closing: [Why?]", "line 1: .*quote a text that holds"),
        ("sample:\n  pairs: 0", r"line 2: sample.pairs: .*greater than or equal to 1"),
        ("pay:\n  hourly_rate: .nan", r"line 2: pay.hourly_rate"),
        ("task:\n  question: same", r"line 2: .*Choose from: same_decision"),
        ("task: 3", r"line 1: task: This is a section"),
        ("tasks:\n  x: 1", r"line 1: tasks: .*Did you mean 'task'"),
        ("task:\n  block_size: 2\n  block_size: 3", r"line 3: task.block_size: This is given twice"),
        ("task:\n  block_size: 2", r"checks.repeat: A block cannot repeat"),
        ("wording:\n  instructed: Press it", r"line 2: wording.instructed: Keep \{answer\}"),
        ("wording:\n  consnet: x", r"Did you mean 'consent'"),
        ("recruiting:\n  completed_url: javascript:alert(1)", r"line 2: .*starts with https"),
        ("format_version: 4", r"reads versions 1 to 3, not 4"),
        ("closing:\n  - text: Age?\n    kind: numbr", r"line 3: closing.1.kind: .*Did you mean 'number'"),
        ("closing:\n  - Why?\n  - txet: How?", r"line 3: closing.2.text: This has to be given"),
        ("closing:\n  text: Why?", r"line 1: closing: This is a list"),
        ("closing:\n  - {text: Age, kind: number, admit_from: 18}", r"closing.1.admit_from: There is no setting"),
        ("screening:\n  - {text: Fit, choices: [yes, no], admit: [Yes]}", r"line 2: screening.1: 'Yes' is to let"),
        ("screening:\n  - {text: Fit, kind: choice}", r"screening.1: A question with choices needs two"),
        ("conditions:\n  - name: Timed", r"line 1: conditions: Give two conditions or more"),
        ("conditions: [{name: a}, {name: A}]", r"its own name"),
        ("conditions:\n  - name: a\n  - {name: b, exposure_ms: 2}", r"line 3: conditions.2.exposure_ms: .*write 2000"),
        ("preset: adaptive\nconditions: [{name: a}, {name: b}]", r"cannot serve conditions"),
        ("preset: region\ntask: {exposure_ms: 500}", r"line 2: task.exposure_ms: .*cannot be timed"),
        ("preset: preference\nadaptive: {enabled: yes}", r"no threshold"),
        ("preset: rate-pair\ngold:\n  - {item: a, answer: 9}", r"line 3: gold.1.answer: .*from 1 to 7"),
        ("preset: rate-pair\nwording: {point_labels: Bad}", r"7 points, and the wording has 1"),
        ("scale: {points: 12}", r"scale.points: .*less than or equal to 11"),
        ("recruiting: {erase_ids_after: 01/02/2030}", r"year-month-day"),
        ("preset: papr", r"line 1: preset: .*Did you mean 'paper'"),
        ("name: [a\ntask: 1", r"line 2: this is not valid YAML"),
        ("a: &a [*a]", r"nested more deeply"),
        ("", r"holds no settings"),
        (b"\x89PNG\r\n\x1a\n\0\0", r"not a YAML text file"),
    ],
)
def test_a_fault_is_named_with_its_line(text, message):
    with pytest.raises(InputError, match=f"study.yaml.*{message}"):
        read(text)


def test_markdown_is_formatted_and_nothing_in_it_runs_or_loads():
    html = as_html("**Bold** <script>x</script> [a](javascript:x) ![b](http://h/i.png) [c](https://h/)")
    assert "<strong>Bold</strong> &lt;script&gt;" in html
    assert '<a href="https://h/" target="_blank" rel="noopener noreferrer">c</a>' in html
    assert not any(part in html for part in ("<script", "<img", 'href="javascript'))
