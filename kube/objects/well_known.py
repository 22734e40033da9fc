"""The keys of labels, taints and annotations that Kubernetes itself defines."""

ZONE = "topology.kubernetes.io/zone"
LEGACY_ZONE = "failure-domain.beta.kubernetes.io/zone"
REGION = "topology.kubernetes.io/region"
LEGACY_REGION = "failure-domain.beta.kubernetes.io/region"
HOSTNAME = "kubernetes.io/hostname"
EXCLUDE_DISRUPTION = "node.kubernetes.io/exclude-disruption"
EXCLUDE_BALANCERS = "node.kubernetes.io/exclude-from-external-load-balancers"
API_SERVER_IDENTITY = "apiserver.kubernetes.io/identity"
CONTROL_PLANE_ROLES = frozenset(
    {"node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"}
)
APP_NAME = "app.kubernetes.io/name"
APP_INSTANCE = "app.kubernetes.io/instance"
APP_COMPONENT = "app.kubernetes.io/component"
STATEFUL_SET_POD = "statefulset.kubernetes.io/pod-name"

UNREACHABLE_TAINT = "node.kubernetes.io/unreachable"
NOT_READY_TAINT = "node.kubernetes.io/not-ready"
UNSCHEDULABLE_TAINT = "node.kubernetes.io/unschedulable"
OUT_OF_SERVICE_TAINT = "node.kubernetes.io/out-of-service"
CLOUD_SHUTDOWN_TAINT = "node.cloudprovider.kubernetes.io/shutdown"
POWERED_OFF_TAINTS = (OUT_OF_SERVICE_TAINT, CLOUD_SHUTDOWN_TAINT)

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
EVICTABLE_VOLUMES = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
MIRROR_POD = "kubernetes.io/config.mirror"
