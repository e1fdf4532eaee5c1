"""A YAML file as texts, lists and mappings that know their lines.

PyYAML composes the tree. Its constructors are not used, since they turn 1.10 into 1.1, forget the lines,
and let a repeated key win silently.
"""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Self, TypeVar

import yaml

from harness.errors import BadInput
from harness.spec import bounds
from harness.spec.model import MIB
from harness.text import quoted

T = TypeVar("T")

QUOTE_HINT = 'Quote a value that holds a comma, a brace, a bracket or ": ", as in "torch>=1.8,<1.9".'
LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)  # every value stays text

_HARMLESS_TAG = re.compile(r"tag:yaml\.org,2002:(str|int|float|bool|timestamp|seq|map|merge)")
_TOO_DEEP = f"values are nested deeper than the limit of {bounds.NESTING}"
# The likely cause of a syntax error, by what is found in the file or in PyYAML's message.
_SYNTAX_HINTS = {
    "undefined alias": "Define it with &name above, or quote a text that starts with *.",
    r"(?m)^ *\t": "Indent with spaces, not tabs.",
    "\xa0": "The file holds no-break spaces, as text pasted from a web page does. Use plain spaces.",
    r"\A\s*```": "Remove the ``` lines around the YAML.",
    "": f"{QUOTE_HINT} Otherwise check the indentation, and that brackets and quotes are closed.",
}


class Located:
    """A value's place in its file."""

    file: str
    line: int
    size = 1  # how many values it stands for, with aliases expanded
    bare = False  # a text that was written without quotes

    def at(self, file: str, line: int) -> Self:
        self.file, self.line = file, line
        return self

    @property
    def is_empty(self) -> bool:
        return (
            (self.bare and self in ("", "~", "null", "Null", "NULL")) if isinstance(self, str) else not self
        )

    def mistake(self, cause: str, hint: str | None) -> BadInput:
        return BadInput(f"{self.file}:{self.line}: {cause}", hint)

    def blame(self, function: Callable[..., T], *arguments: object) -> T:
        """Calls a function that knows nothing of files, and adds this place to its BadInput."""
        try:
            return function(*arguments)
        except BadInput as error:
            raise self.mistake(error.message, error.hint) from None


class Text(str, Located): ...


class Items(list["Node"], Located): ...


class Pairs(dict[Text, "Node"], Located): ...


Node = Text | Items | Pairs


def shown_path(path: Path) -> str:
    """Relative to the working folder if it is inside, so that editors and terminals link to it."""
    text = str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
    return text if text.isprintable() else repr(text)


def read_tree(path: Path) -> Node:
    file = shown_path(path)
    if path.stat().st_size > bounds.FILE_BYTES:
        raise BadInput(
            f"{file} is larger than the limit of {bounds.FILE_BYTES // MIB} MiB.",
            "Use axes and anchors for what repeats, and keep data in files of its own.",
        )
    try:
        return parse_tree(path.read_text(encoding="utf-8-sig"), file)
    except UnicodeError as error:
        raise BadInput(f"{file} is not UTF-8 text: {error}", "Save it as UTF-8.") from error


def parse_tree(text: str, file: str) -> Node:
    try:
        check_nesting(text)
        trees = map(_Converter(file).convert, yaml.compose_all(text, LOADER))
        first, *others = [tree for tree in trees if not tree.is_empty] or [Pairs().at(file, 1)]
    except yaml.MarkedYAMLError as error:
        found, begun = error.problem_mark, error.context_mark
        line = found.line if found else 0
        cause = f"{file}:{line + 1}: this is not valid YAML: {error.problem}"
        if begun and begun.line != line:
            cause += f" ({error.context} that begins on line {begun.line + 1})"
        hint = next(hint for sign, hint in _SYNTAX_HINTS.items() if re.search(sign, text + cause))
        raise BadInput(cause, hint) from error
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, text.find(chr(error.character)))
        cause = f"{file}:{line + 1}: the character U+{error.character:04X} is not allowed in YAML"
        raise BadInput(cause, "Remove it, and save the file as UTF-8.") from error
    if others:
        raise others[0].mistake("a second YAML document begins here", "Remove the `---` above it.")
    return first


def check_nesting(text: str) -> None:
    """Raises a YAMLError for what would overflow the stack of PyYAML's composer, which is written in C."""
    depth = 0
    for event in yaml.parse(text, LOADER):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > bounds.NESTING + 1:
            raise yaml.MarkedYAMLError(problem=_TOO_DEEP, problem_mark=event.start_mark)  # type: ignore[arg-type]


class _Converter:
    """Copies PyYAML's tree. That expands its aliases, so the copy is counted against the limits."""

    def __init__(self, file: str) -> None:
        self.file = file
        self.values = 0

    def convert(self, source: yaml.Node, depth: int = 0) -> Node:
        node: Node = Pairs() if isinstance(source, yaml.MappingNode) else Items()
        node = Text(source.value) if isinstance(source, yaml.ScalarNode) else node
        node.at(self.file, source.start_mark.line + 1)
        before = self.values
        self.values += 1 + len(node) // bounds.CHARACTERS_PER_VALUE
        if depth > bounds.NESTING:
            raise node.mistake(_TOO_DEEP, "Look for unclosed brackets, or an alias inside its own anchor.")
        if self.values > bounds.FILE_VALUES:
            raise node.mistake(
                f"with any aliases expanded, the file passes the limit of {bounds.FILE_VALUES:,} values",
                "Use axes for what repeats, and fewer aliases inside anchors.",
            )
        if not _HARMLESS_TAG.fullmatch(source.tag):
            cause = f"the tag {quoted(source.tag)} is not supported"
            raise node.mistake(cause, "Quote a value that starts with !.")
        if isinstance(node, Items):
            node += (self.convert(child, depth + 1) for child in source.value)
        elif isinstance(node, Pairs):
            _fill(node, [(self.convert(k, depth + 1), self.convert(v, depth + 1)) for k, v in source.value])
        node.size, node.bare = self.values - before, not getattr(source, "style", None)
        return node


def _fill(mapping: Pairs, pairs: list[tuple[Node, Node]]) -> None:
    """A mapping's own keys win over merged ones, and an earlier merged mapping over a later one."""
    lines: dict[str, int] = {}
    for key, value in pairs:
        if not isinstance(key, Text):
            raise key.mistake("a key must be text", 'Quote a key that starts with a brace, as in "{torch}":.')
        if key in lines:
            hint = "Merge several anchors with `<<: [*a, *b]`." if key == "<<" else "Rename or remove one."
            raise key.mistake(f"the key {quoted(key)} is already on line {lines[key]}", hint)
        lines[key] = key.line
        if key != "<<":
            mapping[key] = value
            continue
        for merged in value if isinstance(value, Items) else [value]:
            if not isinstance(merged, Pairs):
                raise key.mistake("only mappings can be merged with <<", "Write `key: *name` for a list.")
            mapping |= {name: one for name, one in merged.items() if name not in mapping}
