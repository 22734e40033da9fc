"""Tells zone partitions, lost nodes and maintenance apart in Kubernetes."""

__version__ = "0.1.0"
