"""This module holds the preset designs that a study can start from."""

from dataclasses import dataclass
from typing import Any

from oracle.core.errors import require_choice
from studies.design.settings import PLAIN_DISPLAY
from studies.design.spec import Design


@dataclass(frozen=True)
class Preset:
    title: str
    note: str
    settings: dict[str, dict[str, Any]]


# The paper gives neither the number of its checks nor its blocks, and taught its raters in person.
_PAPER: dict[str, dict[str, Any]] = {
    "sample": {
        "pairs": 2_500,
        "balance": ("model", "family"),
        "families": ("pixel", "affine", "weather", "style", "adversarial"),
    },
    "task": {"raters_per_pair": 3, "block_size": 100, "blocks_per_rater": 5, "drawn_on": "mutated", **PLAIN_DISPLAY},
    "checks": {"identical": 5, "repeat": 5, "disjoint": 0, "repeat_from": "any", "rule": "paper"},
}
# Raters' tastes limit the precision of a mean or a share, so many raters each give few answers.
# A close call is often made differently the second time, so there are no repeats.
_SHORT_BLOCKS = {"raters_per_pair": 4, "block_size": 40}
_DECISIONS: dict[str, dict[str, Any]] = {
    "sample": {"pairs": 240, "balance": ("model",)},
    "checks": {"identical": 5, "disjoint": 5, "repeat": 0},
    "pay": {"seconds_per_trial": 6},
}
PRESETS = {
    "recommended": Preset(
        "Recommended", "400 pairs, even over IoU, with 3 raters each. A block has 20 checks in 100 trials.", {}
    ),
    "adaptive": Preset(
        "Adaptive",
        "A pilot, then short blocks near the threshold until its interval is narrow enough.",
        # Once answers fall near the threshold, the number of raters limits the interval, so each rater gives few.
        {
            "sample": {"pairs": 10_000},
            "task": {"block_size": 25},
            "checks": {"identical": 5, "disjoint": 5, "repeat": 1},
            "adaptive": {"enabled": True},
        },
    ),
    "paper": Preset(
        "The paper's first study",
        "500 pairs for each of five models, 3 raters a pair, 500 pairs a rater, and the 95% rule.",
        _PAPER,
    ),
    "paper-timed": Preset(
        "The paper's second study",
        "The same with the decisions shown for two seconds, shared among ten raters.",
        _PAPER | {"task": _PAPER["task"] | {"exposure_ms": 2_000, "block_size": 75, "blocks_per_rater": 10}},
    ),
    "same-object": Preset(
        "Still the same object?",
        "Finds the strength at which a mutation stops being a fair test.",
        {"task": {"question": "same_object"}},
    ),
    "which-altered": Preset(
        "Which was altered?",
        "Finds where people begin to see a mutation or an attack.",
        # There are no repeats: nobody can repeat a guess, and even the strongest attack may leave raters guessing.
        {"task": {"question": "which_altered"}, "checks": {"repeat": 0}, "adaptive": {"threshold": "noticed"}},
    ),
    "rate-pair": Preset(
        "How alike? A scale",
        "Rates a pair's two decisions on seven points, or on a slider, against IoU.",
        {"task": {"question": "rate_pair"}, "pay": {"seconds_per_trial": 6}},
    ),
    "rate-images": Preset(
        "How visible? A scale",
        "Rates how alike an image and its mutation look, against the strength.",
        {"task": {"question": "rate_images"}, "pay": {"seconds_per_trial": 6}},
    ),
    "rate-decision": Preset(
        "How good? A scale",
        "Rates single decisions, for a mean by model or method, on right and on wrong predictions.",
        _DECISIONS | {"task": {"question": "rate_decision", "closing_questions": (), **_SHORT_BLOCKS}},
    ),
    "preference": Preset(
        "Which is better?",
        "A blind choice between the decisions of two or more models or methods on one image.",
        _DECISIONS | {"task": {"question": "preference", "show_class": True, **_SHORT_BLOCKS}},
    ),
    "region": Preset(
        "Mark the region",
        "People paint what identifies the object, and each model's decision is set against them.",
        {
            "sample": {"pairs": 100, "balance": ()},
            "task": {
                "question": "region",
                "show_class": True,
                "raters_per_pair": 5,
                "block_size": 25,
                "practice_trials": 3,
                "practice_mark": 60,
                "smallest_picture": 200,
                "closing_questions": (),
            },
            "checks": {"identical": 3, "disjoint": 2, "repeat": 0},
            "pay": {"seconds_per_trial": 15},
        },
    ),
}


def preset(name: str) -> Design:
    return Design.of(PRESETS[require_choice("preset", name.lower().replace("_", "-"), PRESETS)].settings)
