"""Adds the gate to a pod, or to a pod template. The webhook and `inject` share it."""

from copy import deepcopy
from typing import Any

from zonewatch.gate import declaration as declared
from zonewatch.gate.declaration import Declaration, DeclarationError
from zonewatch.kube.objects.well_known import EVICTABLE_VOLUMES

Object = dict[str, Any]

DIRECTORY = "/zonewatch-gate"
WRAPPER = f"{DIRECTORY}/zonewatch-gate"
WRAPPER_IN_IMAGE = "/usr/local/bin/zonewatch-gate"
_DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"
_PROXIES = {
    *("istio-proxy", "linkerd-proxy", "kuma-sidecar", "consul-dataplane", "envoy-sidecar"),
    *("envoy", "nginx-mesh-sidecar", "daprd"),
}
"""The containers that service meshes add to a pod."""
_NEVER = 2**31 - 1
_NOBODY = 65532
_FIELDS = {
    "ZONEWATCH_GATE_HOST": "status.hostIP",
    "ZONEWATCH_GATE_POD_IP": "status.podIP",
    "ZONEWATCH_GATE_NAMESPACE": "metadata.namespace",
    "ZONEWATCH_GATE_UID": "metadata.uid",
}


def template_of(workload: Object) -> Object | None:
    """The pod, or the pod template, in an object of any kind."""
    if workload.get("kind") == "Pod":
        return workload
    for path in (("spec", "template"), ("spec", "jobTemplate", "spec", "template")):
        found: Any = workload
        for key in path:
            found = found.get(key) if isinstance(found, dict) else None
        if isinstance(found, dict):
            return found
    return None


def declaration_in(pod: Object) -> Declaration | None:
    metadata = pod.get("metadata") or {}
    return declared.declaration_of(metadata.get("labels"), metadata.get("annotations"))


def is_gated(pod: Object) -> bool:
    init_containers = (pod.get("spec") or {}).get("initContainers") or ()
    return declared.has_gate(container.get("name") for container in init_containers)


def with_gate(original: Object, image: str, agent_port: int) -> Object:
    """A copy with the gate, or the original if it wants none or has one."""
    declaration = declaration_in(original)
    if declaration is None or is_gated(original):
        return original
    pod = deepcopy(original)
    metadata, spec = pod["metadata"], pod["spec"]
    if (spec.get("os") or {}).get("name") == "windows":
        raise DeclarationError(declared.LABEL, "the gate runs only on Linux")
    container = _member_container(pod, declaration)
    mount = {"name": declared.INIT_CONTAINER, "mountPath": DIRECTORY}

    container["command"] = [
        *_wrapper_call(declaration, container, agent_port),
        *_command(container, declaration),
    ]
    container["startupProbe"] = _startup_probe(container, spec)
    for name, path in _FIELDS.items():
        _append(container, "env", {"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}})
    _append(container, "volumeMounts", mount)
    _append(spec, "volumes", {"name": declared.INIT_CONTAINER, "emptyDir": {}})
    _append(spec, "initContainers", _installer(image, container, spec, dict(mount)))

    metadata["labels"][declared.INJECTED] = "v2"
    # Otherwise a drain would take the emptyDir for data, and never empty the node.
    evictable = metadata["annotations"].get(EVICTABLE_VOLUMES)
    volumes = [evictable, declared.INIT_CONTAINER]
    metadata["annotations"][EVICTABLE_VOLUMES] = ",".join(filter(None, volumes))
    return pod


def _append(parent: Object, key: str, item: Object) -> None:
    parent[key] = [*(parent.get(key) or ()), item]


def _member_container(pod: Object, declaration: Declaration) -> Object:
    containers: dict[str, Object] = {one["name"]: one for one in pod["spec"]["containers"]}
    own = {name: one for name, one in containers.items() if name not in _PROXIES} or containers
    if declaration.container in containers:
        return containers[declaration.container]
    if declaration.container is None:
        if (default := _default_container(pod)) in own:
            return own[default]
        serving = [one for one in own.values() if _declares(one, declaration.port)]
        if len(candidates := serving or list(own.values())) == 1:
            return candidates[0]
    problem = (
        f"{declaration.container!r} is no container" if declaration.container else "is missing"
    )
    raise DeclarationError(declared.CONTAINER, f"{problem}; name one of {', '.join(own)}")


def _default_container(pod: Object) -> str:
    """Istio names the first container as the default, which says nothing of the member."""
    spec, named = pod["spec"], str(pod["metadata"]["annotations"].get(_DEFAULT_CONTAINER))
    names = [one["name"] for one in (*spec["containers"], *(spec.get("initContainers") or ()))]
    first = next((name for name in names if name not in _PROXIES), None)
    return "" if "istio-proxy" in names and named == first else named


def _declares(container: Object, port: int | str | None) -> bool:
    ports = container.get("ports") or ()
    return bool(port) and any(port in (one["containerPort"], one.get("name")) for one in ports)


def _command(container: Object, declaration: Declaration) -> list[str]:
    if command := container.get("command") or declaration.command:
        return list(command)
    raise DeclarationError(
        declared.COMMAND,
        f"is missing, and container {container['name']} has no command; give its image's "
        'ENTRYPOINT (and CMD, if the container has no args) as a JSON list, such as ["/app"]',
    )


def _port_number(port: int | str, container: Object) -> int | None:
    if isinstance(port, int):
        return port
    ports = container.get("ports") or ()
    return next((one["containerPort"] for one in ports if one.get("name") == port), None)


def _wrapper_call(declaration: Declaration, container: Object, agent_port: int) -> list[str]:
    call = [WRAPPER, "run", f"--quorum={declaration.name}", f"--agent-port={agent_port}"]
    if declaration.port is not None:
        if (port := _port_number(declaration.port, container)) is None:
            problem = f"container {container['name']} has no port named {declaration.port!r}"
            raise DeclarationError(declared.PORT, problem)
        call.append(f"--port={port}")
    if declaration.exit_codes:
        call.append(f"--exit-codes={','.join(map(str, declaration.exit_codes))}")
    if declaration.stable_for is not None:
        call.append(f"--stable-for={declaration.stable_for:.3f}s")
    if declaration.trial:
        call.append("--trial")
    if declaration.start_without_agent:
        call.append("--start-without-agent")
    return [*call, "--"]


def _startup_probe(container: Object, spec: Object) -> Object:
    """One that never gives up, so that no probe kills a waiting gate. See wrapper/started.go."""
    call = [WRAPPER, "started"]
    if delay := (container.get("livenessProbe") or {}).get("initialDelaySeconds"):
        call.append(f"--delay={delay}s")
    own: Object = container.get("startupProbe") or {}
    if "grpc" in own:
        return own | {"failureThreshold": _NEVER}
    timeout = own.get("timeoutSeconds") or 1
    period = own.get("periodSeconds") or (10 if own else 1)
    first = own.get("initialDelaySeconds") or 0
    if own:
        limit = first + period * (own.get("failureThreshold") or 3)
        pods_grace = spec.get("terminationGracePeriodSeconds", 30)
        grace = own.get("terminationGracePeriodSeconds", pods_grace)
        call += [f"--limit={limit}s", f"--grace={grace}s", f"--timeout={timeout}s"]
        call += _probe_arguments(own, container)
    return {
        "exec": {"command": call},
        "initialDelaySeconds": first,
        "periodSeconds": period,
        "timeoutSeconds": timeout + 4,
        "failureThreshold": _NEVER,
    }


def _probe_arguments(probe: Object, container: Object) -> list[str]:
    if "exec" in probe:
        return ["--", *probe["exec"]["command"]]
    target = probe.get("httpGet") or probe["tcpSocket"]
    arguments = [f"--port={_port_number(target['port'], container) or target['port']}"]
    if target.get("host"):
        arguments.append(f"--host={target['host']}")
    if "httpGet" in probe:
        arguments.append(f"--scheme={target.get('scheme', 'HTTP').lower()}")
        arguments.append(f"--path={target.get('path', '/')}")
        headers = target.get("httpHeaders") or ()
        arguments += [f"--header={header['name']}: {header['value']}" for header in headers]
    return arguments


def _installer(image: str, container: Object, spec: Object, mount: Object) -> Object:
    security: Object = {
        "runAsNonRoot": True,
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    if (spec.get("securityContext") or {}).get("runAsUser") == 0:
        security["runAsUser"] = _NOBODY
    # The member's own amounts change neither the pod's QoS class nor its share of a quota.
    resources = {
        kind: {name: amounts[name] for name in amounts if name in ("cpu", "memory")}
        for kind, amounts in (container.get("resources") or {}).items()
        if kind in ("requests", "limits") and amounts
    }
    return {
        "name": declared.INIT_CONTAINER,
        "image": image,
        "imagePullPolicy": "IfNotPresent",
        "command": [WRAPPER_IN_IMAGE, "install", DIRECTORY],
        "resources": resources,
        "securityContext": security,
        "volumeMounts": [mount],
    }
