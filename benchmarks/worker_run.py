"""This module times one whole run in a fresh process, as a worker does it: with files, database and mask checks.

Usage: python -m benchmarks.worker_run MODEL PAIRS DEVICE. `benchmarks.decisions` calls it.
"""

import json
import math
import os
import resource
import sys
import tempfile
import time
from pathlib import Path

from evalsite.cli.site_options import open_site
from oracle.core.model_spec import TRAINABLE, ModelSpec
from oracle.core.mutations import expand_names
from oracle.core.readers.samples import sample_crops
from oracle.core.runs.settings import RunSettings

MUTATIONS = expand_names(["pixel", "affine"])


def measure(model: str, pairs: int) -> dict[str, float]:
    from django.core.files.base import ContentFile
    from safetensors.torch import save

    from oracle.engine.models.small import ARCHITECTURES
    from oracle.inputs.image_sets import create_dataset
    from oracle.inputs.stored_models import add_weights
    from oracle.platform.jobs import leases
    from oracle.runs.start import start_run

    def work_until_idle() -> None:
        while chunk := leases.claim():
            leases.work_on(chunk)

    crops = list(sample_crops().values())
    # Decoders ignore what follows a JPEG, so the added bytes make each file a different one.
    files = [ContentFile(crops[at % len(crops)] + b"%d" % at, f"{at}.jpg") for at in range(math.ceil(pairs / 7))]
    dataset = create_dataset(name="Benchmark", files=files, user=None)
    del files  # a worker never holds a whole set
    own = None
    if model in TRAINABLE:  # random weights take as much memory as trained ones
        weights = ContentFile(save(ARCHITECTURES[model].build(10).state_dict()), "random.safetensors")
        own = add_weights(name=model, spec=ModelSpec(model), weights=weights, user=None)
    work_until_idle()
    dataset.refresh_from_db()

    run = start_run(name="Benchmark", dataset=dataset, model=own or model, settings=RunSettings(MUTATIONS, pairs))
    import oracle.runs.jobs  # noqa: F401  # left out of the timing, since a worker imports it only once

    start = time.perf_counter()
    work_until_idle()
    seconds = time.perf_counter() - start
    run.job.refresh_from_db()
    if not run.job.is_done:
        raise SystemExit(run.job.error)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    if sys.platform == "linux":  # there, getrusage carries the parent's peak over into the child
        peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 2**10
    return {"decisions": run.pairs.count() + run.originals.count(), "seconds": seconds, "peak_mb": peak}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SIGHTJURY_DEVICE"] = sys.argv[3]
        open_site(Path(folder), may_create=True)
        print(json.dumps(measure(sys.argv[1], int(sys.argv[2]))))
