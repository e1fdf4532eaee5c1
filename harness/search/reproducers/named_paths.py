"""The paths that Python source may name, and the files that they stand for."""

import ast
import os
import re
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path

from harness.search.reproducers.sources import called_name
from harness.spec.bounds import CASE_ENTRIES

_JOINERS = ("join", "joinpath", "Path", "PurePath")
_PLACEHOLDER = re.compile(r"\{[^{}]*\}|%[\d.]*[sdif]")
_COMPUTED = "\0"  # stands for a part of a path that only a run would tell


def named_paths(tree: ast.Module) -> set[str]:
    """The texts that may be paths. Joined parts make one path, and a computed part of a name is a `*`."""
    paths = set()
    waiting: list[ast.AST] = [tree]
    while waiting:
        node = waiting.pop()
        parts = _parts_of(node)
        texts = [_text_of(part) for part in parts]
        if parts != [node]:
            waiting += [part for part, text in zip(parts, texts, strict=True) if text is None]
        elif isinstance(node, ast.Dict):
            waiting += node.values  # a key such as "data" is no folder
        elif isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant):
            waiting.append(node.value)
        elif isinstance(node, ast.JoinedStr):
            waiting += [part for part in node.values if not isinstance(part, ast.Constant)]
        else:
            waiting += ast.iter_child_nodes(node)
        waiting += [node.func] if isinstance(node, ast.Call) and parts != [node] else []
        # An unknown start is a folder such as that of __file__. An unknown end may be anything in the folder.
        joined = "/".join(text or _COMPUTED for text in texts)
        paths.add(re.sub(f"^({_COMPUTED}/)+|(/{_COMPUTED})+$", "", joined))
    return {path.replace(_COMPUTED, "*") for path in paths if _is_definite(path)}


def matching_paths(start: Path, pattern: str) -> list[Path]:
    """The paths that exist for a pattern, in which `*` stands for any part of one name."""
    found = [start]
    for part in pattern.replace("**", "*").split("/"):
        if "*" in part:
            inside = (path for folder in found for path in sorted(folder.glob("[!.]*")))
            found = list(islice((path for path in inside if fnmatchcase(path.name, part)), CASE_ENTRIES))
        else:
            found = [Path(os.path.normpath(path / part)) for path in found]
    return [path for path in found if os.path.exists(path)]


def _is_definite(path: str) -> bool:
    """False for what would match files by chance: "*", `name + "s"`, `f"{name}.txt"`."""
    if _COMPUTED in path:
        return bool(re.search(r"\w.*\.\w+$|^[\w.-]+/", path))
    return bool(re.search(r"\.\w+$|^[\w.-]+/" if "*" in path else r"\w", path))


def _parts_of(node: ast.AST) -> list[ast.AST]:
    """The operands of `a / b` or of a call that joins paths. Any other node is its own only part."""
    parts: list[ast.AST] = []
    while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div):
        parts.insert(0, node.right)
        node = node.left
    if isinstance(node, ast.Call) and node.args and called_name(node) in _JOINERS:
        return [*node.args, *parts]
    return [node, *parts]


def _text_of(node: ast.AST) -> str | None:
    match node:
        case ast.Constant(str(text)):
            return _PLACEHOLDER.sub(_COMPUTED, text)
        case ast.JoinedStr(parts):
            return "".join(_text_of(part) or _COMPUTED for part in parts)
        case ast.BinOp(left, ast.Add(), ast.Constant(str(text))):
            return (
                left.value if isinstance(left, ast.Constant) and isinstance(left.value, str) else _COMPUTED
            ) + text
    return None
