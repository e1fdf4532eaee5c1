"""Writes import_names.txt, which says in which projects to look for a module. It contacts no index.

    python -m harness.environments.data.generate PROJECTS CONTENTS

PROJECTS is a table of PyPI's projects, separated by tabs, with a header: the name comes first, and the
fourth column is the rank by downloads, where there is one. CONTENTS is the text of Debian's `Contents`
indexes, which list the files of every Debian package.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from packaging.utils import canonicalize_name

from harness.environments.import_names import GENERATED, module_at, namespaces_of, written_candidates

_DEBIAN_FILE = re.compile(r"usr/lib/python3/dist-packages/(\S+)\s+(\S+)$")
_METADATA = re.compile(r"([\w.]+?)(-\d[^/]*)?\.(egg|dist)-info")
_AFFIXES = re.compile(r"^(python3?|py)-|^py(?=\w{3,}$)|-(python3?|py3?|binary|bin|headless|cpu|wheels?|ce)$")
_NOT_A_LIBRARY = re.compile(
    r"_?(tests?|testing|docs?|examples?|benchmarks?|scripts|tools|utils|src|lib|build)"
)
_UNRANKED = 10**9
_MOST_MODULES = 5


def seen_in_debian(contents: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each module and its project, from the Debian packages that hold exactly one project."""
    files = defaultdict(list)
    for match in filter(None, map(_DEBIAN_FILE.match, contents)):
        files[match[2]].append(match[1])
    for paths in files.values():
        projects = {canonicalize_name(match[1]) for match in map(_METADATA.match, paths) if match}
        modules = set(filter(None, map(module_at, paths)))
        if len(projects) == 1:
            outermost = {module for module in modules if modules.isdisjoint(namespaces_of(module))}
            if len(outermost) > _MOST_MODULES:  # so its folders are its own, though they lack __init__.py
                outermost = {module.partition(".")[0] for module in outermost}
            yield from ((module, min(projects)) for module in outermost)


def suggested_by_name(project: str, namespaces: set[str]) -> Iterator[str]:
    """The modules that a project of this name would hold by custom: `dotenv` for python-dotenv."""
    yield _AFFIXES.sub("", project).replace("-", "_")
    if project.startswith("scikit-"):
        yield project.replace("scikit-", "sk").replace("-", "_")
    words = project.split("-")
    if depth := max((n for n in range(len(words)) if ".".join(words[:n]) in namespaces), default=0):
        yield ".".join([*words[:depth], "_".join(words[depth:])])


def candidates(ranks: Mapping[str, int], contents: Iterable[str]) -> dict[str, list[str]]:
    """By module, its projects in the order to try. A module that only its namesake holds is left out."""
    found = defaultdict(set)
    for module, project in seen_in_debian(contents):
        if project in ranks and not _NOT_A_LIBRARY.fullmatch(module.partition(".")[0]):
            found[module].add(project)
    seen = set(found)
    namespaces = {name for module in (*seen, *written_candidates()) for name in namespaces_of(module)} - seen
    for project in (name for name, rank in ranks.items() if rank < _UNRANKED):
        for module in suggested_by_name(project, namespaces):
            if module not in seen and module not in namespaces and not _NOT_A_LIBRARY.fullmatch(module):
                found[module].add(project)
    table = {}
    for module, projects in sorted(found.items()):
        namesake = canonicalize_name(module)
        is_likely = ranks.get(namesake, _UNRANKED) < _UNRANKED or (namesake in ranks and module not in seen)
        if "." not in module and is_likely:
            projects.add(namesake)
        ordered = sorted(projects, key=lambda name: (ranks[name], name))
        # The namesake is asked for anyway, so it is worth no line. A private module is never asked for.
        is_needed = "." in module or ordered[0] != namesake or (module in seen and ordered[1:])
        if is_needed and module[0].isalpha() and module not in sys.stdlib_module_names:
            table[module] = ordered[:3]
    return table


def main(projects: str, contents: str) -> None:
    rows = (line.split("\t") for line in Path(projects).read_text("utf-8").split("\n")[1:] if line)
    ranks = {str(canonicalize_name(row[0])): int(row[3] or _UNRANKED) for row in rows}
    with open(contents, encoding="utf-8", errors="replace") as lines:
        table = candidates(ranks, lines)
    GENERATED.write_text("".join(f"{module} {' '.join(names)}\n" for module, names in table.items()))


if __name__ == "__main__":
    main(*sys.argv[1:])
