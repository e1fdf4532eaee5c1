"""Filling {placeholders} in the texts of a tree."""

import re
from collections.abc import Mapping

from harness.errors import BadInput
from harness.spec import bounds
from harness.spec.documents import PLACEHOLDER_NAME
from harness.spec.nodes import Items, Node, Pairs, Text
from harness.spec.shapes import as_pairs, as_text
from harness.text import quoted, suggest

# {{name}} stands for the text {name}.
_PLACEHOLDER = re.compile(rf"\{{(\{{{PLACEHOLDER_NAME}\}})\}}|\{{({PLACEHOLDER_NAME})\}}", re.ASCII)


def placeholders_in(node: Node) -> set[str]:
    if isinstance(node, Text):
        return {name for _, name in _PLACEHOLDER.findall(node) if name}
    children = node if isinstance(node, Items) else as_pairs(node).values()
    return {name for child in children for name in placeholders_in(child)}


def fill(node: Node, values: Mapping[str, Node]) -> Node:
    if isinstance(node, Text):
        return Text(fill_text(node, values)).at(node.file, node.line) if "{" in node else node
    if isinstance(node, Items):
        return Items(fill(item, values) for item in node).at(node.file, node.line)
    return Pairs({key: fill(value, values) for key, value in as_pairs(node).items()}).at(node.file, node.line)


def fill_text(node: Text, values: Mapping[str, Node]) -> str:
    room = bounds.FILLED_CHARACTERS

    def replacement(match: re.Match[str]) -> str:
        nonlocal room
        literal, name = match.groups()
        if literal:
            return literal
        if name not in values:
            raise _no_value(node, name, values)
        value = as_text(values[name])
        if _PLACEHOLDER.search(value):
            raise value.mistake(f"the value of {{{name}}} holds a placeholder itself", "Write it out.")
        room -= len(value)
        if room < 0:
            raise node.mistake(
                f"placeholders add more than the limit of {bounds.FILLED_CHARACTERS:,} characters here",
                "Keep long texts in a file of the case.",
            )
        return "" if value.is_empty else value

    return str(_PLACEHOLDER.sub(replacement, node))


def _no_value(node: Text, name: str, values: Mapping[str, Node]) -> BadInput:
    cause = f"{{{name}}} has no value"
    hint = f"Give it one under `axes` or `include`, or write {{{{{name}}}}} for the braces themselves."
    if texts := ", ".join(f"{key}: {value}" for key, value in values.items() if isinstance(value, Text)):
        cause, hint = f"{cause} in the combination {quoted(texts)}", f"{suggest(name, values)} {hint}"
    return node.mistake(cause, hint)
