"""The known crashes, digested from measured results, and what they say about a list of versions."""
