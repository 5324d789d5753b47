import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.commands import run

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
def test_the_tutorials_commands_do_what_it_says(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(encoding="utf-8"), re.DOTALL)
    (_, script, folder), *commands = map(shlex.split, "".join(blocks).splitlines())
    subprocess.run([sys.executable, ROOT / script, folder], check=True)
    results = [run(*command[1:], "--json") for command in commands]
    assert [each.exit_code for each in results] == [0] * 7 + [1], [each.stderr for each in results]
    _, _, diagnosis, repair, _, comparison, recomputed, _ = (json.loads(each.stdout) for each in results)

    assert sum(each["share"] for each in diagnosis["moves"] if each["from"].startswith("the top left corner")) > 0.5
    worst = {each["slice"] for each in diagnosis["standouts"] if each["measure"] == "confirmed_defect_rate"}
    assert {"Blur", "north"} <= worst
    assert diagnosis["objects"]["unseen"] > 50
    for part in ("trained", "second_method"):
        defects = repair["repaired"][part]["changes"]["confirmed_defect_rate"]
        assert defects["after"]["value"] < defects["before"]["value"] / 2
    assert repair["repaired_against_augmented"]["trained"]["difference"]["ci"][1] < 0
    assert repair["repaired"]["accuracy"]["clean"]["difference"]["value"] > -0.02  # training differs by processor
    assert comparison["difference"]["ci"][1] < 0
    assert recomputed["matches"]
