"""This module describes the parts of Prolific's replies that Sightjury reads, and the errors that Prolific sends."""

import json
import re
from contextlib import suppress
from decimal import Decimal
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from studies.design.prolific_rules import CENT

SAFE_ID = re.compile(r"[A-Za-z0-9][\w-]{0,99}")  # safe in an address and in a list of bonuses

Id = Annotated[str, Field(pattern=f"^{SAFE_ID.pattern}$")]
Text = Annotated[str, BeforeValidator(lambda given: str(given or "").replace("\0", "").strip()[:100])]
Money = Annotated[Decimal, Field(gt=-1e12, lt=1e12), AfterValidator(lambda cents: (cents / 100).quantize(CENT))]
Status = Annotated[
    str, AfterValidator(lambda word: re.sub("TIMED.OUT", "TIMED-OUT", word.upper().replace("_", " "))[:40])
]


class Account(BaseModel):
    currency_code: Text = ""


class Named(BaseModel):
    """This reply is a row of any list. A listed study has an internal name, but may come without its metadata."""

    id: Id
    internal_name: str | None = None
    metadata: str | None = None


class Project(BaseModel):
    workspace: Id | None = None


class Funds(BaseModel):
    currency_code: Text
    available_balance: Money


class Code(BaseModel):
    code: Text = ""


class RemoteStudy(BaseModel):
    id: Id
    status: Status
    total_available_places: int = Field(ge=0)
    reward: Money
    estimated_completion_time: float = Field(default=0, ge=0)
    external_study_url: str | None = None
    is_external_study_url_secure: bool | None = None
    completion_codes: list[Code] | None = None
    project: Id | None = None
    workspace: Id | None = None


class Cost(BaseModel):
    total_cost: Money


class Charge(BaseModel):
    amount: Money


class Spending(BaseModel):
    rewards: dict[str, Charge] = {}
    bonuses: dict[str, Charge] = {}


class Counts(BaseModel):
    total: int = Field(default=0, alias="TOTAL")


class ListedSubmission(Named):
    participant_id: Text
    status: Status
    study_code: Text = ""
    return_requested: Text = ""


class SubmissionDetail(BaseModel):
    study_id: Id
    parent_study_id: Id | None = None
    bonus_payments: list[Money] | None = None


class PreparedBonuses(BaseModel):
    id: Id
    amount: Money
    total_amount: Money | None = None


def error_in(content: bytes) -> str:
    """Return what an error reply says, whichever of Prolific's shapes it has. A body that is no JSON says nothing."""
    with suppress(ValueError):
        body = json.loads(content)
        error = body.get("error", body) if isinstance(body, dict) else body
        if isinstance(error, dict) and (known := error.keys() & {"title", "message", "detail"}):
            error = [error[name] for name in ("title", "message", "detail") if name in known]
        return " ".join(_in_words(error).replace("\0", "").split())
    return ""


def _in_words(detail: Any) -> str:
    if isinstance(detail, dict):
        return " ".join(f"{name}: {_in_words(each)}" for name, each in detail.items())
    if isinstance(detail, list):
        return " ".join(dict.fromkeys(map(_in_words, detail)))
    text = str(detail or "").strip()
    return text if not text or text[-1] in ".!?" else f"{text}."
