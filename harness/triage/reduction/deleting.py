"""Edits that take something away: statements, the blocks around them, and parts of expressions."""

import ast
from collections import defaultdict
from collections.abc import Iterator

from harness.search.reproducers import sources
from harness.triage.reduction.edits import (
    FUNCTIONS,
    Edit,
    assignment,
    bound_by,
    nodes_in,
    position_of,
    uses_in,
)
from harness.triage.reduction.recording import Recording
from harness.triage.reduction.values import value_of

_FEW_ITEMS = 8


def skipped_statements(tree: ast.Module, recording: Recording) -> Iterator[Edit]:
    """The statements that never ran, and the functions that were never called."""
    for node in reversed(list(nodes_in(tree, ast.stmt))):
        last = node.body[-1] if isinstance(node, FUNCTIONS) else node
        is_idle = position_of(last) in recording.skipped and all(
            position_of(one) in recording.skipped or isinstance(getattr(one, "value", None), ast.Constant)
            for one in getattr(node, "body", ())
        )
        if is_idle:
            yield {node: None}


def statements(tree: ast.Module, recording: Recording) -> Iterator[Edit]:
    """Each statement off the crash's stack. The last comes first, so that a name's uses go before it."""
    uses = uses_in(tree)
    for node in reversed(list(nodes_in(tree, ast.stmt))):
        if position_of(node) not in recording.kept and not isinstance(node, ast.Pass):
            yield {node: None}
        if isinstance(node, ast.Import | ast.ImportFrom) and len(node.names) > 1:
            yield from ({alias: None} for alias in node.names if not uses[bound_by(alias)])


def output_statements(tree: ast.Module, recording: Recording) -> Iterator[Edit]:
    """Those that print, log or check, which are scattered through a script and seldom matter."""
    talking = ("print", "debug", "info", "warning", "error", "basicConfig", "pprint")
    for node in nodes_in(tree, ast.stmt):
        is_output = isinstance(node, ast.Expr) and sources.called_name(node.value) in talking
        if (is_output or isinstance(node, ast.Assert)) and position_of(node) not in recording.kept:
            yield {node: None}


def blocks(tree: ast.Module, recording: Recording) -> Iterator[Edit]:
    """Each `if`, loop, `with` and `try`, replaced by the statements inside it."""
    for node in nodes_in(tree, ast.stmt):
        match node:
            case ast.If(_, body, orelse):
                has_run = not isinstance(body[0], ast.Pass) and position_of(body[0]) not in recording.skipped
                yield from ({node: branch} for branch in ((body, orelse) if has_run else (orelse,)) if branch)
            case ast.While():
                yield {node: node.body}
            case ast.For(target, items, body):
                last = items.elts[-1:] if isinstance(items, ast.List | ast.Tuple) else []
                first = ast.Call(
                    ast.Name("next", ast.Load()), [ast.Call(ast.Name("iter", ast.Load()), [items], [])], []
                )
                value = value_of(target, tree, recording) or next(iter(last), first)
                yield {node: [assignment(target, value), *body]}
            case ast.With(items, body):
                opening = [
                    assignment(one.optional_vars, one.context_expr) for one in items if one.optional_vars
                ]
                yield {node: [*opening, *body]}
            case ast.Try():
                yield {node: [*node.body, *node.orelse, *node.finalbody]}


def parts_of_expressions(tree: ast.Module, recording: Recording) -> Iterator[Edit]:
    """Items, arguments, operands, decorators, base classes and annotations, one at a time."""
    yield from _items(tree)
    uses, imported = uses_in(tree), set(map(bound_by, nodes_in(tree, ast.alias)))
    for node in nodes_in(tree, ast.AST):
        match node:
            case ast.Assign([ast.Name(name)], value) if not uses[name]:
                yield {node: ast.Expr(value)}
            case ast.Assign(
                [ast.Subscript(ast.Name(name)) | ast.Attribute(ast.Name(name))], value
            ) | ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "append" | "add"), [value])):
                yield {node: assignment(name, value)}  # an object in the place of its container
            case ast.Assert(value) | ast.Expr(ast.Attribute(value)) | ast.Return(ast.expr() as value):
                yield {node: ast.Expr(value)}
            case ast.AnnAssign(target, _, ast.expr() as value):
                yield {node: assignment(target, value)}
            case ast.Call(function, arguments, keywords):
                inner = [*arguments[:2], *([function.value] if isinstance(function, ast.Attribute) else [])]
                yield from ({node: one} for one in inner if ast.unparse(one) not in imported)
                yield from ({one: None} for one in (*keywords, *arguments[1:][-1:]))
            case ast.BinOp(left, _, right) | ast.IfExp(_, left, right) | ast.Compare(left, _, [right]):
                yield from ({node: left}, {node: right})
            case ast.BoolOp(_, values) | ast.List([_] as values, ast.Load()):
                yield from ({node: one} for one in values)
            case ast.Subscript(value, _, ast.Load()):
                yield {node: value}
            case ast.comprehension(ifs=conditions):
                yield from ({one: None} for one in conditions)
            case ast.Constant(str(text)) if len(lines := text.splitlines(keepends=True)) > 1:
                for dropped in _portions(len(lines)):
                    yield {node: ast.Constant("".join(lines[: dropped.start] + lines[dropped.stop :]))}
            case ast.ClassDef():
                yield from ({one: None} for one in (*node.decorator_list, *node.bases, *node.keywords))
            case ast.FunctionDef():
                yield from ({one: None} for one in node.decorator_list)
                hints = [node.returns, *(one.annotation for one in nodes_in(node.args, ast.arg))]
                yield dict.fromkeys(filter(None, hints))


def _items(tree: ast.Module) -> Iterator[Edit]:
    """Lists of one length are often the columns of one table, so they first lose the same items together."""
    by_length: dict[int, list[list[tuple[ast.expr | None, ...]]]] = defaultdict(list)
    for node in nodes_in(tree, ast.expr):
        if isinstance(node, ast.Dict) and all(node.keys):
            by_length[len(node.keys)].append(list(zip(node.keys, node.values, strict=True)))
        elif isinstance(node, ast.List | ast.Set | ast.Tuple):
            by_length[len(node.elts)].append([(one,) for one in node.elts])
    for length, collections in sorted(by_length.items(), reverse=True):
        for group in [collections, *([one] for one in collections if len(collections) > 1)]:
            for dropped in _portions(length):
                yield {part: None for items in group for index in dropped for part in items[index] if part}


def _portions(length: int) -> list[range]:
    """What to drop from so many items: each half, then each quarter, or each one of a few."""
    sizes = (length - length // 2, 1 if length <= _FEW_ITEMS else length // 4) if length else ()
    portions = (range(start, min(start + size, length)) for size in sizes for start in range(0, length, size))
    return list(dict.fromkeys(portions))
