"""Installs custom resource definitions, and waits until they are served."""

import yaml

from tests.servers.programs import REPOSITORY
from tests.waiting import eventually

OURS = sorted((REPOSITORY / "deploy/chart/crds-source").glob("*.yaml"))


def define(cluster, text):
    cluster.kubectl("apply", "--server-side", "--force-conflicts", "-f-", input=text)
    spec = yaml.safe_load(text)["spec"]
    path = f"/apis/{spec['group']}/{spec['versions'][0]['name']}/{spec['names']['plural']}"
    eventually(lambda: cluster.api.find(path), f"{path} to be served")
    return path


def define_resources(cluster):
    for file in OURS:
        define(cluster, file.read_text())
