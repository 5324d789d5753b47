"""Reports and files are computed by jobs, shared, and kept until their data changes."""

import re
import threading
from datetime import timedelta
from html import unescape

import pytest
from django.core.files.base import ContentFile
from django.urls import reverse
from django.utils import timezone
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from benchmarks.large_data import flat_png
from oracle.core.errors import InputError
from oracle.inputs.image_sets import create_dataset
from oracle.models import AuditEntry, Job, Run, StoredResult
from oracle.platform import deletion, results, storage
from oracle.platform.jobs import leases, queue, waiting
from oracle.runs import computed
from oracle.runs.calibrations import judge_run
from oracle.runs.findings import run_report
from studies.models import ProlificStudy, Study
from studies.rating import actions, exclusion, joining
from studies.results import computed as reports
from studies.results.reports import report_data_of
from studies.results.tallies import slot_counts, tally_of
from studies.setup import lifecycle
from tests.support.api import call, get
from tests.support.background import BROWSER, HTMX
from tests.support.rows import a_drawn_run, a_rater, always, an_open_study, answer_all, fill, finished, leave, work

pytestmark = pytest.mark.django_db


def stored_files():
    return [key for key in storage.walk() if key.startswith("results/")]


def answers_of(study):
    return reports.report_file(study, metric="", by="", file="answers.csv")


def test_a_result_is_computed_once_and_again_when_its_data_changes():
    run = a_drawn_run()
    first = computed.pairs_file(run).value()
    assert computed.pairs_file(run).value() == first
    assert Job.objects.filter(kind="result").count() == 1
    judge_run(run, None, 0.9)
    assert computed.pairs_file(run).value() != first
    assert (StoredResult.objects.count(), len(stored_files())) == (1, 1)


def test_requests_that_arrive_while_answers_do_share_the_job_that_has_not_begun(as_a_web_process):
    study = an_open_study()
    rater = a_rater(study)
    as_a_web_process()
    jobs = set()
    for _ in range(4):
        answer_all(rater, most=1)
        jobs.add(answers_of(study).shown(0).job)
    assert len(jobs) == 1
    work()
    assert answers_of(study).shown(0).value == [b"".join(report_data_of(study).tables["answers"].csv())]


def test_a_result_whose_data_changed_under_it_is_not_used_when_the_data_changes_back(monkeypatch):
    run, read = a_drawn_run(), computed.pairs_csv
    expected = "".join(read(run)).encode()
    with monkeypatch.context() as patch:
        patch.setattr(computed, "pairs_csv", lambda run: (judge_run(run, None, 0.9), read(run))[1])
        assert computed.pairs_file(run).value() != [expected]
    judge_run(run, None, 0.2)
    assert computed.pairs_file(run).value() == [expected]


EVENTS = {
    "join": lambda study, rater: a_rater(study),
    "answer": lambda study, rater: rater.stage == "rating" and answer_all(rater, always("no"), most=1),
    "finish": lambda study, rater: rater.stage == "rating" and answer_all(rater),
    "in flight": lambda study, rater: [actions.answer(rater, each.number, "yes") for each in rater.coming(1)],
    "leave": lambda study, rater: (leave(rater), exclusion.settle_absent_raters(study)),
    "withdraw": lambda study, rater: joining.withdraw(rater),
    "exclude": lambda study, rater: exclusion.overrule(rater, "exclude", "A reason", None),
    "count": lambda study, rater: exclusion.overrule(rater, "count", "A reason", None),
    "pause": lambda study, rater: lifecycle.move(study, Study.State.PAUSED),
    "open": lambda study, rater: lifecycle.move(study, Study.State.OPEN),
    "resize": lambda study, rater: lifecycle.amend(study, study.design.changed(task={"raters_per_pair": 1})),
    "lose": lambda study, rater: lifecycle.set_aside(study, study.items.earliest("number"), "a file is missing"),
    "rename": lambda study, rater: Run.objects.update(name=f"Run {rater.seen_at}"),
}


@pytest.mark.slow
@settings(max_examples=15, suppress_health_check=list(HealthCheck))
@given(events=st.lists(st.tuples(st.sampled_from(list(EVENTS)), st.integers(0, 3)), min_size=8, max_size=12))
def test_a_studys_revision_and_its_listed_counts_follow_its_data(monkeypatch, events):
    monkeypatch.setattr("oracle.models.base.FEW_ROWS", 3)
    study, seen = an_open_study(), {}
    a_rater(study)
    for name, at in events:
        raters = list(study.raters.order_by("pk"))
        try:
            EVENTS[name](study, raters[at % len(raters)])
        except joining.NoRoomError:
            continue
        study = Study.objects.get(pk=study.pk)
        data = report_data_of(study)
        content = repr(data.about), data.written(data.tables), data.files
        assert seen.setdefault(results.revision_of([study]), content) == content
        tally = tally_of(study)
        assert slot_counts([study]) == {study.pk: {"needed": tally.needed, "counted": tally.counted}}


def test_polling_prolific_leaves_a_studys_results_in_use():
    study = an_open_study()
    ProlificStudy.objects.create(study=study, job=(job := Job.objects.create(kind="prolific")))
    before = results.revision_of(Study.objects.all())
    queue.end(job, Job.State.DONE)
    assert results.revision_of(Study.objects.all()) == before


def test_a_withdrawn_raters_answers_leave_the_stored_files_too(django_capture_on_commit_callbacks):
    study, other = an_open_study(), an_open_study()
    for each in (study, other):
        fill(each)
    answers_of(study).value()
    reports.report_file(other, study, metric="", by="", file="compared.csv").value()
    kept = answers_of(other).started(None).file
    with django_capture_on_commit_callbacks(execute=True):
        joining.withdraw(study.raters.earliest("pk"))
    assert stored_files() == [kept]


def test_a_result_that_is_forgotten_while_it_is_computed_leaves_no_file(monkeypatch, as_a_web_process):
    run, read = a_drawn_run(), computed.pairs_csv
    monkeypatch.setattr(computed, "pairs_csv", lambda run: (results.forget(run.folder), read(run))[1])
    as_a_web_process()
    computed.pairs_file(run).started(0)
    work()
    assert stored_files() == []


def test_results_go_with_their_subject_and_after_a_week():
    deleted, old, fresh = (a_drawn_run(4) for _ in range(3))
    stored = [computed.pairs_file(run).started(None) for run in (deleted, old, fresh)]
    deletion.delete(deleted)
    Job.objects.filter(pk=stored[1].job_id).update(finished_at=timezone.now() - timedelta(8))
    queue.do_chores()
    assert (list(StoredResult.objects.all()), stored_files()) == ([stored[2]], [stored[2].file])


def test_a_result_whose_file_is_gone_as_after_restoring_a_backup_is_computed_again():
    run = a_drawn_run(4)
    first = computed.pairs_file(run).value()
    storage.delete(stored_files())
    assert computed.pairs_file(run).value() == first


def test_a_fault_is_told_apart_from_a_refusal_and_is_tried_again_later(monkeypatch, researcher):
    run = a_drawn_run(4)
    with pytest.raises(InputError, match="no table called 'nothing'"):
        computed.diagnosis_file(run, file="nothing.csv").value()
    with monkeypatch.context() as patch:
        patch.setattr(computed, "pairs_csv", lambda run: 1 / 0)
        assert "ZeroDivisionError" in get(researcher, f"runs/{run.pk}/pairs.csv", status=500)["detail"]
    assert [get(researcher, f"jobs/?state=failed{more}")["count"] for more in ("", "&kind=result")] == [0, 2]
    Job.objects.filter(kind="result").update(finished_at=timezone.now() - timedelta(minutes=1))
    assert get(researcher, f"runs/{run.pk}/pairs.csv").getvalue().count(b"\n") == 5


def test_a_job_can_name_no_other_function_than_a_computation():
    run = a_drawn_run(4)
    job = queue.enqueue("result", {"computation": "oracle.platform.deletion.delete", "options": {}})
    job.chunks.update(payload=job.chunks.get().payload | {"subjects": [["oracle.Run", run.pk]]})
    StoredResult.objects.create(job=job, topic="any")
    work()
    assert Run.objects.filter(pk=run.pk).exists()


def test_too_many_waiting_requests_are_refused_at_once_and_change_nothing(monkeypatch, researcher, everything_is_large):
    run, ready = a_drawn_run(), a_drawn_run()
    get(researcher, f"runs/{ready.pk}/pairs.csv")
    monkeypatch.setattr(waiting, "_places", threading.BoundedSemaphore(0))
    jobs = Job.objects.count()
    for reply in (researcher.get(f"/api/v1/runs/{run.pk}/report/"), researcher.delete(f"/api/v1/runs/{run.pk}/")):
        assert (reply.status_code, reply["Retry-After"], reply.json()["code"]) == (503, "10", "service_unavailable")
    assert (Job.objects.count(), Run.objects.count()) == (jobs, 2)
    assert get(researcher, f"runs/{ready.pk}/pairs.csv").status_code == 200


def test_a_large_runs_stored_findings_and_counts_are_those_of_its_pairs(
    researcher, everything_is_large, django_assert_max_num_queries
):
    run = a_drawn_run(mutations=("blur", "rotation"))
    Job.objects.update(finished_at=timezone.now())
    for threshold, defects in ((0.2, 8), (0.5, 20)):
        call(researcher, "post", f"runs/{run.pk}/threshold/", {"threshold": threshold})
        run = Run.objects.get(pk=run.pk)
        assert computed.findings(run).value() == run_report(run)
        assert get(researcher, f"runs/{run.pk}/report/") == run_report(run).as_json()
        counts = {"made": 40, "defects": defects, "asked": 0, "confirmed": 0}
        assert researcher.get(reverse("runs")).context["rows"] == [(run, counts)]
        with django_assert_max_num_queries(20) as queries:
            assert researcher.get(reverse("runs")).context["rows"] == [(run, counts)]
        assert not [each for each in queries if "GROUP BY" in each["sql"]]


def test_a_page_shows_progress_and_then_the_report(researcher, as_a_web_process, everything_is_large):
    runs, study = [a_drawn_run(), a_drawn_run()], an_open_study()
    fill(study)
    pages = {
        reverse("run", args=[runs[0].pk]): "Hidden defects",
        reverse("run-report", args=[runs[0].pk]): "Methods",
        f"{reverse('run-compare')}?run={runs[0].pk}&run={runs[1].pk}": "Pair by pair",
        reverse("report", args=[study.pk]): "Methods",
        reverse("study-curve", args=[study.pk]): "The curve so far",
        reverse("study-plan", args=[study.pk]): "Cost",
    }
    as_a_web_process()
    for is_ready in (False, True):
        for address, words in pages.items():
            text = researcher.get(address, **BROWSER).text
            assert (words in text, "Waiting for a worker" in text) == (is_ready, not is_ready), address
        work()


def test_a_report_that_is_not_ready_does_not_claim_to_lack_a_metric(researcher, as_a_web_process):
    study = an_open_study()
    fill(study)
    as_a_web_process()
    assert '<option value="">The default</option>' in researcher.get(reverse("report", args=[study.pk]), **BROWSER).text


def test_while_answers_arrive_a_page_shows_the_last_report_with_its_time_and_a_program_gets_a_new_one(
    researcher, everything_is_large, monkeypatch
):
    study = an_open_study(20)
    answer_all(a_rater(study))
    address = reverse("report", args=[study.pk])
    first = researcher.get(address, **BROWSER)
    answer_all(a_rater(study))
    monkeypatch.setattr(results, "REST", 10**6)
    second = researcher.get(address, **BROWSER)
    assert ["These figures are from" in each.text for each in (first, second)] == [False, True]
    assert second.context["document"] == first.context["document"]
    lifecycle.move(study, Study.State.CLOSED)
    closed = researcher.get(address, **BROWSER)
    assert "These figures are from" not in closed.text
    assert closed.context["document"] != first.context["document"]


def test_a_page_shows_the_older_result_that_replaced_an_earlier_one_while_it_waited(as_a_web_process, monkeypatch):
    study = an_open_study(20)
    rater, curve = a_rater(study), reports.curve(study)
    work()
    curve.value()
    answer_all(rater, most=2)
    as_a_web_process()
    under_way = curve.started(0)
    curve.stored().filter(pk=under_way.pk).update(revision="before the next answers")
    answer_all(rater, most=2)
    monkeypatch.setattr(waiting, "wait_for", lambda *_: leases.work_on(leases.claim(under_way.job)))
    shown = curve.shown(1)
    assert (shown.job, shown.value is None, curve.stored().first()) == (None, False, under_way)


def test_a_browser_waits_for_a_file_on_a_progress_page_and_gets_that_very_file(admin, as_a_web_process):
    study = an_open_study()
    answer_all(rater := a_rater(study), most=2)
    as_a_web_process()
    page = admin.get(reverse("report-file", args=[study.pk, "answers", "csv"]), **BROWSER).text
    address = unescape(re.search(r'hx-get="([^"]+)"', page)[1])
    assert "Waiting for a worker" in admin.get(address, **HTMX).text
    work()
    expected = b"".join(report_data_of(study).tables["answers"].csv())
    answer_all(rater)
    assert "The file is ready" in admin.get(address, **HTMX).text
    assert not AuditEntry.objects.filter(action="download").exists()
    assert admin.get(address, **BROWSER).getvalue() == expected
    assert AuditEntry.objects.filter(action="download").count() == 1


def test_a_small_file_with_many_pixels_is_never_shrunk_by_a_request(researcher, monkeypatch, as_a_web_process):
    dataset = finished(create_dataset(name="Flat", files=[ContentFile(flat_png(3_000_000), "a.png")], user=None))
    key, address = dataset.images.get().file, f"image-sets/{dataset.pk}/images/0.jpg"
    preview = storage.read(f"{key}.jpg")
    storage.delete([f"{key}.jpg"])  # as an earlier version left it
    assert get(researcher, address).content == preview
    assert StoredResult.objects.get().job.is_done


@pytest.mark.parametrize(
    ("name", "disposition"),
    [
        ("Café run", 'filename="cafe-run-pairs.csv"'),
        ("模型 u", "filename=\"sightjury-pairs.csv\"; filename*=utf-8''%E6%A8%A1%E5%9E%8B-u-pairs.csv"),
        ('"\r\n?', 'filename="sightjury-pairs.csv"'),
    ],
)
def test_a_download_keeps_the_letters_of_its_name(researcher, name, disposition):
    run = a_drawn_run(2)
    Run.objects.update(name=name)
    assert researcher.get(reverse("run-table", args=[run.pk]))["Content-Disposition"] == f"attachment; {disposition}"
    assert ("模型-u-pairs.csv" in AuditEntry.objects.get(action="download").text) == name.startswith("模")
