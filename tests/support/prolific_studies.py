"""Studies on the stand-in for Prolific, and scripted participants who come from it."""

from decimal import Decimal
from urllib.parse import urlsplit

from django.test import Client

from studies.models import ProlificStudy
from studies.recruiting import pay
from studies.recruiting.prolific import drafts, payments, publishing, syncing
from tests.support.rows import a_draft, answer_all, attentive, work

SITE = "http://testserver"


def published(pairs=10, budget=None, **settings):
    """By default it has four places, at 0.80 for four minutes."""
    study = a_draft(pairs, via="prolific", **settings)
    publishing.publish(study, drafts.draft(study, SITE).cost, budget and Decimal(budget))
    return study


def twin_of(study):
    return ProlificStudy.of(study)


def enter(link):
    parts = urlsplit(link)
    return Client().post(f"{parts.path}?{parts.query}", {"agree": "yes"})


def arrive(prolific, study, name, **options):
    enter(prolific.start(name, **options))
    return study.raters.get(panel_id=name)


def take_part(prolific, study, name, choose=attentive, bonus=0, **options):
    answer_all(rater := arrive(prolific, study, name, **options), choose)
    prolific.finish(name, study.design.recruiting.completed_code)
    if bonus:
        pay.set_pay(rater, refusal="", bonus=Decimal(bonus))
    rater.refresh_from_db()
    return rater


def sync(study):
    """Return the problem that it met, if any."""
    syncing.start_sync(study)
    work()
    return twin_of(study).problem


def order(study):
    return payments.pay(study, payments.bill_for(twin_of(study)).amount)


def pay_all(study):
    order(study)
    work()
