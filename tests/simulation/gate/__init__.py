"""A seeded simulation of the gate: the real rule, in a world of cuts, restarts and rollouts."""
