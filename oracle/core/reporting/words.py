"""Numbers in sentences."""


def counted(count: int, noun: str) -> str:
    """`noun` marks where its plural ending goes, as in "pair{s}"."""
    ending = "" if count == 1 else "s"
    return f"{count:,} {noun.format(s=ending)}"
