from django import forms

from oracle.core.limits import MAX_IMAGES, MAX_UPLOAD_BYTES, MAX_UPLOAD_FILES, gigabytes
from oracle.forms.fields import UPLOAD_LIMITS, ManyFilesField, ManyFilesInput, name_field


class DatasetForm(forms.Form):
    uploads = ManyFilesField(
        label="Photographs, or an archive of them",
        widget=ManyFilesInput({**UPLOAD_LIMITS}),
        allow_empty_file=True,  # it is named and skipped later, like any unreadable file
        error_messages={"required": "Choose at least one file."},
        help_text=(
            f"Up to {MAX_UPLOAD_FILES:,} files and {gigabytes(MAX_UPLOAD_BYTES)} at once. "
            f"A zip or tar can hold up to {MAX_IMAGES:,} images."
        ),
    )
    name = name_field("named after the files")


class RunImportForm(forms.Form):
    archive = forms.FileField(
        label="Zip of the run's folder",
        widget=forms.FileInput({**UPLOAD_LIMITS, "accept": ".zip"}),
        help_text=f"The folder that holds pairs.csv and run.json. Up to {gigabytes(MAX_UPLOAD_BYTES)}.",
    )
    name = name_field("named after the zip")
