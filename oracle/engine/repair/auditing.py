"""This module audits a model on some images in memory, for a repair."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import torch

from oracle.core.audits.audit import Audit, PairRow
from oracle.core.imaging.overlays import PairPictures
from oracle.core.readers.image_set import ImageSet
from oracle.core.runs.plan import cutoff_sources, pair_count, plan_rounds
from oracle.core.runs.run_folder import RunDescription, StoredPair
from oracle.core.runs.settings import RunSettings
from oracle.engine.models.classifier import Classifier
from oracle.engine.mutations.own import Own
from oracle.engine.robustness.targets import Progress
from oracle.engine.runs.runner import Runner
from oracle.engine.runs.scheduling import Scheduler


@dataclass(frozen=True)
class Auditor:
    title: str  # of the model
    images: ImageSet
    device: torch.device
    own: Mapping[str, Own]
    progress: Progress
    batch_size: int | None = None

    def audit(
        self,
        name: str,
        model: Classifier,
        positions: Sequence[int],
        settings: RunSettings,
        activity: str,
        *,
        pictured: bool = False,
    ) -> Audit:
        """Run the oracle on the images at these positions. Only a `pictured` audit keeps its pairs' pictures."""

        def read(source: int) -> bytes:
            return self.images.read_at(positions[source])

        rows, pictures, total = [], {}, pair_count(len(positions), settings)
        scheduler = Scheduler(self.device, self.batch_size)
        with Runner(model, settings, self.device, scheduler=scheduler, own_mutations=self.own) as runner:
            cutoff = runner.cutoff(cutoff_sources(len(positions), settings), read)
            for pair in runner.pairs(next(plan_rounds(len(positions), settings)), read, cutoff):
                entry = self.images.entries[positions[pair.original.source]]
                rows.append(PairRow.of(StoredPair(pair, entry.name, entry.label)))
                if pictured:
                    files = _kept(pair.original.image), _kept(pair.image), pair.mask, pair.mutated_mask, pair.drawn_mask
                    pictures[pair.number] = PairPictures(*files)
                self.progress(activity, len(rows), total)
            provenance = runner.provenance(self.images.digest)
        description = RunDescription(self.title, settings, runner.facts, cutoff=cutoff, provenance=provenance)
        return Audit(name, description, sorted(rows, key=lambda row: row.number), lambda row: pictures[row.number])


def _kept(file: bytes) -> Callable[[], bytes]:
    return lambda: file
