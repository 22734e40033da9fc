apiVersion: v2
name: zonewatch
description: Tells zone partitions, lost nodes and maintenance apart in Kubernetes, and acts on them.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
