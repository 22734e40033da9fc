"""Kubelets, the node controller and the network, behaving as measured on a real cluster."""

from collections import Counter
from dataclasses import dataclass
from heapq import heappop, heappush
from itertools import count
from math import inf

from tests.simulation.api import Api
from tests.simulation.reports import reports

ZONE_LABEL = "topology.kubernetes.io/zone"
NO_RENEWALS = ("cut", "off", "silence")
NO_PACKETS = ("cut", "off", "pods")


@dataclass(slots=True, eq=False)
class Machine:
    name: str
    zone: str | None
    skew: float = 0.0
    lease_duration: int = 40
    renewed: float = -inf
    can_renew: bool = True
    connected: bool = True
    hangs_until: float = -inf
    backoff: float = 0.2
    troubled_until: float = -inf
    """The truth that verdicts are held against: until when a fault of its own kept it silent."""
    isolated_until: float = -inf
    off_until: float = -inf
    rebooted: bool = False


class Cluster:
    """A fault is a kind and a target: a zone, a node, or for `link` a pair of zones.

    cut: nothing passes. off: no power. silence: the kubelet alone is not heard.
    pods: the pod network alone is cut. agent: the agent alone is dead. link: one direction is cut.
    """

    def __init__(self, rng, sizes, in_step=False, interval=None, leaders=(1, 2), controller=True):
        self.rng = rng
        self.api = Api()
        self.machines = {}
        self.faults = Counter()
        self.outages = 0
        self.slow_share = 0.0
        """The share of renewals that packet loss delays by up to 3 s."""
        self.link_cut_until = {}
        self._interval = interval
        self._timers, self._order = [], count()
        self._reports = {}
        self._controller_since = self.now
        for zone, size in sizes.items():
            for number in range(1, size + 1):
                phase = rng.uniform(3, 3.2) if in_step else rng.uniform(0, 10)
                self.join(f"{zone}-{number}", None if zone == "none" else zone, phase)
        for period in leaders:
            self.api.renew(f"leader-{period}", "kube-system")
            self.after(rng.uniform(0, period), self._lead, period)
        if controller:
            self.after(5, self._control)

    @property
    def now(self):
        return self.api.now

    def after(self, seconds, work, *arguments):
        heappush(self._timers, (self.api.now + seconds, next(self._order), work, arguments))

    def run_until(self, moment):
        timers = self._timers
        while timers and timers[0][0] <= moment:
            self.api.now, _, work, arguments = heappop(timers)
            work(*arguments)
        self.api.now = moment

    def select(self, *targets):
        return [m for m in self.machines.values() if m.name in targets or m.zone in targets]

    def join(self, name, zone, phase=0.5, lease=40, ready=True):
        machine = Machine(name, zone, lease_duration=lease, renewed=self.now)
        self.machines[name] = machine
        self.api.register(name, {ZONE_LABEL: zone} if zone else {}, str(ready))
        if lease:
            self.api.renew(name, "kube-node-lease", phase - 10, lease)
            self.after(phase, self._renew, machine)
        else:
            machine.renewed = inf
        self._apply(machine, 0)
        self._reports.clear()

    def delete(self, name):
        """Its Lease stays behind."""
        del self.machines[name]
        self.api.delete("nodes", name)
        self._reports.clear()

    def move(self, name, zone):
        """The machine itself, and not only its label."""
        self.api.set_entry(name, "labels", ZONE_LABEL, zone)
        self.machines[name].zone = zone
        self._refresh(0)

    def begin(self, kind, *targets):
        self.faults.update((kind, target) for target in targets)
        self._refresh(0)

    def end(self, kind, *targets, hang=0.0):
        """Kubelets then hang on their dead connections for up to `hang` seconds."""
        self.faults -= Counter((kind, target) for target in targets)
        self._refresh(hang)

    def begin_outage(self):
        self.outages += 1

    def end_outage(self, hang=0.0, share=1.0):
        self.outages -= 1
        self._controller_since = self.now
        for machine in self.machines.values():
            if machine.backoff > 0.2 and self.rng.random() < share:
                machine.hangs_until = max(machine.hangs_until, self.now + self.rng.uniform(0, hang))

    def has(self, machine, *kinds):
        faults = self.faults
        return any((k, machine.name) in faults or (k, machine.zone) in faults for k in kinds)

    def passes(self, source, target):
        one, other = self.machines[source], self.machines[target]
        if one.connected and other.connected:
            return ("link", (one.zone, other.zone)) not in self.faults
        alone = any((k, name) in self.faults for k in NO_PACKETS for name in (source, target))
        return one.zone == other.zone and not alone and ("off", one.zone) not in self.faults

    def reports(self, listener):
        if listener not in self._reports:
            zones = {name: machine.zone for name, machine in self.machines.items()}
            dead = {name for name, machine in self.machines.items() if self.has(machine, "agent")}
            sent = reports(zones, self.passes, listener, dead)
            self._reports[listener] = [
                r for r in sent if not self.has(self.machines[r.node], "off")
            ]
        return self._reports[listener]

    def _refresh(self, hang):
        self._reports.clear()
        for machine in self.machines.values():
            self._apply(machine, hang)
        for pair, until in self.link_cut_until.items():
            self.link_cut_until[pair] = min(until, self.now)
        self.link_cut_until |= {pair: inf for kind, pair in self.faults if kind == "link"}

    def _apply(self, machine, hang):
        can_renew = not self.has(machine, *NO_RENEWALS)
        if can_renew and not machine.can_renew:
            machine.hangs_until = max(machine.hangs_until, self.now + self.rng.uniform(0, hang))
        machine.can_renew, machine.connected = can_renew, not self.has(machine, *NO_PACKETS)
        if not can_renew:
            machine.troubled_until = inf
        off = self.has(machine, "off")
        machine.rebooted |= off
        machine.off_until = inf if off else min(machine.off_until, self.now)
        isolated = not machine.connected
        machine.isolated_until = inf if isolated else min(machine.isolated_until, self.now)

    def _renew(self, machine):
        api, now, name = self.api, self.api.now, machine.name
        if self.machines.get(name) is not machine:
            return
        if self.outages or not machine.can_renew or now < machine.hangs_until:
            self.after(machine.backoff, self._renew, machine)
            machine.backoff = min(7.0, machine.backoff * 2)
            return
        machine.backoff, machine.renewed = 0.2, now
        api.renew(name, "kube-node-lease", machine.skew, machine.lease_duration)
        if machine.troubled_until == inf:
            machine.troubled_until = now
        if machine.rebooted:
            machine.rebooted = False
            api.new_boot(name)
            api.announce(name, "Starting", "Starting kubelet.")
            api.set_condition(name, "Ready", "False", "container runtime is not ready")
            self.after(self.rng.uniform(1, 5), self._post_ready, machine, "False")
        elif api.ready(name) == "Unknown":
            self.after(self.rng.uniform(0, 20), self._post_ready, machine, "Unknown")
        wait = self._interval or 10 + 0.4 * self.rng.random()
        if self.slow_share and self.rng.random() < self.slow_share:
            wait += self.rng.uniform(0.2, 3)
        self.after(wait, self._renew, machine)

    def _post_ready(self, machine, instead_of):
        if self.machines.get(machine.name) is not machine:
            return
        if self.outages or not machine.can_renew:
            self.after(5, self._post_ready, machine, instead_of)
        elif self.api.ready(machine.name) == instead_of:
            self.api.set_condition(machine.name, "Ready", "True")

    def _lead(self, period):
        if not self.outages:
            self.api.renew(f"leader-{period}", "kube-system")
        self.after(period + 0.01, self._lead, period)

    def _control(self):
        overdue = self.now - 50
        if not self.outages and self._controller_since < overdue:
            for name, machine in self.machines.items():
                if machine.renewed < overdue and self.api.ready(name) != "Unknown":
                    self.api.set_condition(name, "Ready", "Unknown", "Kubelet stopped posting.")
        self.after(5, self._control)
