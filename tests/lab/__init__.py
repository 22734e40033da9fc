"""A real three-zone Kubernetes cluster in network namespaces. See docs/lab.md."""
