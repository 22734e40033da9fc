"""What `zonewatch gate` reads from the cluster, and the one thing that it writes."""

import getpass
import time
from collections.abc import Sequence

from msgspec.structs import replace

from zonewatch.config.errors import InputError, ZonewatchError
from zonewatch.detectors.events import timestamp
from zonewatch.gate.declaration import INJECTED, LABEL, DeclarationError
from zonewatch.gate.injection import Object, declaration_in, is_gated
from zonewatch.gate.pods import MemberPod
from zonewatch.gate.protocol import Member
from zonewatch.gate.records import Opened, Record, record_body, records_path
from zonewatch.kube.client.api import KubeClient
from zonewatch.kube.client.errors import ApiError
from zonewatch.kube.objects.pods import PODS

_REMEMBERED_WORDS = 10
_WORKLOADS = {"StatefulSet": "statefulsets", "Deployment": "deployments", "DaemonSet": "daemonsets"}


async def read_records(kube: KubeClient, namespace: str) -> list[Record]:
    try:
        return await kube.items(records_path(namespace), Record)
    except ApiError as error:
        if error.status == 404:
            raise ZonewatchError("this cluster has no Quorum resource: install the chart") from None
        raise


def find(records: Sequence[Record], workload: str) -> Record:
    """By `namespace/quorum` or `Kind/namespace/name`, or by as much of the end as is unique."""
    wanted = f"/{workload.lower()}"

    def spellings(record: Record) -> tuple[str, ...]:
        kind, _, rest = record.spec.workload.lower().partition("/")
        return f"/{record.quorum}", f"/{kind}/{rest}", f"/{kind}/{rest.partition('/')[2]}"

    found = [one for one in records if any(name.endswith(wanted) for name in spellings(one))]
    if len(found) == 1:
        return found[0]
    known = ", ".join(one.quorum for one in found or records) or "none"
    problem = "could mean several quorums" if found else "is not among the quorums"
    raise InputError(f"{workload} {problem}: {known}")


def members_to_dismiss(record: Record, pods: Sequence[str]) -> list[Member]:
    """Empty where the quorum only has too few pods left."""
    view = record.spec.view
    if not pods:
        missing = [one for one in record.spec.missing if one.uid not in view.dismissed]
        if missing or len(view.members) < view.floor(record.spec.size):
            return missing
        raise ZonewatchError(
            f"the controller misses no member of {record.quorum}; "
            "if one is dead all the same, name it with --dead POD"
        )
    members = {one.pod: one for one in (*record.spec.missing, *view.members)}
    if unknown := [pod for pod in pods if pod not in members]:
        raise InputError(f"{unknown[0]} is not among the members: {', '.join(members)}")
    return [members[pod] for pod in dict.fromkeys(pods)]


async def dismiss(
    kube: KubeClient, namespace: str, quorum: str, dead: Sequence[Member], reason: str
) -> None:
    word = Opened(await _user(kube), timestamp(time.time()), reason, tuple(one.pod for one in dead))
    uids = {one.uid for one in dead}

    def with_word(record: Record) -> Object | None:
        if word in record.spec.opened:
            return None
        view = record.spec.view
        members = tuple(one for one in view.members if one.uid not in uids)
        nodes = {one.node for one in dead} - {one.node for one in members}
        view = replace(
            view,
            members=members,
            openings={node: seen for node, seen in view.openings.items() if node not in nodes},
            dismissed=view.dismissed | uids,
            established=frozenset(),
        )
        opened = (*record.spec.opened, word)[-_REMEMBERED_WORDS:]
        contents = replace(record.spec, view=view, opened=opened)
        return record_body(quorum, contents, record.metadata.resource_version)

    await kube.update(records_path(namespace, quorum), Record, with_word, replace=True)


async def gated_workloads(kube: KubeClient) -> list[str]:
    """Those that would wait for ever, or fail to start, once zonewatch is gone."""
    found = set()
    pod: MemberPod
    for pod in await kube.items(PODS, MemberPod, labelSelector=LABEL):
        trial = pod.declaration is not None and pod.declaration.trial
        if pod.gated and not (pod.finished or trial):
            found.add(pod.metadata.workload)
    for kind, resource in _WORKLOADS.items():
        async for page in kube.pages(f"/apis/apps/v1/{resource}"):
            found.update(
                f"{kind}/{one['metadata']['namespace']}/{one['metadata']['name']}"
                for one in page
                if _enforces(one["spec"]["template"])
            )
    return sorted(found)


def _enforces(template: Object) -> bool:
    if INJECTED not in (template["metadata"].get("labels") or ()) or not is_gated(template):
        return False
    try:
        declaration = declaration_in(template)
    except DeclarationError:
        return True
    return declaration is None or not declaration.trial


async def _user(kube: KubeClient) -> str:
    try:
        review = await kube.create("/apis/authentication.k8s.io/v1/selfsubjectreviews", {})
    except ApiError:
        return getpass.getuser()
    return str(review["status"]["userInfo"]["username"])
