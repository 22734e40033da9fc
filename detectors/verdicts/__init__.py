"""From evidence to states: one module a scope."""
