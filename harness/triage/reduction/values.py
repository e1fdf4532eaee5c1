"""Edits that put recorded values in the place of the code that computed them."""

import ast
from collections.abc import Iterator

from harness.search.reproducers import sources
from harness.triage.reduction.edits import (
    DEFINITIONS,
    Edit,
    assignment,
    bound_by,
    edited,
    new_expression,
    new_statements,
    nodes_in,
    parents_in,
    position_of,
)
from harness.triage.reduction.recording import Recording, expressions_of

# The packages that recorded values name, with the names that people import them by.
_CUSTOMARY = {"numpy": "np", "pandas": "pd", "torch": "torch", "datetime": "datetime"}


def value_of(node: ast.AST, tree: ast.Module, recording: Recording) -> ast.expr | None:
    """An expression for the node's last value, which calls packages by the script's own names for them."""
    if (source := recording.values.get(position_of(node))) is None:
        return None
    value = new_expression(source)
    aliases = {one.name: bound_by(one) for statement in nodes_in(tree, ast.Import) for one in statement.names}
    for name in nodes_in(value, ast.Name):
        name.id = (_CUSTOMARY | aliases).get(name.id, name.id)
    return value


def with_imports(tree: ast.Module) -> ast.Module:
    """With an import of each package that a value has brought in, after the imports that open the script."""
    free = sources.free_names(tree)
    lines = [
        f"import {name}" + f" as {alias}" * (alias != name)
        for name, alias in _CUSTOMARY.items()
        if alias in free
    ]
    start = next((n for n, one in enumerate(tree.body) if not sources.imported_by(one)), len(tree.body))
    return ast.Module([*tree.body[:start], *new_statements("\n".join(lines)), *tree.body[start:]], [])


def crashing_call_alone(tree: ast.Module, recording: Recording) -> Iterator[Edit]:
    """Whole scripts: the imports, the values that the crashing statement was given, and that statement."""
    imports = [one for one in nodes_in(tree, ast.stmt) if isinstance(one, ast.Import | ast.ImportFrom)]
    imports = [one for one in imports if position_of(one) not in recording.skipped]
    definitions = [one for one in tree.body if isinstance(one, DEFINITIONS)]
    by_position = {position_of(one): one for one in nodes_in(tree, ast.stmt)}
    for statement in filter(None, map(by_position.get, recording.stack)):
        parts = (getattr(statement, name, None) for name in ("value", "test", "iter"))
        expression = next(filter(None, parts), None)
        if isinstance(statement, ast.AugAssign | ast.Delete) or not isinstance(expression, ast.expr):
            expression = None
        elif isinstance(statement, ast.Assign) and position_of(expression) in recording.values:
            expression = None  # the value was computed, so it is the storing that crashed
        last = ast.Expr(expression) if expression else statement
        known = dict(_outermost_values(last, tree, recording))
        named = {node.id: value for node, value in known.items() if isinstance(node, ast.Name)}
        last = edited(last, {node: value for node, value in known.items() if not isinstance(node, ast.Name)})
        body = [*imports, *definitions, *(assignment(*pair) for pair in named.items()), last]
        yield {tree: ast.Module(body, [])}


def computed_values(tree: ast.Module, recording: Recording) -> Iterator[Edit]:
    """Each expression that is longer than its value or uses the script's names, the crash's first."""
    parents, own = parents_in(tree), _own_names(tree)
    for statement in sorted(
        nodes_in(tree, ast.stmt), key=lambda one: position_of(one) not in recording.stack
    ):
        for node in expressions_of(statement):
            # A copy of an object cannot stand in where the object is changed.
            user = parents[node]
            is_changed = (
                isinstance(user, ast.Attribute | ast.Subscript)
                and node is user.value
                and (not isinstance(user.ctx, ast.Load) or isinstance(parents[parents[user]], ast.Expr))
            )
            is_read = not isinstance(getattr(node, "ctx", None), ast.Store) and not isinstance(user, ast.Expr)
            is_replaceable = is_read and (not is_changed or position_of(statement) in recording.stack)
            value = value_of(node, tree, recording) if is_replaceable else None
            if value and (sources.used_names(node) & own or len(ast.unparse(value)) < len(ast.unparse(node))):
                yield {node: value}


def _own_names(tree: ast.Module) -> set[str]:
    return sources.bound_names(tree) - {bound_by(alias) for alias in nodes_in(tree, ast.alias)}


def _outermost_values(
    node: ast.AST, tree: ast.Module, recording: Recording
) -> Iterator[tuple[ast.AST, ast.expr]]:
    for child in ast.iter_child_nodes(node):
        is_own = isinstance(child, ast.expr) and sources.used_names(child) & _own_names(tree)
        if is_own and not isinstance(node, ast.Expr) and (value := value_of(child, tree, recording)):
            yield child, value
        else:
            yield from _outermost_values(child, tree, recording)
