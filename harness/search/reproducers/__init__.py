"""What a user hands in, read as files to copy, a command to run and packages to install."""

from harness.search.reproducers.model import Kind, Reproducer
from harness.search.reproducers.reading import read_reproducer

__all__ = ["Kind", "Reproducer", "read_reproducer"]
