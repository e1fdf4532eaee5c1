"""Reads environments, expanding each entry by its axes."""

from pathlib import Path
from typing import Any

from msgspec.structs import replace

from harness.spec.combinations import Budget, Combination, combine
from harness.spec.documents import ENVIRONMENT, TEMPLATE
from harness.spec.folders import project_path
from harness.spec.model import BuildOptions, DirectWheel, Environment
from harness.spec.nodes import Node, Text
from harness.spec.placeholders import fill, fill_text, placeholders_in
from harness.spec.requirements import package_name
from harness.spec.shapes import Given, as_pairs, as_text, unknown_key
from harness.spec.values import claim_name
from harness.spec.wheels import direct_wheel
from harness.text import quoted


def read_environments(
    section: Node | None, root: Path, budget: Budget, **defaults: object
) -> tuple[Environment, ...]:
    """Reads the `environments` of matrix.yaml or of a case. `defaults` are for the fields that they omit."""
    named = as_pairs(section, "torch-1.8: {python: 3.8, pypi: torch==1.8.0}") if section else {}
    templates = [_Template(name, TEMPLATE.read(node), root, budget, defaults) for name, node in named.items()]
    taken: dict[str, str] = {}
    return tuple(environment for template in templates for environment in template.environments(taken))


class _Template:
    """One entry of `environments`, which stands for an environment for each of its combinations."""

    def __init__(
        self, name: Text, given: Given, root: Path, budget: Budget, defaults: dict[str, Any]
    ) -> None:
        self.name = name
        self.given = given
        self.root = root
        self.defaults = defaults
        self.axes: dict[str, Node] = given.values.get("axes", {})
        self.fields = {key: node for key, node in given.nodes.items() if key in ENVIRONMENT.fields}
        self.combinations = combine(given, budget)
        budget.spend(name, values=len(self.combinations) * sum(node.size for node in self.fields.values()))
        self.already_read: dict[tuple[object, ...], Any] = {}

    def environments(self, taken: dict[str, str]) -> list[Environment]:
        self.check_included_keys()
        environments = []
        for combination in self.combinations:
            name = fill_text(self.name, combination)
            if name.lower() in taken and (unnamed := self.axes.keys() - placeholders_in(self.name)):
                raise self.name.mistake(
                    f"two environments are named {quoted(name)}", f"Put {{{min(unnamed)}}} in the name."
                )
            self.name.blame(claim_name, name, taken, "environments")
            environments.append(self.environment(name, combination))
        self.check_axes(environments[0])
        return environments

    def environment(self, name: str, combination: Combination) -> Environment:
        nodes = dict(self.fields)
        for key in combination.keys() & ENVIRONMENT.fields.keys():
            # `python: "{python}.0"` uses the combination's value; anything else gives way to it.
            if key not in nodes or key not in placeholders_in(nodes[key]):
                nodes[key] = combination[key]
        values = {
            key: self.read(key, node, combination) for key, node in sorted(nodes.items()) if not node.is_empty
        }
        given = Given(self.name, nodes, values)
        required = not values.get("optional")
        wheels = [direct_wheel(one, self.root, required) for one in values.get("wheels", ())]
        sources = [one.blame(project_path, one, self.root, required) for one in values.get("sources", ())]
        arguments: dict[str, Any] = self.defaults | {"conda_date": values.get("date")} | given.arguments()
        arguments.pop("sources", None)
        arguments["wheels"] = (*wheels, *map(DirectWheel, sources))
        if build := values.get("build"):
            options = build.arguments()
            arguments["build"] = BuildOptions(
                day=(day := options.pop("date", None)) and day.date(), **options
            )
        environment = Environment(name=name, **arguments)
        _check(environment, given)
        # No stored lock can follow a working tree.
        has_tree = any((self.root / source).is_dir() for source in sources)
        return replace(environment, floating=True) if has_tree else environment

    def read(self, key: str, node: Node, combination: Combination) -> Any:
        """Reads a field once for each set of values of the placeholders in it."""
        inputs = (key, id(node), *(id(combination.get(name)) for name in placeholders_in(node)))
        if inputs not in self.already_read:
            shape, _ = ENVIRONMENT.fields[key]
            self.already_read[inputs] = shape.read(fill(node, combination))
        return self.already_read[inputs]

    def included(self) -> list[tuple[Text, Node]]:
        return [pair for entry in self.given.values.get("include", ()) for pair in as_pairs(entry).items()]

    def used_in_values(self) -> set[str]:
        nodes = [*self.fields.values(), *(value for _, value in self.included())]
        return {name for node in nodes for name in placeholders_in(node)}

    def check_included_keys(self) -> None:
        """A misspelt field would otherwise pass for a placeholder that nothing uses."""
        known = {*ENVIRONMENT.fields, *self.axes, *placeholders_in(self.name), *self.used_in_values()}
        for key, value in self.included():
            if key not in known:
                raise unknown_key(key, value, sorted(known))
            if key not in ENVIRONMENT.fields:
                as_text(value)

    def check_axes(self, example: Environment) -> None:
        """An axis that pins nothing would put one release under the names of several."""
        listed = {package_name(one) for one in (*example.pypi, *example.conda, *example.crates)}
        steering = self.used_in_values() | {key for key, _ in self.included()}
        for axis, node in self.axes.items():
            if axis in self.fields and axis not in placeholders_in(self.fields[axis]):
                raise self.fields[axis].mistake(
                    f"`{axis}` is both an axis and a fixed field", "Remove the field; the axis sets it."
                )
            if axis not in steering and package_name(axis) in listed:
                raise node.mistake(
                    f"the axis {quoted(axis)} is used in no value, so it does not pin that package",
                    f'Write the package as "{axis}=={{{axis}}}".',
                )


def _check(environment: Environment, given: Given) -> None:
    conda = set(map(package_name, environment.conda))
    pypi = set(map(package_name, environment.pypi))

    def refuse(key: str, cause: str, hint: str) -> Exception:
        return given.place(key).mistake(f"{environment.name} {cause}", hint)

    if "python" in pypi:
        raise refuse("pypi", "lists python as a PyPI package", "Use the field instead, as in `python: 3.8`.")
    if environment.python and "python" in conda:
        raise refuse("conda", "has python both as a field and as a package", "Keep only the field.")
    for key in ("pypi", "wheels", "sources", "imports"):
        if given.values.get(key) and not environment.python:
            raise refuse(key, f"has `{key}` but no `python`", "Add the field, as in `python: 3.8`.")
    if both := conda & pypi:
        raise refuse("pypi", f"takes {min(both)} from both conda-forge and PyPI", "Keep one of them.")
    if environment.crates and "rust" not in conda:
        raise refuse("crates", "has crates but no Rust toolchain", "Add one, as in `conda: rust==1.48.0`.")
    if environment.floating and (environment.date or environment.conda_date):
        raise refuse(
            "floating",
            "is floating, so it cannot have a date",
            "Remove one of them. Under `include`, `date: null` removes an inherited date.",
        )
    if not (environment.python or conda or environment.base_image):
        raise refuse("", "has nothing in it", "Give it `python`, `conda` or `base-image`, indented under it.")
