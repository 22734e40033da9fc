"""A seeded model of a cluster, driving the real detector, mesh, actions, outbox and gate."""
