import pytest

from tests.servers.control_plane import ControlPlane
from tests.servers.kubelets import Kubelets
from tests.servers.sweeping import sweep


@pytest.fixture(scope="session")
def control_plane(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("control-plane")) as started:
        started.namespace("zonewatch")
        yield started


@pytest.fixture
def cluster(control_plane):
    """The shared control plane, left empty and running for the next test."""
    yield control_plane
    control_plane.kill("kube-controller-manager")
    control_plane.kill("kube-scheduler")
    control_plane.start_api_server()
    sweep(control_plane.api)


@pytest.fixture
def kubelets(cluster):
    with Kubelets(cluster.api) as started:
        yield started
