"""Carries the real planner's patches to the model's API server, where others write too."""

from dataclasses import replace

from tests.merge_patch import patched
from tests.simulation.fencing import ModelKube, Surroundings, fencing
from tests.simulation.receivers import Violation
from zonewatch.actions.fence import PROOF_LASTS, FenceAction
from zonewatch.actions.patches import node_patch
from zonewatch.actions.planner import Planner
from zonewatch.actions.wishes import OUT_OF_SERVICE, PREFIX
from zonewatch.config.actions import ActionSettings
from zonewatch.daemon.actions.power import PowerError

PARTITIONED = "zonewatch.io/partitioned"
FOREIGN = "example.com/somebody-else"
_SURELY_BLIND = 13.0


def settings_for(rng, sabotage):
    return ActionSettings.model_validate(
        {
            "taint": {
                "enabled": True,
                "unreachable": rng.random() < 0.5,
                "no-execute": rng.random() < 0.5,
            },
            "label": {"enabled": rng.random() < 0.5},
            "fence": {"enabled": rng.random() < 0.5, "http": {"url": "http://127.0.0.1/power"}},
            "limits": {"zones": 99} if sabotage == "no-zone-limit" else {},
        }
    )


def taints_of(node):
    return {taint.key for taint in node.spec.taints or ()}


class Writer:
    def __init__(self, run):
        self._run = run
        self._cluster, self._api, self._rng = run.cluster, run.cluster.api, run.rng
        self._settings = settings_for(run.rng, run.sabotage)
        hosts = run.cluster.machines.keys() - set(run.homes)
        self._kube = ModelKube(hosts, deleting=self._check_proof)
        self.foreign = set()
        self._out_of_service = set()
        self.writes = self.freed = 0

    def start(self):
        """A new leader has a new planner, and reads the record of fences."""
        self._planner = Planner(self._settings)
        self._replan()
        around = Surroundings(self._run.leader.detector.picture, lambda: self._cluster.now)
        self._rounds = [
            fencing(action, around, self._kube, self._verify_off, self._announce, self._replan)
            for action in self._planner.actions
            if isinstance(action, FenceAction)
        ]

    def _replan(self):
        self._planned = (-1, 0.0)

    def _announce(self, transition):
        self.freed += transition.reason == "FencePodsFreed"

    def step(self, leader):
        picture, now = leader.detector.picture, self._cluster.now
        reaches_api = not (self._cluster.outages or leader.cut_off)
        self._evict()
        for fence_round in self._rounds if reaches_api else ():
            fence_round()
        revision, planned_at = self._planned
        if picture.revision == revision and now < planned_at + 5:
            return
        self._planned = (picture.revision, now)
        if not reaches_api:
            return
        if self._run.sabotage == "ignores-blindness":
            picture = replace(picture, blind=False)
        plan = self._planner.plan(picture, now)
        for name, change in plan.changes.items():
            if now - leader.heard_at > _SURELY_BLIND:
                raise Violation("blind-action", f"{name} is patched while nothing is heard")
            if self._run.sabotage == "never-lifts" and change.lifted:
                continue
            if self._rng.random() < 0.2:
                self._write_foreign(name)
            self._write(name, node_patch(picture.nodes[name].node, plan))

    def _evict(self):
        """`out-of-service` is a NoExecute taint, so a kubelet that is back ends its pods."""
        for name in self._out_of_service & self._kube.pods:
            if (machine := self._cluster.machines.get(name)) and machine.can_renew:
                self._kube.pods.discard(name)

    def leftovers(self):
        for name, node in self._api.nodes.items():
            meta = node.metadata
            for key in (*taints_of(node), *(meta.labels or ()), *(meta.annotations or ())):
                if key.startswith(PREFIX) or key == OUT_OF_SERVICE.key:
                    yield f"{name} has {key}"

    def _write_foreign(self, name):
        """Between our decision and our write."""
        if name in self._api.nodes:
            self.foreign ^= {name}
            self._api.set_taint(name, FOREIGN, name in self.foreign)

    def _write(self, name, patch):
        before = self._api.nodes.get(name)
        if patch is None or before is None or patch["metadata"]["uid"] != before.metadata.uid:
            return
        stale = patch["metadata"]["resourceVersion"] != before.metadata.resource_version
        if stale and self._run.sabotage != "ignores-resource-version":
            return
        after = patched(before, patch)
        self._api.store(after)
        self.writes += 1
        if (FOREIGN in taints_of(after)) != (name in self.foreign):
            raise Violation("foreign-mark", f"another writer's change to {name} was undone")
        added = taints_of(after) - taints_of(before)
        self._out_of_service.discard(name)
        if OUT_OF_SERVICE.key in taints_of(after):
            self._out_of_service.add(name)
        if PARTITIONED in added:
            self._check_budget()
        if OUT_OF_SERVICE.key in added:
            self._check_proof(name, "is out of service")

    def _check_budget(self):
        machines, nodes = self._cluster.machines, self._api.nodes
        zones = {machines[name].zone for name in nodes if PARTITIONED in taints_of(nodes[name])}
        if len(zones) > max(1, len(self._run.zones) // 2):
            raise Violation("over-budget", f"{sorted(zones)} of {self._run.zones} are tainted")

    def _check_proof(self, name, what="has lost its pod"):
        if self._cluster.now - self._cluster.machines[name].off_until > PROOF_LASTS:
            raise Violation("fence-without-proof", f"{name} {what}, and has power")

    async def _verify_off(self, view, turn_off):
        """The power switch often fails."""
        cluster, machine = self._cluster, self._cluster.machines.get(view.name)
        if machine and turn_off and self._rng.random() < 0.6:
            cluster.begin("off", view.name)
            cluster.after(30, cluster.end, "off", view.name)
            self._run.busy_for(30)
        is_off = machine and cluster.has(machine, "off")
        if not is_off and self._run.sabotage != "trusts-the-switch":
            raise PowerError("it is still on")
