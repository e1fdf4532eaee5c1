"""What the code around a line of a reproducer says about an exception that is raised there."""

import ast
import builtins
import warnings
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_BROAD = {"BaseException", "Exception", "AttributeError", "TypeError", "ImportError"}


@lru_cache(maxsize=16)
def nodes_of(source: bytes) -> list[ast.AST]:
    """Its statements and comprehensions, outer ones first. None for code that only a newer Python parses."""
    with suppress(SyntaxError, ValueError, RecursionError), warnings.catch_warnings(action="ignore"):
        return [
            node for node in ast.walk(ast.parse(source)) if isinstance(node, (ast.stmt, *_COMPREHENSIONS))
        ]
    return []


def covers(node: ast.AST, line: int) -> bool:
    return isinstance(node, ast.stmt | ast.expr) and node.lineno <= line <= (node.end_lineno or 0)


def calls_in(around: Sequence[ast.AST]) -> tuple[set[str], set[str]]:
    """Of the code that covers a line, the functions that it calls last, and those that it calls before."""
    statements = [node for node in around if isinstance(node, ast.stmt) and not hasattr(node, "body")]

    def calls(nodes: Sequence[ast.AST]) -> list[ast.Call]:
        found = (one for node in nodes for one in ast.walk(node) if isinstance(one, ast.Call))
        return [call for call in found if ast.unparse(call.func) != "print"]

    names = {call: ast.unparse(call.func).rpartition(".")[2] for call in calls(statements)}
    earlier = {*calls(statements[:-1]), *(one for call in names for one in calls([call]) if one is not call)}
    return {names[call] for call in names.keys() - earlier}, {names[call] for call in earlier}


def is_over_inputs(node: ast.AST) -> bool:
    """Whether it is a loop that uses its variable, as opposed to one that only repeats a call."""
    if isinstance(node, ast.For):
        targets = [node.target]
    elif isinstance(node, _COMPREHENSIONS):  # one that calls no package only builds an argument
        called = {ast.unparse(one.func) for one in ast.walk(node) if isinstance(one, ast.Call)}
        targets = [one.target for one in node.generators if called - vars(builtins).keys()]
    else:
        return False
    return any(_names(target, ast.Store) & _names(node, ast.Load) for target in targets)


def swallows(node: ast.AST) -> bool:
    """Whether it steps around a missing name, or catches that error and neither shows nor raises it."""
    if isinstance(node, ast.If):
        return "hasattr" in _names(node.test, ast.Load)
    if isinstance(node, ast.With):
        managers = [one.context_expr for one in node.items if "suppress" in ast.unparse(one)]
        return any(_names(one, ast.Load) & _BROAD for one in managers)
    return any(
        (handler.type is None or _names(handler.type, ast.Load) & _BROAD)
        and not _names(handler, ast.Load) & {handler.name, "traceback", "logging"}
        and not any(isinstance(one, ast.Raise) for one in ast.walk(handler))
        for handler in (node.handlers if isinstance(node, ast.Try) else ())
    )


def _names(node: ast.AST, use: type[ast.expr_context]) -> set[str]:
    return {one.id for one in ast.walk(node) if isinstance(one, ast.Name) and isinstance(one.ctx, use)}
