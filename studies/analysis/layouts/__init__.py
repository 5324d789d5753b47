"""This package converts each layout of a ratings file to a long table, with one row for each rating."""

ITEM_TITLES = ("item", "item_id", "task", "task_id", "pair", "subject")
RATER_TITLES = ("rater", "rater_id", "worker", "worker_id", "annotator", "performer", "participant", "subj")
LABEL_TITLES = ("label", "answer", "rating", "response", "choice")
REMARK_TITLES = ("remark", "note", "comment")
LONG = ["item", "rater", "label"]
