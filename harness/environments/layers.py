"""Folders laid over one another: into a prefix of hard links, or into one tar stream. The first file wins."""

import os
import stat
import tarfile
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from harness.environments.cache.manifests import Manifest, walk

_CHUNK = 1 << 20


class Layer(NamedTuple):
    source: Path
    target: str = ""  # relative to the tree's root

    def under(self, folder: str) -> "Layer":
        return Layer(self.source, str(PurePosixPath(folder.lstrip("/"), self.target)))


def _members(layers: Iterable[Layer]) -> Iterator[tuple[str, Layer, os.DirEntry[str] | None]]:
    """Each place in the tree once, parents first, with its file. None is a folder above a layer."""
    is_folder: dict[str, bool] = {"": True, ".": True}
    for layer in layers:
        parts = PurePosixPath(layer.target).parts
        leading = (("/".join(parts[: depth + 1]), None) for depth in range(len(parts)))
        start = len(str(layer.source)) + 1
        own = (("/".join([*parts, child.path[start:]]), child) for child in walk(layer.source))
        for place, child in chain(leading, own):
            # Nothing is written through a link, which could lead out of the tree.
            if place not in is_folder and is_folder.get(place.rpartition("/")[0]):
                is_folder[place] = child is None or child.is_dir(follow_symlinks=False)
                yield place, layer, child


def link_layers(layers: Iterable[Layer], root: Path) -> list[tuple[str, Layer, str]]:
    """Links the layers' files into `root`. Gives each new file's place, its layer, and its path in that."""
    root.mkdir(exist_ok=True)
    linked = []
    for place, layer, child in _members(layers):
        try:
            if child is None or child.is_dir(follow_symlinks=False):
                os.mkdir(f"{root}/{place}")
                os.chmod(f"{root}/{place}", 0o755)
            else:
                os.link(child.path, f"{root}/{place}", follow_symlinks=False)
                linked.append((place, layer, child.path[len(str(layer.source)) + 1 :]))
        except FileExistsError:
            continue
    return linked


def link_recorded(layers: Mapping[Layer, Manifest], root: Path) -> Manifest:
    """Like `link_layers`, for layers whose files' records are known. Gives those of the linked files."""
    linked = link_layers(layers, root)
    return {place: record for place, layer, path in linked if (record := layers[layer].get(path))}


def tar_layers(layers: Iterable[Layer]) -> Iterator[bytes]:
    """Large chunks of a tar archive. A layer is not read until the one before it has been sent."""
    pending = bytearray()
    for name, _, child in _members(layers):
        header = _header(name, child)
        pending += header.tobuf(tarfile.GNU_FORMAT)
        if child is not None and header.size:
            with open(child.path, "rb", buffering=0) as file:
                while chunk := file.read(min(header.size, _CHUNK)):
                    if pending or len(chunk) < _CHUNK:
                        pending += chunk
                    else:
                        yield chunk
                    if len(pending) >= _CHUNK:
                        yield bytes(pending)
                        pending.clear()
            pending += bytes(-header.size % tarfile.BLOCKSIZE)
    yield bytes(pending) + bytes(2 * tarfile.BLOCKSIZE)


def _header(name: str, child: os.DirEntry[str] | None) -> tarfile.TarInfo:
    header = tarfile.TarInfo(name)
    if child is None or child.is_dir(follow_symlinks=False):
        header.type, header.mode = tarfile.DIRTYPE, 0o755
    elif child.is_symlink():
        header.type, header.mode, header.linkname = tarfile.SYMTYPE, 0o777, os.readlink(child.path)
    else:
        status = child.stat()
        header.size, header.mtime = status.st_size, int(status.st_mtime)
        header.mode = 0o755 if status.st_mode & stat.S_IXUSR else 0o644
    return header


def size_of(layers: Iterable[Layer]) -> int:
    children = (child for *_, child in _members(layers) if child and child.is_file(follow_symlinks=False))
    return sum(child.stat().st_size for child in children)
