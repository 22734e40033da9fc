"""The controllers' side of the gate: the arbiter, the hold and the admission webhook."""
