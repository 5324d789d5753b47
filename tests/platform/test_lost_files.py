"""A stored file that has gone missing is named, wherever it is needed."""

import pytest
from django.urls import reverse

from oracle.core.runs.records import Verdict
from oracle.models import Job
from oracle.platform import storage
from oracle.platform.jobs import queue
from oracle.platform.rereading import read_again
from oracle.runs.confirmation import confirm_run
from oracle.runs.start import start_run
from tests.platform.test_routes import addresses, blank_charts  # noqa: F401
from tests.support.api import call, made
from tests.support.everything import everything
from tests.support.rows import a_bench, a_dataset, a_drawn_run, a_queued_run, finished, work

pytestmark = [pytest.mark.django_db, pytest.mark.slow]


@pytest.fixture(params=["disk", pytest.param("bucket", marks=pytest.mark.live)])
def anywhere(request):
    if request.param == "bucket":
        request.getfixturevalue("bucket")


def test_with_every_file_lost_each_route_works_or_says_whose_file_it_needs(admin, blank_charts):  # noqa: F811
    things, named = everything(admin), set()
    urls = [url for _, url, *_ in addresses(things)]
    urls += [
        f"/api/v1/evaluations/{things['evaluation'].pk}/files/attacks.csv",
        f"/api/v1/experiments/{things['experiment'].pk}/files/attacks.csv",
        f"/api/v1/experiments/{things['experiment'].pk}/files/result.json",
        f"/api/v1/rating-sets/{things['rating set'].pk}/files/answers.csv",
    ]
    before = {url: admin.get(url).status_code for url in urls}
    storage.delete(list(storage.walk()))
    for url in urls:
        reply = admin.get(url)
        text = reply.getvalue().decode(errors="replace")
        if reply.status_code != before[url]:
            assert (reply.status_code, "” is missing from the stored files" in text) == (404, True), (url, text)
            named.add(url)
    assert len(named) > 15


def test_a_lost_picture_is_named_on_its_page_and_in_the_api(anywhere, reader):
    pair = a_drawn_run(1).pairs.get()
    storage.delete([pair.image])
    page, api = (
        reader.get(reverse("pair-picture", args=[pair.pk, "mutated"])),
        reader.get(f"/api/v1/runs/{pair.run_id}/pairs/1/mutated.jpg"),
    )
    message = "The mutated image of pair 1 of the run “Drawn” is missing from the stored files"
    assert (page.status_code, message in page.text) == (404, True)
    assert (api.status_code, api.json()["code"], message in api.json()["detail"]) == (404, "not_found", True)


def test_a_run_goes_on_without_a_lost_image_and_its_other_pairs_are_the_same(anywhere, reader):
    def pairs(run):
        return list(run.pairs.order_by("number").values_list("original__name", "number", "iou", "mutated_mask"))

    whole = finished(a_queued_run())
    storage.delete([whole.dataset.images.get(name="2.png").file])
    run = finished(start_run(name="Again", dataset=whole.dataset, model=whole.stored_model, settings=whole.settings))
    assert (run.job.state, run.job.error, len(run.controls)) == ("done", "", 3)
    assert pairs(run) == [pair for pair in pairs(whole) if pair[0] != "2.png"]
    assert reader.get(run.get_absolute_url()).text.count("this run leaves out 1 image: “2.png”.") == 1


def test_a_run_with_no_image_or_no_weights_fails_with_their_name_and_goes_on_once_they_are_back():
    run = a_queued_run()
    for keys, name in [
        ([run.stored_model.weights], "The weights file of the model “Small” is missing"),
        (run.dataset.sources()[2], ".png” of the image set “Photos” is missing"),
    ]:
        kept = {key: storage.read(key) for key in keys}
        storage.delete(keys)
        assert name in finished(run).job.error
        for key, data in kept.items():
            storage.save(key, data)
        queue.resume(run.job)
    assert (finished(run).job.state, run.pairs.count(), "leaves out" in run.facts["note"]) == ("done", 8, False)


def test_confirming_goes_on_without_a_pair_whose_picture_is_lost():
    run = finished(a_queued_run())
    run.pairs.update(verdict=Verdict.HIDDEN_DEFECT, confirmed=None)
    storage.delete([run.pairs.get(number=3).image])
    confirm_run(run)
    assert finished(run).job.state == "done"
    assert list(run.pairs.filter(confirmed=None).values_list("number", flat=True)) == [3]
    assert "pair 3" in run.facts["note"]


def test_reading_a_set_again_without_its_manifest_fails_and_keeps_the_images():
    images = a_dataset(3)
    storage.delete([images.manifest])
    read_again(images, {})
    assert "The file sources.json of the image set “Photos” is missing" in finished(images).job.error
    assert (images.images.count(), len(list(storage.walk()))) == (3, 3)


def test_jobs_that_need_every_image_fail_with_the_lost_ones_name(researcher):
    bench = a_bench(images=150)
    images = bench.dataset
    model = made(researcher, "models/train/", {"dataset": images.pk, "epochs": 1})
    storage.delete(images.sources()[2])
    started = [
        call(researcher, "post", "models/train/", {"dataset": images.pk, "epochs": 1}),
        call(researcher, "post", "evaluations/", {"source": f"images:{images.pk}", "model": f"stored:{model['id']}"}),
        call(researcher, "post", "workbenches/", {"dataset": images.pk}),
        call(researcher, "post", f"workbenches/{bench.pk}/experiment/", {"images": 4}),
    ]
    work()
    for each in started:
        error = Job.objects.get(pk=each["job"]["id"]).error
        assert (error[:11], "of the image set “Digits” is missing" in error) == ("The image “", True), error
