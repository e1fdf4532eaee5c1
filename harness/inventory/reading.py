"""Reading a version list from a file, with the files that it includes."""

import sys
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from harness.errors import BadInput
from harness.inventory.merging import merge
from harness.inventory.model import Include, Mention, Unusable, VersionList
from harness.inventory.scanning import scan

LARGEST_MIB = 16
_DEEPEST_INCLUDE = 50
_LINES_IN_ERROR = 8


def read_version_list(path: Path, *, allow_crates: bool = False) -> VersionList:
    """Tells the format by the content. `-` is standard input. A text without versions is bad input."""
    from_stdin = str(path) == "-"
    source = "standard input" if from_stdin else str(path)
    try:
        text = _text_of(None if from_stdin else path)
    except OSError as error:
        raise BadInput(
            f"Cannot read {source}: {error.strerror or error}.",
            "Name a list of versions, such as requirements.txt or the output of `pip freeze`.",
        ) from error
    versions = merge(source, [*_items(text, None if from_stdin else path, set(), depth=0, constraint=False)])
    if versions.crates and not allow_crates:
        raise BadInput(f"{source} lists Rust crates.", "Name a list of Python packages.")
    if not (versions.pins or versions.crates or any((versions.unpinned | versions.conda_only).values())):
        raise _no_versions(versions, text)
    return versions


def _text_of(path: Path | None) -> str:
    limit = LARGEST_MIB << 20
    if path is None:
        content = sys.stdin.buffer.read(limit + 1)
    else:
        with path.open("rb") as file:
            content = file.read(limit + 1)
    if len(content) > limit:
        raise OSError(f"it is larger than {LARGEST_MIB} MiB")
    # Names and versions are ASCII, so stray bytes can only be in comments and prose.
    return content.decode("utf-8-sig", errors="replace")


def _items(
    text: str, path: Path | None, seen: set[tuple[Path, bool]], depth: int, constraint: bool
) -> Iterator[Mention | Unusable]:
    if path:
        seen.add((path.resolve(), constraint))
    for item in scan(text, str(path) if depth else None):
        if not isinstance(item, Include):
            yield replace(item, constraint=True) if constraint and isinstance(item, Mention) else item
            continue
        try:
            if path is None or "://" in item.target or depth >= _DEEPEST_INCLUDE:
                raise OSError(f"only a file's local includes are read, up to {_DEEPEST_INCLUDE} deep")
            target, constrains = path.parent / item.target, constraint or item.constraint
            if not target.is_file():
                raise OSError("there is no such file")
            if (target.resolve(), constrains) not in seen:
                yield from _items(_text_of(target), target, seen, depth + 1, constrains)
        except OSError as error:
            # An answer without those packages would be an all-clear for a list that was not read.
            raise BadInput(
                f"Cannot read an included list: {item.line.unusable(str(error.strerror or error))}",
                "Put that file where the line says, and name the list by its path. Or remove the line.",
            ) from error


def _no_versions(versions: VersionList, text: str) -> BadInput:
    message = f"Found no package versions in {versions.source}."
    if "\0" in text:
        return BadInput(
            f"{message} It is not UTF-8 text.", "Save it as UTF-8; PowerShell's `>` writes UTF-16."
        )
    if versions.unpinned:
        message += f" Named without one: {', '.join(list(versions.unpinned)[:_LINES_IN_ERROR])}."
    if versions.unusable:
        message += " These lines could not be used:"
        message += "".join(f"\n  {entry}" for entry in versions.unusable[:_LINES_IN_ERROR])
    if (more := len(versions.unusable) - _LINES_IN_ERROR) > 0:
        message += f"\n  and {more} more"
    return BadInput(
        message, "Give the output of `pip list` or `conda list`, a lock file, or lines like torch==1.8.0."
    )
