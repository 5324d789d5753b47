"""This module builds the template context that the pages for raters share."""

from collections.abc import Sequence
from typing import Any

from django.utils.safestring import mark_safe

from studies.design.around import LONGEST_ANSWER, SurveyQuestion
from studies.design.planning import first_block_minutes
from studies.design.questions import Question
from studies.design.questions.scale import ScaleQuestion
from studies.design.spec import Design
from studies.design.wording import as_html, direction_of, filled, is_english
from studies.models import Study

# Other texts are rendered inline.
PARAGRAPHS = frozenset({"consent", "instructions", "device", "done", "closing", "closing_required", "screening"})
KEY_NAMES = {"←": "arrowleft arrowup", "→": "arrowright arrowdown", "↑": "arrowup", "↓": "arrowdown"}
STACKED = {"left": "top", "right": "bottom"}  # where the two pictures stand on a phone that is held upright


def rater_context(study: Study, condition: int = 0) -> dict[str, Any]:
    design, texts = study.design.in_condition(condition), study.wording
    question, own = design.question, design.own_texts
    blanks = {
        "minutes": first_block_minutes(design, study.pairs),
        "seconds": f"{design.task.exposure_ms / 1000:g}",
        **{name: texts.get(name, "") for name in ("negative_end", "positive_end")},
    }
    words: dict[str, str] = {
        name: mark_safe(as_html(filled(text, blanks), inline=name not in PARAGRAPHS))
        for name, text in texts.items()
        if name != "debrief"
    }
    # A study that was opened without words for top and bottom keeps its pictures side by side.
    stacks = question.has_sides and (not question.picks_a_side or "top" in (study.frozen_wording or texts))
    note = design.conditions[condition].note if design.conditions else ""
    return {
        "study": study,
        "design": design,
        "task": design.task,
        "question": question,
        "texts": texts,
        "words": words,
        "buttons": _scale_points(question, texts) if question.input == "scale" else _buttons(question, texts, words),
        "anchors": [words[name] for name in question.anchors] if isinstance(question, ScaleQuestion) else [],
        "slots": [(slot, words[slot], words.get(STACKED.get(slot, ""))) for slot in question.slots],
        "stacks": stacks,
        "examples": _built_in_examples(design, words),
        "gold_examples": [
            (at, own.get(design.gold[at].why, ""), _answer_to(design, at, words)) for at in design.gold_for("example")
        ],
        "note": mark_safe(as_html(own.get(note, ""))),
        "screening": _survey(design.screening, own),
        "closing": _survey(design.closing_survey, own),
        "closing_is_required": any(each.needs_answer for each in design.closing),
        "longest_answer": LONGEST_ANSWER,
        "is_english": is_english(texts["language"]),
        "direction": direction_of(texts["language"]),
    }


def _buttons(question: Question, texts: dict[str, str], words: dict[str, str]) -> list[dict[str, Any]]:
    """Describe the three buttons as they stand. Each also answers to the digit of its place, unless that is taken."""
    if question.input != "buttons":
        return []
    keys = dict(zip(question.responses, texts["keys"].split(), strict=True))
    # An arrow key also works for the top or the bottom picture, unless the study gives that key a job of its own.
    names = {key: name.split()[0] for key, name in KEY_NAMES.items()} if {"↑", "↓"} & set(keys.values()) else KEY_NAMES
    return [
        {
            "response": response,
            "text": words[f"answer_{response}"],
            "stacked": words.get(f"answer_{STACKED.get(response)}"),
            "key": keys[response].upper(),
            "keys": " ".join([names.get(keys[response], keys[response].lower()), *({str(place)} - set(keys.values()))]),
        }
        for place, response in enumerate(question.buttons, 1)
    ]


def _scale_points(question: Question, texts: dict[str, str]) -> list[dict[str, Any]]:
    labels = texts["point_labels"].splitlines() or [""] * len(question.responses)
    keys = {"10": "X" if "0" in question.responses else "0"}
    return [
        {"response": point, "label": label, "key": keys.get(point, ""), "keys": keys.get(point, point).lower()}
        for point, label in zip(question.responses, labels, strict=True)
    ]


def _built_in_examples(design: Design, words: dict[str, str]) -> list[tuple[tuple[str, ...], str]]:
    """Return the panels and the caption of each drawn example. The researcher's own examples replace the first two."""
    captions = () if design.gold_for("example") else (words["first_example"], words["second_example"])
    nested = [(("scene", "house", "door"), words["nested_example"])] if design.teaches_nested else []
    return [*zip(design.question.examples, captions, strict=False), *nested]


def _answer_to(design: Design, at: int, words: dict[str, str]) -> str:
    """Return what a worked example's right answer is called. A region is drawn into its picture instead."""
    question = design.question
    response = question.response_for(question.gold_choice(design.gold[at].answer), swapped=False)
    return words.get(f"answer_{response}", response) if question.categories else ""


def _survey(asked: Sequence[SurveyQuestion], shown: dict[str, str]) -> list[dict[str, Any]]:
    """Describe survey questions in the raters' language, without the answers that let a rater in."""
    return [
        {
            "text": shown[each.text],
            "kind": each.kind,
            "choices": [shown[choice] for choice in each.choices],
            "required": each.needs_answer,
            "limits": {
                name: f"{limit:.15g}"
                for name, limit in (("min", each.lowest), ("max", each.highest))
                if limit is not None
            },
        }
        for each in asked
    ]
