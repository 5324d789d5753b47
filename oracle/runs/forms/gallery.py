"""This form filters and orders the pairs in a run's gallery."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django import forms
from django.db.models import Case, F, QuerySet, When

from oracle.core.mutations import FAMILIES, described
from oracle.core.runs.records import Verdict
from oracle.models import Pair, Run
from oracle.models.runs import VERDICT_FILTERS
from oracle.platform.fields import ProjectChoiceField

LIKELIEST = Case(When(verdict=Verdict.LABEL_CHANGED, then=2), When(VERDICT_FILTERS["confirmed"][1], then=0), default=1)
ORDERS: dict[str, tuple[str, list[Any]]] = {
    "": ("Likeliest defects first", [LIKELIEST, F("iou").asc(nulls_last=True)]),
    "highest": ("Highest IoU first", [F("iou").desc(nulls_last=True)]),
    "mildest": ("Smallest change first", ["l2"]),
    "drop": ("Largest fall in confidence first", ["-dp"]),
    "number": ("In order of making", []),
}


class GalleryForm(forms.Form):
    verdict = forms.ChoiceField(
        required=False, choices=[("", "Any"), *((key, title) for key, (title, _) in VERDICT_FILTERS.items())]
    )
    mutation = ProjectChoiceField(required=False)
    label = forms.CharField(
        label="Class", required=False, widget=forms.TextInput({"list": "labels", "placeholder": "Part of a name"})
    )
    low = forms.FloatField(label="IoU from", required=False, min_value=0, max_value=1)
    high = forms.FloatField(label="IoU under", required=False, min_value=0, max_value=1)
    order = forms.ChoiceField(required=False, choices=[(key, title) for key, (title, _) in ORDERS.items()])

    def __init__(self, run: Run, data: Any) -> None:
        super().__init__(data)
        self._run = run
        self._used = used = [described(name) for name in run.settings.mutations]
        families = {f"all-{each.family}": f"All {FAMILIES[each.family].lower()}" for each in used}
        choices = [("", "Any"), *families.items(), *((each.name, each.title) for each in used)]
        self.fields["mutation"] = forms.ChoiceField(required=False, choices=choices)

    @cached_property
    def classes(self) -> list[str]:
        """These are the classes that the model gave the originals."""
        return list(self._run.originals.order_by("label_name").values_list("label_name", flat=True).distinct())

    def pairs(self) -> "OrderedPairs":
        """Return the run's pairs, filtered and ordered. An invalid filter is ignored, and the form shows its error."""
        self.is_valid()
        chosen, pairs = self.cleaned_data, self._run.pairs.all()
        if verdict := chosen.get("verdict"):
            pairs = pairs.filter(VERDICT_FILTERS[verdict][1])
        if mutation := chosen.get("mutation"):
            names = [each.name for each in self._used if mutation in (each.name, f"all-{each.family}")]
            pairs = pairs.filter(mutation__in=names)
        if label := chosen.get("label"):
            pairs = pairs.filter(original__label_name__in=self._classes_called(label))
        if chosen.get("low") is not None:
            pairs = pairs.filter(iou__gte=chosen["low"])
        if chosen.get("high") is not None:
            pairs = pairs.filter(iou__lte=1) if chosen["high"] == 1 else pairs.filter(iou__lt=chosen["high"])
        return OrderedPairs(pairs.order_by(*ORDERS[chosen.get("order", "")][1], "number"))

    def _classes_called(self, typed: str) -> list[str]:
        """Return the classes with this whole name or, if there is none, those whose name contains it.

        The database cannot do this, because SQLite ignores the case of ASCII letters only.
        """
        wanted = typed.casefold()
        partly = [name for name in self.classes if wanted in name.casefold()]
        return [name for name in partly if name.casefold() == wanted] or partly


@dataclass(frozen=True)
class OrderedPairs:
    """These are pairs for a paginator. It sorts only their ids, and then reads the rows of one page."""

    pairs: QuerySet[Pair]

    def count(self) -> int:
        return self.pairs.count()

    def __getitem__(self, part: slice) -> list[Pair]:
        ids = list(self.pairs.values_list("pk", flat=True)[part])
        rows = self.pairs.order_by().select_related("original").defer("mask", "mutated_mask", "drawn_mask").in_bulk(ids)
        return [rows[pk] for pk in ids if pk in rows]
