from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from evalsite.cli import ledger_command, prolific_commands
from evalsite.cli.output import json_option, print_json, print_rows, progress, seed_option, warn
from evalsite.cli.publishing import OUT, print_report, require_exportable, write_export
from evalsite.cli.site_options import data_dir_option, on_a_study, open_site, project_option
from sightjury.folders import require_writable
from sightjury.text import printable

if TYPE_CHECKING:
    from oracle.core.publishing.exports import Exporter
    from studies.models import Study
    from studies.publishing.publication import Publication
    from studies.setup.checklist import Checklist

FILE = click.Path(dir_okay=False, path_type=Path)


@click.group("study")
def command() -> None:
    """Make, rehearse and report on studies. STUDY is a study's number or its name."""


command.add_command(prolific_commands.command)
command.add_command(ledger_command.command)


@command.command("preset")
@click.argument("name", default="recommended")
def print_preset(name: str) -> None:
    """Print a YAML file to start from.

    NAME is recommended, adaptive, paper, paper-timed, same-object, which-altered, rate-pair, rate-images,
    rate-decision, preference or region.
    """
    from studies.design.presets import preset
    from studies.design.study_file import StudyFile, write_study_file

    click.echo(write_study_file(StudyFile("", (), (), preset(name))).encode(), nl=False)


@command.command("create")
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--open", "is_open", is_flag=True, help="Open it at once, which fixes the design.")
@project_option
@data_dir_option()
@json_option
def create(file: Path, is_open: bool, project: str | None, data_dir: Path, as_json: bool) -> None:
    """Make a draft from a YAML file."""
    from oracle.core.readers.tables import read_file

    data = read_file(file)
    open_site(data_dir, project=project)
    from studies.design.study_file import read_study_file
    from studies.models import Study
    from studies.setup import drafting, lifecycle
    from studies.setup.summaries import sample_table

    if is_open:
        design = read_study_file(str(file), data).design
        lifecycle.require_a_way_back(design)
        lifecycle.require_time_left(design)
    study = drafting.draft_from_file(Study(), str(file), data)
    if shortfall := sample_table(study).shortfall():
        warn(shortfall)
    if is_open:
        _warn_of_concerns(study)
        lifecycle.move(study, Study.State.OPEN)
    _show(study, as_json)


@command.command("list")
@project_option
@data_dir_option()
@json_option
def list_studies(project: str | None, data_dir: Path, as_json: bool) -> None:
    """List the studies, and the runs and pair sets that a file can name."""
    open_site(data_dir, project=project)
    from studies.models import Study
    from studies.setup.drafting import usable_pair_sets, usable_runs

    sources = {"runs": usable_runs(), "pair_sets": usable_pair_sets()}
    listed = {"studies": [_facts(study) for study in Study.objects.all()]}
    listed |= {kind: [{"id": each.pk, "name": each.name} for each in found] for kind, found in sources.items()}
    if as_json:
        print_json(listed)
        return
    for kind, entries in listed.items():
        click.echo(kind.replace("_", " ").capitalize() + ("" if entries else ": none"))
        for entry in entries:
            simulated = "simulated, " if entry.get("simulated") else ""
            state = f" ({simulated}{entry['state']})" if "state" in entry else ""
            click.echo(f"{entry['id']:>5}  {entry['name']!r}{state}")


@command.command("design")
@on_a_study
def design(study: "Study") -> None:
    """Print a study's YAML file."""
    from studies.setup.drafting import as_file

    click.echo(as_file(study).encode(), nl=False)


@command.command("wording")
@click.option("--from", "file", type=click.Path(path_type=Path), help="Give a draft the texts of this file instead.")
@on_a_study
def wording(study: "Study", file: Path | None) -> None:
    """Print all that raters see as one file, to translate and to use again."""
    from oracle.core.readers.tables import read_file
    from studies.design.wording_file import write_wording_file
    from studies.setup.drafting import reword_from_file

    if not file:
        click.echo(write_wording_file(study.design, study.wording).encode(), nl=False)
        return
    for note in reword_from_file(study, str(file), read_file(file)):
        warn(note)


@command.command("check")
@json_option
@on_a_study
def check(study: "Study", as_json: bool) -> None:
    """List what a study still lacks before it is opened to strangers. Exits with 1 if it lacks anything."""
    found = _checklist(study)
    if as_json:
        print_json(found.as_json())
    else:
        click.echo("\n".join(printable(each.text) for each in found.concerns) or "Nothing is missing.")
    raise click.exceptions.Exit(bool(found.concerns))


@command.command("preregister")
@click.option("--out", required=True, type=FILE, help="By its ending: .pdf, .html, .json or .zip (everything).")
@on_a_study
def preregister(study: "Study", out: Path) -> None:
    """Write the frozen design and the planned analysis, and print the design's fingerprint."""
    from studies.results.preregistration import preregistration_of

    found = preregistration_of(study)
    _write(out, b"".join(found.export(out.suffix.lower().removeprefix("."))))
    click.echo(found.fingerprint)


@command.command("consensus")
@click.option("--out", type=FILE, help="Write the masks as a zip, which `sightjury diagnose --objects` reads.")
@click.option("--run", "run_key", metavar="RUN", help="Give them to this run of the site, as its objects.")
@on_a_study
def consensus(study: "Study", out: Path | None, run_key: str | None) -> None:
    """Turn the regions that raters marked into object masks."""
    from evalsite.cli.waiting import work_until_done
    from studies.results.consensus import consensus_zip, use_as_objects
    from studies.setup.drafting import named, usable_runs

    if not (out or run_key):
        raise click.UsageError("Give --out, --run or both.")
    if out:
        _write(out, consensus_zip(study))
    if run_key:
        use_as_objects(study, run := named(usable_runs(), "run", run_key))
        with progress("Measuring the decisions") as report:
            work_until_done(run.annotation_job, report)


@command.command("plan")
@json_option
@on_a_study
def plan(study: "Study", as_json: bool) -> None:
    """Estimate answers, time, cost and precision, with simulated raters."""
    from studies.setup.summaries import plan_for

    found, pay = plan_for(study), study.design.pay
    for warning in found.pay_warnings:
        warn(warning)
    if as_json:
        print_json(found.as_json())
        return
    width, fee = found.width, f", with a fee of {found.fee_percent:g}%" if found.fee_percent else ""
    print_rows(
        {
            "Counted answers": f"{found.answers:,}, in {found.trials:,} trials",
            "Raters": f"{found.raters:,}, for {found.minutes_each:.0f} minutes each",
            "Cost": f"{found.cost:,.2f} {pay.currency}, at {pay.hourly_rate:g} an hour{fee}",
            "Interval width (simulated)": width.in_words()
            if width.value is None
            else f"{width.value:.3g}, for {found.measure}",
            "Attentive excluded (simulated)": found.attentive_excluded.in_words(".1%"),
        }
    )


@command.command("simulate")
@seed_option
@json_option
@on_a_study
def simulate(study: "Study", seed: int, as_json: bool) -> None:
    """Have simulated raters fill a copy of a study. It needs no worker."""
    from evalsite.cli.waiting import work_until_done
    from studies.setup.simulating import start_simulation

    copy = start_simulation(study, user=None, seed=seed)
    with progress("Simulated raters are answering") as report:
        work_until_done(copy.job, report)
    copy.refresh_from_db()
    _show(copy, as_json)


metric_option = click.option("--metric", default="", help="Another numeric column to set the answers against.")
beside_option = click.option("--beside", metavar="STUDY", help="Another study to compare with, such as the timed one.")
by_option = click.option(
    "--by", default="", metavar="TRAIT", help="Group the raters by a trait from Prolific, such as age."
)


@command.command("report")
@metric_option
@beside_option
@by_option
@json_option
@on_a_study
def report(study: "Study", metric: str, beside: str | None, by: str, as_json: bool) -> None:
    """Print a study's finding, thresholds and agreement."""
    print_report(_exporter(study, metric, beside, by).publication, as_json=as_json)


@command.command("export")
@click.option("--out", required=True, **OUT)
@metric_option
@beside_option
@by_option
@json_option
@on_a_study
def export(study: "Study", out: tuple[Path, ...], metric: str, beside: str | None, by: str, as_json: bool) -> None:
    """Write a study's report or its data."""
    from oracle.platform import audit

    require_exportable(out)
    exporter = _exporter(study, metric, beside, by)
    for path in out:
        write_export(exporter, path)
        audit.record(audit.Action.DOWNLOAD, f"Exported {study.in_words} as {path.name}.", study.project_id)
    if as_json:
        print_json({"files": list(map(str, out)), "simulated": study.simulated})


def _exporter(study: "Study", metric: str, beside: str | None, by: str) -> "Exporter[Publication]":
    from studies.models import Study
    from studies.publishing.publication import exporter_of
    from studies.results.reports import report_data_of
    from studies.setup.drafting import named

    other = named(Study.objects.all(), "study", beside) if beside else None
    return exporter_of(report_data_of(study, metric=metric, beside=other, by=by))


def _add_state_command(verb: str, state: str) -> None:
    @command.command(verb, help=f"{verb.capitalize()} a study.")
    @json_option
    @on_a_study
    def move(study: "Study", as_json: bool) -> None:
        from studies.recruiting.prolific.steering import problem_in_following
        from studies.setup import lifecycle

        if (study.state, state) == ("draft", "open"):
            _warn_of_concerns(study)
        lifecycle.move(study, study.State(state))
        if problem := problem_in_following(study):
            warn(problem)
        _show(study, as_json)


for _verb, _state in {"open": "open", "pause": "paused", "close": "closed"}.items():
    _add_state_command(_verb, _state)


def _checklist(study: "Study") -> "Checklist":
    from django.conf import settings

    from studies.setup.checklist import checklist_of

    return checklist_of(study, settings.PUBLIC_URL)


def _warn_of_concerns(study: "Study") -> None:
    for concern in _checklist(study).concerns:
        if not concern.blocks:
            warn(concern.text)


def _write(path: Path, data: bytes) -> None:
    require_writable(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


def _facts(study: "Study") -> dict[str, Any]:
    from django.conf import settings

    from studies.recruiting.entry import entry_link
    from studies.results.tallies import tally_of

    tally = tally_of(study)
    return {
        "id": study.pk,
        "name": study.name,
        "state": str(study.state),
        "simulated": study.simulated,
        "pairs": study.pairs,
        "answers_needed": tally.needed,
        "answers_counted": tally.counted,
        "raters": tally.raters,
        "raters_excluded": tally.excluded,
        **({} if study.simulated else {"link": entry_link(study, settings.PUBLIC_URL)}),
    }


def _show(study: "Study", as_json: bool) -> None:
    facts = _facts(study)
    if as_json:
        print_json(facts)
    else:
        print_rows({key.replace("_", " ").capitalize(): facts[key] for key in facts})
