"""An operator shifts a healthy zone and ends that, also by an uninstall. No request fails."""

import time

from tests.lab.layout import WORKERS
from tests.lab.stories import _traffic
from tests.lab.stories._traffic import prepare as prepare

TIDY = True
STREAMS = {"new": ("new", "web"), "pool": ("pool", "web"), "ingress": ("new", "ingress")}


def play(lab, story):
    with _traffic.Traffic(lab) as traffic:
        traffic.serve("web")
        traffic.start_edge("web")
        _traffic.install(lab)
        traffic.until_served()
        traffic.call("a1", **STREAMS)
        traffic.call("c1", inside=("new", "web"))
        traffic.until_steady()

        def zones(stream):
            return {one.zone for one in traffic.requests(stream, time.time() - 3)}

        start = time.time()
        said = lab.zonewatch("shift", "c", "--for", "10m", "--reason", "a rehearsal").stdout
        story.check("the command waits until it is in force", "is in force" in said, said)
        story.check("c's endpoints are withdrawn", not {"c1", "c2"} & traffic.ready())
        for stream in ("new", "inside", "ingress"):
            story.expect(f"{stream}: none goes to c", lambda s=stream: zones(s) == {"a", "b"}, 10)
        story.expect("CoreDNS leaves c out", lambda: traffic.zones_in_dns() == {"a", "b"}, 5)
        story.check("open connections to c go on", "c" in zones("pool"), zones("pool"))

        lab.delete(lab.leaders.zonewatch())
        story.hold("a new leader leaves no gap", lambda: not {"c1", "c2"} & traffic.ready(), 8)

        lab.zonewatch("shift", "c", "--end")
        story.expect("its endpoints are back", lambda: traffic.ready() == set(WORKERS), 10)
        story.expect("CoreDNS has c again", lambda: "c" in traffic.zones_in_dns(), 5)
        story.expect("so has Traefik", lambda: "c" in zones("ingress"), 10)

        lab.zonewatch("shift", "c", "--for", "10m", "--reason", "until the uninstall")
        lab.helm("uninstall", "zonewatch")
        story.expect("an uninstall gives them back", lambda: traffic.ready() == set(WORKERS), 10)
        story.expect("and traffic returns", lambda: "c" in zones("new"), 10)
        span = time.time() - start
        for stream in (*STREAMS, "inside"):
            requests = traffic.over(stream, start, span)
            failed = [one for one in requests if not one.zone]
            story.check(
                f"{stream}: none of {len(requests)} failed", requests and not failed, failed
            )
