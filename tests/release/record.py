"""Records the checked-out code as a release: `python -m tests.release.record VERSION`.

Run it once, on the released commit. The tests in this folder then hold every later version to the record.
"""

import json
import os
import shutil
import sys
import tarfile
import tempfile
from contextlib import contextmanager
from pathlib import Path

import django
import requests

from evalsite.config import variables
from tests.release.comparing import content_of
from tests.release.inputs import input_files
from tests.release.sample_site import Api, add_a_twin, add_people, start_one_job_of_each_kind
from tests.support.files import folder_of
from tests.support.prolific import Prolific
from tests.support.server import ROOT, Server, sightjury

THIRTY_YEARS = str(30 * 365 * 24 * 3600)
MASKS = "--model weights.safetensors --recipe smooth"
# Commands in the order of running, each with whether its numbers are the same on every machine.
FILE_COMMANDS = {
    "train images.zip --model lenet1 --epochs 20 --out weights.safetensors": False,
    "calibrate ratings.csv --metric iou --recipe smooth --save calibration.json": True,
    f"oracle images.zip {MASKS} --pairs 22 --controls 4 --out run": False,
    f"oracle images.zip {MASKS} --calibration calibration.json --pairs 11 --controls 2 --out calibrated-run": False,
    f"faithfulness images.zip {MASKS} --limit 4": False,
    "sars table.csv --model mlp --epsilon 0.3 --steps 3 --harden weakest": False,
    "sars --attacks attacks.npz": True,
    "attack-rates attacks.csv --positive cat": True,
    "agreement ratings.csv": True,
    "report ratings.csv --metric iou --by site": True,
}
SITE_COMMANDS = {
    "study list": True,
    "study report 2": True,
    "study plan 1": False,
    "study export 2 --out report.zip": True,
    "user list": True,
    "project list": True,
    "project audit --last 2": False,
    "doctor": False,
    "backup backup.zip": False,
}
RESOURCES = """audit image-sets tables models jobs runs calibrations evaluations workbenches attacks experiments
    pair-sets rating-sets studies projects members invitations tokens"""
PARTS = {
    "image-sets": "images/ images/0.jpg",
    "models": "weights/ files/result.json",
    "runs": "report/ pairs/ pairs/1/ pairs.csv pairs/1/overlap.jpg",
    "calibrations": "calibration.json",
    "evaluations": "files/result.json files/attacks.csv files/pairs.zip",
    "workbenches": "rows/ images/0.png images/0/exact/",
    "attacks": "results/ results/1/ results/1/mutated.png attacks.csv measures/",
    "experiments": "files/result.json files/attacks.csv",
    "pair-sets": "pairs/",
    "rating-sets": "report/ files/answers.csv",
    "studies": """progress/ raters/ log/ invitations/ design.yaml report/ files/answers.csv pay/table/ pay/bonuses/
        ledger/ batches/ batches/2/list/ prolific/""",
}
# A request that waits for such a job starts a spare worker, so they are queued in a copy of the database.
QUEUE_AWAITED_JOBS = """
from django.db import connection
from oracle.models import Job, Project, Run, base
from oracle.platform import deletion
from oracle.platform.jobs import queue, waiting
from oracle.runs import calibrations, computed
from studies.setup import drafting, lifecycle

base.FEW_ROWS, drafting.FEW_ROWS, waiting.call_spare_worker = 1, 1, lambda: None
with scope.inside(Project.objects.earliest("pk").pk):
    run, study = Run.objects.get(pk=1), Study.objects.get(pk=3)
    calibrations.judge_run(run, None, 0.9, patience=0)
    computed.findings(run).started(0)
    drafting.copy_as_draft(study, None, patience=0)
    lifecycle.amend(study, study.design.changed(task={"raters_per_pair": 3}), patience=0)
    deletion.delete(Study.objects.get(pk=2), patience=0)
queued = set(Job.objects.filter(state="queued").values_list("kind", flat=True))
assert set(queue.HANDLERS) - queued == {"prolific"}, set(queue.HANDLERS) - queued  # which would need Prolific itself
connection.cursor().execute("VACUUM INTO 'queued.sqlite3'")
"""


def run_command(folder, command):
    done = sightjury(folder, *command.split(), "--json")
    # `doctor` rightly complains of the jobs that the sample site leaves queued.
    assert done.returncode == 0 or command == "doctor", done.stdout + done.stderr
    return json.loads(done.stdout.replace(str(folder), ""))


def outputs_of(folder, commands, *, needs_site):
    return [
        {"command": command, "is_exact": is_exact, "needs_site": needs_site, "output": run_command(folder, command)}
        for command, is_exact in commands.items()
    ]


def make_site(folder):
    """Make a site with one finished and one queued job of each kind. Return how to get into it."""
    with (
        Prolific() as prolific,
        Server(folder, SIGHTJURY_RATER_LEASE_SECONDS=THIRTY_YEARS, **prolific.variables) as site,
    ):
        token = site.sightjury("user", "token", "admin").stdout.strip()
        made = start_one_job_of_each_kind(api := Api(site.url, token, folder))
        access = {"token": token, "password": site.printed("Password"), "rater": add_people(api, made)}
        add_a_twin(api, made, site, prolific)
        (folder / "study.yaml").write_bytes(api.get(f"studies/{made['study']}/design.yaml").content)
        for command in ("user add reader --role reader", "project add Second --admin reader"):
            assert site.sightjury(*command.split()).returncode == 0
        site.rows("update evalsite_teaminvitation set expires_at = '2126-01-01 00:00:00'")
    with Server(folder, "--workers", "0") as site:
        api = Api(site.url, token, folder)
        api.waits = False
        start_one_job_of_each_kind(api, made)
    return access


@contextmanager
def copy_of_site(folder):
    with tempfile.TemporaryDirectory() as copy:
        shutil.copytree(folder / "data", Path(copy, "data"))
        with Server(Path(copy), "--workers", "0") as site:
            yield site


def replies_of(folder, access):
    """Return what the site gives for everything that it stores. It is asked on a copy, since asking adds to the log."""
    with copy_of_site(folder) as site:
        api, replies = Api(site.url, access["token"]), {}
        for resource in RESOURCES.split():
            listed = replies[f"{resource}/?limit=1000"] = content_of(api.get(f"{resource}/?limit=1000"), site.url)
            for path in (
                f"{resource}/{each['id']}/{part}"
                for part in PARTS.get(resource, "").split()
                for each in listed["results"]
            ):
                if (reply := api.get(path)).ok:
                    replies[path] = content_of(reply, site.url)
        return {"api": replies, "step": requests.get(f"{site.url}{access['rater']}step/").json()}


def record_files(folder, archive):
    folder_of(folder, input_files())
    shutil.copy(ROOT / "examples/photographs_to_report.py", folder)
    commands = outputs_of(folder, FILE_COMMANDS, needs_site=False)
    shutil.make_archive(folder / "run", "zip", folder / "run")
    access = make_site(folder)
    commands += outputs_of(folder, SITE_COMMANDS, needs_site=True)
    commands += outputs_of(folder, {"recompute report.zip": False}, needs_site=False)
    (folder / "recorded.json").write_text(json.dumps({**access, **replies_of(folder, access), "commands": commands}))
    with copy_of_site(folder) as site:
        site.python(QUEUE_AWAITED_JOBS)
        shutil.move(site.data.parent / "queued.sqlite3", folder)
    (folder / "output.txt").unlink()
    with tarfile.open(archive, "w:xz") as tar:
        for path in sorted(folder.iterdir()):
            tar.add(path, path.name, filter=lambda entry: entry.replace(uid=0, gid=0, uname="", gname="", deep=False))


def record_interface(target):
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    from tests.release import interface

    parts = {"python": interface.python_names(), "commands": interface.commands(), "routes": interface.routes()}
    for name, described in (parts | {"api": interface.api(), "variables": sorted(variables._known)}).items():
        (target / f"{name}.json").write_text(json.dumps(described, indent=0) + "\n")


if __name__ == "__main__":
    target = Path(__file__).with_name(sys.argv[1])
    target.mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        record_files(Path(scratch), target / "files.tar.xz")
    record_interface(target)
