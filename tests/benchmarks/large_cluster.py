"""Thousands of Nodes of realistic size on a real API server, renewing their Leases."""

import asyncio
import hashlib
import ssl
import threading
import time

import aiohttp
import msgspec

from tests.servers.kubelets import CAPACITY, LEASES, NODES, ZONE_LABEL, timestamp

PERIOD = 10.0


def realistic_node(name, zone):
    """About 12 kB as JSON, most of it the list of images, as on a node that has run for a while."""
    labels = {ZONE_LABEL: zone, "kubernetes.io/hostname": name, "kubernetes.io/os": "linux"}
    labels |= {f"example.com/pool-attribute-{number}": "general-purpose" for number in range(14)}
    times = {"lastHeartbeatTime": timestamp(), "lastTransitionTime": timestamp()}
    kinds = {"MemoryPressure": False, "DiskPressure": False, "PIDPressure": False, "Ready": True}
    conditions = [
        {
            "type": kind,
            "status": str(holds),
            "reason": f"Kubelet{kind}",
            "message": "as it should be",
        }
        | times
        for kind, holds in kinds.items()
    ]
    images = [
        {
            "names": [
                f"{image}@sha256:{hashlib.sha256(image.encode()).hexdigest()}",
                f"{image}:1.2.3",
            ]
        }
        | {"sizeBytes": 123456789}
        for image in (f"registry.example.com/team/service-{number}" for number in range(45))
    ]
    status = {"capacity": CAPACITY, "conditions": conditions, "images": images}
    status["addresses"] = [{"type": "Hostname", "address": name}]
    return {"metadata": {"name": name, "labels": labels}, "status": status}


class LargeCluster:
    """`renewals` counts those that the API server has taken."""

    def __init__(self, control_plane, size):
        self._control_plane = control_plane
        self.names = [f"node-{number:05}" for number in range(size)]
        self.renewals = 0
        self._versions = {}
        self._created = threading.Event()
        self._stopping = False
        self._thread = threading.Thread(target=lambda: asyncio.run(self._run()), daemon=True)
        self.renewing = threading.Event()

    def __enter__(self):
        self._thread.start()
        while not self._created.wait(1):
            assert self._thread.is_alive(), "the Nodes could not be created"
        return self

    def __exit__(self, *_):
        self._stopping = True
        self._thread.join()

    async def _run(self):
        plane = self._control_plane
        async with aiohttp.ClientSession(
            plane.url,
            connector=aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=plane.ca_file)),
            headers={"Authorization": f"Bearer {plane.admin_token}"},
            raise_for_status=True,
        ) as self._session:
            await asyncio.gather(*(self._create(lane) for lane in range(10)))
            self._created.set()
            while not (self.renewing.is_set() or self._stopping):
                await asyncio.sleep(0.05)
            await asyncio.gather(*(self._keep_renewing(lane, 50) for lane in range(50)))

    async def _create(self, lane):
        for number in range(lane, len(self.names), 10):
            name = self.names[number]
            async with self._session.post(
                NODES, json=realistic_node(name, "abc"[number % 3])
            ) as made:
                await made.read()
            await self._write_lease("POST", LEASES, name)

    async def _keep_renewing(self, lane, lanes):
        names = self.names[lane::lanes]
        due = time.monotonic() + lane / lanes * PERIOD / len(names)
        while True:
            for name in names:
                if self._stopping:
                    return
                await asyncio.sleep(due - time.monotonic())
                await self._write_lease("PUT", f"{LEASES}/{name}", name)
                self.renewals += 1
                due = max(due + PERIOD / len(names), time.monotonic() - 1)

    async def _write_lease(self, method, path, name):
        spec = {"holderIdentity": name, "leaseDurationSeconds": 40}
        lease = {
            "metadata": {"name": name, **self._versions.get(name, {})},
            "spec": spec | {"renewTime": timestamp("microseconds")},
        }
        async with self._session.request(method, path, json=lease) as answer:
            stored = msgspec.json.decode(await answer.read())["metadata"]
        self._versions[name] = {key: stored[key] for key in ("uid", "resourceVersion")}
