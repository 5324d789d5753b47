"""Fills a running site with one of everything, through its API, its commands and its raters' routes alone."""

import requests

from tests.support.server import until

RUN = {"mutations": ["blur", "rotation", "fgsm"], "pairs": 24, "recipe": "smooth", "controls": 2}
SEARCH = {"population": 8, "iterations": 2}
DESIGN = {
    "sample": {"pairs": 10},
    "task": {"block_size": 5, "raters_per_pair": 2, "practice_trials": 0},
    "checks": {"identical": 1, "disjoint": 1, "repeat": 1, "rule": "off"},
}


class Api:
    def __init__(self, url, token, folder=None):
        self.url, self.folder, self.session = url, folder, requests.Session()
        self.session.headers["Authorization"] = f"Bearer {token}"
        self.waits = True

    def get(self, path):
        return self.session.get(f"{self.url}/api/v1/{path}")

    def post(self, path, body=None, **files):
        """Post a body, or files from the folder. Return the id of what was made, once its job is done."""
        uploads = {field: (name, (self.folder / name).read_bytes()) for field, name in files.items()}
        options = {"data": body, "files": uploads} if files else {"json": body or {}}
        reply = self.session.post(f"{self.url}/api/v1/{path}", **options)
        assert reply.ok, (path, reply.text)
        if self.waits:
            self.wait_for_jobs()
        return reply.json().get("id") if reply.content else None

    def wait_for_jobs(self):
        until(lambda: not any(self.get(f"jobs/?state={state}").json()["count"] for state in ("queued", "running")), 300)
        assert self.get("jobs/?state=failed").json()["results"] == []


def start_one_job_of_each_kind(api, done=None):
    """Make one thing for each kind of job. Each builds on `done`, an earlier result, or else on the ones before it."""
    made = {}
    on = done or made
    made["images"] = api.post("image-sets/", uploads="images.zip")
    made["model"] = api.post("models/train/", {"dataset": on["images"], "architecture": "lenet1", "epochs": 20})
    api.post("models/", weights="weights.safetensors")
    made["table"] = api.post("tables/", file="table.csv")
    api.post(f"tables/{on['table']}/train/", {"architecture": "mlp", "epochs": 5})
    model = f"stored:{on['model']}"
    made["run"] = api.post("runs/", RUN | {"dataset": on["images"], "model": model})
    api.post("runs/import/", archive="run.zip")
    api.post(f"runs/{on['run']}/annotate/", objects="boxes.csv", table="boxes.csv")
    api.post(f"runs/{on['run']}/repair/", {"mutations": ["fgsm", "rotation"], "epochs": 1, "audited": 2})
    attack = {"epsilon": "0.5", "steps": 3, "repeats": 1, "inputs": 8}
    made["evaluation"] = api.post("evaluations/", attack | {"source": f"images:{on['images']}", "model": model})
    api.post("evaluations/import/", file="attacks.npz")
    api.post(f"evaluations/{on['evaluation']}/harden/", {"epochs": 1})
    made["tree"] = api.post("workbenches/", {"dataset": on["images"], "features": "raw", "with_training_images": True})
    made["network"] = api.post("workbenches/", {"dataset": on["images"], "kind": "network", "network": model})
    api.post(f"workbenches/{on['network']}/warm-up/")
    api.post(f"workbenches/{on['network']}/attack/", SEARCH | {"count": 1})
    made["attack"] = api.post(
        f"workbenches/{on['tree']}/attack/", {"count": 8, "pixels": 5, "population": 200, "iterations": 3}
    )
    api.post(f"attacks/{on['attack']}/score/")
    api.post(f"workbenches/{on['tree']}/experiment/", SEARCH | {"sweep": "depth", "values": [1, 2], "images": 4})
    api.post("pair-sets/", uploads="pairs.zip")
    api.post("pair-sets/from-attacks/", {"attack": on["attack"]})
    api.post("rating-sets/", {"metric": "iou", "recipe": "smooth"}, file="ratings.csv")
    made["draft"] = api.post("studies/", {"name": "Draft", "runs": [on["run"]], "design": DESIGN})
    api.post(f"studies/{on['draft']}/simulate/")
    name = "Simulated by a script"
    made["study"] = api.post("studies/", {"name": name, "runs": [on["run"]], "design": DESIGN})
    api.post(f"studies/{made['study']}/open/")
    return made


def add_people(api, made):
    """Add a calibration, invitations and two scripted raters. Return the address of the one left in mid-block."""
    study = f"studies/{made['study']}/"
    calibration = api.post("calibrations/", file="calibration.json")
    api.post(f"runs/{made['run']}/threshold/", {"calibration": calibration})
    api.post("invitations/", {"role": "reader", "label": "A colleague"})
    api.post(f"{study}invitations/", {"count": 1})
    link = api.get(study).json()["link"]
    finished, unfinished = (requests.post(link, {"agree": "yes"}).url for _ in range(2))
    answer(finished)
    requests.post(f"{finished}break/", json={"go_on": False})
    requests.post(f"{finished}closing/", json={"answers": ["By a script"]})
    answer(unfinished, most=3)
    api.post(f"{study}raters/1/terms/", {"bonus": 1.25})
    api.post(f"{study}raters/1/overrule/", {"verdict": "count", "reason": "A test"})
    add_a_ledger(api, made)
    return unfinished.removeprefix(api.url)


def add_a_ledger(api, made):
    """Add a study for Prolific, with one bonus that is confirmed and one that is sent as a list."""
    design = DESIGN | {"recruiting": {"via": "prolific", "completed_code": "DONE", "return_code": "BACK"}}
    study = f"studies/{api.post('studies/', {'name': 'Paid by a script', 'runs': [made['run']], 'design': design})}/"
    api.post(f"{study}open/")
    link = api.get(study).json()["link"].partition("?")[0]
    answer(requests.post(f"{link}?PROLIFIC_PID=script&STUDY_ID=s&SESSION_ID=x", {"agree": "yes"}).url)
    for bonus in (1, 3):
        api.post(f"{study}raters/1/terms/", {"bonus": bonus})
        api.post(f"{study}batches/", {"kind": "bonuses"})
    api.post(f"{study}batches/1/settle/", {"outcome": "paid"})


def add_a_twin(api, made, site, prolific):
    """Add a study that ran on the stand-in for Prolific, where one scripted participant was paid."""
    design = DESIGN | {"recruiting": {"via": "prolific"}, "task": DESIGN["task"] | {"blocks_per_rater": 1}}
    study = api.post("studies/", {"name": "On a stand-in for Prolific", "runs": [made["run"]], "design": design})

    def steer(*arguments):
        done = site.sightjury("study", "prolific", arguments[0], study, *arguments[1:])
        assert done.returncode == 0, done.stderr

    steer("draft", "--public-url", site.url)
    steer("publish", "--yes")
    answer(rater := requests.post(prolific.start("script"), {"agree": "yes"}).url)
    step = requests.post(f"{rater}closing/", json={"answers": ["By a script"]}).json()
    prolific.finish("script", step["code"])
    steer("sync")
    steer("pay", "--yes")
    api.post(f"studies/{study}/close/")


def answer(rater, most=100):
    """Answer as a rater until the block ends, and return the last step."""
    step = requests.post(f"{rater}begin/", json={}).json()
    while step["trials"] and most:
        number, most = step["trials"][0]["number"], most - 1
        assert b"PNG" in requests.get(f"{rater}{number}/pictures/").content
        step = requests.post(f"{rater}{number}/answer/", json={"response": "yes" if number % 3 else "no"}).json()
    return step
