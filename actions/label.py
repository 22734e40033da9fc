"""The `label` action: shows a node's state to selectors and to people."""

from collections.abc import Iterator
from dataclasses import dataclass

from zonewatch.actions.claims import STATE
from zonewatch.actions.wishes import Action, Mark, Wish
from zonewatch.config.actions import ActionSettings, LabelSettings
from zonewatch.detectors.picture import Picture


@dataclass
class LabelAction:
    settings: LabelSettings
    name = "label"

    def wishes(self, picture: Picture, now: float) -> Iterator[Wish]:
        if "partitioned" in self.settings.states:
            for zone in picture.zones.values():
                if zone.state == "partitioned":
                    yield Wish.about("zone", zone, Mark.label(STATE, zone.state))
        if on_their_own := set(self.settings.states) - {"partitioned"}:
            for node in picture.nodes.values():
                if node.state in on_their_own:
                    yield Wish.about("node", node, Mark.label(STATE, node.state))


def create(settings: ActionSettings) -> Action:
    return LabelAction(settings.label)
