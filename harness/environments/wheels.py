"""Unpacking a wheel and reading its metadata. Unlike today's installers, it accepts what pip once did."""

import os
import re
import struct
import zipfile
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import Distribution
from pathlib import Path, PurePosixPath
from typing import cast

from isal import igzip_lib
from packaging.requirements import InvalidRequirement, Requirement

from harness.errors import Broken
from harness.spec.model import PREFIX

# Bytecode records its source's time, so every copy of a file needs the same one.
_FILE_TIME = 946684800
_CHUNK = 1 << 20
_LARGE = 8 * _CHUNK
_DATA_FOLDERS = {
    "purelib": "site",
    "platlib": "site",
    "scripts": "root/bin",
    "data": "root",
    "headers": "root/include",
}
# isal's stubs declare its error as an instance.
_DAMAGED = (zipfile.BadZipFile, cast(type[Exception], igzip_lib.IsalError), struct.error, ValueError)
_SHEBANG = f"#!{PREFIX}/bin/python\n"


def unpack_wheel(wheel: Path, target: Path) -> None:
    """Fills `target`/site for site-packages, and `target`/root for the prefix."""
    try:
        with zipfile.ZipFile(wheel) as archive, wheel.open("rb") as raw:
            members = {
                _place(member.filename): member for member in archive.infolist() if not member.is_dir()
            }
            for folder in {"site", "root/bin", *(os.path.dirname(place) for place in members)}:
                (target / folder).mkdir(parents=True, exist_ok=True)

            def extract(place: str) -> None:
                _extract(archive, raw.fileno(), members[place], f"{target}/{place}")

            # Threads help with large files only; with small ones they contend for the interpreter.
            largest_first = sorted(members, key=lambda place: -members[place].file_size)
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                large = pool.map(
                    extract, [place for place in largest_first if members[place].file_size > _LARGE]
                )
                for place in largest_first:
                    if members[place].file_size <= _LARGE:
                        extract(place)
                list(large)
    except _DAMAGED as error:
        raise Broken(f"{wheel.name} is not a valid wheel: {error}") from error
    _write_scripts(distribution_in(target, wheel.name), target / "root" / "bin")


def _place(member: str) -> str:
    path = PurePosixPath(member)
    if path.is_absolute() or ".." in path.parts:
        raise ValueError(f"{member} leaves its folder")
    if len(path.parts) > 2 and path.parts[0].endswith(".data") and path.parts[1] in _DATA_FOLDERS:
        return "/".join([_DATA_FOLDERS[path.parts[1]], *path.parts[2:]])
    return f"site/{path}"


def _extract(archive: zipfile.ZipFile, descriptor: int, member: zipfile.ZipInfo, path: str) -> None:
    with open(path, "wb") as file:
        if member.compress_type == zipfile.ZIP_DEFLATED:
            # ISA-L inflates about three times as fast as zlib. The archive's SHA-256 stands in for the CRC.
            lengths = struct.unpack("<HH", os.pread(descriptor, 4, member.header_offset + 26))
            start = member.header_offset + 30 + sum(lengths)
            end = start + member.compress_size
            inflater = igzip_lib.IgzipDecompressor()
            for offset in range(start, end, _CHUNK):
                file.write(
                    inflater.decompress(os.pread(descriptor, min(_CHUNK, end - offset), offset), 4 * _CHUNK)
                )
                while not inflater.eof and (more := inflater.decompress(b"", 4 * _CHUNK)):
                    file.write(more)
        else:
            with archive.open(member) as source:
                file.writelines(iter(lambda: source.read(_CHUNK), b""))
        if file.tell() != member.file_size:
            raise ValueError(f"{member.filename} is cut short")
    if member.external_attr >> 16 & 0o111:
        os.chmod(path, 0o755)
    os.utime(path, (_FILE_TIME, _FILE_TIME))


def _write_scripts(distribution: Distribution, folder: Path) -> None:
    for script in folder.iterdir():
        if script.is_file():
            script.write_bytes(re.sub(rb"\A#!python\S*\r?\n", _SHEBANG.encode(), script.read_bytes()))
            script.chmod(0o755)
    for entry in distribution.entry_points.select(group="console_scripts"):
        module, _, function = (part.strip() for part in entry.value.partition("[")[0].partition(":"))
        script = folder / PurePosixPath(entry.name).name
        script.write_text(
            f"{_SHEBANG}import sys\nfrom {module} import {function.split('.')[0]}\nsys.exit({function}())\n"
        )
        script.chmod(0o755)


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
