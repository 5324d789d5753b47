from typing import Any

from django import forms

from oracle.models import SavedCalibration


class CalibrationField(forms.ModelChoiceField[SavedCalibration]):
    def __init__(self, queryset: Any = None, **options: Any) -> None:
        super().__init__(SavedCalibration.objects.all(), required=False, empty_label="None", **options)

    def label_from_instance(self, obj: SavedCalibration) -> str:
        found = obj.threshold
        return (
            f"{obj.name}: {found.value:.3f}, {found.explanation.recipe} recipe{', simulated raters' * found.simulated}"
        )


class ThresholdForm(forms.Form):
    calibration = CalibrationField(help_text="It has to come from masks that were made in the same way.")
    threshold = forms.FloatField(label="Or an uncalibrated threshold", min_value=0, max_value=1)


class CalibrationFileForm(forms.Form):
    file = forms.FileField(
        label="Add one from a file",
        widget=forms.FileInput({"accept": ".json"}),
        help_text="One that the calibrate command saved, or one from another site.",
    )
