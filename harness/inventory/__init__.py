"""The one reader of version lists: requirement files, listings, locks and bug reports."""

from harness.inventory.model import Unusable, VersionList
from harness.inventory.reading import read_version_list

__all__ = ["Unusable", "VersionList", "read_version_list"]
