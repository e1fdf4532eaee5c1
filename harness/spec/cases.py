"""Reads a case from its case.yaml and its folder."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from harness.spec.combinations import Budget
from harness.spec.commands import CaseFiles, fill_folders
from harness.spec.documents import CASE
from harness.spec.folders import CASE_FILE, project_path, read_case_files
from harness.spec.matrix import read_environments
from harness.spec.model import Case, Environment, Expectation, Limits, Variant
from harness.spec.nodes import read_tree
from harness.spec.outcomes import Outcome
from harness.spec.requirements import all_of
from harness.spec.shapes import Given, as_pairs
from harness.spec.values import claim_name

DEFAULT_VARIANT = "default"

_PASSES = (Expectation(outcomes=(Outcome.PASS,)),)
# Where its interpreter or compiler is missing, a case is skipped; it is not an error of the case.
_PROVIDERS = {"python": "python", "python3": "python", "cargo": "rust", "rustc": "rust", "pytest": "pytest"}


def load_case(root: Path, folder: Path, budget: Budget) -> Case:
    given = CASE.read(read_tree(folder / CASE_FILE))
    borrowed = [path.blame(project_path, path, root) for path in given.values.get("files", ())]
    environments = read_environments(given.nodes.get("environments"), root, budget, extended=True)
    return _CaseReader(given, *read_case_files(root, folder, borrowed)).case(folder.name, environments)


class _CaseReader:
    """Merges the settings of a case into each of its variants."""

    def __init__(self, given: Given, files: dict[str, bytes], executables: frozenset[str]) -> None:
        self.given = given
        self.files = files
        self.executables = executables
        for_build = CaseFiles(files, executables, copied=False)
        self.build = given.place("build").blame(for_build.arguments, _command(given, "build", for_build))
        self.expect = _expectations(given)
        # A deciding package that some variants need by name is not forced on the others.
        variants = given.values.get("variants", {}).values()
        partial = {name for variant in variants for name in variant.values.get("needs", {})}
        deciding = enumerate(given.values.get("packages", {}).items())
        conditions = [pair for index, pair in deciding if index == 0 or pair[0] not in partial]
        conditions += given.values.get("needs", {}).items()
        self.needs = given.place("needs").blame(all_of, conditions)

    def case(self, name: str, environments: tuple[Environment, ...]) -> Case:
        variants: Mapping[str, Given] = self.given.values.get("variants") or {
            DEFAULT_VARIANT: Given(self.given.node, {}, {})
        }
        if "variants" in self.given.nodes:
            taken: dict[str, str] = {}
            for key in as_pairs(self.given.nodes["variants"]):
                key.blame(claim_name, key, taken, "variants")
        needed = [*self.needs, *(name for one in variants.values() for name in one.values.get("needs", ()))]
        # The interpreter is the subject only when nothing else is.
        by_default = sorted(dict.fromkeys(needed), key=lambda name: name == "python")
        return Case(
            name=name,
            files=self.files,
            executables=self.executables,
            variants=tuple(self.variant(name, given) for name, given in variants.items()),
            build=self.build,
            environments=environments,
            packages=tuple(self.given.values.get("packages") or by_default),
            **self.given.arguments("title", "source", "cause", "fix", "notes", "featured"),
        )

    def variant(self, name: str, own: Given) -> Variant:
        settings = self.given.values | own.values
        files = CaseFiles(self.files, self.executables, settings.get("copies-files", "files" in settings))
        command = _command(own if "run" in own.values else self.given, "run", files)
        command = command or own.node.blame(files.default_command)
        if "args" in own.values:
            command += own.nodes["args"].blame(files.arguments, own.values["args"])
        needs = self.needs | own.values.get("needs", {})
        programs = (command[0], *self.build[:1], *command[2:3] * (command[:2] == ("python", "-m")))
        needs |= {_PROVIDERS[one]: needs.get(_PROVIDERS[one], "") for one in programs if one in _PROVIDERS}
        variables = self.given.values.get("variables", {}) | own.values.get("variables", {})
        is_trigger = own.values.get("role", "trigger") == "trigger"
        return Variant(
            name=name,
            command=command,
            copies_files=files.copied,
            needs=needs,
            variables={name: fill_folders(value) for name, value in variables.items()},
            limits=Limits(**_limits(self.given) | _limits(own)),
            expect=_expectations(own) or (self.expect if is_trigger else _PASSES),
            **self.given.arguments("timeout", "cpu") | own.arguments("timeout", "cpu", "role", "description"),
        )


def _command(given: Given, key: str, files: CaseFiles) -> tuple[str, ...]:
    return given.nodes[key].blame(files.command, given.values[key]) if key in given.values else ()


def _limits(given: Given) -> dict[str, Any]:
    limits: Given | None = given.values.get("limits")
    return limits.arguments() if limits else {}


def _expectations(owner: Given) -> tuple[Expectation, ...]:
    expectations: list[Expectation] = []
    lines: dict[frozenset[tuple[str, str]], int] = {}
    for given in owner.values.get("expect", ()):
        expectation = _expectation(given)
        condition = frozenset(expectation.when.items())
        if earlier := lines.get(frozenset()) or lines.get(condition):
            raise given.node.mistake(
                f"this expectation never applies, since the one on line {earlier} matches first",
                "Put the one without `when` last. For several outcomes, write {outcome: [segfault, hang]}.",
            )
        lines[condition] = given.node.line
        expectations.append(expectation)
    return tuple(expectations)


def _expectation(given: Given) -> Expectation:
    outcomes: tuple[Outcome, ...] = tuple(dict.fromkeys(given.values.get("outcome", ())))
    if not outcomes:
        raise given.node.mistake("this expectation has no outcome", "Add one, as in `outcome: segfault`.")
    is_bad, is_error = any(outcome.is_bad for outcome in outcomes), Outcome.ERROR in outcomes
    for key in ("frame", "exception", "status"):
        if key in given.values and not (is_bad if key == "frame" else is_error):
            cause = f"`{key}` is never checked, since no outcome that has one is expected"
            raise given.place(key).mistake(cause, "Add such an outcome, or remove this.")
    statuses = given.values.get("status", ())
    return Expectation(outcomes=outcomes, statuses=statuses, **given.arguments("when", "frame", "exception"))
