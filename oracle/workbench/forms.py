"""These forms create a workbench, and start attack batches and experiments on it."""

from typing import Any

from django import forms
from django.contrib.auth.models import User

from oracle.core.errors import InputError
from oracle.core.model_spec import PRETRAINED, parse_class_names
from oracle.core.readers.limits import MAX_FILE_BYTES
from oracle.core.workbench.settings import (
    AXES,
    FEATURES,
    LARGEST_TREE_SIDE,
    MOST_ATTACKS,
    SEARCH_RANGES,
    SWEEPS,
    TREE_RANGES,
    WHITES,
    SearchSettings,
    TreeSettings,
)
from oracle.models import Bench, Experiment, Job, Launch, StoredModel
from oracle.platform.fields import UPLOAD_LIMITS, DatasetField, NumbersField, ProjectChoiceField, name_field, seed_field
from oracle.workbench.attack_batches import AMONG, random_images, start_batch
from oracle.workbench.benches import TreeFile, create_bench
from oracle.workbench.experiments import start_experiment

KINDS = {"tree": "Train a decision tree", "file": "Import a scikit-learn tree", "network": "Use a neural network"}
LARGE_IMAGES = {"population": 16, "iterations": 20}  # the usual search would take a quarter of an hour on a CPU


def _setting(
    defaults: type, name: str, label: str = "", hint: str = "", *, required: bool = True
) -> forms.IntegerField:
    low, high = (TREE_RANGES | SEARCH_RANGES)[name]
    return forms.IntegerField(
        label=label or None,
        help_text=hint,
        initial=getattr(defaults, name),
        min_value=low,
        max_value=high,
        required=required,
    )


def _networks() -> dict[str, str]:
    own = StoredModel.objects.filter(job__state=Job.State.DONE, table=None)
    return {f"stored:{model.pk}": model.name for model in own} | PRETRAINED


class BenchForm(forms.Form):
    dataset = DatasetField(label="Images", empty_label=None)
    kind = forms.ChoiceField(label="Model", choices=KINDS, required=False, widget=forms.RadioSelect)
    features = forms.ChoiceField(choices=FEATURES, initial="pca", help_text="HOG has no exact search.")
    components = _setting(TreeSettings, "components", "PCA components")
    depth = _setting(TreeSettings, "depth", hint="Blank is unlimited.", required=False)
    min_split = _setting(TreeSettings, "min_split", "Minimum split", "The fewest images that a node needs to be split.")
    max_features = _setting(
        TreeSettings, "max_features", "Maximum features", "Tried at each split. Blank is all.", required=False
    )
    side = _setting(
        TreeSettings,
        "side",
        "Side in pixels",
        "Blank keeps small images as they are, and makes others 32.",
        required=False,
    )
    seed = seed_field()
    file = forms.FileField(
        label="skops file",
        required=False,
        widget=forms.FileInput(UPLOAD_LIMITS | {"data-most-bytes": MAX_FILE_BYTES}),
        help_text="A DecisionTreeClassifier on pixels, alone or after scalers and PCA. Nothing in it is run.",
    )
    white = forms.ChoiceField(label="Its pixels run from", choices=WHITES, initial=1)
    width = forms.IntegerField(
        label="Image width", required=False, min_value=2, max_value=LARGEST_TREE_SIDE, help_text="Blank is square."
    )
    classes = forms.CharField(
        label="Class names",
        required=False,
        widget=forms.Textarea({"rows": 3}),
        help_text="Where the tree has numbers and the images have names: one on each line, in the tree's order.",
    )
    channels_first = forms.BooleanField(label="All red values come first, as in CIFAR's files", required=False)
    network = ProjectChoiceField(
        choices=_networks, required=False, help_text="Pretrained weights are downloaded on first use."
    )
    with_training_images = forms.BooleanField(
        label="Include the images that it was trained on",
        required=False,
        help_text="Otherwise a model that was trained here is tested on its held-out images only.",
    )
    name = name_field("named after the model and the images")

    def clean(self) -> None:
        given = self.cleaned_data
        given["kind"] = given.get("kind") or next((kind for kind in ("file", "network") if given.get(kind)), "tree")
        if not self.errors and given["kind"] != "tree" and not given[given["kind"]]:
            self.add_error(given["kind"], "Choose one.")
        if not self.errors and given["kind"] == "tree" and given["dataset"].classes < 2:
            self.add_error("dataset", "A tree needs images with labels in two or more classes.")

    def save(self, user: User | None) -> Bench:
        given = self.cleaned_data
        model: Any = given["network"]
        if given["kind"] == "tree":
            model = TreeSettings(**{name: given[name] for name in ("features", "seed", *TREE_RANGES)})
        elif given["kind"] == "file":
            model = TreeFile(
                given["file"],
                int(given["white"]),
                given["channels_first"],
                given["width"],
                parse_class_names(given["classes"]),
            )
        elif model not in PRETRAINED:
            model = StoredModel.objects.get(pk=model.removeprefix("stored:"))
        return create_bench(
            model=model, user=user, **{name: given[name] for name in ("name", "dataset", "with_training_images")}
        )


class SearchForm(forms.Form):
    population = _setting(SearchSettings, "population")
    iterations = _setting(SearchSettings, "iterations")
    pixels = _setting(SearchSettings, "pixels")
    attacks = _setting(SearchSettings, "attacks", "Attacks on each")
    seed = seed_field()
    stop_early = forms.BooleanField(label="Stop at the first success", required=False)

    def __init__(self, *args: Any, bench: Bench, **options: Any) -> None:
        is_large = bench.facts and bench.framing.height * bench.framing.width > LARGEST_TREE_SIDE**2
        super().__init__(*args, **options)
        self.initial = {**(LARGE_IMAGES if is_large else {}), **self.initial}
        self.bench = bench

    def search(self, **more: Any) -> SearchSettings:
        return SearchSettings(**{name: self.cleaned_data[name] for name in SearchForm.base_fields}, **more)


class AimForm(forms.Form):
    """This form holds an attack's target class, and the bounds on the positions and colours that it may try."""

    target = forms.IntegerField(
        required=False, min_value=0, help_text="A class number. Without one, any other label is a success."
    )
    x, y, grey, red, green, blue = (
        NumbersField(required=False, help_text="Its lowest and highest value.") for _ in AXES
    )

    def aim(self) -> dict[str, Any]:
        bounds = {axis: self.cleaned_data[axis] for axis in AXES if self.cleaned_data[axis]}
        if odd := [axis for axis, ends in bounds.items() if len(ends) != 2]:
            raise InputError(f"The bounds for {odd[0]} are two numbers: the lowest and the highest.")
        return {"target": self.cleaned_data["target"], "bounds": bounds}


class LaunchForm(SearchForm, AimForm):
    """This form starts an attack batch on chosen images, on a random sample, or on both."""

    images = NumbersField(required=False, help_text="Positions in the image set.")
    count = forms.IntegerField(
        required=False, min_value=1, max_value=MOST_ATTACKS, help_text="Or so many at random, spread over the classes."
    )
    among = forms.ChoiceField(choices=AMONG, initial="all")

    def save(self, user: User | None) -> Launch:
        given = self.cleaned_data
        sampled = random_images(self.bench, given["count"], given["among"], given["seed"]) if given["count"] else []
        return start_batch(self.bench, [*given["images"], *sampled], self.search(**self.aim()), user)


class ExperimentForm(SearchForm):
    sweep = forms.ChoiceField(label="Setting to sweep", choices={"": "None"} | SWEEPS, required=False)
    values = NumbersField(
        label="Its values", required=False, help_text="A tree is trained for each, such as 2, 4, 6, 8."
    )
    others = forms.ModelMultipleChoiceField(
        Bench.objects.exclude(facts__isnull=True),
        label="Compare with",
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )
    images = forms.IntegerField(
        initial=100, min_value=1, max_value=MOST_ATTACKS, help_text="Spread evenly over the classes."
    )
    name = name_field("named after what is compared")

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        others: Any = self.fields["others"]
        others.queryset = others.queryset.filter(dataset=self.bench.dataset_id).exclude(pk=self.bench.pk)
        if self.bench.training and others.queryset.exists():  # the page hides them while a setting is swept
            self.fields["sweep"].help_text = "Choose None to compare with other workbenches instead."

    def save(self, user: User | None) -> Experiment:
        given = {name: self.cleaned_data[name] for name in ("name", "sweep", "values", "others", "images")}
        return start_experiment(self.bench, settings=self.search(), user=user, **given)
