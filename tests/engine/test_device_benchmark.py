"""The check of a device, on the CPU and on a pretend accelerator that refuses misplaced tensors."""

import json
import subprocess
import sys

import pytest

from benchmarks.checks import run_checks
from oracle.core.explanation import METHODS
from oracle.core.mutations import MUTATIONS
from oracle.core.robustness.settings import ATTACKS
from tests.support.commands import python
from tests.support.networks import SMALL
from tests.support.server import ROOT

ON_PRETEND = "import torch; from tests.support.pretend_device import install; install(); d = torch.device('pretend')\n"


@pytest.mark.live
@pytest.mark.parametrize("device", ["cpu", "pretend"])
def test_every_step_runs_without_django_or_a_network_and_agrees_with_the_cpu(device, tmp_path, monkeypatch):
    for name in ("HF_HOME", "HF_HUB_CACHE"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    command = f"-m tests.support.pretend_device benchmarks.gpu --tiny --device {device} --model {SMALL} --json"
    done = subprocess.run([sys.executable, *command.split()], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert (result["failed"], result["random_weights"]) == ([], [SMALL, "resnet18.a1_in1k"])
    assert result["median_iou_with_cpu"] > 0.99
    assert min(result["decisions_per_minute"], result["pairs_per_minute"]) > 0
    steps = [f"mutation {name}" for name in MUTATIONS] + [f"attack lenet5 {name}" for name in ATTACKS]
    assert {*steps, *(f"method {name}" for name in METHODS if name != "deeplift")} <= result["checks"].keys()


@pytest.mark.slow
def test_the_pretend_device_refuses_what_a_gpu_would():
    code = """
on = torch.ones(2, device=d)
for wrong in (lambda: on + torch.ones(2), on.numpy, on.double, lambda: torch.ones(2)[on.bool()]):
    try:
        wrong()
    except (RuntimeError, TypeError):
        print("refused")
print((on + torch.tensor(1.0))[torch.tensor([0])].cpu().item())
"""
    assert python(ON_PRETEND + code).stdout.split() == [*["refused"] * 4, "2.0"]


@pytest.mark.slow
def test_a_transformer_and_a_redone_image_stay_on_their_device():
    code = """
import timm
from oracle.core.explanation import DEFAULT_EXPLANATION
from oracle.engine.attribution.explainer import Explainer
from tests.support.networks import classifier
torch.manual_seed(0)
network = timm.models.VisionTransformer(32, 4, num_classes=4, embed_dim=16, depth=3, num_heads=2)
explainer = Explainer(classifier(network).to(d), DEFAULT_EXPLANATION)
images = torch.rand(2, 3, 32, 32).to(d)
usual, redone = explainer.attribute(images).maps[:1], explainer._attribute_finely(images[:1]).maps
print(explainer.method, usual.device.type, torch.allclose(usual.cpu().double(), redone, rtol=1e-2, atol=1e-2))
"""
    done = python(ON_PRETEND + code)
    assert done.stdout.split() == ["layers", "pretend", "True"], done.stderr


def test_a_check_that_raises_does_not_hide_the_others():
    results = {}
    run_checks([("broken", lambda: 1 / 0), ("sound", lambda: {"value": 1})], 60, lambda *_: None, results.update)
    assert (results["broken"]["error"], results["sound"]["value"]) == ("ZeroDivisionError: division by zero", 1)


def test_a_check_that_never_ends_is_cut_off_and_the_results_so_far_are_printed():
    code = """
import json, threading
from benchmarks.checks import run_checks
checks = [("sound", lambda: {"value": 1}), ("endless", threading.Event().wait), ("later", lambda: {"value": 2})]
run_checks(checks, 2, lambda *_: None, lambda results: print(json.dumps(results)))
"""
    done = python(code)
    results = json.loads(done.stdout)
    assert (done.returncode, results["sound"]["value"], results["endless"], results["later"]) == (1, 1, {}, {})
