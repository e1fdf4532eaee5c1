"""Shortens a reproducer while it keeps the same crash."""

from harness.triage.reduction.reducing import Reduction, reduce_trial

__all__ = ["Reduction", "reduce_trial"]
