"""Makes the summary of a pod, and shares what replicas have in common."""

from typing import Any

import msgspec

from zonewatch.analysis.workloads.pods import DEFAULT_SCHEDULER, Needs, PodSummary, Requests
from zonewatch.gate.declaration import has_gate
from zonewatch.kube.objects.meta import OwnedMeta, is_ready
from zonewatch.kube.objects.pods import ContainerStatus, Pod, PodSpec, Resources
from zonewatch.kube.objects.quantities import Quantities, thousandths
from zonewatch.kube.objects.scheduling import Affinity
from zonewatch.kube.objects.well_known import MIRROR_POD

_HOOKS = {"helm.sh/hook", "argocd.argoproj.io/hook"}
_NOTHING: dict[str, str] = {}
_NO_AFFINITY = Affinity()
_BAD_IF_TRUE = ("DisruptionTarget",)


class PodMaker:
    def __init__(self) -> None:
        self._needs: dict[bytes, Needs] = {}
        self._shared: dict[Any, Any] = {}
        self._encode = msgspec.json.Encoder().encode

    def make(self, pod: Pod) -> PodSummary:
        """Raises ValueError for a request that is no quantity."""
        meta, spec, status = pod.metadata, pod.spec, pod.status
        annotations = meta.annotations or _NOTHING
        notes = {key: annotations[key] for key in annotations if "zonewatch.io/" in key.lower()}
        conditions, volumes = status.conditions or (), spec.volumes or ()
        containers = (*(status.init_container_statuses or ()), *(status.container_statuses or ()))
        share = self._share
        return PodSummary(
            name=meta.name,
            namespace=share(meta.namespace or "default"),
            uid=meta.uid,
            labels=self._share_map(meta.labels),
            notes=self._share_map(notes),
            owner=share(("Node", spec.node_name) if MIRROR_POD in annotations else owner_of(meta)),
            node=share(spec.node_name or None),
            needs=self._needs_of(spec),
            claims=tuple(
                [v.persistent_volume_claim.claim_name for v in volumes if v.persistent_volume_claim]
            ),
            scratch=pod.has_empty_dir,
            gated=has_gate([container.name for container in spec.init_containers or ()]),
            hook=not _HOOKS.isdisjoint(annotations),
            phase=share(status.phase),
            status_reason=": ".join(filter(None, (status.reason, status.message))),
            ready=is_ready(conditions),
            conditions=tuple(
                [one for one in conditions if one.status != "True" or one.type in _BAD_IF_TRUE]
            ),
            troubled=tuple(filter(_is_troubled, containers)),
            deleted_at=meta.deletion_timestamp,
            grace=meta.deletion_grace_period_seconds or 0,
            finalizers=tuple(meta.finalizers or ()),
        )

    def _share(self, value: Any) -> Any:
        return self._shared.setdefault(value, value)

    def _share_map(self, mapping: dict[str, str] | None) -> dict[str, str]:
        if not mapping:
            return _NOTHING
        key = self._encode(mapping)
        if (shared := self._shared.get(key)) is None:
            shared = self._shared[key] = {k: self._share(v) for k, v in mapping.items()}
        return shared

    def _needs_of(self, spec: PodSpec) -> Needs:
        affinity = spec.affinity or _NO_AFFINITY
        sizes = (spec.containers, spec.init_containers, spec.resources, spec.overhead)
        rules = (spec.node_selector, affinity, spec.tolerations, spec.topology_spread_constraints)
        key = self._encode((sizes, rules, spec.scheduler_name, spec.scheduling_gates))
        if (needs := self._needs.get(key)) is None:
            needs = self._needs[key] = Needs(
                requests=self._share(_requests(spec)),
                unrequested=tuple(
                    container.name
                    for container in spec.containers or ()
                    if not {"cpu", "memory"}
                    & {*_asked(container.resources), *_asked(spec.resources)}
                ),
                node_selector=self._share_map(spec.node_selector),
                affinity=affinity,
                tolerations=self._share(tuple(spec.tolerations or ())),
                spread=tuple(spec.topology_spread_constraints or ()),
                scheduler=self._share(spec.scheduler_name or DEFAULT_SCHEDULER),
                held=bool(spec.scheduling_gates),
            )
        return needs


def owner_of(meta: OwnedMeta) -> tuple[str, str] | None:
    usual = ("ReplicaSet", "StatefulSet", "DaemonSet")
    owner = meta.owner or next(
        (one for one in meta.owner_references or () if one.kind in usual), None
    )
    return (owner.kind, owner.name) if owner else None


def _is_troubled(status: ContainerStatus) -> bool:
    state = status.state
    failed = state and (state.waiting or (state.terminated and state.terminated.exit_code))
    return bool(failed or status.restart_count)


def _asked(resources: Resources | None) -> dict[str, int]:
    """A limit without a request is also the request."""
    given: Quantities = (resources.limits or {}) | (resources.requests or {}) if resources else {}
    return {name: thousandths(amount) for name, amount in given.items()}


def _requests(spec: PodSpec) -> Requests:
    """The scheduler's sum: containers and sidecars, or the largest init container if larger."""
    total: dict[str, int] = {"pods": 1000}
    peak: dict[str, int] = {}
    for container in spec.init_containers or ():
        for name, amount in _asked(container.resources).items():
            peak[name] = max(peak.get(name, 0), total.get(name, 0) + amount)
            if container.restart_policy == "Always":
                total[name] = total.get(name, 0) + amount
    for container in spec.containers or ():
        for name, amount in _asked(container.resources).items():
            total[name] = total.get(name, 0) + amount
    total |= {name: max(amount, total.get(name, 0)) for name, amount in peak.items()}
    total |= _asked(Resources(requests=spec.resources.requests) if spec.resources else None)
    for name, overhead in (spec.overhead or {}).items():
        total[name] = total.get(name, 0) + thousandths(overhead)
    return tuple(sorted((name, amount) for name, amount in total.items() if amount))
