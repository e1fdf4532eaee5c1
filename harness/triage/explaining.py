"""explain(): from a failure to the first thing that went wrong, by the cheapest means that shows it."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import TypeVar

from msgspec.structs import replace

from harness.environments.building.builder import estimated_seconds
from harness.environments.building.flavours import run_variables
from harness.reports.evidence import is_packaged
from harness.running.memcheck import checked_case, checked_environment
from harness.running.native_sources import NativeSources
from harness.running.runner import Runner
from harness.spec.model import Case, Environment, Flavour
from harness.spec.outcomes import Outcome
from harness.triage.causes import Cause, Method, SourceLine, cause_in_checked_run, cause_in_plain_run
from harness.verdicts import symbols
from harness.verdicts.memory_errors import ASAN_FRAME_FORMAT, FaultKind, invalid_accesses
from harness.verdicts.results import Cell

T = TypeVar("T")

BUDGET = 600.0
# A plain run leaves nothing open about these, or a checker of memory would add nothing.
_SETTLED = (FaultKind.STACK_OVERFLOW, FaultKind.DIVISION)
_NO_MEMORY_FAULT = (Outcome.HANG, Outcome.OOM, Outcome.KILLED)
_PATIENCE = 20  # seconds that memcheck goes on after its first finding, which may be a harmless read
_TOO_LONG = 2  # times what is left of the budget: the estimate is rough, and the build may be cached
_CONTEXT = 2
METHOD_NAMES: dict[Method, str] = {"plain": "a plain run", "memcheck": "memcheck", "asan": "AddressSanitizer"}


@dataclass
class Explanation:
    case: Case
    plain: Cell  # the reproducer as it is, in the environment as it is
    cause: Cause
    notes: list[str] = field(default_factory=list)  # what else was tried, and what came of it

    @property
    def is_answer(self) -> bool:
        """Whether anything failed, in a plain run or under a checker. Its kind may still be unknown."""
        return self.plain.outcome.is_bad or self.cause.found_by != "plain"


def explain(
    runner: Runner,
    case: Case,
    environment: Environment,
    *,
    budget: float = BUDGET,
    measured: Cell | None = None,
) -> Explanation:
    """Explains the case's first variant. `measured` is its cell in this environment, if there is one already."""
    plain = measured or runner.measure(case, case.variants[0], environment, one_hang=True)
    return investigate(runner, environment, Explanation(case, plain, cause_in_plain_run(plain)), budget)


def investigate(runner: Runner, environment: Environment, found: Explanation, budget: float) -> Explanation:
    """Improves `found` in place, for at most `budget` seconds, so that an interruption loses nothing."""
    if not found.plain.outcome.is_evidence:
        return found
    steps = _Investigation(runner, environment, found, time.monotonic() + budget)
    is_of_memory = found.plain.outcome not in _NO_MEMORY_FAULT
    try:
        if is_of_memory and found.cause.kind not in _SETTLED:
            steps.run_memcheck()
        steps.read_source_line()
        if is_of_memory:
            steps.rebuild_if_it_helps()
    except TimeoutError:
        found.notes.append(f"The budget of {budget:g} s ran out during {steps.step}.")
    return found


@dataclass
class _Investigation:
    """The steps after the plain run. Each improves `found`, or adds a note on why it did not."""

    runner: Runner
    environment: Environment
    found: Explanation
    deadline: float
    step: str = ""

    def run_memcheck(self) -> None:
        self.step = "the run under memcheck"
        cell, cause = self._run("memcheck", self.environment)
        plain, notes = self.found.cause, self.found.notes
        if cause is None:
            notes.append(f"memcheck {_nothing_found(cell)}")
        elif cause.doubt and plain.kind is not FaultKind.UNKNOWN:
            notes.append(f"memcheck also found: {cause.summary}. {cause.doubt}")
        else:
            self.found.cause = cause

    def read_source_line(self, environment: Environment | None = None) -> None:
        site = self.found.cause.site
        if site is None or site.file is None or site.line is None:
            return
        self.step = "the search for the sources"
        sources = NativeSources(self.runner, self.found.case, environment or self.environment)
        if file := self._in_time(lambda: sources.file_of(site)):
            path, content = file
            lines = enumerate(content.decode(errors="replace").split("\n"), start=1)
            context = {number: text.rstrip() for number, text in lines if abs(number - site.line) <= _CONTEXT}
            if site.line in context:
                self.found.cause = replace(self.found.cause, source=SourceLine(path, site.line, context))

    def rebuild_if_it_helps(self) -> None:
        """With AddressSanitizer if the fault is still hidden, and with symbols if only its line is."""
        cause, sources = self.found.cause, NativeSources(self.runner, self.found.case, self.environment)
        # memcheck knows no bounds on the stack or in static data, where a plain run only shows the victim.
        is_hidden = cause.kind is FaultKind.UNKNOWN or (cause.found_by, cause.kind) == (
            "plain",
            FaultKind.OVERFLOW,
        )
        if is_hidden and self.found.plain.outcome is not Outcome.BUS:
            suspects = map(sources.package_of, filter(is_packaged, cause.frames))
            if package := next(filter(None, (*suspects, *sources.local_packages)), None):
                self._rebuild(package, "asan", "asan")
        elif cause.site and not cause.source and (package := sources.package_of(cause.site)):
            self._rebuild(package, "symbols", cause.found_by)

    def _rebuild(self, package: str, flavour: Flavour, method: Method) -> None:
        before, notes = self.found.cause, self.found.notes
        self.step = what = (
            f"a rebuild of {package} with {METHOD_NAMES['asan'] if flavour == 'asan' else 'symbols'}"
        )
        sources = NativeSources(self.runner, self.found.case, self.environment)
        source = self._in_time(lambda: sources.project_of(package))
        if source is None:
            notes.append(f"There is no source archive for {what}.")
            return
        seconds = estimated_seconds(source) / self.runner.cores.count
        if seconds > _TOO_LONG * (self.deadline - time.monotonic()):
            notes.append(
                f"Left out: {what}, which takes about {seconds / 60:.0f} min. Allow it with --budget."
            )
            return
        self.runner.fetcher.progress.say(f"So far: {before.kind}: {before.summary}. Next is {what}.")
        build = self.environment.build
        environment = replace(
            self.environment,
            build=replace(build, packages=(*build.packages, package), flavour=flavour),
            variables=self.environment.variables | run_variables(flavour),
        )
        cell, cause = self._run(method, environment)
        if not cell.outcome.is_evidence:
            notes.append(f"There is no result from {what}: {cell.reason}")
        elif cause is None:
            notes.append(f"In {what}, {'it' if method == 'asan' else METHOD_NAMES[method]} {_nothing_found(cell)}")
        elif flavour == "symbols" and not _is_same_fault(before, cause):
            notes.append(f"The fault did not reproduce in {what}, which gave instead: {cause.summary}.")
        elif flavour == "symbols" and not (cause.site and cause.site.file):
            notes.append(f"The fault reproduced in {what}, but that has no line numbers either.")
        else:
            notes.append(f"The stacks are from {what}, which reproduced the fault.")
            self.found.cause = cause
            self.read_source_line(environment)

    def _run(self, method: Method, environment: Environment) -> tuple[Cell, Cause | None]:
        """Runs the reproducer, once under a checker, and gives what that shows of the cause."""
        case, plain = self.found.case, self.found.plain
        if method == "memcheck":
            case, environment = checked_case(case, _PATIENCE), checked_environment(environment)
        variant = case.variants[0]
        if method == "plain":
            cell = self._in_time(lambda: self.runner.measure(case, variant, environment))
            return cell, cause_in_plain_run(cell) if cell.outcome.is_bad else None
        if method == "asan":
            options = f"{environment.variables['ASAN_OPTIONS']}:symbolize=1:stack_trace_format='{ASAN_FRAME_FORMAT}'"
            variables = variant.variables | run_variables("asan") | {"ASAN_OPTIONS": options}
            variant = replace(variant, variables=variables, limits=replace(variant.limits, output=256 * 1024))
        blank = replace(plain, attempts=(), counts={}, outcome=Outcome.SKIPPED)
        cell = self._in_time(
            lambda: self.runner.repeat(
                blank, case, variant, environment, lambda so_far: not so_far.attempts or None, True
            )
        )
        accesses = [access for attempt in cell.attempts for access in invalid_accesses(attempt)]
        return cell, cause_in_checked_run(accesses, plain, method) if accesses else None

    def _in_time(self, work: Callable[[], T]) -> T:
        """Raises TimeoutError at the deadline. The work then goes on unheeded until the runner is closed."""
        result: Future[T] = Future()

        def run() -> None:
            try:
                result.set_result(work())
            except Exception as error:
                result.set_exception(error)

        if time.monotonic() < self.deadline:
            threading.Thread(target=run, daemon=True).start()
        return result.result(max(self.deadline - time.monotonic(), 0))


def _nothing_found(cell: Cell) -> str:
    if not cell.outcome.is_evidence:
        return f"gave no result: {cell.reason}"
    if cell.outcome is Outcome.PASS:
        return "found nothing, and the reproducer passed: the fault, if any, did not reproduce there."
    return f"found no invalid access; the run ended in {cell.exception or cell.outcome}."


def _is_same_fault(before: Cause, after: Cause) -> bool:
    """Whether a rebuild shows the same kind of fault in the same module."""
    modules = {symbols.plain_module(cause.site.module) if cause.site else None for cause in (before, after)}
    return before.kind is after.kind and len(modules) == 1
