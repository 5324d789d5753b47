"""This benchmark times `import sightjury`, and checks that an audit's memory stays flat as a stream grows."""

import subprocess
import sys
from statistics import median

import click

from evalsite.cli.output import json_option, print_json, print_rows

IMPORT = "import time; began = time.perf_counter(); import {}; print(time.perf_counter() - began)"
AUDIT = """
import resource, warnings, torch, sightjury
from torch import nn
warnings.simplefilter("ignore")
torch.manual_seed(0)
model = nn.Sequential(nn.Conv2d(3, 8, 8, 8), nn.ReLU(), nn.Conv2d(8, 8, 3), nn.Flatten(), nn.Linear(8 * 14 * 14, 4))
sightjury.audit(model, (torch.rand(3, 128, 128) for _ in range({})), mutations="brightness", progress=False)
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
"""


def number_from(code: str) -> float:
    return float(subprocess.check_output([sys.executable, "-c", code]))


@click.command()
@json_option
def main(as_json: bool) -> None:
    result: dict[str, object] = {
        f"import_{name}_ms": round(1000 * median(number_from(IMPORT.format(name)) for _ in range(5)), 1)
        for name in ("sightjury", "torch")
    }
    result |= {f"peak_mb_at_{count}_images": round(number_from(AUDIT.format(count))) for count in (500, 5_000)}
    print_json(result) if as_json else print_rows(result)


if __name__ == "__main__":
    main()
