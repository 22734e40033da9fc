"""Settings and their schema."""
