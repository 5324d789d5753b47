"""This module makes a run's pairs into its folder, which says at every moment how far the run has got."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from oracle.core.readers.as_read import listed
from oracle.core.reporting.words import counted
from oracle.core.runs.plan import cutoff_sources, pair_count, plan_rounds, remaining_tasks
from oracle.core.runs.progress import Unfinished
from oracle.core.runs.records import PairRecord, RunFacts, Verdict
from oracle.core.runs.run_folder import RunDescription, RunWriter, StoredPair
from oracle.core.runs.settings import RunSettings
from oracle.engine.mutations.own import lines_up
from oracle.engine.runs.runner import Runner
from sightjury import resuming
from sightjury.runs import Run
from sightjury.subjects import Subject

FIRST_REPORT_SECONDS, LEAST_SECONDS_BETWEEN_REPORTS = 3.0, 10.0
WORK_FOR_A_REPORT = 30  # the time between two reports, over the time that one takes
DETAILS_KEPT = 4_096  # more than the images whose pairs are being made at once


def make_run(
    subject: Subject,
    runner: Runner,
    settings: RunSettings,
    folder: Path,
    digests: dict[str, str],
    earlier: Run | None,
    *,
    is_temporary: bool,
) -> Run:
    """Make the run, or what an `earlier` one in the folder lacks. Whatever stops it, the folder gets a report."""
    if earlier and earlier.complete:
        resuming.require_same_code(earlier, [each.pair for each in earlier.records], subject, runner)
        return earlier
    if earlier:
        kept, description = resuming.kept_pairs(earlier, subject, runner), earlier.description
    else:
        kept, description = [], _describe(subject, runner, settings, digests)
    total = pair_count(len(subject.images.entries), settings)
    writer = RunWriter(folder, description.model, continues=earlier is not None)
    description = replace(description, unfinished=Unfinished(total), pairs=None)
    work = _Work(subject, runner, writer, description, is_temporary)
    for pair in kept:
        work.count(pair)
    try:
        work.save_description()
        work.make_pairs(total)
        controls = subject.check_masks(runner, settings, pairs=len(work.made))
    except BaseException as error:
        with suppress(Exception):  # what stopped it, such as a full disk, must not be hidden by a second error
            work.report()
        advice = f"repeat the call with {'that as --out and with ' * is_temporary}--resume"
        error.add_note(
            f"The run stopped at {len(work.made):,} of {total:,} pairs. {folder} holds them, with a report. "
            f"To finish it, {subject.feedback.worded(advice)}."
        )
        raise
    work.description = replace(work.description, controls=controls, unfinished=None, pairs=len(work.made))
    work.warn_of_unaligned_defects()
    return work.report(with_page=not is_temporary)


def _describe(subject: Subject, runner: Runner, settings: RunSettings, digests: dict[str, str]) -> RunDescription:
    sources = cutoff_sources(len(subject.images.entries), settings)
    facts = _warned(subject, runner.facts, runner.check_own_mutations(sources, subject.read))
    check, cutoff = subject.check_labels(runner), runner.cutoff(sources, subject.read)
    return RunDescription(
        subject.spec.title,
        settings,
        facts,
        cutoff=cutoff,
        label_check=check,
        digests=digests,
        provenance=runner.provenance(digests["images"]),
    )


def _warned(subject: Subject, facts: RunFacts, warnings: Sequence[str]) -> RunFacts:
    for warning in warnings:
        subject.feedback.warn(warning)
    return replace(facts, note=" ".join(filter(None, [facts.note, *warnings])))


@dataclass
class _Work:
    subject: Subject
    runner: Runner
    writer: RunWriter
    description: RunDescription
    is_temporary: bool
    made: dict[int, tuple[bool, float | None]] = field(default_factory=dict)  # same label and IoU, by pair number
    unaligned_defects: list[int] = field(default_factory=list)

    def count(self, pair: PairRecord) -> None:
        self.made[pair.number] = pair.same_label, pair.iou
        if pair.verdict == Verdict.HIDDEN_DEFECT and not lines_up(pair.parameters):
            self.unaligned_defects.append(pair.number)

    def warn_of_unaligned_defects(self) -> None:
        """Name the defects that may show only a movement which no map has undone."""
        facts, numbers = self.description.facts, sorted(self.unaligned_defects)
        if numbers and facts:
            warning = (
                f"In {counted(len(numbers), 'hidden defect{s}')} the images do not line up, so a low IoU may show just "
                f"that things moved. Look at {'pairs' if numbers[1:] else 'pair'} {listed(list(map(str, numbers)))}."
            )
            self.description = replace(self.description, facts=_warned(self.subject, facts, [warning]))

    def make_pairs(self, total: int) -> None:
        subject, settings, entries = self.subject, self.description.settings, self.subject.images.entries
        describe = self.runner.details(entry.label for entry in entries)
        details_of = lru_cache(DETAILS_KEPT)(
            lambda at: describe(subject.read(at), entries[at].label, entries[at].columns)
        )
        report_at = time.monotonic() + FIRST_REPORT_SECONDS
        with subject.feedback.progress("Making pairs") as progress:
            for tasks in plan_rounds(len(entries), settings):
                left = remaining_tasks(tasks, self.made)
                for pair in self.runner.pairs(left, subject.read, self.description.cutoff):
                    entry = entries[pair.original.source]
                    self.writer.add(StoredPair(pair, entry.name, entry.label, details_of(pair.original.source)))
                    self.count(pair)
                    progress(len(self.made), total)
                    if (started := time.monotonic()) > report_at:  # a killed process cannot write one at its end
                        self.report(with_page=not self.is_temporary)
                        pause = WORK_FOR_A_REPORT * (time.monotonic() - started)
                        report_at = started + max(LEAST_SECONDS_BETWEEN_REPORTS, pause)
                last = tasks[-1].pairs[-1].number
                if settings.quota and settings.quota.is_full(each for at, each in self.made.items() if at <= last):
                    return
        if settings.quota:
            subject.feedback.warn(f"The budget of {total:,} pairs was spent before the quota was full.")

    def save_description(self, findings: Mapping[str, Any] | None = None) -> None:
        skipped = {"skipped": [asdict(file) for file in self.subject.images.skipped]}
        self.writer.describe(self.description, **self.subject.readings(), findings={**(findings or {}), **skipped})

    def report(self, *, with_page: bool = True) -> Run:
        """Write the findings into run.json and report.html. They come from the folder, as a later reader's do."""
        self.save_description()
        run = Run(self.writer.folder)
        self.save_description(run.report.as_json())
        run.accept_changes()
        if with_page:
            self.subject.feedback.write_report(run)
        else:  # drawing takes a second, so that waits until the run is saved
            (run.folder / "report.html").unlink(missing_ok=True)
        return run
