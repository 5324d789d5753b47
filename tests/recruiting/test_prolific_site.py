"""A study on the stand-in for Prolific, through the commands and the pages, and with workers that die."""

import json
import os
import re
import signal
import zipfile

import pytest
import requests

from tests.release.sample_site import answer
from tests.support.prolific import TOKEN, Prolific
from tests.support.server import Server, assert_accessible, press, run_python, until

pytestmark = pytest.mark.live
PREPARE, PAY = "POST submissions/bonus-payments/", r"POST bulk-bonus-payments/\w+/pay/"


@pytest.fixture
def stand_in():
    with Prolific() as found:
        yield found


def rate(stand_in, name, code=None):
    rater = requests.post(stand_in.start(name), {"agree": "yes"}).url
    step = answer(rater)
    stand_in.finish(name, code or step["code"])


def bonus(site, amount):
    site.python(f"Rater.objects.update(bonus={amount})")


def test_the_commands_run_a_study_on_a_site_whose_worker_has_no_token(stand_in, tmp_path):
    address = {"SIGHTJURY_PROLIFIC_API_URL": stand_in.settings["PROLIFIC_API_URL"]}
    with Server(tmp_path, **address) as site:
        site.python("a_draft(via='prolific', rule='off')")

        def command(*arguments, typed="", status=0, token=TOKEN):
            code = f"import io, sys; sys.stdin = io.StringIO({typed!r}); from evalsite.cli import main; "
            code += f"main({['study', *arguments]})"
            done = run_python(tmp_path, code, (), site.variables | {"SIGHTJURY_PROLIFIC_TOKEN": token})
            assert done.returncode == status, done.stderr
            return done.stdout + done.stderr if status or "--json" not in arguments else json.loads(done.stdout)

        assert "no Prolific token" in command("prolific", "draft", "1", token="", status=2)
        assert ("--public-url" in command("prolific", "draft", "1", status=2), stand_in.calls) == (True, [])
        assert "1,000.00 USD" in command("prolific", "draft", "1", "--public-url", site.url)
        assert "reserves 4.48 USD" in command("prolific", "publish", "1", typed="n\n", status=1)
        assert "cannot be '1,5'" in command("prolific", "publish", "1", "--budget", "1,5", status=2)
        assert stand_in.study["status"] == "UNPUBLISHED"
        assert command("prolific", "publish", "1", "--budget", "9", "--yes", "--json")["budget"] == 9

        assert command("prolific", "budget", "1", "5", "--json")["budget"] == 5
        rate(stand_in, "ann", "typo")
        bonus(site, 2)
        assert "Wrong code (R001, submission 1)" in command("prolific", "sync", "1")
        assert "This pays 2.80 USD" in command("prolific", "pay", "1", status=1)
        stand_in.is_slow = True
        stand_in.fail(PAY, 502, after=True)
        for _ in range(2):
            assert "not known whether batch 2 was paid" in command("prolific", "pay", "1", typed="y\n", status=2)
        assert "takes some minutes" in command("ledger", "1", "--unpaid", "2", status=2)
        stand_in.catch_up()
        assert command("prolific", "pay", "1", "--json")["bonuses"] == {"owed": 0, "sent": 0, "confirmed": 2}

        bonus(site, 3)
        assert "0.00 owed, 1.00 sent" in command("ledger", "1", "--take", "bonuses", "--out", "list.txt")
        assert "exists" in command("ledger", "1", "--take", "bonuses", "--out", "list.txt", status=2)
        assert command("ledger", "1", "--paid", "3", "--json")["bonuses"]["confirmed"] == 3
        assert ((tmp_path / "list.txt").read_text(), stand_in.paid) == ("ann,1.00\n", {"ann": 200})
        assert command("prolific", "demographics", "1", "--json")["groups"]["age"] == {"Withheld or unknown": 1}
        stand_in.start("ghost")
        stand_in.finish("ghost")
        number = re.search(r"No answers \(ghost, submission (\d+)\)", command("prolific", "sync", "1"))[1]
        assert "We have no answers from you" in command("prolific", "decide", "1", number, "reject", "--yes")
        statuses = [command("prolific", verb, "1", "--json")["status"] for verb in ("pause", "resume", "stop")]
        assert statuses == ["PAUSED", "ACTIVE", "COMPLETED"]


WORKER = """
import os, pathlib
from oracle.platform.jobs import leases
from studies.recruiting.prolific import payments
from studies.models import ProlificStudy
pathlib.Path("worker.pid").write_text(str(os.getpid()))
study = Study.objects.get()
payments.pay(study, payments.bill_for(ProlificStudy.of(study)).amount)
work()
"""
A_DAY_LATER = """
from studies.models import PayBatch
PayBatch.objects.update(sent_at=timezone.now() - timedelta(1))
"""
RECOVER = """
from oracle.models import Chunk
from studies.recruiting import ledger
from studies.recruiting.prolific import syncing
Chunk.objects.exclude(leased_until=None).update(leased_until=timezone.now())
work()
study = Study.objects.get()
syncing.start_sync(study)
work()
print(*study.batches.exclude(state__in=("confirmed", "failed")).values_list("state", flat=True))
"""


@pytest.mark.on_services
def test_a_worker_killed_before_or_after_any_call_to_prolific_pays_nobody_twice(stand_in, tmp_path):
    """Each round owes one more rater an approval and everyone a further bonus, and kills the worker one step later."""
    variables = stand_in.variables
    with Server(tmp_path, "--workers", "0", **variables) as site:
        site.python("a_draft(2, via='prolific', rule='off', raters_per_pair=40)")
        for arguments in (["draft", "1", "--public-url", site.url], ["publish", "1", "--yes"]):
            assert site.sightjury("study", "prolific", *arguments).returncode == 0
        steps = [
            r"GET studies/\w+/",
            "GET submissions/",
            "POST submissions/bulk-approve/",
            r"GET submissions/\w+/",
            PREPARE,
            PAY,
            r"GET studies/\w+/cost/",
        ]
        left = {}
        for number, (step, after) in enumerate(((step, after) for step in steps for after in (False, True)), 1):
            rate(stand_in, f"p{number}")
            site.python(f"Rater.objects.update(bonus={number})\n{RECOVER}")

            def kill():
                os.kill(int((tmp_path / "worker.pid").read_text()), signal.SIGKILL)
                raise ConnectionError

            stand_in.is_slow = True
            stand_in.on(step, kill, after=after)
            with pytest.raises(AssertionError):
                site.python(WORKER)
            assert not stand_in.faults
            site.python(RECOVER)
            stand_in.catch_up()
            if state := site.python(RECOVER):
                left[step, after] = state
                [(batch,)] = site.rows("SELECT number FROM studies_paybatch WHERE state = 'unknown'")
                site.python(A_DAY_LATER + RECOVER)
                assert site.sightjury("study", "ledger", "1", "--unpaid", batch).returncode == 0
                stand_in.is_slow = False
                site.python(WORKER)
            assert set(stand_in.paid.values()) == {100 * number}
            assert (len(stand_in.paid), {each["status"] for each in stand_in.submissions.values()}) == (
                number,
                {"APPROVED"},
            )
        assert left == {(PAY, False): "unknown"}


def test_an_admin_runs_a_study_in_the_browser_while_a_worker_polls(stand_in, tmp_path, new_page):
    variables = {
        "SIGHTJURY_PROLIFIC_API_URL": stand_in.settings["PROLIFIC_API_URL"],
        "SIGHTJURY_PROLIFIC_POLL_SECONDS": "1",
    }
    with Server(tmp_path, **variables) as site:
        site.python("a_draft(via='prolific', rule='off')")
        (page := site.sign_in(new_page())).goto(f"{site.url}/studies/1/prolific/")
        press(page, "Enter a token")
        page.get_by_label("Prolific token").fill(TOKEN)
        assert_accessible(page)
        press(page, "Check and store it")
        page.get_by_text("This project has a token").wait_for()
        page.goto(f"{site.url}/studies/1/prolific/")
        press(page, "Draft it on Prolific")
        press(page, "Publish…")
        page.get_by_label("Budget for places").fill("6")
        assert_accessible(page)
        press(page, "Publish for 4.48 USD")
        page.get_by_text("The study is published.").wait_for()

        rate(stand_in, "ann")
        stand_in.start("ghost")
        stand_in.finish("ghost", "NOCODE")
        bonus(site, 2)
        until(lambda: stand_in.study["total_available_places"] == 5)
        site.python("from studies.models import ProlificStudy; ProlificStudy.objects.update(budget=None)")
        page.goto(f"{site.url}/studies/1/prolific/pay/")
        assert_accessible(page)
        page.get_by_role("button", name="Pay 2.80 USD").dblclick()
        until(lambda: site.rows("SELECT state FROM studies_paybatch") == [("confirmed",)] * 2)
        assert stand_in.paid == {"ann": 200}
        assert site.sightjury("backup", "backup.zip").returncode == 0
        [(encrypted,)] = site.rows("SELECT encrypted FROM studies_prolifictoken")
        backup = zipfile.ZipFile(tmp_path / "backup.zip").read("database.sqlite3")
        assert (TOKEN in site.output, encrypted.encode() in backup, b"Stored a Prolific token" in backup) == (
            False,
            False,
            True,
        )
