from collections.abc import Mapping
from typing import Any

from django import forms
from django.contrib.auth.models import User

from oracle.core.model_spec import PRETRAINED
from oracle.core.robustness.settings import ATTACKS, LIMITS, AttackSettings, parse_budget
from oracle.models import Dataset, Evaluation, FeatureTable, Job, StoredModel
from oracle.platform.fields import (
    ProjectChoiceField,
    errors_beside,
    file_field,
    name_field,
    name_or_stem,
    offer,
    precision_field,
    seed_field,
)
from oracle.robustness import evaluations

MOST_GROUPS_OFFERED, MOST_GROUP_BYTES = 100, 50_000_000
GROUPED_WHEN_READ = "A feature table's groups are chosen when it is read, on its own page. Leave this blank."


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
    precision = precision_field()
    name = name_field("named after the model and the data")
    group = forms.CharField(
        label="Column of that table", max_length=200, required=False, help_text="Blank is the one called group."
    )
    groups = file_field("Groups other than the classes", "For images: a table with a file column.", required=False)

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.sources: dict[str, Dataset | FeatureTable] = {
            f"images:{each.pk}": each for each in Dataset.objects.filter(size__gt=0)
        }
        self.sources |= {f"table:{each.pk}": each for each in FeatureTable.objects.filter(job__state=Job.State.DONE)}
        self.models: dict[str, str | StoredModel] = {
            f"stored:{each.pk}": each for each in StoredModel.objects.filter(job__state=Job.State.DONE)
        }
        self._offer_by_kind("source", self.sources, "Images", "Feature tables")
        self._offer_by_kind("model", self.models | PRETRAINED, "For images", "For feature tables")

    def _offer_by_kind(self, field: str, things: Mapping[str, object], for_images: str, for_tables: str) -> None:
        kinds: dict[str, Any] = {}
        for key, each in things.items():
            kinds.setdefault(for_tables if evaluations.is_tabular(each) else for_images, {})[key] = str(each)
        offer(self, field, kinds)

    def fitting_pair(self, asked: StoredModel | None) -> dict[str, str]:
        """Return a `model` and a `source` that it takes, or nothing if the project has no such pair.

        The model is `asked`, or else the newest that has data. Its source is what it was trained on, if possible.
        """
        models = self.models | PRETRAINED
        for key, model in sorted(models.items(), key=lambda each: each[1] != asked):
            own = isinstance(model, StoredModel) and (f"table:{model.table_id}", f"images:{model.trained_on_id}")
            is_tabular = evaluations.is_tabular(model)
            fitting = [name for name, data in self.sources.items() if evaluations.is_tabular(data) == is_tabular]
            if fitting:
                return {"model": key, "source": next((name for name in own or () if name in fitting), fitting[0])}
        return {}

    def clean(self) -> None:
        given = self.cleaned_data
        if given.get("groups") and given["groups"].size > MOST_GROUP_BYTES:
            self.add_error("groups", "A table of groups may have 50 MB at most.")
        if given.get("group") and not given.get("groups"):
            is_table = evaluations.is_tabular(self.sources.get(given.get("source", "")))
            self.add_error("group", GROUPED_WHEN_READ if is_table else "Add the table of groups that has this column.")
        if not self.errors:
            with errors_beside(self, "epsilon"):
                counts = {name: given[name] for name in ("attack", "steps", "repeats", "inputs", "seed", "precision")}
                self.settings = AttackSettings(epsilon=parse_budget(given["epsilon"]), **counts)

    def save(self, user: User | None) -> Evaluation:
        given, file = self.cleaned_data, self.cleaned_data["groups"]
        return evaluations.start_evaluation(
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
        vulnerable = [name for name, scores in groups.items() if scores["successes"]][:MOST_GROUPS_OFFERED]
        self.can_harden = bool(
            vulnerable and evaluation.model and (evaluation.findings or {})["recall_before"] is not None
        )
        self.evaluation, self.fields["groups"].initial = evaluation, vulnerable[:1]
        offer(self, "groups", {name: name for name in vulnerable})

    main_field = "groups"

    def save(self, user: User | None) -> StoredModel:
        return evaluations.start_hardening(evaluation=self.evaluation, **self.cleaned_data, user=user)


class AttacksForm(forms.Form):
    file = file_field(
        "npz file", "With original, adversarial, p_original, p_adversarial and success, and perhaps ranges and group."
    )
    name = name_field("named after the file")

    def save(self, user: User | None) -> Evaluation:
        file = self.cleaned_data["file"]
        return evaluations.score_attacks(name=name_or_stem(self.cleaned_data, file, Evaluation), file=file, user=user)
