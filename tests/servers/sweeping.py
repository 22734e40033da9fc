"""Empties a shared control plane between tests, without a controller manager's help."""

from tests.servers.api_client import Refused

ADMISSION = "/apis/admissionregistration.k8s.io/v1"
CLUSTER_WIDE = [
    f"{ADMISSION}/mutatingwebhookconfigurations",
    f"{ADMISSION}/validatingwebhookconfigurations",
    f"{ADMISSION}/validatingadmissionpolicybindings",
    f"{ADMISSION}/validatingadmissionpolicies",
    "/api/v1/nodes",
    "/api/v1/persistentvolumes",
    "/apis/storage.k8s.io/v1/volumeattachments",
    "/apis/storage.k8s.io/v1/storageclasses",
]
NAMESPACED = {
    "/apis/apps/v1": ["deployments", "replicasets", "statefulsets", "daemonsets"],
    "/apis/batch/v1": ["jobs"],
    "/apis/policy/v1": ["poddisruptionbudgets"],
    "/apis/coordination.k8s.io/v1": ["leases"],
    "/apis/discovery.k8s.io/v1": ["endpointslices"],
    "/api/v1": ["pods", "events", "configmaps", "secrets", "services", "persistentvolumeclaims"],
}
AT_ONCE = {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}


def sweep(api):
    """Namespaces, service accounts, roles and CRDs stay; so does what the API server keeps."""
    for path in CLUSTER_WIDE:
        api.delete(path, AT_ONCE)
    for prefix, resources in NAMESPACED.items():
        for resource in resources:
            _delete_all(api, prefix, resource)
    for definition in api.items("/apis/apiextensions.k8s.io/v1/customresourcedefinitions"):
        spec = definition["spec"]
        prefix = f"/apis/{spec['group']}/{spec['versions'][0]['name']}"
        try:
            _delete_all(api, prefix, spec["names"]["plural"])
        except Refused as error:
            if error.status != 404:
                raise


def _delete_all(api, prefix, resource):
    for item in api.items(f"{prefix}/{resource}"):
        metadata = item["metadata"]
        if _belongs_to_the_api_server(metadata):
            continue
        scope = f"/namespaces/{metadata['namespace']}" if "namespace" in metadata else ""
        path = f"{prefix}{scope}/{resource}/{metadata['name']}"
        if metadata.get("finalizers"):
            api.patch(path, {"metadata": {"finalizers": None}})
        api.delete(path, AT_ONCE)


def _belongs_to_the_api_server(metadata):
    name, namespace = metadata["name"], metadata.get("namespace")
    if namespace == "kube-system":
        return "apiserver" in name
    return (namespace, name) == ("default", "kubernetes")
