"""These forms choose what to compare, add objects and columns to a run, and start a repair."""

from dataclasses import replace
from typing import Any

from django import forms
from django.contrib.auth.models import User

from oracle.core.audits.repair_settings import AUDITED, MOST_AUDITED, MOST_EPOCHS, SUSPECTED, UNSEEN, RepairSettings
from oracle.core.mutations import MUTATIONS
from oracle.core.runs.records import Verdict
from oracle.models import Run, StoredModel
from oracle.models.runs import VERDICT_FILTERS
from oracle.platform.fields import (
    DatasetField,
    ManyFilesField,
    ManyFilesInput,
    errors_beside,
    file_field,
    name_field,
    seed_field,
)
from oracle.platform.rereading import encoding_field
from oracle.runs.annotations import annotate_run
from oracle.runs.forms.runs import MUTATION_CHOICES
from oracle.runs.repairs import start_repair

CHOICES = [(family, own) for family, own in MUTATION_CHOICES if not any(MUTATIONS[name].searches for name, _ in own)]


class ComparisonForm(forms.Form):
    threshold = forms.FloatField(required=False, min_value=0, max_value=1)
    by = forms.CharField(label="Slice by", required=False, max_length=250)


class AnnotationForm(forms.Form):
    objects = ManyFilesField(
        label="Where the objects lie",
        required=False,
        widget=ManyFilesInput(),
        help_text="Masks named like the images, a table of boxes, COCO, Pascal VOC or YOLO; or a zip of them.",
    )
    table = file_field(
        "More columns to slice by", "A table with a row for each image, and a file column.", required=False
    )
    encoding = encoding_field()

    def __init__(self, *args: Any, run: Run, **options: Any) -> None:
        super().__init__(*args, **options)
        self.run = run

    def clean(self) -> None:
        self.cleaned_data["objects"] = list(filter(None, self.cleaned_data.get("objects", ())))
        if not self.errors and not self.cleaned_data["objects"] and not self.cleaned_data["table"]:
            self.add_error("objects", "Choose the objects' files, a table, or both.")

    def save(self, user: User | None) -> Run:
        annotate_run(self.run, **self.cleaned_data)
        return self.run


class RepairForm(forms.Form):
    dataset = DatasetField(
        label="Images", empty_label=None, help_text="Best with labels. Some are held out for the audit."
    )
    clean_images = DatasetField(
        label="Images without the shortcut",
        required=False,
        empty_label="None",
        help_text="Other labelled images, on which accuracy is measured too.",
    )
    mutations = forms.MultipleChoiceField(
        label="Mutations to try",
        choices=CHOICES,
        widget=forms.CheckboxSelectMultiple,
        error_messages={"required": "Choose at least one mutation."},
        help_text="Those that fail on a sample of the images are trained on.",
    )
    unseen = forms.MultipleChoiceField(
        label="Mutations to test on but not to train on",
        choices=CHOICES,
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text=f"With none ticked, three corruptions, such as {MUTATIONS[UNSEEN[0]].title.lower()}.",
    )
    epochs = forms.IntegerField(
        required=False, min_value=1, max_value=MOST_EPOCHS, help_text="Blank fits it to the model."
    )
    learning_rate = forms.FloatField(
        required=False, min_value=1e-9, max_value=1, help_text="Blank fits it to the model."
    )
    audited = forms.IntegerField(label="Held-out images to audit", initial=AUDITED, min_value=2, max_value=MOST_AUDITED)
    seed = seed_field()
    name = name_field("named after the model")

    main_field = "dataset"

    def __init__(self, *args: Any, run: Run, **options: Any) -> None:
        super().__init__(*args, **options)
        self.run, drawn = run, run.pairs.filter(hunted=False)
        kinds = drawn.filter(VERDICT_FILTERS["confirmed"][1]), drawn.filter(verdict=Verdict.LABEL_CHANGED)
        failing = next(
            filter(None, (set(each.values_list("mutation", flat=True).distinct()) for each in kinds)), set(SUSPECTED)
        )
        self.fields["dataset"].initial = run.dataset_id
        self.fields["mutations"].initial = [name for name in MUTATIONS if name in failing]

    def clean(self) -> None:
        given, model = self.cleaned_data, self.run.stored_model
        for field in ("mutations", "unseen"):
            if unfit := [
                MUTATIONS[name].title for name in given.get(field, ()) if model and not model.takes(MUTATIONS[name])
            ]:
                self.add_error(field, f"This model cannot take: {', '.join(unfit)}.")
        if not self.errors:
            chosen = {"mutations": tuple(given["mutations"]), "own_mutations": (), "seed": given["seed"]}
            run = replace(self.run.settings, pairs=None, hunt=0, quota=None, **chosen)
            with errors_beside(self, "unseen"):
                numbers = {name: given[name] for name in ("epochs", "learning_rate", "audited")}
                self.settings = RepairSettings(run, tuple(given["unseen"]), **numbers)

    def save(self, user: User | None) -> StoredModel:
        given = self.cleaned_data
        return start_repair(
            run=self.run,
            dataset=given["dataset"],
            settings=self.settings,
            clean=given["clean_images"],
            name=given["name"],
            user=user,
        )
