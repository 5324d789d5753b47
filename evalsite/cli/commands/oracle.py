import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from evalsite.cli.model_options import accuracy_row, mask_choices, model_options, shared_options
from evalsite.cli.output import Terminal, print_json, print_rows, warn
from oracle.core.errors import InputError
from oracle.core.mutations import MUTATIONS, expand_names
from oracle.core.runs.records import Verdict
from oracle.core.runs.run_report import RunReport
from sightjury.auditing import audit
from sightjury.choices import calibration_of
from sightjury.gates import breaches
from sightjury.runs import Run

PASSED_ON = (
    "mutations",
    "mutated",
    "pairs",
    "strength",
    "seed",
    "threshold",
    "styles",
    "hunt",
    "quota",
    "bins",
    "controls",
)
FOLDER = click.Path(file_okay=False, path_type=Path)
SHARE = click.FloatRange(0, 1)


@click.command("oracle")
@model_options
@click.option("--out", type=FOLDER, required=True, help="The folder for pairs.csv, the PNGs and report.html.")
@click.option("--resume", is_flag=True, help="Finish the run that was stopped in --out, if there is one.")
@click.option(
    "--mutations",
    help="Names, families or module:function, with commas between. [default: all but steer and the corruptions] "
    + ", ".join(MUTATIONS),
)
@click.option("--mutated", type=click.Path(path_type=Path), help="Your own changed images, named like their originals.")
@click.option("--pairs", type=int, help="How many pairs to make. [default: one for each image and mutation]")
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
@click.option("--compare", type=FOLDER, multiple=True, help="An earlier --out to compare this run with in the report.")
@click.option("--fail-above", type=SHARE, metavar="RATE", help="Exit with 1 if the hidden-defect rate is higher.")
@click.option("--fail-confirmed-above", type=SHARE, metavar="RATE", help="The same for the confirmed defect rate.")
def command(out: Path, resume: bool, compare: tuple[Path, ...], **options: Any) -> None:
    """Find hidden defects: pairs with the same label but different decisions.

    IMAGES is a folder, a zip or a tar of images, or a data set in MNIST's, CIFAR's or NumPy's format.
    """
    from evalsite.cli import run_report_file

    limits = {"confirmed": options["fail_confirmed_above"], "hidden": options["fail_above"]}
    _require_a_rate(options)
    calibration = calibration_of(options["calibration"])
    feedback = _Reporting([run_report_file.load_for_comparison(folder) for folder in compare])
    arguments = (
        {name: options[name] for name in PASSED_ON} | mask_choices(options, calibration) | shared_options(options)
    )
    arguments |= {"calibration": calibration, "feedback": feedback}
    with _saying_how_far():
        run = audit(options["model"], options["images"], out=out, resume=resume, **arguments)
    if options["as_json"]:
        print_json(run.as_json())
    else:
        _print_findings(run.report, out)
    for breach in breaches(run.report.summary.overall, **limits):
        raise click.ClickException(breach)


class _Reporting(Terminal):
    """This feedback writes the report with the site's own templates."""

    def __init__(self, others: Sequence[Run]) -> None:
        super().__init__()
        self._others = others

    def write_report(self, run: Run) -> None:
        from evalsite.cli import run_report_file

        run_report_file.write(run, self._others, self.warn)


def _require_a_rate(options: dict[str, Any]) -> None:
    flag = "--fail-confirmed-above" if options["fail_above"] is None else "--fail-above"
    if options[flag[2:].replace("-", "_")] is None:
        return
    named = "" if options["mutated"] else options["mutations"] or ""
    only_steers = (
        named and ":" not in named and all(MUTATIONS[name].searches for name in expand_names(named.split(",")))
    )
    if options["hunt"] or only_steers:
        kind = "A hunt" if options["hunt"] else "Steering"
        raise InputError(f"{kind} gives no defect rate, so {flag} cannot check one.")


@contextmanager
def _saying_how_far() -> Iterator[None]:
    """Print how far a stopped run got. A scheduler's SIGTERM stops it in the same way as Ctrl-C."""
    can_listen = threading.current_thread() is threading.main_thread()
    before = signal.signal(signal.SIGTERM, signal.default_int_handler) if can_listen else None
    try:
        yield
    except BaseException as error:
        for note in vars(error).pop("__notes__", ()):
            warn(note)
        raise
    finally:
        if can_listen:
            signal.signal(signal.SIGTERM, before)


def _print_findings(report: RunReport, out: Path) -> None:
    overall, calibration = report.summary.overall, report.settings.calibration
    print_rows(
        {
            **accuracy_row(report.label_check),
            "Pairs": f"{overall.pairs:,}",
            **{f"  {verdict.label}": f"{overall.verdicts[verdict]:,}" for verdict in Verdict},
            "Confirmed defects": f"{overall.confirmed_defects:,}",
            "Pairs in the rates": f"{overall.counts.rated:,}  (drawn at random, with the same label and an IoU)",
            "Confirmed defect rate": overall.confirmed_defect_rate.in_words(".1%"),
            "Hidden-defect rate": report.defect_rate.in_words(".1%"),
            "Threshold": f"{report.settings.threshold:.3g} ({calibration.standing if calibration else 'uncalibrated'})",
            **{f"Quota: {name}": f"{count:,}" for name, count in (report.quota or {}).items()},
            "Report": out / "report.html",
        }
    )
