"""The one reader of version lists: requirement files, listings, locks and bug reports."""

from harness.spec.version_lists.model import Unusable, VersionList
from harness.spec.version_lists.reading import read_version_list

__all__ = ["Unusable", "VersionList", "read_version_list"]
