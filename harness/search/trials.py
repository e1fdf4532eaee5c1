"""Running a script through the runner, and reading a cell as a search does: bad, good, or no evidence."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Literal, NamedTuple, TypeVar

from msgspec.structs import replace

from harness.errors import Broken, Unavailable
from harness.running.runner import Runner
from harness.running.tables import case_info, environment_info, results_of
from harness.running.threads import side_by_side
from harness.search.scripts import Script, is_third_party
from harness.spec.model import CASE_FOLDER, Environment, Variant
from harness.spec.outcomes import Outcome
from harness.spec.values import parse_pattern
from harness.verdicts.exceptions import raised
from harness.verdicts.observations import Raised
from harness.verdicts.outcomes import outcome_of
from harness.verdicts.rates import Need
from harness.verdicts.results import Cell, Results
from harness.verdicts.signatures import same_crash

T = TypeVar("T")
R = TypeVar("R")

Verdict = Literal["bad", "good", "no evidence"]
# By package, the version on each side. None: it is not there.
Changes = dict[str, tuple[str | None, str | None]]

_MISSING = re.compile(r"No module named '(\w+)'")
_MOST_MISSING = 5


def differences(old: Mapping[str, str], new: Mapping[str, str]) -> Changes:
    pairs = {name: (old.get(name), new.get(name)) for name in sorted({*old, *new})}
    return {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}


class Trial(NamedTuple):
    """One variant of the script in one environment."""

    environment: Environment
    variant: Variant
    cell: Cell
    bad: int = 0  # how many attempts were, the named exception included

    @property
    def verdict(self) -> Verdict:
        return "bad" if self.bad else "good" if self.cell.outcome.is_evidence else "no evidence"

    @property
    def is_flaky(self) -> bool:
        return 0 < self.bad < self.cell.total

    @property
    def seconds(self) -> float:
        """The longest of the attempts that ended by themselves."""
        return max((attempt.seconds for attempt in self.cell.attempts if not attempt.hang), default=0)

    def differs_from(self, other: "Trial") -> bool:
        """Whether both are bad, for clearly different reasons. A race can end in another way each time."""
        return not (self.is_flaky and other.is_flaky) and same_crash(self.cell, other.cell) == "different"


class Trials:
    def __init__(
        self, runner: Runner, script: Script, packages: Sequence[str], bad_exception: str | None = None
    ) -> None:
        self.runner, self.script = runner, script
        self.bad_exception = parse_pattern(bad_exception) if bad_exception else None
        self.case = script.case(packages or ["python"], [script.variant])
        self.progress = runner.fetcher.progress
        self.imports = script.first_imports

    def side_by_side(self, work: Callable[[T], R], items: Iterable[T]) -> list[R]:
        # Downloads and sleeping attempts leave their cores free.
        return side_by_side(work, items, 3 * self.runner.cores.count)

    def run(self, environment: Environment, variant: Variant, one_hang: bool = False) -> Trial:
        """A module that the script turns out to lack is asked of the environment, whose lock then adds it."""
        for _ in range(_MOST_MISSING):
            cell = self.runner.measure(self.case, variant, environment, one_hang=one_hang)
            if self._is_named((cell.reason or "").partition("` fails: ")[2]):
                # The exception that is looked for comes at import, so it must not end in the import check.
                pins = tuple(
                    re.sub(r"^([^<>=!~,]+)==([\w.!+]+)$", r"\1===\2", one) for one in environment.pypi
                )
                environment = replace(environment, pypi=pins, imports=())
                cell = self.runner.measure(self.case, variant, environment, one_hang=one_hang)
            trial = self.judged(environment, variant, cell)
            missing = _MISSING.search(cell.exception.message) if cell.exception else None
            if trial.verdict != "no evidence" or not missing or not is_third_party(missing[1]):
                break
            if missing[1] in environment.imports:
                break
            self.release(environment)
            environment = replace(environment, imports=(*environment.imports, missing[1]))
        return trial

    def first_with_evidence(
        self, environments: Sequence[Environment], variant: Variant, one_hang: bool = False
    ) -> Trial:
        """Failing that the first one's, whose reason is the one that the user would expect."""
        failures: list[Trial] = []
        for environment in environments:
            trial = self.run(environment, variant, one_hang)
            self.release(trial.environment)
            if trial.verdict != "no evidence":
                self.progress.finished(trial.cell)
                return trial
            failures.append(trial)
            alike = {one.environment.python for one in failures if one.cell.reason == trial.cell.reason}
            if len(alike) > 1:
                break  # so it is not the Python
        return failures[0]

    def without_environment(self, name: str, pins: dict[str, str], variant: Variant, reason: str) -> Trial:
        cell = Cell(
            case=self.case.name,
            variant=variant.name,
            environment=name,
            packages=pins,
            outcome=Outcome.UNAVAILABLE,
            reason=reason,
        )
        return Trial(Environment(name=name, pypi=tuple(f"{n}=={v}" for n, v in pins.items())), variant, cell)

    def confirm(self, trial: Trial, need: Need) -> Trial:
        cell = self.runner.confirm(trial.cell, self.case, trial.variant, trial.environment, need)
        self.release(trial.environment)
        if cell.total > trial.cell.total:
            self.progress.finished(cell)
        return self.judged(trial.environment, trial.variant, cell)

    def release(self, environment: Environment) -> None:
        self.runner.prepared(environment).release()

    def wheels(self, environment: Environment) -> dict[str, str]:
        """Python and its packages. Empty if there is no lock."""
        with suppress(Broken, Unavailable):
            return self.runner.prepared(environment).lock().python_packages
        return {}

    def judged(self, environment: Environment, variant: Variant, cell: Cell) -> Trial:
        errors = [attempt.stderr for attempt in cell.attempts if outcome_of(attempt) is Outcome.ERROR]
        named = [found for found in map(raised, errors) if self._is_named(found)]
        if named:
            cell = replace(cell, exception=named[0])
        elif cell.counts.keys() == {Outcome.ERROR} and all(map(self._never_started, errors)):
            reason = f"The script cannot import or parse here: {cell.exception}"
            cell = replace(cell, outcome=Outcome.BROKEN, counts={}, reason=reason)
        return Trial(environment, variant, cell, cell.bad + len(named))

    def _is_named(self, exception: Raised | str | None) -> bool:
        return bool(exception and self.bad_exception and re.search(self.bad_exception, str(exception)))

    def _never_started(self, stderr: str) -> bool:
        exception = raised(stderr)
        if exception is None or exception.type in ("ImportError", "ModuleNotFoundError"):
            return exception is not None
        # A message may quote the script's lines too, as TorchScript's do. Only a frame names a function.
        frame = rf'File "{re.escape(f"{CASE_FOLDER}/{self.script.file}")}", line (\d+), in '
        if lines := re.findall(frame, stderr):
            return int(lines[-1]) in self.script.import_lines
        return exception.type in ("SyntaxError", "IndentationError", "TabError")

    def results(
        self, trials: Sequence[Trial], doubts: Mapping[str, str] | None = None, subjects: Sequence[str] = ()
    ) -> Results:
        """Of two trials with one key, the later counts. `doubts` are by environment."""
        variants = {trial.variant.name: trial.variant for trial in trials}
        environments = {trial.environment.name: trial.environment for trial in trials}
        blank = Cell(case=self.case.name, variant="", environment="", packages={}, outcome=Outcome.SKIPPED)
        # --vary runs only some environments, and the others must not look as if their cells were lost.
        unvaried = [
            replace(
                blank, variant=name, environment=cell.environment, packages=cell.packages, reason="not varied"
            )
            for cell in (trial.cell for trial in trials)
            for name in variants
        ]
        results = results_of(
            {cell.key: cell for cell in (*unvaried, *(trial.cell for trial in trials))}.values(),
            [
                case_info(
                    replace(
                        self.case,
                        packages=tuple(subjects) or self.case.packages,
                        variants=tuple(variants.values()),
                    )
                )
            ],
            [environment_info(one, self.runner.prepared(one).known_lock) for one in environments.values()],
        )
        cells = (
            cell if cell.outcome not in (Outcome.PASS, Outcome.ERROR) else replace(cell, inconclusive=doubt)
            for cell in results.cells
            for doubt in [cell.inconclusive or (doubts or {}).get(cell.environment)]
        )
        return replace(results, cells=tuple(cells))
