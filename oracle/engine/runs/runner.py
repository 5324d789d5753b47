"""This module runs the oracle: it turns planned pairs into finished records."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, pairwise
from types import TracebackType
from typing import Any, Self

import torch

from oracle.core.errors import InputError
from oracle.core.imaging.images import Pixels, encode_png
from oracle.core.mutations import NO_GRADIENTS, described
from oracle.core.precision import FULL
from oracle.core.provenance import Provenance
from oracle.core.readers.samples import built_in_styles
from oracle.core.runs.accuracy import LabelCheck
from oracle.core.runs.concepts import compare_concepts
from oracle.core.runs.details import ImageDetails
from oracle.core.runs.plan import ImageTask, PlannedPair, blocks_of, stable_seed
from oracle.core.runs.records import (
    ControlRecord,
    OriginalRecord,
    PairRecord,
    Prediction,
    RunFacts,
    Verdict,
    verdict_for,
)
from oracle.core.runs.reliance import Cutoff, MovedRegions, Reliance
from oracle.core.runs.settings import RunSettings
from oracle.core.sars import sars_components
from oracle.engine.attribution.explainer import Decisions, Explainer
from oracle.engine.devices import describe_device
from oracle.engine.models.black_boxes import BlackBox
from oracle.engine.models.classifier import Classifier
from oracle.engine.models.label_check import check_labels, true_classes
from oracle.engine.mutations import Mutator
from oracle.engine.mutations.own import Own, try_out
from oracle.engine.mutations.style import Styles
from oracle.engine.precision import slowness_of
from oracle.engine.provenance import provenance_of
from oracle.engine.runs.confirming import Suspect, ask
from oracle.engine.runs.controls import check_masks
from oracle.engine.runs.pairing import ExplainedOriginal, MaskComparison, PairMaker
from oracle.engine.runs.scheduling import Item, Result, Scheduler
from oracle.engine.tensors import to_tensor

Reader = Callable[[int], bytes]  # an image file's bytes, by its position in the set; called from several threads
TRIAL_IMAGES = 5


@dataclass(frozen=True)
class _Explained:
    original: ExplainedOriginal
    record: OriginalRecord
    digest: str  # the file's SHA-256, from which seeds come, so that its name and its neighbours do not matter


def unfit_mutations(classifier: Classifier, names: Sequence[str]) -> dict[str, list[str]]:
    """Return the mutations that a model cannot take, under the reason."""
    is_grey, is_opaque = classifier.framing.channels == 1, not classifier.gives_gradients
    found = {
        "This model takes grey images": [name for name in names if is_grey and described(name).needs_colour],
        NO_GRADIENTS: [name for name in names if is_opaque and described(name).needs_gradients],
    }
    return {cause: unfit for cause, unfit in found.items() if unfit}


class Runner:
    def __init__(
        self,
        classifier: Classifier,
        settings: RunSettings,
        device: torch.device,
        *,
        styles: Mapping[str, bytes] | None = None,
        scheduler: Scheduler | None = None,
        own_mutations: Mapping[str, Own] | None = None,
        own_method: Any = None,
    ) -> None:
        self._own, self._own_method = own_mutations or {}, own_method
        if lacking := [name for name in settings.own_mutations if name not in self._own]:
            raise InputError(f"These mutations are not built in, and were not given: {', '.join(lacking)}.")
        for cause, unfit in unfit_mutations(classifier, settings.mutations).items():
            raise InputError(f"{cause}, so these mutations do not apply: {', '.join(unfit)}.")
        if settings.precision != FULL and isinstance(classifier.network, BlackBox):
            raise InputError(f"The model is a black box, whose precision cannot be set to {settings.precision}.")
        self._classifier, self._settings = classifier.to(device), settings
        classifier.precision = settings.precision
        self._scheduler = scheduler or Scheduler(device)
        try:
            # Prepare on a worker thread, as weights are packed for the number of cores that will use them.
            self._maker = self._scheduler.submit(partial(self._prepare, styles or built_in_styles(), device)).result()
        except BaseException:
            self.close()
            raise
        self.explainer = self._maker.explainer
        used = self.explainer
        note = f"{used.note} {slowness_of(settings.precision, device)}".strip()
        self.facts = RunFacts(
            describe_device(device), used.method, note, str(classifier.preprocessing), ",".join(used.layers)
        )

    @property
    def batch_size(self) -> int:
        return self._scheduler.batch_size

    def check_labels(self, labels: Sequence[str], read: Reader) -> LabelCheck | None:
        """Measure the model's accuracy on a sample of the images, or return None if they have no labels."""
        return check_labels(self._classifier, labels, read, self._settings.seed, self.explainer.predict)

    def provenance(self, data: str) -> Provenance:
        """Return the provenance of a run on the images with this hash."""
        return provenance_of(self._classifier, self.explainer.fill.device, data)

    def details(self, labels: Iterable[str]) -> Callable[[bytes, str, Mapping[str, str]], ImageDetails]:
        """Return a function that gives an image's details from its file, its label among these, and its columns."""
        with self._scheduler.turn():
            known = true_classes(self._classifier, labels, self.explainer.predict(self.explainer.fill).shape[1])
        return lambda data, label, columns: ImageDetails.of(data, self._classifier.framing, known.get(label), columns)

    def check_own_mutations(self, sources: Sequence[int], read: Reader) -> list[str]:
        """Try the user's own mutations on a few images, and return the warnings."""
        images = {at: self._classifier.framing.frame(read(at)) for at in sources[:TRIAL_IMAGES]} if self._own else {}
        weakest, seed = self._settings.strength[0], self._settings.seed
        return [each for name, own in self._own.items() for each in try_out(name, own, images, weakest, seed)]

    def decisions(self, sources: Sequence[int], read: Reader) -> Iterator[Decisions]:
        """Yield the images' labels, probabilities and masks, on the CPU and a batch at a time."""
        scheduler, device = self._scheduler, self.explainer.fill.device

        def on_device(images: Sequence[Pixels]) -> list[tuple[torch.Tensor, ...]]:
            found = self.explainer.decide(to_tensor(images, device))
            return list(zip(found.labels.cpu(), found.probabilities.cpu(), found.masks.cpu(), strict=True))

        def decide(block: Sequence[int]) -> list[Decisions]:
            images = scheduler.on_host(lambda at: self._classifier.framing.frame(read(at)), block)
            return [Decisions(*map(torch.stack, zip(*scheduler.on_device(on_device, images), strict=True)))]

        return self._in_batches(decide, sources)

    def cutoff(self, sources: Sequence[int], read: Reader) -> Cutoff:
        """Run the control that sets the cutoff for confirming a defect, on the images of `cutoff_sources`."""

        def control(block: Sequence[int]) -> list[Reliance]:
            return self._ask(
                [Suspect.control(own.original, self._seed(own, "cutoff")) for own in self._explain(block, read)]
            )

        return Cutoff.of(list(self._in_batches(control, sources)))

    def pairs(self, tasks: Sequence[ImageTask], read: Reader, cutoff: Cutoff | None = None) -> Iterator[PairRecord]:
        """Make the planned pairs. With a cutoff, each hidden defect is put to the model."""
        return chain.from_iterable(self._scheduler.in_order(self._pair_batches(tasks, read, cutoff)))

    def confirm(self, pairs: Sequence[PairRecord], cutoff: Cutoff) -> Iterator[PairRecord]:
        """Put the hidden defects among pairs that were made earlier to the model, and yield all the pairs."""
        return self._in_batches(partial(self._confirmed, cutoff=cutoff), pairs)

    def controls(self, sources: Sequence[int], read: Reader) -> Iterator[ControlRecord]:
        """Check each image's mask. Its control is the mask of the image before it, and the first takes the last's."""
        scheduler = self._scheduler

        def check(before: Future[list[_Explained]], block: Future[list[_Explained]]) -> list[ControlRecord]:
            subjects = [
                (own.original, None if own.digest == other.digest else other.original.mask, self._seed(own, "noise"))
                for other, own in pairwise([before.result()[-1], *block.result()])
            ]
            return scheduler.on_device(partial(check_masks, self.explainer), subjects)

        blocks = (scheduler.submit(partial(self._explain, block, read)) for block in scheduler.batches(sources))
        last = [scheduler.submit(partial(self._explain, sources[-1:], read))] if sources else []
        checks = (scheduler.submit(partial(check, *both)) for both in pairwise(chain(last, blocks)))
        return chain.from_iterable(scheduler.in_order(checks))

    def close(self) -> None:
        self._scheduler.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self.close()

    def _prepare(self, images: Mapping[str, bytes], device: torch.device) -> PairMaker:
        with self._scheduler.turn():
            explainer = Explainer(self._classifier, self._settings.explanation, self._own_method)
            styles = Styles(images, self._classifier.framing, device)
            mutator = Mutator(explainer.model.logits, explainer.fill, styles, explainer.decide)
            for name in self._settings.mutations:
                if name not in self._own:
                    mutator.prepare(name)
        return PairMaker(explainer, mutator, self._settings, self._own)

    def _in_batches(self, work: Callable[[Sequence[Item]], list[Result]], items: Sequence[Item]) -> Iterator[Result]:
        started = (self._scheduler.submit(partial(work, batch)) for batch in self._scheduler.batches(items))
        return chain.from_iterable(self._scheduler.in_order(started))

    def _pair_batches(
        self, tasks: Sequence[ImageTask], read: Reader, cutoff: Cutoff | None
    ) -> Iterator[Future[list[PairRecord]]]:
        scheduler = self._scheduler
        started = (
            (block, scheduler.submit(partial(self._explain, [task.source for task in block], read)))
            for block in blocks_of(tasks, scheduler.batch_size)
        )
        # Looking one block ahead starts its originals early, so that no thread waits for them.
        for current, _ in pairwise(chain(started, [None])):
            assert current is not None
            block, explained = current
            by_mutation = defaultdict(list)
            for position, task in enumerate(block):
                for planned in task.pairs:
                    by_mutation[planned.mutation if scheduler.batched else planned.number].append((position, planned))
            for wanted in by_mutation.values():
                for batch in scheduler.batches(wanted):
                    yield scheduler.submit(partial(self._make_pairs, explained, batch, cutoff))

    def _explain(self, sources: Sequence[int], read: Reader) -> list[_Explained]:
        scheduler = self._scheduler
        files = scheduler.on_host(read, sources)
        originals = scheduler.on_device(self._maker.explain, scheduler.on_host(self._classifier.framing.frame, files))

        def finish(at: int) -> _Explained:
            original = replace(originals[at], source=sources[at])
            record = OriginalRecord(sources[at], self._prediction(original), encode_png(original.pixels))
            return _Explained(original, record, hashlib.sha256(files[at]).hexdigest())

        return scheduler.on_host(finish, range(len(sources)))

    def _make_pairs(
        self, block: Future[list[_Explained]], batch: Sequence[tuple[int, PlannedPair]], cutoff: Cutoff | None
    ) -> list[PairRecord]:
        wanted = [(block.result()[position], planned) for position, planned in batch]
        seeded = [(own.original, self._seed(own, planned.mutation, planned.repeat)) for own, planned in wanted]
        found = self._scheduler.on_device(partial(self._maker.make, batch[0][1].mutation), seeded)
        pairs = self._scheduler.on_host(lambda at: self._record(*wanted[at], found[at]), range(len(wanted)))
        return self._confirmed(pairs, cutoff, [each.moved_regions for each in found]) if cutoff else pairs

    def _confirmed(
        self, pairs: Sequence[PairRecord], cutoff: Cutoff, moved: Sequence[MovedRegions | None] = ()
    ) -> list[PairRecord]:
        defects = {
            at: Suspect.of(pair, moved[at] if moved else None)
            for at, pair in enumerate(pairs)
            if pair.verdict == Verdict.HIDDEN_DEFECT
        }
        # An empty mask has no region to hide, and is no evidence that reliance moved.
        asked = {at: suspect for at, suspect in defects.items() if all(mask.any() for mask in suspect.masks)}
        answered = dict(zip(asked, self._ask(list(asked.values())), strict=True))
        return [
            replace(pair, reliance=answered.get(at), confirmed=at in answered and answered[at].shift > cutoff.value)
            if at in defects
            else pair
            for at, pair in enumerate(pairs)
        ]

    def _ask(self, suspects: Sequence[Suspect]) -> list[Reliance]:
        return self._scheduler.on_device(partial(ask, self.explainer, self._classifier.class_name), suspects)

    def _record(self, own: _Explained, planned: PlannedPair, found: MaskComparison) -> PairRecord:
        concepts = compare_concepts(found.mask, found.mutated_mask)
        same_label = found.label == own.original.label
        return PairRecord(
            number=planned.number,
            original=own.record,
            mutation=planned.mutation,
            strength=found.strength,
            parameters=found.parameters,
            hunted=self._settings.hunt > 0 or described(planned.mutation).searches,
            prediction=self._prediction(found),
            image=encode_png(found.pixels),
            mask=encode_png(found.mask),
            mutated_mask=encode_png(found.mutated_mask),
            drawn_mask=None if found.drawn_mask is None else encode_png(found.drawn_mask),
            iou=found.iou,
            verdict=verdict_for(same_label=same_label, iou=found.iou, threshold=self._settings.threshold),
            sars=sars_components(own.original.pixels, found.pixels, ranges=255, dp=found.dp),
            missing_concepts=len(concepts.missing),
            new_concepts=len(concepts.new),
        )

    def _prediction(self, found: ExplainedOriginal | MaskComparison) -> Prediction:
        return Prediction(found.label, self._classifier.class_name(found.label), found.confidence)

    def _seed(self, own: _Explained, *purpose: object) -> int:
        return stable_seed(self._settings.seed, own.digest, *purpose)
