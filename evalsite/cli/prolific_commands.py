"""This module has the commands under `sightjury study prolific`. Each does its own job, so none needs a worker."""

from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING

import click

from evalsite.cli.output import json_option, print_json, print_rows, warn
from evalsite.cli.site_options import data_dir_option, on_a_study, open_site, project_option
from oracle.core.errors import InputError
from sightjury.text import printable

if TYPE_CHECKING:
    from studies.models import PayBatch, Study

yes_option = click.option("--yes", "-y", is_flag=True, help="Agree without being asked.")
BUDGET = "The most that all the places may cost, with fees and VAT. Without one, no place is added."


@click.group("prolific")
def command() -> None:
    """Draft, publish, watch and pay a study on Prolific.

    These commands use the project's stored token, or else SIGHTJURY_PROLIFIC_TOKEN.
    """


@command.command("token")
@click.option("--forget", is_flag=True, help="Remove the stored token instead.")
@project_option
@data_dir_option()
def token(forget: bool, project: str | None, data_dir: Path) -> None:
    """Ask for a Prolific token, and store it encrypted."""
    open_site(data_dir, project=project)
    from oracle.models.projects import current_project
    from studies.recruiting.prolific import tokens

    if forget:
        tokens.forget_token(current_project())
    else:
        tokens.save_token(current_project(), click.prompt("Prolific token", hide_input=True, err=True))
    click.echo("The token is removed." if forget else "Prolific accepts the token, and it is stored.")


@command.command("draft")
@click.option("--public-url", envvar="SIGHTJURY_PUBLIC_URL", help="The address that raters reach the site by.")
@json_option
@on_a_study
def draft(study: "Study", public_url: str | None, as_json: bool) -> None:
    """Create the study's draft on Prolific, or bring it up to date. It spends nothing."""
    from evalsite.config.variables import require_site_address
    from studies.recruiting.prolific import drafts, remote, tokens

    remote.require_prolific(study)
    tokens.require_token(study.project_id)
    if not public_url:
        raise InputError("The draft needs the site's address. Give --public-url, or set SIGHTJURY_PUBLIC_URL.")
    drafts.draft(study, require_site_address("--public-url", public_url))
    _show(study, as_json)


@command.command("publish")
@click.option("--budget", help=BUDGET)
@yes_option
@json_option
@on_a_study
def publish(study: "Study", budget: str | None, yes: bool, as_json: bool) -> None:
    """State what publishing costs and ask. Then open the study, and publish it on Prolific."""
    from studies.recruiting.prolific import publishing

    most, twin = _budget(budget), publishing.quote(study)
    if twin.is_published:
        warn("The study is published already." + (" To change its budget, use `budget`." if budget else ""))
    else:
        publishing.require_enough(twin, most := twin.budget if most is None else most)
        more = f"Places may be added up to {most:,.2f} in all." if most else "With no --budget, no place is added."
        _ask(f"{publishing.offer_in_words(twin)} {more}", "Publish?", yes)
        publishing.publish(study, twin.cost, most)
    _show(study, as_json)


@command.command("budget")
@json_option
@on_a_study
@click.argument("amount")
def set_budget(study: "Study", amount: str, as_json: bool) -> None:
    """Set the most that all the places may cost, with fees and VAT. AMOUNT may be none."""
    from studies.recruiting.prolific import publishing

    publishing.set_budget(study, _budget(amount))
    _show(study, as_json)


@command.command("sync")
@json_option
@on_a_study
def sync(study: "Study", as_json: bool) -> None:
    """Read the submissions, confirm payments, keep the study filled, and list what does not match."""
    _sync(study)
    _show(study, as_json)


@command.command("pay")
@yes_option
@json_option
@on_a_study
def pay(study: "Study", yes: bool, as_json: bool) -> None:
    """State what is owed and ask. Then send the approvals, bonuses and rejections."""
    from studies.models import ProlificStudy
    from studies.recruiting import ledger
    from studies.recruiting.prolific import payments

    try:
        _sync(study)
    except InputError as error:  # such as a refusal to add places, which need not hold up anyone's pay
        if not ProlificStudy.of(study):
            raise
        warn(str(error))
    bill, batches = payments.bill_for(payments.published_twin(study)), []
    if bill.is_empty:
        warn("Nothing is left to send.")
    else:
        for each in bill.rejections:
            warn(f"{each.rater.pseudonym if each.rater else ''} will be told: {each.message}")
        _ask(bill.in_words(), "Pay?", yes)
        with _and_its_job(study):
            batches = payments.pay(study, bill.amount, digest=bill.digest)
    _require_sent(study, batches)
    totals = ledger.totals_of(study)
    print_json(totals.as_json()) if as_json else print_rows({**totals.in_words()})


@command.command("decide")
@yes_option
@on_a_study
@click.argument("submission", type=click.IntRange(1, 2**62))
@click.argument("action", type=click.Choice(["approve", "return", "reject"]))
def decide(study: "Study", submission: int, action: str, yes: bool) -> None:
    """Approve or reject a submission that does not match, or ask for its return. `sync` gives its number."""
    from studies.recruiting.prolific import payments

    if not (found := study.submissions.filter(pk=submission).first()):
        raise InputError(f"This study has no submission {submission}.")
    payment = payments.payment_for(found, action)
    what = f"They will be told: {payment.message}" if payment.message else f"This pays {payment.amount:,} and its fee."
    _ask(what, "Send it?", yes)
    with _and_its_job(study):
        batch = payments.decide(found, action)
    _require_sent(study, [batch])
    click.echo(f"That is batch {batch.number} in the ledger.")


@command.command("demographics")
@json_option
@on_a_study
def demographics(study: "Study", as_json: bool) -> None:
    """Fetch the raters' demographics, and print the groups that `report --by` then offers."""
    from studies.recruiting.prolific.demographics import fetch_demographics
    from studies.results.rater_groups import all_groups

    known, groups = fetch_demographics(study), all_groups(study)
    if as_json:
        print_json({"raters": known, "groups": {trait: each.sizes for trait, each in groups.items()}})
    else:
        print_rows({trait: each.in_words() for trait, each in groups.items()})


def _add_state_command(verb: str, state: str, hint: str) -> None:
    @command.command(verb, help=hint)
    @json_option
    @on_a_study
    def move(study: "Study", as_json: bool) -> None:
        from studies.recruiting.prolific import steering, syncing
        from studies.setup import lifecycle

        if not syncing.twin_to_sync(study).is_published:
            raise InputError("This study has not been published on Prolific.")
        lifecycle.move(study, study.State(state))
        if problem := steering.problem_in_following(study):
            raise InputError(problem)
        _show(study, as_json)


_add_state_command("pause", "paused", "Pause the study, here and on Prolific.")
_add_state_command("resume", "open", "Open the study again, here and on Prolific.")
_add_state_command("stop", "closed", "Close the study, and stop it on Prolific.")


def _sync(study: "Study") -> None:
    from studies.recruiting.prolific import syncing

    twin = syncing.twin_to_sync(study)
    with _and_its_job(study):
        syncing.queue_sync(twin, is_thorough=True)


@contextmanager
def _and_its_job(study: "Study") -> Iterator[None]:
    """Run the block, and then the job that it queues. The job is claimed at once, as a worker may lack the token."""
    from django.db import transaction

    from evalsite.cli.waiting import work_until_done
    from oracle.models import Job
    from oracle.platform.jobs import leases

    with transaction.atomic():
        yield
        job = Job.objects.get(pk__in=type(study).objects.filter(pk=study.pk).values("twin__job"))
        chunk = leases.claim(job)
    if chunk:
        leases.work_on(chunk)
    job.refresh_from_db()
    work_until_done(job, lambda done, total: None)


def _ask(offer: str, question: str, yes: bool) -> None:
    warn(offer)
    if not yes:
        click.confirm(question, abort=True, err=True)


def _budget(given: str | None) -> Decimal | None:
    from studies.recruiting.prolific.forms import BudgetForm

    form = BudgetForm({"budget": None if given == "none" else given})
    if not form.is_valid():
        raise InputError(f"The budget cannot be {given!r}. {form.errors['budget'][0]} Write it as 1250.50, say.")
    budget: Decimal | None = form.cleaned_data["budget"]
    return budget


def _require_sent(study: "Study", batches: list["PayBatch"]) -> None:
    from studies.recruiting.ledger import State

    failed = study.batches.filter(pk__in=[each.pk for each in batches], state=State.FAILED)
    faults = [f"Batch {each.number} did not go through, and is owed again. {each.note}" for each in failed]
    faults += [
        f"It is not known whether batch {each.number} was paid, so it is not sent again. See `sightjury study ledger`."
        for each in study.batches.filter(state=State.UNKNOWN)
    ]
    if faults:
        raise InputError(" ".join(faults))


def _show(study: "Study", as_json: bool) -> None:
    from studies.recruiting.prolific.overview import overview_of

    shown = overview_of(study)
    for warning in filter(None, [shown.problem, *shown.warnings]):
        warn(warning)
    if as_json:
        print_json(shown.as_json())
        return
    amounts = {"Cost of the places": shown.cost, "Budget": shown.budget, "Spent": shown.spent, "Balance": shown.balance}
    rows: dict[str, object] = {
        "On Prolific": f"{shown.prolific_study}, {(shown.status or '').lower()}",
        "Places": f"{shown.places:,}, at {shown.reward:,.2f} {shown.currency} for {shown.minutes} minutes",
        **{title: f"{amount:,.2f} {shown.currency}" for title, amount in amounts.items() if amount is not None},
    }
    if shown.synced_at:
        rows["Submissions"] = ", ".join(f"{n:,} {status.lower()}" for status, n in shown.submissions.items()) or "None"
        rows["To pay"] = f"{shown.payable:,.2f} {shown.currency}, without fees"
    print_rows(rows)
    for each in shown.mismatches:
        who = [each.pseudonym, each.participant, f"submission {each.submission}" if each.submission else ""]
        actions = f" You can: {', '.join(each.actions)}." if each.actions else ""
        click.echo(printable(f"{each.title} ({', '.join(filter(None, who))}). {each.advice}{actions}"))
