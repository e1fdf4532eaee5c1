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

FREE_PREFIX = "x-"
# An editor's YAML parser takes 3.8 for a number and `no` for a boolean.
ANY_SCALAR: Schema = {"type": ["string", "number", "boolean"]}
_FREE_KEYS: Schema = {f"^{FREE_PREFIX}": {}, "^<<$": {}}


@dataclass(frozen=True)
class Shape(Generic[T]):
    read: Callable[[Node], T]
    schema: Schema

    def then(self, convert: Callable[[T], U]) -> "Shape[U]":
        """Converts what was read. A BadInput from `convert` gets the file and line."""

        def read(node: Node) -> U:
            return node.blame(convert, self.read(node))

        return Shape(read, self.schema)


def _either(*schemas: Schema) -> Schema:
    """One flat choice, with the plain types gathered, which editors explain better than nested ones."""
    options = [option for schema in schemas for option in schema.get("anyOf", [schema])]
    types = [name for option in options if option.keys() == {"type"} for name in option["type"]]
    others = [option for option in options if option.keys() != {"type"}]
    options = [{"type": list(dict.fromkeys(types))}, *others] if types else others
    return options[0] if len(options) == 1 else {"anyOf": options}


def as_text(node: Node) -> Text:
    if isinstance(node, Text):
        if "\0" in node.text:
            raise node.mistake("a value cannot hold a NUL character", "Remove it.")
        return node
    if isinstance(node, Items):
        raise node.mistake("expected a single value, found a list", f"Give one value. {QUOTE_HINT}")
    raise node.mistake(
        "expected a single value, found a mapping",
        'Quote a value that starts with a brace or holds ": ", as in "{torch}".',
    )


def as_items(node: Node) -> list[Node]:
    """A single value stands for a list of one, and a list within a list (an alias) for its items."""
    if isinstance(node, Items):
        return [item for child in node.items for item in as_items(child)]
    return [] if node.is_empty else [node]


def as_pairs(node: Node, example: str = "key: value") -> dict[str, tuple[Text, Node]]:
    if isinstance(node, Pairs):
        return {name: pair for name, pair in node.pairs.items() if not name.startswith(FREE_PREFIX)}
    if node.is_empty:
        return {}
    found = quoted(node.text) if isinstance(node, Text) else "a list"
    raise node.mistake(
        f"expected a mapping, found {found}",
        f"Write lines like `{example}`, with a space after the colon and no dash in front.",
    )


TEXT = Shape(lambda node: as_text(node).text, ANY_SCALAR)


def choice(what: str, options: Mapping[str, T], schema: Schema | None = None) -> Shape[T]:
    def pick(text: str) -> T:
        if text.strip().lower() not in options:
            raise BadInput(f"{quoted(text)} is not {what}", suggest(text, options))
        return options[text.strip().lower()]

    return Shape(TEXT.then(pick).read, schema or {"enum": list(options)})


FLAG = choice(
    "true or false",
    {"true": True, "false": False, "yes": True, "no": False, "on": True, "off": False},
    {"type": ["boolean", "string"]},
)


def many(item: Shape[T]) -> Shape[tuple[T, ...]]:
    def read(node: Node) -> tuple[T, ...]:
        # A placeholder may be filled with nothing, to leave a package out of some environments.
        return tuple(item.read(one) for one in as_items(node) if not isinstance(one, Text) or one.text)

    entry = _either(item.schema, {"type": ["array", "null"]})
    return Shape(read, _either(item.schema, {"type": "array", "items": entry}))


def named(key: Shape[str], value: Shape[T], example: str) -> Shape[dict[str, T]]:
    """A mapping whose keys the user chooses."""

    def read(node: Node) -> dict[str, T]:
        return {key.read(name): value.read(child) for name, child in as_pairs(node, example).values()}

    return Shape(read, open_mapping({}, value.schema))


def open_mapping(properties: Schema, others: Schema | bool) -> Schema:
    return {
        "type": ["object", "null"],
        "properties": properties,
        "patternProperties": _FREE_KEYS,
        "additionalProperties": others,
    }


def unknown_key(key: Text, value: Node, known: Iterable[str]) -> BadInput:
    hint = suggest(key.text, known)
    if isinstance(value, Text) and not value.text:
        # In {a: x,y} the y is a key without a value, and so is all of {a:x}.
        hint += f" {QUOTE_HINT} A key needs a space after its colon."
    return key.mistake(f"unknown key {quoted(key.text)}", hint)


@dataclass(frozen=True)
class Found:
    """The keys that a section was given, with their values and places."""

    node: Node
    nodes: dict[str, Node]
    values: dict[str, Any]

    def mistake(self, key: str, cause: str, hint: str) -> BadInput:
        return self.nodes.get(key, self.node).mistake(cause, hint)

    def arguments(self, *keys: str) -> dict[str, Any]:
        """Those of these keys, or of all, that were given; the model has the defaults of the others."""
        return {key.replace("-", "_"): self.values[key] for key in keys or self.values if key in self.values}


class Section:
    """A mapping with fixed keys, each with its shape and description. An empty value is an absent one."""

    def __init__(self, fields: Mapping[str, tuple[Shape[Any], str]]) -> None:
        self.fields = fields
        properties = {
            key: {"description": description, **_either(shape.schema, {"type": ["null"]})}
            for key, (shape, description) in fields.items()
        }
        self.shape = Shape(self.read, open_mapping(properties, False))

    def given(self, node: Node) -> dict[str, Node]:
        pairs = as_pairs(node, f"{next(iter(self.fields))}: ...")
        for name, (key, value) in pairs.items():
            if name not in self.fields:
                raise unknown_key(key, value, self.fields)
        return {name: value for name, (_, value) in pairs.items() if not value.is_empty}

    def read(self, node: Node) -> Found:
        nodes = self.given(node)
        return Found(node, nodes, {key: self.fields[key][0].read(value) for key, value in nodes.items()})


def or_text(key: str, section: Section) -> Shape[Found]:
    """Lets `value` stand for `{key: value}`."""
    shape, _ = section.fields[key]

    def read(node: Node) -> Found:
        return Found(node, {}, {key: shape.read(node)}) if isinstance(node, Text) else section.read(node)

    return Shape(read, _either(shape.schema, section.shape.schema))
