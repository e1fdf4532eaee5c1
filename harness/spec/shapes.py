"""The parts that documents are defined from. Each both reads a node and describes itself in JSON Schema."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from harness.errors import BadInput
from harness.spec.nodes import QUOTE_HINT, Items, Node, Pairs, Text
from harness.text import quoted, suggest

T = TypeVar("T")
U = TypeVar("U")
Schema = dict[str, Any]

_FREE_PREFIX = "x-"
_NOTHING: Schema = {"type": "null"}


@dataclass(frozen=True)
class Shape(Generic[T]):
    """How to read one kind of value, and the schema of what may be written for it."""

    read: Callable[[Node], T]
    schema: Schema

    def then(self, convert: Callable[[T], U]) -> "Shape[U]":
        """Converts what was read. A BadInput from `convert` gets the file and line."""
        return Shape(lambda node: node.blame(convert, self.read(node)), self.schema)


def as_text(node: Node) -> Text:
    if isinstance(node, Items):
        raise node.mistake("expected a single value, found a list", f"Give one value. {QUOTE_HINT}")
    if isinstance(node, Pairs):
        hint = 'Quote a value that starts with a brace or holds ": ", as in "{torch}".'
        raise node.mistake("expected a single value, found a mapping", hint)
    if "\0" in node:
        raise node.mistake("a value cannot hold a NUL character", "Remove it.")
    return node


def as_items(node: Node) -> list[Node]:
    """A single value stands for a list of one, and a list within a list (an alias) for its items."""
    if isinstance(node, Items):
        return [item for child in node for item in as_items(child)]
    return [] if node.is_empty else [node]


def as_pairs(node: Node, example: str = "key: value") -> dict[Text, Node]:
    if isinstance(node, Pairs):
        return {key: value for key, value in node.items() if not key.startswith(_FREE_PREFIX)}
    if node.is_empty:
        return {}
    raise node.mistake(
        f"expected a mapping, found {quoted(node) if isinstance(node, Text) else 'a list'}",
        f"Write lines like `{example}`, with a space after the colon and no dash in front.",
    )


# An editor's YAML parser takes 3.8 for a number and `no` for a boolean.
TEXT = Shape(lambda node: str(as_text(node)), {"type": ["string", "number", "boolean"]})


def choice(what: str, options: Mapping[str, T], schema: Schema | None = None) -> Shape[T]:
    def pick(text: str) -> T:
        if text.strip().lower() not in options:
            raise BadInput(f"{quoted(text)} is not {what}", suggest(text, options))
        return options[text.strip().lower()]

    return Shape(TEXT.then(pick).read, schema or {"enum": list(options)})


def many(item: Shape[T]) -> Shape[tuple[T, ...]]:
    # A placeholder may be filled with nothing, to leave a package out of some environments.
    return Shape(
        lambda node: tuple(item.read(one) for one in as_items(node) if one),
        _either(item.schema, {"type": "array", "items": _either(item.schema, {"type": ["array", "null"]})}),
    )


def named(key: Shape[str], value: Shape[T], example: str) -> Shape[dict[str, T]]:
    """A mapping whose keys the user chooses."""
    return Shape(
        lambda node: {key.read(name): value.read(child) for name, child in as_pairs(node, example).items()},
        mapping_schema({}, value.schema),
    )


def mapping_schema(properties: Schema, others: Schema | bool) -> Schema:
    return {
        "type": ["object", "null"],
        "properties": properties,
        "patternProperties": {f"^{_FREE_PREFIX}": {}, "^<<$": {}},
        "additionalProperties": others,
    }


def _either(*schemas: Schema) -> Schema:
    """One flat choice, which editors explain better than nested ones."""
    return {"anyOf": [option for schema in schemas for option in schema.get("anyOf", [schema])]}


def unknown_key(key: Text, value: Node, known: Iterable[str]) -> BadInput:
    # In {a: x,y} the y is a key without a value, and so is all of {a:x}.
    more = f" {QUOTE_HINT} A key needs a space after its colon." if value == "" else ""
    return key.mistake(f"unknown key {quoted(key)}", suggest(key, known) + more)


@dataclass(frozen=True)
class Given:
    """The keys that a section was given, with their values and places."""

    node: Node
    nodes: dict[str, Node]
    values: dict[str, Any]

    def place(self, key: str) -> Node:
        return self.nodes.get(key, self.node)

    def arguments(self, *keys: str) -> dict[str, Any]:
        """The values of these keys, or of all, as keyword arguments. The model has the others' defaults."""
        return {key.replace("-", "_"): self.values[key] for key in keys or self.values if key in self.values}


class YamlSection:
    """A mapping with fixed keys, each with its shape and description. An empty value is an absent one.

    With `short_for`, a single text stands for a mapping with just that key.
    """

    def __init__(self, fields: Mapping[str, tuple[Shape[Any], str]], short_for: str | None = None) -> None:
        self.fields, self._short_for = fields, short_for
        self.properties = {
            key: {"description": description, **_either(shape.schema, _NOTHING)}
            for key, (shape, description) in fields.items()
        }
        schema = mapping_schema(self.properties, False)
        self.shape = Shape(self.read, _either(fields[short_for][0].schema, schema) if short_for else schema)

    def read(self, node: Node) -> Given:
        nodes: dict[str, Node] = {}
        if self._short_for and isinstance(node, Text):
            nodes[self._short_for] = node
        else:
            for key, value in as_pairs(node, f"{next(iter(self.fields))}: ...").items():
                if key not in self.fields:
                    raise unknown_key(key, value, self.fields)
                nodes |= {} if value.is_empty else {str(key): value}
        return Given(node, nodes, {key: self.fields[key][0].read(value) for key, value in nodes.items()})
