from django.contrib.auth.models import User

from oracle.core.readers.limits import MAX_UPLOAD_BYTES, MAX_UPLOAD_FILES, gigabytes
from oracle.platform.fields import ManyFilesField, ManyFilesInput, name_field, name_or_stem
from oracle.platform.rereading import ListField, OptionsForm, decimal_field, encoding_field, text_field
from studies.models import PairSet
from studies.setup.pair_sets import create_pair_set


class PairReadingForm(OptionsForm):
    ignore = ListField("Columns to leave out, with commas between.")
    decimal = decimal_field()
    encoding = encoding_field()
    pixel_range = text_field("The values of black and white, such as 0,4095. Blank tells them from the images.")


class PairSetForm(PairReadingForm):
    upload_fields = ("uploads", "name")

    uploads = ManyFilesField(
        label="The table and its images, or an archive of them",
        widget=ManyFilesInput(),
        allow_empty_file=True,
        error_messages={"required": "Choose at least one file."},
        help_text=f"Up to {MAX_UPLOAD_FILES:,} files and {gigabytes(MAX_UPLOAD_BYTES)} at once.",
    )
    name = name_field("named after the files")

    def save(self, user: User | None) -> PairSet:
        files = self.cleaned_data["uploads"]
        table = next((file for file in files if file.name.lower().endswith((".csv", ".tsv", ".xlsx"))), files[0])
        return create_pair_set(
            name=name_or_stem(self.cleaned_data, table, PairSet), files=files, user=user, options=self.options()
        )
