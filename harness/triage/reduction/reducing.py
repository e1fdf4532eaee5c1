"""The search for a shorter script: which edits are tried, in what order, and how many at once."""

import ast
import posixpath
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from harness.errors import BadInput
from harness.running.threads import side_by_side
from harness.running.time_limits import OutOfTime, time_limit
from harness.search.reproducers import Reproducer, pytest_runs, sources
from harness.search.trials import Trial, TrialRunner
from harness.spec.model import WORKING_FOLDER
from harness.triage.reduction import deleting, edits, inlining, merging, recording, values
from harness.triage.reduction.edits import Edit
from harness.triage.reduction.fewest_tests import fewest_tests, selecting
from harness.triage.reduction.judging import Judge, Program
from harness.triage.reduction.recording import Recording
from harness.verdicts.confidence import Rate
from harness.verdicts.results import Cell


class Reduction(Struct, frozen=True, kw_only=True):
    text: str  # the shortest script that was seen to crash
    reproducer: Reproducer  # runs that script, with the files that it may still need
    lines_before: int  # of code, in all the files that it replaces
    lines: int
    rate: Rate  # of the crash, in plain attempts of `text`
    tests: tuple[str, ...] = ()  # for a run of tests, the fewest that must run together
    attempts: int = 0
    stopped: Literal["time", "interrupt"] | None = None


class _Step(NamedTuple):
    """One kind of edit."""

    edits_for: Callable[[ast.Module, Recording], Iterator[Edit]]
    in_bulk: bool = True  # most of its edits succeed, so they are first tried all at once
    sweeps_boldly: bool = False


_STEPS = (
    _Step(values.crashing_call_alone, in_bulk=False, sweeps_boldly=True),
    _Step(deleting.skipped_statements),
    _Step(deleting.output_statements),
    _Step(values.computed_values, sweeps_boldly=True),
    _Step(deleting.statements),
    _Step(deleting.blocks),
    _Step(inlining.functions),
    _Step(inlining.classes),
    _Step(inlining.variables),
)
# These cost an attempt each, so they wait until the script is short.
_LAST_STEP = _Step(deleting.parts_of_expressions, in_bulk=False)


class _Version(NamedTuple):
    """A program that was seen to crash."""

    program: Program
    cell: Cell


def reduce_trial(
    trials: TrialRunner,
    crashed: Trial,
    fixed: Trial | None = None,
    seconds: float = 600,
    on_interrupt: Callable[[Reduction], object] | None = None,
) -> Reduction:
    """Shortens the reproducer of a trial that failed. If `fixed` is given, the result must not fail there.

    When the time is up, the best so far is returned. After Ctrl-C, it is handed to `on_interrupt`.
    """
    reducer = _Reducer(trials, crashed, Judge(trials, crashed, fixed))
    try:
        with time_limit(seconds), trials.progress.task("reducing"):
            reducer.run()
    except OutOfTime:
        return reducer.result("time")
    except KeyboardInterrupt:
        if on_interrupt:
            on_interrupt(reducer.result("interrupt"))
        raise
    return reducer.result(None)


def _lines_in(source: bytes) -> int:
    return sum(bool(line.strip()) and not line.lstrip().startswith(b"#") for line in source.splitlines())


class _Reducer:
    def __init__(self, trials: TrialRunner, crashed: Trial, judge: Judge) -> None:
        self._trials, self._judge, self._width = trials, judge, trials.runner.cores.count
        self._original = Program(trials.case.files, crashed.variant.command)
        self._history = [_Version(self._original, crashed.cell)]
        own = [file for frame in judge.stack_in(crashed.cell) if (file := trials.reproducer.own_file(frame))]
        code = [name for name in (trials.reproducer.file, *reversed(own)) if name in trials.case.files]
        code += sorted(filter(pytest_runs.is_test_file, trials.case.files))
        self._file = next((name for name in code if sources.parse(trials.case.files[name]).body), "")
        if not self._file:
            raise BadInput(
                "The crash is in no Python file of the reproducer that this Python can parse.",
                "Name the script that crashes, and not the command around it.",
            )
        self._merged: set[str] = set()  # the files that went into the script
        self._tests: tuple[str, ...] = ()
        self._tried: dict[bytes, Cell | None] = {}
        self._refused: set[str] = set()  # single edits that lost the crash

    @property
    def _best(self) -> _Version:
        return self._history[-1]

    @property
    def _source(self) -> bytes:
        return self._best.program.files[self._file]

    def run(self) -> None:
        self._judge.calibrate(self._original)
        self._make_one_file()
        while True:
            while self._round(_STEPS) or self._round([_LAST_STEP]):
                pass
            # What failed among other code may work now.
            self._refused.clear()
            if not self._round([_Step(deleting.statements, in_bulk=False)]):
                break
        if len(self._best.program.files) > 1:
            self._adopt(self._best.program._replace(files={self._file: self._source}))
        self._confirm()

    def result(self, stopped: Literal["time", "interrupt"] | None) -> Reduction:
        program, original = self._best.program, self._trials.reproducer
        trees = [sources.parse(content) for name, content in program.files.items() if name.endswith(".py")]
        imported = {
            sources.top_level(x) for tree in trees for one in ast.walk(tree) for x in sources.imported_by(one)
        }
        first_imports = sources.first_imports(sources.parse(self._source))
        needs_pytest = "pytest" in imported or "pytest" in " ".join(program.command)
        reproducer = replace(
            original,
            file=self._file,
            files=dict(program.files),
            variant=replace(original.variant, command=program.command),
            dependencies=tuple(
                x for x in original.dependencies if needs_pytest or not x.startswith("pytest")
            ),
            first_imports=tuple(one for one in first_imports if sources.top_level(one) in original.modules),
            modules=original.modules & imported,
            uncalled=(),
        )
        replaced = {self._file, *self._merged - program.files.keys()}
        return Reduction(
            text=self._source.decode(errors="replace"),
            reproducer=reproducer,
            lines_before=sum(_lines_in(self._original.files[name]) for name in replaced),
            lines=_lines_in(self._source),
            rate=self._judge.rate_in(self._best.cell),
            tests=self._tests,
            attempts=len(self._judge.attempts),
            stopped=stopped,
        )

    def _make_one_file(self) -> None:
        """Narrows a run of tests, and takes the user's modules and fixtures into the script."""
        names, files = [self._file], self._original.files
        if self._original.command[: len(pytest_runs.COMMAND)] == pytest_runs.COMMAND:
            self._tests = fewest_tests(self._judge, self._original, self._best.cell, self._width) or ()
        if self._tests and self._adopt(selecting(self._original, self._tests)):
            tests = list(dict.fromkeys(item.partition("::")[0] for item in self._tests))
            conftests = [name for name in files if posixpath.basename(name) == "conftest.py"]
            names = [x for x in conftests if any(test.startswith(posixpath.dirname(x)) for test in tests)]
            names += [name for name in tests if name in files]
            self._file = names[-1]
        tree, used = merging.merged(names, files)
        others = {name: content for name, content in files.items() if name not in used}
        forms = [(tree, self._best.program.command)] if len(used) > 1 else []
        if self._tests:
            tree, whole_file = merging.only_tests(tree, self._tests), (*pytest_runs.COMMAND, self._file)
            forms = [(merging.as_script(tree, self._tests), whole_file), (tree, whole_file)]
        for tree, command in forms:
            source = ast.unparse(tree)
            is_whole = edits.undefined_in(source) == set() or "*" in sources.bound_names(tree)
            if is_whole and self._adopt(self._with_source(Program(others, command), source)):
                self._merged = used
                return

    def _round(self, steps: Sequence[_Step]) -> bool:
        """Records one run of the best script, and goes through the steps. Says whether it got shorter."""
        before, tree = len(self._history), sources.parse(self._source)
        frames = self._judge.stack_in(self._best.cell)
        known = recording.stopped_at(tree, [one.line for one in frames if one.file.endswith(self._file)])
        if len(steps) > 1:
            known = self._recorded(tree, known)
        tidy = edits.swept(tree, known.kept, is_bold=False)
        # Where even that loses the crash, it depends on what seems unused, and nothing may go untested.
        sweeps = ast.dump(tidy) == ast.dump(tree) or self._adopt(
            self._with_source(self._best.program, ast.unparse(tidy))
        )
        tree = tidy if sweeps else tree
        for step in steps:
            while shorter := self._shortened(tree, known, step, sweeps):
                tree = shorter
        if len(self._history) > before and self._judge.rate.is_flaky and not self._judge.is_hang:
            rate = self._judge.rate_in(self._judge.sample(self._best.program))
            self._judge.rate = max(rate, self._judge.rate, key=lambda one: one.share)
        return len(self._history) > before

    def _recorded(self, tree: ast.Module, known: Recording) -> Recording:
        instrumented, program = recording.Instrumented(tree, known), self._best.program
        recorders = {
            posixpath.join(folder, f"{recording.RECORDER}.py"): recording.RECORDER_SOURCE
            for folder in ("", posixpath.dirname(self._file))
        }
        files = {**program.files, **recorders, self._file: instrumented.source.encode()}
        attempt = self._judge.observed(program._replace(files=files), recording.OUTPUT_BYTES)
        return instrumented.recording(attempt.stderr)

    def _shortened(self, tree: ast.Module, known: Recording, step: _Step, sweeps: bool) -> ast.Module | None:
        """The tree with as many of the step's edits as keep the crash. A group that fails is split in two."""
        offered = [
            edit for edit in step.edits_for(tree, known) if edit and _summary(edit) not in self._refused
        ]
        waiting = deque([offered] if step.in_bulk else [[edit] for edit in offered])
        made: Edit = {}
        best, is_viable = tree, self._viability(tree)

        def tree_with(group: list[Edit]) -> ast.Module:
            new = values.with_imports(edits.edited(tree, _joined([made, *group])))
            return edits.swept(new, known.kept, step.sweeps_boldly) if sweeps else new

        def give_up(group: list[Edit]) -> None:
            waiting.extendleft([group[len(group) // 2 :], group[: len(group) // 2]] if len(group) > 1 else [])

        while waiting:
            batch: list[tuple[list[Edit], ast.Module]] = []
            while waiting and len(batch) < self._width:
                group = waiting.popleft()
                if is_viable(new := tree_with(group), best):
                    batch.append((group, new))
                elif batch and len(group) > 1:
                    waiting.appendleft(group)  # it may become viable once the batch has been tried
                    break
                else:
                    give_up(group)
            results = side_by_side(self._crash_of, [ast.unparse(new) for _, new in batch], self._width)
            first = next((index for index, result in enumerate(results) if result), None)
            for index, (group, new) in reversed(list(enumerate(batch))):
                if (version := results[index]) and index == first:
                    made, best = _joined([made, *group]), new
                    self._history.append(version)
                elif version:
                    waiting.appendleft(group)
                else:
                    self._refused.update(map(_summary, group if len(group) == 1 else []))
                    give_up(group)
        return best if made else None

    def _viability(self, original: ast.Module) -> Callable[[ast.Module, ast.Module], bool]:
        """Tells, without an attempt, whether a tree is shorter than another and has all that it uses."""
        tolerated = edits.undefined_in(ast.unparse(original)) or set()
        attributes = edits.own_attributes(original)

        def is_viable(new: ast.Module, best: ast.Module) -> bool:
            source = ast.unparse(new)
            if edits.cost_of(source) >= edits.cost_of(ast.unparse(best)):
                return False
            undefined, gone = edits.undefined_in(source), attributes - edits.own_attributes(new)
            is_missed = any(
                one.attr in gone and getattr(one.value, "id", "") == "self"
                for one in edits.nodes_in(new, ast.Attribute)
            )
            return undefined is not None and undefined <= tolerated and not is_missed

        return is_viable

    def _with_source(self, program: Program, source: str) -> Program:
        """Formatting can hide a crash, so it is the formatted text that is run."""
        header = sources.HEADER.search(self._original.files[self._file].decode(errors="replace"))
        text = (f"{header[0]}\n" if header else "") + edits.formatted(source)
        command = program.command
        if command[: len(pytest_runs.COMMAND)] == pytest_runs.COMMAND and not pytest_runs.needs_pytest(
            "test_.py", sources.parse(source)
        ):
            command = ("python", f"{WORKING_FOLDER}/{self._file}")
        return Program({**program.files, self._file: text.encode()}, command)

    def _crash_of(self, source: str) -> _Version | None:
        program = self._with_source(self._best.program, source)
        if (text := program.files[self._file]) not in self._tried:
            self._tried[text] = self._judge.crash_of(program)
        return _Version(program, cell) if (cell := self._tried[text]) else None

    def _adopt(self, program: Program) -> bool:
        cell = self._judge.crash_of(program)
        self._history += [_Version(program, cell)] if cell else []
        return cell is not None

    def _confirm(self) -> None:
        """Goes back, ever further, until a version crashes at least half as often as the original."""
        step = 1
        while len(self._history) > 1:
            cell = self._judge.sample(self._best.program)
            if cell.attempts and self._judge.rate_in(cell).share >= self._judge.rate.share / 2:
                self._history[-1] = self._best._replace(cell=cell)
                return
            del self._history[max(len(self._history) - step, 1) :]
            step *= 2


def _joined(group: Sequence[Edit]) -> Edit:
    """Of two edits that change one node, the earlier is made."""
    joined: dict[ast.AST, ast.AST | Sequence[ast.AST] | None] = {}
    for edit in group:
        joined |= {} if edit.keys() & joined.keys() else edit
    return joined


def _summary(edit: Edit) -> str:
    """What recognizes an edit after the tree has changed elsewhere."""
    nodes = (
        one for old, new in edit.items() for one in (old, *([new] if isinstance(new, ast.AST) else new or ()))
    )
    return "\0".join(map(ast.unparse, nodes))
