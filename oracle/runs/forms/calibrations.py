from typing import Any

from django import forms
from django.contrib.auth.models import User

from oracle.core.runs.calibration import MOST_BYTES, CalibratedThreshold
from oracle.models import Run, SavedCalibration
from oracle.runs.calibrations import judge_run, save_calibration

ONE_THRESHOLD = "Give either a calibration or a threshold of your own."


class CalibrationField(forms.ModelChoiceField[SavedCalibration]):
    def __init__(self, queryset: Any = None, **options: Any) -> None:
        super().__init__(SavedCalibration.objects.all(), required=False, empty_label="None", **options)

    def label_from_instance(self, obj: SavedCalibration) -> str:
        found = obj.threshold
        simulated = ", simulated raters" if found.simulated else ""
        return f"{obj.name}: {found.value:.3f}, {found.explanation.recipe} recipe{simulated}"


class ThresholdForm(forms.Form):
    calibration = CalibrationField(help_text="It has to come from masks that were made in the same way.")
    threshold = forms.FloatField(label="Or an uncalibrated threshold", required=False, min_value=0, max_value=1)

    def __init__(self, *args: Any, run: Run, patience: float | None = None, **options: Any) -> None:
        super().__init__(*args, **options)
        self.run, self.patience = run, patience

    main_field = "calibration"

    def clean(self) -> dict[str, Any]:
        given = self.cleaned_data
        if not self.errors and (given["calibration"] is None) == (given["threshold"] is None):
            self.add_error("threshold", ONE_THRESHOLD)
        return given

    def save(self, user: User | None) -> Run:
        if chosen := self.cleaned_data["calibration"]:
            judge_run(self.run, chosen.threshold, patience=self.patience)
        else:
            judge_run(self.run, None, self.cleaned_data["threshold"], self.patience)
        return self.run


class CalibrationFileForm(forms.Form):
    file = forms.FileField(
        label="Add one from a file",
        widget=forms.FileInput({"accept": ".json"}),
        help_text="One that the calibrate command saved, or one from another site.",
    )

    main_field = "file"

    def save(self, user: User | None) -> SavedCalibration:
        file = self.cleaned_data["file"]
        return save_calibration(CalibratedThreshold.from_file(file.name, file.read(MOST_BYTES + 1)), user)
