from typing import Any

from django import forms
from django.contrib.auth.models import User

from oracle import robustness
from oracle.core.errors import InputError
from oracle.core.limits import MAX_FILE_BYTES
from oracle.core.model_spec import PRETRAINED, TABLE_NETWORKS
from oracle.core.robustness.settings import ATTACKS, LIMITS, AttackSettings, parse_budget
from oracle.forms.fields import (
    UPLOAD_LIMITS,
    ProjectChoiceField,
    errors_beside,
    name_field,
    name_or_stem,
    offer,
    seed_field,
)
from oracle.models import Dataset, Evaluation, FeatureTable, Job, StoredModel
from oracle.stored_models import start_training

MOST_GROUPS_OFFERED, MOST_GROUP_BYTES = 100, 50_000_000


def _file(label: str, hint: str, *, required: bool = True) -> forms.FileField:
    widget = forms.FileInput(UPLOAD_LIMITS | {"data-most-bytes": MAX_FILE_BYTES})
    return forms.FileField(label=label, help_text=hint, required=required, widget=widget)


def _count(name: str, label: str, hint: str = "") -> forms.IntegerField:
    return forms.IntegerField(
        label=label, help_text=hint, initial=getattr(AttackSettings, name), min_value=1, max_value=LIMITS[name]
    )


class EvaluationForm(forms.Form):
    source = ProjectChoiceField(label="Data")
    model = ProjectChoiceField()
    attack = forms.ChoiceField(choices=ATTACKS, initial="pgd")
    epsilon = forms.CharField(
        label="Budget", initial="8/255", max_length=40, help_text="A share of each feature's range, such as 0.05."
    )
    steps = _count("steps", "Steps")
    repeats = _count("repeats", "Random starts", "For PGD. The others give the same result each time.")
    inputs = _count(
        "inputs", "Most inputs", "Spread evenly over the groups. A large network on a CPU needs seconds for each."
    )
    seed = seed_field()
    name = name_field("named after the model and the data")
    group = forms.CharField(
        label="Its column", max_length=200, required=False, help_text="Blank is the one called group."
    )
    groups = _file("Groups other than the classes", "For images: a table with a file column.", required=False)

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.sources: dict[str, Dataset | FeatureTable] = {
            f"images:{each.pk}": each for each in Dataset.objects.filter(size__gt=0)
        }
        self.sources |= {f"table:{each.pk}": each for each in FeatureTable.objects.filter(job__state=Job.State.DONE)}
        self.models: dict[str, str | StoredModel] = {
            f"stored:{each.pk}": each for each in StoredModel.objects.filter(job__state=Job.State.DONE)
        }
        offer(self, "source", {key: each.name for key, each in self.sources.items()})
        offer(self, "model", {key: str(each) for key, each in self.models.items()} | PRETRAINED)

    def clean(self) -> None:
        given = self.cleaned_data
        if given.get("groups") and given["groups"].size > MOST_GROUP_BYTES:
            self.add_error("groups", "A table of groups may have 50 MB at most.")
        if not self.errors:
            with errors_beside(self, "epsilon"):
                counts = {name: given[name] for name in ("attack", "steps", "repeats", "inputs", "seed")}
                self.settings = AttackSettings(epsilon=parse_budget(given["epsilon"]), **counts)

    def save(self, user: User | None) -> Evaluation:
        given, file = self.cleaned_data, self.cleaned_data["groups"]
        return robustness.start_evaluation(
            name=given["name"],
            data=self.sources[given["source"]],
            model=self.models.get(given["model"], given["model"]),
            settings=self.settings,
            groups=((file.name, file.read()), given["group"]) if file else None,
            user=user,
        )


class HardeningForm(forms.Form):
    groups = forms.MultipleChoiceField(label="Groups to harden, weakest first", widget=forms.CheckboxSelectMultiple)
    fresh = forms.BooleanField(
        label="Attack anew at every step of training",
        required=False,
        help_text="Beyond the paper, and slower. A model can learn fixed attacks by heart, and stay open to new ones.",
    )
    epochs = forms.IntegerField(
        min_value=1,
        max_value=1_000,
        required=False,
        help_text="Blank is as many as the old model had, or 3 to fine-tune one from elsewhere.",
    )
    name = name_field("named after the model and the groups")

    def __init__(self, *args: Any, evaluation: Evaluation, **options: Any) -> None:
        super().__init__(*args, **options)
        groups = (evaluation.findings or {}).get("groups", {})
        beaten = [name for name, scores in groups.items() if scores["successes"]][:MOST_GROUPS_OFFERED]
        self.can_harden = bool(beaten and evaluation.model and (evaluation.findings or {})["recall_before"] is not None)
        self.evaluation, self.fields["groups"].initial = evaluation, beaten[:1]
        offer(self, "groups", {name: name for name in beaten})

    main_field = "groups"

    def save(self, user: User | None) -> StoredModel:
        return robustness.start_hardening(evaluation=self.evaluation, **self.cleaned_data, user=user)


class AttacksForm(forms.Form):
    file = _file(
        "npz file", "With original, adversarial, p_original, p_adversarial and success, and perhaps ranges and group."
    )
    name = name_field("named after the file")

    def save(self, user: User | None) -> Evaluation:
        file = self.cleaned_data["file"]
        return robustness.score_attacks(name=name_or_stem(self.cleaned_data, file), file=file, user=user)


class TableForm(forms.Form):
    file = _file("Table", "CSV, TSV or xlsx: one row for each input, numeric features, and a label.")
    label = forms.CharField(
        label="Label column", max_length=200, required=False, help_text="Blank is label, class or target."
    )
    group = forms.CharField(
        label="Group column", max_length=200, required=False, help_text="Blank is group, or else the label."
    )
    fixed = forms.CharField(label="Features that may not change", required=False, help_text="With commas between.")
    name = name_field("named after the file")
    ranges = _file(
        "Ranges",
        "Optional: feature, low, high and perhaps fixed. Otherwise a range is what the table shows.",
        required=False,
    )

    def save(self, user: User | None) -> FeatureTable:
        given = self.cleaned_data
        return robustness.create_table(
            name=name_or_stem(given, given["file"]),
            files=[given["file"], *filter(None, [given["ranges"]])],
            label=given["label"],
            group=given["group"],
            fixed=[part.strip() for part in given["fixed"].split(",") if part.strip()],
            user=user,
        )


class TableTrainingForm(forms.Form):
    architecture = forms.ChoiceField(label="Network", choices=TABLE_NETWORKS)
    epochs = forms.IntegerField(initial=30, min_value=1, max_value=1_000)
    seed = seed_field()

    def __init__(self, *args: Any, table: FeatureTable, **options: Any) -> None:
        super().__init__(*args, **options)
        self.table = table

    def save(self, user: User | None) -> StoredModel:
        if not self.table.summary:
            raise InputError(f"{self.table.name} has not been read yet.")
        name = f"{self.cleaned_data['architecture']} ({self.table.name})"[:120]
        return start_training(name=name, dataset=self.table, **self.cleaned_data, user=user)
