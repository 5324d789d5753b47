"""These forms upload image sets and feature tables."""

from pathlib import PurePath
from typing import Any

from django.contrib.auth.models import User

from oracle.core.readers.image_reading import PIXEL_ORDERS, ImageReading
from oracle.core.readers.limits import MAX_IMAGES, MAX_UPLOAD_BYTES, MAX_UPLOAD_FILES, gigabytes
from oracle.inputs.feature_tables import create_table
from oracle.inputs.image_sets import create_dataset
from oracle.models import Dataset, FeatureTable
from oracle.platform.fields import (
    ManyFilesField,
    ManyFilesInput,
    errors_beside,
    file_field,
    name_field,
    name_or_stem,
)
from oracle.platform.naming import unused_name
from oracle.platform.rereading import (
    ListField,
    OptionsForm,
    choice_field,
    decimal_field,
    encoding_field,
    errors_in_form_words,
    text_field,
)


class ImageReadingForm(OptionsForm):
    labels_from = text_field("Where sources disagree: folders, tables, none, or the name of one table.")
    label_column = text_field("The table's column, or the npz array, that holds the labels.")
    class_level = text_field("Which of several nested folders is the class: 1 is the outermost. Or all.")
    pixel_order = choice_field(
        "Tell from the pixels",
        {name: f"{name}: {text}" for name, text in PIXEL_ORDERS.items()},
        "Of flat rows of colour pixels.",
    )
    pixel_range = text_field("The values of black and white, such as 0,4095. Blank tells them from the data.")
    encoding = encoding_field()

    def clean(self) -> dict[str, Any]:
        with errors_beside(self, None), errors_in_form_words():
            ImageReading.of(self.cleaned_data)
        return self.cleaned_data


class DatasetForm(ImageReadingForm):
    upload_fields = ("uploads", "name")

    uploads = ManyFilesField(
        label="Photographs, or an archive of them",
        widget=ManyFilesInput(),
        allow_empty_file=True,  # an empty file is skipped and listed later, like any unreadable file
        error_messages={"required": "Choose at least one file."},
        help_text=(
            f"Up to {MAX_UPLOAD_FILES:,} files and {gigabytes(MAX_UPLOAD_BYTES)} at once. "
            f"A zip or tar can hold up to {MAX_IMAGES:,} images."
        ),
    )
    name = name_field("named after the files")

    def save(self, user: User | None) -> Dataset:
        files = self.cleaned_data["uploads"]
        fallback = PurePath(files[0].name).stem[:90] + (f" and {len(files) - 1:,} more" if len(files) > 1 else "")
        return create_dataset(
            name=self.cleaned_data["name"] or unused_name(Dataset.objects, fallback),
            files=files,
            user=user,
            options=self.options(),
        )


class TableReadingForm(OptionsForm):
    label = text_field("The label column. Blank is label, class or target.")
    group = text_field("The column to group by. Blank is group, or else the label.")
    fixed = ListField("Features that may not change, with commas between.")
    columns = ListField("The features, with commas between. Blank is every numeric column but indices and ids.")
    ignore = ListField("Columns to leave out, with commas between.")
    decimal = decimal_field()
    encoding = encoding_field()


class TableForm(TableReadingForm):
    upload_fields = ("file", "name", "ranges")

    file = file_field("Table", "CSV, TSV or xlsx: one row for each input, numeric features, and a label.")
    name = name_field("named after the file")
    ranges = file_field(
        "Ranges",
        "Optional: feature, low, high and perhaps fixed. Otherwise a range is what the table shows.",
        required=False,
    )

    def save(self, user: User | None) -> FeatureTable:
        given = self.cleaned_data
        return create_table(
            name=name_or_stem(given, given["file"], FeatureTable),
            files=[given["file"], *filter(None, [given["ranges"]])],
            user=user,
            **self.options(),
        )
