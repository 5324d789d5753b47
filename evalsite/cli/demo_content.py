"""This module builds the demo: two real oracle runs, an open study, a finished rehearsal, and a workbench."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from django.contrib.auth.models import User
from django.core.files import File
from django.core.files.base import ContentFile

from evalsite.cli.demo_shortcut import planted_run
from evalsite.teams import accounts
from oracle.core.readers.image_set import open_images
from oracle.core.readers.samples import sample_crops, sample_digits
from oracle.core.runs.settings import RunSettings
from oracle.core.workbench.settings import SearchSettings, TreeSettings
from oracle.inputs.image_sets import create_dataset
from oracle.models import Bench, Dataset, Job, Run
from oracle.platform.jobs import queue
from oracle.platform.scope import Role
from oracle.runs.start import start_run
from oracle.workbench.attack_batches import random_images, start_batch
from oracle.workbench.benches import create_bench
from studies.design.spec import Design
from studies.models import Study
from studies.setup import lifecycle
from studies.setup.drafting import save_draft
from studies.setup.simulating import start_simulation

ACCOUNT = "demo"
MODEL = "resnet18.a1_in1k"
MUTATIONS = ("blur", "brightness", "contrast", "rotation", "scale", "translation", "shear", "fgsm", "steer")
DIGITS = "scikit-learn's digits"
MOST_IMAGES = 28
SHORT_STUDY = {
    "sample": {"pairs": 100},
    "task": {"block_size": 20, "blocks_per_rater": 2, "practice_trials": 4, "practice_mark": 75},
    "checks": {"identical": 2, "disjoint": 2, "repeat": 2},
}

Waiter = Callable[[Job, str], None]  # returns once the job is done


@dataclass(frozen=True)
class Demo:
    run: Run
    open_study: Study
    simulated_study: Study
    bench: Bench
    planted_run: Run


def demo_password() -> str:
    """Create the demo account or reset its password, and return the password.

    It is new on every start, because only its hash is stored.
    """
    if User.objects.filter(username=ACCOUNT).exists():
        return accounts.reset_password(ACCOUNT)
    return accounts.add_account(ACCOUNT, role=Role.ADMIN, founds_projects=True)


def photographs(images: Path | None, warn: Callable[[str], None]) -> list["File[bytes]"]:
    """Return the built-in sample crops, or an evenly spaced few of the user's images, so that the wait is short."""
    if images is None:
        return [ContentFile(data, name) for name, data in sample_crops().items()]
    with open_images(images) as found:
        for file in found.skipped:
            warn(f"Skipped {file.name}: {file.reason}")
        count = len(found.entries)
        if count > MOST_IMAGES:
            warn(f"The demo uses {MOST_IMAGES} of these {count:,} images. Upload them on the site for a run on all.")
        chosen = sorted({position * count // MOST_IMAGES for position in range(MOST_IMAGES)})
        return [ContentFile(found.read(found.entries[at]), found.entries[at].name) for at in chosen]


def build_demo(title: str, files: list["File[bytes]"], seed: int, wait: Waiter) -> Demo:
    """Create the demo's objects and wait for their jobs. Reuse those from an earlier start, and resume their jobs."""
    user = User.objects.get(username=ACCOUNT)

    def finish(job: Job | None, activity: str) -> None:
        if job:
            queue.resume(job)
            wait(job, activity)

    dataset = _earlier_dataset(title, files) or create_dataset(name=title, files=files, user=user)
    finish(dataset.job, "Reading the photographs")
    dataset.refresh_from_db()

    # Even a handful of images must give enough pairs to fit a curve.
    settings = RunSettings(MUTATIONS, pairs=max(dataset.size, 20) * len(MUTATIONS), seed=seed)
    name = f"ResNet-18 on {title}"[:120]
    run = next((run for run in dataset.runs.filter(name=name) if run.settings.seed == seed), None) or start_run(
        name=name, dataset=dataset, model=MODEL, settings=settings, user=user
    )
    finish(run.job, "Running the oracle")

    planted = planted_run(user, seed, finish)

    studies = Study.objects.filter(sources__run=run)
    study = studies.filter(simulated=False).last()
    if study is None:
        design = Design.of(SHORT_STUDY, {"sample": {"seed": seed}})
        study = save_draft(Study(name="Open study: try rating", created_by=user), design, runs=[run])
        lifecycle.move(study, Study.State.OPEN, user)
    simulated = studies.filter(simulated=True).last() or start_simulation(
        study, user=user, name="Finished by simulated raters"
    )
    finish(simulated.job, "Simulating raters")
    return Demo(run, study, simulated, _digits_bench(user, seed, finish), planted)


def _digits_bench(user: User, seed: int, finish: Callable[[Job, str], None]) -> Bench:
    digits = Dataset.objects.filter(name=DIGITS).last() or create_dataset(
        name=DIGITS, files=[ContentFile(sample_digits(), "digits.npz")], user=user
    )
    finish(digits.job, "Reading the digits")
    bench = digits.benches.last() or create_bench(
        name="Tree on the digits", dataset=digits, model=TreeSettings(seed=seed), user=user
    )
    finish(bench.job, "Training a tree")
    bench.refresh_from_db()
    batch = bench.launches.last() or start_batch(
        bench, random_images(bench, 40, "all", seed), SearchSettings(attacks=3, seed=seed), user
    )
    finish(batch.job, "Attacking it")
    return bench


def _earlier_dataset(title: str, files: list["File[bytes]"]) -> Dataset | None:
    """Find the image set that an earlier start made from these files.

    Contents are compared, because a folder with the same name may now hold different photographs.
    """
    digests = sorted(hashlib.sha256(file.open().read()).hexdigest() for file in files)
    for dataset in Dataset.objects.filter(name=title, size=len(files)):
        if sorted(image.file.rpartition("/")[2] for image in dataset.images.all()) == digests:
            return dataset
    return None
