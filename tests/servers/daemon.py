"""The real `zonewatch` command, as a child process."""

import json
import os
import signal
import subprocess
import sys

from tests.servers.children import spawn
from tests.waiting import eventually

COMMAND = [sys.executable, "-m", "zonewatch"]


def environment(**extra):
    clean = {key: value for key, value in os.environ.items() if not key.startswith("ZONEWATCH_")}
    return clean | extra


def zonewatch(*arguments, input=None, env=None):
    """Run a command to its end, and return its `CompletedProcess`."""
    return subprocess.run(
        [*COMMAND, *map(str, arguments)],
        input=input,
        capture_output=True,
        text=True,
        env=environment(**env or {}),
        timeout=300,
    )


class Daemon:
    """`zonewatch run` with these settings. Its files stay in `directory` across restarts."""

    def __init__(self, directory, kubeconfig, settings=None, *flags):
        directory.mkdir(parents=True, exist_ok=True)
        self.directory = directory
        self.config = directory / "settings.yaml"
        self.config.write_text(json.dumps(settings or {}))
        self._arguments = ["run", "--config", self.config, "--kubeconfig", kubeconfig, *flags]
        self._arguments += ["--state-dir", directory / "state", "-o", "jsonl"]
        self._log_start = 0
        self.process = None

    def __enter__(self):
        return self.start()

    def __exit__(self, failure, *_):
        self.kill()
        if failure:
            print(f"--- log of {self.directory.name}\n{self.log[-6000:]}")
            print(*(f"{one['subject']} {one['data']['state']}" for one in self.events()), sep="\n")

    def start(self):
        self._log_start = len(self.log)
        with (
            open(self.directory / "events.jsonl", "ab") as events,
            open(self.directory / "log", "ab") as log,
        ):
            command = [*COMMAND, *self._arguments]
            self.process = spawn(command, stdout=events, stderr=log, env=environment())
        return self

    def until_logged(self, text):
        def logged():
            found = text in self.log[self._log_start :]
            assert found or self.process.poll() is None, f"it ended:\n{self.log[-3000:]}"
            return found

        eventually(logged, f"{text!r} in the log")
        return self

    def until_ready(self):
        return self.until_logged("watching ")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        """SIGTERM. Returns the exit code."""
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(timeout=60)

    @property
    def log(self):
        return self._read("log")

    def events(self, subject=None):
        """What it has printed so far, as CloudEvents."""
        whole_lines = self._read("events.jsonl").split("\n")[:-1]
        events = map(json.loads, whole_lines)
        return [event for event in events if subject in (None, event["subject"])]

    def until_event(self, subject, state):
        def printed():
            found = [one for one in self.events(subject) if one["data"]["state"] == state]
            assert found or self.process.poll() is None, f"it ended:\n{self.log[-3000:]}"
            return found

        return eventually(printed, f"{subject} to be {state}")[0]

    def _read(self, name):
        path = self.directory / name
        return path.read_text(errors="replace") if path.exists() else ""
