"""Edits that dissolve a script's structure: its functions, its classes and its variables."""

import ast
from collections import Counter
from collections.abc import Iterator, Mapping

from harness.search.reproducers import sources
from harness.triage.reduction.edits import (
    LINE_LENGTH,
    Edit,
    assignment,
    edited,
    is_inert,
    nodes_in,
    parents_in,
    uses_in,
)
from harness.triage.reduction.recording import Recording

Parents = Mapping[ast.AST, ast.AST]
Replacements = dict[ast.AST, ast.AST | list[ast.stmt] | None]

# What evaluates its parts later, or more than once.
_DEFERRING = (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp, ast.While)


def functions(tree: ast.Module, recording: Recording) -> Iterator[Edit]:
    """Each function, method or property, replaced by its body wherever it is used."""
    parents = parents_in(tree)
    for function in nodes_in(tree, ast.FunctionDef):
        decorators = {ast.unparse(one) for one in function.decorator_list}
        is_method = isinstance(parents[function], ast.ClassDef)
        if decorators - {"property", "staticmethod"} or not _is_straight(function):
            continue
        uses: list[ast.expr] = [one for one in nodes_in(tree, ast.Name) if one.id == function.name]
        uses = (
            [one for one in nodes_in(tree, ast.Attribute) if one.attr == function.name] if is_method else uses
        )
        edit: Replacements = {function: None}
        for use in uses:
            call = use if "property" in decorators else parents[use]
            receiver = (
                [use.value] if isinstance(use, ast.Attribute) and "staticmethod" not in decorators else []
            )
            is_called = call is use or (isinstance(call, ast.Call) and call.func is use)
            given = _arguments(function, call, receiver) if is_called else None
            more = (
                None if given is None else _inlined(function, call, given, parents, is_shared=len(uses) > 1)
            )
            if not more or more.keys() & edit.keys():
                break
            edit |= more
        else:
            yield from [edit] if uses else []


def classes(tree: ast.Module, recording: Recording) -> Iterator[Edit]:
    """Each class that is left with one instance and no method but __init__, replaced by variables."""
    parents, uses = parents_in(tree), uses_in(tree)
    for statement in nodes_in(tree, ast.Assign):
        call, name = statement.value, getattr(statement.targets[0], "id", None)
        owner = next(
            (one for one in nodes_in(tree, ast.ClassDef) if one.name == sources.called_name(call)), None
        )
        owners = [getattr(one.value, "id", None) for one in nodes_in(tree, ast.Attribute)]
        if not name or not owner or uses[owner.name] > 1 or uses[name] > owners.count(name):
            continue
        methods = [one for one in owner.body if isinstance(one, ast.FunctionDef)]
        if [one.name for one in methods] not in ([], ["__init__"]):
            continue
        edit: Replacements = {owner: None}
        body = [one for one in owner.body if one not in methods]
        instances = {(name, _scope_of(statement, parents))}
        for method in methods:
            given = _arguments(method, call, [ast.Name(name, ast.Load())]) or {}
            instances.add((next(iter(given), ""), method))
            body += [*(assignment(*pair) for pair in list(given.items())[1:]), *method.body]
        if not methods and isinstance(call, ast.Call):  # a dataclass
            fields = [one.target for one in owner.body if isinstance(one, ast.AnnAssign)]
            body += [assignment(*pair) for pair in zip(fields, call.args, strict=False)]
            body += [assignment(one.arg, one.value) for one in call.keywords if one.arg]
        for instance, scope in instances:
            for node in nodes_in(scope, ast.Attribute):
                if getattr(node.value, "id", None) == instance:
                    edit[node] = ast.Name(node.attr, node.ctx)
        yield edit | {statement: body}


def wrappers(tree: ast.Module, recording: Recording) -> Iterator[Edit]:
    """Each instance of a class, replaced by the last value that its __init__ stores."""
    parents = parents_in(tree)
    for method in nodes_in(tree, ast.FunctionDef):
        owner, last = parents[method], method.body[-1]
        if method.name != "__init__" or not isinstance(last, ast.Assign):
            continue
        function = edited(method, {last: ast.Return(last.value)})
        for call in nodes_in(tree, ast.Call):
            is_instance = sources.called_name(call) == getattr(owner, "name", None)
            if is_instance and (given := _arguments(function, call, [ast.Constant(None)])):
                yield _inlined(function, call, given, parents, is_shared=True) or {}


def variables(tree: ast.Module, recording: Recording) -> Iterator[Edit]:
    """Each variable that is read once, or only stands for a name or a number, replaced by its value."""
    parents = parents_in(tree)
    for statement in nodes_in(tree, ast.Assign):
        name, value = getattr(statement.targets[0], "id", None), statement.value
        if not name or len(statement.targets) > 1 or isinstance(parents[statement], ast.ClassDef):
            continue
        reads = _reads_after(statement, name, parents)
        is_short = isinstance(value, ast.Name | ast.Constant) and len(ast.unparse(value)) < 30
        lines = [ast.unparse(_statement_of(one, parents)).partition("\n")[0] for one in reads]
        fits = all(len(line) + len(ast.unparse(value)) - len(name) < LINE_LENGTH - 8 for line in lines)
        if getattr(value, "id", None) == name:
            yield {statement: None}
        elif reads and fits and (is_short or len(reads) == 1):
            yield {statement: None, **dict.fromkeys(reads, value)}


def _scope_of(node: ast.AST, parents: Parents) -> ast.AST:
    while node in parents and not isinstance(node := parents[node], ast.FunctionDef):
        pass
    return node


def _statement_of(node: ast.AST, parents: Parents) -> ast.stmt:
    while not isinstance(node, ast.stmt):
        node = parents[node]
    return node


def _reads_after(statement: ast.Assign, name: str, parents: Parents) -> list[ast.AST]:
    """The reads of a variable in its scope, up to the statement that assigns it again."""
    scope = _scope_of(statement, parents)
    names = [one for one in nodes_in(scope, ast.Name) if one.id == name]
    names = [one for one in names if not _is_local(name, _scope_of(one, parents), scope)]
    stores = [one for one in names if not isinstance(one.ctx, ast.Load)]
    others = [one for one in names if one not in set(ast.walk(statement))]
    if len(stores) == 1:
        return list(others)
    later = [one for one in names[names.index(next(nodes_in(statement, ast.Name))) :] if one in others]
    again = next((one for one in later if one in stores), None)
    if again is None:
        return list(later)
    # In `x = x + 1` the read comes after the store in the source, and before it in time.
    last = [one for one in nodes_in(parents[again], ast.Name) if one in later and one not in stores]
    return [*later[: later.index(again)], *last] if isinstance(parents[again], ast.Assign) else []


def _is_local(name: str, function: ast.AST, outer: ast.AST) -> bool:
    return function is not outer and name in sources.bound_names(function)


def _is_straight(function: ast.FunctionDef) -> bool:
    """Whether it can only end at its last statement, and does not call itself."""
    exits = [one for one in ast.walk(function) if isinstance(one, ast.Return | ast.Yield | ast.YieldFrom)]
    return exits in ([], function.body[-1:]) and not uses_in(function)[function.name]


def _arguments(
    function: ast.FunctionDef, call: ast.AST, receiver: list[ast.expr]
) -> dict[str, ast.expr] | None:
    """By parameter, what the call passes. None if stars or a mismatch keep that from being known."""
    signature = function.args
    names = [one.arg for one in (*signature.posonlyargs, *signature.args)]
    positional = [*receiver, *(call.args if isinstance(call, ast.Call) else ())]
    given = dict(zip(reversed(names), reversed(signature.defaults), strict=False))
    given |= {
        a.arg: value for a, value in zip(signature.kwonlyargs, signature.kw_defaults, strict=True) if value
    }
    given |= dict(zip(names, positional, strict=False))
    given |= {one.arg or "**": one.value for one in (call.keywords if isinstance(call, ast.Call) else ())}
    wanted = [one.arg for one in nodes_in(signature, ast.arg)]
    is_known = len(positional) <= len(names) and not any(isinstance(one, ast.Starred) for one in positional)
    return {name: given[name] for name in wanted} if is_known and set(wanted) == given.keys() else None


def _inlined(
    function: ast.FunctionDef, call: ast.AST, given: dict[str, ast.expr], parents: Parents, is_shared: bool
) -> Replacements | None:
    """The body of a function with several uses is copied. Otherwise it is reused, so that edits combine."""
    function = edited(function, {}) if is_shared else function
    last = function.body[-1]
    result = (last.value if isinstance(last, ast.Return) else None) or ast.Constant(None)
    body = [one for one in function.body if not isinstance(one, ast.Return | ast.Global | ast.Nonlocal)]
    statement = _statement_of(call, parents)
    stored = Counter(one.id for one in nodes_in(function, ast.Name) if isinstance(one.ctx, ast.Store))
    shared = {
        name for one in function.body if isinstance(one, ast.Global | ast.Nonlocal) for name in one.names
    }
    taken = {one.id for one in _names_in_scope(_scope_of(call, parents))} - shared
    reads = uses_in(function)
    names: dict[str, ast.expr] = {}
    opening = []
    for name in dict.fromkeys([*given, *stored]):
        argument = given.get(name)
        is_simple = isinstance(argument, ast.Name | ast.Constant) or (not body and reads[name] <= 1)
        if argument and is_simple and not stored[name]:
            names[name] = argument
            continue
        fresh = sources.called_name(argument).lower() if name == "self" and argument else name
        fresh = next(
            one for one in (fresh, *(f"{fresh or name}{n}" for n in range(2, 99))) if one and one not in taken
        )
        names[name] = ast.Name(fresh, ast.Load())
        opening += [assignment(fresh, argument)] if argument else []
    edit: Replacements = {call: result}
    for node in nodes_in(function, ast.Name):
        if new := names.get(node.id):
            edit[node] = (
                ast.Name(new.id, node.ctx) if node.id in stored and isinstance(new, ast.Name) else new
            )
    if not (opening or body):
        return edit
    above = call
    while (above := parents[above]) is not statement and not isinstance(above, _DEFERRING):
        pass
    is_spent = isinstance(statement, ast.Expr) and statement.value is call and is_inert(result)
    return (
        None
        if isinstance(above, _DEFERRING)
        else edit | {statement: [*opening, *body, *[statement] * (not is_spent)]}
    )


def _names_in_scope(scope: ast.AST) -> Iterator[ast.Name]:
    for child in ast.iter_child_nodes(scope):
        if isinstance(child, ast.arg):
            yield ast.Name(child.arg, ast.Load())
        elif isinstance(child, ast.Name):
            yield child
        elif not isinstance(child, ast.FunctionDef):
            yield from _names_in_scope(child)
