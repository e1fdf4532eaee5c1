"""Finds which of many edits can be made together, with few attempts."""

import ast
from collections import deque
from collections.abc import Callable, Iterable, Sequence

from harness.triage.reduction.edits import Edit, cost_of, edited, nodes_in, own_attributes, undefined_in

# Runs some sources side by side, and keeps the first that has the crash. Says of each whether it has.
Test = Callable[[list[str]], list[bool]]


class EditSearch:
    """Tries groups of edits, and splits a group that fails in two."""

    def __init__(self, test: Test, width: int) -> None:
        self._test, self._width = test, width
        self.refused: set[str] = set()  # single edits that lost the crash, and are not tried again

    def shortened(
        self,
        tree: ast.Module,
        edits: Iterable[Edit],
        in_bulk: bool,
        tidied: Callable[[ast.Module], ast.Module],
    ) -> ast.Module | None:
        """The tree with as many of the edits as keep the crash. None if that is none."""
        offered = [edit for edit in edits if edit and _summary(edit) not in self.refused]
        waiting = deque([offered] if in_bulk else [[edit] for edit in offered])
        made: Edit = {}
        best, is_viable = tree, _viability(tree)

        def split(group: list[Edit]) -> None:
            waiting.extendleft([group[len(group) // 2 :], group[: len(group) // 2]] if len(group) > 1 else [])

        while waiting:
            batch: list[tuple[list[Edit], ast.Module]] = []
            while waiting and len(batch) < self._width:
                group = waiting.popleft()
                if is_viable(new := tidied(edited(tree, _joined([made, *group])))):
                    batch.append((group, new))
                elif batch:
                    waiting.appendleft(group)  # it may become viable once the batch has been tried
                    break
                else:
                    split(group)
            crashes = self._test([ast.unparse(new) for _, new in batch])
            for index, (group, new) in reversed(list(enumerate(batch))):
                if not crashes[index]:
                    self.refused.update(map(_summary, group if len(group) == 1 else []))
                    split(group)
                elif index == crashes.index(True):
                    made, best, is_viable = _joined([made, *group]), new, _viability(new)
                else:
                    waiting.appendleft(group)  # to be tried on top of the one that was kept
        return best if made else None


def _viability(best: ast.Module) -> Callable[[ast.Module], bool]:
    """Tells, without an attempt, whether a tree is shorter than this one and has all that it uses."""
    text, attributes = ast.unparse(best), own_attributes(best)
    cost, tolerated = cost_of(text), undefined_in(text) or set()

    def is_viable(new: ast.Module) -> bool:
        try:
            source = ast.unparse(new)
        except ValueError:  # a backslash has come into an f-string
            return False
        if cost_of(source) >= cost or (undefined := undefined_in(source)) is None:
            return False
        used = {one.attr for one in nodes_in(new, ast.Attribute) if getattr(one.value, "id", "") == "self"}
        return undefined <= tolerated and not used & (attributes - own_attributes(new))

    return is_viable


def _joined(group: Sequence[Edit]) -> Edit:
    """Of two edits that change one node, the earlier is made."""
    joined: dict[ast.AST, ast.AST | Sequence[ast.AST] | None] = {}
    for edit in group:
        joined |= {} if edit.keys() & joined.keys() else edit
    return joined


def _summary(edit: Edit) -> str:
    """What recognizes an edit after the tree has changed elsewhere."""
    replacements = (
        one for new in edit.values() for one in ([new] if isinstance(new, ast.AST) else new or ())
    )
    return "\0".join(map(ast.unparse, (*edit, *replacements)))
