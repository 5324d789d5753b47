"""Jobs draft, copy, resize and delete what is large, and leave what a request would have."""

import gc
from itertools import count

import pytest
from django.apps import apps
from django.urls import reverse

from oracle.core.errors import InputError
from oracle.models import Job, Run
from oracle.platform import deletion, storage
from oracle.platform.jobs import leases, queue
from oracle.platform.steps import Steps
from studies.design.sections import DesignError
from studies.models import Study
from studies.rating import joining
from studies.recruiting.invitations import invite
from studies.results.tallies import counted_trials, slot_counts
from studies.setup import drafting, lifecycle
from studies.setup.forms.design import AmendForm, DesignForm
from studies.setup.simulating import start_simulation
from tests.platform.test_routes import KNOWN, routes
from tests.support.api import call, get
from tests.support.background import BROWSER
from tests.support.rows import (
    a_bench,
    a_design,
    a_draft,
    a_drawn_run,
    a_rater,
    an_open_study,
    answer_all,
    assert_exactly_full,
    fill,
    finished,
    form_values,
    work,
)

pytestmark = pytest.mark.django_db


def content(study):
    study = Study.objects.get(pk=study.pk)
    items = study.items.order_by("number").values_list("number", "pair", "name", "likeness", "stratum", "planned")
    slots = study.places.order_by("item__number", "seat").values_list("item__number", "seat", "swapped")
    return study.pairs, study.sample, study.explanation, study.design, study.runs, list(items), list(slots)


def work_with_interruptions(steps):
    """Stop the worker after so many writes, and after one more each time, until the work is done."""
    most = steps
    while chunk := leases.claim():
        writes = count()
        leases.work_on(chunk, lambda: next(writes) >= most)  # noqa: B023
        most += 1
    return most - steps


def row_counts():
    kept = [model for model in apps.get_models() if model._meta.app_label in ("oracle", "studies")]
    return {model.__name__: model._base_manager.count() for model in kept}


def test_a_job_drafts_redrafts_and_copies_what_a_request_does_however_often_it_is_stopped(request, as_a_web_process):
    run = a_drawn_run(30)
    design = a_design(pairs=20, gold=[{"item": f"run{run.pk}-3", "answer": "no"}])
    changed = design.changed(sample={"pairs": 11, "seed": 3}, task={"raters_per_pair": 3})
    expected = [content(drafting.save_draft(Study(), each, runs=[run])) for each in (design, changed)]
    assert not Job.objects.filter(kind="draft").exists()
    request.getfixturevalue("everything_is_large")
    as_a_web_process()

    study = drafting.save_draft(Study(), design, runs=[run], patience=0)
    assert not study.is_sampled
    assert work_with_interruptions(3) > 2
    copy = drafting.copy_as_draft(study := Study.objects.get(pk=study.pk), None, patience=0)
    work_with_interruptions(3)
    joining.join(study, "preview")
    drafting.save_draft(study, changed, runs=[run], patience=0)
    work_with_interruptions(3)
    assert [content(copy), content(study)] == expected
    assert not study.raters.exists()


def test_the_api_answers_for_a_large_draft_as_for_a_small_one(researcher, request):
    run, replies = a_drawn_run(), []
    for size in ("small", "large"):
        if size == "large":
            request.getfixturevalue("everything_is_large")
        made = call(researcher, "post", "studies/", {"runs": [run.pk], "design": {"sample": {"pairs": 12}}})
        before, bad = content(Study(pk=made["id"])), {"design": {"sample": {"metric": "nothing"}}}
        refused = [
            call(researcher, "post", "studies/", {"runs": [run.pk], **bad}, status=400),
            call(researcher, "patch", f"studies/{made['id']}/", bad | {"name": "Other"}, status=400),
        ]
        assert (content(Study(pk=made["id"])), get(researcher, f"studies/{made['id']}/")) == (before, made)
        replies.append((made["name"], made["pairs"], made["design"], refused))
        call(researcher, "delete", f"studies/{made['id']}/", status=204)
        assert not Study._base_manager.exists()
    assert replies[0] == replies[1]
    assert list(replies[1][3][0]["fields"]) == ["sample.metric"]


def test_a_refusal_that_comes_after_the_page_has_gone_on_keeps_what_was_typed(
    researcher, everything_is_large, as_a_web_process
):
    study = a_draft()
    before, address = content(study), reverse("study-edit", args=[study.pk])
    as_a_web_process()
    values = form_values(DesignForm(design=study.design)) | {"name": "Study", "runs": [study.runs[0].pk]}
    page = researcher.post(address, values | {"sample-metric": "nothing"}, follow=True, **BROWSER)
    assert "Waiting for a worker" in page.text
    work()
    page = researcher.get(study.get_absolute_url()).text
    assert "has no metric called" in page
    assert "still the earlier design" in page
    assert researcher.get(address).context["form"]["sample-metric"].value() == "nothing"
    assert content(study) == before
    lifecycle.move(study, Study.State.OPEN)
    assert "has no metric called" not in researcher.get(study.get_absolute_url()).text


@pytest.mark.parametrize("is_new", [True, False])
def test_no_route_fails_on_a_draft_that_is_waiting_for_its_pairs_and_none_opens_it(
    admin, everything_is_large, as_a_web_process, is_new
):
    study = Study() if is_new else a_draft()
    as_a_web_process()
    drafting.save_draft(study, a_design(), runs=[a_drawn_run()], patience=0)
    waits = ("api-studies-report", "api-studies-plan", "api-studies-calibrate", "report-calibration", "study-objects")
    for name, route in routes():
        if KNOWN[name][0] == "study" and route.count("<") == 1 and name not in waits:
            address = route.replace("<int:pk>", str(study.pk))
            for reply in (admin.get(address, **BROWSER), admin.post(address, {"sure": 1, "agree": 1}, **BROWSER)):
                assert reply.status_code < 500, name
    work()
    assert [(each.state, each.is_sampled, each.raters.count()) for each in Study.objects.all()] == [("draft", True, 0)]


def test_a_copy_is_refused_if_its_original_changes_first(everything_is_large, as_a_web_process):
    study = a_draft()
    as_a_web_process()
    copy = drafting.copy_as_draft(study, None, patience=0)
    drafting.reword(study, {"question": "Another?"})
    work()
    assert "was changed or deleted" in Study.objects.get(pk=copy.pk).change_job.error


def test_a_rehearsal_waits_for_its_copy(everything_is_large, monkeypatch, as_a_web_process):
    study = a_draft()
    as_a_web_process()
    rehearsal = start_simulation(study, user=None, patience=0)
    monkeypatch.setattr("oracle.platform.jobs.waiting.call_spare_worker", None)
    leases.work_on(leases.claim(rehearsal.job))
    assert_exactly_full(finished(rehearsal))


def test_a_large_study_is_resized_in_steps_and_its_list_follows(everything_is_large):
    study = an_open_study(raters_per_pair=3)
    fill(study)
    for raters in (1, 3):
        lifecycle.amend(study, study.design.changed(task={"raters_per_pair": raters}))
        assert_exactly_full(study)
        assert slot_counts(Study.objects.all())[study.pk] == {"needed": 10 * raters, "counted": 10 * raters}
    assert Job.objects.filter(kind="slots").count() == 1
    with pytest.raises(DesignError):
        lifecycle.amend(study, study.design.changed(task={"raters_per_pair": 2, "block_size": 9}))
    assert counted_trials(study).count() == 30


def test_pages_show_the_progress_of_a_new_threshold_or_size_and_offer_no_way_to_cancel_it(
    researcher, everything_is_large, as_a_web_process
):
    study = an_open_study(raters_per_pair=3)
    [run] = study.runs
    work()
    as_a_web_process()
    resized = form_values(AmendForm(design=study.design)) | {"task-raters_per_pair": 1}
    for route, thing, values in (("run-threshold", run, {"threshold": 1}), ("study-amend", study, resized)):
        page = researcher.post(reverse(route, args=[thing.pk]), values, follow=True, **BROWSER).text
        job = type(thing).objects.get(pk=thing.pk).change_job
        assert (job.is_active, reverse("job", args=[job.pk]) in page) == (True, True)
        assert reverse("job-cancel", args=[job.pk]) not in page
    assert not Job.objects.filter(kind="result")  # findings would mix the two thresholds
    work()
    assert (study.places.count(), run.pairs.filter(verdict="consistent", iou__lt=1).count()) == (10, 0)


def test_no_garbage_is_collected_while_a_step_holds_the_write_lock():
    job, collections = queue.enqueue("slots"), []
    steps = Steps(leases.Lease(leases.claim(job)))
    gc.callbacks.append(record := lambda *_: collections.append(1))
    try:
        with steps.step():
            collections.clear()
            rows = [[] for _ in range(100_000)]
            inside = len(collections)
        rows += [[] for _ in rows]
    finally:
        gc.callbacks.remove(record)
    assert inside == 0 < len(collections)


def test_a_large_study_leaves_every_page_at_once_and_then_leaves_nothing(admin, everything_is_large, as_a_web_process):
    run = a_drawn_run()
    work()
    before = row_counts()
    lifecycle.move(study := drafting.save_draft(Study(), a_design(pairs=20), runs=[run]), Study.State.OPEN)
    answer_all(a_rater(study))
    rater, [invitation] = a_rater(study), invite(study, ["Someone"])
    work()
    as_a_web_process()
    progress = admin.post(reverse("study-delete", args=[study.pk]), **BROWSER).url
    assert "It has already left every list" in admin.get(progress, **BROWSER).text
    assert study.items.count() == 20
    assert get(admin, "studies/")["count"] == 0
    for address in (study, rater, invitation):
        assert admin.get(address.get_absolute_url()).status_code == 404
    with pytest.raises(InputError, match="still being deleted"):
        deletion.delete(run, 0)
    job = Job.objects.get(kind="deletion")
    call(admin, "post", f"jobs/{job.pk}/cancel/", status=400)

    assert work_with_interruptions(2) > 1
    assert "Deleted Study of Drawn." in admin.get(progress, follow=True, **BROWSER).text
    changed = {name for name, rows in row_counts().items() if rows != before[name]}
    assert changed == {"AuditEntry", "Job", "Chunk"}


def test_a_run_an_image_set_and_a_workbench_are_deleted_with_their_files(everything_is_large):
    bench, run = a_bench(images=60), a_drawn_run()
    with pytest.raises(InputError, match="used by the workbench"):
        deletion.delete(bench.dataset)
    assert bench.dataset.images.count() == 60
    for thing in (run, bench, bench.dataset):
        deletion.delete(thing)
    assert {name for name, rows in row_counts().items() if rows} == {"Project", "Job", "Chunk"}
    assert list(storage.walk()) == []


def test_a_deletion_that_failed_is_finished_by_a_chore(everything_is_large, monkeypatch, as_a_web_process):
    run = a_drawn_run()
    as_a_web_process()
    with monkeypatch.context() as patch:
        patch.setattr(storage, "delete_folder", lambda folder: 1 / 0)
        deletion.delete(run, 0)
        work()
    assert list(storage.walk())
    queue.do_chores()
    work()
    assert (list(storage.walk()), Run._base_manager.count()) == ([], 0)


def test_a_run_that_is_being_deleted_cannot_become_a_source(everything_is_large, as_a_web_process):
    run = a_drawn_run()
    as_a_web_process()
    deletion.delete(run, 0)
    with pytest.raises(InputError, match="has just been deleted"):
        drafting.save_draft(Study(), a_design(), runs=[run], patience=0)
