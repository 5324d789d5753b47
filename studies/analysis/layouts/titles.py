"""This module says what the titles of a wide table's columns, and the names of its rows, suggest about them."""

import re
from collections import Counter
from collections.abc import Sequence

from oracle.core.readers.column_kinds import FILE_NAME, is_id_title, is_index_title
from oracle.core.readers.tables import column_key
from studies.analysis.layouts import ITEM_TITLES, RATER_TITLES, REMARK_TITLES

RATER_WORDS = (
    "rater|coder|judge|worker|annotator|reviewer|reader|observer|expert|label+er|grader|participant|respondent"
)
RATER_NAME = re.compile(
    rf"(?i)(({RATER_WORDS}|user|person|obs|ann)[\W_]*(\d+|[a-z])|({RATER_WORDS})[\W_].+|r[\W_]?\d+)"
)
ITEM_NAME = re.compile(r"(?i)(item|im(g|age)|pic(ture)?|photo|stim(ulus)?|pair|unit|task|trial|q(uestion)?)[\W_]*\d.*")
# A subject is an item in medicine and a rater in psychology, so that title does not say which way a table lies.
ITEM_COLUMNS = (
    *(title for title in ITEM_TITLES if title != "subject"),
    "unit",
    "image",
    "image_id",
    "file",
    "filename",
)
RATER_COLUMNS = (
    *RATER_TITLES,
    *(f"{word}{ending}" for word in RATER_WORDS.replace("+", "").split("|") for ending in ("", "_id")),
    "ResponseId",
    "prolific_pid",
    "email address",
)
# A title with one of these words may name a rater or a question, but more often does not.
DOUBTFUL_WORDS = re.compile(
    "final|consensus|majority|resolved|adjudicated|gold|truth|true|correct|actual|reference|target|class|category|"
    "pred|predicted|prediction|mean|median|avg|max|min|confidence|conf|match|same|site|sex|round|time|rt|comments?|notes?"
)
ABOUT_THE_RATER = re.compile("consent|gender|age|old|name|feedback|comments?")
SUMMARY_ROW = re.compile(r"(?i)((grand|column|overall) )?(totals?|sum|mean|average|median|sd|std|kappa|agreement):?")
KEY_ROW = re.compile(r"(?i)majority|consensus|gold|truth|answer key")
PLAIN_STEMS = ("", "q", "question", "v", "x", "var", "col", "column")  # these say nothing about what was asked
KINDS_BY_TITLE = {
    "remarks": f"({'|'.join(REMARK_TITLES)})s?",
    "a date or time": (
        "year|month|day|timestamp|datetime|(created|updated)at|duration|"
        "(start|end|recorded|completion|lastmodified)?(date|time)"
    ),
    "a metric": "iou|metric|sarsterm|strength|confidence|probability|similarity|distance|difficulty|weight|entropy",
    "a summary of the answers": (
        "(dis)?agree(ment|d)?|kappa|total|totals|sum|n|count|mean|average|avg|median|mode|sd|std|"
        "(majority|consensus|final|adjudicated)(vote|label|decision|answer)?"
    ),
    "the right answer": "(gold|truth|groundtruth|gt|true|correct|expected)(standard|label|class|answer)?",
    "a description of the row": "split|fold|batch|session|condition|group|family|email(address)?|username|age|gender",
}


def kind_of_title(title: str) -> str:
    """Return what a column holds if its title shows that this is not answers, or else a blank."""
    if title and is_index_title(title):
        return "an index"
    if re.search(r"\[(Score|Feedback)\]$|^(Points|Feedback) - |^Total (score|points)$", title):
        return "a quiz's marks"
    if is_id_title(title):
        return "an id"
    return next((kind for kind, titles in KINDS_BY_TITLE.items() if re.fullmatch(titles, column_key(title))), "")


def family_of(title: str) -> str:
    """Return what titles such as `Picture 1` and `Picture 2` have in common. A title with no number has no family."""
    if RATER_NAME.fullmatch(title):
        return "rater"
    if FILE_NAME.fullmatch(title):
        return "file"
    return f"#{re.sub(r'[0-9]+', '', column_key(title))}" if re.search("[0-9]", title) else ""


def families_of(titles: Sequence[str]) -> list[str]:
    """Return each title's family. Questions with one wording, or from one grid as in `Which? [a]`, form one too."""
    stems = [re.split(r" \[| - ", title)[0] for title in titles]
    uses = Counter(stems)
    return [
        f"={stem}" if stem and uses[stem] > 1 else family_of(title) for stem, title in zip(stems, titles, strict=True)
    ]
