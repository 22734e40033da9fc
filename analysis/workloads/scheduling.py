"""Where pods could go without some nodes: the scheduler's hard rules, largest pod first."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import msgspec

from zonewatch.analysis.workloads.node_sets import NodeSet
from zonewatch.analysis.workloads.occupancy import Occupancy
from zonewatch.analysis.workloads.pods import PodSummary, spread_selector
from zonewatch.analysis.workloads.room import Room
from zonewatch.analysis.workloads.survey import Survey
from zonewatch.kube.objects.quantities import describe
from zonewatch.kube.objects.scheduling import Spread
from zonewatch.kube.objects.selectors import Selector, selects

Cause = Literal["closed", "volume", "selector", "taints", "affinity", "spread", "resources"]


@dataclass(frozen=True, slots=True)
class Obstacle:
    cause: Cause
    why: str


_Rule = tuple[Cause, NodeSet, str]
"""The nodes that it allows, and what such a node does."""


def homeless(survey: Survey, lost: Iterable[str]) -> dict[PodSummary, Obstacle]:
    """The pods of the lost nodes whose replacements would stay Pending."""
    lost = set(lost)
    scheduler = Scheduler(survey, lost)
    moving = [
        pod
        for pod in survey.pods_on(lost)
        # A pod being deleted has been replaced already, unless it keeps its identity.
        if pod.owner
        and not pod.bound_to_node
        and (pod.keeps_identity or not pod.deleted_at)
        and not survey.is_serverless(pod)
    ]
    moving.sort(key=lambda pod: pod.needs.requests, reverse=True)
    return {pod: obstacle for pod in moving if (obstacle := scheduler.place(pod))}


class Scheduler:
    def __init__(self, survey: Survey, lost: set[str]) -> None:
        self._survey = survey
        self._sets = survey.nodes
        self._lost = lost
        self._others = self._sets.all & ~self._sets.of(lost)
        self._left = self._sets.open & self._others
        self._room = Room(survey.free)
        self._occupancies: dict[bytes, Occupancy] = {}
        self._domain_counts: dict[tuple[str, NodeSet], int] = {}
        self._where = "no other" if lost else "no"

    def place(self, pod: PodSummary) -> Obstacle | None:
        """Takes room for the pod, or says what rules out the last nodes."""
        if not (nodes := self._left):
            return Obstacle("closed", f"{self._where} node is Ready and uncordoned")
        counting: set[Occupancy] = set()
        for cause, allowed, does in self._rules(pod, counting):
            if not (nodes := nodes & allowed):
                which = "Ready, uncordoned node" if allowed & self._others else "node"
                if allowed & self._left:
                    which = "node that it could otherwise use"
                return Obstacle(cause, f"{self._where} {which} {does}")
        requests = pod.needs.requests
        if (position := self._room.take(nodes, requests)) is None:
            asked = " and ".join(describe(*one) for one in requests if one[0] != "pods")
            return Obstacle(
                "resources", f"{self._where} node that it could use has room for {asked or 'a pod'}"
            )
        for occupancy in counting:
            occupancy.add(self._sets.names[position])
        return None

    def _rules(self, pod: PodSummary, counting: set[Occupancy]) -> Iterator[_Rule]:
        """Adds to `counting` each occupancy in which the pod counts once it is placed."""
        needs, sets = pod.needs, self._sets

        def look_up(
            key: str, selector: Selector | None, namespaces: Sequence[str] | None = None
        ) -> tuple[Occupancy, bool]:
            namespaces = namespaces or [pod.namespace]
            occupancy = self._occupancy(key, selector, namespaces)
            if itself := pod.namespace in namespaces and selects(selector, pod.labels):
                counting.add(occupancy)
            return occupancy, itself

        for volume in self._survey.volumes_of(pod) if pod.claims else ():
            yield "volume", sets.reaching(volume), f"can mount volume {volume.metadata.name}"
        yield "selector", sets.selected(needs), "matches its node selector and affinity"
        yield "taints", sets.tolerated(needs.tolerations), "has only taints that it tolerates"
        for term in needs.apart_from:
            occupancy, _ = look_up(key := term.topology_key, term.label_selector, term.namespaces)
            yield "affinity", ~occupancy.occupied, f"meets its anti-affinity on {key}"
        for term in needs.next_to:
            occupancy, first = look_up(
                key := term.topology_key, term.label_selector, term.namespaces
            )
            # If all its companions were lost too, they move with it.
            anywhere = sets.labelled(key) if first or self._lost else 0
            yield "affinity", occupancy.occupied or anywhere, f"meets its pod affinity on {key}"
        for rule in needs.spread:
            if rule.when_unsatisfiable == "DoNotSchedule":
                its = f"its DoNotSchedule spread over {(key := rule.topology_key)}"
                yield "spread", sets.labelled(key), f"has the label for {its}"
                occupancy, itself = look_up(key, spread_selector(rule, pod))
                most = self._fewest(pod, rule, occupancy) + rule.max_skew - itself
                yield "spread", occupancy.with_at_most(most), f"keeps {its} within maxSkew"

    def _occupancy(
        self, key: str, selector: Selector | None, namespaces: Sequence[str]
    ) -> Occupancy:
        """Workloads with the same selector share one, so each pod is counted once."""
        same = msgspec.json.encode((key, selector, namespaces))
        if same not in self._occupancies:
            occupancy = self._occupancies[same] = Occupancy(self._sets, key)
            for namespace in namespaces:
                for other in self._survey.index.select(namespace, selector):
                    if other.node not in self._lost and not other.deleted_at:
                        occupancy.add(other.node)
        return self._occupancies[same]

    def _fewest(self, pod: PodSummary, rule: Spread, occupancy: Occupancy) -> int:
        """A lost zone still counts as a domain with no pods, unless its taints are honoured."""
        sets = self._sets
        eligible = sets.all if rule.node_affinity_policy == "Ignore" else sets.selected(pod.needs)
        if rule.node_taints_policy == "Honor":
            eligible &= self._left & sets.tolerated(pod.needs.tolerations)
        if rule.min_domains:
            if (key := (rule.topology_key, eligible)) not in self._domain_counts:
                domains = sets.domains(rule.topology_key).values()
                self._domain_counts[key] = sum(1 for nodes in domains if nodes & eligible)
            if self._domain_counts[key] < rule.min_domains:
                return 0
        return occupancy.fewest(eligible)
