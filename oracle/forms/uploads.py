from pathlib import PurePath

from django import forms
from django.contrib.auth.models import User

from oracle.core.limits import MAX_IMAGES, MAX_UPLOAD_BYTES, MAX_UPLOAD_FILES, gigabytes
from oracle.datasets import create_dataset
from oracle.forms.fields import UPLOAD_LIMITS, ManyFilesField, ManyFilesInput, name_field, name_or_stem
from oracle.models import Dataset, Run
from oracle.run_import import import_run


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

    def save(self, user: User | None) -> Dataset:
        files = self.cleaned_data["uploads"]
        fallback = PurePath(files[0].name).stem[:90] + (f" and {len(files) - 1:,} more" if len(files) > 1 else "")
        return create_dataset(name=self.cleaned_data["name"] or fallback, files=files, user=user)


class RunImportForm(forms.Form):
    archive = forms.FileField(
        label="Zip of the run's folder",
        widget=forms.FileInput({**UPLOAD_LIMITS, "accept": ".zip"}),
        help_text=f"The folder that holds pairs.csv and run.json. Up to {gigabytes(MAX_UPLOAD_BYTES)}.",
    )
    name = name_field("named after the zip")

    main_field = "archive"

    def save(self, user: User | None) -> Run:
        archive = self.cleaned_data["archive"]
        return import_run(name=name_or_stem(self.cleaned_data, archive), archive=archive, user=user)
