"""This module builds the template context that the pages for raters share."""

import math
from typing import Any

from django.utils.safestring import mark_safe

from studies.design.planning import first_block_seconds
from studies.design.wording import as_html, direction_of, filled
from studies.models import Study

PARAGRAPHS = frozenset({"consent", "instructions", "device", "done", "closing"})  # other texts are rendered inline
KEY_NAMES = {"←": "arrowleft", "→": "arrowright", "↑": "arrowup", "↓": "arrowdown"}


def rater_context(study: Study) -> dict[str, Any]:
    design, texts = study.design, study.wording
    blanks = {
        "minutes": math.ceil(first_block_seconds(design, study.pairs) / 60),
        "seconds": f"{design.task.exposure_ms / 1000:g}",
    }
    words = {
        name: mark_safe(as_html(filled(text, blanks), inline=name not in PARAGRAPHS)) for name, text in texts.items()
    }
    keys = texts["keys"].split()
    buttons = [
        {
            "response": response,
            "text": words[f"answer_{response}"],
            "key": key.upper(),
            "keys": " ".join([KEY_NAMES.get(key, key.lower()), *({str(number)} - set(keys))]),
        }
        for number, (response, key) in enumerate(zip(design.question.responses, keys, strict=True), 1)
    ]
    return {
        "study": study,
        "task": design.task,
        "question": design.question,
        "texts": texts,
        "words": words,
        "buttons": buttons,
        "slots": [(slot, words[slot]) for slot in design.question.slots],
        "direction": direction_of(texts["language"]),
    }
