"""These forms upload a ratings file and say how to read it."""

from django import forms
from django.contrib.auth.models import User

from oracle.core.explanation import METHODS, RECIPES, REFERENCES
from oracle.core.readers.limits import MAX_FILE_BYTES, gigabytes
from oracle.platform.fields import UPLOAD_LIMITS, name_field, name_or_stem
from oracle.platform.rereading import ListField, OptionsForm, choice_field, decimal_field, encoding_field, text_field
from studies.models import RatingSet
from studies.results.rating_sets import create_rating_set


def _switch(hint: str) -> forms.BooleanField:
    return forms.BooleanField(required=False, help_text=hint)


class ReadingForm(OptionsForm):
    """This form says how to read a ratings file. Its fields are named like the flags of `sightjury report`."""

    metric = text_field("A numeric column to set the answers against, such as iou. Blank gives agreement alone.")
    categories = ListField("Every label that raters could choose, lowest first, with commas between.")
    scale = text_field("The lowest and the highest rating, as in 1:7 or 0:100, for ratings on a scale.")
    columns = ListField("The columns that hold answers, with commas between: titles, numbers, Q1:Q8 or Q*.")
    missing = ListField("Labels that stand for no answer, with commas between, such as None, -99.")
    layout = choice_field(
        "Tell from the file",
        {
            "long": "long: a row for each rating",
            "wide": "wide: a column for each rater",
            "counts": "counts: a column for each label",
        },
    )
    repeats = choice_field(
        "Refuse", {"first": "first", "last": "last", "keep": "keep both"}, "Where a rater gives one item two labels."
    )
    item = text_field("The column that names items, if it is not called item or task.")
    rater = text_field("The column that names raters, if it is not called rater or worker.")
    label = text_field("The column, MTurk answer or Label Studio field that holds the labels.")
    no_header = _switch("The first row holds ratings. Columns are then numbered from 1.")
    header = _switch("The first row holds titles, though it looks like ratings.")
    raters_in_rows = _switch("Each row is a rater, and each column an item.")
    raters_in_columns = _switch("Each row is an item, where that is unclear.")
    decimal = decimal_field()
    encoding = encoding_field()
    truth = text_field("A column of right answers. The report is then of accuracy.")
    by = ListField("Columns to split by, besides model and family, with commas between.")
    compare = text_field("A column with two conditions to test against each other.")
    recipe = choice_field(
        "Not known", {name: name for name in RECIPES}, "How the masks were made. A saved calibration needs it."
    )
    method = choice_field("The recipe's default", METHODS)
    reference = choice_field("The default", {name: text.capitalize() for name, text in REFERENCES.items()})
    layers = forms.CharField(max_length=1_000, required=False, help_text="If the run named its inner layers.")


class RatingSetForm(ReadingForm):
    upload_fields = ("file", "name")

    file = forms.FileField(
        label="Ratings",
        widget=forms.FileInput(UPLOAD_LIMITS | {"data-most-bytes": MAX_FILE_BYTES}),
        help_text=f"CSV, TSV, xlsx, or an export of MTurk, Label Studio, Qualtrics or Google Forms. "
        f"Up to {gigabytes(MAX_FILE_BYTES)}.",
    )
    name = name_field("named after the file")

    def details(self) -> list[forms.BoundField]:
        return [field for field in super().details() if field.name != "metric"]

    def save(self, user: User | None) -> RatingSet:
        file = self.cleaned_data["file"]
        return create_rating_set(
            name=name_or_stem(self.cleaned_data, file, RatingSet), file=file, options=self.options(), user=user
        )
