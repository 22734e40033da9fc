"""Every Service with its slices, and the decision on each. Only what changed is decided again."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from zonewatch.actions.shift.edits import JsonPatch, admission_edit, edit, withdraws
from zonewatch.actions.shift.resource import MOST_LISTED, ShiftStatus, Stay, services
from zonewatch.actions.shift.rules import UNTOUCHED, ServiceDecision, decide
from zonewatch.actions.shift.targets import Targets
from zonewatch.kube.objects.endpoints import EndpointSlice
from zonewatch.kube.objects.services import Service

Key = tuple[str, str]
"""Namespace and name."""


@dataclass(frozen=True, slots=True)
class SliceEdit:
    slice: EndpointSlice
    patch: JsonPatch
    subject: str | None
    """The shift that it serves. None if it withdraws nothing new, and may give endpoints back."""


@dataclass(slots=True)
class Outcome:
    """What one shift means for the Services."""

    shifted: list[str]
    stays: list[Stay]
    unfinished: bool = False

    def status(self) -> ShiftStatus:
        return ShiftStatus(
            phase="InForce",
            message=f"{services(len(self.shifted))} shifted, {len(self.stays)} left alone",
            shifted=len(self.shifted),
            staying=len(self.stays),
            services=tuple(self.shifted[:MOST_LISTED]),
            stays=tuple(self.stays[:MOST_LISTED]),
        )


class Catalog:
    def __init__(self, min_share: float) -> None:
        self._min_share = min_share
        self._services: dict[Key, Service] = {}
        self._slices: dict[Key, dict[str, EndpointSlice]] = {}
        self._owners: dict[Key, Key] = {}
        self._stale: set[Key] = set()
        self._outcomes: dict[str, Outcome] | None = None
        self._to_reset: set[str] | None = None
        self.targets = Targets()
        self.decisions: dict[Key, ServiceDecision] = {}
        """Of the Services that have endpoints on a shifted node."""
        self.edits: dict[Key, list[SliceEdit]] = {}
        """By Service: the writes that are missing."""
        self.reverted: set[Key] = set()
        """The Services with an edit that Kubernetes undid, and that we have yet to repeat."""

    def observe(self, item: Service | EndpointSlice, exists: bool = True) -> None:
        key = item.metadata.namespace, item.metadata.name
        if isinstance(item, Service):
            self._stale.add(key)
            if exists:
                self._services[key] = item
            else:
                self._services.pop(key, None)
            return
        if owner := self._owners.pop(key, None):
            self._stale.add(owner)
            old = self._slices[owner].pop(item.metadata.name)
            unlabelled = old.metadata.labels.shifted and not item.metadata.labels.shifted
            # Our own removal of the label leaves the endpoints as they are.
            if exists and unlabelled and old.endpoints != item.endpoints:
                self.reverted.add(owner)
            if not self._slices[owner]:
                del self._slices[owner]
        if exists:
            owner = self._owners[key] = item.service_key
            self._stale.add(owner)
            self._slices.setdefault(owner, {})[item.metadata.name] = item

    def aim(self, targets: Targets) -> None:
        if targets is not self.targets and targets != self.targets:
            self._stale.update(self._slices)
        self.targets = targets

    def refresh(self) -> bool:
        """Bring `decisions` and `edits` up to date. Returns whether that found writes to make."""
        stale, self._stale = self._stale, set()
        for key in stale:
            slices = self.slices_of(key)
            decision = self._decide(key, slices)
            edits = [
                SliceEdit(one, patch, _subject(one, patch, decision))
                for one in slices
                if (patch := edit(one, decision))
            ]
            self.decisions.pop(key, None)
            self.edits.pop(key, None)
            if decision is not UNTOUCHED:
                self.decisions[key] = decision
            if edits:
                self.edits[key] = edits
            if not any(one.subject for one in edits):
                self.reverted.discard(key)
            self._outcomes = self._to_reset = None
        return not stale.isdisjoint(self.edits)

    def admit(self, written: EndpointSlice) -> JsonPatch:
        """The patch for a write that is on its way, and so is newer than our copy."""
        key, name = written.service_key, written.metadata.name
        slices = [written, *(one for one in self.slices_of(key) if one.metadata.name != name)]
        return admission_edit(written, self._decide(key, slices))

    def slices_of(self, service: Key) -> list[EndpointSlice]:
        return list(self._slices.get(service, {}).values())

    def outcome(self, subject: str) -> Outcome:
        if self._outcomes is None:
            outcomes = self._outcomes = defaultdict(lambda: Outcome([], []))
            for key, decision in sorted(self.decisions.items()):
                for moved in {target.subject for target in decision.moved.values()}:
                    outcomes[moved].shifted.append("/".join(key))
                    outcomes[moved].unfinished |= key in self.edits
                for staying, stay in decision.stays.items():
                    outcomes[staying].stays.append(stay)
        return self._outcomes[subject]

    def addresses_to_reset(self) -> set[str]:
        """Those that an automatic shift has withdrawn, unless another Service depends on them.

        Before its slice is edited, a client that was reset might only connect to it again.
        """
        if self._to_reset is None:
            withdrawn, kept = set[str](), set[str]()
            for key, decision in self.decisions.items():
                for one in self.slices_of(key):
                    for endpoint in one.endpoints or ():
                        target = self.targets.nodes.get(endpoint.node_name)
                        if not target or target.cause == "ByHand" or not one.from_controller:
                            continue
                        if endpoint.node_name in decision.moved:
                            if not endpoint.conditions.serving:
                                withdrawn.update(endpoint.addresses)
                        elif target.cause != "Lost":
                            kept.update(endpoint.addresses)
            self._to_reset = withdrawn - kept
        return self._to_reset

    def _decide(self, key: Key, slices: list[EndpointSlice]) -> ServiceDecision:
        if not self.targets.nodes or key not in self._services:
            return UNTOUCHED
        return decide(self._services[key], slices, self.targets, self._min_share)


def _subject(one: EndpointSlice, patch: JsonPatch, decision: ServiceDecision) -> str | None:
    if one.metadata.labels.shifted is not None and not withdraws(patch):
        return None
    return max(target.subject for target in decision.moved.values())


def forecast(
    items: Iterable[Service | EndpointSlice], targets: Targets, min_share: float
) -> Catalog:
    """What a shift would do to these Services."""
    catalog = Catalog(min_share)
    for item in items:
        catalog.observe(item)
    catalog.aim(targets)
    catalog.refresh()
    return catalog
