"""A YAML file as a tree of texts that know their lines.

It is built from the parser's events, since PyYAML's own loaders turn 1.10 into 1.1, let a repeated key
win silently, and put no bound on nesting or aliases.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import yaml

from harness.errors import BadInput
from harness.spec import bounds
from harness.spec.model import MIB
from harness.text import quoted, suggest

T = TypeVar("T")

QUOTE_HINT = 'Quote a value that holds a comma, a brace, a bracket or ": ", as in "torch>=1.8,<1.9".'

LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)  # every value stays text
_HARMLESS_TAG = re.compile(r"tag:yaml\.org,2002:(str|int|float|bool|timestamp|seq|map|merge)")
_NOTHING = frozenset({"", "~", "null", "Null", "NULL"})


@dataclass(slots=True, eq=False)
class Node:
    file: str
    line: int
    size: int  # how many values it stands for, aliases expanded

    @property
    def is_empty(self) -> bool:
        raise NotImplementedError

    def mistake(self, cause: str, hint: str | None) -> BadInput:
        return BadInput(f"{self.file}:{self.line}: {cause}", hint)

    def blame(self, function: Callable[..., T], *arguments: object) -> T:
        """Calls a function that knows no files, and gives its BadInput this place."""
        try:
            return function(*arguments)
        except BadInput as error:
            raise self.mistake(error.message, error.hint) from None


@dataclass(slots=True, eq=False)
class Text(Node):
    text: str
    bare: bool  # written without quotes

    @property
    def is_empty(self) -> bool:
        return self.bare and self.text in _NOTHING


@dataclass(slots=True, eq=False)
class Items(Node):
    items: list[Node]

    @property
    def is_empty(self) -> bool:
        return not self.items


@dataclass(slots=True, eq=False)
class Pairs(Node):
    pairs: dict[str, tuple[Text, Node]]

    @property
    def is_empty(self) -> bool:
        return not self.pairs


def shown_path(path: Path) -> str:
    """Relative to the working folder if it is inside, so that editors and terminals link to it."""
    text = str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
    return text if text.isprintable() else repr(text)


def read_tree(path: Path) -> Node:
    file = shown_path(path)
    try:
        if path.stat().st_size > bounds.FILE_BYTES:
            raise BadInput(
                f"{file} is larger than the limit of {bounds.FILE_BYTES // MIB} MiB.",
                "Use axes and anchors for what repeats, and keep data in files of its own.",
            )
        return parse_tree(path.read_text(encoding="utf-8-sig"), file)
    except UnicodeError as error:
        raise BadInput(f"{file} is not UTF-8 text: {error}", "Save it as UTF-8.") from error


def parse_tree(text: str, file: str) -> Node:
    try:
        return _Composer(yaml.parse(text, LOADER), file).document()
    except yaml.MarkedYAMLError as error:
        raise _syntax_mistake(error, text, file) from error
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, text.find(chr(error.character))) + 1
        raise BadInput(
            f"{file}:{line}: the character U+{error.character:04X} is not allowed in YAML",
            "Remove it, and save the file as UTF-8.",
        ) from error


def _syntax_mistake(error: yaml.MarkedYAMLError, text: str, file: str) -> BadInput:
    found, begun = error.problem_mark, error.context_mark
    lines = text.split("\n")
    index = min(found.line if found else 0, len(lines) - 1)
    cause = f"this is not valid YAML: {error.problem}"
    if begun and begun.line != index:
        cause += f" ({error.context} that begins on line {begun.line + 1})"
    if re.match(r" *\t", lines[index]):
        hint = "Indent with spaces, not tabs."
    elif "\N{NO-BREAK SPACE}" in text:
        hint = "The file holds no-break spaces, as text pasted from a web page does. Use plain spaces."
    elif text.lstrip().startswith("```"):
        hint = "Remove the ``` lines around the YAML."
    else:
        hint = f"{QUOTE_HINT} Otherwise check the indentation, and that brackets and quotes are closed."
    return BadInput(f"{file}:{index + 1}: {cause}", hint)


class _Composer:
    def __init__(self, events: Iterator[yaml.Event], file: str) -> None:
        self.events = events
        self.file = file
        self.anchors: dict[str, tuple[Node, int]] = {}  # each with the height of its tree
        self.values = 0
        self.deepest = 0

    def document(self) -> Node:
        root: Node = Text(self.file, 1, 1, "", True)
        for event in self.events:
            if isinstance(event, yaml.DocumentStartEvent):
                node = self.node(next(self.events), 0)
                if node.is_empty:
                    continue
                if not root.is_empty:
                    raise node.mistake("a second YAML document begins here", "Remove the `---` above it.")
                root = node
        return root

    def node(self, event: yaml.Event, depth: int) -> Node:
        assert isinstance(event, yaml.NodeEvent) and event.start_mark
        here = Node(self.file, event.start_mark.line + 1, 1)
        if isinstance(event, yaml.AliasEvent):
            node, height = self.aliased(event.anchor or "", here)
            self.count(here, node.size, depth + height)
            return node
        tag = getattr(event, "tag", None)
        if tag and not _HARMLESS_TAG.fullmatch(tag):
            raise here.mistake(f"the tag {quoted(tag)} is not supported", "Quote a value that starts with !.")
        deepest_outside, self.deepest = self.deepest, depth
        if isinstance(event, yaml.ScalarEvent):
            size = 1 + len(event.value) // bounds.CHARACTERS_PER_VALUE
            self.count(here, size, depth)
            node = Text(self.file, here.line, size, event.value, not event.style and not tag)
        else:
            node = self.collection(event, here, depth)
        if event.anchor:
            self.anchors[event.anchor] = (node, self.deepest - depth)
        self.deepest = max(self.deepest, deepest_outside)
        return node

    def aliased(self, name: str, here: Node) -> tuple[Node, int]:
        if name not in self.anchors:
            hint = (
                "Define it with &name above, outside the value that uses it; quote a text that starts with *."
            )
            raise here.mistake(
                f"no anchor {quoted(name)} is complete before this alias",
                f"{hint} {suggest(name, self.anchors)}" if self.anchors else hint,
            )
        return self.anchors[name]

    def count(self, here: Node, values: int, depth: int) -> None:
        self.values += values
        self.deepest = max(self.deepest, depth)
        if depth > bounds.NESTING:
            raise here.mistake(
                f"values are nested deeper than the limit of {bounds.NESTING}", "Look for unclosed brackets."
            )
        if self.values > bounds.FILE_VALUES:
            raise here.mistake(
                f"with any aliases expanded, the file passes the limit of {bounds.FILE_VALUES:,} values",
                "Use axes for what repeats, and fewer aliases inside anchors.",
            )

    def collection(self, start: yaml.Event, here: Node, depth: int) -> Node:
        before = self.values
        self.count(here, 1, depth)
        children = []
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            children.append(self.node(event, depth + 1))
        if isinstance(start, yaml.SequenceStartEvent):
            return Items(self.file, here.line, self.values - before, children)
        return Pairs(self.file, here.line, self.values - before, _paired(children))


def _paired(children: list[Node]) -> dict[str, tuple[Text, Node]]:
    """A mapping's own keys win over merged ones, and an earlier merged mapping over a later one."""
    pairs: dict[str, tuple[Text, Node]] = {}
    own: dict[str, Text] = {}
    for key, value in zip(children[::2], children[1::2], strict=True):
        if not isinstance(key, Text):
            raise key.mistake("a key must be text", 'Quote a key that starts with a brace, as in "{torch}":.')
        if key.text in own:
            raise key.mistake(
                f"the key {quoted(key.text)} is already on line {own[key.text].line}",
                "Merge several anchors with `<<: [*a, *b]`." if key.text == "<<" else "Rename or remove one.",
            )
        own[key.text] = key
        if key.text != "<<":
            pairs[key.text] = (key, value)
            continue
        for merged in value.items if isinstance(value, Items) else [value]:
            if not isinstance(merged, Pairs):
                raise key.mistake("only mappings can be merged with <<", "Write `key: *name` for a list.")
            for name, pair in merged.pairs.items():
                pairs.setdefault(name, pair)
    return pairs
