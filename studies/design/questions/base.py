"""This module defines what a question is, and how one with three buttons behaves. Other kinds override that."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from oracle.core.errors import require_choice
from oracle.core.estimate import Estimate
from oracle.core.numeric import Codes, Values
from oracle.core.reporting.words import joined
from studies.analysis.calibration import calibrate
from studies.analysis.ratings import Ratings
from studies.design.checks import ANSWERED_NO, Kind
from studies.design.questions.answers import CHOICES, Choice, Response
from studies.design.stimuli import Drawing, draw_image

if TYPE_CHECKING:
    from studies.design.settings import RatingScale
    from studies.design.simulation import SimulatedRater


@dataclass(frozen=True)
class Answers:
    """These arrays hold one entry for each answer: its item, its rater, its choice and the item's metric."""

    items: Codes
    raters: Codes
    choices: Sequence[str]
    metric: Values


@dataclass(frozen=True)
class Question:
    """A question owns its answers, pictures, checks, practice and simulated raters, and names its analysis.

    Its texts are in `wording.yaml`, under its name.
    """

    name: str
    title: str
    metric: str  # the metric that answers are fitted against, unless the design names another; may be blank
    slots: tuple[str, ...]  # the pictures that a trial shows: "original", "left" and "right", or "single"
    responses: tuple[str, ...]  # in the order in which the wording lists their keys
    rising: bool  # whether Yes is expected to grow with that metric
    levels: dict[str, str]  # what each calibrated threshold means
    _: KW_ONLY
    unit: str = "pair"  # what an item is: a "pair", one "decision", two "rivals" on an image, or an "image"
    draw: Drawing = draw_image
    checks: tuple[Kind, Kind] = (Kind.IDENTICAL, Kind.DISJOINT)  # the kinds that `identical` and `disjoint` count
    practice: tuple[Kind, Kind] = (Kind.ALIKE, Kind.DISJOINT)
    has_nested: bool = False  # whether raters can be taught about a decision that lies inside the other
    examples: tuple[tuple[str, ...], ...] = ()  # the panels of each built-in example, named as in example.html
    shown: str = "the original and the mutated image"  # for the methods paragraph
    ends: tuple[str, str] = ("No", "Yes")  # what the scores -1 and +1 stand for
    label_note: str = "yes, no or not_sure. Where raters pick a side, yes means that they picked the altered image."
    input: str = "buttons"  # the template and the script that take the answer

    analysis: ClassVar[str] = "ratings"  # the kind of its report
    can_be_timed: ClassVar[bool] = True
    most_answers: ClassVar[int] = 1_000_000
    rehearsal_cost: ClassVar[int] = 1  # the time that one simulated answer takes, against a button's

    def configured(self, scale: "RatingScale") -> Self:
        """Return the question as a design's settings shape it."""
        return self

    @property
    def shows_decisions(self) -> bool:
        return "original" in self.slots

    @property
    def compares_masks(self) -> bool:
        """Tell whether it shows a pair's two decisions, so that its thresholds hold for one way of making masks."""
        return self.shows_decisions and self.unit == "pair"

    @property
    def can_show_class(self) -> bool:
        return self.shows_decisions or self.unit == "image"

    @property
    def picks_a_side(self) -> bool:
        return Response.LEFT in self.responses

    @property
    def is_flanked(self) -> bool:
        """Tell whether the original stands in the middle, so that Left and Right name the outer pictures."""
        return self.picks_a_side and self.shows_decisions

    @property
    def has_sides(self) -> bool:
        return "left" in self.slots

    @property
    def noun(self) -> str:
        """Return what an item is called in a sentence, in the form that `counted` takes."""
        return {"rivals": "comparison"}.get(self.unit, self.unit) + "{s}"

    @property
    def buttons(self) -> tuple[str, ...]:
        """Return the responses in the order in which their buttons stand."""
        return (Response.LEFT, Response.NOT_SURE, Response.RIGHT) if self.picks_a_side else self.responses

    @property
    def instructable(self) -> tuple[str, ...]:
        """Return the responses that an instructed check may ask for."""
        return self.responses

    @property
    def categories(self) -> tuple[str, ...]:
        """Return the choices from the score -1 to +1. There are none if an answer is no category."""
        return CHOICES

    @property
    def scores(self) -> Values:
        return np.linspace(-1, 1, len(self.categories))

    def accepts(self, response: str) -> bool:
        return response in self.responses

    def choice_of(self, response: str, *, swapped: bool) -> str:
        """Return the choice that a response stands for. Picking the altered image is a Yes.

        `swapped` means that the mutated image was on the left.
        """
        if response in (Response.LEFT, Response.RIGHT):
            return self.categories[-1 if (response == Response.LEFT) == swapped else 0]
        return self.categories[CHOICES.index(Choice(response))]

    def response_for(self, choice: str, *, swapped: bool) -> str:
        return next(each for each in self.responses if self.choice_of(each, swapped=swapped) == choice)

    def gold_choice(self, text: str) -> str:
        """Return the choice that a researcher wrote as a gold item's answer, or raise InputError."""
        return require_choice("answer", "_".join(text.lower().split()), list(map(str, self.categories)))

    def expected_for(self, kind: Kind, *, swapped: bool, rng: np.random.Generator) -> str:
        """Return the right response to a trial that is constructed to have one."""
        return self.response_for(self.categories[0 if kind in ANSWERED_NO else -1], swapped=swapped)

    def passes(self, kind: Kind, expected: str, response: str) -> bool:
        return response == expected

    def repeats(self, first: str, again: str) -> bool:
        """Tell whether two choices on one item are alike enough to pass a repeat."""
        return first == again

    def clarity(self, likeness: float) -> float:
        """Rate how unlikely an attentive rater is to waver on a pair. Only IoU is clear at both of its ends."""
        return abs(likeness - 0.5) if self.shows_decisions else likeness

    def look_of(self, choice: str) -> float:
        """Return the likeness, from 0 to 1, at which a simulated rater gives this choice."""
        return self.categories.index(choice) / (len(self.categories) - 1)

    def simulate(
        self,
        rater: "SimulatedRater",
        looks: ArrayLike,
        swapped: ArrayLike,
        rng: np.random.Generator,
        expected: Sequence[str] = (),
    ) -> list[str]:
        """Return a simulated rater's choices on items with these `looks`. Known-answer trials give `expected` too."""
        return [self.categories[code] for code in rater.answers(self, looks, swapped, rng)]

    def slip(self, rater: "SimulatedRater", rng: np.random.Generator) -> str:
        """Return the response of a simulated rater who does not look."""
        return self.responses[rng.choice(3, p=rater.habit)]

    def ratings(self, answers: Answers) -> Ratings:
        codes = {str(choice): code for code, choice in enumerate(self.categories)}
        labels = np.array([codes[choice] for choice in answers.choices], dtype=np.intp)
        return Ratings(answers.items, answers.raters, labels, list(codes), answers.metric)

    @property
    def measure(self) -> str:
        """Return what `estimate` estimates, as a plan names it."""
        return "the threshold"

    def estimate(self, answers: Answers, level: str, groups: int) -> Estimate:
        """Estimate the study's main result. `groups` is the number of models, or of pairs of them, among the items."""
        return calibrate(self.ratings(answers), self.scores, levels=[level]).thresholds[level]

    def in_words(self, texts: dict[str, str]) -> str:
        """Describe the answers for the methods paragraph. `texts` is the study's wording without its Markdown."""
        names = [texts[f"answer_{each}"] for each in self.responses]
        return f"The answers were {joined([f'“{name}”' for name in names])}."
