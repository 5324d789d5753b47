"""This module has `sightjury study ledger`, which shows what is owed, takes lists and settles batches."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from evalsite.cli.output import json_option, print_json, print_rows
from evalsite.cli.site_options import on_a_study
from oracle.core.errors import InputError
from sightjury.folders import require_writable

if TYPE_CHECKING:
    from studies.models import PayBatch, Study

NUMBER = click.IntRange(1, 2**31 - 1)


@click.command("ledger")
@click.option(
    "--take",
    type=click.Choice(["approvals", "bonuses", "rejections"]),
    help="Record what is owed as sent, and write its list to --out.",
)
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="A new file for the list.")
@click.option("--paid", type=NUMBER, metavar="BATCH", help="Say that this batch was paid.")
@click.option("--unpaid", type=NUMBER, metavar="BATCH", help="Say that it was not, so that it is owed again.")
@json_option
@on_a_study
def command(
    study: "Study", take: str | None, out: Path | None, paid: int | None, unpaid: int | None, as_json: bool
) -> None:
    """Print what is owed, sent and confirmed, and the batches of payments."""
    from studies.recruiting import ledger
    from studies.recruiting.api import BatchSerializer

    if bool(take) != bool(out) or sum(map(bool, (take, paid, unpaid))) > 1:
        raise click.UsageError("Give one of --take with --out, --paid and --unpaid.")
    if take and out:
        _take(study, take, out)
    if number := paid or unpaid:
        if not (batch := study.batches.filter(number=number).first()):
            raise InputError(f"This study has no batch {number}.")
        ledger.settle(batch, went_through=bool(paid))
    totals, batches = ledger.totals_of(study), study.batches.prefetch_related("payments__rater")
    if as_json:
        print_json(totals.as_json() | {"batches": BatchSerializer(batches, many=True).data})
        return
    print_rows({**totals.in_words(), **{f"Batch {each.number}": _in_words(each) for each in batches}})


def _take(study: "Study", kind: str, out: Path) -> None:
    from studies.recruiting import ledger, pay

    require_writable(out)
    if out.exists():
        raise InputError(f"{out} exists, and may be a list that is still to be paid. Name a new file.")
    out.parent.mkdir(parents=True, exist_ok=True)
    batch = pay.take_list(study, kind)
    try:
        out.write_bytes("".join(pay.list_of(batch)).encode())
    except OSError:
        out.unlink(missing_ok=True)
        ledger.settle(batch, went_through=False)
        raise


def _in_words(batch: "PayBatch") -> str:
    amount = f", {batch.amount:,} {batch.currency}" if batch.amount else ""
    what = f"{batch.get_kind_display()} for {len(batch.payments.all()):,}{amount}. {batch.get_route_display()}"
    return f"{what}: {batch.get_state_display().lower()}. {batch.note}".strip()
