"""From a folder of photographs to a report, through the API alone. It needs `requests`.

    export SIGHTJURY_TOKEN=$(sightjury user token admin)
    python examples/photographs_to_report.py http://127.0.0.1:8000 photos/ report.zip

The study is filled by simulated raters, so the report shows how things work and says nothing about the model.
With --people, it is opened instead, and the script waits for them.
"""

import argparse
import os
import shutil
import tempfile
import time
from pathlib import Path
from typing import Any

import requests

MUTATIONS = ["blur", "brightness", "contrast", "rotation", "translation", "fog"]


class Sightjury:
    def __init__(self, site: str, token: str) -> None:
        self.api, self.session = f"{site.rstrip('/')}/api/v1/", requests.Session()
        self.session.headers["Authorization"] = f"Bearer {token}"

    def send(self, method: str, path: str, **options: Any) -> requests.Response:
        try:
            reply = self.session.request(method, self.api + path, timeout=600, **options)
        except requests.RequestException as error:
            raise SystemExit(f"{self.api} does not answer: {error}") from error
        if not reply.ok:
            raise SystemExit(f"{path}: {reply.json()['detail']}")
        return reply

    def get(self, path: str) -> Any:
        return self.send("GET", path).json()

    def make(self, path: str, **options: Any) -> Any:
        """Send a POST request, wait for the job that it starts, if any, and return the reply's JSON."""
        made = self.send("POST", path, **options).json()
        job = made.get("job")
        while job and job["state"] in ("queued", "running"):
            time.sleep(0.5)
            job = self.get(f"jobs/{job['id']}/")
        if job and job["state"] != "done":
            raise SystemExit(f"{made['name']}: {job['error'] or job['state']}")
        return made


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("site")
    parser.add_argument("photographs", type=Path)
    parser.add_argument("report", type=Path, help="the zip to write; that takes an admin's token")
    parser.add_argument("--model", default="resnet18.a1_in1k")
    parser.add_argument("--pairs", type=int, default=300)
    parser.add_argument("--people", action="store_true")
    given = parser.parse_args()
    if not given.photographs.is_dir():
        parser.error(f"{given.photographs} is no folder.")
    if "SIGHTJURY_TOKEN" not in os.environ:
        parser.error("Put a token in SIGHTJURY_TOKEN.")
    api = Sightjury(given.site, os.environ["SIGHTJURY_TOKEN"])

    with tempfile.TemporaryDirectory() as folder:
        archive = Path(shutil.make_archive(f"{folder}/photographs", "zip", given.photographs))
        with archive.open("rb") as file:
            images = api.make("image-sets/", files={"uploads": file}, data={"name": given.photographs.resolve().name})

    settings = {"dataset": images["id"], "model": given.model, "mutations": MUTATIONS, "pairs": given.pairs}
    run = api.make("runs/", json=settings)
    study = api.make("studies/", json={"runs": [run["id"]], "design": {"task": {"block_size": 40}}})
    if given.people:
        print("Send raters to", api.make(f"studies/{study['id']}/open/")["link"], flush=True)
        while not api.get(f"studies/{study['id']}/progress/")["is_complete"]:
            time.sleep(30)
    else:
        study = api.make(f"studies/{study['id']}/simulate/")

    given.report.write_bytes(api.send("GET", f"studies/{study['id']}/files/report.zip").content)
    print(api.get(f"studies/{study['id']}/report/")["finding"])


if __name__ == "__main__":
    main()
