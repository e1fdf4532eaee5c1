"""measure(): one variant in one environment gives one cell. The matrix and the searches all come here."""

import os
import platform
import re
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Self

from msgspec import Struct
from msgspec.structs import replace

from harness.engines.choice import open_engine
from harness.environments.faults import without_registries
from harness.environments.fetcher import Fetcher
from harness.environments.locking import declared_packages
from harness.environments.locks import Lock
from harness.errors import Broken, Unavailable
from harness.files import digest_of
from harness.progress import Progress
from harness.running.cores import Cores
from harness.running.disk import Disk
from harness.running.memory import return_freed_memory
from harness.running.preparation import PreparedEnvironment
from harness.running.sessions import Sessions
from harness.spec.model import Case, Environment, Variant
from harness.spec.outcomes import Outcome
from harness.spec.versions import unmet
from harness.verdicts.expectations import expectation_for
from harness.verdicts.observations import Attempt
from harness.verdicts.outcomes import outcome_of, summed_up
from harness.verdicts.rates import FLAKY_ATTEMPTS, Need, shortfall, wants_another
from harness.verdicts.results import Cell, Machine, Provenance

if TYPE_CHECKING:
    from harness.engines.images import Images

# Past these, a pass is called inconclusive rather than tried on and on.
MOST_ATTEMPTS = 600
MOST_SECONDS = 300
_MOST_SPOILED = 3


class Conditions(Struct, frozen=True, kw_only=True):
    """What the user's options change for every cell."""

    engine: str | None = None
    attempts: int | None = None  # exactly so many, instead of adapting
    timeout: float | None = None
    variables: dict[str, str] = {}
    jobs: int | None = None
    max_disk: int | None = None

    def applied_to(self, variant: Variant, environment: Environment) -> Variant:
        """The variant as it will really be run."""
        variables = environment.variables | variant.variables | self.variables
        return replace(variant, variables=variables, timeout=self.timeout or variant.timeout)


class Runner:
    """Use it in a `with` block. Its methods block, and may be called from many threads at once."""

    def __init__(
        self,
        conditions: Conditions,
        progress: Progress | None = None,
        *,
        root: Path = Path(),
        locks: Path | None = None,
        builds_images: bool = False,
        registry: str | None = None,
        pushes: bool = False,
    ) -> None:
        return_freed_memory()
        self.conditions, self.locks, self.builds_images = conditions, locks, builds_images
        self.registry, self.pushes = registry, pushes
        self.push_failures: list[str] = []
        self.fetcher = Fetcher(progress, root)
        self.fetcher.store.sweep()
        self._holds = ExitStack()
        # With no image to build, the sandbox does the same work and starts ten times as fast.
        self.engine = open_engine(
            conditions.engine, self.fetcher, self._holds, "docker" if builds_images else "sandbox"
        )
        self.images: Images | None = getattr(self.engine, "images", None)
        self.cores = Cores(conditions.jobs or len(os.sched_getaffinity(0)))
        self.sessions = Sessions(self.engine, self.fetcher)
        self.disk = Disk(self.fetcher.store, self.images, conditions.max_disk)
        self._machine = _describe_machine(self.engine.name, self.engine.version)
        self._prepared: dict[str, PreparedEnvironment] = {}
        self._guard = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        self.sessions.stop()
        if kind is None:  # otherwise other threads may still be at work, and the process is about to end
            for prepared in self._prepared.values():
                prepared.release()
            self._holds.close()

    def prepared(self, environment: Environment) -> PreparedEnvironment:
        with self._guard:
            key = digest_of(environment)
            if key not in self._prepared:
                self._prepared[key] = PreparedEnvironment(self, environment)
            return self._prepared[key]

    def measure(
        self, case: Case, variant: Variant, environment: Environment, *, one_hang: bool = False
    ) -> Cell:
        """The first round of attempts. An environment's failure is a cell; only the machine's is an error.

        With `one_hang` the first hang ends the round, for a caller that verifies the hangs that matter.
        """
        prepared = self.prepared(environment)
        cell = Cell(
            case=case.name,
            variant=variant.name,
            environment=environment.name,
            packages={},
            outcome=Outcome.SKIPPED,
        )
        try:
            lock = prepared.lock()
        except (Broken, Unavailable) as error:
            declared = declared_packages(environment)
            cell = replace(cell, packages={name: version for name, version in declared.items() if version})
            lacking = _lacking_without_lock(case, variant, environment, declared)
            return _skipped(cell, lacking) if lacking else _without_evidence(cell, error)
        cell = replace(cell, packages=prepared.packages)
        if lacking := unmet(variant.needs, cell.packages):
            return _skipped(cell, lacking)
        cell = replace(cell, provenance=self._provenance(case, variant, prepared, lock))

        def choose(so_far: Cell) -> bool | None:
            if self.conditions.attempts:
                return True if so_far.total < self.conditions.attempts else None
            outcomes = [outcome for outcome, count in so_far.counts.items() for _ in range(count)]
            return True if wants_another(outcomes) and not (one_hang and Outcome.HANG in outcomes) else None

        return self.repeat(
            cell, case, variant, environment, choose, one_hang and not self.conditions.attempts
        )

    def confirm(self, cell: Cell, case: Case, variant: Variant, environment: Environment, need: Need) -> Cell:
        """The cell with attempts added until it meets the need, or crashes after all and has a rate."""
        if self.conditions.attempts or not any(shortfall(cell, need)):
            return cell
        deadline = time.monotonic() + MOST_SECONDS

        def choose(so_far: Cell) -> bool | None:
            if len(so_far.attempts) >= MOST_ATTEMPTS or time.monotonic() > deadline:
                return None
            if so_far.outcome.is_bad:
                # A crash that only showed untraced has no stack yet.
                return True if so_far.total < FLAKY_ATTEMPTS else None
            traced, untraced = shortfall(so_far, need)
            return None if not (traced or untraced) else traced >= untraced

        return self.repeat(cell, case, variant, environment, choose)

    def repeat(
        self,
        cell: Cell,
        case: Case,
        variant: Variant,
        environment: Environment,
        choose: Callable[[Cell], bool | None],
        trusts_hangs: bool = False,
    ) -> Cell:
        """Adds attempts while `choose` asks for one: True for a traced one, False for an untraced one."""
        prepared, variant = self.prepared(environment), self.conditions.applied_to(variant, environment)
        expectation = expectation_for(variant.expect, cell.packages)
        trusts_hangs |= expectation is not None and Outcome.HANG in expectation.outcomes
        try:
            root, files = prepared.root(), prepared.files_for(case)

            def attempt(trace: bool, alone: bool = False) -> tuple[Attempt, bool]:
                with self.cores.turn(alone=alone) as turn:
                    seen, _ = self.sessions.use(
                        root,
                        variant.limits,
                        lambda session: session.attempt(
                            files,
                            variant.command,
                            variant.variables,
                            variant.timeout,
                            trace=trace,
                            on_idle=turn.set_idle,
                        ),
                    )
                stdout, stderr = map(without_registries, (seen.stdout, seen.stderr))
                return replace(seen, stdout=stdout, stderr=stderr), turn.had_company

            while len(cell.attempts) - cell.total < _MOST_SPOILED and (trace := choose(cell)) is not None:
                seen, had_company = attempt(trace)
                new = [seen]
                if (
                    outcome_of(seen) is Outcome.HANG
                    and had_company
                    and not (trusts_hangs or Outcome.HANG in cell.counts)
                ):
                    again, _ = attempt(trace, alone=True)
                    if outcome_of(again) is not Outcome.HANG:
                        new = [
                            replace(
                                seen, spoiled="One attempt hung beside other work, but not when run alone."
                            ),
                            again,
                        ]
                    else:
                        new = [again] if self.conditions.attempts == cell.total + 1 else [seen, again]
                cell = _with_attempts(cell, new)
        except (Broken, Unavailable) as error:
            # A crash that was seen stays seen; passes cut short prove too little.
            return cell if cell.outcome.is_bad else _without_evidence(cell, error)
        return cell

    def _provenance(
        self, case: Case, variant: Variant, prepared: PreparedEnvironment, lock: Lock
    ) -> Provenance:
        environment = prepared.environment
        variant = self.conditions.applied_to(variant, environment)
        return Provenance(
            date=f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}",
            machine=self._machine,
            glibc=f"that of {environment.base_image}" if environment.base_image else lock.glibc,
            image=prepared.image_tag(lock),
            lock_hash=lock.digest,
            case_hash=case.digest(variant),
            timeout=variant.timeout,
            variables=self.conditions.variables,
        )


def _with_attempts(cell: Cell, new: list[Attempt]) -> Cell:
    """One passing attempt's log is enough."""
    logged = Outcome.PASS in cell.counts
    kept = (replace(a, stdout="", stderr="") if logged and outcome_of(a) is Outcome.PASS else a for a in new)
    return summed_up(replace(cell, attempts=(*cell.attempts, *kept)))


def _lacking_without_lock(
    case: Case, variant: Variant, environment: Environment, declared: dict[str, str | None]
) -> list[str]:
    """Only a pin can show that a need is not met."""
    pins = {name: version for name, version in declared.items() if version}
    if pins.get("python", "").count(".") < 2:
        pins.pop("python", None)  # any release of that minor version
    lacking = unmet({name: wanted for name, wanted in variant.needs.items() if name in pins}, pins)
    # A required environment keeps such cells, so that its failure is never skipped out of sight.
    if environment.optional and case.packages and case.packages[0] not in declared:
        lacking.append(f"{case.packages[0]}, which the environment does not ask for")
    return lacking


def _skipped(cell: Cell, lacking: list[str]) -> Cell:
    return replace(cell, outcome=Outcome.SKIPPED, reason=f"needs {', '.join(lacking)}")


def _without_evidence(cell: Cell, error: Broken | Unavailable) -> Cell:
    outcome = Outcome.BROKEN if isinstance(error, Broken) else Outcome.UNAVAILABLE
    return replace(
        cell,
        outcome=outcome,
        reason=error.message,
        obstacle=error.obstacle,
        exception=getattr(error, "exception", None),
        counts={},
        attempts=(),
    )


def _describe_machine(engine: str, version: str) -> Machine:
    with Path("/proc/cpuinfo").open() as file:
        model = re.search(r"^model name\s*: (.*)", file.read(2000), re.MULTILINE)
    cores = len(os.sched_getaffinity(0))
    return Machine(
        cpu=model[1] if model else "unknown",
        cores=cores,
        kernel=platform.release(),
        engine=engine,
        engine_version=version,
    )
