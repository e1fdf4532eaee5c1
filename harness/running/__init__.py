"""Measuring cells: preparing environments, scheduling attempts and keeping the journal."""
