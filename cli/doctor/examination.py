"""Runs all checks, and holds those that belong to no one feature."""

import asyncio
from collections import Counter
from typing import Any

from zonewatch.cli.doctor.actions import checks as check_actions
from zonewatch.cli.doctor.agents import checks as check_agents
from zonewatch.cli.doctor.gate import checks as check_gate
from zonewatch.cli.doctor.shift import checks as check_shift
from zonewatch.cli.doctor.webhook import checks as check_webhook
from zonewatch.cli.doctor.webhooksinks import checks as check_webhooksinks
from zonewatch.cli.install import Install
from zonewatch.common.checks import Check
from zonewatch.config.settings import Settings
from zonewatch.daemon.rbac import all_permissions
from zonewatch.detectors.snapshot import evaluate_nodes
from zonewatch.detectors.zoning import in_fault_domains
from zonewatch.kube.client import leases
from zonewatch.kube.client.api import KubeClient
from zonewatch.kube.client.errors import ApiError
from zonewatch.kube.objects.leases import Lease
from zonewatch.kube.objects.nodes import NODES, Node
from zonewatch.kube.objects.rbac import Permission
from zonewatch.sinks.checks import check_sinks


async def examine(
    kube: KubeClient, settings: Settings, install: Install | None, test_alert: bool
) -> list[Check]:
    try:
        version = (await kube.get("/version"))["gitVersion"]
    except ApiError as error:
        return [Check(False, "API", str(error), "check --kubeconfig, --context and the network")]
    checks = [Check(True, "API", f"Kubernetes {version} at {kube.server}")]
    settings = install.settings if install else settings
    examinations = [
        ("permissions", _permissions(kube, settings, install.account if install else None)),
        ("zones", _zones(kube, settings)),
        ("leader", _leader(kube, settings)),
        ("sinks", _sinks(settings, install is not None, test_alert)),
        ("actions", check_actions(settings, kube)),
        ("shift", check_shift(settings, kube, version)),
        ("agents", check_agents(settings, kube)),
        ("gate", check_gate(settings, kube)),
        ("webhook", check_webhook(settings, kube)),
        ("webhooksinks", check_webhooksinks(settings, kube)),
    ]
    for subject, examination in examinations:
        try:
            checks += await examination
        except ApiError as error:
            checks.append(Check(False, subject, f"not checked: {error}", "run with more rights"))
    return checks


async def _permissions(kube: KubeClient, settings: Settings, account: str | None) -> list[Check]:
    async def allowed(need: Permission, verb: str, name: str) -> bool:
        namespace = settings.kubernetes.namespace if need.namespaced else need.namespace
        return await kube.allowed(verb, need.resource, need.group, namespace, name, user=account)

    asked = [
        (need, verb, name)
        for need in all_permissions(settings)
        for verb in need.verbs
        for name in need.names or [""]
    ]
    answers = await asyncio.gather(*(allowed(*question) for question in asked))
    who = account or "these credentials"
    missing = [
        Check(
            False,
            "permissions",
            f"{who} cannot {verb} {'.'.join(filter(None, [need.resource, need.group]))},"
            f" needed for {need.why}",
            f"grant it in a {'Role' if need.namespaced else 'ClusterRole'}: {{apiGroups:"
            f' ["{need.group}"], resources: [{need.resource}], verbs: [{verb}]}}',
        )
        for (need, verb, _), answer in zip(asked, answers, strict=True)
        if not answer
    ]
    return missing or [Check(True, "permissions", f"{who}: all {len(asked)} are granted")]


async def _zones(kube: KubeClient, settings: Settings) -> list[Check]:
    nodes = await kube.items(NODES, Node)
    picture = evaluate_nodes(nodes, settings.detection)
    sizes = Counter(view.zone for view in picture.nodes.values() if view.zone is not None)
    unlabelled = sorted(name for name, view in picture.nodes.items() if view.zone is None)
    label = settings.detection.zone_label
    listed = ", ".join(f"{zone} ({size})" for zone, size in sorted(sizes.items())) or "none"
    checks = [Check(True, "zones", f"zones and their nodes: {listed}")]
    if len(sizes) < 2:
        message = f"zones: {listed}; a partition can only be told by hearing another zone"
        checks = [Check(False, "zones", message, "set detection.zone-label to the label in use")]
    if unlabelled:
        message = f"{len(unlabelled)} nodes have no zone, such as {', '.join(unlabelled[:3])}"
        fix = f"kubectl label node {unlabelled[0]} {label}=ZONE"
        if unlabelled[0] in in_fault_domains(nodes, label):
            fix = "replace its node pool with one that is created with availability zones"
        checks.append(Check(False, "zones", message, fix))
    return checks


async def _leader(kube: KubeClient, settings: Settings) -> list[Check]:
    if not settings.ha.enabled:
        return []
    namespace = settings.kubernetes.namespace

    async def spec() -> Any:
        found = await kube.items(leases.collection(namespace), Lease)
        return next((one.spec for one in found if one.metadata.name == leases.LEADER), None)

    # A change is the only proof: the leader's clock and ours need not agree.
    first = await spec()
    for _ in range(int(settings.ha.lease_duration * 2)):
        await asyncio.sleep(0.5)
        if (latest := await spec()) and latest != first and latest.holder_identity:
            return [Check(True, "leader", f"{latest.holder_identity} renews the Lease")]
    fix = f"kubectl -n {namespace} logs deployment/zonewatch"
    return [Check(False, "leader", "no replica renews the leader's Lease", fix)]


async def _sinks(settings: Settings, elsewhere: bool, test_alert: bool) -> list[Check]:
    if elsewhere:
        where = f"kubectl -n {settings.kubernetes.namespace} exec deployment/zonewatch --"
        if test_alert:
            fix = f"{where} zonewatch doctor --test-alert"
            return [Check(False, "sinks", "a test alert must come from a replica", fix)]
        return [Check(True, "sinks", f"not checked from outside; run `{where} zonewatch doctor`")]
    results = await check_sinks(settings.sinks, settings.cluster if test_alert else None)
    if test_alert and not results:
        fix = "set slackUrl or a sink under `sinks`; for a WebhookSink, use `zonewatch sink test`"
        return [Check(False, "sinks", "the settings name no sink for the test alert", fix)]
    return [
        Check(False, f"sink {name}", problem, "check its address and credentials under `sinks`")
        if problem
        else Check(True, f"sink {name}", "took the test alert" if test_alert else "reachable")
        for name, problem in results
    ]
