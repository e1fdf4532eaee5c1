"""case.yaml and its folder -> a Case."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from harness.spec.commands import complete_arguments, complete_command, fill_folders
from harness.spec.documents import CASE
from harness.spec.folders import CASE_FILE, read_case_files
from harness.spec.model import Case, Expectation, Limits, Variant
from harness.spec.nodes import read_tree
from harness.spec.outcomes import Outcome
from harness.spec.requirements import all_of
from harness.spec.shapes import Given, as_pairs
from harness.spec.values import claim_name

DEFAULT_VARIANT = "default"

_PASSES = (Expectation(outcomes=(Outcome.PASS,)),)
# Where its interpreter or compiler is missing, a case is skipped; it is not an error of the case.
_PROVIDERS = {"python": "python", "python3": "python", "cargo": "rust", "rustc": "rust"}


def load_case(root: Path, folder: Path) -> Case:
    files, executables = read_case_files(root, folder)
    return _CaseReader(CASE.read(read_tree(folder / CASE_FILE)), files, executables).case(folder.name)


class _CaseReader:
    def __init__(self, given: Given, files: dict[str, bytes], executables: frozenset[str]) -> None:
        self.given = given
        self.files = files
        self.executables = executables
        self.build = self.command(given, "build")
        self.run = self.command(given, "run")
        self.expect = _expectations(given)
        # A deciding package that some variants need by name is not forced on the others.
        variants = given.values.get("variants", {}).values()
        partial = {name for variant in variants for name in variant.values.get("needs", {})}
        deciding = enumerate(given.values.get("packages", {}).items())
        conditions = [pair for index, pair in deciding if index == 0 or pair[0] not in partial]
        conditions += given.values.get("needs", {}).items()
        self.needs = given.place("needs").blame(all_of, conditions)

    def case(self, name: str) -> Case:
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
            packages=tuple(self.given.values.get("packages") or by_default),
            **self.given.arguments("title", "source", "cause", "fix", "notes"),
        )

    def variant(self, name: str, own: Given) -> Variant:
        command = self.command(own, "run") or self.run or self.only_script(own)
        if "args" in own.values:
            command += own.nodes["args"].blame(complete_arguments, own.values["args"], self.files)
        needs = self.needs | own.values.get("needs", {})
        for program in (command[0], *self.build[:1]):
            if program in _PROVIDERS:
                needs.setdefault(_PROVIDERS[program], "")
        variables = self.given.values.get("variables", {}) | own.values.get("variables", {})
        is_trigger = own.values.get("role", "trigger") == "trigger"
        return Variant(
            name=name,
            command=command,
            needs=needs,
            variables={name: fill_folders(value) for name, value in variables.items()},
            limits=Limits(**_limits(self.given) | _limits(own)),
            expect=_expectations(own) or (self.expect if is_trigger else _PASSES),
            **self.given.arguments("timeout") | own.arguments("timeout", "role", "description"),
        )

    def command(self, given: Given, key: str) -> tuple[str, ...]:
        if key not in given.values:
            return ()
        return given.nodes[key].blame(complete_command, given.values[key], self.files, self.executables)

    def only_script(self, variant: Given) -> tuple[str, ...]:
        scripts = [name for name in self.files if name.endswith(".py")]
        if len(scripts) != 1:
            raise variant.node.mistake(
                f"`run` is missing, and the case has {len(scripts) or 'no'} .py files to stand for it",
                "Say what to run, as in `run: repro.py` or `run: sh {case}/repro.sh`.",
            )
        return complete_command([f"{{case}}/{scripts[0]}"], self.files, self.executables)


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
    if "frame" in given.values and not any(outcome.is_bad for outcome in outcomes):
        raise given.place("frame").mistake(
            "`frame` is never checked, since no crash or hang is expected", "Add one, or remove it."
        )
    if "exception" in given.values and Outcome.ERROR not in outcomes:
        raise given.place("exception").mistake(
            "`exception` is never checked, since `error` is not expected",
            "Add it, or remove this.",
        )
    return Expectation(outcomes=outcomes, **given.arguments("when", "frame", "exception"))
