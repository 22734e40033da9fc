"""Manifests of a three-member StatefulSet whose volumes hold each member in its zone."""

ZONE_LABEL = "topology.kubernetes.io/zone"
STORAGE = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}


def voters(name, zones, image="idle", budget=True):
    """`zones` has one letter a member."""
    own = {"app": name}
    container = {"name": "voter", "image": image, "resources": {"requests": {"cpu": "10m"}}}
    pod = {"containers": [container], "terminationGracePeriodSeconds": 1}
    claim = STORAGE | {"resources": {"requests": {"storage": "1Mi"}}}
    spec = {
        "replicas": len(zones),
        "podManagementPolicy": "Parallel",
        "selector": {"matchLabels": own},
        "template": {"metadata": {"labels": own}, "spec": pod},
        "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}],
    }
    made = []
    for number, zone in enumerate(zones):
        volume, claimed = f"{name}-{number}", f"data-{name}-{number}"
        term = {"matchExpressions": [{"key": ZONE_LABEL, "operator": "In", "values": [zone]}]}
        # No container mounts it, so the path is never touched.
        source = {"hostPath": {"path": "/nonexistent"}, "capacity": {"storage": "1Mi"}}
        source["claimRef"] = {"namespace": "default", "name": claimed}
        source["nodeAffinity"] = {"required": {"nodeSelectorTerms": [term]}}
        made.append(_object("v1", "PersistentVolume", volume, STORAGE | source))
        made.append(_object("v1", "PersistentVolumeClaim", claimed, claim | {"volumeName": volume}))
    if budget:
        rule = {"maxUnavailable": 1, "selector": {"matchLabels": own}}
        made.append(_object("policy/v1", "PodDisruptionBudget", name, rule))
    return [*made, _object("apps/v1", "StatefulSet", name, spec)]


def _object(version, kind, name, spec):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}
