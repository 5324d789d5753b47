"""Several machines on this one: network namespaces around a switch, with no route to anywhere else.

Every interface is made inside a namespace, so this machine's own network is never changed.
"""

import ctypes
import os
import subprocess
import uuid
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.support.services import program

CLONE_NEWNET = 0x40000000


def _ip(arguments):
    done = subprocess.run([program("ip"), *arguments.split()], capture_output=True, text=True)
    if done.returncode:
        raise OSError(f"`ip {arguments}` failed: {done.stderr.strip()}")


def _enter(namespace):
    """Move the calling thread to the namespace of this open file. Python has `os.setns` only from 3.12."""
    if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


@dataclass(frozen=True)
class Machine:
    namespace: str
    address: str
    switch: str
    port: str

    @property
    def before(self):
        """The command that starts a program on this machine."""
        return program("ip"), "netns", "exec", self.namespace

    @contextmanager
    def entered(self):
        """Put this thread on the machine, with the threads and processes that it starts."""
        with Path("/proc/thread-self/ns/net").open() as home, Path("/run/netns", self.namespace).open() as away:
            _enter(away)
            try:
                yield
            finally:
                _enter(home)

    def unplug(self):
        """Take the link down at the switch. Packets vanish, and no connection is told."""
        _ip(f"-n {self.switch} link set {self.port} down")

    def plug_in(self):
        _ip(f"-n {self.switch} link set {self.port} up")


@contextmanager
def network(*names):
    """Yield a machine for each name. Raise OSError if namespaces cannot be made here, as without root."""
    prefix, machines = f"sightjury-{uuid.uuid4().hex[:12]}", {}
    with ExitStack() as stack:

        def new_namespace(name):
            _ip(f"netns add {prefix}-{name}")
            stack.callback(_ip, f"netns delete {prefix}-{name}")
            return f"{prefix}-{name}"

        switch = new_namespace("switch")
        _ip(f"-n {switch} link add hub up type bridge")
        for number, name in enumerate(names, 1):
            machine = machines[name] = Machine(new_namespace(name), f"10.77.0.{number}", switch, f"port{number}")
            _ip(f"-n {switch} link add {machine.port} master hub up type veth peer eth0 netns {machine.namespace}")
            for step in (f"address add {machine.address}/24 dev eth0", "link set eth0 up", "link set lo up"):
                _ip(f"-n {machine.namespace} {step}")
        yield machines
