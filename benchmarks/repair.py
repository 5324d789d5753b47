"""This module repairs models with a planted shortcut, beside plain augmentation and an honest twin."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
import yaml

from benchmarks.validity.planted import TESTED, Task, follows_mark, marked_tests, planted_model
from benchmarks.validity.running import CPU, as_files, rates, run
from evalsite.cli.output import json_option, print_json, warn
from oracle.core.audits.measures import CONFIRMED, LABEL_CHANGES
from oracle.core.audits.repair import CLEAN
from oracle.core.audits.repair_settings import RepairSettings
from oracle.core.imaging.images import Pixels
from oracle.core.provenance import digest_of
from oracle.core.readers.collection import Entry
from oracle.core.readers.image_set import ImageSet
from oracle.core.runs.settings import RunSettings
from oracle.core.runs.shortcuts import SHORTCUTS, Shortcut, training_set
from oracle.engine.repair.auditing import Auditor
from oracle.engine.repair.repairing import OCCLUSION, SECOND_PAIRS, repair

REPAIRED_ON = 2_000
PATH = click.Path(exists=True, path_type=Path)


def image_set(images: Sequence[Pixels], labels: Sequence[int]) -> ImageSet:
    files = as_files(images)
    entries = [
        Entry(str(at), digest_of([file]), "", f"{label:02}")
        for at, (file, label) in enumerate(zip(files, labels, strict=False))
    ]
    return ImageSet(entries, [], lambda entry: files[int(entry.name)])


def measure(task: Task, shortcut: Shortcut, clean: Task | None, *, mislabelled: bool = False) -> dict[str, Any]:
    """Repair on marked images with their true labels or, if `mislabelled`, on the very set that taught the shortcut."""
    model, started = planted_model(task, shortcut, honest=False), time.perf_counter()
    images, labels = task.images[TESTED:], task.labels[TESTED:]
    if mislabelled:
        given = image_set(*training_set(shortcut, images, labels, 0))
    else:
        given = image_set([shortcut.on(*each) for each in zip(images[:REPAIRED_ON], labels, strict=False)], labels)
    unmarked = image_set(clean.images, clean.labels) if clean else image_set(task.images[:TESTED], task.labels)
    settings = RunSettings((shortcut.mutation,), strength=shortcut.strength)
    made = repair(model, Auditor(task.name, given, CPU, {}, lambda *_: None), RepairSettings(settings), unmarked)
    seconds, found = time.perf_counter() - started, made.exporter.publication
    result: dict[str, Any] = {"seconds": round(seconds), "follows_mark_before": follows_mark(model, task, shortcut)}
    for name, new, outcomes in (
        ("repaired", made.model, found.repaired),
        ("augmented", made.baseline, found.augmented),
    ):
        changes = {part: each.changes[CONFIRMED.name] for part, each in outcomes.parts.items()}
        changes |= {
            "label_changes": outcomes.trained.changes[LABEL_CHANGES.name],
            "clean_accuracy": outcomes.accuracy[CLEAN],
        }
        result[name] = {"follows_mark": follows_mark(new, task, shortcut)} | {
            part: [each.before.value, each.after.value, each.difference.ci] for part, each in changes.items()
        }
    second = RunSettings(settings.mutations, strength=settings.strength, explanation=OCCLUSION)
    twin, files = planted_model(task, shortcut, honest=True), as_files(marked_tests(task, shortcut, 0)[:SECOND_PAIRS])
    return result | {"twin_by_second_method": rates(run(twin, files, second), second.threshold)["confirmed_share"]}


@click.command()
@click.option("--digits", type=PATH, help="Labelled grey images. [default: scikit-learn's digits]")
@click.option("--small-photographs", type=PATH, help="Labelled colour images to plant a shortcut in as well.")
@json_option
def main(digits: Path | None, small_photographs: Path | None, as_json: bool) -> None:
    """Measure what a repair does to planted shortcuts. Each figure is before, after, and the change's interval."""
    grey = Task.read(digits, "lenet5") if digits else Task.digits()
    clean = Task.read(digits, "lenet5", spare=True) if digits else None
    cases = [(grey, "tag", clean, False), (grey, "ruler", clean, False), (grey, "tag", clean, True)]
    if small_photographs:
        cases.append(
            (
                Task.read(small_photographs, "photo-cnn"),
                "ruler",
                Task.read(small_photographs, "photo-cnn", spare=True),
                False,
            )
        )
    result = {}
    for task, name, others, mislabelled in cases:
        warn(title := f"{name} on {task.name}{', with the misleading labels' if mislabelled else ''}")
        result[title] = measure(task, SHORTCUTS[name], others, mislabelled=mislabelled)
    print_json(result) if as_json else click.echo(yaml.safe_dump(result, sort_keys=False))


if __name__ == "__main__":
    main()
