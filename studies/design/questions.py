"""This module defines the questions that raters can be asked."""

from dataclasses import dataclass
from enum import StrEnum


class Response(StrEnum):
    """A response is the button that a rater pressed."""

    YES = "yes"
    NO = "no"
    NOT_SURE = "not_sure"
    LEFT = "left"
    RIGHT = "right"


class Choice(StrEnum):
    """A choice is what a response says about the pair, whichever side each image was on."""

    NO = "no"
    NOT_SURE = "not_sure"
    YES = "yes"


@dataclass(frozen=True)
class Question:
    name: str
    title: str
    metric: str  # the metric that answers are fitted against, unless the design names another
    slots: tuple[str, ...]  # the names of the pictures that a trial shows
    responses: tuple[Response, ...]
    rising: bool  # whether Yes is expected to grow with that metric
    levels: dict[str, str]  # what each calibrated threshold means

    @property
    def shows_decisions(self) -> bool:
        return "original" in self.slots

    @property
    def picks_a_side(self) -> bool:
        return Response.LEFT in self.responses

    def choice_of(self, response: Response, *, swapped: bool) -> Choice:
        """Return the choice that a response stands for. Picking the altered image is a Yes.

        `swapped` means that the mutated image was on the left.
        """
        if response in (Response.LEFT, Response.RIGHT):
            return Choice.YES if (response == Response.LEFT) == swapped else Choice.NO
        return Choice(response)

    def response_for(self, choice: Choice, *, swapped: bool) -> Response:
        return next(each for each in self.responses if self.choice_of(each, swapped=swapped) == choice)

    def clarity(self, likeness: float) -> float:
        """Rate how unlikely an attentive rater is to waver on a pair. Only IoU is clear at both of its ends."""
        return abs(likeness - 0.5) if self.shows_decisions else likeness


_YES_OR_NO = (Response.YES, Response.NO, Response.NOT_SURE)
QUESTIONS = {
    question.name: question
    for question in (
        Question(
            "same_decision",
            "Are the two decisions the same?",
            "iou",
            ("original", "left", "right"),
            _YES_OR_NO,
            rising=True,
            levels={"different": "Different decisions", "neutral": "Undecided", "same": "The same decision"},
        ),
        Question(
            "same_object",
            "Is the mutated image still the same object?",
            "strength",
            ("left", "right"),
            _YES_OR_NO,
            rising=False,
            levels={"different": "Another object", "neutral": "Undecided", "same": "Still the same object"},
        ),
        # At a score of 0 raters are guessing, so only the levels above 0 mean something.
        Question(
            "which_altered",
            "Which of two images was altered?",
            "strength",
            ("left", "right"),
            (Response.LEFT, Response.RIGHT, Response.NOT_SURE),
            rising=True,
            levels={"noticed": "The change begins to show", "same": "The change is plain"},
        ),
    )
}
