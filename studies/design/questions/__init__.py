"""This package defines the questions that raters can be asked. Each is one entry of `QUESTIONS`."""

from studies.design import stimuli
from studies.design.checks import Kind
from studies.design.questions.answers import SIDES, YES_OR_NO, Choice, Response
from studies.design.questions.base import Question
from studies.design.questions.preference import PreferenceQuestion
from studies.design.questions.region import RegionQuestion
from studies.design.questions.scale import ScaleQuestion

__all__ = ["QUESTIONS", "Choice", "Question", "Response"]

_TWO, _THREE = ("left", "right"), ("original", "left", "right")
_BOTH_DECISIONS = "the original and the two decisions, the mutated one drawn on the {drawn_on} image"
_DECISION_EXAMPLES = (("scene", "house", "roof"), ("scene", "house", "tree"))
_IMAGE_EXAMPLES = (("scene", "turned"), ("scene", "blurred"))
_SCALE_LEVELS = {"different": "Near the low end", "neutral": "The middle", "same": "Near the high end"}

QUESTIONS = {
    question.name: question
    for question in (
        Question(
            "same_decision",
            "Are the two decisions the same?",
            "iou",
            _THREE,
            YES_OR_NO,
            rising=True,
            levels={"different": "Different decisions", "neutral": "Undecided", "same": "The same decision"},
            draw=stimuli.draw_decision,
            has_nested=True,
            examples=_DECISION_EXAMPLES,
            shown=_BOTH_DECISIONS,
        ),
        Question(
            "same_object",
            "Is the mutated image still the same object?",
            "strength",
            _TWO,
            YES_OR_NO,
            rising=False,
            levels={"different": "Another object", "neutral": "Undecided", "same": "Still the same object"},
            examples=_IMAGE_EXAMPLES,
        ),
        # At a score of 0 raters are guessing, so only the levels above 0 mean something.
        Question(
            "which_altered",
            "Which of two images was altered?",
            "strength",
            _TWO,
            SIDES,
            rising=True,
            levels={"noticed": "The change begins to show", "same": "The change is plain"},
            checks=(Kind.OBVIOUS, Kind.OBVIOUS),
            practice=(Kind.OBVIOUS, Kind.OBVIOUS),
            examples=(("scene", "specked"), ("turned", "scene")),
            ends=("Wrong", "Right"),
        ),
        ScaleQuestion(
            "rate_pair",
            "A scale: how alike are the two decisions?",
            "iou",
            _THREE,
            (),
            rising=True,
            levels=_SCALE_LEVELS,
            draw=stimuli.draw_decision,
            examples=_DECISION_EXAMPLES,
            shown=_BOTH_DECISIONS,
        ),
        ScaleQuestion(
            "rate_images",
            "A scale: how alike are the two images?",
            "strength",
            _TWO,
            (),
            rising=False,
            levels=_SCALE_LEVELS,
            examples=_IMAGE_EXAMPLES,
        ),
        ScaleQuestion(
            "rate_decision",
            "A scale: how good is one decision?",
            "area",
            ("original", "single"),
            (),
            rising=True,
            levels=_SCALE_LEVELS,
            unit="decision",
            draw=stimuli.draw_judged_decision,
            checks=(Kind.GOOD, Kind.POOR),
            practice=(Kind.GOOD, Kind.POOR),
            examples=(("scene", "house"), ("scene", "sky")),
            shown="an image and one decision on it, without being told whose it was",
        ),
        PreferenceQuestion(
            "preference",
            "Which of two decisions is better?",
            "",
            _THREE,
            SIDES,
            rising=True,
            levels={},
            unit="rivals",
            draw=stimuli.draw_judged_decision,
            checks=(Kind.LOPSIDED, Kind.LOPSIDED),
            practice=(Kind.LOPSIDED, Kind.LOPSIDED),
            examples=(("house", "scene", "tree"), ("sky", "scene", "roof")),
            shown="an image and two decisions on it, without being told whose they were",
            label_note="Which decision was preferred: first, second or neither",
        ),
        RegionQuestion(
            "region",
            "Mark the region that identifies the object",
            "",
            ("single",),
            (),
            rising=True,
            levels={},
            unit="image",
            draw=stimuli.draw_photograph,
            checks=(Kind.INSET, Kind.INSET),
            practice=(Kind.INSET, Kind.INSET),
            examples=(("marked",), ("covered",)),
            shown="an image and no decision",
            label_note="The marks on a grid of 64 × 64, row by row: the lengths of runs, unmarked and marked in turn",
            input="brush",
        ),
    )
}
