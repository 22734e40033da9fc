"""A baseline: the `kubernetes` package's own watch of Leases, which only counts."""

import sys

from kubernetes import client, config, watch

config.load_kube_config(sys.argv[1])
leases = client.CoordinationV1Api().list_lease_for_all_namespaces
version = leases(limit=1).metadata.resource_version
for count, _ in enumerate(watch.Watch().stream(leases, resource_version=version)):
    if count % 100 == 0:
        print("counted", count, flush=True)
