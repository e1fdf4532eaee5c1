"""Writing files so that a reader never sees half of one, and naming contents by their hash."""

import hashlib
import os
import threading
from collections.abc import Mapping
from pathlib import Path

import msgspec


def write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}-{threading.get_ident()}")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def digest_of(*values: object) -> str:
    """A SHA-256 that depends only on the values, whatever the order of their mappings."""
    return hashlib.sha256(msgspec.json.encode(values, order="deterministic")).hexdigest()


def json_by_lines(fields: Mapping[str, object]) -> bytes:
    """A JSON object with one list item a line, which keeps the diffs of committed files readable."""

    def field(name: str, value: object) -> bytes:
        if isinstance(value, tuple | list) and value:
            return b'"%b": [\n%b\n]' % (name.encode(), b",\n".join(map(msgspec.json.encode, value)))
        return b'"%b": %b' % (name.encode(), msgspec.json.encode(value))

    return b"{%b}\n" % b",\n".join(field(name, value) for name, value in fields.items())
