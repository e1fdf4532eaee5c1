"""What is built: the files of a source archive, a working tree or a commit, held in memory."""

import hashlib
import io
import os
import re
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from datetime import UTC, date, datetime
from functools import cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from msgspec import Struct

from harness.environments.building.git import SUBMODULE, Repository, open_repository
from harness.environments.cache.store import Store
from harness.environments.tracked_files import GitRules, tracked_files
from harness.errors import BadInput
from harness.files import digest_of
from harness.progress import size_text
from harness.spec.model import GIB

PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
_ARCHIVES = (".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".tar", ".zip")
NATIVE_SUFFIXES = (
    *(".c", ".cc", ".cpp", ".cxx", ".h", ".hpp", ".inc", ".src"),
    *(".pyx", ".pxd", ".pxi", ".rs", ".f", ".f90"),
)
_LARGEST = 2 * GIB
# What builds leave in a tree. Where git is not told to ignore it, it would still be stale.
_LEFT_OVER = re.compile(
    r"^build/(lib|temp|bdist)\b|^dist/.*\.(whl|gz)$|^\.[tn]ox/|\.egg-info/|\.(cpython-[\w-]+|abi3)\.so$"
)
_RESULTS = ("results.json", "index.html")  # a folder with both is one that crashmatrix wrote
_ASIDE = re.compile(
    r"(^|/)(docs?|tests?|testing_data|examples?|benchmarks?|bench|news|\.github|\.ci|\.circleci)/"
    r"|\.(md|rst)$|(^|/)(changes|changelog|news|authors|readme|license)[^/.]*(\.txt)?$|^\.(?!gitmodules)[^/]*$",
    re.IGNORECASE,
)


class SourceFile(NamedTuple):
    content: bytes  # of a symbolic link, its target
    mode: int = stat.S_IFREG | 0o644
    time: int = 0  # only archives give it: their generated files must stay newer than what they came from


class Source(Struct, frozen=True, kw_only=True):
    label: str  # what a person calls it
    digest: str  # of an archive, its SHA-256
    files: dict[str, SourceFile]
    day: date
    folder: str = ""  # the project's, where it is not at the top
    tag: str | None = None  # the last release's, for builds that take their version from git
    absent: tuple[str, ...] = ()  # files and submodules that the repository does not hold

    def text(self, name: str) -> str:
        """One of the project's files, or nothing if it has none of that name."""
        file = self.files.get(str(PurePosixPath(self.folder, name)))
        return file.content.decode("utf-8-sig", errors="replace") if file else ""

    def write_tar(self, path: Path) -> None:
        with tarfile.open(path, "w", format=tarfile.GNU_FORMAT) as archive:
            for name, file in self.files.items():
                member = tarfile.TarInfo(name)
                member.mode, member.mtime = 0o755 if file.mode & stat.S_IXUSR else 0o644, file.time
                if stat.S_ISLNK(file.mode):
                    member.type, member.linkname = tarfile.SYMTYPE, os.fsdecode(file.content)
                else:
                    member.size = len(file.content)
                archive.addfile(member, io.BytesIO(file.content))


def is_source(spec: str) -> bool:
    """Whether a SPEC is the path of a project's folder or of a source archive. A bare word is a package."""
    is_path = spec in (".", "..") or ("/" in spec and not re.search(r"://|[@;]\s", spec))
    return spec.endswith(_ARCHIVES) or (is_path and not spec.endswith(".whl"))


def is_aside(path: str) -> bool:
    """Whether a file is, by its name, documentation, a test or a setting that does not shape the wheel."""
    return bool(_ASIDE.search(path))


def is_native(path: str) -> bool:
    """Whether a file is one that a compiler reads."""
    return path.endswith(NATIVE_SUFFIXES)


def source_at(path: Path) -> Source:
    """A folder or an archive. It is read once, so that all of a run sees one state of a tree being edited."""
    return _read_once(path.resolve())


@cache
def _read_once(path: Path) -> Source:
    if not path.exists():
        raise BadInput(f"There is no folder or file {path}.", "Check the path.")
    return _tree_source(path) if path.is_dir() else archive_source(path)


def archive_source(path: Path, day: date | None = None) -> Source:
    """Unless `day` is given, it is that of the archive's newest file."""
    try:
        found = _within_limit(path.name, _zipped(path) if path.suffix == ".zip" else _tarred(path))
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, KeyError) as error:
        raise BadInput(f"{path.name} is not a readable source archive: {error}") from error
    if outside := [name for name in found if name.startswith("/") or ".." in name.split("/")]:
        raise BadInput(f"{path.name} holds a file outside its own folder, {outside[0]}.")
    if len({name.partition("/")[0] for name in found}) == 1 and all("/" in name for name in found):
        found = {name.partition("/")[2]: file for name, file in found.items()}
    newest = datetime.fromtimestamp(max((file.time for file in found.values()), default=0), UTC)
    with path.open("rb") as archive:
        digest = hashlib.file_digest(archive, "sha256").hexdigest()
    return Source(label=path.name, digest=digest, files=found, day=day or newest.date())


def _tarred(path: Path) -> Iterator[tuple[str, SourceFile]]:
    with tarfile.open(path) as archive:
        for member in archive:
            name = str(PurePosixPath(member.name))
            if member.issym():
                yield name, SourceFile(os.fsencode(member.linkname), stat.S_IFLNK)
            elif file := archive.extractfile(member):
                yield name, SourceFile(file.read(_LARGEST + 1), member.mode, int(member.mtime))


def _zipped(path: Path) -> Iterator[tuple[str, SourceFile]]:
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            if not member.is_dir():
                time = int(datetime(*member.date_time, tzinfo=UTC).timestamp())
                with archive.open(member) as file:
                    yield (
                        member.filename,
                        SourceFile(file.read(_LARGEST + 1), member.external_attr >> 16, time),
                    )


def _within_limit(label: str, files: Iterable[tuple[str, SourceFile]]) -> dict[str, SourceFile]:
    found, size = {}, 0
    for name, file in files:
        found[name] = file
        if (size := size + len(file.content)) > _LARGEST:
            hint = "Leave large data out of it; in a checkout, let git ignore the data."
            raise BadInput(f"{label} holds more than {size_text(_LARGEST)}, too much to build.", hint)
    return found


def _tree_source(project: Path) -> Source:
    """The files that git would track, as they are now, committed or not."""
    if not any((project / name).is_file() for name in PROJECT_FILES):
        raise BadInput(
            f"{project} is not a Python project.", "Name the folder that holds pyproject.toml or setup.py."
        )
    checkout = next((folder for folder in (project, *project.parents) if (folder / ".git").exists()), None)
    if checkout and checkout != project and GitRules(checkout).ignores(project):
        checkout = None
    settings = b"".join((project / name).read_bytes() for name in PROJECT_FILES if (project / name).exists())
    # One of several projects in a repository may compile files that lie outside its own folder.
    top = checkout if checkout and re.search(rb"""\.\./|["']\.\.["']|pardir""", settings) else project
    head = Repository(top).commit("HEAD") if checkout and shutil.which("git") else None
    names = _project_files(top, [str(path.relative_to(top)) for path in tracked_files(top)])
    files = _within_limit(str(top), ((name, _read(top / name)) for name in names))
    return Source(
        label=f"{project.name}/",
        digest=_digest(files),
        files=files,
        day=Repository(top).day(head) if head else datetime.now(UTC).date(),
        folder="/".join(project.relative_to(top).parts),
        tag=Repository(top).last_tag(head) if head else None,
    )


def _project_files(top: Path, names: list[str]) -> list[str]:
    """Without the products of builds, and without crashmatrix's own files, which every run changes."""
    ours = ["docker/locks/", "cases/", "matrix.yaml"] if (top / "matrix.yaml").exists() else []
    folders = {name.partition("/")[0] for name in names}
    ours += [f"{name}/" for name in folders if all((top / name / file).exists() for file in _RESULTS)]
    return [name for name in names if not (name.startswith(tuple(ours)) or _LEFT_OVER.search(name))]


def _read(path: Path) -> SourceFile:
    if path.is_symlink():
        return SourceFile(os.fsencode(path.readlink()), stat.S_IFLNK)
    with path.open("rb") as file:
        return SourceFile(file.read(_LARGEST + 1), path.stat().st_mode)


def commit_source(store: Store, project: Path, commit: str) -> Source:
    """A commit with its submodules. The state of the checkout in which `project` lies plays no part."""
    absent: list[str] = []
    with ExitStack() as holds:
        repository, folder = open_repository(store, project, holds)
        files = _within_limit(f"Commit {commit[:10]}", _committed(repository, commit, "", absent))
        return Source(
            label=f"commit {commit[:10]}",
            digest=_digest(files),
            files=files,
            day=repository.day(commit),
            folder=folder,
            tag=repository.last_tag(commit),
            absent=tuple(path for path in absent if not is_aside(path)),
        )


def _committed(
    repository: Repository, commit: str, under: str, absent: list[str]
) -> Iterator[tuple[str, SourceFile]]:
    tree = repository.tree(commit)
    blobs = repository.blobs(commit, (entry.hash for entry in tree.values() if entry.mode != SUBMODULE))
    for path, entry in tree.items():
        if entry.hash in blobs:
            yield under + path, SourceFile(blobs[entry.hash], entry.mode)
        elif entry.mode != SUBMODULE:
            absent.append(under + path)
        elif submodule := repository.submodule(commit, path, entry.hash):
            yield from _committed(submodule, entry.hash, f"{under}{path}/", absent)
        else:
            absent.append(f"{under}{path}/")


def _digest(files: dict[str, SourceFile]) -> str:
    kinds = stat.S_IFLNK | stat.S_IXUSR
    return digest_of(
        [(os.fsencode(name), f.mode & kinds, hashlib.sha256(f.content).digest()) for name, f in files.items()]
    )
