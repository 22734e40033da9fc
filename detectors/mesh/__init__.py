"""What agents say about each other, and what it adds up to."""
