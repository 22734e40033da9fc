"""The real wrapper, before an agent that says what each test needs."""

import json
import os
import signal
import socket
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest

from tests.servers.programs import free_port, program
from tests.servers.wrapper import Container, wrapper
from tests.waiting import eventually
from zonewatch.agent.gate.server import question_of

OPEN = {"open": True, "reason": "Majority", "message": "all is well", "fromTheFuture": 1}
SHUT = {"open": False, "reason": "Minority", "message": "alone", "cut": True, "retryAfter": 0.02}


class Agent(BaseHTTPRequestHandler):
    def do_GET(self):
        target = urlsplit(self.path)
        if target.path == "/v1/orders":
            return self.send_error(404)
        self.server.queries.append(dict(parse_qsl(target.query)))
        answer = self.server.answer
        self.send_response(200 if answer["open"] else 503)
        self.end_headers()
        return self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def agent():
    with ThreadingHTTPServer(("127.0.0.1", 0), Agent) as server:
        server.answer, server.queries = OPEN, []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def container(agent, tmp_path):
    made = []

    def make(*flags, address=agent.server_address):
        made.append(Container(tmp_path / str(len(made)), address, "shop", "ledger", "1", *flags))
        return made[-1]

    yield make
    for one in made:
        one.kill()


def test_it_installs_a_copy_that_runs(tmp_path):
    for _ in range(2):
        subprocess.run([wrapper(), "install", tmp_path], check=True)
    assert os.listdir(tmp_path) == ["zonewatch-gate"]
    assert b"usage" in subprocess.run([tmp_path / "zonewatch-gate"], capture_output=True).stderr


@pytest.mark.parametrize(
    ("command", "code"),
    [
        (("true",), 0),
        (("sh", "-c", "exit 7"), 7),
        (("sh", "-c", "kill -9 $$"), 137),
        (("/no",), 127),
    ],
)
def test_exit_codes_pass_through(container, command, code):
    assert container().start(*command).process.wait(60) == code


def test_signals_pass_through(container):
    member = container()
    assert member.start().until_started().signal(signal.SIGUSR1) == 42
    assert member.start().until_started().signal(signal.SIGTERM) == 143


def test_a_waiting_gate_says_why_and_can_be_stopped(agent, container):
    agent.answer = SHUT
    member = container().start().until("waiting (Minority): alone")
    eventually(lambda: len(agent.queries) > 3, "further questions")
    assert question_of(agent.queries[-1], 0).was_cut
    assert member.signal(signal.SIGTERM) == 143
    assert not member.started


def test_version_1_of_the_question_stays_as_it_is(agent, container):
    container("--stable-for=5s").start().until_started()
    first = {"namespace": "shop", "quorum": "ledger", "uid": "1", "stable-for": "5"}
    assert first.items() <= agent.queries[0].items()


def test_the_command_is_given_the_address_of_the_same_question(agent, container):
    member = container().start("sh", "-c", 'echo "$ZONEWATCH_GATE_URL"')
    member.until(f":{agent.server_address[1]}/v1/may-start?namespace=shop&quorum=ledger&uid=1")


def test_on_trial_it_starts_and_only_reports(agent, container):
    agent.answer = SHUT | {"retryAfter": 0}
    member = container("--trial", "--exit-codes=42").start()
    assert member.until("would have held (Minority)").until_started().signal(signal.SIGUSR1) == 42
    member.start().until("would have held (Latched)").until_started()
    assert question_of(agent.queries[0], 0).trial


def test_with_no_agent_it_waits_unless_the_workload_chose_otherwise(container):
    nobody = ("127.0.0.1", free_port())
    waits = container("--agent-patience=0s", address=nobody).start().until("waiting (NoAgent)")
    container(
        "--agent-patience=0s", "--start-without-agent", address=nobody
    ).start().until_started()
    assert not waits.started


def test_only_an_agent_that_tests_the_port_releases_the_latch(agent, container):
    member = container("--exit-codes=42", f"--port={free_port()}")
    assert member.start().until_started().signal(signal.SIGUSR1) == 42
    for _ in range(2):
        assert not member.start().until("waiting (LatchBlind)").started
    question = question_of(agent.queries[-1], 0)
    assert (question.latch, question.exit_code) == ("cut", 42)

    agent.answer = OPEN | {"permit": 60}
    member.until("latch released").until_started()
    assert "Latch" not in member.start().until_started().log


def test_a_waiting_gate_says_nothing_to_applications_and_leaves_their_port_free(agent, container):
    agent.answer, address = SHUT, ("127.0.0.1", free_port())
    member = container(f"--port={address[1]}").start().until("waiting")
    with socket.create_connection(address) as caller, pytest.raises(ConnectionResetError):
        caller.sendall(b"hello\n")
        caller.recv(1)
    with socket.create_connection(address):
        agent.answer = OPEN
        member.until_started()
        with socket.socket() as without_reuse:
            without_reuse.bind(address)


def test_a_member_whose_permit_runs_out_is_killed_and_latched(agent, container):
    agent.answer = OPEN | {"permit": 3600}
    member = container("--exit-codes=42", f"--port={free_port()}").start().until_started()
    agent.answer = SHUT | {"permit": 0.1}
    assert member.until("has not joined yet (Minority): alone").process.wait(60) == 137
    member.start().until("waiting")
    assert question_of(agent.queries[-1], 0).exit_code == 137


def test_the_startup_probe_passes_only_while_the_command_runs(agent, container):
    agent.answer = SHUT
    member = container().start().until("waiting")
    assert "has not opened" in member.probe("--limit=1ns").stderr
    agent.answer = OPEN
    eventually(lambda: member.probe().returncode == 0, "the probe to pass")
    here = ("--host=127.0.0.1", f"--port={agent.server_address[1]}", "--timeout=60s")
    assert member.probe(*here).returncode == 0
    assert member.probe(*here, "--scheme=http").returncode == 0
    agent.answer = SHUT
    assert "503" in member.probe(*here, "--scheme=http").stderr
    assert member.probe("--timeout=60s", "--", "/bin/true").returncode == 0
    member.kill()
    assert member.probe().returncode == 1


def test_the_applications_own_startup_limit_still_ends_it(container):
    member = container().start().until_started()
    eventually(lambda: member.probe().returncode == 0, "the mark")
    assert member.probe("--limit=1h", "--", "/bin/false").returncode == 1
    assert member.process.poll() is None
    member.probe("--limit=1ns", "--grace=1h", "--", "/bin/false")
    assert member.process.wait(60) == 143


@pytest.fixture
def s6_init(tmp_path):
    """The real s6 with one service, behind the check that s6-overlay's /init makes.

    Like s6-overlay, it ends only once all its children have.
    """
    scripts = {
        "init": '[ $$ = 1 ] || { echo "s6-overlay-suexec: not process 1"; exit 100; }\n'
        f"exec {program('s6-svscan')} {tmp_path}/services",
        "services/member/run": 'echo "application started"; exec sleep 600',
        "services/.s6-svscan/finish": f"exec {program('execlineb')} -c 'wait {{ }}'",
    }
    for name, text in scripts.items():
        (script := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        script.write_text(f"#!/bin/sh\n{text}\n")
        script.chmod(0o755)
    return str(tmp_path / "init")


def test_s6_overlay_is_process_1_and_is_still_watched_and_latched(agent, container, s6_init):
    agent.answer = OPEN | {"permit": 3600}
    member = container("--exit-codes=42", f"--port={free_port()}").as_process_1()
    member.start(s6_init).until_started()
    eventually(lambda: member.probe().returncode == 0, "the startup probe to pass")
    eventually(lambda: agent.queries[-1]["started"] == "true", "the watch")
    assert len({query["run"] for query in agent.queries}) == 1

    agent.answer = SHUT | {"permit": 0.1}
    member.until("has not joined yet (Minority): alone").process.wait(60)
    assert not member.start(s6_init).until("waiting").started
    assert question_of(agent.queries[-1], 0).latch == "cut"
