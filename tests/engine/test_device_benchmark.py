import json

import pytest
from click.testing import CliRunner

from benchmarks import gpu
from tests.support.files import folder_of
from tests.support.networks import SMALL, small_weights


@pytest.mark.slow
def test_the_check_of_a_device_runs_every_step_and_finds_the_cpu_equal_to_itself(pretrained, tmp_path):
    pretrained("resnet18.a1_in1k")  # for style transfer
    weights = folder_of(tmp_path, {"w.safetensors": small_weights()}) / "w.safetensors"
    done = CliRunner().invoke(gpu.main, ["--tiny", "--device", "cpu", "--model", f"{SMALL}:{weights}", "--json"])
    assert done.exit_code == 0, done.output
    result = json.loads(done.stdout)
    assert (result["failed"], result["median_iou_with_cpu"]) == ([], 1)
    assert len(result["checks"]) > 15
