"""measure(): one variant in one environment gives one cell. The matrix and the searches all come here."""

import threading
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Self

from msgspec import Struct
from msgspec.structs import asdict, replace

from harness.engines.choice import open_engine
from harness.environments.fetcher import Fetcher
from harness.environments.import_check import DoesNotImport
from harness.environments.locking import declared_packages
from harness.errors import Broken, Unavailable
from harness.files import digest_of
from harness.progress import Progress
from harness.redaction import scrubbed, withheld
from harness.running.attempts import Choose, add_attempts
from harness.running.cores import Cores
from harness.running.disk import Disk
from harness.running.image_building import ImageBuilder, base_hash
from harness.running.memory import return_freed_memory
from harness.running.preparation import PreparedEnvironment, Resources, stored_lock
from harness.running.sessions import Sessions
from harness.spec.model import Case, Environment, Variant
from harness.spec.outcomes import Outcome
from harness.spec.versions import unmet
from harness.verdicts.confidence import wants_another
from harness.verdicts.expectations import expectation_for, surprise_in
from harness.verdicts.identity import Fingerprint, as_run, fingerprint
from harness.verdicts.observations import Raised
from harness.verdicts.results import Cell, Provenance, timestamp

if TYPE_CHECKING:
    from harness.engines.images import Images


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
        return as_run(variant, environment, self.timeout, self.variables)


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
        """`root` and `locks` are a project's folders. Without `builds_images`, prefixes are mounted."""
        return_freed_memory()
        self.conditions, self._locks = conditions, locks
        self.fetcher = Fetcher(progress, root)
        self.fetcher.store.sweep()
        self._holds = ExitStack()
        # With no image to build, the sandbox does the same work and starts ten times as fast.
        self.engine = open_engine(
            conditions.engine, self.fetcher, self._holds, "docker" if builds_images else "sandbox"
        )
        self.images: Images | None = getattr(self.engine, "images", None)
        self.cores = Cores(conditions.jobs or self.engine.machine.cores)
        self.sessions = Sessions(self.engine, self.fetcher)
        builder = None
        if self.images and builds_images:
            builder = ImageBuilder(self.images, self.fetcher, registry, pushes)
        self.push_failures = builder.push_failures if builder else []
        disk = Disk(self.fetcher.store, self.images, conditions.max_disk)
        self._resources = Resources(
            self.fetcher, self.sessions, self.cores, disk, self.images, builder, conditions.variables
        )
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

    def prepared(self, environment: Environment, *, relocked: bool = False) -> PreparedEnvironment:
        """Equal environments share one. With `relocked`, the first call ignores a stored lock."""
        with self._guard:
            key = digest_of(environment)
            if key not in self._prepared:
                lock = None if relocked else stored_lock(environment, self._locks, self.fetcher.root)
                self._prepared[key] = PreparedEnvironment(environment, self._resources, self._locks, lock)
            return self._prepared[key]

    def fingerprint(self, case: Case, variant: Variant, environment: Environment) -> Fingerprint:
        """Of the cell that `measure` would give. Its lock is unknown until the environment has one."""
        lock = self.prepared(environment).known_lock
        return fingerprint(
            case,
            variant,
            environment,
            lock_hash=lock.digest if lock else "",
            base_hash=base_hash(environment, self.images),
            timeout=self.conditions.timeout,
            variables=withheld(self.conditions.variables),
        )

    def measure(
        self, case: Case, variant: Variant, environment: Environment, *, one_hang: bool = False
    ) -> Cell:
        """The first round of attempts. An environment's failure is a cell; only the machine's is an error.

        With `one_hang` the first hang ends the round, for a caller that verifies the hangs that matter.
        """
        prepared, exactly = self.prepared(environment), self.conditions.attempts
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
            return _skipped(cell, lacking) if lacking else _failed(cell, error, prepared)
        cell = replace(cell, packages=prepared.packages)
        if lacking := unmet(variant.needs, cell.packages):
            return _skipped(cell, lacking)

        def choose(so_far: Cell) -> bool | None:
            if exactly:
                return True if so_far.total < exactly else None
            ends_at_hang = one_hang and Outcome.HANG in so_far.counts
            return True if wants_another(so_far.counts) and not ends_at_hang else None

        date = timestamp()
        cell = self.repeat(cell, case, variant, environment, choose, one_hang and not exactly)
        # Only now, since a base image has its hash once it has been pulled.
        measured = asdict(self.fingerprint(case, variant, environment))
        provenance = Provenance(
            **measured,
            date=date,
            machine=self.engine.machine,
            cpu_lacks=tuple(sorted(set(variant.cpu) - self.engine.cpu_features)),
            image=prepared.image_tag(lock),
        )
        return replace(cell, provenance=provenance)

    def repeat(
        self,
        cell: Cell,
        case: Case,
        variant: Variant,
        environment: Environment,
        choose: Choose,
        trusts_hangs: bool = False,
    ) -> Cell:
        """Adds attempts while `choose` asks for one: True for a traced one, False for an untraced one.

        Unless `trusts_hangs`, a hang beside other work must repeat alone. Before a surprise is reported,
        the environment's files are read in full; if they were damaged, the attempts are made again.
        """
        prepared, running = self.prepared(environment), self.conditions.applied_to(variant, environment)
        expectation = expectation_for(variant.expect, cell.packages)
        trusts_hangs |= expectation is not None and Outcome.HANG in expectation.outcomes
        while True:
            repairs = prepared.repairs
            longer, error = add_attempts(
                self._resources, prepared, cell, case, running, choose, trusts_hangs, self.conditions.attempts
            )
            # A crash stays seen, and so does an earlier round. A first round cut short proves too little.
            if error and not (longer.outcome.is_bad or cell.outcome.is_evidence):
                longer = _failed(longer, error, prepared)
            is_rated = expectation is not None and longer.outcome.is_evidence
            is_surprising = (
                surprise_in(longer, expectation) if is_rated else longer.outcome is not Outcome.PASS
            )
            if is_surprising and longer.outcome is not Outcome.UNAVAILABLE:
                prepared.check_files()
            if prepared.repairs == repairs:
                return longer


def _failed(cell: Cell, error: Broken | Unavailable, prepared: PreparedEnvironment) -> Cell:
    variables, exception = prepared.environment.variables, None
    if isinstance(error, DoesNotImport):
        first = error.failures[0]
        exception = Raised(first.exception_type, scrubbed(first.message, variables))
    return replace(
        cell,
        outcome=Outcome.BROKEN if isinstance(error, Broken) else Outcome.UNAVAILABLE,
        reason=scrubbed(error.message, variables),
        obstacle=error.obstacle,
        exception=exception,
        counts={},
        attempts=(),
    )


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
