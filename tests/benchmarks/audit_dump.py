"""A cluster of any size, with objects as large as a real API server returns them."""

import json
import random
import textwrap
import uuid

import yaml

ZONES = ("eu-west-1a", "eu-west-1b", "eu-west-1c")
ZONE = "topology.kubernetes.io/zone"
HOST = "kubernetes.io/hostname"
TIME = "2026-03-01T10:00:00Z"
REPLICAS = 15
STYLES = ("plain", "spread", "apart", "stateful")


def metadata(name, namespace=None, **more):
    made = {"creationTimestamp": TIME, "name": name, "resourceVersion": "123456789", "uid": "UID0"}
    return made | ({"namespace": namespace} if namespace else {}) | more


def node():
    labels = {f"cloud.example.com/fact-{n}": "some-value" for n in range(16)}
    size = {"cpu": "15890m", "ephemeral-storage": "95491281146", "memory": "63Gi", "pods": "110"}
    times = {"lastHeartbeatTime": TIME, "lastTransitionTime": TIME}
    conditions = [
        {"type": kind, "status": str(kind == "Ready"), "reason": "KubeletSaysSo", **times}
        for kind in ("MemoryPressure", "DiskPressure", "PIDPressure", "Ready")
    ]
    images = [
        {"names": [f"images.example.com/app-{n}@sha256:{'ab' * 32}", f"app-{n}:v1"], "sizeBytes": n}
        for n in range(50)
    ]
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": metadata("NODE0", labels=labels | {ZONE: "ZONE0", HOST: "NODE0"}),
        "spec": {"providerID": "example:///ZONE0/NODE0"},
        "status": {
            "allocatable": size,
            "capacity": size,
            "conditions": conditions,
            "images": images,
        },
    }


def pod_spec(style):
    probe = {"httpGet": {"path": "/healthz", "port": 8080, "scheme": "HTTP"}, "periodSeconds": 10}
    probe |= {"failureThreshold": 3, "successThreshold": 1, "timeoutSeconds": 1}
    container = {
        "name": "app",
        "image": "images.example.com/team/APP0:v1.2.3",
        "imagePullPolicy": "IfNotPresent",
        "env": [{"name": f"SETTING_{n}", "value": f"value-of-setting-{n}"} for n in range(12)],
        "ports": [{"containerPort": 8080, "name": "http", "protocol": "TCP"}],
        "livenessProbe": probe,
        "readinessProbe": dict(probe),
        "resources": {"limits": {"memory": "4Gi"}, "requests": {"cpu": "CPU0", "memory": "MEM0"}},
        "terminationMessagePath": "/dev/termination-log",
        "terminationMessagePolicy": "File",
        "volumeMounts": [{"mountPath": "/var/run/secrets/token", "name": "access-TAG0"}],
    }
    sources = [
        {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
        {"configMap": {"items": [{"key": "ca.crt", "path": "ca.crt"}], "name": "kube-root-ca.crt"}},
        {"downwardAPI": {"items": [{"fieldRef": {"fieldPath": "metadata.name"}, "path": "name"}]}},
    ]
    toleration = {"effect": "NoExecute", "operator": "Exists", "tolerationSeconds": 300}
    spec = {
        "containers": [container],
        "dnsPolicy": "ClusterFirst",
        "enableServiceLinks": True,
        "restartPolicy": "Always",
        "schedulerName": "default-scheduler",
        "securityContext": {"runAsNonRoot": True},
        "terminationGracePeriodSeconds": 30,
        "tolerations": [
            toleration | {"key": f"node.kubernetes.io/{key}"}
            for key in ("not-ready", "unreachable")
        ],
        "volumes": [{"name": "access-TAG0", "projected": {"defaultMode": 420, "sources": sources}}],
    }
    own = {"labelSelector": {"matchLabels": {"app": "APP0"}}}
    if style == "spread":
        rule = {"maxSkew": 3, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}
        spec["topologySpreadConstraints"] = [own | rule]
    elif style == "apart":
        required = {"requiredDuringSchedulingIgnoredDuringExecution": [own | {"topologyKey": HOST}]}
        spec["affinity"] = {"podAntiAffinity": required}
    elif style == "stateful":
        spec["volumes"].append({"name": "data", "persistentVolumeClaim": {"claimName": "POD0"}})
    return spec


def pod(style):
    owner = {"apiVersion": "apps/v1", "controller": True, "uid": "OWNER0"}
    labels = {"app": "APP0", "team": "SPACE0", "app.kubernetes.io/managed-by": "Helm"}
    if style == "stateful":
        owner |= {"kind": "StatefulSet", "name": "APP0"}
        labels["statefulset.kubernetes.io/pod-name"] = "POD0"
    else:
        owner |= {"kind": "ReplicaSet", "name": "APP0-7d9c5b6f4"}
        labels["pod-template-hash"] = "7d9c5b6f4"
    kinds = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
    running = {
        "containerID": f"containerd://{'cd' * 32}",
        "image": "images.example.com/team/APP0:v1.2.3",
        "imageID": f"images.example.com/team/APP0@sha256:{'ef' * 32}",
        "lastState": {},
        "name": "app",
        "ready": True,
        "restartCount": 0,
        "started": True,
        "state": {"running": {"startedAt": TIME}},
    }
    notes = {"checksum/config": "ab" * 32, "prometheus.io/scrape": "true"}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": metadata(
            "POD0", "SPACE0", labels=labels, annotations=notes, ownerReferences=[owner]
        ),
        "spec": pod_spec(style) | {"nodeName": "NODE0"},
        "status": {
            "conditions": [
                {"lastProbeTime": None, "lastTransitionTime": TIME, "status": "True", "type": kind}
                for kind in kinds
            ],
            "containerStatuses": [running],
            "hostIP": "10.0.0.1",
            "phase": "Running",
            "podIP": "10.1.0.1",
            "podIPs": [{"ip": "10.1.0.1"}],
            "qosClass": "Burstable",
            "startTime": TIME,
        },
    }


def templates():
    """Objects by name, with words in capitals where each copy differs."""

    def made(version, kind, spec):
        meta = metadata("APP0", "SPACE0")
        return {"apiVersion": version, "kind": kind, "metadata": meta, "spec": spec}

    selector = {"selector": {"matchLabels": {"app": "APP0"}}}
    term = {"matchExpressions": [{"key": ZONE, "operator": "In", "values": ["ZONE0"]}]}
    volume = {
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": "10Gi"},
        "claimRef": {"name": "POD0", "namespace": "SPACE0"},
        "csi": {"driver": "disks.example.com", "volumeHandle": "POD0"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
    }
    found = {
        "node": node(),
        "service": made("v1", "Service", {"clusterIP": "None", "selector": {"app": "APP0"}}),
        "budget": made("policy/v1", "PodDisruptionBudget", selector | {"maxUnavailable": 1}),
        "volume": made("v1", "PersistentVolume", volume) | {"metadata": metadata("pv-POD0")},
    }
    for style in STYLES:
        template = {"metadata": {"labels": {"app": "APP0"}}, "spec": pod_spec(style)}
        kind = "StatefulSet" if style == "stateful" else "Deployment"
        found[f"{style} pod"] = pod(style)
        found[style] = made(
            "apps/v1", kind, selector | {"replicas": REPLICAS, "template": template}
        )
    return found


def objects(nodes, pods):
    """Each object as its template's name and its own words. Every tenth workload is stateful."""
    chance = random.Random(1)

    def uid():
        return str(uuid.UUID(int=chance.getrandbits(128)))

    def place(number):
        return {"NODE0": f"node-{number}", "ZONE0": ZONES[number % 3]}

    for number in range(nodes):
        yield "node", place(number) | {"UID0": uid()}
    for number in range(pods // REPLICAS):
        style = "stateful" if number % 10 == 0 else STYLES[number % 3]
        words = {"APP0": f"app-{number}", "SPACE0": f"team-{number % 200}", "OWNER0": uid()}
        words |= {"CPU0": f"{chance.randint(20, 700)}m", "MEM0": f"{chance.randint(64, 2500)}Mi"}
        for name in (style, "service", "budget"):
            yield name, words | {"UID0": uid(), "TAG0": "token", "POD0": "data"}
        for replica in range(REPLICAS):
            own = words | place(chance.randrange(nodes)) | {"POD0": f"app-{number}-{replica}"}
            yield f"{style} pod", own | {"UID0": uid(), "TAG0": f"{chance.getrandbits(20):05x}"}
            if style == "stateful":
                yield "volume", own | {"UID0": uid()}


def texts(nodes, pods, render):
    rendered = {name: render(template) for name, template in templates().items()}
    for name, words in objects(nodes, pods):
        text = rendered[name]
        for word, value in words.items():
            text = text.replace(word, value)
        yield text


def write_json(path, nodes, pods):
    def render(template):
        return textwrap.indent(json.dumps(template, indent=4, sort_keys=True), " " * 8)

    with open(path, "w") as file:
        file.write('{\n    "apiVersion": "v1",\n    "items": [\n')
        for number, text in enumerate(texts(nodes, pods, render)):
            file.write(f",\n{text}" if number else text)
        file.write('\n    ],\n    "kind": "List"\n}\n')


def write_yaml(path, nodes, pods):
    with open(path, "w") as file:
        file.write("apiVersion: v1\nitems:\n")
        file.writelines(texts(nodes, pods, lambda one: yaml.dump([json.loads(json.dumps(one))])))
        file.write("kind: List\n")
