"""This module joins the settings into a study's design, and checks that they fit each other.

The form, the YAML file and the stored data all come from this definition.
"""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, Self, get_args

from pydantic import Field, ValidationError, ValidationInfo, field_validator, model_validator
from pydantic.fields import FieldInfo

from oracle.core.errors import InputError, require_choice
from studies.design import around, wording
from studies.design.around import Condition, Gold, ScreeningQuestion, SurveyQuestion, Translation
from studies.design.questions import QUESTIONS, Question
from studies.design.sections import DesignError, Path, Section
from studies.design.settings import (
    Adaptive,
    Checks,
    Pay,
    RatingScale,
    Recruiting,
    Registration,
    Sample,
    Task,
    fault_in_exposure,
)


class Design(Section):
    sample: Sample = Field(default=Sample(), title="Sample")
    task: Task = Field(default=Task(), title="Task")
    scale: RatingScale = Field(default=RatingScale(), title="Rating scale")
    checks: Checks = Field(default=Checks(), title="Hidden checks in each block")
    adaptive: Adaptive = Field(default=Adaptive(), title="Adaptive design")
    recruiting: Recruiting = Field(default=Recruiting(), title="Recruiting")
    pay: Pay = Field(default=Pay(), title="Time and pay")
    registration: Registration = Field(default=Registration(), title="Preregistration")
    screening: tuple[ScreeningQuestion, ...] = Field(
        default=(), title="Screening questions", max_length=around.MOST_QUESTIONS
    )
    closing: tuple[SurveyQuestion, ...] = Field(default=(), title="Closing questions", max_length=around.MOST_QUESTIONS)
    conditions: tuple[Condition, ...] = Field(default=(), title="Conditions", max_length=around.MOST_CONDITIONS)
    gold: tuple[Gold, ...] = Field(default=(), title="Gold items", max_length=around.MOST_GOLD)
    wording: dict[str, str] = {}  # only the texts that differ from the built-in wording
    translations: tuple[Translation, ...] = ()

    @field_validator("wording")
    @classmethod
    def _changed_wording(cls, texts: dict[str, str], info: ValidationInfo) -> dict[str, str]:
        for name, text in texts.items():
            if cause := wording.fault_in(name, text):
                raise DesignError(("wording", name), cause)
        return wording.changes_in(texts, info.data.get("task", Task()).question)

    @field_validator("translations")
    @classmethod
    def _changed_translations(cls, entries: tuple[Translation, ...]) -> tuple[Translation, ...]:
        return tuple({each.text: each for each in entries if each.shown not in ("", each.text)}.values())

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        sample, task, adaptive, most = self.sample, self.task, self.adaptive, self.question.most_answers
        if sample.lowest is not None and sample.highest is not None and sample.lowest >= sample.highest:
            raise DesignError(("sample", "highest"), "The highest value must lie above the lowest.")
        if not adaptive.enabled and sample.pairs * task.raters_per_pair * self.arms > most:
            raise DesignError(("task", "raters_per_pair"), f"A study may ask for {most:,} answers at most.")
        if self.checks.repeat > task.block_size:
            raise DesignError(("checks", "repeat"), "A block cannot repeat more pairs than it holds.")
        if adaptive.enabled and not self.question.levels:
            raise DesignError(("adaptive", "enabled"), "This question has no threshold for the rounds to find.")
        if adaptive.enabled and adaptive.threshold not in self.question.levels:
            raise DesignError(("adaptive", "threshold"), f"This question has: {', '.join(self.question.levels)}.")
        if adaptive.enabled and self.planned_pairs(sample.pairs) * task.raters_per_pair > adaptive.most_answers:
            raise DesignError(("adaptive", "most_answers"), "The pilot alone needs more answers than that.")
        return self

    @model_validator(mode="after")
    def _suits_the_question(self) -> Self:
        question, labels = self.question, self.wording.get("point_labels", "").splitlines()
        if self.is_ever_timed and not question.can_be_timed:
            where = ("task", "exposure_ms") if self.task.exposure_ms else ("conditions",)
            raise DesignError(where, "Raters need the picture while they answer this question, so it cannot be timed.")
        if self.checks.instructed and not question.instructable:
            raise DesignError(("checks", "instructed"), "This question has no button for a line of text to name.")
        if labels and question.input == "scale" and len(labels) != len(question.responses):
            cause = f"The scale has {len(question.responses)} points, and the wording has {len(labels)} point labels."
            raise DesignError(("wording", "point_labels"), cause)
        for number, gold in enumerate(self.gold, 1):
            try:
                question.gold_choice(gold.answer)
            except InputError as error:
                raise DesignError(("gold", str(number), "answer"), f"Gold item {gold.item}: {error}") from None
        return self

    @model_validator(mode="after")
    def _lists_are_whole(self) -> Self:
        if len(self.conditions) == 1:
            raise DesignError(("conditions",), "Give two conditions or more, or none.")
        if len({each.name.casefold() for each in self.conditions}) < len(self.conditions):
            raise DesignError(("conditions",), "Give each condition its own name.")
        if self.conditions and self.adaptive.enabled:
            raise DesignError(("adaptive", "enabled"), "Rounds seek one threshold, so they cannot serve conditions.")
        for number, condition in enumerate(self.conditions, 1):
            if cause := fault_in_exposure(condition.exposure_ms or 0):
                raise DesignError(("conditions", str(number), "exposure_ms"), cause)
        for name, asked in (("screening", self.screening), ("closing", self.closing_survey)):
            if sum(each.kind == "text" for each in asked) > around.MOST_TEXT_QUESTIONS:
                raise DesignError((name,), f"Up to {around.MOST_TEXT_QUESTIONS} questions may ask for free text.")
        return self

    @classmethod
    def of(cls, *layers: Mapping[str, Any]) -> Self:
        """Build and validate a design from layers of settings. Each layer overrides the layers before it."""
        merged: dict[str, Any] = {}
        for layer in layers:
            for name, section in layer.items():
                earlier = merged.get(name, {})
                is_part = isinstance(section, Mapping) and isinstance(earlier, Mapping)
                merged[name] = {**earlier, **section} if is_part else section
        try:
            return cls.model_validate(merged)
        except ValidationError as error:
            raise _first_fault(error) from None

    def changed(self, **sections: Any) -> Self:
        return self.of(self.as_json(), sections)

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    def settings(self) -> Iterator[tuple[Path, FieldInfo, Any]]:
        """Yield the path, definition and value of every setting except the wording and the lists."""
        for name, section in self:
            if isinstance(section, Section):
                yield from (((name, key), type(section).model_fields[key], value) for key, value in section)

    @property
    def question(self) -> Question:
        return _configured(self.task.question, self.scale)

    @property
    def arms(self) -> int:
        """Count the conditions. A design without any has one."""
        return len(self.conditions) or 1

    def in_condition(self, at: int) -> Self:
        """Return the design as the raters of one condition meet it."""
        if not self.conditions:
            return self
        return self.model_copy(update={"task": self.task.model_copy(update=self.conditions[at].display)})

    @property
    def in_each_condition(self) -> list[Self]:
        return [self.in_condition(at) for at in range(self.arms)]

    @property
    def is_ever_timed(self) -> bool:
        return any(each.task.exposure_ms for each in self.in_each_condition)

    @property
    def closing_survey(self) -> tuple[SurveyQuestion, ...]:
        """Return all the closing questions: the task's, in free text, and then the others."""
        return (*(SurveyQuestion.model_construct(text=text) for text in self.task.closing_questions), *self.closing)

    def gold_for(self, use: str) -> list[int]:
        return [at for at, gold in enumerate(self.gold) if gold.use == use]

    @property
    def practice_size(self) -> int:
        return self.task.practice_trials + len(self.gold_for("practice"))

    @property
    def own_texts(self) -> dict[str, str]:
        """Map each text of the design that raters see, apart from the wording, to what is shown for it."""
        texts = [text for each in (*self.screening, *self.closing_survey) for text in (each.text, *each.choices)]
        texts += [each.note for each in self.conditions] + [each.why for each in self.gold if each.use != "check"]
        shown = {each.text: each.shown for each in self.translations}
        return {text: shown.get(text, text) for text in texts if text}

    @property
    def teaches_nested(self) -> bool:
        return self.task.explain_nested and self.question.has_nested

    @property
    def shows_class(self) -> bool:
        return self.task.show_class and self.question.can_show_class

    @property
    def metric(self) -> str:
        return self.sample.metric or self.question.metric

    def planned_pairs(self, sampled: int) -> int:
        """Count the pairs that get all their raters whatever the answers are: the pilot, or else all sampled."""
        return min(sampled, self.adaptive.pilot_pairs) if self.adaptive.enabled else sampled


# The model of each list's entries, by the list's name.
LISTS: dict[str, type[Section]] = {
    name: get_args(Design.model_fields[name].annotation)[0]
    for name in ("screening", "closing", "conditions", "gold", "translations")
}


@lru_cache(maxsize=64)
def _configured(question: str, scale: RatingScale) -> Question:
    return QUESTIONS[question].configured(scale)


def _first_fault(error: ValidationError) -> DesignError:
    """Turn pydantic's first complaint into a DesignError. In its path, a list's entries are numbered from 1."""
    fault = error.errors()[0]
    place, cause = fault["loc"], fault.get("ctx", {}).get("error")
    in_list = bool(place) and place[0] in LISTS
    path = tuple(str(part + 1 if isinstance(part, int) else part) for part in place[: 3 if in_list else 2])
    if isinstance(cause, DesignError):
        return cause
    if fault["type"] == "extra_forbidden":
        owner = LISTS[path[0]] if in_list else type(getattr(Design(), path[0])) if len(path) > 1 else Design
        try:
            require_choice("setting", path[-1], owner.model_fields)
        except InputError as unknown:
            cause = unknown
    elif fault["type"] == "string_pattern_mismatch":
        cause = "Use up to 40 letters, digits and hyphens."
    elif fault["type"] == "missing":
        cause = "This has to be given."
    elif in_list and len(path) == 1 and fault["type"] == "tuple_type":
        cause = "This is a list. Start each of its entries with “- ”."
    elif fault["type"] in ("model_type", "dict_type"):
        cause = "This is a section. Put its settings on the lines below it, indented."
    return DesignError(path, str(cause or f"{fault['msg'].replace('Input', 'It', 1)}, not {fault['input']!r:.60}."))
