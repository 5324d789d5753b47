"""This module scores a rater's hidden checks, and defines the rule that excludes raters by them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from studies.design.settings import Checks

FAST_SHARE = 0.1


class Kind(StrEnum):
    """A kind says what a trial shows: a real pair, one of the hidden checks, or a practice pair."""

    PAIR = "pair"
    IDENTICAL = "identical"  # one picture on both sides; the answer is Yes
    DISJOINT = "disjoint"  # two regions that share nothing, or two unrelated images; the answer is No
    REPEAT = "repeat"  # an earlier pair with its sides swapped; the answer is the earlier one
    INSTRUCTED = "instructed"  # a line of text names the answer
    OBVIOUS = "obvious"  # where raters pick a side, a blatant change stands in for identical and disjoint
    ALIKE = "alike"  # one picture and a slightly changed copy of it, used in practice
    NESTED = "nested"  # a decision and a small part of it, used in practice; the answer is No
    GOOD = "good"  # a decision that shows the middle of the image as well as a real mask
    POOR = "poor"  # a decision that shows only a scrap in a corner
    LOPSIDED = "lopsided"  # a good decision beside a poor one
    INSET = "inset"  # a photograph shrunk into a corner, where the marks must then lie
    GOLD = "gold"  # a real item whose answer the researcher gave


# What the methods paragraph calls each hidden check.
CHECK_NAMES = {
    Kind.IDENTICAL: "identical picture{s}",
    Kind.DISJOINT: "plainly different picture{s}",
    Kind.OBVIOUS: "blatant alteration{s}",
    Kind.GOOD: "plainly good decision{s}",
    Kind.POOR: "plainly poor decision{s}",
    Kind.LOPSIDED: "plainly unequal comparison{s}",
    Kind.INSET: "photograph{s} shrunk into a corner",
    Kind.GOLD: "item{s} whose answer we had set",
    Kind.REPEAT: "repeat{s} with the sides swapped",
    Kind.INSTRUCTED: "instructed response{s}",
}
CHECKS = tuple(CHECK_NAMES)
REAL = (Kind.PAIR, Kind.REPEAT, Kind.GOLD)  # the kinds whose pictures are not constructed
ANSWERED_NO = (Kind.DISJOINT, Kind.NESTED, Kind.POOR)
KNOWN_ANSWER = tuple(kind for kind in CHECKS if kind not in (Kind.REPEAT, Kind.INSTRUCTED, Kind.GOLD))


@dataclass(frozen=True)
class CheckScore:
    passed: int = 0
    seen: int = 0

    def __add__(self, other: "CheckScore") -> "CheckScore":
        return CheckScore(self.passed + other.passed, self.seen + other.seen)

    @property
    def share(self) -> float | None:
        return self.passed / self.seen if self.seen else None

    def is_under(self, mark: int, *, to_come: int = 0) -> bool:
        """Tell whether the share passed is under `mark` percent, even if all checks still `to_come` are passed."""
        return 100 * (self.passed + to_come) < mark * (self.seen + to_come)


@dataclass(frozen=True)
class ExclusionRule:
    """An exclusion rule holds the pass marks that a rater's checks must reach."""

    mark: int  # the percentage of all checks to pass
    kind_mark: int = 0  # the percentage to pass in each known-answer kind; no constant answer reaches it in all
    waits: bool = True  # whether, between blocks, the checks of later blocks may still save the rater
    slips: int = 0  # the number of failures that `mark` always allows, however few the checks

    @classmethod
    def of(cls, checks: "Checks") -> Self:
        if checks.rule == "recommended":
            return cls(75, 50, waits=False, slips=1)
        return cls({"paper": 95, "mark": checks.pass_mark, "off": 0}[checks.rule])

    def excludes(self, scores: Mapping[Kind, CheckScore], to_come: Mapping[Kind, int] | None = None) -> bool:
        coming, total = to_come or {}, sum(scores.values(), CheckScore())
        is_low = total.seen - total.passed > self.slips and total.is_under(self.mark, to_come=sum(coming.values()))
        return is_low or any(
            scores[kind].is_under(self.kind_mark, to_come=coming.get(kind, 0))
            for kind in KNOWN_ANSWER
            if kind in scores
        )


@dataclass(frozen=True)
class Conduct:
    """A rater's conduct is a running count of how they have answered, apart from practice."""

    scores: Mapping[Kind, CheckScore] = field(default_factory=dict)
    answers: int = 0
    pairs: int = 0
    fast: int = 0
    last: str = ""
    run: int = 0
    longest_run: int = 0

    def after(self, kind: Kind, response: str, *, passed: bool | None, fast: bool) -> Self:
        """Return the conduct with one more answer counted. `passed` is None for a trial that is not scored."""
        scores = dict(self.scores)
        if passed is not None:
            scores[kind] = scores.get(kind, CheckScore()) + CheckScore(int(passed), 1)
        run = self.run + 1 if response == self.last else 1
        return replace(
            self,
            scores=scores,
            answers=self.answers + 1,
            pairs=self.pairs + (kind == Kind.PAIR),
            fast=self.fast + fast,
            last=response,
            run=run,
            longest_run=max(run, self.longest_run),
        )

    @property
    def score(self) -> CheckScore:
        return sum(self.scores.values(), CheckScore())

    def flags(self, checks: "Checks") -> list[str]:
        """Return the reasons to take a second look at this rater. A flag excludes nobody."""
        found = []
        if self.fast > 1 and self.fast > FAST_SHARE * self.answers:
            found.append(f"{self.fast} answers under {checks.fast_ms} ms")
        if self.longest_run >= checks.long_run:
            found.append(f"{self.longest_run} equal answers in a row")
        return found

    def as_json(self) -> dict[str, Any]:
        return vars(self) | {"scores": {kind.value: [each.passed, each.seen] for kind, each in self.scores.items()}}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        scores = {Kind(kind): CheckScore(*each) for kind, each in stored.get("scores", {}).items()}
        return replace(cls(**stored), scores=scores)
