"""Filling {placeholders} in the texts of a tree."""

import re
from collections.abc import Mapping

from harness.spec import bounds
from harness.spec.documents import PLACEHOLDER_NAME
from harness.spec.nodes import Items, Node, Pairs, Text
from harness.spec.shapes import as_pairs, as_text
from harness.text import quoted, suggest

# {{name}} stands for the text {name}.
_PLACEHOLDER = re.compile(rf"\{{(\{{{PLACEHOLDER_NAME}\}})\}}|\{{({PLACEHOLDER_NAME})\}}", re.ASCII)


def placeholders_in(node: Node) -> set[str]:
    if isinstance(node, Text):
        return {name for _, name in _PLACEHOLDER.findall(node.text) if name}
    children = node.items if isinstance(node, Items) else [value for _, value in as_pairs(node).values()]
    return {name for child in children for name in placeholders_in(child)}


def fill(node: Node, values: Mapping[str, Node]) -> Node:
    if isinstance(node, Text):
        return (
            Text(node.file, node.line, node.size, fill_text(node, values), False)
            if "{" in node.text
            else node
        )
    if isinstance(node, Items):
        return Items(node.file, node.line, node.size, [fill(item, values) for item in node.items])
    pairs = {name: (key, fill(value, values)) for name, (key, value) in as_pairs(node).items()}
    return Pairs(node.file, node.line, node.size, pairs)


def fill_text(node: Text, values: Mapping[str, Node]) -> str:
    room = bounds.FILLED_CHARACTERS

    def replacement(match: re.Match[str]) -> str:
        nonlocal room
        literal, name = match.groups()
        if literal:
            return literal
        if name not in values:
            raise node.mistake(f"{{{name}}} has no value{_where(values)}", _hint(name, values))
        value = as_text(values[name])
        if _PLACEHOLDER.search(value.text):
            raise value.mistake(f"the value of {{{name}}} holds a placeholder itself", "Write it out.")
        room -= len(value.text)
        if room < 0:
            raise node.mistake(
                f"placeholders add more than the limit of {bounds.FILLED_CHARACTERS:,} characters here",
                "Keep long texts in a file of the case.",
            )
        return "" if value.is_empty else value.text

    return _PLACEHOLDER.sub(replacement, node.text)


def _where(values: Mapping[str, Node]) -> str:
    texts = [f"{name}: {value.text}" for name, value in values.items() if isinstance(value, Text)]
    return f" in the combination {quoted(', '.join(texts))}" if texts else ""


def _hint(name: str, values: Mapping[str, Node]) -> str:
    hint = f"Give it one under `axes` or `include`, or write {{{{{name}}}}} for the braces themselves."
    return f"{suggest(name, values)} {hint}" if values else hint
