"""An inventory from a live cluster."""

from collections.abc import Callable, Collection, Mapping

from zonewatch.analysis.workloads.inventory import Inventory
from zonewatch.common.tasks import run_together
from zonewatch.kube.client.api import KubeClient
from zonewatch.kube.client.errors import ApiError
from zonewatch.kube.objects.kinds import TYPES
from zonewatch.kube.objects.paths import NODE_LEASES_PATH

NODE_EVENTS = {"Event": "involvedObject.kind=Node"}
_PAGE = 1000


async def read_cluster(
    kube: KubeClient,
    kinds: Collection[str],
    on_read: Callable[[int], None] | None = None,
    field_selectors: Mapping[str, str] = NODE_EVENTS,
    into: Inventory | None = None,
) -> Inventory:
    """A kind that we may not list goes to `unread`, except Nodes: nothing can be said without."""
    inventory = into or Inventory()

    async def read(group: str, kind: str) -> None:
        prefix = f"/apis/{group}/v1" if group else "/api/v1"
        path = NODE_LEASES_PATH if kind == "Lease" else f"{prefix}/{kind.lower()}s"
        query = {"limit": _PAGE, "fieldSelector": field_selectors.get(kind)}
        try:
            async for page in kube.pages(path, TYPES[group, kind], **query):
                inventory.counts[kind] += 0
                for item in page:
                    inventory.add(kind, item)
                if on_read:
                    on_read(len(page))
        except ApiError as error:
            if error.status != 403 or kind == "Node":
                raise
            inventory.unread[kind] = error.message.partition(":")[0]

    await run_together(*(read(group, kind) for group, kind in TYPES if kind in kinds))
    return inventory
