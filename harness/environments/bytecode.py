"""Compiling each source file once for all the environments that have it at the same path.

A prefix gets bytecode for exactly the modules that its import check loaded, whatever the cache holds: the
presence of bytecode changes what Python allocates, and so can move a crash.
"""

import os
import shutil
import stat
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from isal.isal_zlib import crc32

from harness.environments.cache.manifests import FILE_TIME, FileRecord, Manifest, has_content, seal
from harness.environments.cache.shared_files import SharedFiles, content_key
from harness.environments.import_check import Compiled
from harness.environments.locks import CondaPackage
from harness.files import digest_of

_MODE = stat.S_IFREG | 0o644
_WAITING = ".bytecode"  # in the prefix, only while it is checked
_TURNS = threading.Semaphore(os.cpu_count() or 1)


class SharedSource(NamedTuple):
    """A source file whose bytecode may be shared."""

    path: str  # in the prefix
    record: FileRecord
    bytecode_key: str


@contextmanager
def _turn() -> Iterator[None]:
    """Lets one check run on each core, so that the next can use its bytecode and need not compile it too."""
    has_turn = _TURNS.acquire(timeout=20)  # an import that hangs must not hold up the others for long
    try:
        yield
    finally:
        if has_turn:
            _TURNS.release()


@_turn()
def compile_imports(
    shared: SharedFiles,
    sources: Mapping[str, SharedSource],
    root: Path,
    target: Path,
    check: Callable[[Mapping[str, str]], Compiled],
) -> Manifest:
    """Runs the import check on the prefix `root`, and puts the bytecode that it used or made in `target`."""
    (waiting := root / _WAITING).mkdir()
    waiting.chmod(0o755)
    known = _link_known(shared, sources, waiting)
    compiled = check({path: f"{_WAITING}/{record.key}" for path, record in known.items()})
    for folder in {"", *map(os.path.dirname, (*compiled.reused, *compiled.new))}:
        (target / folder).mkdir(parents=True, exist_ok=True)
    records = {path: known[path] for path in compiled.reused}
    for path, record in records.items():
        os.rename(f"{waiting}/{record.key}", f"{target}/{path}")
    shutil.rmtree(waiting)
    for path, content in compiled.new.items():
        source = None if path in compiled.private else sources.get(path)
        # What was compiled from a damaged file must not outlive the repair of that file.
        key = source.bytecode_key if source and has_content(f"{root}/{source.path}", source.record) else ""
        records[path] = _write(content, target / path, key)
    shared.add(target, records)
    return seal(target, records)


def shared_sources(
    files: Manifest, python: CondaPackage, variables: Mapping[str, str]
) -> dict[str, SharedSource]:
    """Those of a prefix's source files that are themselves shared, by the path of their bytecode."""
    settings = {name: value for name, value in variables.items() if name.startswith("PYTHON")}
    compiler = digest_of(python.sha256, settings).encode()
    tag = "".join(python.version.split(".")[:2])
    sources = {}
    for path, record in files.items():
        if record.key and path.endswith(".py"):
            folder, _, name = path.rpartition("/")
            place = f"{folder}/__pycache__/{name.removesuffix('.py')}.cpython-{tag}.pyc"
            sources[place] = SharedSource(path, record, content_key([compiler, record.key.encode()]))
    return sources


def _link_known(shared: SharedFiles, sources: Mapping[str, SharedSource], folder: Path) -> Manifest:
    """Links all that has been compiled before into `folder`, under its key. Gives the records by path."""
    records = {}
    for place, (_, _, key) in sources.items():
        if found := shared.status(key):
            record = FileRecord(_MODE, found.st_size, found.st_mtime_ns, found.st_mtime_ns - FILE_TIME, key)
            if shared.link(record, f"{folder}/{key}"):
                records[place] = record
    return records


def _write(content: bytes, target: Path, key: str) -> FileRecord:
    # Its checksum cannot be derived from its key, so it is kept in its time, which Python never looks at.
    checksum = crc32(content)
    record = FileRecord(_MODE, len(content), FILE_TIME + checksum, checksum, key)
    target.write_bytes(content)
    os.chmod(target, _MODE)
    os.utime(target, ns=(record.time, record.time))
    return record
