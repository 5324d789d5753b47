"""Many raters at once, over HTTP, against two web processes and a worker."""

import json
import subprocess
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.server import Server, until

pytestmark = [pytest.mark.live, pytest.mark.on_services]
LEASE_SECONDS = 3


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    lease = {"SIGHTJURY_RATER_LEASE_SECONDS": str(LEASE_SECONDS)}
    with Server(tmp_path_factory.mktemp("crowd"), "--web-processes", "2", **lease) as server:
        [web] = server.children("web")
        until(lambda: subprocess.check_output(["ps", "-A", "-o", "ppid="], text=True).split().count(str(web)) >= 2)
        yield server
        assert "Traceback" not in server.output


def call(url, body=None):
    data = None if body is None else json.dumps(body).encode()
    return json.load(urllib.request.urlopen(urllib.request.Request(url, data, {"Content-Type": "application/json"})))


def a_study(site, **design):
    design = {"identical": 0, "disjoint": 0} | design
    number, link = site.python(f"study = an_open_study(**{design}); print(study.pk, study.link)").split()
    return number, f"{site.url}/join/{link}/"


def join(link):
    """The rater's own address, or else what they were told."""
    page = urllib.request.urlopen(link, b"agree=yes")
    return page.url if "/rate/" in page.url else page.read().decode()


def answer(url, most=1000):
    step = call(f"{url}begin/", {})
    while step["trials"] and most:
        step, most = call(f"{url}{step['trials'][0]['number']}/answer/", {"response": "no"}), most - 1
    return step


def together(count, action):
    gate = threading.Barrier(count)
    with ThreadPoolExecutor(count) as crowd:
        return list(crowd.map(lambda turn: (gate.wait(), action(turn))[1], range(count)))


def counted(site, study):
    return site.rows(
        "select count(distinct rater_id), count(*) from studies_place p join studies_trial t on t.id = p.trial_id "
        f"where study_id = {study} and state = 'answered' group by p.item_id"
    )


def test_of_20_who_ask_for_the_last_place_one_gets_it_and_its_late_answer_is_never_a_third(site):
    study, link = a_study(site, pairs=1, repeat=0)
    answer(join(link))
    told = together(20, lambda _: join(link))
    [winner] = [each for each in told if each.startswith("http")]
    assert sum("No pictures are free" in each for each in told) == 19
    call(f"{winner}begin/", {})
    time.sleep(LEASE_SECONDS + 0.1)
    answer(join(link))
    assert call(f"{winner}1/answer/", {"response": "yes"})["ending"] == "completed"
    assert counted(site, study) == [(2, 2)]
    assert "This study is full" in join(link)


def test_one_answer_sent_ten_times_at_once_is_one_row_and_one_reply(site):
    study, link = a_study(site, identical=5, block_size=1, repeat=0)
    url = join(link)
    step = call(f"{url}begin/", {})
    while step["trials"]:
        target = f"{url}{step['trials'][0]['number']}/answer/"
        step, *others = together(10, lambda _, target=target: call(target, {"response": "no"}))
        assert others == [step] * 9
    [(conduct,)] = site.rows(f"select stored_conduct from studies_rater where study_id = {study}")
    assert json.loads(conduct)["scores"] == {"identical": [0, 5]}


def test_a_crowd_in_which_many_leave_and_some_return_ends_with_exactly_n(site):
    study, link = a_study(site, pairs=30, raters_per_pair=3)

    def come_and_go(turn):
        deadline = time.monotonic() + 120
        while "is full" not in (told := join(link)) and time.monotonic() < deadline:
            if told.startswith("http"):
                if turn % 3 == 0:
                    return answer(told)
                answer(told, most=2)
                time.sleep((LEASE_SECONDS + 0.5) * (turn % 3 == 1))
                return answer(told) if turn % 3 == 1 else None
            time.sleep(0.3)
        return None

    together(24, come_and_go)
    while "is full" not in (told := join(link)):
        answer(told) if told.startswith("http") else time.sleep(0.3)
    assert counted(site, study) == [(3, 3)] * 30


def test_people_rate_undisturbed_while_a_big_import_and_a_big_draft_are_written(site):
    study, link = a_study(site, pairs=200, raters_per_pair=100, block_size=50, rule="off")
    big = """
from studies.setup.pair_sets import create_pair_set
from studies.models import PairSet
import time
table = "image,mutated_image,size\\n" + "".join(f"0.png,1.png,{n}\\n" for n in range(30_000))
files = pictures(2) | {"pairs.csv": table.encode()}
made = create_pair_set(name="Big", files=[ContentFile(data, name) for name, data in files.items()], user=None)
while not PairSet.objects.get(pk=made.pk).size:
    time.sleep(0.1)
design = a_design(pairs=30_000, question="same_object", metric="size")
print(save_draft(Study(), design, pair_sets=[PairSet.objects.get(pk=made.pk)]).places.count())
"""
    with ThreadPoolExecutor(1) as background:
        importing = background.submit(site.python, big)

        def keep_rating(_):
            answers = 0
            while not importing.done():
                step = call(f"{(url := join(link))}begin/", {})
                while step["trials"] and not importing.done():
                    step = call(f"{url}{step['trials'][0]['number']}/answer/", {"response": "no"})
                    answers += 1
                    time.sleep(0.1)
            return answers

        given = sum(together(4, keep_rating))
    assert importing.result() == "60000"
    stored = "select count(*) from studies_trial t join studies_rater r on r.id = t.rater_id"
    assert site.rows(f"{stored} where state = 'answered' and study_id = {study}") == [(given,)]
    assert given > 50
