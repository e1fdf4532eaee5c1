"""The search for a shorter script: which edits are tried, in what order, and how many at once."""

import ast
import posixpath
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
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
from harness.triage.reduction.grouping import EditSearch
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
    _Step(inlining.wrappers, in_bulk=False),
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

    When the time is up, the best so far is returned. If anything else stops it, `on_interrupt` gets that.
    """
    reducer = _Reducer(trials, crashed, Judge(trials, crashed, fixed))
    try:
        with time_limit(seconds), trials.progress.task("reducing"):
            reducer.run()
    except OutOfTime:
        return reducer.result("time")
    except BaseException:
        if on_interrupt:
            on_interrupt(reducer.result("interrupt"))
        raise
    return reducer.result(None)


def _lines_in(source: bytes) -> int:
    return sum(bool(line.strip()) and not line.lstrip().startswith(b"#") for line in source.splitlines())


def _tidied(tree: ast.Module, kept: Collection[edits.Position], is_bold: bool) -> ast.Module:
    return edits.swept(values.with_imports(tree), kept, is_bold)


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
        self._search = EditSearch(self._keep_first_crashing, self._width)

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
            self._search.refused.clear()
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
        if self._original.runs_pytest:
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
        tidy = edits.swept(tree, known.stack, is_bold=False)
        # Where even that loses the crash, it depends on what seems unused, and nothing may go untested.
        sweeps = ast.dump(tidy) == ast.dump(tree) or self._keep_first_crashing([ast.unparse(tidy)]) == [True]
        tree = tidy if sweeps else tree
        for edits_for, in_bulk, is_bold in steps:
            tidied = partial(_tidied, kept=known.stack, is_bold=is_bold) if sweeps else values.with_imports
            while shorter := self._search.shortened(tree, edits_for(tree, known), in_bulk, tidied):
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

    def _with_source(self, program: Program, source: str) -> Program:
        """Formatting can hide a crash, so it is the formatted text that is run."""
        header = sources.HEADER.search(self._original.files[self._file].decode(errors="replace"))
        text = (f"{header[0]}\n" if header else "") + edits.formatted(source)
        command = program.command
        if program.runs_pytest and not pytest_runs.needs_pytest("test_.py", sources.parse(source)):
            command = ("python", f"{WORKING_FOLDER}/{self._file}")
        return Program({**program.files, self._file: text.encode()}, command)

    def _keep_first_crashing(self, candidates: list[str]) -> list[bool]:
        """Says which have the crash, and keeps the first of those that the fixed release is free of."""
        programs = [self._with_source(self._best.program, source) for source in candidates]
        crashes = [cell is not None for cell in side_by_side(self._judge.crash_of, programs, self._width)]
        for index, program in enumerate(programs):
            if self._adopt(program):
                break
            crashes[index] = False
        return crashes

    def _adopt(self, program: Program) -> bool:
        if (cell := self._judge.crash_of(program, is_likely=True)) and self._judge.is_fixed_too(program):
            self._history.append(_Version(program, cell))
        return self._best.program is program

    def _confirm(self) -> None:
        """Goes back, ever further, until a version crashes at least half as often as the original."""
        step = 1
        while len(self._history) > 1:
            cell = self._judge.sample(self._best.program)
            rate = self._judge.rate_in(cell)
            is_steady = rate.failed and rate.share >= self._judge.rate.share / 2
            if is_steady and (not rate.is_flaky or self._judge.is_fixed_too(self._best.program, rate.share)):
                self._history[-1] = self._best._replace(cell=cell)
                return
            del self._history[max(len(self._history) - step, 1) :]
            step *= 2
