"""This module recognises the columns that only name, number or date a table's rows."""

import re
from collections.abc import Sequence
from itertools import pairwise

INDEX_TITLE = re.compile(
    r"(?i)|unnamed[: _]*\d*(\.\d+)?|\.\.\.\d+|#|_?(index|idx|level_0|row[ _.]?(id|names?|n(o|um|umber))?)"
)
ID_TITLE = re.compile(r"(?i:(.*[\W_])?(id|uu?id|guid|identifier))|.*[a-z](Id|ID)|(?i:id[\W_].*|no\.|nr\.?|s\.? ?no\.?)")
LIKELY_ID = re.compile(
    r"(?i)(user|customer|image|sample|record|item)id|(patient|subject|case)(id)?|no|obs|key|seqn?|"
    r"(serial|sample|record|row|case)[ _.].*(no\.?|number)"
)
TIME = r"\d{1,2}:\d\d(:\d\d([.,]\d+)?)?( ?[ap]\.?m\.?)?( ?(Z|UTC|GMT|[A-Z]{3,4})?([-+]\d\d?(:?\d\d)?)?)"
DATE = r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}"
MOMENT = re.compile(rf"(?i)({DATE})([T, ]+{TIME})?|{TIME}|[a-z]{{3}} [a-z]{{3}} \d\d? {TIME} \d{{4}}")
FILE_NAME = re.compile(r"(?i).+\.(jpe?g|png|webp|gif|bmp|tiff?|avif|ppm|pgm|jp2|dcm|wav|mp[34])(\?.*)?|\w+://.+")


def is_index_title(title: str) -> bool:
    """Tell whether a title is what pandas, R or a spreadsheet gives to row numbers. A blank title is one."""
    return bool(INDEX_TITLE.fullmatch(title))


def is_id_title(title: str) -> bool:
    return bool(ID_TITLE.fullmatch(title))


def counts_rows(texts: Sequence[str], fewest: int = 3) -> bool:
    """Tell whether at least `fewest` cells go up by one from row to row."""
    return (
        len(texts) >= fewest
        and all(text.isdecimal() and len(text) < 19 for text in texts)
        and all(int(after) - int(before) == 1 for before, after in pairwise(texts))
    )


def only_names_rows(title: str, cells: Sequence[str], *, is_first: bool) -> bool:
    """Tell whether a column is an index or an id, and so neither a feature nor a metric."""
    if is_index_title(title):
        return True
    distinct = set(cells)
    if not all(text.removesuffix(".0").isdecimal() for text in distinct if text[:1].isdecimal() and "-" not in text):
        return False
    if is_id_title(title):
        return not distinct <= {"0", "1"} or len(distinct) == len(cells)
    if len(distinct) < len(cells) or len(cells) < 3:
        return False
    is_from_r = is_first and title == "X" and all(text.isdecimal() for text in cells)  # read.csv's name for row names
    is_counting = is_first and cells[0] in ("0", "1") and counts_rows(cells, 10)
    return is_from_r or is_counting or bool(LIKELY_ID.fullmatch(title))


def are_moments(texts: Sequence[str]) -> bool:
    """Tell whether every cell that is not blank holds a date or a time, and at least one does."""
    return any(texts) and all(MOMENT.fullmatch(text) for text in texts if text)


def words_in(name: str) -> list[str]:
    """Return the words of a title or a name in lower case, as in `trainLabels` or `rater1_confidence`."""
    return re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
