import os
import signal
import socket
import subprocess
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from tests.support.server import Server, until

pytestmark = pytest.mark.live

RUNS = """
from oracle.models import Dataset, StoredModel
dataset = Dataset.objects.first()
start_run(name="Run", dataset=dataset, model=StoredModel.objects.get(), settings=RunSettings(("shear", "pgd"), 160))
"""


def is_running(pid):
    return subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()[
        :1
    ] not in ("", "Z")


def niceness(pid):
    """Where Linux shares the cores out by session, a process's own counts for nothing."""
    group = Path(f"/proc/{pid}/autogroup")
    return int(group.read_text().split()[-1]) if group.exists() else os.getpriority(os.PRIO_PROCESS, pid)


def test_start_makes_its_secret_and_one_account_and_ctrl_c_stops_everything(tmp_path):
    (tmp_path / "oracle.py").write_text("raise SystemExit('a file of the user was imported')")
    with Server(tmp_path, SIGHTJURY_WORKER_NICENESS="3") as first:
        children, secret = first.children(), first.data / "secret-key"
        assert (len(children), secret.stat().st_mode & 0o077) == (3, 0)
        with pytest.raises(urllib.error.HTTPError) as missing:
            urllib.request.urlopen(f"{first.url}/nowhere")
        assert b"There is nothing here" in missing.value.read()  # and not Django's debug page
        second = subprocess.run(first.command, cwd=tmp_path, capture_output=True, text=True)
        assert (second.returncode, "Choose another --port" in second.stderr) == (2, True)
        assert until(lambda: sorted(map(niceness, children)) == [0, 0, 3], 30)
        key, password = secret.read_text(), first.printed("Password")
        assert first.stop() == 0
    assert not any(map(is_running, children))
    assert "Traceback" not in first.output
    socket.create_server(("127.0.0.1", first.port)).close()
    with Server(tmp_path) as again:
        assert "Password" not in again.output
        assert (secret.read_text(), again.rows("select username, is_staff from auth_user")) == (key, [("admin", 1)])
    assert len(password) > 15


def test_children_stop_when_the_supervisor_is_killed(tmp_path):
    with Server(tmp_path) as server:
        children = server.children()
        server.process.kill()
        assert until(lambda: not any(map(is_running, children)), 30)


def test_a_run_ends_the_same_after_its_workers_are_killed(tmp_path):
    with Server(tmp_path, "--workers", "2", SIGHTJURY_JOB_LEASE_SECONDS="3") as server:
        server.python("a_dataset(8), a_model()")
        until(lambda: server.rows("select count(*) from oracle_job where state = 'done'") == [(2,)])

        def made(run):
            return server.rows(
                f"select number, parameters, iou, dp, l2, mutated_mask from oracle_pair where run_id = {run} order by 1"
            )

        server.python(RUNS)
        until(lambda: made(1))
        for worker in server.children("worker"):
            os.kill(worker, signal.SIGKILL)
        assert len(made(1)) < 160
        server.python(RUNS)
        until(lambda: server.rows("select count(*) from oracle_job where state = 'done'") == [(4,)], 240)
        assert server.rows("select max(losses) from oracle_chunk") != [(0,)]
        assert len(made(1)) == 160
        assert made(1) == made(2)


BROKEN_GPU = """
import pathlib, sys, types
marker = pathlib.Path(__file__).with_name("faulted")
def fail(lease):
    marker.touch()
    raise RuntimeError("CUDA error: an illegal memory access was encountered")
if not marker.exists():
    sys.modules["oracle.runs.jobs"] = module = types.ModuleType("oracle.runs.jobs")
    module.work_on_run = fail
"""


def test_a_worker_is_replaced_after_a_fatal_cuda_error_and_later_jobs_run(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(BROKEN_GPU)
    with Server(tmp_path, PYTHONPATH=str(tmp_path)) as server:
        server.python("a_dataset(2), a_model()")
        until(lambda: server.rows("select count(*) from oracle_job where state = 'done'") == [(2,)])
        [worker] = server.children("cpu,gpu")
        server.python(2 * RUNS.replace("160", "2"))
        runs = "select state, error from oracle_job where kind = 'run' order by id"
        until(lambda: server.rows(runs)[1][0] in ("done", "failed"))
        assert server.rows(runs) == [
            ("failed", "RuntimeError: CUDA error: an illegal memory access was encountered"),
            ("done", ""),
        ]
        assert not is_running(worker)
        assert "a small decision took" in server.sightjury("doctor").stdout
