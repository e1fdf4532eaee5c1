"""The versions in the user's active environment, read from metadata alone."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from email.parser import HeaderParser
from importlib import metadata
from pathlib import Path

from harness.errors import BadInput
from harness.inventory import entries
from harness.inventory.merging import merge
from harness.inventory.model import Mention, TextLine, Unusable, VersionList
from harness.inventory.names import pypi_name

_HINT = "Activate an environment, or name a list of versions such as requirements.txt."
# Any Python can run this, and it imports nothing that the working folder could shadow.
_PROBE = """import sys
build = 't' * ('t' in getattr(sys, 'abiflags', ''))
facts = ['%d.%d.%d' % sys.version_info[:3] + build, sys.prefix] + sys.path
sys.stdout.write('\\0%s\\0' % '\\0'.join(facts))
"""


def read_active_environment() -> VersionList:
    python = _active_python()
    try:
        probe = subprocess.run(
            [python, "-c", _PROBE], stdin=subprocess.DEVNULL, capture_output=True, check=True, timeout=30
        )
        _, version, prefix, *search_path, _ = os.fsdecode(probe.stdout).split("\0")
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        raise BadInput(f"Cannot ask {python} where its packages are: it does not run.", _HINT) from error
    interpreter = entries.exact(TextLine(1, version), "python", version)
    packages = _distributions([folder for folder in search_path if folder])
    return merge(f"the environment at {prefix}", [interpreter, *packages, *_conda_libraries(Path(prefix))])


def _active_python() -> str:
    for variable in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        if prefix := os.environ.get(variable):
            if python := shutil.which("python", path=Path(prefix, "bin")):
                return python
            raise BadInput(f"{variable} names {prefix}, which has no Python.", _HINT)
    for folder in os.get_exec_path():
        if not _is_own_tool_environment(Path(folder).parent):
            for name in ("python", "python3"):
                if python := shutil.which(name, path=folder):
                    return python
    raise BadInput("No environment is active, and there is no `python` on PATH.", _HINT)


def _is_own_tool_environment(prefix: Path) -> bool:
    """uvx and pipx give crashmatrix an environment of its own, and may put it first on PATH."""
    prefix = prefix.resolve()
    if prefix != Path(sys.prefix).resolve():
        return False
    in_uv_cache = prefix.parent.name.startswith(("archive-v", "builds-v"))
    return in_uv_cache or any((prefix / name).exists() for name in ("uv-receipt.toml", "pipx_metadata.json"))


def _distributions(search_path: list[str]) -> Iterator[Mention | Unusable]:
    """As with imports, the first folder that has a package wins."""
    found: set[str] = set()
    for folder in search_path:
        earlier = frozenset(found)
        for distribution in metadata.distributions(path=[folder]):
            try:
                headers = distribution.read_text("METADATA") or distribution.read_text("PKG-INFO")
                headers = headers or distribution.read_text("") or ""  # distutils wrote a single file
            except UnicodeError:
                headers = ""
            # Parsing each package's whole description would take most of the run.
            fields = HeaderParser().parsestr(headers.partition("\n\n")[0])
            name, version = fields["Name"], fields["Version"]
            if name and version and pypi_name(name) not in earlier:
                found.add(pypi_name(name))
                yield entries.exact(TextLine(0, f"{name} {version}", folder), name, version)


def _conda_libraries(prefix: Path) -> Iterator[Mention]:
    for record in (prefix / "conda-meta").glob("*-*-*.json"):
        item = entries.conda_package(TextLine(0, record.stem), *record.stem.rsplit("-", 2))
        if isinstance(item, Mention) and item.origin == "conda-only":
            yield item
