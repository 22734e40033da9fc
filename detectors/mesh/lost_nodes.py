"""Single nodes that the agents have lost.

A node is *lost* when several witnesses miss its agent, which confirms a silent Lease. It has
*vanished* when its kernel is missed too, which is a verdict by itself.
"""

from collections.abc import Collection

from zonewatch.config.agents import AgentSettings
from zonewatch.detectors.mesh.links import Reading
from zonewatch.detectors.mesh.tally import Tally
from zonewatch.detectors.mesh_observation import Cut, Vanishing

_REACHED = ("answers", "deaf", "mute")
_HOLD = 0.3
"""In timeouts: a moment in which a witness that still hears the node can say so."""


class LostNodes:
    def __init__(self, settings: AgentSettings, tally: Tally) -> None:
        self.lost: frozenset[str] = frozenset()
        self._settings, self._tally = settings, tally
        self._vanishing: dict[str, Vanishing] = {}
        self._key: object = None

    def note_report(self, node: str) -> None:
        if node in self.lost or node in self._vanishing:
            self._key = None

    def update(self, reading: Reading, cut: Cut | None, now: float) -> None:
        tally, before = self._tally, self._vanishing
        key = (tally.revision, reading.heard, cut)
        if key == self._key:
            return
        self._key, self._vanishing = key, {}
        unheard = reading.zones - reading.heard
        gone = cut.blamed - reading.heard if cut and cut.kind == "full" else frozenset()
        # In a zone that is wholly lost, that covers the nodes with few partners outside it.
        named = tally.reported_at.keys() | tally.silent_since if gone else tally.silent_since
        suspects = [node for node in named if node in tally.zone_of and node not in tally.departed]
        self.lost = frozenset(node for node in suspects if self._is_lost(node, unheard, gone))
        for node in suspects:
            if witnesses := self._vouching(node, unheard):
                zones = tuple(sorted(set(filter(None, witnesses.values()))))
                found = Vanishing(now - self._settings.timeout, len(witnesses), zones)
                self._vanishing[node] = before.get(node, found)

    def vanished(self, now: float) -> dict[str, Vanishing]:
        latest = now - self._settings.timeout * (1 + _HOLD)
        return {node: loss for node, loss in self._vanishing.items() if loss.since <= latest}

    def _is_lost(self, node: str, unheard: Collection[str], gone: Collection[str]) -> bool:
        tally = self._tally
        said = [
            reachability
            for witness, reachability in tally.opinions.get(node, {}).items()
            if tally.zone_of.get(witness) not in unheard
        ]
        if any(reachability in _REACHED for reachability in said):
            return False
        if tally.zone_of[node] in gone:
            return True
        enough = said.count("silent") >= self._settings.witnesses
        return enough and not tally.spoke_since_silent(node)

    def _vouching(self, node: str, unheard: Collection[str]) -> dict[str, str | None]:
        """The agents that vouch for the node's vanishing, and their zones, if they are enough.

        A witness in the node's own zone rules out a cut between zones, and one in another zone
        rules out a fault among the witnesses at home.
        """
        tally, vouching = self._tally, {}
        if node not in tally.silent_since or self._is_back(node):
            return {}
        for witness, reachability in tally.opinions[node].items():
            zone = tally.zone_of.get(witness)
            if self._is_lost_too(witness):
                continue
            if node in tally.reports[witness].vanished:
                vouching[witness] = zone
            elif reachability in (*_REACHED, "left") and zone not in unheard:
                return {}
        zones = set(vouching.values())
        spread = len(zones) > 1 and tally.zone_of[node] in zones
        return vouching if spread and len(vouching) >= self._settings.witnesses else {}

    def _is_back(self, node: str) -> bool:
        """Its agent may have a new address, which the witnesses have yet to learn."""
        tally = self._tally
        if not tally.spoke_since_silent(node):
            return False
        return set(tally.reports[node].peers.values()) != {"silent"}

    def _is_lost_too(self, witness: str) -> bool:
        """Its last report is from before its own loss."""
        opinions = self._tally.opinions.get(witness, {})
        silent = sum(reachability == "silent" for reachability in opinions.values())
        return silent > 1 and not self._tally.spoke_since_silent(witness)
