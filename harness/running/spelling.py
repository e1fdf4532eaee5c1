"""A misspelt package in an expectation matches nowhere, so its cells would go unrated or be misrated."""

from difflib import get_close_matches

from harness.environments.locking import declared_packages
from harness.environments.locks import read_lock
from harness.errors import BadInput
from harness.spec.model import Project
from harness.spec.plan import Plan
from harness.spec.wording import quoted

_NEAR_MISS = 0.8


def check_expectations(project: Project, plan: Plan) -> None:
    """An environment without a lock may yet bring any package, so then only a near miss is refused."""
    asked = {
        name: case.name
        for case in plan.cases
        for variant in case.variants
        for expectation in variant.expect
        for name in expectation.when
        if name not in variant.needs and name not in case.packages
    }
    if not asked:
        return
    known, is_complete = set[str](), True
    for environment in project.environments:
        known.update(declared_packages(environment))
        if (path := project.locks / f"{environment.name}.json").is_file():
            known.update(read_lock(path).packages)
        elif not (environment.optional or environment.floating):
            is_complete = False
        if known >= asked.keys():
            return
    for name in sorted(asked.keys() - known):
        near = get_close_matches(name, known, n=1, cutoff=_NEAR_MISS)
        if near or is_complete:
            guess = f"Did you mean {quoted(near[0])}?" if near else "Check its spelling."
            raise BadInput(
                f"cases/{asked[name]}/case.yaml: `when` names {quoted(name)}, which no environment has.",
                f"{guess} If it is right, add the package to an environment, or to the case's `needs`.",
            )
