"""Collects the files that come along with a reproducer, by following its imports and the paths it names."""

import ast
import os
import re
from collections import deque
from collections.abc import Collection, Iterable
from functools import cached_property
from itertools import islice
from pathlib import Path

from packaging.utils import canonicalize_name

from harness.environments.import_names import projects_for
from harness.environments.tracked_files import GitRules
from harness.errors import BadInput
from harness.search.reproducers import sources
from harness.search.reproducers.named_paths import matching_paths, named_paths
from harness.spec.bounds import CASE_BYTES, CASE_ENTRIES
from harness.spec.model import MIB

LARGEST_IN_FOLDER = 16 * MIB
LIMITS = f"{CASE_BYTES // MIB} MiB or {CASE_ENTRIES:,} files"
_LONGEST_PATH = 250
# A module's name in a string: code for exec or `python -c`, `python -m name`, "name:function".
_MODULE_IN_TEXT = re.compile(r"(?:\bimport |\bfrom |-m |^(?=[\w.]+:\w+$))([\w.]+)")
# The same as a string of its own: ["python", "-m", "name"], runpy.run_module("name").
_MODULE_AS_WORD = re.compile(r"""(?:-m["'],|run_module\()\s*["']([\w.]+)""")
_TEST_CODE = re.compile(r"(.*/)?(tests?/.*|test_[^/]*|[^/]*_test\.py|conftest\.py)")


def read_file(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(CASE_BYTES + 1)
    except OSError as error:
        raise BadInput(
            f"Cannot read {path}: {error.strerror}.", "Name the reproducer first, then its packages."
        ) from error
    if len(content) > CASE_BYTES:
        raise BadInput(f"{path} is over the limit of {CASE_BYTES // MIB} MiB.", "Make it smaller.")
    return content


def _module_at(path: Path) -> Path | None:
    """What an import finds at a path without a suffix. A checkout or a folder of data is no package."""
    for found in (path / "__init__.py", path.with_name(f"{path.name}.py")):
        if os.path.isfile(found):
            return path if found.name == "__init__.py" else found
    if os.path.isdir(path) and not any(
        os.path.exists(path / name) for name in ("pyproject.toml", "setup.py")
    ):
        return path if any(any(path.glob("*/" * depth + "*.py")) for depth in range(3)) else None
    return next(path.parent.glob(f"{path.name}.*so"), None) if path.name.isidentifier() else None


class Gathering:
    """The files so far. All paths are absolute; `base` is what becomes the working folder."""

    def __init__(self, base: Path, home: Path, packages: Collection[str], obeys_git: bool = False) -> None:
        """`home` is the reproducer's folder. With `obeys_git`, even a named file stays if git ignores it."""
        self.base, self.home, self._packages, self._obeys_git = base, home, packages, obeys_git
        self.roots = [home]  # where imports look
        self.files: dict[str, bytes] = {}
        self.executables: set[str] = set()
        self.modules: set[str] = set()  # the third-party ones
        self.used_roots: set[Path] = set()
        self.starts: set[Path] = set()  # the folders from which the paths that it names were found
        self.left_out: dict[str, str] = {}  # by name, the reason
        self._written: set[str] = set()  # modules whose files it names, and may write before importing them
        self._bytes = 0
        self._seen: set[Path] = set()
        self._unread: deque[Path] = deque()

    @cached_property
    def _git(self) -> GitRules:
        return GitRules(self.home, self.base)

    @property
    def local_modules(self) -> set[str]:
        names = {sources.top_level(name) for root in self.roots for name in os.listdir(root)}
        on_disk = {name for name in names if self._local(name, self.roots)}
        return on_disk | {name for name in self._written if not self._is_under_test(name)}

    def name_of(self, path: Path) -> str:
        return Path(os.path.relpath(path, self.base)).as_posix()

    def shadows(self, path: Path) -> bool:
        """Whether it is a source file of a package under test, and would be imported in place of that."""
        name = self.name_of(path)
        top = sources.top_level(name.removeprefix("src/").partition("/")[0])
        return path.suffix in (".py", ".so") and self._is_under_test(top) and not _TEST_CODE.fullmatch(name)

    def add(self, path: Path, content: bytes) -> None:
        """Adds a file that must come, whether or not it exists on disk."""
        if not self._fits(len(content), 1):
            raise BadInput(f"With {self.name_of(path)}, the files pass the limit of {LIMITS}.", "Name fewer.")
        name = self.name_of(path)
        self._bytes += len(content) - len(self.files.get(name, b""))
        self.files[name] = content
        if os.path.isfile(path) and os.access(path, os.X_OK):
            self.executables.add(name)

    def take(self, path: Path) -> bool:
        """Adds a file, or a folder's files, unless a rule keeps it out. False if they are past the limits."""
        if path in self._seen:
            return True
        self._seen.add(path)
        is_folder = path.is_dir()
        if not self._may_come(path) or ((is_folder or self._obeys_git) and self._is_ignored(path)):
            return True
        found = list(islice(self._git.files(path), CASE_ENTRIES + 1)) if is_folder else [path]
        is_too_many = len(found) > CASE_ENTRIES
        found = [file for file in found if self.name_of(file) not in self.files and self._may_come(file)]
        sizes = {file: file.stat().st_size for file in found if file.is_file()}
        for file in [file for file, size in sizes.items() if is_folder and size > LARGEST_IN_FOLDER]:
            self.left_out[self.name_of(file)] = f"over {LARGEST_IN_FOLDER // MIB} MiB"
            del sizes[file]
        if is_too_many or not self._fits(sum(sizes.values()), len(sizes)):
            self.left_out[self.name_of(path)] = f"past the limit of {LIMITS}"
            return False
        for file in sizes:
            self.add(file, read_file(file))
        # A link to a folder above it would never end.
        return all(self.take(link) for link in found if link.is_dir() and not self._is_loop(link))

    def follow(self, *paths: Path) -> None:
        """Adds what these Python files, which have been added, import and name, and so on from there."""
        self._unread += paths
        read: set[Path] = set()
        while self._unread:
            if (path := self._unread.popleft()) not in read and self.name_of(path) in self.files:
                read.add(path)
                self._read_code(self.files[self.name_of(path)], path.parent)

    def follow_command(self, words: Iterable[str], code: Iterable[str] = ()) -> None:
        """Adds what a command line names, and what Python code inside it imports and names."""
        for word in words:
            self._take_named(word, self.home)
        for source in code:
            self._read_code(source.encode(), self.home)
        self.follow()

    def _read_code(self, source: bytes, folder: Path) -> None:
        tree = sources.parse(source)
        folders = [one for text in sorted(named_paths(tree)) for one in self._take_named(text, folder)]
        if re.search(rb"sys\.path\b|addsitedir|syspath_prepend", source):
            above = [one for one in (folder, *folder.parents) if one.is_relative_to(self.base)]
            self.roots += [one for one in (*folders, *above) if one not in self.roots]
        for node in sources.running_nodes(tree):
            names = [f".{alias.name}" for alias in node.names] if isinstance(node, ast.ImportFrom) else []
            for module in sources.imported_by(node):
                if not self._import(module, names, self.roots) and sources.is_third_party(module):
                    self.modules.add(sources.top_level(module))
            if isinstance(node, ast.ImportFrom) and 0 < node.level < len(folder.parts):
                package = [folder, *folder.parents][node.level - 1]
                for module in [f"{node.module or ''}{name}".lstrip(".") for name in names]:
                    self._import(module, [], [package])
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                for module in _MODULE_IN_TEXT.findall(node.value):
                    self._import(module, [".__main__"], self.roots)
        for module in _MODULE_AS_WORD.findall(source.decode(errors="replace")):
            self._import(module, [".__main__"], self.roots)
        if sources.imports_by_computed_name(tree):
            for module in sorted(self.local_modules):
                self.take(self._local(module, self.roots) or folder)

    def _import(self, module: str, members: Iterable[str], roots: list[Path]) -> bool:
        """Takes the whole of a module of the user's, and reads the parts that the import runs."""
        if not (found := self._local(sources.top_level(module), roots)):
            return False
        self.used_roots.add(found.parent)
        self.take(found)
        for name in (module, *(module + member for member in members)):
            parts = name.split(".")
            for path in (found.parent.joinpath(*parts[: end + 1]) for end in range(len(parts))):
                self._unread += [path / "__init__.py", Path(f"{path}.py")]
        return True

    def _local(self, module: str, roots: list[Path]) -> Path | None:
        is_name = module.isidentifier() and len(module) < _LONGEST_PATH
        found = next(filter(None, (_module_at(root / module) for root in roots)), None) if is_name else None
        return None if found is None or self._is_under_test(module) else found

    def _is_under_test(self, module: str) -> bool:
        return any(name in self._packages for name in (canonicalize_name(module), *projects_for(module)))

    def _take_named(self, text: str, folder: Path) -> list[Path]:
        """Takes what the text names, from the working folder or `folder`. Returns the folders among it."""
        folders = []
        self._written.update(re.findall(r"^(\w+)\.py$", text))
        is_path = len(text) < _LONGEST_PATH and text.isprintable() and not os.path.isabs(text)
        for start in dict.fromkeys((self.base, self.home, folder) if is_path else ()):
            for path in matching_paths(start, text):
                if path.is_dir() and (self.home.is_relative_to(path) or self._is_under_test(path.name)):
                    continue
                if any(part.startswith(".") and part != ".." for part in Path(self.name_of(path)).parts):
                    # A pasted reproducer must not get at .env or .ssh just by naming them.
                    self.left_out[self.name_of(path)] = "hidden"
                    continue
                self.take(path)
                self.starts.add(start)
                folders += [path] if path.is_dir() and path.is_relative_to(self.base) else []
                if text.endswith(".py") and "*" not in text and path.is_relative_to(self.base):
                    self._unread.append(path)
                    self.roots += (
                        [] if path.parent in self.roots else [path.parent]
                    )  # it may be run as a script
        return folders

    def _may_come(self, path: Path) -> bool:
        name = self.name_of(path)
        if self.shadows(path):
            return False
        if not path.is_relative_to(self.base):
            self.left_out[name] = "above the working folder"
        elif not Path(os.path.realpath(path)).is_relative_to(self.base):
            self.left_out[name] = "a link that leaves the folder"
        elif not (name.isprintable() and os.access(path, os.R_OK) and (path.is_file() or path.is_dir())):
            self.left_out[name] = "not an ordinary, readable file"
        elif path.is_symlink() and self._git.ignores(path.resolve()):
            self.left_out[name] = "a link to what git ignores"
        return name not in self.left_out

    def _is_ignored(self, path: Path) -> bool:
        if path != self.home and self._git.ignores(path):
            self.left_out[self.name_of(path)] = "ignored by git"
        return self.name_of(path) in self.left_out

    def _is_loop(self, link: Path) -> bool:
        return any(parent.resolve().is_relative_to(link.resolve()) for parent in link.parents)

    def _fits(self, size: int, count: int) -> bool:
        return self._bytes + size <= CASE_BYTES and len(self.files) + count <= CASE_ENTRIES
