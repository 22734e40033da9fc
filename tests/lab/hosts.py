"""A host: its own processes, mounts and network, and a disk that survives a power cut."""

import json
import subprocess
import sys
import threading
from pathlib import Path

from tests.lab.commands import run
from tests.lab.layout import NODES, STATE
from tests.servers.programs import program
from tests.waiting import eventually

ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/var/lib"}


class Host:
    def __init__(self, name, network, cgroups, logs):
        self.name = name
        self.disk = STATE / name
        self.logs = logs / "hosts" / name
        self.services = {}
        self.stopped = set()
        self._network = network
        self._cgroups = cgroups
        self._process = None
        self._boots = 0
        self._power = threading.RLock()
        (self.disk / "lib").mkdir(parents=True)
        self.logs.mkdir(parents=True)

    @property
    def is_on(self):
        return self._process is not None

    def power_on(self):
        with self._power:
            if self.is_on:
                return
            self._boots += 1
            booted = self.disk / "booted"
            booted.unlink(missing_ok=True)
            process = self._start_init()
            self._process = process
            eventually(lambda: booted.exists() or process.poll(), self.name, every=0.01)
            assert booted.exists(), (self.logs / "init.log").read_text()
            self._network.plug(self.name, process.pid)
            for service in self.services.keys() - self.stopped:
                self.start(service)

    def _start_init(self):
        # Kafka's start is one long thread, which would otherwise finish last.
        weight = 1 if self.name in NODES else 4
        description = {
            "name": self.name,
            "disk": str(self.disk),
            "logs": str(self.logs),
            "cgroups": self._cgroups.create(f"{self.name}.{self._boots}", weight),
        }
        namespaces = "--net --pid --uts --ipc --mount --mount-proc --propagation=private"
        init = [sys.executable, "-IS", Path(__file__).with_name("init.py"), json.dumps(description)]
        with open(self.logs / "init.log", "ab") as log:
            return subprocess.Popen(
                [program("unshare"), *namespaces.split(), "--fork", "--kill-child", *init],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                env=ENVIRONMENT,
                cwd=self.disk,
                bufsize=0,
                start_new_session=True,
            )

    def power_off(self):
        """The cable goes first, so that no peer is told of a closed connection."""
        with self._power:
            if self.is_on:
                self._network.unplug(self.name)
                self._process.stdin.close()
                self._process.wait()
                self._process = None

    def start(self, service, command=None):
        """Start a service and restart it whenever it ends. `command` defines a new one."""
        if command:
            self.services[service] = [str(word) for word in command]
        self.stopped.discard(service)
        self._order(service=service, command=self.services[service])

    def stop(self, service):
        """kill -9, and keep it down."""
        if service not in self.services:
            raise ValueError(f"{self.name} has only {', '.join(self.services)}")
        self.stopped.add(service)
        self._order(service=service)

    def _order(self, **order):
        with self._power:
            if self.is_on:
                self._process.stdin.write(json.dumps(order).encode() + b"\n")

    @property
    def pid(self):
        """The host's process 1, as the machine numbers it."""
        parent = self._process.pid
        return int(Path(f"/proc/{parent}/task/{parent}/children").read_text())

    def run(self, *command, **options):
        """Run a program inside the host, where cuts apply to it."""
        return run("nsenter", "--all", "--target", self.pid, *command, env=ENVIRONMENT, **options)
