"""One workload's hold: its events, and the pods that it would leave behind."""

import functools
import hashlib
from collections.abc import Sequence, Set
from typing import Literal

from msgspec.structs import replace

from zonewatch.actions.operations import Intent, Operation
from zonewatch.config.vocabulary import State
from zonewatch.daemon.gate.context import GateContext
from zonewatch.detectors.picture import Picture
from zonewatch.detectors.transitions import Transition
from zonewatch.gate.hold import Hold, Holds
from zonewatch.gate.pods import MemberPod
from zonewatch.gate.protocol import Ask, Decision, Member
from zonewatch.gate.records import Contents
from zonewatch.kube.client.errors import ApiError


def incident_of(hold: Hold, picture: Picture) -> str:
    """That of its zone, if the zone has one."""
    if (zone := picture.zones.get(hold.zone)) and zone.incident:
        return zone.incident
    return hashlib.blake2b(f"{hold.member.uid}/{hold.since}".encode(), digest_size=8).hexdigest()


class HoldReconciler:
    def __init__(self, key: str, context: GateContext) -> None:
        self._key = key
        self._context = context
        self._settings = context.settings.gate.hold
        self._holds: Holds | None = None
        self._announced: Transition | None = None
        self._tried: set[str] = set()

    def begin(self, stored: Contents) -> None:
        if self._holds is None:
            self._holds = Holds(self._settings, stored.holds, self._context.cluster.now())
            for transition in self._context.leadership.open_transitions():
                if transition.scope == "workload" and transition.details.get("quorum") == self._key:
                    self._announced = transition

    def hear(self, pod: MemberPod, member: Member, ask: Ask, decision: Decision) -> None:
        """Any pod can put a question, so it counts only as far as the kubelet bears it out. Its
        source address would prove nothing: a hostPort often masquerades it."""
        if ask.latch and not pod.left_a_minority:
            ask = replace(ask, latch="healing")
        if self._holds and pod.starting:
            self._holds.hear(member, ask, decision, self._context.cluster.now())
        if not decision.cut:
            self._tried.discard(member.uid)
        elif ask.trial and member.uid not in self._tried:
            self._tried.add(member.uid)
            message = f"would have held {member.pod}: {decision.message}"
            self._context.runner.bus.report("hold", "dry-run", f"workload/{self._key}", message)

    def wanted(
        self, standing: tuple[Hold, ...], placed: Sequence[Member], troubled: Set[str]
    ) -> tuple[Hold, ...]:
        self._tried &= {member.uid for member in placed}
        if self._holds is None or not self._settings.enabled:
            return ()
        well = [member for member in placed if member.node not in troubled]
        wanted = self._holds.wanted(standing, well, self._context.cluster.now())
        before, after = ({hold.zone for hold in holds} for holds in (standing, wanted))
        intents = [self._intent(f"keep new pods out of {zone}") for zone in after - before]
        runner = self._context.runner
        refused = [intent for intent in intents if not runner.permits(intent)]
        if runner.dry_run:
            return ()
        return standing if refused or runner.denial() else wanted

    def announce(self, contents: Contents) -> None:
        last, holds = self._announced, contents.holds
        zones = [hold.zone for hold in holds]
        if zones == (list(last.details["zones"]) if last else []):
            return
        state: State = "held" if holds else "released"
        if holds:
            causes = "; ".join(hold.message for hold in holds)
            message = f"new pods are kept out of {', '.join(zones)}: {causes}"
            reason, since = holds[0].reason, holds[0].since
            incident = incident_of(holds[0], self._context.cluster.picture)
        if last:
            incident, since = last.incident, last.since
            if not holds:
                zones, reason = list(last.details["zones"]), "HoldEnded"
                message = f"new pods may go to {', '.join(zones)} again"
        transition = Transition(
            scope="workload",
            name=last.name if last else contents.workload,
            state=state,
            previous="held" if last else "healthy",
            reason=reason,
            confidence="confirmed",
            message=message,
            incident=incident,
            time=self._context.cluster.now(),
            since=since,
            zone=zones[0],
            nodes=tuple(hold.member.node for hold in holds),
            evidence=tuple(
                {"source": "gate", "pod": hold.member.pod, "zone": hold.zone, "reason": hold.reason}
                for hold in holds
            ),
            details={"quorum": self._key, "zones": zones},
        )
        self._context.leadership.announce(transition)
        self._announced = transition if holds else None

    async def replace_stranded(self, pods: Sequence[MemberPod], contents: Contents) -> None:
        """A pod's affinity cannot change. So one that is still without a node when its hold ends,
        as when its volume lies in that zone, is deleted for its controller to make anew."""
        if not (self._settings.enabled and self._context.settings.gate.admission.enabled):
            return
        held = {hold.zone for hold in contents.holds}
        for pod in pods:
            meta = pod.metadata
            waiting = not (pod.node or meta.deletion_timestamp)
            if waiting and meta.owner and pod.held_from - held:
                why = f"{meta.name}, which the hold had left unscheduled"
                intent = self._intent(f"delete {why}", "lifted")
                delete = functools.partial(self._delete, pod)
                try:
                    await self._context.runner.perform(
                        Operation(intent, pod.key, delete, done=f"deleted {why}")
                    )
                except ApiError as error:
                    if error.status not in (404, 409):
                        raise

    async def _delete(self, pod: MemberPod) -> None:
        unchanged = {"uid": pod.metadata.uid, "resourceVersion": pod.metadata.resource_version}
        await self._context.kube.delete(pod.path, {"preconditions": unchanged})

    def _intent(self, message: str, outcome: Literal["applied", "lifted"] = "applied") -> Intent:
        return Intent("hold", f"workload/{self._key}", message, outcome=outcome)
