"""Makes one script of several files: the user's modules, conftest.py files and tests."""

import ast
import posixpath
from collections.abc import Collection, Iterator, Mapping, Sequence

from harness.search.reproducers import sources
from harness.triage.reduction.edits import (
    DEFINITIONS,
    assignment,
    edited,
    new_expression,
    new_statements,
    nodes_in,
)

_GIVEN_BY_PYTEST = {"tmp_path": "import pathlib\ntmp_path = pathlib.Path.cwd()"}


def merged(names: Sequence[str], files: Mapping[str, bytes]) -> tuple[ast.Module, set[str]]:
    """These files in a row, with the user's modules in the place of their imports. Also, the files used."""
    used: set[str] = set()

    def body_of(name: str, is_imported: bool) -> list[ast.stmt]:
        if name in used:
            return []
        used.add(name)
        tree = sources.parse(files[name])
        edit: dict[ast.AST, ast.AST | list[ast.stmt]] = {}
        prefixes = set()
        for node in nodes_in(tree, ast.stmt):
            if isinstance(node, ast.If) and is_imported and "__main__" in ast.dump(node.test):
                edit[node] = []
            elif isinstance(node, ast.Import | ast.ImportFrom) and (
                found := list(_own_imports(node, name, files))
            ):
                body: list[ast.stmt] = []
                for alias, file, is_module in found:
                    body += body_of(file, True)
                    prefixes |= {alias.asname or alias.name} if is_module else set()
                    body += (
                        [assignment(alias.asname, ast.Name(alias.name, ast.Load()))]
                        if alias.asname and not is_module
                        else []
                    )
                    node.names.remove(alias)
                edit[node] = [*[node] * bool(node.names), *body]
        for attribute in nodes_in(tree, ast.Attribute):
            if ast.unparse(attribute.value) in prefixes:
                edit[attribute] = ast.Name(attribute.attr, attribute.ctx)
        return edited(tree, edit).body

    body = [one for name in names for one in body_of(name, False)]
    body.sort(key=lambda one: "__future__" not in sources.imported_by(one))
    return ast.Module(body, []), used


def _own_imports(
    node: ast.Import | ast.ImportFrom, importer: str, files: Collection[str]
) -> Iterator[tuple[ast.alias, str, bool]]:
    """Each name that comes from one of the files, with that file, and whether the name is its module's."""
    level, package = (node.level, node.module or "") if isinstance(node, ast.ImportFrom) else (0, "")
    folder = posixpath.dirname(importer)
    roots = [posixpath.join(folder, *[".."] * (level - 1))] if level else [folder, "", "src"]
    for alias in list(node.names):
        modules = [(f"{package}.{alias.name}", True), *[(package, False)] * isinstance(node, ast.ImportFrom)]
        found = (
            (alias, file, is_module)
            for module, is_module in modules
            for root in roots
            for ending in (".py", "/__init__.py")
            if (file := posixpath.normpath(posixpath.join(root, *module.split(".")).rstrip("/") + ending))
            in files
        )
        yield from list(found)[:1]


def only_tests(tree: ast.Module, node_ids: Sequence[str]) -> ast.Module:
    """Without the tests and classes of tests that these do not name."""
    wanted = {part for node in node_ids for part in node.partition("[")[0].split("::")[1:]}
    tests = (
        one
        for one in ast.walk(tree)
        if isinstance(one, DEFINITIONS) and one.name.startswith(("test", "Test"))
    )
    return edited(tree, {one: None for one in tests if one.name not in wanted and not _is_fixture(one)})


def as_script(tree: ast.Module, node_ids: Sequence[str]) -> ast.Module:
    """With calls of these tests and their fixtures, in the place of what pytest would do."""
    tree = edited(tree, {})
    functions = {one.name: one for one in nodes_in(tree, ast.FunctionDef)}
    made: set[str] = set()

    def preparing(function: ast.FunctionDef) -> list[ast.stmt]:
        body: list[ast.stmt] = []
        for name in (name for name in _parameters(function) if name not in made):
            made.add(name)
            body += new_statements(_GIVEN_BY_PYTEST.get(name, ""))
            if (fixture := functions.get(name)) and _is_fixture(fixture):
                call = f"make_{name}({', '.join(_parameters(fixture))})"
                steps = f"{name}_steps = {call}\n{name} = next({name}_steps)"
                body += [
                    *preparing(fixture),
                    *new_statements(steps if any(nodes_in(fixture, ast.Yield)) else f"{name} = {call}"),
                ]
        return body

    calls: list[ast.stmt] = []
    for node in dict.fromkeys(node.partition("[")[0] for node in node_ids):
        *owners, name = node.split("::")[1:]
        if test := functions.get(name):
            call = new_statements(
                f"{''.join(f'{one}().' for one in owners)}{name}({', '.join(_parameters(test))})"
            )
            for mark in test.decorator_list:
                if (
                    isinstance(mark, ast.Call)
                    and sources.called_name(mark) == "parametrize"
                    and len(mark.args) > 1
                ):
                    target = new_expression(
                        ast.unparse(mark.args[0]).translate(str.maketrans("", "", "'\"[]"))
                    )
                    call = [ast.For(target, mark.args[1], call, [], lineno=0)]
            calls += [*preparing(test), *call]
    marks = [mark for one in functions.values() for mark in one.decorator_list if _is_pytests(mark)]
    for fixture in filter(_is_fixture, functions.values()):
        fixture.name = f"make_{fixture.name}"
    return ast.Module([*edited(tree, dict.fromkeys(marks)).body, *calls], [])


def _parameters(function: ast.FunctionDef) -> list[str]:
    return [one.arg for one in function.args.args if one.arg != "self"]


def _is_pytests(decorator: ast.expr) -> bool:
    return ast.unparse(decorator).startswith(("pytest.", "fixture", "mark."))


def _is_fixture(node: ast.AST) -> bool:
    return any("fixture" in ast.unparse(one).partition("(")[0] for one in getattr(node, "decorator_list", ()))
