import asyncio
from types import SimpleNamespace

import pytest

from zonewatch.daemon.core import api_servers
from zonewatch.daemon.core.api_servers import (
    choose_servers,
    leave_troubled_servers,
    own_zone_addresses,
)
from zonewatch.detectors.mesh_observation import MeshObservation
from zonewatch.detectors.picture import NodeView, Picture, ZoneView
from zonewatch.kube.objects.meta import Meta
from zonewatch.kube.objects.nodes import Address, Node, NodeStatus

ADDRESSES = {"a": "10.0.1.1", "b": "fd00::2", "c": "10.0.3.1"}
URLS = {"a": "https://10.0.1.1:6443", "b": "https://[fd00::2]:6443", "c": "https://10.0.3.1:6443"}


class Servers:
    """Zone c's answers first. `before_look` may change the world before each look."""

    def __init__(self, dead="", before_look=lambda servers, look: None):
        self.server, self.other_servers, self.dead = "https://shared", [], dead
        self.used, self.searches, self._before_look = [], 0, before_look

    async def get(self, path):
        if len(self.used) == 12:
            raise EOFError
        self._before_look(self, len(self.used))
        self.used.append(next((zone for zone in URLS if URLS[zone] == self.server), "-"))
        endpoints = [{"addresses": [address]} for address in ADDRESSES.values()]
        return {"endpoints": endpoints, "ports": [{"port": 6443}]}

    async def find_live_server(self, among):
        self.searches += 1
        live = [URLS[zone] for zone in "cba" if zone not in self.dead and URLS[zone] in among]
        self.server = live[0] if live else self.server
        return bool(live)

    async def zones_used(self, preferred):
        """One letter for each of twelve looks."""
        with pytest.raises(EOFError):
            await choose_servers(self, preferred)
        return "".join(self.used)


@pytest.fixture(autouse=True)
def quick_looks(monkeypatch):
    monkeypatch.setattr(api_servers, "_LOOK_EVERY", 0)


def three_zones():
    picture = Picture(zones={zone: ZoneView(name=zone) for zone in ADDRESSES})
    for zone, address in ADDRESSES.items():
        for name, own in ((f"{zone}-cp", [Address("InternalIP", address)]), (f"{zone}-1", None)):
            node = Node(Meta(name=name), status=NodeStatus(addresses=own))
            picture.nodes[name] = NodeView(name=name, node=node, zone=zone)
    return picture


@pytest.mark.parametrize("zone", "abc")
async def test_a_replica_moves_once_to_the_server_in_its_own_zone(zone):
    servers, picture = Servers(), three_zones()
    used = await servers.zones_used(lambda: own_zone_addresses(picture, f"{zone}-1"))
    assert (used, servers.searches) == ("-" + zone * 11, 1)


async def test_where_no_server_is_a_node_the_quickest_is_kept():
    servers = Servers()
    assert (await servers.zones_used(lambda: {"10.9.9.9"}), servers.searches) == ("-" + "c" * 11, 1)


async def test_a_replica_whose_own_server_is_dead_stays_on_another():
    assert await Servers(dead="a").zones_used(lambda: {ADDRESSES["a"]}) == "-" + "c" * 11


@pytest.mark.parametrize(("cut_at", "used"), [(None, "-cccccaaaaaa"), (4, "-cccccccccaa")])
async def test_a_replica_returns_to_its_zone_only_after_an_unbroken_calm(cut_at, used):
    picture = three_zones()

    def disturb(servers, look):
        servers.server = URLS["c"] if look == 1 else servers.server
        picture.zones["b"].state = "partitioned" if look == cut_at else "healthy"

    servers = Servers(before_look=disturb)
    assert await servers.zones_used(lambda: own_zone_addresses(picture, "a-1")) == used


@pytest.mark.parametrize(
    "trouble",
    [
        lambda picture: setattr(picture, "blind", True),
        lambda picture: setattr(picture.zones["c"], "state", "suspect"),
        lambda picture: setattr(picture.zones["c"], "state", "recovering"),
        lambda picture: setattr(picture, "mesh", MeshObservation(impairments={("zone", "a"): 0})),
        lambda picture: setattr(picture.nodes["a-cp"], "state", "degraded"),
        lambda picture: setattr(picture.nodes["a-1"], "zone", None),
        lambda picture: picture.nodes.pop("a-1"),
    ],
    ids=["blind", "suspect", "recovering", "loss", "sick-server", "no-zone", "no-node"],
)
def test_no_server_is_preferred(trouble):
    picture = three_zones()
    assert own_zone_addresses(picture, "a-1") == {ADDRESSES["a"]}
    trouble(picture)
    assert own_zone_addresses(picture, "a-1") == set()


async def test_a_replica_looks_for_a_quicker_server_once_for_each_impaired_zone():
    node, zone = ("node", "a-1"), ("zone", "c")
    steps, searches, picture = [[node], [node, zone], [zone], [], [zone]], [], Picture()

    async def changed(revision, timeout):
        if revision == len(steps):
            raise asyncio.CancelledError
        picture.mesh = MeshObservation(impairments=dict.fromkeys(steps[revision]))
        picture.revision += 1

    async def find_live_server(among):
        searches.append(picture.revision)

    kube = SimpleNamespace(find_live_server=find_live_server, other_servers=[])
    cluster = SimpleNamespace(picture=picture, changed=changed)
    await asyncio.gather(leave_troubled_servers(kube, cluster), return_exceptions=True)
    assert searches == [2, 5]
