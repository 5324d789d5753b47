"""The recipes of docs/remote-raters.md, read from that page and run on loopback with Caddy and OpenSSH."""

import os
import re
import shlex
import signal
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest
import requests

from tests.support.server import ROOT, Server, until
from tests.support.services import Service, program

pytestmark = pytest.mark.live
PAGE = (ROOT / "docs" / "remote-raters.md").read_text(encoding="utf-8")


def documented(marker, changes=None):
    """The page's one block of code that holds `marker`, with each text in `changes` replaced."""
    [block] = [each for each in re.findall(r"^```\w+\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL) if marker in each]
    for old, new in (changes or {}).items():
        assert block.count(old) == 1, old
        block = block.replace(old, new)
    return block


def require(*programs):
    try:
        for name in programs:
            program(name)
    except FileNotFoundError as error:
        pytest.skip(str(error))


@contextmanager
def reserved_port():
    """A port that a server can listen on again and again, and that the system gives to nobody else in between."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


class Caddy(Service):
    def __init__(self, url, upstream):
        super().__init__()
        self.url, self.upstream = url, upstream

    def prepare(self):
        """The service's own port is the one for plain HTTP."""
        options = f"admin off\ndefault_bind 127.0.0.1\nskip_install_trust\nhttp_port {self.port}\n"
        options += f"https_port {urlsplit(self.url).port}\n"
        changes = {"study.example.org {": "localhost {\ntls internal", "127.0.0.1:8000": f"127.0.0.1:{self.upstream}"}
        (self.folder / "Caddyfile").write_text(documented("reverse_proxy", changes).replace("{\n", "{\n" + options, 1))
        self.authority = self.folder / "caddy/pki/authorities/local/root.crt"

    def command(self):
        homes = [f"{name}={self.folder}" for name in ("HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME")]
        return ["env", *homes, program("caddy"), "run", "--config", "Caddyfile"]

    def answers(self):
        """Caddy listens before it has a certificate."""
        try:
            self.health()
        except OSError:
            return False
        return super().answers()

    def client(self):
        client = requests.Session()
        client.verify, client.trust_env = str(self.authority), False
        return client

    def health(self):
        return self.client().get(f"{self.url}/health/", timeout=30).status_code

    @property
    def output(self):
        return (self.folder / "log").read_text()


class Sshd(Service):
    def prepare(self):
        if os.geteuid() == 0:  # as root, sshd needs the empty folder that Debian's service makes for it
            Path("/run/sshd").mkdir(0o755, exist_ok=True)
        for key in ("host", "laptop"):
            command = [program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", key]
            subprocess.run(command, cwd=self.folder, check=True)
        (self.folder / "known_hosts").write_text(f"[127.0.0.1]:{self.port} {(self.folder / 'host.pub').read_text()}")
        server = {
            "ListenAddress": f"127.0.0.1:{self.port}",
            "HostKey": self.folder / "host",
            "AuthorizedKeysFile": self.folder / "laptop.pub",
            "AuthenticationMethods": "publickey",
            "StrictModes": "no",  # the keys are under the shared temporary folder
            "MaxSessions": 0,  # forwarding only, and no shell
            "PidFile": "none",
        }
        laptop = {
            "Port": self.port,
            "IdentityFile": self.folder / "laptop",
            "IdentityAgent": "none",
            "UserKnownHostsFile": self.folder / "known_hosts",
            "BatchMode": "yes",
        }
        for name, settings, more in (("sshd_config", server, documented("ClientAlive")), ("ssh_config", laptop, "")):
            (self.folder / name).write_text("".join(f"{key} {value}\n" for key, value in settings.items()) + more)

    def command(self):
        return [program("sshd"), "-D", "-e", "-f", self.folder / "sshd_config"]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    require("caddy")
    with reserved_port() as port:
        changes = {"--port 8000": "", "study.example.org": f"localhost:{port}"}  # Server chooses the site's port
        _, command, *options = shlex.split(documented("sightjury start", changes))
        with Server(tmp_path_factory.mktemp("https"), *options, "--workers", "0", command=command) as server:
            server.public_url = f"https://localhost:{port}"
            yield server
            assert "Traceback" not in server.output


@pytest.fixture
def sshd():
    require("sshd", "ssh", "ssh-keygen")
    with Sshd() as service:
        yield service


@pytest.fixture
def direct(site):
    with Caddy(site.public_url, site.port) as caddy:
        yield caddy


@pytest.fixture
def tunnelled(site, sshd):
    with reserved_port() as port, Caddy(site.public_url, port) as caddy:
        changes = {
            "127.0.0.1:8000:127.0.0.1:8000": f"127.0.0.1:{port}:127.0.0.1:{site.port}",
            "you@study.example.org": f"-F {shlex.quote(str(sshd.folder / 'ssh_config'))} 127.0.0.1",
        }
        loop = subprocess.Popen(["sh", "-c", documented("ssh -N", changes)], start_new_session=True)
        try:
            until(lambda: caddy.health() == 200, 60)
            yield caddy
        finally:
            os.killpg(loop.pid, signal.SIGKILL)
            loop.wait()


@pytest.fixture(params=["direct", "tunnelled"])
def caddy(request, site):
    return request.getfixturevalue(request.param)


def a_study(site):
    code = "study = an_open_study(pairs=4, identical=0, disjoint=0, repeat=0); print(study.pk, study.link)"
    number, link = site.python(code).split()
    return number, f"{site.public_url}/join/{link}/"


def consent(client, link):
    """Agree to take part, and return the rater's own address."""
    assert 'name="agree"' in client.get(link).text
    page = client.post(link, {"agree": "yes"})
    assert page.status_code == 200
    client.headers["Referer"] = page.url  # as a browser sends it from the rater's page
    return page.url


def answer(client, rater, response, most=100):
    """Look at the pictures and answer, until the block ends. Return the last step."""
    step = client.post(f"{rater}begin/", json={}).json()
    while step["trials"] and most:
        number, most = step["trials"][0]["number"], most - 1
        assert b"PNG" in client.get(f"{rater}{number}/pictures/").content
        step = client.post(f"{rater}{number}/answer/", json={"response": response}).json()
    return step


def stored_answers(site, study):
    rows = site.rows(
        "select response from studies_trial t join studies_rater r on r.id = t.rater_id "
        f"where r.study_id = {study} and t.state = 'answered' order by t.number"
    )
    return [response for (response,) in rows]


def test_a_rater_consents_gets_pictures_and_answers(site, caddy):
    (study, link), client = a_study(site), caddy.client()
    rater = consent(client, link)
    assert rater.startswith(f"{site.public_url}/rate/")
    assert [(cookie.name, cookie.secure) for cookie in client.cookies] == [("rater", True)]
    assert answer(client, rater, "yes")["ending"] == "completed"
    assert stored_answers(site, study) == ["yes"] * 4
    assert rater.split("/")[-2] not in caddy.output + site.output


def test_a_researcher_signs_in_at_the_printed_address_and_finds_an_https_link(site, caddy):
    (study, link), client = a_study(site), caddy.client()
    assert site.printed("Address") == site.public_url
    form = client.get(site.printed("Address"))
    account = {"username": site.printed("Username"), "password": site.printed("Password")}
    token = {"csrfmiddlewaretoken": re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', form.text)[1]}
    client.headers["Origin"] = site.public_url
    assert client.post(form.url, account).status_code == 403
    assert client.post(form.url, account | token).url == f"{site.public_url}/"
    assert {cookie.secure for cookie in client.cookies} == {True}
    page = client.get(f"{site.public_url}/studies/{study}/")
    assert link in page.text
    assert "includeSubDomains" in page.headers["Strict-Transport-Security"]


def test_plain_http_is_redirected_and_nothing_listens_beyond_loopback(site, direct):
    client = direct.client()
    assert client.get(f"{site.url}/join/x/", allow_redirects=False).headers["Location"] == f"{direct.url}/join/x/"
    moved = client.get(f"http://localhost:{direct.port}/join/x/", allow_redirects=False)
    assert re.fullmatch(r"https://localhost(:\d+)?/join/x/", moved.headers["Location"])
    web = psutil.Process(site.children("web")[0])
    processes = [psutil.Process(direct.process.pid), web, *web.children()]
    assert {each.laddr.ip for process in processes for each in process.net_connections()} == {"127.0.0.1"}


def test_a_dropped_tunnel_comes_back_loses_no_answer_and_logs_no_credential(site, sshd, tunnelled):
    (study, link), client = a_study(site), tunnelled.client()
    rater = consent(client, link)
    step = answer(client, rater, "yes", most=2)
    third = f"{rater}{step['trials'][0]['number']}/answer/"

    sshd.stop()
    logged = len(tunnelled.output)
    assert client.post(third, json={"response": "no"}).status_code == 502
    assert client.get(link).status_code == 502
    assert client.get(f"{site.public_url}/invited/a-personal-link/?ticket=a-panel-ticket").status_code == 502
    until(lambda: tunnelled.output[logged:].count('"status":502') == 3, 30)
    assert stored_answers(site, study) == ["yes", "yes"]

    sshd.start()
    until(lambda: tunnelled.health() == 200, 60)
    assert client.post(third, json={"response": "no"}).status_code == 200
    assert answer(client, rater, "no")["ending"] == "completed"
    assert stored_answers(site, study) == ["yes", "yes", "no", "no"]
    for secret in (rater.split("/")[-2], link.split("/")[-2], "a-personal-link", "a-panel-ticket"):
        assert secret not in tunnelled.output
