"""Verdicts on the links between zones, one for each direction."""

from dataclasses import replace

from zonewatch.config.vocabulary import State
from zonewatch.detectors import lifecycle
from zonewatch.detectors.mesh_observation import LinkReading, MeshObservation
from zonewatch.detectors.picture import LinkView
from zonewatch.detectors.records import ZoneRecord
from zonewatch.detectors.verdicts.agents import MeshEvidence
from zonewatch.detectors.verdicts.context import Context, Verdict
from zonewatch.detectors.verdicts.impairments import quality_verdict


def _lost_its_nodes(link: LinkView, ends: list[ZoneRecord]) -> bool:
    """Lost nodes explain what looked like a cut, and none is left to show that packets pass."""
    if link.reason not in lifecycle.SEEN_BY_AGENTS or any(lifecycle.is_cut(z.view) for z in ends):
        return False
    return any(zone.view.reason == lifecycle.NODES_LOST for zone in ends)


class LinkEvaluator:
    def __init__(self, context: Context, agents: MeshEvidence) -> None:
        self._context = context
        self._agents = agents
        self._evaluated: MeshObservation | None = None
        self._open: dict[tuple[str, str], float] = {}
        """Links that need a look at every tick, and since when each has been passing."""
        self._unwitnessed_since: dict[tuple[str, str], float] = {}

    def evaluate(self) -> None:
        context = self._context
        observation = context.trusted
        keys = dict.fromkeys(self._open)
        if observation is not self._evaluated:
            self._evaluated = observation
            keys |= dict.fromkeys(observation.links)
        for key in sorted(keys):
            self._evaluate(key, observation.links.get(key))

    def look_again(self) -> None:
        self._evaluated = None

    def watch(self, source: str, target: str) -> LinkView:
        self._open[source, target] = self._context.now
        return self._view(source, target)

    def forget_zone(self, zone: str) -> None:
        for key in [key for key in self._context.picture.links if zone in key]:
            self._remove(key)

    def _view(self, source: str, target: str) -> LinkView:
        links = self._context.picture.links
        if (source, target) not in links:
            links[source, target] = LinkView(
                name=f"{source}->{target}", source=source, target=target
            )
        return links[source, target]

    def _evaluate(self, key: tuple[str, str], reading: LinkReading | None) -> None:
        context = self._context
        source, target = key
        ends = [context.registry.zones[name] for name in key if name in context.registry.zones]
        if len(ends) < 2:
            self._remove(key)
            return
        link = self._view(source, target)
        both_ways = map(context.picture.mesh.links.get, (key, (target, source)))
        broken = any(one and one.status == "down" for one in both_ways)
        if broken or (reading and reading.status == "up"):
            self._unwitnessed_since.pop(key, None)
        if reading is not None and reading.status == "down":
            self._open[key] = context.now
            if link.state != "partitioned" and not any(map(self._agents.is_away_as_planned, ends)):
                message = f"packets from {source} no longer reach {target}"
                self._emit(link, "partitioned", lifecycle.PROBES_FAILED, message, reading)
        elif link.state != "partitioned" and (
            verdict := quality_verdict(context, ("link", *key), link)
        ):
            self._open[key] = context.now
            if not verdict.repeats(link):
                self._publish(link, verdict)
        elif link.state == "healthy":
            self._open.pop(key, None)
        elif reading is None or reading.status != "up":
            self._open[key] = context.now
            if reading and not broken and _lost_its_nodes(link, ends):
                self._remove(key, "VerdictWithdrawn", "the nodes that probed it are lost")
            else:
                self._expire(link)
        elif link.state == "partitioned":
            self._open[key] = context.now
            message = f"packets from {source} reach {target} again"
            self._emit(link, "recovering", lifecycle.PROBES_RESUMED, message, reading)
        elif context.now - self._open[key] >= context.settings.stable_for:
            message = f"the link has held for {context.settings.stable_for:g} s"
            self._emit(link, "recovered", "Stable", message, reading)

    def _expire(self, link: LinkView) -> None:
        context, key = self._context, (link.source, link.target)
        since = self._unwitnessed_since.setdefault(key, context.now)
        if context.watched_for(since) >= (limit := context.settings.forget_unwitnessed_cut_after):
            message = f"no agent has reported on it for {limit:g} s"
            self._remove(key, lifecycle.EVIDENCE_EXPIRED, message)

    def _remove(
        self,
        key: tuple[str, str],
        reason: str = "ZoneRemoved",
        message: str = "one of its zones no longer exists",
    ) -> None:
        self._open.pop(key, None)
        self._unwitnessed_since.pop(key, None)
        link = self._context.picture.links.pop(key, None)
        if link is not None and link.state != "healthy":
            reading = LinkReading("unknown", self._context.now)
            self._emit(link, "removed", reason, message, reading)

    def _emit(
        self, link: LinkView, state: State, reason: str, message: str, reading: LinkReading
    ) -> None:
        evidence = {"source": "probes", **reading.evidence}
        self._publish(link, Verdict(state, reason, message, reading.since, evidence=(evidence,)))

    def _publish(self, link: LinkView, verdict: Verdict) -> None:
        details = {"link": {"from": link.source, "to": link.target}, **verdict.details}
        self._context.emit("link", link, replace(verdict, details=details))
