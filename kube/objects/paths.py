"""The API paths that more than one component uses."""

API_VERSION = "zonewatch.io/v1alpha1"
"""Of zonewatch's own resources."""
ZONE_HEALTHS = f"/apis/{API_VERSION}/zonehealths"
NODE_LEASES_PATH = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"
MUTATING_WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"


def config_maps(namespace: str) -> str:
    return f"/api/v1/namespaces/{namespace}/configmaps"


def secrets(namespace: str) -> str:
    return f"/api/v1/namespaces/{namespace}/secrets"
