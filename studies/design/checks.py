"""Answers, and what the hidden checks make of them."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from studies.design.task_sets import Kind


class Choice(StrEnum):
    NO = "no"
    NOT_SURE = "not_sure"
    YES = "yes"


def check_result(kind: Kind, choice: Choice, earlier: Choice | None) -> bool | None:
    """Whether a check was passed. None for an ordinary pair, and for a repeat whose original has no answer."""
    if kind == Kind.IDENTICAL:
        return choice == Choice.YES
    return choice == earlier if kind == Kind.REPEAT and earlier else None


@dataclass(frozen=True)
class CheckScore:
    passed: int
    seen: int

    @classmethod
    def of(cls, results: Iterable[bool | None]) -> "CheckScore":
        known = [result for result in results if result is not None]
        return cls(sum(known), len(known))

    @property
    def share(self) -> float | None:
        return self.passed / self.seen if self.seen else None

    def fails(self, pass_mark: int, *, to_come: int = 0) -> bool:
        """Against a mark in percent. Checks still `to_come` are taken as passed, so one early slip fails nobody."""
        return 100 * (self.passed + to_come) < pass_mark * (self.seen + to_come)
