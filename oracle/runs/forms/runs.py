from typing import Any

from django import forms
from django.contrib.auth.models import User

from oracle.core.explanation import METHODS, RECIPES, REFERENCES, choose_explanation
from oracle.core.model_spec import PRETRAINED
from oracle.core.mutations import BUILT_IN_FAMILIES, MUTATIONS, NO_GRADIENTS
from oracle.core.readers.limits import MAX_PAIRS, MAX_UPLOAD_BYTES, gigabytes
from oracle.core.runs.quota import Quota, parse_bins
from oracle.core.runs.settings import MAX_CONTROL_IMAGES, MAX_HUNT_TRIES, PAPER_THRESHOLD, RunSettings
from oracle.inputs.forms.models import architecture_name
from oracle.models import Job, Run, StoredModel
from oracle.platform.fields import (
    UPLOAD_LIMITS,
    DatasetField,
    ProjectChoiceField,
    errors_beside,
    name_field,
    name_or_stem,
    precision_field,
    seed_field,
)
from oracle.runs.calibrations import saved_as
from oracle.runs.forms.calibrations import ONE_THRESHOLD, CalibrationField
from oracle.runs.run_import import import_run
from oracle.runs.start import start_run

OTHER, STORED = "other", "stored:"
SET_BY_A_CALIBRATION = ("threshold", "method", "recipe", "reference")
MUTATION_CHOICES = [
    (title, [(name, each.title) for name, each in MUTATIONS.items() if each.family == family])
    for family, title in BUILT_IN_FAMILIES.items()
]


def _model_choices() -> list[Any]:
    own = [
        (f"{STORED}{model.pk}", model.name)
        for model in StoredModel.objects.filter(job__state=Job.State.DONE, table=None)
    ]
    pretrained = [*PRETRAINED.items(), (OTHER, "Another timm, torchvision or Hugging Face model…")]
    return [("Pretrained on ImageNet", pretrained), *([("Your models", own)] if own else [])]


class RunForm(forms.Form):
    dataset = DatasetField(label="Images", empty_label=None)
    model = ProjectChoiceField(choices=_model_choices, help_text="Pretrained weights are downloaded on first use.")
    other_model = forms.CharField(
        label="Model name",
        max_length=100,
        required=False,
        validators=[architecture_name],
        help_text="Such as efficientnet_b0.ra_in1k, torchvision/resnet34 or google/vit-base-patch16-224.",
    )
    mutations = forms.MultipleChoiceField(
        choices=MUTATION_CHOICES,
        initial=[name for name, each in MUTATIONS.items() if each.is_default and (not each.slow or each.preselected)],
        widget=forms.CheckboxSelectMultiple,
        error_messages={"required": "Choose at least one mutation."},
        help_text="Style transfer, BIM, PGD, C&W and steering each take ten or more times as long as the others. "
        "Steering makes low IoUs for a study, and its pairs enter no defect rate.",
    )
    pairs = forms.IntegerField(
        label="Number of pairs",
        required=False,
        min_value=1,
        max_value=MAX_PAIRS,
        help_text="Left blank, one for each image and mutation.",
    )
    name = name_field("named after the model and the images")

    recipe = forms.ChoiceField(
        label="Mask recipe",
        required=False,
        choices=[("", "Automatic"), *((name, f"{name}: {what}") for name, what in RECIPES.items())],
        help_text="Automatic is the calibration's, or else regions. "
        "A threshold, attribution or reference of your own makes it paper.",
    )
    method = forms.ChoiceField(label="Attribution", required=False, choices=[("", "Automatic"), *METHODS.items()])
    reference = forms.ChoiceField(
        required=False, choices=[("", "Automatic"), *((name, what.capitalize()) for name, what in REFERENCES.items())]
    )
    layers = forms.CharField(
        label="Inner layers",
        required=False,
        max_length=1_000,
        help_text="Such as layer2, layer3. Left blank, they are found in the model.",
    )
    threshold = forms.FloatField(
        label="IoU threshold",
        required=False,
        min_value=0,
        max_value=1,
        help_text="A pair that keeps its label with a lower IoU is a hidden defect. "
        "Left blank, the calibration's or else the recipe's.",
    )
    calibration = CalibrationField(help_text="It sets the threshold, and the masks that the threshold belongs to.")
    controls = forms.IntegerField(
        label="Images to check masks on",
        required=False,
        min_value=0,
        max_value=MAX_CONTROL_IMAGES,
        help_text="Left blank, 8 to 100, by the size of the run.",
    )
    precision = precision_field()

    weakest = forms.FloatField(label="Weakest strength", initial=0, min_value=0, max_value=1)
    strongest = forms.FloatField(label="Strongest strength", initial=1, min_value=0, max_value=1)
    styles = DatasetField(label="Style images", required=False, empty_label="The built-in styles")
    seed = seed_field()
    hunt = forms.IntegerField(
        label="Hunt: tries for each pair",
        required=False,
        min_value=0,
        max_value=MAX_HUNT_TRIES,
        help_text="Keeps the same-label try with the lowest IoU. Hunted pairs give no defect rate.",
    )
    quota = forms.IntegerField(
        label="Quota: pairs in each set",
        required=False,
        min_value=1,
        max_value=MAX_PAIRS,
        help_text="Stops once every set is full, or at the number of pairs above.",
    )
    bins = forms.CharField(
        label="Quota: IoU bins",
        required=False,
        help_text="Such as 0-0.2, 0.8-1. Left blank, the sets are same-label and changed-label pairs.",
    )

    @staticmethod
    def initial_like(run: Run) -> dict[str, Any]:
        """Return the initial values that would make the same pairs as `run`."""
        settings, quota = run.settings, run.settings.quota
        model = f"{STORED}{run.stored_model_id}" if run.stored_model_id else run.model
        is_other = not run.stored_model_id and model not in PRETRAINED
        calibration = saved_as(settings.calibration)
        is_implied = calibration or settings.threshold == settings.explanation.recipe_definition.threshold
        return {
            **settings.as_json(),
            **vars(settings.explanation),
            "layers": "",  # another model has other layers
            "calibration": calibration and calibration.pk,
            "threshold": None if is_implied else settings.threshold,  # a blank follows the calibration or the recipe
            "dataset": run.dataset_id,
            "styles": run.styles_id,
            "model": OTHER if is_other else model,
            "other_model": model if is_other else "",
            "weakest": settings.strength[0],
            "strongest": settings.strength[1],
            "hunt": settings.hunt or None,
            "quota": quota and quota.each,
            "bins": ", ".join(f"{low:g}-{high:g}" for low, high in quota.bins) if quota else "",
        }

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        replaced = self._give_way_to_calibration(data) if data.get("calibration") else ""
        if not self.errors:
            self._check_together(data)
        if not self.errors:
            calibration = data["calibration"].threshold if data["calibration"] else None
            with errors_beside(self, "layers"):
                explanation, notice = choose_explanation(
                    **{name: data[name] for name in ("method", "recipe", "reference", "layers")},
                    has_threshold=data["threshold"] is not None,
                    calibrated=calibration and calibration.explanation,
                )
                self.notice = notice or replaced
        if not self.errors:
            self.settings = RunSettings(
                mutations=tuple(name for name in MUTATIONS if name in data["mutations"]),
                pairs=data["pairs"],
                seed=data["seed"],
                explanation=explanation,
                strength=(data["weakest"], data["strongest"]),
                hunt=data["hunt"] or 0,
                quota=Quota(data["quota"], data["bins"]) if data["quota"] else None,
                controls=data["controls"],
                precision=data["precision"],
            ).judged_by(calibration, data["threshold"])
            with errors_beside(self, "calibration"):
                self.settings.require_calibration_to_fit()
        return data

    def save(self, user: User | None) -> Run:
        given, model = self.cleaned_data, self.chosen_model
        name = given["name"]
        run = start_run(
            name=name, dataset=given["dataset"], model=model, settings=self.settings, styles=given["styles"], user=user
        )
        run.notice = self.notice
        return run

    def _give_way_to_calibration(self, data: dict[str, Any]) -> str:
        """Blank what the form filled in and the user left alone. Return a notice if that changes the masks."""
        untouched = [name for name in SET_BY_A_CALIBRATION if name in self.initial and name not in self.changed_data]
        data |= dict.fromkeys(untouched)
        masks = data["calibration"].threshold.explanation
        if any(self.initial[name] != getattr(masks, name) for name in untouched if name != "threshold"):
            return f"The masks are those of the calibration: {masks}."
        return ""

    def _check_together(self, data: dict[str, Any]) -> None:
        choice = data["model"]
        self.chosen_model: str | StoredModel = data["other_model"] if choice == OTHER else choice
        if choice.startswith(STORED):
            self.chosen_model = StoredModel.objects.get(pk=choice.removeprefix(STORED))
            ticked = [MUTATIONS[name] for name in data["mutations"]]  # an error takes the field out of `data`
            unfit = [each.title for each in ticked if each.needs_colour]
            if unfit and self.chosen_model.is_grey:
                self.add_error("mutations", f"This model takes grey images. Untick: {', '.join(unfit)}.")
            attacks = [each.title for each in ticked if each.needs_gradients]
            if attacks and self.chosen_model.is_black_box:
                self.add_error("mutations", f"{NO_GRADIENTS}. Untick: {', '.join(attacks)}.")
        if not self.chosen_model:
            self.add_error("other_model", "Give the model's name.")
        if data["calibration"] and data["threshold"] not in (
            None,
            PAPER_THRESHOLD,
            data["calibration"].threshold.value,
        ):
            self.add_error("threshold", ONE_THRESHOLD)
        if data["calibration"] and data["calibration"].threshold.explanation.is_own:
            self.add_error("calibration", "Its masks come from a custom attribution, which the site cannot run.")
        if data["weakest"] > data["strongest"]:
            self.add_error("strongest", "This may not lie under the weakest strength.")
        if data["quota"] and not data["pairs"]:
            self.add_error("pairs", "A quota may never fill, so give the most pairs to make.")
        if data["bins"] and not data["quota"]:
            self.add_error("quota", "Give the number of pairs for each bin.")
        with errors_beside(self, "bins"):
            data["bins"] = parse_bins(data["bins"])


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
        return import_run(name=name_or_stem(self.cleaned_data, archive, Run), archive=archive, user=user)
