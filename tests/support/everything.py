"""One of everything that a route can name."""

from django.core.files.base import ContentFile

from evalsite.teams import projects, tokens
from oracle.core.runs.calibration import CalibratedThreshold
from oracle.core.workbench.settings import SearchSettings
from oracle.inputs.feature_tables import create_table
from oracle.models import Job, StoredModel
from oracle.platform import storage
from oracle.runs.calibrations import save_calibration
from oracle.workbench.attack_batches import random_images, start_batch
from oracle.workbench.experiments import start_experiment
from oracle.workbench.scoring import start_scoring
from studies.recruiting.invitations import invite
from studies.results.rating_sets import create_rating_set
from studies.setup import pair_sets
from tests.support.rows import a_bench, an_open_study, fill, finished

SECRET = "theirs-alone"


def everything(admin, name=SECRET, size=1):
    """Made in the current project. Every name holds `name`."""
    bench, search = a_bench(images=150 * size), SearchSettings(8, 1)
    batch = start_batch(bench, random_images(bench, 6 * size, "right", 0), search)
    experiment = start_experiment(bench, images=4 * size, settings=search)
    finished(experiment)
    batch = finished(batch)
    study = an_open_study(pairs=10 * size)
    fill(study)
    ratings = "item,rater,label\n" + "".join(
        f"{item},{rater},{'ab'[item % 2]}\n" for item in range(4 * size) for rater in range(2 * size)
    )
    table = "a,b,label\n" + "".join(f"{row},{row % 7},{row % 2}\n" for row in range(30 * size))
    model = StoredModel.objects.create(job=Job.objects.create(kind="training", state="done"), trained_on=bench.dataset)
    storage.save(model.weights, b"weights")
    threshold = CalibratedThreshold(
        name=name, value=0.3, ci=(0.2, 0.4), explanation=study.runs[0].explanation, simulated=True, raters=3, ratings=30
    )
    things = {
        "dataset": bench.dataset,
        "model": model,
        "table": create_table(
            name=name, files=[ContentFile(table.encode(), "t.csv")], label="", group="", fixed=[], user=None
        ),
        "evaluation": start_scoring(batch, None),
        "bench": bench,
        "launch": batch,
        "experiment": experiment,
        "run": study.runs[0],
        "calibration": save_calibration(threshold, None),
        "pair set": pair_sets.from_attack_batch(batch, None),
        "rating set": create_rating_set(name=name, file=ContentFile(ratings.encode(), "r.csv"), options={}, user=None),
        "study": study,
    }
    for thing in things.values():
        if getattr(thing, "job_id", None):
            finished(thing)
        type(thing).objects.filter(pk=thing.pk).update(name=name)
    return things | {
        "project": admin.member.project,
        "member": admin.member,
        "team invitation": projects.invite(admin.member, name, "reader")[0],
        "token": tokens.issue(admin.member, name)[0],
        "image": bench.dataset.images.first(),
        "pair": study.runs[0].pairs.first(),
        "job": bench.job,
        "outside pair": things["pair set"].pairs.first(),
        "invitation": invite(study, [name, *[""] * size])[0],
        "item": study.items.first(),
        "rater": study.raters.first(),
    }
