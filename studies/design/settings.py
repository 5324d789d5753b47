"""This module lists a design's settings, section by section, with their defaults, limits and help texts."""

import re
from datetime import date
from urllib.parse import urlsplit

from pydantic import field_validator

from oracle.core.mutations import FAMILIES
from studies.design import around
from studies.design.questions import QUESTIONS, Question
from studies.design.sections import Section, setting

MOST_ANSWERS = Question.most_answers
MOST_PAIRS = 100_000
SHORTEST_EXPOSURE_MS = 16
CODE = r"^[\w-]{0,40}$"
CODE_SETTINGS = ("completed_code", "return_code", "no_consent_code", "device_code", "screened_code")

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
        if cause := fault_in_exposure(exposure):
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
    secured: bool = setting(
        False, "Accept only links that Prolific has signed", "Only some workspaces can sign them.", later=True
    )
    prolific_study: str = setting(
        "",
        "Prolific's study id",
        "For a study that you made there by hand. Links from others are refused. Without a token, add a quota "
        "sample's child studies, with commas between.",
        later=True,
        max_length=5_000,
    )
    prolific_workspace: str = setting(
        "",
        "Prolific's workspace id",
        "Optional. Its balance is shown, and links signed for another are refused.",
        later=True,
        pattern=CODE,
    )
    prolific_project: str = setting(
        "", "Prolific's project id", "Where to draft the study. Blank is your oldest.", later=True, pattern=CODE
    )
    prolific_filter_set: str = setting(
        "", "Prolific's filter set id", "Who may take part. Blank is everyone.", later=True, pattern=CODE
    )
    most_at_once: int = setting(
        100, "Most people at work at once", "Prolific holds the others back.", later=True, ge=1, le=10_000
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

    @field_validator("prolific_study")
    @classmethod
    def _study_ids(cls, text: str) -> str:
        ids = re.findall(r"[^\s,;]+", text)
        if not all(re.fullmatch(CODE, each) for each in ids):
            raise ValueError("Give the id alone: up to 40 letters, digits and hyphens. Put commas between several.")
        return ", ".join(ids)

    @property
    def prolific_studies(self) -> list[str]:
        """Return Prolific's id for the study, followed by those of its child studies."""
        return self.prolific_study.split(", ") if self.prolific_study else []

    def ids_are_due(self, today: date) -> bool:
        return bool(self.erase_ids_after) and today.isoformat() > self.erase_ids_after

    @property
    def is_panel(self) -> bool:
        return self.via in ("prolific", "panel")


class Pay(Section):
    hourly_rate: float = setting(12.0, "Hourly rate", later=True, ge=0, le=1_000_000)
    currency: str = setting("USD", "Currency", "For Prolific, your workspace's: GBP or USD.", later=True, max_length=8)
    fee_percent: float = setting(
        0.0,
        "The panel's fee, in percent",
        "For Prolific, 0 stands for its standard 42.8. Academics pay 33.3.",
        later=True,
        ge=0,
        le=1_000,
    )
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


def fault_in_exposure(exposure: int) -> str:
    is_seconds = 0 < exposure < SHORTEST_EXPOSURE_MS
    return (
        f"That is under one frame of a screen. For {exposure} seconds, write {1000 * exposure}." if is_seconds else ""
    )
