from collections.abc import Iterable
from functools import cached_property, partial
from typing import Any

from django.db import models
from django.urls import reverse

from oracle.core.explanation import Explanation
from oracle.core.imaging.images import decode_mask
from oracle.core.imaging.overlays import CARD_VIEWS, PairPictures
from oracle.core.mutations import described
from oracle.core.runs.accuracy import LabelCheck
from oracle.core.runs.concepts import ConceptChange, compare_concepts
from oracle.core.runs.records import Verdict
from oracle.core.runs.reliance import HIDDEN_VIEWS, Cutoff, Reliance
from oracle.core.runs.settings import RunSettings
from oracle.core.sars import SarsComponents
from oracle.models.base import Counted
from oracle.models.datasets import Dataset
from oracle.models.fields import JSONText
from oracle.models.jobs import Job
from oracle.models.stored_models import StoredModel
from oracle.platform import storage


class Run(Counted):
    """A run tests one model with the oracle, and holds the pairs that the test produced."""

    job = models.OneToOneField(Job, models.PROTECT, related_name="run")
    dataset = models.ForeignKey(Dataset, models.PROTECT, null=True, related_name="runs")  # none for an imported run
    model = models.CharField(max_length=200)
    stored_model = models.ForeignKey(StoredModel, models.PROTECT, null=True, related_name="runs")
    styles = models.ForeignKey(Dataset, models.PROTECT, null=True, related_name="styled_runs")
    stored_settings = JSONText(default=dict)
    facts = JSONText(default=dict)  # RunFacts, as a dict
    controls = JSONText(default=list)  # ControlRecords, as dicts
    stored_cutoff = JSONText(null=True)  # a Cutoff, as a dict; null until the control has run
    stored_label_check = JSONText(null=True)  # a LabelCheck, as a dict; null where the images have no labels
    stored_unfinished = JSONText(null=True)  # an Unfinished, as a dict, for an imported run that had been stopped
    stored_provenance = JSONText(null=True)  # a Provenance, as a dict; null until the model is loaded
    annotation_job = models.OneToOneField(Job, models.PROTECT, null=True, related_name="annotated_run")
    annotations = JSONText(default=dict)  # how its objects and its extra columns were read: an AsRead for each

    notice = ""  # how its settings were read, for whoever has just started it; this is not stored

    def get_absolute_url(self) -> str:
        return reverse("run", args=[self.pk])

    def stored_files(self) -> Iterable[str]:
        return [*self.originals.values_list("image", flat=True), *self.pairs.values_list("image", flat=True)]

    def job_ids(self) -> list[int]:
        return [*super().job_ids(), *filter(None, [self.annotation_job_id])]

    def bulk(self) -> list[models.QuerySet[Any]]:
        return [self.pairs.all(), self.originals.all()]

    @property
    def is_changing(self) -> bool:
        return self.job.is_active

    def revision(self) -> list[object]:
        so_far = self.pairs.aggregate(models.Count("pk"), models.Count("confirmed")) if self.is_changing else None
        return [*super().revision(), so_far]

    @cached_property
    def settings(self) -> RunSettings:
        return RunSettings.from_json(self.stored_settings)

    @property
    def cutoff(self) -> Cutoff | None:
        return Cutoff.from_json(self.stored_cutoff)

    @property
    def label_check(self) -> LabelCheck | None:
        return LabelCheck.from_json(self.stored_label_check)

    @property
    def explanation(self) -> Explanation:
        return self.settings.used(self.facts.get("method"))


class Original(models.Model):
    """An original is an unmutated image as one run's model saw it, with the model's prediction."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="originals")
    source = models.PositiveIntegerField()
    name = models.TextField()
    true_label = models.TextField(blank=True)
    label = models.PositiveIntegerField()
    label_name = models.TextField()
    confidence = models.FloatField()
    image = models.CharField(max_length=200)
    details = JSONText(null=True)  # ImageDetails, as a dict
    object_mask = models.BinaryField(null=True)  # where the object lies, as a one-bit PNG

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "source"], name="one_original_for_a_source")]


_IS_DEFECT = models.Q(verdict=Verdict.HIDDEN_DEFECT)
# Each filter on pairs has a name for queries and files, and a title.
VERDICT_FILTERS = {
    "kept": ("Label kept", ~models.Q(verdict=Verdict.LABEL_CHANGED)),
    "confirmed": ("Confirmed defect", _IS_DEFECT & models.Q(confirmed=True)),
    "unconfirmed": ("Unconfirmed defect", _IS_DEFECT & models.Q(confirmed=False)),
    **{verdict.value: (verdict.label, models.Q(verdict=verdict)) for verdict in Verdict},
}


class Pair(models.Model):
    """A pair is an original and one mutation of it, with their decision masks and the oracle's verdict."""

    project_path = "run__project"

    run = models.ForeignKey(Run, models.CASCADE, related_name="pairs")
    number = models.PositiveIntegerField()
    original = models.ForeignKey(Original, models.CASCADE, related_name="pairs")
    mutation = models.CharField(max_length=64)
    strength = models.FloatField()
    parameters = JSONText()
    hunted = models.BooleanField()
    label = models.PositiveIntegerField()
    label_name = models.TextField()
    confidence = models.FloatField()
    iou = models.FloatField(null=True)  # none where both masks are empty
    verdict = models.CharField(max_length=20, choices=[(verdict.value, verdict.label) for verdict in Verdict])
    # The model's answer stays when the threshold changes, so a confirmed defect also needs that verdict.
    confirmed = models.BooleanField(null=True)
    stored_reliance = JSONText(null=True)
    missing_concepts = models.PositiveSmallIntegerField()
    new_concepts = models.PositiveSmallIntegerField()
    l0 = models.FloatField()
    l1 = models.FloatField()
    l2 = models.FloatField()
    dp = models.FloatField()
    image = models.CharField(max_length=200)
    # The masks are one-bit PNGs of a kilobyte or two. PairRecord describes each of them.
    mask = models.BinaryField()
    mutated_mask = models.BinaryField()
    drawn_mask = models.BinaryField(null=True)
    on_object = JSONText(null=True)  # an OnObject, as a list; null where the object is not known

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "number"], name="one_pair_with_a_number")]
        indexes = [
            models.Index(fields=["run", "verdict", "iou"]),
            # This one holds all that counting the pairs and the gallery's first order need, so no wide row is read.
            models.Index(fields=["run", "verdict", "confirmed", "iou", "number", "id"], name="pairs_at_a_glance"),
        ]

    def get_absolute_url(self) -> str:
        return reverse("pair", args=[self.pk])

    @property
    def same_label(self) -> bool:
        return self.verdict != Verdict.LABEL_CHANGED

    @property
    def mutation_title(self) -> str:
        return described(self.mutation).title

    @property
    def sars(self) -> SarsComponents:
        return SarsComponents(self.l0, self.l1, self.l2, self.dp)

    @property
    def sars_term(self) -> float | None:
        return self.sars.term(success=not self.same_label)

    @cached_property
    def reliance(self) -> Reliance | None:
        return Reliance.from_json(self.stored_reliance) if self.stored_reliance else None

    @property
    def is_confirmed_defect(self) -> bool | None:
        """Return None for a pair that is no hidden defect, or that the model has not been asked about."""
        return self.confirmed if self.verdict == Verdict.HIDDEN_DEFECT else None

    @property
    def hidden_views(self) -> list[dict[str, object]]:
        answered = zip(HIDDEN_VIEWS.items(), self.reliance.answers if self.reliance else (), strict=False)
        return [{"view": view, "title": title, "answer": answer} for (view, title), answer in answered]

    @property
    def picture_urls(self) -> list[str]:
        return [reverse("pair-picture", args=[self.pk, view]) for view in CARD_VIEWS]

    @cached_property
    def concepts(self) -> ConceptChange:
        return compare_concepts(decode_mask(bytes(self.mask)), decode_mask(bytes(self.mutated_mask)))

    def pictures(self) -> PairPictures:
        original, mutated = (partial(storage.read, key) for key in (self.original.image, self.image))
        drawn_mask = bytes(self.drawn_mask) if self.drawn_mask else None
        movement = self.reliance.movement if self.reliance else None
        return PairPictures(original, mutated, bytes(self.mask), bytes(self.mutated_mask), drawn_mask, movement)
