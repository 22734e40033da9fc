"""The outbox, and one module a destination."""
