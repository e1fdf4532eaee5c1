"""Which cells a run measures: every chosen variant in every chosen environment."""

import re
from collections.abc import Collection, Sequence
from fnmatch import filter as matching_glob
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from harness.errors import BadInput
from harness.files import digest_of
from harness.spec.model import Case, Environment, Project, Variant
from harness.spec.versions import natural_key
from harness.text import listed, quoted, suggest


class PlannedCell(NamedTuple):
    case: Case
    variant: Variant
    environment: Environment

    @property
    def key(self) -> tuple[str, str, str]:
        return (self.case.name, self.variant.name, self.environment.name)


class Plan(Struct, frozen=True, kw_only=True):
    environments: tuple[Environment, ...]
    cases: tuple[Case, ...]
    digest: str  # of the whole plan: its shards keep it, so that they can be told to belong together

    @property
    def cells_per_environment(self) -> int:
        return sum(len(case.variants) for case in self.cases)

    @property
    def cells(self) -> list[PlannedCell]:
        rows = [(case, variant) for case in self.cases for variant in case.variants]
        return [PlannedCell(*row, environment) for environment in self.environments for row in rows]

    def shard(self, index: int, count: int) -> "Plan":
        """Deals environments out in the order of their names, since neighbours cost about the same."""
        _check_shard(index, count)
        names = sorted((one.name for one in self.environments), key=lambda name: (natural_key(name), name))
        mine = set(names[index - 1 :: count])
        return replace(self, environments=tuple(one for one in self.environments if one.name in mine))


def select(
    project: Project, *, extended: bool = False, cases: Sequence[str] = (), environments: Sequence[str] = ()
) -> Plan:
    """Names may be globs. An environment that they match is chosen even if it is extended."""
    chosen_environments = choose_environments(project, environments, extended)
    chosen_cases = _cases(project, cases)
    case_digests = {
        (case.name, variant.name): case.digest(variant) for case in chosen_cases for variant in case.variants
    }
    conditions = {
        one.name: (one.request_digest, one.variables, one.base_image) for one in chosen_environments
    }
    digest = digest_of(conditions, sorted(case_digests.items()))
    return Plan(environments=chosen_environments, cases=chosen_cases, digest=digest)


def names_a_reproducer(target: str, project: Path) -> bool:
    """For commands that take a reproducer or a CASE[/VARIANT]. A case outranks a folder of its name."""
    path = Path(target.partition("::")[0])
    is_case = Path(f"{project}/cases/{target.partition('/')[0]}/case.yaml").exists()
    return path.is_file() or (
        not is_case and (path.is_dir() or path.suffix in (".py", ".ipynb", ".md", ".sh"))
    )


def select_cell(project: Project, case: str, environments: Sequence[str]) -> tuple[Case, Environment]:
    """The case has only the variant that was named, or else its first trigger."""
    plan = select(project, cases=[case], environments=environments)
    for found in (plan.cases, plan.environments):
        if len(found) > 1:
            names = listed([one.name for one in found], 12)
            raise BadInput("This takes one case in one environment.", f"Name one of {names}.")
    variant = min(plan.cases[0].variants, key=lambda one: one.role != "trigger")
    return replace(plan.cases[0], variants=(variant,)), plan.environments[0]


def parse_shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*([0-9]{1,9})\s*/\s*([0-9]{1,9})\s*", text)
    if not match:
        raise BadInput(f"{quoted(text)} is not a shard.", "Write I/N, as in 2/4 for the second of four.")
    index, count = int(match[1]), int(match[2])
    _check_shard(index, count)
    return index, count


def _check_shard(index: int, count: int) -> None:
    if not 1 <= index <= count:
        raise BadInput(
            f"There is no shard {index} of {count}.", "Shards count from 1: I/N runs from 1/N to N/N."
        )


def choose_environments(project: Project, patterns: Sequence[str], extended: bool) -> tuple[Environment, ...]:
    if patterns:
        names = dict.fromkeys(one.name for one in project.environments)
        wanted = {name for pattern in patterns for name in _matching(pattern, names, "environment")}
        return tuple(one for one in project.environments if one.name in wanted)
    chosen = tuple(one for one in project.environments if extended or not one.extended)
    if not chosen:
        raise BadInput("Every environment is extended, so none runs by default.", "Add --all, or --env NAME.")
    return chosen


def _cases(project: Project, patterns: Sequence[str]) -> tuple[Case, ...]:
    if not project.cases:
        raise BadInput("The project has no cases.", "Put a reproducer and a case.yaml into cases/NAME/.")
    if not patterns:
        return project.cases
    variants = {case.name: [f"{case.name}/{one.name}" for one in case.variants] for case in project.cases}
    wanted: set[str] = set()
    for pattern in patterns:
        case_pattern, _, variant_pattern = pattern.partition("/")
        candidates = [one for name in _matching(case_pattern, variants, "case") for one in variants[name]]
        wanted.update(_matching(pattern, candidates, "variant") if variant_pattern else candidates)
    narrowed = (
        replace(case, variants=tuple(one for one in case.variants if f"{case.name}/{one.name}" in wanted))
        for case in project.cases
    )
    return tuple(case for case in narrowed if case.variants)


def _matching(pattern: str, names: Collection[str], what: str) -> list[str]:
    matches = [pattern] if pattern in names else matching_glob(names, pattern)
    if not matches:
        raise BadInput(f"No {what} matches {quoted(pattern)}.", suggest(pattern, names))
    return matches
