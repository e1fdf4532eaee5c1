"""Pure functions from what was observed to what it means."""
