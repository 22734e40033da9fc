"""Installed replicas with default settings on a real API server, with a Kafka address at which
nothing listens. The first reaches the server through a relay that goes silent, and knows a second
address. Times run from the fault to the log line that ends it.
"""

import tempfile
from pathlib import Path

from tests.benchmarks.stopwatch import seconds_for
from tests.benchmarks.table import Row
from tests.servers.control_plane import ControlPlane
from tests.servers.daemon import Daemon
from tests.servers.definitions import define_resources
from tests.servers.kubelets import Kubelets
from tests.servers.programs import free_port
from tests.servers.relay import Relay


def measure():
    with (
        tempfile.TemporaryDirectory() as directory,
        ControlPlane(Path(directory, "plane")) as plane,
        Kubelets(plane.api) as kubelets,
        Relay(plane.port) as relay,
    ):
        plane.namespace("zonewatch")
        define_resources(plane)
        kubelets.add_zones(a=2, b=2, c=2)

        def replica(name, server):
            settings = {"ha": {"enabled": True, "identity": name}}
            settings["kubernetes"] = {"servers": [plane.url]}
            kubeconfig = plane.kubeconfig_for(plane.admin_token, server=server)
            dead_broker = ["--kafka", f"127.0.0.1:{free_port()}"]
            return Daemon(Path(directory, name), kubeconfig, settings, *dead_broker)

        with replica("first", relay.url) as first:
            first.until_logged("leading, with")
            moved = seconds_for(
                relay.silence, lambda: first.until_logged("now using the API server")
            )
            with replica("second", plane.url) as second:
                second.until_ready()
                taken = seconds_for(first.kill, lambda: second.until_logged("leading, with"))
                kubelets.silence("c")
                second.until_event("zone/c", "partitioned")
                stopped = seconds_for(second.stop)
    return [
        Row("A silent API server to a live one", f"{moved:.1f} s", "", "5 s", moved <= 5),
        Row("kill -9 of the leader to the next leader", f"{taken:.1f} s"),
        Row("SIGTERM to exit, with events waiting", f"{stopped:.1f} s", "", "10 s", stopped <= 10),
    ]
