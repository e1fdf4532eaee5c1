"""Folders laid over one another: into a prefix of hard links, or into one tar stream. The first file wins."""

import os
import stat
import tarfile
from collections.abc import Callable, Iterable, Iterator, Mapping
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


_Contents = Callable[
    [Layer], Iterable[tuple[str, bool]]
]  # a layer's paths, parents first, and which are folders


def _on_disk(layer: Layer) -> Iterator[tuple[str, bool]]:
    start = len(str(layer.source)) + 1
    return ((child.path[start:], child.is_dir(follow_symlinks=False)) for child in walk(layer.source))


def _members(
    layers: Iterable[Layer], contents: _Contents = _on_disk
) -> Iterator[tuple[str, Layer, str | None]]:
    """Each place in the tree once, parents first, with its layer and its path in that. None is a folder."""
    taken_by_folder = {"": True}
    for layer in layers:
        parts = PurePosixPath(layer.target).parts
        above = (("/".join(parts[: depth + 1]), None) for depth in range(len(parts)))
        start = "".join(f"{part}/" for part in parts)
        own = ((start + path, None if is_folder else path) for path, is_folder in contents(layer))
        for place, path in chain(above, own):
            # Nothing is written through a link, which could lead out of the tree.
            if place not in taken_by_folder and taken_by_folder.get(place.rpartition("/")[0]):
                taken_by_folder[place] = path is None
                yield place, layer, path


def link_layers(
    layers: Iterable[Layer], root: Path, contents: _Contents = _on_disk
) -> list[tuple[str, Layer, str]]:
    """Links the layers' files into `root`. Gives each new file's place, its layer, and its path in that."""
    root.mkdir(exist_ok=True)
    linked = []
    for place, layer, path in _members(layers, contents):
        try:
            if path is None:
                os.mkdir(f"{root}/{place}")
                os.chmod(f"{root}/{place}", 0o755)
            else:
                os.link(f"{layer.source}/{path}", f"{root}/{place}", follow_symlinks=False)
                linked.append((place, layer, path))
        except FileExistsError:
            continue
    return linked


def link_recorded(layers: Mapping[Layer, Manifest], root: Path) -> Manifest:
    """Links exactly the files of the layers' manifests, and gives their records by place.

    A file that has gone from a layer since it was checked raises FileNotFoundError.
    """

    def recorded(layer: Layer) -> Iterator[tuple[str, bool]]:
        return ((path, stat.S_ISDIR(record.mode)) for path, record in layers[layer].items())

    return {place: layers[layer][path] for place, layer, path in link_layers(layers, root, recorded)}


def tar_layers(layers: Iterable[Layer]) -> Iterator[bytes]:
    """Large chunks of a tar archive. A layer is not read until the one before it has been sent."""
    pending = bytearray()
    for place, layer, path in _members(layers):
        header = _header(place, path and f"{layer.source}/{path}")
        pending += header.tobuf(tarfile.GNU_FORMAT)
        if header.size:
            with open(f"{layer.source}/{path}", "rb", buffering=0) as file:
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


def _header(place: str, file: str | None) -> tarfile.TarInfo:
    header = tarfile.TarInfo(place)
    if file is None:
        header.type, header.mode = tarfile.DIRTYPE, 0o755
    elif stat.S_ISLNK((status := os.lstat(file)).st_mode):
        header.type, header.mode, header.linkname = tarfile.SYMTYPE, 0o777, os.readlink(file)
    else:
        header.size, header.mtime = status.st_size, int(status.st_mtime)
        header.mode = 0o755 if status.st_mode & stat.S_IXUSR else 0o644
    return header
