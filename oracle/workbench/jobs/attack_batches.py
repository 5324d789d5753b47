"""This job runs the attacks of an attack batch, and stores them as they finish."""

import time
from dataclasses import asdict, dataclass, field

from oracle.core.imaging.images import Mask, encode_png
from oracle.core.iou import iou
from oracle.core.workbench.attacking import AttackOutcome, attack_image
from oracle.core.workbench.evolution import Best
from oracle.core.workbench.survey import brief
from oracle.models import Launch, PixelAttack
from oracle.platform.jobs.leases import Lease
from oracle.workbench.benches import image_of, rows_of
from oracle.workbench.jobs.benches import victim_of

STORE_EVERY_SECONDS = 0.2


def attack_images(lease: Lease) -> None:
    """Run a batch's attacks. A job that is resumed continues after the last attack that was stored."""
    batch = Launch.objects.select_related("bench").get(job=lease.job)
    bench, settings = batch.bench, batch.settings
    victim, rows, store = victim_of(bench), rows_of(bench), _Store(batch, lease, batch.attacks.count())
    truth = dict(zip(rows["image"], rows["truth"], strict=True))
    first, first_repeat = divmod(store.done, settings.attacks)
    for store.image in batch.images[first:]:
        image = image_of(bench, store.image)
        repeats, first_repeat, mask = range(first_repeat, settings.attacks), 0, None
        for outcome in attack_image(victim, image, store.image, settings, repeats, store.follow):
            mask = victim.mask(image) if mask is None else mask
            store.add(outcome, truth[store.image], mask, victim.mask(outcome.attacked))
    store.flush(None)


@dataclass
class _Store:
    """A store buffers finished attacks, and writes them to the database with the batch's progress."""

    batch: Launch
    lease: Lease
    done: int
    image: int = 0
    waiting: list[PixelAttack] = field(default_factory=list)
    stored_at: float = field(default_factory=time.monotonic)

    def follow(self, path: list[Best]) -> None:
        """Write the buffer and the running attack's path if a write is due, then let urgent jobs run."""
        if time.monotonic() - self.stored_at > STORE_EVERY_SECONDS:
            self.flush({"image": self.image, "path": _as_json(path)})
            self.lease.run_urgent_chunks()

    def add(self, outcome: AttackOutcome, truth: int, mask: Mask | None, attacked_mask: Mask | None) -> None:
        self.done += 1
        leaves = outcome.look.leaves
        attack = PixelAttack(
            launch=self.batch,
            number=self.done,
            image=self.image,
            truth=truth,
            **{name: getattr(outcome, name) for name in ("before", "after", "success", "first_success", "weak_pixels")},
            pixels=outcome.path[-1].pixels,
            path=_as_json(outcome.path),
            features=brief(outcome.look.features[0, self.batch.bench.fact("shown")]),
            leaf=None if leaves is None else int(leaves[0]),
            **asdict(outcome.sars),
        )
        if mask is not None and attacked_mask is not None:
            attack.mask, attack.attacked_mask, attack.iou = (
                encode_png(mask),
                encode_png(attacked_mask),
                iou(mask, attacked_mask),
            )
        self.waiting.append(attack)
        if self.done == 1:
            self.flush(None)

    def flush(self, under_way: dict[str, object] | None) -> None:
        with self.lease.writing(done=self.done, size=len(self.batch.images) * self.batch.settings.attacks):
            PixelAttack.objects.bulk_create(self.waiting)
            Launch.objects.filter(pk=self.batch.pk).update(under_way=under_way)
        self.waiting, self.stored_at = [], time.monotonic()


def _as_json(path: list[Best]) -> list[object]:
    return [[best.pixels, best.label, round(best.probability, 4), best.success] for best in path]
