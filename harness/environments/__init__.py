"""From an environment's description to its lock, and from the lock to files."""
