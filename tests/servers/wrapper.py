"""The gate's real wrapper, built once for each state of its source."""

import functools
import hashlib
import os
import signal
import subprocess
import sys

from tests.servers.children import spawn
from tests.servers.programs import CACHE, REPOSITORY, cache_lock, program, unavailable
from tests.waiting import eventually

SOURCE = REPOSITORY / "gate/wrapper"
APPLICATION = """
import os, signal, socket, sys
signal.signal(signal.SIGUSR1, lambda *_: sys.exit(42))
if port := os.environ.get("PORT"):
    server = socket.create_server((os.environ["ZONEWATCH_GATE_POD_IP"], int(port)), backlog=4096)
print("application started", flush=True)
while True:
    signal.pause()
"""
"""SIGUSR1 makes it leave as a minority does."""


@functools.cache
def wrapper():
    sources = b"".join(file.read_bytes() for file in sorted(SOURCE.glob("*.go")))
    binary = CACHE / f"zonewatch-gate-{hashlib.sha256(sources).hexdigest()[:12]}"
    with cache_lock("wrapper"):
        if not binary.exists():
            build = [program("go"), "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w"]
            environment = os.environ | {"CGO_ENABLED": "0"}
            subprocess.run([*build, "-o", binary, "."], cwd=SOURCE, env=environment, check=True)
    return str(binary)


class Container:
    """A member's container: `start` again, and it has restarted with the same volume."""

    def __init__(self, directory, agent, namespace, quorum, uid, *flags, address="127.0.0.1"):
        directory.mkdir(parents=True, exist_ok=True)
        host, port = agent
        self.directory = directory
        self.call = [wrapper(), "run", f"--dir={directory}", f"--quorum={quorum}"]
        self.call += [f"--agent-port={port}", *flags, "--"]
        self.environment = {
            "PATH": os.environ["PATH"],
            "ZONEWATCH_GATE_HOST": host,
            "ZONEWATCH_GATE_NAMESPACE": namespace,
            "ZONEWATCH_GATE_UID": uid,
            "ZONEWATCH_GATE_POD_IP": address,
        }
        self.process = None

    def start(self, *command):
        self.kill()
        (log := self.directory / "log").write_text("")
        command = command or (sys.executable, "-I", "-S", "-c", APPLICATION)
        call = [*self.call, *command]
        self.process = spawn(call, log, env=self.environment, start_new_session=True)
        return self

    def as_process_1(self):
        unshare = [program("unshare"), "--pid", "--mount-proc", "--kill-child"]
        if subprocess.run([*unshare, "true"], capture_output=True).returncode:
            unavailable("a PID namespace", "run the tests as root")
        self.call[:0] = unshare
        return self

    def kill(self):
        if self.process and self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def signal(self, number):
        """The exit code that follows."""
        self.process.send_signal(number)
        return self.process.wait(timeout=60)

    @property
    def log(self):
        return (self.directory / "log").read_text()

    @property
    def started(self):
        return "application started" in self.log

    def until(self, text):
        try:
            eventually(lambda: text in self.log, f"{text!r} in the log of {self.directory.name}")
        except AssertionError as error:
            raise AssertionError(f"{error}:\n{self.log}") from None
        return self

    def until_started(self):
        return self.until("application started")

    def probe(self, *flags):
        call = [wrapper(), "started", f"--dir={self.directory}", *flags]
        return subprocess.run(call, capture_output=True, text=True, env={}, timeout=60)
