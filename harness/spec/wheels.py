"""Reads an entry of `wheels`."""

import posixpath
import re
from pathlib import Path
from urllib.parse import unquote, urldefrag, urlsplit

from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import InvalidVersion

from harness.errors import BadInput
from harness.spec.folders import project_path
from harness.spec.model import DirectWheel
from harness.spec.shapes import Given
from harness.spec.values import parse_address, parse_sha256
from harness.text import quoted


def direct_wheel(given: Given, root: Path, required: bool) -> DirectWheel:
    """A local file may be missing unless it is `required`. Its environment is then unavailable."""
    url, sha256 = given.values.get("url"), given.values.get("sha256")
    if not url:
        raise given.node.mistake("this wheel has no url", "Add its address, or its path in the project.")
    node = given.place("url")
    if re.match(r"[A-Za-z][A-Za-z+]*:", url):
        return node.blame(_remote, url, sha256)
    path = node.blame(project_path, url, root, required)
    node.blame(_check_file_name, path)
    return DirectWheel(path, sha256)


def _remote(address: str, sha256: str | None) -> DirectWheel:
    # Links copied from an index page carry the hash as a fragment.
    url, fragment = urldefrag(parse_address(address))
    _check_file_name(unquote(urlsplit(url).path))
    linked = parse_sha256(fragment) if fragment.startswith("sha256=") else None
    if sha256 and linked and sha256 != linked:
        raise BadInput("the hash in the address differs from `sha256`", "Keep the right one.")
    return DirectWheel(url, sha256 or linked)


def _check_file_name(path: str) -> None:
    name = posixpath.basename(path)
    try:
        parse_wheel_filename(name)
    except (InvalidWheelFilename, InvalidVersion):
        raise BadInput(
            f"{quoted(name)} is not the name of a wheel",
            "Keep the name that it was built with, as in demo-1.0-py3-none-any.whl.",
        ) from None
