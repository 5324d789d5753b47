"""This module reads a study's status, cost and funds from Prolific, and stores them."""

from datetime import timedelta
from decimal import Decimal

from django.conf import settings
from django.utils import timezone

from oracle.core.errors import InputError
from studies.models import ProlificStudy, Study
from studies.recruiting.prolific.client import Client, ProlificError, read
from studies.recruiting.prolific.replies import Account, Cost, Funds, Named, Project, RemoteStudy, Spending


def require_prolific(study: Study) -> None:
    if study.simulated or study.design.recruiting.via != "prolific":
        raise InputError(f"{study.name} does not recruit through Prolific. Choose that in its design first.")


def twin_of(study: Study, client: Client) -> ProlificStudy:
    """Return the study's twin on Prolific. One that was made by hand, and that the design names, is taken over."""
    if twin := ProlificStudy.of(study):
        return twin
    require_prolific(study)
    if not (named := study.design.recruiting.prolific_studies):
        raise InputError("This study is not on Prolific yet. Draft it, or give Prolific's study id in its design.")
    found = client.get_if_there(RemoteStudy, f"studies/{named[0]}/")
    if not found or not leads_to(found, study):
        cause = "sends its participants to another link" if found else "is not in this account"
        raise InputError(f"The design names Prolific's study {named[0]}, which {cause}. Correct or clear that id.")
    return take_over(stored_for(study), found, client)


def stored_for(study: Study) -> ProlificStudy:
    """Return the study's row, which may not be tied to anything on Prolific yet."""
    twin = ProlificStudy.objects.get_or_create(study=study)[0]
    twin.study = study
    return twin


def take_over(twin: ProlificStudy, found: RemoteStudy, client: Client) -> ProlificStudy:
    _store(twin, found)
    workspace = found.workspace or workspace_of(twin.study, client, found.project)
    twin.store(workspace=workspace, cost=cost_of(twin.reward, twin.places, client))
    read_funds(twin, client)
    twin.store(due_at=twin.due_at or timezone.now() + timedelta(seconds=settings.PROLIFIC_POLL_SECONDS))
    return twin


def leads_to(found: RemoteStudy, study: Study) -> bool:
    return study.link in (found.external_study_url or "")


def refresh(twin: ProlificStudy, client: Client) -> RemoteStudy:
    found, before = client.get(RemoteStudy, f"studies/{twin.remote_id}/"), (twin.reward, twin.places)
    cost = twin.cost
    if (found.reward, found.total_available_places) != before or not cost:
        cost = cost_of(found.reward, found.total_available_places, client)
    _store(twin, found, cost=cost)
    return found


def cost_of(reward: Decimal, places: int, client: Client) -> Decimal:
    """Return what Prolific charges for so many places, with its fee and VAT."""
    body = {"reward": int(reward * 100), "total_available_places": places}
    return read(Cost, client.send("POST", "study-cost-calculator/", body)).total_cost


def workspace_of(study: Study, client: Client, project: str | None = None) -> str:
    """Return the workspace of the project on Prolific, or else the design's, or else the account's only one, if any."""
    recruiting = study.design.recruiting
    project = project or recruiting.prolific_project
    if project and (found := client.get_if_there(Project, f"projects/{project}/")) and found.workspace:
        return found.workspace
    if recruiting.prolific_workspace:
        return recruiting.prolific_workspace
    try:
        workspaces = client.listed(Named, "workspaces/")
    except ProlificError as error:
        if error.status not in (403, 404):
            raise
        return ""
    return workspaces[0].id if len(workspaces) == 1 else ""


def funds_in(workspace: str, client: Client) -> tuple[str, Decimal | None]:
    """Return the currency, and the balance if this account may see it."""
    if workspace and (funds := client.get_if_there(Funds, f"workspaces/{workspace}/balance/")):
        return funds.currency_code.upper()[:8], funds.available_balance
    return client.get(Account, "users/me").currency_code.upper()[:8], None


def read_funds(twin: ProlificStudy, client: Client) -> None:
    currency, balance = funds_in(twin.workspace, client)
    twin.store(currency=currency, balance=balance)
    if twin.is_published and (found := client.get_if_there(Spending, f"studies/{twin.remote_id}/cost/")):
        twin.store(spent=sum(each.amount for part in (found.rewards, found.bonuses) for each in part.values()))


def _store(twin: ProlificStudy, found: RemoteStudy, **more: object) -> None:
    twin.store(
        remote_id=found.id,
        status=found.status,
        places=found.total_available_places,
        reward=found.reward,
        minutes=round(found.estimated_completion_time),
        codes=[each.code for each in found.completion_codes or ()],
        **more,
    )
