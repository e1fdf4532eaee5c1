"""Reads what the command line names as a reproducer."""

from collections.abc import Collection, Sequence
from pathlib import Path

from harness.errors import BadInput
from harness.search.reproducers import sources
from harness.search.reproducers.gathering import Gathering, read_file
from harness.search.reproducers.model import Reproducer
from harness.spec.model import CASE_FOLDER, Limits, Variant
from harness.spec.values import name_from


def read_reproducer(
    target: str | Path,
    *,
    run: str | None = None,
    files: Sequence[Path] = (),
    arguments: Sequence[str] = (),
    limits: Limits | None = None,
    packages: Collection[str] = (),
) -> Reproducer:
    """`packages` are the normalized names of those under test, which no file of the user's may shadow."""
    path = Path(target)
    source = read_file(path)
    if run or b"\0" in source:
        raise BadInput(
            f"{path} is not a Python script in UTF-8.", "Name the reproducer first, then packages."
        )
    gathering = Gathering(path.parent, packages)
    gathering.add(path.name, source)
    for file in files:
        gathering.add(file.name, read_file(file))
    dependencies, pythons = sources.script_header(source, str(path))
    command = ("python", f"{CASE_FOLDER}/{path.name}", *arguments)
    first_imports = sources.first_imports(sources.parse(source))
    return Reproducer(
        name=name_from(path.stem) or "script",
        file=path.name,
        files=gathering.files,
        variant=Variant(name="default", command=command, limits=limits or Limits()),
        arguments=tuple(arguments),
        dependencies=dependencies,
        requires_python=str(pythons & sources.python_for_syntax(source)),
        first_imports=tuple(one for one in first_imports if sources.top_level(one) in gathering.modules),
        modules=frozenset(gathering.modules),
        local_modules=frozenset(gathering.local),
    )
