"""These forms upload image sets and feature tables."""

from pathlib import PurePath

from django import forms
from django.contrib.auth.models import User

from oracle.core.readers.limits import MAX_IMAGES, MAX_UPLOAD_BYTES, MAX_UPLOAD_FILES, gigabytes
from oracle.inputs.feature_tables import create_table
from oracle.inputs.image_sets import create_dataset
from oracle.models import Dataset, FeatureTable
from oracle.platform.fields import UPLOAD_LIMITS, ManyFilesField, ManyFilesInput, file_field, name_field, name_or_stem


class DatasetForm(forms.Form):
    uploads = ManyFilesField(
        label="Photographs, or an archive of them",
        widget=ManyFilesInput({**UPLOAD_LIMITS}),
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
        return create_dataset(name=self.cleaned_data["name"] or fallback, files=files, user=user)


class TableForm(forms.Form):
    file = file_field("Table", "CSV, TSV or xlsx: one row for each input, numeric features, and a label.")
    label = forms.CharField(
        label="Label column", max_length=200, required=False, help_text="Blank is label, class or target."
    )
    group = forms.CharField(
        label="Group column", max_length=200, required=False, help_text="Blank is group, or else the label."
    )
    fixed = forms.CharField(label="Features that may not change", required=False, help_text="With commas between.")
    name = name_field("named after the file")
    ranges = file_field(
        "Ranges",
        "Optional: feature, low, high and perhaps fixed. Otherwise a range is what the table shows.",
        required=False,
    )

    def save(self, user: User | None) -> FeatureTable:
        given = self.cleaned_data
        return create_table(
            name=name_or_stem(given, given["file"]),
            files=[given["file"], *filter(None, [given["ranges"]])],
            label=given["label"],
            group=given["group"],
            fixed=[part.strip() for part in given["fixed"].split(",") if part.strip()],
            user=user,
        )
