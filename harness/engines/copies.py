"""Stands in for mounts on a daemon that cannot see our files: volumes that are filled through its API.

The volumes have no names, so they are removed with their container.
"""

import io
import tarfile
from collections.abc import Sequence

import docker
import docker.types

from harness.engines.engine import Mount
from harness.environments.layers import Layer, tar_layers

# An archive cannot change the mode of a volume's own root, so writable folders lie inside this one.
_WRITABLE_PARENT = "/opt"


def volumes_for(mounts: Sequence[Mount]) -> list[docker.types.Mount]:
    folders = {_WRITABLE_PARENT if mount.writable else mount.folder for mount in mounts}
    return [docker.types.Mount(folder, None) for folder in sorted(folders)]


def copy_in(client: docker.APIClient, container: str, mounts: Sequence[Mount]) -> None:
    """Fills the volumes. Copies belong to root, and so are read-only. Writable folders start empty."""
    for mount in mounts:
        if mount.writable:
            empty = tarfile.TarInfo(mount.folder.removeprefix(f"{_WRITABLE_PARENT}/"))
            empty.type, empty.mode = tarfile.DIRTYPE, 0o777
            client.put_archive(container, _WRITABLE_PARENT, empty.tobuf() + bytes(2 * tarfile.BLOCKSIZE))
        else:
            client.put_archive(container, mount.folder, tar_layers([Layer(mount.source)]))


def copy_out(client: docker.APIClient, container: str, mounts: Sequence[Mount]) -> None:
    """Brings back the plain files that a container left in its writable folders."""
    for mount in (mount for mount in mounts if mount.writable):
        chunks, _ = client.get_archive(container, mount.folder)
        with tarfile.open(fileobj=io.BytesIO(b"".join(chunks))) as archive:
            files = [file.replace(name=file.name.partition("/")[2]) for file in archive if file.isfile()]
            archive.extractall(mount.source, files, filter="data")
