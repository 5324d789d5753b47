"""This module writes numbers and lists in sentences."""

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, as in "3 pairs". `noun` marks where its plural ending goes: "pair{s}"."""
    ending = "" if count == 1 else "s"
    return f"{count:,} {noun.format(s=ending)}"


def joined(parts: Sequence[str]) -> str:
    """Join one or more parts as a sentence lists them: "a, b and c"."""
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
