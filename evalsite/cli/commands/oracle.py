from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from evalsite.cli.destinations import require_writable
from evalsite.cli.model_options import (
    Subject,
    accuracy_row,
    check_masks,
    explanation_of,
    model_options,
    reading,
    subject_of,
)
from evalsite.cli.output import in_words, print_json, print_rows, progress, warn
from oracle.core.errors import InputError
from oracle.core.estimate import Estimate
from oracle.core.mutations import DEFAULT_MUTATIONS, MUTATIONS, expand_names
from oracle.core.readers.limits import MAX_STYLES
from oracle.core.readers.tables import read_file
from oracle.core.runs.calibration import CalibratedThreshold
from oracle.core.runs.plan import cutoff_sources, pair_count, plan_rounds
from oracle.core.runs.quota import Quota, parse_bins
from oracle.core.runs.records import Verdict
from oracle.core.runs.reliance import Cutoff
from oracle.core.runs.run_folder import RunDescription, RunWriter, StoredPair
from oracle.core.runs.run_report import RunReport, report_on
from oracle.core.runs.settings import RunSettings
from oracle.core.runs.summary import Outcome

if TYPE_CHECKING:
    from oracle.engine.runs.runner import Runner

FOLDER = click.Path(file_okay=False, path_type=Path)
SHARE = click.FloatRange(0, 1)


@click.command("oracle")
@model_options
@click.option("--out", type=FOLDER, required=True, help="The folder for pairs.csv, the PNGs and report.html.")
@click.option(
    "--mutations", help=f"Names or families, with commas between. [default: all but steer] {', '.join(MUTATIONS)}"
)
@click.option("--pairs", type=int, help="[default: one for each image and mutation]")
@click.option("--strength", type=(SHARE, SHARE), default=(0.0, 1.0), metavar="LOW HIGH", help="The range to draw from.")
@click.option("--styles", type=click.Path(path_type=Path), help="Your own images for style and colour transfer.")
@click.option(
    "--threshold", type=SHARE, help="Under this IoU, a kept label is a hidden defect. [default: the recipe's]"
)
@click.option(
    "--calibration",
    type=click.Path(path_type=Path),
    help="A file that sets the threshold and the masks, from raters' answers.",
)
@click.option("--hunt", type=int, default=0, metavar="TRIES", help="Search each pair's parameters for a low IoU.")
@click.option("--quota", type=int, metavar="N", help="Stop once each set holds N pairs, or at --pairs.")
@click.option("--bins", default="", help="The quota's sets, such as 0-0.2,0.8-1. [default: same and changed label]")
@click.option("--controls", type=int, help="Images to check the masks on. [default: 8 to 100, by the run's size]")
@click.option("--compare", type=FOLDER, multiple=True, help="An earlier --out to set beside this run in the report.")
@click.option("--fail-above", type=SHARE, metavar="RATE", help="Exit with 1 if the hidden-defect rate is higher.")
@click.option("--fail-confirmed-above", type=SHARE, metavar="RATE", help="The same for the confirmed defect rate.")
def command(out: Path, compare: tuple[Path, ...], **options: Any) -> None:
    """Find hidden defects: pairs with the same label but different decisions.

    IMAGES is a folder, a zip or a tar of images, or a data set in MNIST's, CIFAR's or NumPy's format.
    """
    from evalsite.cli import run_report_file

    _require_safe_out(out, options["images"])
    require_writable(*(out / name for name in ("run.json", "pairs.csv", "report.html")))
    settings, limits = _settings(options), (options["fail_confirmed_above"], options["fail_above"])
    if limits != (None, None) and (settings.hunt or all(MUTATIONS[name].searches for name in settings.mutations)):
        flag = "--fail-confirmed-above" if limits[1] is None else "--fail-above"
        raise InputError(
            f"{'A hunt' if settings.hunt else 'Steering'} gives no defect rate, so {flag} cannot check one."
        )
    others = [run_report_file.load_for_comparison(folder) for folder in compare]
    styles = _styles(options["styles"])
    outcomes: list[Outcome] = []
    with subject_of(options) as subject:
        if options["mutations"] is None and subject.classifier.framing.channels == 1:
            settings = replace(
                settings, mutations=tuple(name for name in settings.mutations if not MUTATIONS[name].needs_colour)
            )
        with subject.runner(settings, styles) as runner:
            settings.require_calibration_to_fit(runner.facts.method)
            check = subject.check_labels(runner)
            cutoff = runner.cutoff(cutoff_sources(len(subject.images.entries), settings), subject.read)
            writer = RunWriter(out, subject.spec.title)
            writer.describe(
                RunDescription(subject.spec.title, settings, runner.facts, cutoff=cutoff, label_check=check)
            )
            for stored in _make_pairs(subject, runner, settings, cutoff, outcomes):
                writer.add(stored)
            controls = check_masks(subject, runner, settings, pairs=len(outcomes))
    report = report_on(subject.spec.title, settings, asdict(runner.facts), outcomes, controls, cutoff, check)
    result = report.as_json() | {"skipped": [asdict(file) for file in subject.images.skipped]}
    writer.describe(
        RunDescription(subject.spec.title, settings, runner.facts, controls, cutoff, check), findings=result
    )
    run_report_file.write(out, report, subject.images.skipped, others)
    for caution in report.cautions[len(check.warnings) if check else 0 :]:  # those were given before the work
        warn(caution)
    if options["as_json"]:
        print_json(result | subject.readings())
    else:
        _print_findings(report, out)
    _check_rate("confirmed defect rate", report.summary.overall.confirmed_defect_rate, limits[0])
    _check_rate("hidden-defect rate", report.summary.overall.defect_rate, limits[1])


def _settings(options: dict[str, Any]) -> RunSettings:
    if options["bins"] and options["quota"] is None:
        raise InputError("--bins names a quota's sets, so it needs --quota.")
    file = options["calibration"]
    if file and options["threshold"] is not None:
        raise InputError("--calibration sets the threshold, so leave --threshold out.")
    calibration = CalibratedThreshold.from_file(str(file), read_file(file)) if file else None
    settings = RunSettings(
        mutations=DEFAULT_MUTATIONS if options["mutations"] is None else expand_names(options["mutations"].split(",")),
        explanation=explanation_of(options, calibration),
        quota=None if options["quota"] is None else Quota(options["quota"], parse_bins(options["bins"])),
        **{name: options[name] for name in ("pairs", "seed", "strength", "hunt", "controls")},
    ).judged_by(calibration, options["threshold"])
    settings.require_calibration_to_fit()
    return settings


def _require_safe_out(out: Path, images: Path) -> None:
    """Refuse an --out that lies inside the input, or in which a run would overwrite files that no run wrote."""
    if out.resolve().is_relative_to(images.resolve()):
        raise InputError(f"--out lies inside {images}, so a later run would take its results for input.")
    taken = [name for name in ("pairs.csv", "report.html", "images", "masks") if (out / name).exists()]
    if taken and not (out / "run.json").exists():
        raise InputError(f"{out / taken[0]} exists and is not from an earlier run. Choose another --out.")


def _styles(path: Path | None) -> dict[str, bytes] | None:
    if path is None:
        return None
    with reading(path) as found:
        if len(found.entries) > MAX_STYLES:
            raise InputError(f"{path} holds {len(found.entries):,} images; a set of styles may have {MAX_STYLES:,}.")
        return {entry.name: found.read(entry) for entry in found.entries}


def _make_pairs(
    subject: Subject, runner: "Runner", settings: RunSettings, cutoff: Cutoff, outcomes: list[Outcome]
) -> Iterator[StoredPair]:
    entries = subject.images.entries
    total = pair_count(len(entries), settings)
    with progress("Making pairs") as report:
        for tasks in plan_rounds(len(entries), settings):
            for pair in runner.pairs(tasks, subject.read, cutoff):
                outcomes.append(Outcome.of(pair))
                report(len(outcomes), total)
                yield StoredPair(pair, entries[pair.original.source].name, entries[pair.original.source].label)
            if settings.quota and settings.quota.is_full((pair.same_label, pair.iou) for pair in outcomes):
                return
    if settings.quota:
        warn(f"The budget of {total:,} pairs was spent before the quota was full.")


def _print_findings(report: RunReport, out: Path) -> None:
    overall, calibration = report.summary.overall, report.settings.calibration
    print_rows(
        {
            **accuracy_row(report.label_check),
            "Pairs": f"{overall.pairs:,}",
            **{f"  {verdict.label}": f"{overall.verdicts[verdict]:,}" for verdict in Verdict},
            "Confirmed defects": f"{overall.confirmed_defects:,}",
            "Confirmed defect rate": in_words(overall.confirmed_defect_rate, ".1%"),
            "Hidden-defect rate": in_words(report.defect_rate, ".1%"),
            "Threshold": f"{report.settings.threshold:.3g} ({calibration.standing if calibration else 'uncalibrated'})",
            **{f"Quota: {name}": f"{count:,}" for name, count in (report.quota or {}).items()},
            "Report": out / "report.html",
        }
    )


def _check_rate(title: str, rate: Estimate, limit: float | None) -> None:
    if limit is None:
        return
    if rate.value is None:  # a check that measured nothing has not passed
        raise click.ClickException(f"The {title} is undefined: {rate.reason}.")
    if rate.value > limit:
        raise click.ClickException(f"The {title}, {rate.value:.1%}, is above {limit:.1%}.")
