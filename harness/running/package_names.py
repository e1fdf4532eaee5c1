"""A misspelt package matches nowhere, so its case would be skipped, unrated or misrated, and stay green."""

from collections.abc import Collection
from difflib import get_close_matches

from harness.environments.locking import declared_packages
from harness.environments.locks import read_lock
from harness.errors import BadInput
from harness.spec.model import Project
from harness.spec.plan import Plan
from harness.text import quoted

_NEAR_MISS = 0.8


def check_names(project: Project, plan: Plan) -> None:
    """A need may be for an environment that is yet to be added, so of those only a near miss is refused."""
    variants = [(case, variant) for case in plan.cases for variant in case.variants]
    needed = {name: case.name for case, variant in variants for name in variant.needs}
    expected = {
        name: case.name
        for case, variant in variants
        for expectation in variant.expect
        for name in expectation.when
        if name not in variant.needs and name not in case.packages
    }
    known, is_complete = _packages_of(project, {*needed, *expected})
    for key, names in (("needs", needed), ("when", expected)):
        for name in sorted(names.keys() - known):
            # arrow and pyarrow, or jax and jaxlib, are two packages.
            unrelated = [other for other in known if not _is_affixed(name, other)]
            near = get_close_matches(name, unrelated, n=1, cutoff=_NEAR_MISS)
            if near or (is_complete and key == "when"):
                guess = f"Did you mean {quoted(near[0])}?" if near else "Check its spelling."
                remedy = ", or to the case's `needs`" if key == "when" else ""
                raise BadInput(
                    f"cases/{names[name]}/case.yaml: `{key}` names {quoted(name)}, which no environment has.",
                    f"{guess} If it is right, add the package to an environment{remedy}.",
                )


def _is_affixed(one: str, other: str) -> bool:
    return (one in other or other in one) and abs(len(one) - len(other)) > 1


def _packages_of(project: Project, wanted: Collection[str]) -> tuple[set[str], bool]:
    """Those of its environments, and whether that is all: one without a lock may yet bring any package."""
    known = {name for environment in project.environments for name in declared_packages(environment)}
    is_complete = True
    for environment in project.environments:
        if known.issuperset(wanted):
            break
        if (path := project.locks / f"{environment.name}.json").is_file():
            known.update(read_lock(path).packages)
        elif not (environment.optional or environment.floating):
            is_complete = False
    return known, is_complete
