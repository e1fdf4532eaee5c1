"""What the code around a line of a reproducer says about an exception that is raised there."""

import ast
import builtins
import warnings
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


def calls_in(statement: ast.stmt | None) -> tuple[set[str], set[str]]:
    """The functions that a statement calls last, and those whose results it passes on to another call."""
    nodes = ast.walk(statement) if statement and not hasattr(statement, "body") else ()
    calls = [node for node in nodes if isinstance(node, ast.Call) and ast.unparse(node.func) != "print"]
    inner = {one for call in calls for one in ast.walk(call) if one is not call and one in calls}
    names = {call: ast.unparse(call.func).rpartition(".")[2] for call in calls}
    return {names[call] for call in calls if call not in inner}, {
        names[call] for call in calls if call in inner
    }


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
    """Whether it catches a missing name among other exceptions, and neither shows nor raises it."""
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
