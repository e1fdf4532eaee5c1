"""explain(): from a failure to the first thing that went wrong, by the cheapest means that shows it."""

import time
from dataclasses import dataclass, field

from msgspec.structs import replace

from harness.environments.building.builder import estimated_seconds
from harness.environments.building.flavours import run_variables
from harness.errors import Broken, Unavailable
from harness.reports.evidence import is_packaged
from harness.running.memcheck import REPORT_SIZE, checked_case, checked_environment
from harness.running.native_sources import NativeSources
from harness.running.runner import Runner
from harness.running.time_limits import OutOfTime, time_limit
from harness.spec.model import Case, Environment, Flavour
from harness.spec.outcomes import Outcome
from harness.triage.causes import Cause, Method, cause_in_checked_run, cause_in_plain_run
from harness.triage.source_lines import source_line
from harness.verdicts.memory_errors import ASAN_FORMAT, FaultKind, first_invalid_access
from harness.verdicts.results import Cell
from harness.verdicts.symbols import plain_module

# A plain run leaves nothing open about these, so a checker of memory would add nothing.
_SETTLED = (FaultKind.STACK_OVERFLOW, FaultKind.DIVISION)
_NO_MEMORY_FAULT = (Outcome.HANG, Outcome.OOM, Outcome.KILLED)
_HUNT = 30  # seconds
_PATIENCE = 60  # seconds that memcheck goes on after its first finding, which may be a harmless read


@dataclass
class Explanation:
    """What is known of a failure's cause so far."""

    case: Case
    plain: Cell  # the reproducer as it is, in the environment as it is
    cause: Cause
    notes: list[str] = field(default_factory=list)  # what else was tried, and what came of it

    @property
    def is_answer(self) -> bool:
        """Whether anything failed, in a plain run or under a checker. Its kind may still be unknown."""
        return self.plain.outcome.is_bad or self.cause.found_by != "plain"


def explain(
    runner: Runner, case: Case, environment: Environment, *, budget: float, measured: Cell | None = None
) -> Explanation:
    """Explains the case's first variant, in the main thread. `measured` is its cell, if it has one."""
    plain = measured or runner.measure(case, case.variants[0], environment, one_hang=True)
    return investigate(runner, environment, Explanation(case, plain, cause_in_plain_run(plain)), budget)


def investigate(runner: Runner, environment: Environment, found: Explanation, budget: float) -> Explanation:
    """Improves `found` in place, for at most `budget` seconds, so that an interruption loses nothing."""
    if not found.plain.outcome.is_evidence:
        return found
    steps = _Investigation(runner, environment, found, time.monotonic() + budget)
    is_of_memory = found.plain.outcome not in _NO_MEMORY_FAULT
    try:
        with time_limit(budget):
            if is_of_memory and found.cause.kind not in _SETTLED:
                steps.run_memcheck()
            steps.read_source_line(environment)
            if is_of_memory:
                steps.rebuild_if_it_helps()
    except OutOfTime:
        found.notes.append(f"The budget of {budget:.0f} s ran out during {steps.step}.")
    return found


@dataclass
class _Investigation:
    """The steps after the plain run. Each improves `found`, or adds a note on why it did not."""

    runner: Runner
    environment: Environment
    found: Explanation
    deadline: float
    step: str = "the search for the sources"

    def run_memcheck(self) -> None:
        self.step = "the run under memcheck"
        cell, cause = self._run("memcheck", self.environment)
        if cause is None:
            self.found.notes.append(f"Under memcheck, {_why_no_cause(cell)}")
            if cell.outcome.is_bad and not self.found.plain.outcome.is_bad:
                self._hunt()
        elif cause.kind is not FaultKind.UNKNOWN or self.found.cause.kind is not FaultKind.OVERFLOW:
            self.found.cause = cause

    def _hunt(self) -> None:
        """A crash that only the checked run met may be a rare one, so plain attempts look for it a while."""
        self.step = "more plain attempts"
        found, end = self.found, time.monotonic() + _HUNT

        def until_it_fails(so_far: Cell) -> bool | None:
            return None if so_far.outcome.is_bad or time.monotonic() > end else True

        place = (found.case, found.case.variants[0], self.environment)
        found.plain = self.runner.repeat(found.plain, *place, until_it_fails)
        found.cause = cause_in_plain_run(found.plain)

    def read_source_line(self, environment: Environment) -> None:
        site = self.found.cause.site
        if site is None or site.line is None:
            return
        self.step = "the search for the sources"
        if file := NativeSources(self.runner, self.found.case, environment).file_of(site):
            self.found.cause = replace(self.found.cause, source=source_line(*file, site.line))

    def rebuild_if_it_helps(self) -> None:
        """With AddressSanitizer if the fault is still hidden, and with symbols if only its line is."""
        cause, sources = self.found.cause, NativeSources(self.runner, self.found.case, self.environment)
        # memcheck knows no bounds on the stack or in static data, where a plain run only shows the victim.
        is_on_stack = cause.kind is FaultKind.OVERFLOW and cause.found_by == "plain"
        if is_on_stack or (cause.kind is FaultKind.UNKNOWN and self.found.plain.outcome is not Outcome.BUS):
            suspects = [*map(sources.package_of, filter(is_packaged, cause.frames)), *sources.local_packages]
            if package := next(filter(None, suspects), None):
                self._rebuild(sources, package, "asan")
        elif cause.site and not cause.source and (package := sources.package_of(cause.site)):
            self._rebuild(sources, package, "symbols")

    def _rebuild(self, sources: NativeSources, package: str, flavour: Flavour) -> None:
        before, note = self.found.cause, self.found.notes.append
        self.step = what = (
            f"a rebuild of {package} with {'AddressSanitizer' if flavour == 'asan' else flavour}"
        )
        if (source := sources.project_of(package)) is None:
            return note(f"There is no source archive for {what}.")
        if (
            seconds := estimated_seconds(source) / self.runner.cores.count
        ) > self.deadline - time.monotonic():
            return note(f"Left out: {what}, which takes about {seconds:.0f} s. A larger --budget allows it.")
        self.runner.fetcher.progress.say(f"So far: {before.kind}: {before.summary}. Next is {what}.")
        build = self.environment.build
        build = replace(build, packages=(*build.packages, package), flavour=flavour)
        rebuilt = replace(self.environment, build=build)
        cell, cause = self._run("asan" if flavour == "asan" else before.found_by, rebuilt)
        if cause is None:
            note(f"In {what}, {_why_no_cause(cell)}")
        elif flavour == "symbols" and not _is_same_fault(before, cause):
            note(f"The fault did not reproduce in {what}, which gave instead: {cause.summary}.")
        elif flavour == "symbols" and not (cause.site and cause.site.file):
            note(f"The fault reproduced in {what}, but that has no line numbers either.")
        else:
            note(f"The fault's stack and line are from {what}.")
            self.found.cause = cause
            self.read_source_line(rebuilt)
        return None

    def _run(self, method: Method, environment: Environment) -> tuple[Cell, Cause | None]:
        """Runs the reproducer, just once under a checker, and gives what that shows of the cause."""
        case, plain = self.found.case, self.found.plain
        if method == "plain":
            cell = self.runner.measure(case, case.variants[0], environment)
            return cell, cause_in_plain_run(cell) if cell.outcome.is_bad else None
        if method == "memcheck":
            case, environment = checked_case(case, _PATIENCE), checked_environment(environment)
        variant = case.variants[0]
        if method == "asan":
            variables = run_variables("asan")
            environment = replace(environment, variables=environment.variables | variables)
            variables["ASAN_OPTIONS"] += f":{ASAN_FORMAT}"
            limits = replace(variant.limits, output=REPORT_SIZE)
            variant = replace(variant, variables=variant.variables | variables, limits=limits)

        def once(so_far: Cell) -> bool | None:
            return None if so_far.attempts else True

        blank = replace(plain, attempts=(), counts={}, outcome=Outcome.SKIPPED)
        try:
            self.runner.prepared(environment).lock()
        except (Broken, Unavailable) as error:
            return replace(blank, outcome=Outcome.BROKEN, reason=error.message), None
        cell = self.runner.repeat(
            blank, case, replace(variant, expect=()), environment, once, trusts_hangs=True
        )
        return cell, cause_in_checked_run(cell, plain, method)


def _why_no_cause(cell: Cell) -> str:
    if not cell.outcome.is_evidence:
        return f"there was no result: {cell.reason}"
    if access := first_invalid_access(cell):
        return f"there was only an invalid read that is not seen to lead to the crash: {access.summary}."
    if cell.outcome is Outcome.PASS:
        return "the reproducer passed and nothing was found: no fault reproduced."
    ending = cell.exception or cell.outcome
    return f"the run ended in {ending} with no report of an invalid access, which rules none out."


def _is_same_fault(before: Cause, after: Cause) -> bool:
    """Whether a rebuild shows the same kind of fault in the same module."""
    modules = {plain_module(cause.site.module) if cause.site else None for cause in (before, after)}
    return before.kind is after.kind and len(modules) == 1
