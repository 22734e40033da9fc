"""A replica uses its own zone's API server, leaves one that is dead or cut off, and returns."""

from tests.lab import layout, promises
from tests.lab.lab import QUICK_RECOVERY


def _server_zone(lab, replica):
    lines = lab.logs(replica.name, replica.namespace)
    moves = [line.text for line in lines if "now using the API server" in line.text]
    servers = {zone: layout.with_port(layout.address(f"{zone}-cp"), 6443) for zone in layout.ZONES}
    return next((zone for zone in servers if moves and servers[zone] in moves[-1]), None)


def _restart_server(lab, story, leader):
    """Restarts the server in the leader's zone, and returns the zone of the one it moved to."""
    home, host = leader.zone, lab.hosts[f"{leader.zone}-cp"]
    lab.balance(home, next(zone for zone in layout.ZONES if zone != home), reconnect=True)
    host.stop("apiserver")
    stopped = story.note(f"the API server of zone {home} is stopped")
    story.expect("the leader leaves it", lambda: _server_zone(lab, leader) != home, 5, stopped)
    host.start("apiserver")
    story.expect("it is back", lambda: lab.api.is_ready(home))
    lab.balance(home, home, reconnect=True)
    return _server_zone(lab, leader)


def play(lab, story):
    lab.install(QUICK_RECOVERY)
    promises.in_order(story)
    promises.no_restarts(lab, story)

    def all_at_home():
        return all(_server_zone(lab, replica) == replica.zone for replica in lab.replicas())

    story.expect("each replica uses its own zone's API server", all_at_home, within=10)
    leader = lab.wait_until_installed()
    _restart_server(lab, story, leader)
    story.hold("it is in no hurry to return", lambda: not all_at_home(), 60)
    story.expect("then it returns", all_at_home, within=150)
    story.check("it still leads", lab.leaders.zonewatch().name == leader.name)

    zone = _restart_server(lab, story, leader)
    promises.spares(story, *(other for other in layout.ZONES if other != zone))
    lab.leaders.move_out_of(zone)
    story.check(f"the leader uses the server of zone {zone}", _server_zone(lab, leader) == zone)
    cut = lab.cut(zone)
    story.expect(
        "that zone is partitioned", lambda: story.events(f"zone/{zone}", "partitioned"), 25, cut
    )
    promises.heals(lab, story, zone)
