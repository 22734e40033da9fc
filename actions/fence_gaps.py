"""The losses that can never be fenced in this cluster, for `doctor`."""

from collections.abc import Iterator

from zonewatch.actions.fence import MAY_RESUME, cloud_is_trusted, etcd_of
from zonewatch.config.actions import FenceSettings
from zonewatch.detectors.picture import Picture
from zonewatch.gate.declaration import majority

Gap = tuple[str, str]
"""What cannot be fenced and why, and what would change that."""


def fence_gaps(picture: Picture, settings: FenceSettings) -> Iterator[Gap]:
    if settings.powers_off:
        yield from _power_off_gaps(picture, settings)
        return
    views = picture.nodes.values()
    if doubted := [view for view in views if not cloud_is_trusted(view.node, settings)]:
        yield (
            f"{len(doubted)} of {len(views)} nodes can never be fenced, such as {doubted[0].name}:"
            " the cloud's shutdown taint is the only proof that is set up",
            f"set actions.fence.http or agent. The taint does not count because {MAY_RESUME}",
        )


def _power_off_gaps(picture: Picture, settings: FenceSettings) -> Iterator[Gap]:
    zones = {name: zone.nodes for name, zone in sorted(picture.zones.items()) if zone.nodes}
    if len(zones) < 3:
        lone = "".join(
            f", and neither can {node}, which is a whole zone"
            for nodes in zones.values()
            if len(nodes) == 1
            for node in nodes
        )
        yield (
            f"the loss of a zone can never be fenced{lone}: the leader must hear agents in most"
            f" zones, and the cluster has {len(zones)}",
            "spread the nodes over three zones",
        )
    etcd = etcd_of(picture, settings)
    if 0 < etcd.size < 3:
        yield (
            f"{' and '.join(sorted(etcd.serving))} can never be fenced: etcd has none to spare",
            "run three members of etcd",
        )
        return
    for name, nodes in zones.items():
        left = sum(node not in nodes for node in etcd.serving)
        if etcd.size and len(zones) >= 3 and left < majority(etcd.size):
            yield (
                f"the loss of zone {name} can never be fenced: etcd keeps only {left} of"
                f" {etcd.size} members without it",
                "keep fewer than half of etcd's members in any one zone",
            )
