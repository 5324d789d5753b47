"""These forms add a model, from uploaded weights or by training."""

from typing import Any

from django import forms
from django.contrib.auth.models import User
from django.core.validators import RegexValidator

from oracle.core.errors import InputError
from oracle.core.model_spec import (
    LARGEST_SIDE,
    SMALLEST_SIDE,
    TABLE_NETWORKS,
    TRAINABLE,
    ModelSpec,
    parse_channels,
    parse_class_names,
)
from oracle.inputs.stored_models import add_weights, fields_of, start_training
from oracle.models import Dataset, FeatureTable, StoredModel
from oracle.platform.fields import (
    UPLOAD_LIMITS,
    DatasetField,
    errors_beside,
    name_field,
    name_or_stem,
    precision_field,
    seed_field,
)
from oracle.platform.naming import unused_name
from oracle.platform.rereading import OptionsForm, choice_field, read_again, text_field

architecture_name = RegexValidator(
    r"^((hf-hub:)?\w[\w.-]*/)?\w[\w.-]*\Z",
    "Give a timm or torchvision name, such as resnet50, or a Hugging Face id. Python "
    "factories work on the command line only.",
)


class WeightsReadingForm(OptionsForm):
    architecture = forms.CharField(
        max_length=100,
        required=False,
        validators=[architecture_name],
        help_text="A timm or torchvision name, such as resnet50. Not needed for an ONNX file, a zip, or a model "
        "trained with Sightjury.",
    )
    classes = forms.CharField(
        label="Class names",
        required=False,
        widget=forms.Textarea({"rows": 4}),
        help_text="Optional. One on each line, in the order of the model's outputs.",
    )
    size = forms.IntegerField(
        label="Input size in pixels", required=False, min_value=SMALLEST_SIDE, max_value=LARGEST_SIDE
    )
    width = forms.IntegerField(
        required=False,
        min_value=SMALLEST_SIDE,
        max_value=LARGEST_SIDE,
        help_text="For an input that is not square. The input size is then its height.",
    )
    explain = text_field("For a multi-label model: the one label to test, by its name or its number from 0.")
    mean = forms.CharField(required=False, help_text="For pixels from 0 to 1, such as 0.485, 0.456, 0.406.")
    std = forms.CharField(label="Standard deviation", required=False, help_text="Such as 0.229, 0.224, 0.225.")
    channels = choice_field("Tell from the weights", {"1": "1: grey", "3": "3: colour"})
    weights_key = text_field("Which of a checkpoint's sets of weights to use, such as state_dict.")
    output = text_field("Which of several outputs holds the scores: its key, or its position from 0.")

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        for field, what in (("mean", "mean"), ("std", "standard deviation")):
            with errors_beside(self, field):
                data[field] = parse_channels(what, data.get(field, ""))
                ModelSpec(**{field: data[field]})
        if data.get("width") and not data.get("size"):
            self.add_error("size", "Give the height too.")
        if not self.errors:
            classes = parse_class_names(data["classes"])
            self.spec = ModelSpec(
                data["architecture"],
                None,
                data["size"],
                data["mean"],
                data["std"],
                classes,
                int(data["channels"] or 0) or None,
                data["output"],
                data["weights_key"],
                data["width"],
                data["explain"],
            )
        return data

    @classmethod
    def initial_for(cls, thing: StoredModel) -> dict[str, Any]:
        lists = {name: ", ".join(map(str, getattr(thing, name))) for name in ("mean", "std")}
        own = {"architecture": thing.architecture, "size": thing.size, "classes": "\n".join(thing.classes)}
        return super().initial_for(thing) | lists | own

    def apply(self, thing: StoredModel) -> None:
        read_again(thing, **fields_of(self.spec))


class WeightsForm(WeightsReadingForm):
    upload_fields = ("weights", "architecture", "name", "classes")

    weights = forms.FileField(
        widget=forms.FileInput(UPLOAD_LIMITS),
        help_text="A safetensors file, a PyTorch checkpoint, an ONNX file, or a zip of a folder that transformers "
        "saved. No code in it is run.",
    )
    name = name_field("named after the file")

    def save(self, user: User | None) -> StoredModel:
        weights = self.cleaned_data["weights"]
        return add_weights(
            name=name_or_stem(self.cleaned_data, weights, StoredModel), spec=self.spec, weights=weights, user=user
        )


class TrainingForm(forms.Form):
    dataset = DatasetField(
        Dataset.objects.filter(classes__gt=1),
        label="Labelled images",
        empty_label=None,
        help_text="A tenth is held out to measure the accuracy.",
    )
    architecture = forms.ChoiceField(
        label="Network",
        choices=list(TRAINABLE.items()),
        initial="lenet5",
        help_text="ResNet, VGG and MobileNet are slow without a GPU. The others suit a CPU.",
    )
    epochs = forms.IntegerField(initial=10, min_value=1, max_value=1_000)
    seed = seed_field()
    precision = precision_field()
    name = name_field("named after the network and the images")

    def save(self, user: User | None) -> StoredModel:
        given = self.cleaned_data
        fallback = f"{TRAINABLE[given['architecture']].split(' (')[0]} ({given['dataset']})"[:120]
        given["name"] = given["name"] or unused_name(StoredModel.objects, fallback)
        return start_training(**given, user=user)


class TableTrainingForm(forms.Form):
    architecture = forms.ChoiceField(label="Network", choices=TABLE_NETWORKS)
    epochs = forms.IntegerField(initial=30, min_value=1, max_value=1_000)
    seed = seed_field()
    precision = precision_field()

    def __init__(self, *args: Any, table: FeatureTable, **options: Any) -> None:
        super().__init__(*args, **options)
        self.table = table

    def save(self, user: User | None) -> StoredModel:
        if not self.table.summary:
            raise InputError(f"{self.table.name} has not been read yet.")
        name = unused_name(StoredModel.objects, f"{self.cleaned_data['architecture']} ({self.table.name})")
        return start_training(name=name, dataset=self.table, **self.cleaned_data, user=user)
