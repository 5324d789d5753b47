"""This module defines a study's design. The form, the YAML file and the stored data all come from this definition."""

import re
from collections.abc import Iterator, Mapping
from datetime import date
from functools import lru_cache
from typing import Any, Self, get_args
from urllib.parse import urlsplit

from pydantic import Field, ValidationError, ValidationInfo, field_validator, model_validator
from pydantic.fields import FieldInfo

from oracle.core.errors import InputError, require_choice
from oracle.core.mutations import FAMILIES
from studies.design import around, wording
from studies.design.around import Condition, Gold, ScreeningQuestion, SurveyQuestion, Translation
from studies.design.questions import QUESTIONS, Question
from studies.design.sections import DesignError, Path, Section, setting

MOST_ANSWERS = Question.most_answers
MOST_PAIRS = 100_000
SHORTEST_EXPOSURE_MS = 16
CODE = r"^[\w-]{0,40}$"

# What release 1 showed raters. Its studies and study files keep this, as do the paper's presets.
PLAIN_DISPLAY = {"background": "grey", "explain_nested": False}


class Sample(Section):
    pairs: int = setting(400, "Pairs to rate", "For an adaptive design, the pool to choose from.", ge=1, le=MOST_PAIRS)
    metric: str = setting(
        "",
        "Metric",
        "What answers are set against: iou, strength, sars_term, l0, l1, l2, dp, or a column of your own pairs. "
        "A single decision has area and confidence. Blank is the question's usual one.",
        max_length=60,
    )
    balance: tuple[str, ...] = setting(
        ("model", "family", "metric"),
        "Spread evenly over",
        "With none ticked, the sample is a random one.",
        choices={
            "model": "Models",
            "family": "Mutation families",
            "metric": "Bins of the metric",
            "confirmed": "Confirmed defects and other pairs",
        },
    )
    families: tuple[str, ...] = setting((), "Only these families", "None ticked is all of them.", choices=FAMILIES)
    verdicts: tuple[str, ...] = setting(
        (),
        "Only these verdicts",
        "None ticked is all of them.",
        choices={
            "confirmed": "Confirmed defects",
            "unconfirmed": "Unconfirmed defects",
            "consistent": "Consistent pairs",
        },
    )
    bins: int = setting(10, "Bins of the metric", ge=1, le=20)
    seed: int = setting(0, "Seed", "The same seed and settings give the same sample.", ge=0, le=2**31 - 1)
    lowest: float | None = setting(None, "Lowest value of the metric", "Optional.")
    highest: float | None = setting(None, "Highest value of the metric", "Optional.")


class Task(Section):
    question: str = setting("same_decision", "Question", choices={q.name: q.title for q in QUESTIONS.values()})
    drawn_on: str = setting(
        "mutated",
        "Draw the mutated decision on",
        choices={"mutated": "The mutated image, as in the paper", "original": "The original, so that colours match"},
    )
    background: str = setting(
        "chequered",
        "Around a decision",
        choices=around.BACKGROUNDS,
    )
    explain_nested: bool = setting(
        True, "Teach what to answer when one decision lies inside the other", "In an example, and in the practice."
    )
    show_class: bool = setting(False, "Show the predicted class under the photograph")
    raters_per_pair: int = setting(3, "Raters for each pair", "Agreement needs two.", later=True, ge=1, le=100)
    exposure_ms: int = setting(0, "Display time, in milliseconds", "0 is for as long as raters like.", ge=0, le=60_000)
    block_size: int = setting(80, "Pairs in a block", "Checks come on top. A break follows each block.", ge=1, le=1_000)
    blocks_per_rater: int = setting(1, "Most blocks for one rater", later=True, ge=1, le=1_000)
    most_raters: int | None = setting(
        None, "Most raters", "Optional. Everyone who consents counts.", later=True, ge=1, le=MOST_ANSWERS
    )
    smallest_picture: int = setting(
        140, "Smallest picture, in CSS pixels", "140 lets phones in; 300 asks for a laptop.", ge=0, le=448
    )
    practice_trials: int = setting(6, "Practice trials", "With feedback. Raters get two tries.", ge=0, le=50)
    practice_mark: int = setting(80, "Pass mark for practice, in percent", ge=0, le=100)
    closing_questions: tuple[str, ...] = setting(
        ("What did you mainly rely on when you compared the pictures?",),
        "Closing questions",
        "One on each line, answered in free text. The draft has a page for questions with choices or numbers.",
        max_length=10,
    )

    @property
    def is_chequered(self) -> bool:
        return self.background == "chequered"

    @field_validator("exposure_ms")
    @classmethod
    def _a_frame_or_more(cls, exposure: int) -> int:
        if cause := _fault_in_exposure(exposure):
            raise ValueError(cause)
        return exposure

    @field_validator("closing_questions")
    @classmethod
    def _on_one_line_each(cls, questions: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(" ".join(question.split()) for question in questions if question)


class RatingScale(Section):
    points: int = setting(7, "Points", "From 3 to 11. Eleven run from 0 to 10, and fewer from 1.", ge=3, le=11)
    slider: bool = setting(False, "Use a slider from 0 to 100 instead")
    reversed: bool = setting(False, "Put alike, or good, at the low end", "The checks then expect it there.")


class Checks(Section):
    identical: int = setting(
        7, "Identical", "One picture on both sides, or the question's other plain case of Yes.", ge=0, le=100
    )
    disjoint: int = setting(
        7, "Disjoint", "Two regions that share nothing, or its other plain case of No.", ge=0, le=100
    )
    repeat: int = setting(6, "Swapped repeats", "An earlier pair. The answer is the earlier one.", ge=0, le=100)
    instructed: int = setting(0, "Instructed responses", "A line of text names the button to press.", ge=0, le=100)
    gold: int = setting(3, "Gold items", "The most of your own, if you set any.", ge=0, le=100)
    rule: str = setting(
        "recommended",
        "Exclusion rule",
        choices={
            "recommended": "Recommended: 75% of all checks, and half of each kind with a known answer",
            "paper": "The paper's: 95% of all checks",
            "mark": "A pass mark of your own",
            "off": "Exclude nobody",
        },
    )
    repeat_from: str = setting("clearest", "Repeat", choices={"clearest": "The clearest pairs", "any": "Any pairs"})
    pass_mark: int = setting(80, "Your pass mark, in percent", ge=0, le=100)
    fast_ms: int = setting(400, "Flag answers faster than, in milliseconds", ge=0, le=60_000)
    long_run: int = setting(25, "Flag this many equal answers in a row", ge=2, le=10_000)


class Adaptive(Section):
    enabled: bool = setting(False, "Spend answers where the threshold is uncertain")
    threshold: str = setting(
        "different",
        "Threshold to find",
        choices={
            "different": "different: score −0.75",
            "neutral": "neutral: score 0",
            "noticed": "noticed: score +0.5",
            "same": "same: score +0.75",
        },
    )
    width: float = setting(0.025, "Stop at this width of the 95% interval", "In the metric's units.", later=True, gt=0)
    most_answers: int = setting(2_500, "Or after this many answers", later=True, ge=1, le=MOST_ANSWERS)
    pilot_pairs: int = setting(100, "Pairs in the pilot", "Spread evenly, with all their raters.", ge=20, le=10_000)
    round_answers: int = setting(250, "Answers in each later round", "More lets more people in.", ge=1, le=100_000)


class Recruiting(Section):
    via: str = setting(
        "link",
        "Raters come through",
        choices={
            "link": "An open link",
            "invitations": "Personal invitations only",
            "prolific": "Prolific",
            "panel": "Another panel",
        },
    )
    completed_code: str = setting(
        "", "Code for a completed study", "Blank gives each rater their own.", later=True, pattern=CODE
    )
    return_code: str = setting(
        "", "Code for a return", "After failed practice, a withdrawal or a full study.", later=True, pattern=CODE
    )
    no_consent_code: str = setting("", "Code for no consent", "Blank is the return code.", later=True, pattern=CODE)
    device_code: str = setting("", "Code for an unfit device", "Blank is the return code.", later=True, pattern=CODE)
    screened_code: str = setting("", "Code for screening out", "Blank is the return code.", later=True, pattern=CODE)
    erase_ids_after: str = setting(
        "",
        "Erase panel ids after",
        "Optional. The study then closes, and pay lists name nobody, so pay first.",
        later=True,
        widget="date",
    )
    secured: bool = setting(False, "Accept only links that Prolific has signed", later=True)
    prolific_study: str = setting(
        "", "Prolific's study id", "Optional. Links from other studies are refused.", later=True, pattern=CODE
    )
    audience: str = setting(
        "", "Audience of signed links", "Blank accepts this study's link, with any query.", later=True, max_length=500
    )
    id_parameter: str = setting("id", "Parameter that holds the rater's id", later=True, pattern=r"^[\w.-]{1,40}$")
    completed_url: str = setting(
        "", "Address after completing", "{id} and {code} are filled in.", later=True, max_length=1_000
    )
    return_url: str = setting("", "Address after any other ending", "Optional.", later=True, max_length=1_000)

    @field_validator("completed_url", "return_url")
    @classmethod
    def _web_address(cls, address: str) -> str:
        parts = urlsplit(address)
        if address and (parts.scheme not in ("http", "https") or not parts.hostname or re.search(r"\s", address)):
            raise ValueError("Give a whole address that starts with https:// or http://.")
        return address

    @field_validator("erase_ids_after")
    @classmethod
    def _a_day(cls, text: str) -> str:
        try:
            return text and date.fromisoformat(text).isoformat()
        except ValueError:
            raise ValueError(f"Write the day as year-month-day, such as 2030-01-31, not {text!r:.40}.") from None

    def ids_are_due(self, today: date) -> bool:
        return bool(self.erase_ids_after) and today.isoformat() > self.erase_ids_after

    @property
    def is_panel(self) -> bool:
        return self.via in ("prolific", "panel")


class Pay(Section):
    hourly_rate: float = setting(12.0, "Hourly rate", later=True, ge=0, le=1_000_000)
    currency: str = setting("USD", "Currency", later=True, max_length=8)
    fee_percent: float = setting(0.0, "The panel's fee, in percent", later=True, ge=0, le=1_000)
    block_bonus: float = setting(0.0, "Bonus for each block after the first", later=True, ge=0, le=1_000_000)
    seconds_per_trial: float = setting(
        5.0, "Seconds for one trial", "Your guess. The live page measures it.", later=True, gt=0, le=3_600
    )


class Registration(Section):
    hypotheses: str = setting(
        "",
        "Hypotheses",
        "Optional. What you expect, and any analysis beyond the report's.",
        max_length=20_000,
        widget="paragraphs",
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
            if cause := _fault_in_exposure(condition.exposure_ms or 0):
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


def _fault_in_exposure(exposure: int) -> str:
    is_seconds = 0 < exposure < SHORTEST_EXPOSURE_MS
    return (
        f"That is under one frame of a screen. For {exposure} seconds, write {1000 * exposure}." if is_seconds else ""
    )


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
