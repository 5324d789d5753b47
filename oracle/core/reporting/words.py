"""This module writes numbers in sentences."""


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, as in "3 pairs". `noun` marks where its plural ending goes: "pair{s}"."""
    ending = "" if count == 1 else "s"
    return f"{count:,} {noun.format(s=ending)}"
