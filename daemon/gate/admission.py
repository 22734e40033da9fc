"""The admission webhook: it adds the gate, and any hold, to the new pods of declared quorums."""

import base64
from collections.abc import Callable, Mapping
from copy import deepcopy

import msgspec

from zonewatch.config.errors import InputError
from zonewatch.config.settings import Settings
from zonewatch.daemon.core.view import ClusterView
from zonewatch.gate.declaration import DeclarationError
from zonewatch.gate.injection import Object, declaration_in, template_of, with_gate
from zonewatch.gate.pods import HELD_FROM
from zonewatch.gate.records import Record, record_name, records_path
from zonewatch.kube.client.api import KubeClient
from zonewatch.kube.client.informer import Informer
from zonewatch.kube.objects.well_known import LEGACY_ZONE

ZoneLabels = Mapping[str, tuple[str, str]]
"""By zone: the label that its nodes carry, and its value."""
PATH = "/v1/admit"
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def with_hold(original: Object, zones: ZoneLabels) -> Object:
    owners = original["metadata"].get("ownerReferences") or ()
    pinned = original["spec"].get("nodeName") or any(one["kind"] == "DaemonSet" for one in owners)
    if not zones or pinned:
        return original
    pod = deepcopy(original)
    required = pod["spec"]
    for key in ("affinity", "nodeAffinity", _REQUIRED):
        required = required.setdefault(key, {})
    # Terms are alternatives, so each of them must exclude the zones.
    required["nodeSelectorTerms"] = required.get("nodeSelectorTerms") or [{}]
    for term in required["nodeSelectorTerms"]:
        expressions = term.setdefault("matchExpressions", [])
        for label, value in zones.values():
            if (avoid := {"key": label, "operator": "NotIn", "values": [value]}) not in expressions:
                expressions.append(avoid)
    pod["metadata"]["annotations"][HELD_FROM] = ",".join(sorted(zones))
    return pod


def review(request: Object, image: str, port: int, held: Callable[[str], ZoneLabels]) -> Object:
    """The response to an AdmissionReview's request."""
    allowed = {"uid": request["uid"], "allowed": True}
    subject = request["object"]
    template = template_of(subject)
    # What was let in once must stay editable, if only to be scaled down or deleted.
    if template is None or template == template_of(request.get("oldObject") or {}):
        return allowed
    try:
        declaration = declaration_in(template)
        pod = with_gate(template, image, port)
    except DeclarationError as error:
        return allowed | {"allowed": False, "status": {"code": 422, "message": str(error)}}
    if declaration is None or template is not subject:
        return allowed
    pod = with_hold(pod, held(f"{request['namespace']}/{declaration.name}"))
    changes = {"/spec": pod["spec"]}
    changes |= {f"/metadata/{key}": pod["metadata"][key] for key in ("labels", "annotations")}
    patch = [{"op": "add", "path": path, "value": value} for path, value in changes.items()]
    encoded = base64.b64encode(msgspec.json.encode(patch)).decode()
    return allowed | {"patchType": "JSONPatch", "patch": encoded}


class GateAdmission:
    def __init__(self, settings: Settings, kube: KubeClient, cluster: ClusterView) -> None:
        if not settings.gate.image:
            raise InputError("gate.image must name the zonewatch image, for admission to inject")
        self._settings = settings
        self._cluster = cluster
        self._namespace = settings.kubernetes.namespace
        self._records = Informer(kube, records_path(self._namespace), Record)

    async def run(self) -> None:
        await self._records.run()

    async def admit(self, request: Object) -> Object:
        await self._records.synced.wait()
        gate = self._settings.gate
        return review(request, gate.image, gate.port, self._held)

    def _held(self, quorum: str) -> ZoneLabels:
        record = self._records.objects.get((self._namespace, record_name(quorum)))
        labels = (
            {hold.zone: self._label_of(hold.zone) for hold in record.spec.holds} if record else {}
        )
        held = {zone: label for zone, label in labels.items() if label}
        # Zones of two regions can share a label's value.
        if held and all(
            self._label_of(one) in held.values() for one in self._cluster.picture.zones
        ):
            return {}
        return held

    def _label_of(self, zone: str) -> tuple[str, str] | None:
        picture = self._cluster.picture
        for name in picture.zones[zone].nodes if zone in picture.zones else ():
            labels = picture.nodes[name].node.metadata.labels or {}
            for key in (self._settings.detection.zone_label, LEGACY_ZONE):
                if labels.get(key):
                    return key, labels[key]
        return None
