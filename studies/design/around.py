"""This module defines the entries of a design's lists: survey questions, conditions, gold items and translations."""

from collections.abc import Sequence
from typing import Any, Self

from pydantic import field_validator, model_validator

from oracle.core.errors import InputError
from oracle.core.readers.numbers import parse_number
from studies.design.sections import Section, setting

LONGEST_ANSWER, MOST_TEXT_QUESTIONS = 1_500, 10  # so many answers, in any script, fit the limit on anonymous requests
MOST_QUESTIONS, MOST_CONDITIONS, MOST_GOLD = 20, 6, 200
BETWEEN_CHOICES = "; "
BACKGROUNDS = {"chequered": "A chequered pattern, which no photograph blends into", "grey": "Plain grey"}


class SurveyQuestion(Section):
    """A survey question comes before or after the task. Its answer is stored as text, in the researcher's words."""

    text: str = setting(..., "Question", min_length=1, max_length=1_000)
    kind: str = setting(
        "text",
        "Answer",
        choices={"text": "Text", "number": "A number", "choice": "One choice", "choices": "Any number of choices"},
    )
    choices: tuple[str, ...] = setting((), "Choices", "One on each line.", max_length=50)
    required: bool = setting(False, "It must be answered")
    lowest: float | None = setting(None, "Lowest valid number", "Optional.")
    highest: float | None = setting(None, "Highest valid number", "Optional.")

    @model_validator(mode="before")
    @classmethod
    def _completed(cls, given: Any) -> Any:
        if isinstance(given, str):
            return {"text": given}
        return {"kind": "choice"} | given if isinstance(given, dict) and given.get("choices") else given

    @field_validator("choices", "admit", check_fields=False)
    @classmethod
    def _without_blanks(cls, choices: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(" ".join(choice.split()) for choice in choices if choice)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.has_choices != bool(self.choices) or len(self.choices) == 1:
            raise ValueError("A question with choices needs two or more, and any other has none.")
        if len(set(self.choices)) < len(self.choices):
            raise ValueError("A choice is listed twice.")
        if self.kind == "choices" and any(BETWEEN_CHOICES.strip() in choice for choice in self.choices):
            raise ValueError("Exports put a semicolon between the choices that were ticked, so none may hold one.")
        _require_range(self.kind, self.lowest, self.highest)
        return self

    @property
    def has_choices(self) -> bool:
        return self.kind in ("choice", "choices")

    @property
    def needs_answer(self) -> bool:
        return self.required

    def read(self, sent: str) -> str:
        """Return the answer to store, or raise InputError. Choices are sent as their positions, with spaces between."""
        if not sent:
            if self.needs_answer:
                raise InputError(f"“{self.text}” needs an answer.")
            return ""
        if self.has_choices:
            ticked = [choice for at, choice in enumerate(self.choices) if str(at) in sent.split()]
            if len(ticked) != len(sent.split()) or (self.kind == "choice" and len(ticked) > 1):
                raise InputError(f"That is no choice for “{self.text}”.")
            return BETWEEN_CHOICES.join(ticked)
        if self.kind == "number":
            if (number := parse_number(sent, ".")) is None or not _is_within(number, self.lowest, self.highest):
                raise InputError(f"That is no valid number for “{self.text}”.")
            return f"{number:.15g}"
        return sent


class ScreeningQuestion(SurveyQuestion):
    """A screening question may turn a rater away. Their browser is never told which answers let them in."""

    admit: tuple[str, ...] = setting((), "Choices that let a rater in", "One on each line. Blank lets everyone in.")
    admit_from: float | None = setting(None, "Lowest number that lets a rater in", "Optional.")
    admit_to: float | None = setting(None, "Highest number that lets a rater in", "Optional.")

    @model_validator(mode="after")
    def _can_admit(self) -> Self:
        if unknown := [choice for choice in self.admit if choice not in self.choices]:
            raise ValueError(f"{unknown[0]!r} is to let a rater in, but is not among the choices.")
        _require_range(self.kind, self.admit_from, self.admit_to)
        return self

    @property
    def screens(self) -> bool:
        return bool(self.admit) or (self.admit_from, self.admit_to) != (None, None)

    @property
    def needs_answer(self) -> bool:
        return self.required or (self.screens and self.kind != "choices")

    def admits(self, answer: str) -> bool:
        """Tell whether a stored answer lets the rater in. Of several ticked choices, one is enough."""
        if self.admit:
            ticked = answer.split(BETWEEN_CHOICES) if self.kind == "choices" else [answer]
            return any(choice in self.admit for choice in ticked)
        return not self.screens or _is_within(float(answer), self.admit_from, self.admit_to)


class Condition(Section):
    """A condition is one of the ways to show the task, to which raters are assigned at random."""

    name: str = setting(..., "Name", "It appears in the report. Raters never see it.", min_length=1, max_length=60)
    exposure_ms: int | None = setting(
        None, "Display time, in milliseconds", "0 is untimed. Blank is the study's.", ge=0, le=60_000
    )
    show_class: bool | None = setting(None, "Show the predicted class")
    background: str | None = setting(None, "Around a decision", choices=BACKGROUNDS)
    note: str = setting(
        "", "Further instructions", "Only this condition sees them.", max_length=10_000, widget="paragraphs"
    )

    @field_validator("name")
    @classmethod
    def _on_one_line(cls, name: str) -> str:
        return " ".join(name.split())

    @property
    def display(self) -> dict[str, Any]:
        """Return the settings of the task that this condition changes."""
        return self.model_dump(exclude={"name", "note"}, exclude_none=True)


class Gold(Section):
    """A gold item is a real item whose answer the researcher gives. It is left out of the sample."""

    item: str = setting(..., "Item", "Its name, as in the exports.", min_length=1, max_length=2_000)
    answer: str = setting(..., "Right answer", min_length=1, max_length=10_000)
    use: str = setting(
        "check", "Use it as", choices={"check": "A hidden check", "practice": "Practice", "example": "A worked example"}
    )
    why: str = setting("", "Why", "Shown under an example, and after a practice trial.", max_length=1_000)

    @field_validator("answer", "item", mode="before")
    @classmethod
    def _as_text(cls, value: Any) -> Any:
        return str(value) if type(value) in (int, float) else value


class Translation(Section):
    """A translation is what raters see in place of a text of the design. Exports keep the text itself."""

    text: str = setting(..., "Text", min_length=1, max_length=10_000)
    shown: str = setting("", "Shown as", max_length=10_000)


def read_answers(questions: Sequence[SurveyQuestion], sent: Sequence[str], what: str) -> list[str]:
    if len(sent) != len(questions):
        raise InputError(f"Send one answer, which may be blank, for each {what} question.")
    return [question.read(answer) for question, answer in zip(questions, sent, strict=True)]


def _require_range(kind: str, low: float | None, high: float | None) -> None:
    if kind != "number" and (low, high) != (None, None):
        raise ValueError("Only a question that asks for a number has a lowest and a highest one.")
    if low is not None and high is not None and low > high:
        raise ValueError("The highest number lies under the lowest.")


def _is_within(number: float, low: float | None, high: float | None) -> bool:
    return (low is None or number >= low) and (high is None or number <= high)
