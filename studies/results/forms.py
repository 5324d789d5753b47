"""These forms upload a ratings file and say how to read it."""

from typing import Any

from django import forms
from django.contrib.auth.models import User

from oracle.core.explanation import METHODS, RECIPES, REFERENCES
from oracle.core.readers.limits import MAX_FILE_BYTES, gigabytes
from oracle.platform.fields import UPLOAD_LIMITS, name_field, name_or_stem
from studies.models import RatingSet
from studies.results.rating_sets import create_rating_set


def _column(hint: str) -> forms.CharField:
    return forms.CharField(max_length=200, required=False, help_text=hint)


def _choice(blank: str, choices: dict[str, str], hint: str = "") -> forms.ChoiceField:
    return forms.ChoiceField(choices={"": blank} | choices, required=False, help_text=hint)


class ReadingForm(forms.Form):
    """This form says how to read a ratings file. Its fields are named like the flags of `sightjury report`."""

    metric = _column("A numeric column to set the answers against, such as iou. Blank gives agreement alone.")
    categories = forms.CharField(
        max_length=5_000,
        required=False,
        help_text="Every label that raters could choose, lowest first, with commas between.",
    )
    layout = _choice(
        "Tell from the file",
        {
            "long": "long: a row for each rating",
            "wide": "wide: a column for each rater",
            "counts": "counts: a column for each label",
        },
    )
    repeats = _choice(
        "Refuse", {"first": "first", "last": "last", "keep": "keep both"}, "Where a rater gives one item two labels."
    )
    item = _column("The column that names items, if it is not called item or task.")
    rater = _column("The column that names raters, if it is not called rater or worker.")
    label = _column("The column, MTurk answer or Label Studio field that holds the labels.")
    truth = _column("A column of right answers. The report is then of accuracy.")
    by = _column("Columns to split by, besides model and family, with commas between.")
    compare = _column("A column with two conditions to test against each other.")
    recipe = _choice(
        "Not known", {name: name for name in RECIPES}, "How the masks were made. A saved calibration needs it."
    )
    method = _choice("The recipe's default", METHODS)
    reference = _choice("The default", {name: text.capitalize() for name, text in REFERENCES.items()})
    layers = forms.CharField(max_length=1_000, required=False, help_text="If the run named its inner layers.")

    def options(self) -> dict[str, Any]:
        data = self.cleaned_data
        lists = {
            name: [part.strip() for part in data[name].split(",") if part.strip()] for name in ("categories", "by")
        }
        return {name: data[name] for name in ReadingForm.base_fields} | lists

    def details(self) -> list[forms.BoundField]:
        return [self[name] for name in ReadingForm.base_fields if name != "metric"]

    @staticmethod
    def initial_from(options: dict[str, Any]) -> dict[str, Any]:
        return {name: ", ".join(value) if isinstance(value, list) else value for name, value in options.items()}


class RatingSetForm(ReadingForm):
    file = forms.FileField(
        label="Ratings",
        widget=forms.FileInput(UPLOAD_LIMITS | {"data-most-bytes": MAX_FILE_BYTES}),
        help_text=f"CSV, TSV, xlsx, MTurk results or Label Studio JSON. Up to {gigabytes(MAX_FILE_BYTES)}.",
    )
    name = name_field("named after the file")

    def save(self, user: User | None) -> RatingSet:
        file = self.cleaned_data["file"]
        return create_rating_set(
            name=name_or_stem(self.cleaned_data, file), file=file, options=self.options(), user=user
        )
