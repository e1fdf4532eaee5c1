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
from harness.spec.shapes import Found, as_pairs
from harness.spec.values import claim_name

DEFAULT_VARIANT = "default"

_PASSES = (Expectation(outcomes=(Outcome.PASS,)),)
# Where its interpreter or compiler is missing, a case is skipped; it is not an error of the case.
_PROVIDERS = {"python": "python", "python3": "python", "cargo": "rust", "rustc": "rust"}


def load_case(root: Path, folder: Path) -> Case:
    files, executables = read_case_files(root, folder)
    return _CaseReader(CASE.read(read_tree(folder / CASE_FILE)), files, executables).case(folder.name)


class _CaseReader:
    def __init__(self, found: Found, files: dict[str, bytes], executables: frozenset[str]) -> None:
        self.found = found
        self.files = files
        self.executables = executables
        self.build = self.command(found, "build")
        self.run = self.command(found, "run")
        self.expect = _expectations(found)
        # A deciding package that some variants need by name is not forced on the others.
        variants = found.values.get("variants", {}).values()
        partial = {name for variant in variants for name in variant.values.get("needs", {})}
        deciding = enumerate(found.values.get("packages", {}).items())
        conditions = [pair for index, pair in deciding if index == 0 or pair[0] not in partial]
        conditions += found.values.get("needs", {}).items()
        self.needs = found.nodes.get("needs", found.node).blame(all_of, conditions)

    def case(self, name: str) -> Case:
        variants: Mapping[str, Found] = self.found.values.get("variants") or {
            DEFAULT_VARIANT: Found(self.found.node, {}, {})
        }
        if "variants" in self.found.nodes:
            taken: dict[str, str] = {}
            for key, _ in as_pairs(self.found.nodes["variants"]).values():
                key.blame(claim_name, key.text, taken, "variants")
        needed = [*self.needs, *(name for one in variants.values() for name in one.values.get("needs", ()))]
        # The interpreter is the subject only when nothing else is.
        by_default = sorted(dict.fromkeys(needed), key=lambda name: name == "python")
        return Case(
            name=name,
            files=self.files,
            executables=self.executables,
            variants=tuple(self.variant(name, found) for name, found in variants.items()),
            build=self.build,
            packages=tuple(self.found.values.get("packages") or by_default),
            **self.found.arguments("title", "source", "cause", "fix", "notes"),
        )

    def variant(self, name: str, own: Found) -> Variant:
        command = self.command(own, "run") or self.run or self.only_script(own)
        if "args" in own.values:
            command += own.nodes["args"].blame(complete_arguments, own.values["args"], self.files)
        needs = self.needs | own.values.get("needs", {})
        for program in (command[0], *self.build[:1]):
            if program in _PROVIDERS:
                needs.setdefault(_PROVIDERS[program], "")
        variables = self.found.values.get("variables", {}) | own.values.get("variables", {})
        is_trigger = own.values.get("role", "trigger") == "trigger"
        return Variant(
            name=name,
            command=command,
            needs=needs,
            variables={name: fill_folders(value) for name, value in variables.items()},
            limits=Limits(**_limits(self.found) | _limits(own)),
            expect=_expectations(own) or (self.expect if is_trigger else _PASSES),
            **self.found.arguments("timeout") | own.arguments("timeout", "role", "description"),
        )

    def command(self, found: Found, key: str) -> tuple[str, ...]:
        if key not in found.values:
            return ()
        return found.nodes[key].blame(complete_command, found.values[key], self.files, self.executables)

    def only_script(self, variant: Found) -> tuple[str, ...]:
        scripts = [name for name in self.files if name.endswith(".py")]
        if len(scripts) != 1:
            raise variant.node.mistake(
                f"`run` is missing, and the case has {len(scripts) or 'no'} .py files to stand for it",
                "Say what to run, as in `run: repro.py` or `run: sh {case}/repro.sh`.",
            )
        return complete_command([f"{{case}}/{scripts[0]}"], self.files, self.executables)


def _limits(found: Found) -> dict[str, Any]:
    limits: Found | None = found.values.get("limits")
    return limits.arguments() if limits else {}


def _expectations(owner: Found) -> tuple[Expectation, ...]:
    expectations: list[Expectation] = []
    lines: dict[frozenset[tuple[str, str]], int] = {}
    for found in owner.values.get("expect", ()):
        expectation = _expectation(found)
        condition = frozenset(expectation.when.items())
        if earlier := lines.get(frozenset()) or lines.get(condition):
            raise found.node.mistake(
                f"this expectation never applies, since the one on line {earlier} matches first",
                "Put the one without `when` last. For several outcomes, write {outcome: [segfault, hang]}.",
            )
        lines[condition] = found.node.line
        expectations.append(expectation)
    return tuple(expectations)


def _expectation(found: Found) -> Expectation:
    outcomes: tuple[Outcome, ...] = tuple(dict.fromkeys(found.values.get("outcome", ())))
    if not outcomes:
        raise found.node.mistake("this expectation has no outcome", "Add one, as in `outcome: segfault`.")
    if "frame" in found.values and not any(outcome.is_bad for outcome in outcomes):
        raise found.mistake(
            "frame", "`frame` is never checked, since no crash or hang is expected", "Add one, or remove it."
        )
    if "exception" in found.values and Outcome.ERROR not in outcomes:
        raise found.mistake(
            "exception",
            "`exception` is never checked, since `error` is not expected",
            "Add it, or remove this.",
        )
    return Expectation(outcomes=outcomes, **found.arguments("when", "frame", "exception"))
