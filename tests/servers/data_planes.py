"""CoreDNS and Traefik, which read EndpointSlices by themselves."""

import json
import re
import subprocess
from pathlib import Path

from tests.lab.layout import with_port
from tests.servers.programs import program


def coredns(directory, kubeconfig, address, port):
    """Its command."""
    context = json.loads(Path(kubeconfig).read_text())["current-context"]
    plugin = f"kubernetes cluster.local {{\nkubeconfig {kubeconfig} {context}\n}}"
    (corefile := directory / "Corefile").write_text(f".:{port} {{\nbind {address}\n{plugin}\n}}\n")
    return [program("coredns"), "-conf", corefile]


def resolve(name, address, port):
    """The addresses of a name under `svc.cluster.local`."""
    kind = "aaaa" if ":" in address else "a"
    question = ["nslookup", f"-type={kind}", "-timeout=1", f"{name}.svc.cluster.local"]
    question.append(with_port(address, port))
    answer = subprocess.run([program("busybox"), *question], capture_output=True, text=True).stdout
    return set(re.findall(r"Name:.*\nAddress: (\S+)", answer))


def traefik(kubeconfig, address, port, api_port):
    """Its command. It serves the Ingresses on `port`, and its own API on `api_port`."""
    return [
        *("env", f"KUBECONFIG={kubeconfig}", program("traefik")),
        *("--providers.kubernetesingress", "--api.insecure", "--global.checknewversion=false"),
        f"--entrypoints.traefik.address={with_port(address, api_port)}",
        f"--entrypoints.web.address={with_port(address, port)}",
    ]


def ingress(service):
    backend = {"service": {"name": service, "port": {"number": 80}}}
    return {
        "apiVersion": "networking.k8s.io/v1",
        "kind": "Ingress",
        "metadata": {"name": service},
        "spec": {
            "rules": [
                {"http": {"paths": [{"path": "/", "pathType": "Prefix", "backend": backend}]}}
            ]
        },
    }
