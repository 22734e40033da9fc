"""Makes a zone large. Runs on its control-plane host, so that the zone's cut silences these too."""

import signal
import sys
from pathlib import Path

from tests.lab import layout
from tests.servers.api_client import Client
from tests.servers.kubelets import Kubelets

NO_PODS = {"taints": [{"key": "lab.invalid/stand-in", "effect": "NoSchedule"}]}

if __name__ == "__main__":
    zone, count, authority, token_file = sys.argv[1:]
    token = Path(token_file).read_text()
    with Kubelets(Client(6443, authority, token), lease_seconds=40) as kubelets:
        for number in range(1, int(count) + 1):
            name = kubelets.add(
                f"{zone}-{number}",
                zone,
                labels={"kubernetes.io/os": "none", "topology.kubernetes.io/region": layout.REGION},
                spec=NO_PODS,
            )
            # Admission adds `not-ready`, and the node controller would take a minute to lift all.
            kubelets.api.patch(f"/api/v1/nodes/{name}", {"spec": NO_PODS})
        signal.pause()
