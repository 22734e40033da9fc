"""Makes a zone large. Runs on its control-plane host, so that the zone's cut silences these too."""

import signal
import sys
from pathlib import Path

from tests.lab import layout
from tests.servers.api_client import Client
from tests.servers.kubelets import Kubelets

if __name__ == "__main__":
    zone, count, authority, token_file = sys.argv[1:]
    token = Path(token_file).read_text()
    with Kubelets(Client(6443, authority, token), lease_seconds=40) as kubelets:
        for number in range(1, int(count) + 1):
            kubelets.add(
                f"{zone}-{number}",
                zone,
                # They run no containers, so no pod may land on them.
                labels={"kubernetes.io/os": "none", "topology.kubernetes.io/region": layout.REGION},
                spec={"taints": [{"key": "lab.invalid/stand-in", "effect": "NoSchedule"}]},
            )
        signal.pause()
