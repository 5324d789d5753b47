"""This module serves and routes the page that renames an object, for every kind of object that has one."""

from typing import Any

from django.contrib.auth.models import User
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404

from oracle.core.errors import InputError
from oracle.models import Bench, Dataset, Evaluation, Experiment, FeatureTable, Launch, Run, StoredModel
from oracle.models.base import Named
from oracle.platform.naming import RenameForm
from oracle.platform.responses import form_for, form_page
from oracle.platform.routes import for_researchers
from studies.models import PairSet, RatingSet, Study
from studies.setup.drafting import FROZEN


class DraftRenameForm(RenameForm):
    thing: Study

    @transaction.atomic
    def save(self, user: User | None) -> Named:
        if self.thing.lock().state != Study.State.DRAFT:
            raise InputError(FROZEN)
        return super().save(user)


def rename(request: HttpRequest, pk: int, kind: Any) -> HttpResponse:
    thing = get_object_or_404(kind, pk=pk)
    form = form_for(DraftRenameForm if kind is Study else RenameForm, request, thing=thing)
    return form_page(request, form, "platform/rename.html", thing=thing)


urlpatterns = [
    for_researchers(f"{folder}/<int:pk>/rename/", rename, f"{name}-rename", kind, kind=kind)
    for folder, name, kind in (
        ("images", "dataset", Dataset),
        ("models", "model", StoredModel),
        ("runs", "run", Run),
        ("robustness", "evaluation", Evaluation),
        ("robustness/tables", "table", FeatureTable),
        ("workbench", "bench", Bench),
        ("workbench/attacks", "attack", Launch),
        ("workbench/experiments", "experiment", Experiment),
        ("pair-sets", "pair-set", PairSet),
        ("ratings", "rating-set", RatingSet),
        ("studies", "study", Study),
    )
]
