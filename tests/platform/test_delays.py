"""A job that no worker has says why, as far as the workers' leases tell."""

from datetime import timedelta

import pytest
from django.urls import reverse
from django.utils import timezone

from oracle.models import Chunk, Job, Project
from oracle.platform import scope
from oracle.platform.jobs import leases, queue
from oracle.platform.jobs.delays import BEHIND_OTHERS, NO_WORKER_SEEN, delay_of
from tests.support.api import get

pytestmark = pytest.mark.django_db


@pytest.mark.parametrize(
    ("running", "waiting", "delay"),
    [
        ("run", "dataset", BEHIND_OTHERS),
        ("result", "result", BEHIND_OTHERS),
        ("result", "run", NO_WORKER_SEEN),  # a spare worker may have the first, and would never take the second
    ],
)
def test_a_job_is_behind_others_only_if_their_worker_might_take_it(running, waiting, delay):
    with scope.inside(Project.objects.create(name="Another").pk):
        leases.claim(queue.enqueue(running))
    assert delay_of(queue.enqueue(waiting)) == delay


def test_the_page_and_the_api_give_the_remedy_whenever_no_worker_has_an_active_job(researcher):
    job = queue.enqueue("run")

    def said():
        page = researcher.get(reverse("job", args=[job.pk])).text
        return "sightjury worker" in page, get(researcher, f"jobs/{job.pk}/")["delay"]

    assert said() == (True, NO_WORKER_SEEN)
    leases.claim(job)
    assert said() == (False, "")
    Chunk.objects.update(leased_until=timezone.now() - timedelta(seconds=1))
    assert said() == (True, NO_WORKER_SEEN)
    queue.end(job, Job.State.CANCELLED)
    assert said() == (False, "")
