"""PostgreSQL, PgBouncer, Redis, RabbitMQ and an S3 server, each in a temporary folder and on a private port.

`python -m tests.support.services COMMAND` runs a command with PostgreSQL, Redis and S3 in place of the built-in parts.
"""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import nullcontext, suppress
from pathlib import Path

import boto3
import psutil
import psycopg

KEYS = {"SIGHTJURY_S3_ACCESS_KEY": "test-key", "SIGHTJURY_S3_SECRET_KEY": "test-secret"}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def program(name):
    """Debian keeps PostgreSQL's and sshd off a user's PATH, and has only a wrapper of RabbitMQ's on it."""
    folders = [*Path("/usr/lib/postgresql").glob("*/bin"), Path("/usr/lib/rabbitmq/bin")]
    usual = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    found = max((folder / name for folder in folders if (folder / name).exists()), default=usual)
    if found is None:
        raise FileNotFoundError(f"{name} is not installed")
    return str(found)


class Service:
    user = None

    def __init__(self, machine=None):
        """Listen on loopback, or else on a machine of `tests.support.machines`."""
        self.host, self._entered = (machine.address, machine.entered) if machine else ("127.0.0.1", nullcontext)

    def __enter__(self):
        self.port, self.folder = free_port(), Path(tempfile.mkdtemp(prefix="sightjury-service-"))
        if self.user:
            shutil.chown(self.folder, self.user)
        self.prepare()
        self.start()
        return self

    def __exit__(self, *error):
        self.stop()
        shutil.rmtree(self.folder)

    def prepare(self):
        pass

    def start(self):
        with (self.folder / "log").open("a") as log, self._entered():
            self.process = subprocess.Popen(self.command(), stdout=log, stderr=log, cwd=self.folder, user=self.user)
        deadline = time.monotonic() + 60
        while not self.answers():
            assert self.process.poll() is None, (self.folder / "log").read_text()
            assert time.monotonic() < deadline
            time.sleep(0.1)

    def answers(self):
        with socket.socket() as probe:
            return probe.connect_ex((self.host, self.port)) == 0

    def stop(self):
        started = psutil.Process(self.process.pid).children(recursive=True)
        for process in (self.process, *started):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()
        psutil.wait_procs(started, 5)


class PostgreSQL(Service):
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root

    def prepare(self):
        command = [
            program("initdb"),
            "-D",
            "data",
            "-U",
            "tests",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--locale=C",
            "--no-sync",
        ]
        subprocess.run(command, cwd=self.folder, user=self.user, check=True, capture_output=True)
        (self.folder / "data" / "pg_hba.conf").write_text("host all all samenet trust\n")
        self.url = f"postgresql://tests@{self.host}:{self.port}/postgres"

    def command(self):
        """-F turns off flushing to disk, which only a power cut would need."""
        return [program("postgres"), "-D", "data", "-h", self.host, "-p", str(self.port), "-k", "", "-F"]

    def answers(self):
        try:
            psycopg.connect(self.url).close()
        except psycopg.OperationalError:
            return False
        return True

    def stop(self, *, abruptly=False):
        """An abrupt stop writes nothing more, so the next start recovers as it does from a crash."""
        self.process.send_signal(signal.SIGQUIT if abruptly else signal.SIGINT)
        self.process.wait()


class PgBouncer(Service):
    """Each transaction gets the server connection that has been idle for longest, so none keeps its session."""

    user = PostgreSQL.user

    def __init__(self, server):
        super().__init__()
        self._server = server

    def prepare(self):
        self.url = f"postgresql://tests@{self.host}:{self.port}/postgres"
        lines = [
            "[databases]",
            f"* = host={self._server.host} port={self._server.port} user=tests",
            "[pgbouncer]",
            f"listen_addr = {self.host}",
            f"listen_port = {self.port}",
            "unix_socket_dir =",
            "auth_type = any",
            "pool_mode = transaction",
            "default_pool_size = 3",
            "server_round_robin = 1",
        ]
        (self.folder / "pgbouncer.ini").write_text("\n".join(lines))

    def command(self):
        return [program("pgbouncer"), "pgbouncer.ini"]


class Redis(Service):
    def command(self):
        self.url = f"redis://{self.host}:{self.port}/0"
        where = ["--bind", self.host, "--port", str(self.port), "--protected-mode", "no"]
        return [program("redis-server"), *where, "--save", ""]


class RabbitMQ(Service):
    def prepare(self):
        self.url, self._names_port = f"amqp://127.0.0.1:{self.port}", free_port()
        (self.folder / "plugins").write_text("[].")

    def command(self):
        """Left to itself, Erlang would start a name server that outlives it and listens everywhere."""
        variables = {
            "HOME": self.folder,
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "ERL_EPMD_PORT": self._names_port,
            "RABBITMQ_NODENAME": "tests@localhost",
            "RABBITMQ_NODE_IP_ADDRESS": "127.0.0.1",
            "RABBITMQ_NODE_PORT": self.port,
            "RABBITMQ_DIST_PORT": free_port(),
            "RABBITMQ_MNESIA_BASE": self.folder / "data",
            "RABBITMQ_LOG_BASE": self.folder,
            "RABBITMQ_ENABLED_PLUGINS_FILE": self.folder / "plugins",
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
        }
        settings = [f"{name}={value}" for name, value in variables.items()]
        return ["env", *settings, "sh", "-c", '"$0" & exec "$1"', program("epmd"), program("rabbitmq-server")]


class S3(Service):
    def command(self):
        self.url = f"http://{self.host}:{self.port}"
        return [sys.executable, "-m", "moto.server", "-H", self.host, "-p", str(self.port)]


def new_database(server):
    name = f"site_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return {"SIGHTJURY_DATABASE_URL": f"{server.rpartition('/')[0]}/{name}"}


def new_bucket(server):
    name, (key, secret) = uuid.uuid4().hex, KEYS.values()
    client = boto3.client("s3", "us-east-1", endpoint_url=server, aws_access_key_id=key, aws_secret_access_key=secret)
    client.create_bucket(Bucket=name)
    return KEYS | {"SIGHTJURY_S3_BUCKET": f"{name}/lab", "SIGHTJURY_S3_ENDPOINT": server}


def for_a_new_site():
    """Settings for one more site, where the tests were given services."""
    if "TEST_DATABASE_URL" not in os.environ:
        return {}
    broker = {"SIGHTJURY_BROKER_URL": os.environ["TEST_BROKER_URL"]}
    return new_database(os.environ["TEST_DATABASE_URL"]) | new_bucket(os.environ["TEST_S3_URL"]) | broker


if __name__ == "__main__":
    with PostgreSQL() as database, Redis() as broker, S3() as files:
        urls = {"TEST_DATABASE_URL": database.url, "TEST_BROKER_URL": broker.url, "TEST_S3_URL": files.url}
        sys.exit(subprocess.run(sys.argv[1:], env=os.environ | urls).returncode)
