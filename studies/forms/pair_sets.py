from django import forms

from oracle.core.limits import MAX_UPLOAD_BYTES, MAX_UPLOAD_FILES, gigabytes
from oracle.forms.fields import UPLOAD_LIMITS, ManyFilesField, ManyFilesInput, name_field


class PairSetForm(forms.Form):
    uploads = ManyFilesField(
        label="The table and its images, or an archive of them",
        widget=ManyFilesInput({**UPLOAD_LIMITS}),
        allow_empty_file=True,
        error_messages={"required": "Choose at least one file."},
        help_text=f"Up to {MAX_UPLOAD_FILES:,} files and {gigabytes(MAX_UPLOAD_BYTES)} at once.",
    )
    name = name_field("named after the files")
