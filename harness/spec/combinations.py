"""Expands axes, `exclude` and `include` into combinations, by the rules of GitHub Actions."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from harness.spec import bounds
from harness.spec.nodes import Node, Text
from harness.spec.shapes import Given, as_items, as_pairs, as_text, unknown_key
from harness.text import quoted, suggest

Combination = dict[str, Node]
_Axes = Mapping[str, Sequence[Text]]


@dataclass
class Budget:
    """What a matrix may still expand to. It is spent before the work, so that refusing is quick."""

    variants: int = 1  # the cells that each environment makes
    environments: int = 0
    values: int = 0

    def spend(self, node: Node, *, environments: int = 0, values: int = 0) -> None:
        self.environments += environments
        self.values += values
        for what, count, limit in (
            ("environments", self.environments, bounds.ENVIRONMENTS),
            ("cells", self.environments * self.variants, bounds.CELLS),
            ("values", self.values, bounds.MATRIX_VALUES),
        ):
            if count > limit:
                raise node.mistake(
                    f"the matrix expands to more than the limit of {limit:,} {what}",
                    "Use fewer axes or values, or split the project. `crashmatrix bisect` needs no matrix.",
                )


def combine(template: Given, budget: Budget) -> list[Combination]:
    """The values of the placeholders, and the replaced fields, of each environment of a template."""
    axes = {name: _axis(name, node) for name, node in template.values.get("axes", {}).items()}
    included: Sequence[Node] = template.values.get("include", ())
    originals: dict[tuple[Text, ...], Combination] = {}
    if axes or not included:
        count = math.prod(map(len, axes.values()))
        budget.spend(template.node, environments=count, values=count * len(axes))
        for texts in product(*axes.values()):
            originals[texts] = dict(zip(axes, texts, strict=True))
    for entry in template.values.get("exclude", ()):
        for texts in _matches(_excluded(entry, axes), axes, entry, budget):
            originals.pop(texts, None)
    added: list[Combination] = []
    for entry in included:
        pairs = {str(name): value for name, value in as_pairs(entry, "torch: 1.8.0").items()}
        wanted = {name: [as_text(value)] for name, value in pairs.items() if name in axes}
        matches = [originals[texts] for texts in _matches(wanted, axes, entry, budget) if texts in originals]
        for combination in matches:
            combination.update(pairs)
        if not matches:
            budget.spend(entry, environments=1)
            added.append(pairs)
    if not originals and not added:
        raise template.place("exclude").mistake("every combination is excluded", "Exclude fewer of them.")
    return [*originals.values(), *added]


def _axis(name: str, node: Node) -> list[Text]:
    values: dict[Text, None] = {}
    for value in map(as_text, as_items(node)):
        if value in values:
            raise value.mistake(f"the axis {quoted(name)} has {quoted(value)} twice", "Remove one.")
        values[value] = None
    if not values:
        raise node.mistake(f"the axis {quoted(name)} has no values", "Give it some, or remove it.")
    return list(values)


def _excluded(entry: Node, axes: _Axes) -> _Axes:
    if not axes:
        raise entry.mistake("`exclude` matches nothing, since there are no axes", "Add axes, or remove it.")
    wanted: dict[str, list[Text]] = {}
    for name, node in as_pairs(entry, "torch: 1.8.0").items():
        if name not in axes:
            raise unknown_key(name, node, axes)
        wanted[name] = [as_text(value) for value in as_items(node) or [node]]
        for text in sorted(set(wanted[name]) - set(axes[name])):
            cause = f"`exclude` matches nothing, since the axis {quoted(name)} has no {quoted(text)}"
            raise node.mistake(cause, suggest(text, axes[name]))
    return wanted


def _matches(wanted: _Axes, axes: _Axes, entry: Node, budget: Budget) -> Iterator[tuple[Text, ...]]:
    choices = [wanted.get(name, values) for name, values in axes.items()]
    budget.spend(entry, values=math.prod(map(len, choices)) * entry.size)
    return product(*choices)
