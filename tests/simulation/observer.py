"""One replica's detector and mesh, behind a watch that can stall, lag and break."""

from collections import deque
from math import inf

from tests.simulation.api import END_OF_LIST
from zonewatch.config.agents import AgentSettings
from zonewatch.detectors.detector import Detector
from zonewatch.detectors.mesh.mesh import Mesh
from zonewatch.kube.objects.frames import Added, ApiStatus, Deleted, Failure

_AGENT_SETTINGS = AgentSettings()


class Observer:
    """`home` is the node that it runs on; without one, no cut comes between it and the rest."""

    def __init__(self, cluster, settings, agents=False, home=None, mesh=Mesh):
        self.cluster = cluster
        self.home = home
        self.agents = agents
        self.detector = Detector(settings, mesh(_AGENT_SETTINGS) if agents else None)
        self.report_loss = 0.0
        self.disturbed_until = cluster.now
        self.blinded_until = -inf
        self.heard_at = cluster.now
        self._backlog = deque()
        self._stalled_until = -inf
        self._speed = inf
        self._read_to = cluster.now
        self._broken_until = cluster.now
        self._known_nodes = {}
        self._next_reports = cluster.now
        self._stepped = cluster.now
        cluster.api.watches.append(self._arrive)

    def stop(self):
        self.cluster.api.watches.remove(self._arrive)

    @property
    def cut_off(self):
        return self.home is not None and self.cluster.has(self.cluster.machines[self.home], "cut")

    @property
    def sees_until(self):
        return self._backlog[0][0] if self._backlog else self.cluster.now

    def stall(self, seconds, speed=inf):
        """Afterwards the backlog is read at `speed` times the pace at which it was written."""
        if not self._backlog:
            self._read_to = self.cluster.now
        self._stalled_until = max(self._stalled_until, self.cluster.now + seconds)
        self._speed = speed

    def break_watch(self, seconds):
        self._broken_until = max(self._broken_until or 0, self.cluster.now + seconds)
        self._backlog.clear()
        for resource in self.cluster.api.objects:
            self.detector.observe(resource, Failure(ApiStatus(410)), self.cluster.now)

    def step(self):
        cluster, now = self.cluster, self.cluster.now
        if self._broken_until is None and self.home is not None and cluster.faults and self.cut_off:
            self.break_watch(0)
        if self._broken_until is not None or self._backlog or cluster.outages:
            self.disturbed_until = now
            self._catch_up(now)
        if self.agents and now >= self._next_reports:
            self._next_reports = now + 0.999
            for report in cluster.reports(self.home):
                if not self.report_loss or cluster.rng.random() > self.report_loss:
                    self.detector.observe("agents", report, now)
        self._stepped = now
        if now - self.heard_at > 12:
            self.blinded_until = now
        return self.detector.advance(now)

    def _arrive(self, resource, frame):
        now = self.cluster.api.now
        if self._broken_until is not None:
            return
        if self._backlog or now < self._stalled_until:
            self._backlog.append((now, resource, frame))
        else:
            self._deliver(resource, frame, now)

    def _deliver(self, resource, frame, now):
        if resource == "nodes":
            self._known_nodes[frame.object.metadata.name] = frame.object
        elif resource == "leases":
            self.heard_at = now
        self.detector.observe(resource, frame, now)

    def _catch_up(self, now):
        if self._broken_until is not None:
            if self.cluster.outages or self.cut_off:
                self.detector.observe("leases", Failure(), now)
            elif now >= self._broken_until:
                self._list(now)
        elif now >= self._stalled_until:
            self._read_to = min(now, self._read_to + (now - self._stepped) * self._speed)
            while self._backlog and self._backlog[0][0] <= self._read_to:
                self._deliver(*self._backlog.popleft()[1:], now)

    def _list(self, now):
        self._broken_until = None
        api = self.cluster.api
        for name in [name for name in self._known_nodes if name not in api.nodes]:
            self.detector.observe("nodes", Deleted(self._known_nodes.pop(name)), now)
        for resource in self.cluster.rng.sample(list(api.objects), len(api.objects)):
            for _, item in sorted(api.objects[resource].items()):
                self._deliver(resource, Added(item), now)
            self.detector.observe(resource, END_OF_LIST, now)
