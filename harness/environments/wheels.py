"""Unpacking a wheel and reading its metadata. Unlike today's installers, it accepts what pip once did.

`installer` only writes the scripts: its own unpacking takes more than twice the processor time.
"""

import os
import re
import stat
import struct
import zipfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import Distribution
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import cast

from isal import igzip_lib
from isal.isal_zlib import crc32
from packaging.requirements import InvalidRequirement, Requirement

from harness.environments.cache.manifests import FILE_TIME, FileRecord, Manifest, open_mode
from harness.environments.cache.shared_files import SharedFiles, content_key
from harness.errors import Broken
from harness.spec.model import PREFIX

_CHUNK = 1 << 20
_LARGE = 8 * _CHUNK
_SCRIPTS = "root/bin"
_DATA_FOLDERS = {
    "purelib": "site",
    "platlib": "site",
    "scripts": _SCRIPTS,
    "data": "root",
    "headers": "root/include",
}
# isal's stubs declare its error as an instance.
_DAMAGED = (zipfile.BadZipFile, cast(type[Exception], igzip_lib.IsalError), struct.error, ValueError)
_PYTHON = f"{PREFIX}/bin/python"


def unpack_wheel(wheel: Path, target: Path, shared: SharedFiles | None = None) -> Manifest:
    """Fills `target`/site for site-packages and `target`/root for the prefix. Gives the files' records.

    A file that `shared` has from another wheel is linked instead of being written.
    """
    try:
        with zipfile.ZipFile(wheel) as archive, wheel.open("rb") as raw:
            members = {_place(item.filename): item for item in archive.infolist() if not item.is_dir()}
            for folder in {"site", _SCRIPTS, *map(os.path.dirname, members)}:
                (target / folder).mkdir(parents=True, exist_ok=True)

            def extract(place: str) -> FileRecord:
                member, path = members[place], f"{target}/{place}"
                # Scripts are rewritten below.
                is_shared = shared is not None and not place.startswith(_SCRIPTS)
                record = _record(member, place, _stored(raw.fileno(), member) if is_shared else None)
                if not (shared and is_shared and shared.link(record, path)):
                    _write(record, _inflated(archive, raw.fileno(), member), path)
                return record

            # Threads help with large files only; with small ones they contend for the interpreter.
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                largest_first = sorted(members, key=lambda place: -members[place].file_size)
                large = {p: pool.submit(extract, p) for p in largest_first if members[p].file_size > _LARGE}
                records = {place: extract(place) for place in members if place not in large}
                records |= {place: job.result() for place, job in large.items()}
    except _DAMAGED as error:
        raise Broken(f"{wheel.name} is not a valid wheel: {error}") from error
    _write_scripts(distribution_in(target, wheel.name), target / _SCRIPTS)
    return {place: record for place, record in records.items() if os.path.dirname(place) != _SCRIPTS}


def _place(member: str) -> str:
    parts = [part for part in member.split("/") if part not in ("", ".")]
    if member.startswith("/") or ".." in parts:
        raise ValueError(f"{member} leaves its folder")
    if len(parts) > 2 and parts[0].endswith(".data") and parts[1] in _DATA_FOLDERS:
        return "/".join([_DATA_FOLDERS[parts[1]], *parts[2:]])
    return "/".join(["site", *parts])


def _stored(descriptor: int, member: zipfile.ZipInfo) -> Iterator[bytes]:
    """A member's data as it lies in the archive."""
    # It follows a header of 30 bytes, which ends with the lengths of two more fields.
    lengths = struct.unpack("<HH", os.pread(descriptor, 4, member.header_offset + 26))
    start = member.header_offset + 30 + sum(lengths)
    end = start + member.compress_size
    for offset in range(start, end, _CHUNK):
        yield os.pread(descriptor, min(_CHUNK, end - offset), offset)


def _inflated(archive: zipfile.ZipFile, descriptor: int, member: zipfile.ZipInfo) -> Iterator[bytes]:
    """A member's content. ISA-L inflates about three times as fast as the zlib that zipfile uses."""
    if member.compress_type != zipfile.ZIP_DEFLATED:
        with archive.open(member) as source:
            yield from iter(lambda: source.read(_CHUNK), b"")
        return
    inflater = igzip_lib.IgzipDecompressor()
    for chunk in _stored(descriptor, member):
        yield inflater.decompress(chunk, 4 * _CHUNK)
        while not inflater.eof and (more := inflater.decompress(b"", 4 * _CHUNK)):
            yield more


def _record(member: zipfile.ZipInfo, place: str, stored: Iterator[bytes] | None) -> FileRecord:
    """Its key comes of the compressed data, so that a file that is shared need not be inflated."""
    mode = open_mode(stat.S_IFREG | (stat.S_IXUSR if member.external_attr >> 16 & 0o111 else 0))
    # The place counts: the loader takes two names of one file for one library, and bytecode names its path.
    about = repr((place, mode, member.compress_type)).encode()
    key = content_key(chain([about], stored)) if stored else ""
    return FileRecord(mode, member.file_size, FILE_TIME, member.CRC, key)


def _write(record: FileRecord, chunks: Iterator[bytes], path: str) -> None:
    size = checksum = 0
    with open(path, "xb") as file:
        for chunk in chunks:
            size += file.write(chunk)
            checksum = crc32(chunk, checksum)
    if (size, checksum) != (record.size, record.checksum):
        raise ValueError(f"{os.path.basename(path)} is damaged")
    os.chmod(path, record.mode)
    os.utime(path, ns=(record.time, record.time))


def _write_scripts(distribution: Distribution, folder: Path) -> None:
    from installer.scripts import Script
    from installer.utils import fix_shebang

    scripts = {}
    for path in filter(Path.is_file, folder.iterdir()):
        with path.open("rb") as file, fix_shebang(file, _PYTHON) as fixed:
            scripts[path.name] = fixed.read()
    for entry in distribution.entry_points.select(group="console_scripts"):
        module, _, function = (part.strip() for part in entry.value.partition("[")[0].partition(":"))
        name, content = Script(entry.name, module, function, "console").generate(_PYTHON, "posix")
        scripts[PurePosixPath(name).name] = content
    for name, content in scripts.items():
        (folder / name).write_bytes(content)
        (folder / name).chmod(0o755)


def distribution_in(unpacked: Path, filename: str) -> Distribution:
    for metadata in (unpacked / "site").glob("*.dist-info/METADATA"):
        return Distribution.at(metadata.parent)
    raise Broken(f"{filename} is not a valid wheel: it has no METADATA.")


def requirements_of(distribution: Distribution) -> list[Requirement]:
    """Its dependencies, with the version spellings that PEP 440 has since outlawed made legal."""
    requirements = []
    for line in distribution.requires or []:
        wanted, separator, marker = line.partition(";")
        wanted = re.sub(r"([<>]=?|~=)\s*([\d.]+?)\.?\*", r"\1\2", wanted)
        numbers_only = re.sub(r"([<>=~!]=?\s*\d+(?:\.\d+)*)[^,)\s]*", r"\1", wanted)
        name_only = re.split(r"[\s(<>=!~]", wanted.strip())[0]
        for candidate in (wanted, numbers_only, name_only):
            try:
                requirements.append(Requirement(candidate + separator + marker))
                break
            except InvalidRequirement:
                continue
        else:
            raise Broken(f"{distribution.name} {distribution.version} has an unreadable dependency: {line}")
    return requirements
