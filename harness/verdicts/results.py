"""The format of results.json."""

from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from harness.errors import BadInput, Obstacle
from harness.files import json_by_lines, write_atomically
from harness.redaction import scrubbed_fields, withheld
from harness.spec.model import Expectation, Role
from harness.spec.outcomes import Outcome
from harness.verdicts.identity import Fingerprint
from harness.verdicts.observations import Attempt, Frame, Raised, Stack

SCHEMA = 1
RESULTS_FILE = "results.json"
_ALWAYS_WRITTEN = {"case", "variant", "environment", "packages", "outcome", "counts", "signature", "frames"}

CellKey = tuple[str, str, str]
Count = Annotated[int, Meta(ge=0)]
# In the order of their urgency.
ChangeKind = Literal[
    "new crash",
    "fixed",
    "changed signature",
    "changed outcome",
    "changed rate",
    "lost evidence",
    "new evidence",
    "noise",
]


def timestamp() -> str:
    """The present moment in ISO 8601 and UTC, so that sorting such texts sorts them by time."""
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"


class Machine(Struct, frozen=True, kw_only=True):
    cpu: str
    cores: int
    kernel: str
    engine: str  # "docker" or "sandbox"
    engine_version: str


class Provenance(Fingerprint, frozen=True, kw_only=True, omit_defaults=True):
    """What a cell is a measurement of, and where and when it was measured."""

    date: str  # as `timestamp` writes it
    machine: Machine
    cpu_lacks: tuple[str, ...] = ()  # what the crash needs of a CPU, and this machine's does not have
    image: str | None = None  # the tag; one-off questions and the sandbox use no image


class PastNight(Struct, frozen=True, omit_defaults=True):
    date: str
    outcome: Outcome
    counts: dict[Outcome, Count] = {}
    signature: str | None = None


class FailedRerun(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A later run of a cell that gave no evidence, and so did not replace what had been measured."""

    date: str
    outcome: Outcome
    reason: str
    obstacle: Obstacle | None = None


class Place(Struct, frozen=True, kw_only=True):
    case: str
    variant: str
    environment: str

    @property
    def key(self) -> CellKey:
        return (self.case, self.variant, self.environment)


class Change(Place, frozen=True, kw_only=True):
    """How a cell differs from the run before."""

    kind: ChangeKind
    detail: str


class Gap(Place, frozen=True, kw_only=True):
    """The history of a cell that is missing, kept for when it is back."""

    history: tuple[PastNight, ...]


class Cell(Place, frozen=True, kw_only=True):
    """All attempts of one variant in one environment, and what they add up to."""

    packages: dict[str, str]
    outcome: Outcome
    counts: dict[Outcome, Count] = {}
    signature: str | None = None  # None: no failure, or nothing telling in its stack
    frames: tuple[Frame, ...] = ()  # of the attempt that decided the outcome
    exception: Raised | None = None
    reason: str | None = None  # why there is no evidence
    obstacle: Obstacle | None = None  # the kind of that reason, where code acts on it
    expected: tuple[Outcome, ...] | None = None  # None: unrated
    surprise: str | None = None  # how the cell differs from its expectation
    inconclusive: str | None = None  # why this pass could have missed the crash
    outdated: bool = False  # its case or environment has changed since it was measured
    failed_rerun: FailedRerun | None = None
    provenance: Provenance | None = None
    attempts: tuple[Attempt, ...] = ()
    history: tuple[PastNight, ...] = ()  # oldest first

    @property
    def date(self) -> str:
        """When it was measured. Empty if its environment had no lock, or it was skipped."""
        return self.provenance.date if self.provenance else ""

    @property
    def lacks_needs(self) -> bool:
        """Whether it was skipped without an attempt, as opposed to a reproducer that skipped itself."""
        return self.outcome is Outcome.SKIPPED and self.obstacle is None

    @property
    def total(self) -> int:
        """The n of "k of n"."""
        return sum(self.counts.values())

    @property
    def failed(self) -> int:
        """How many attempts did not pass."""
        return self.total - self.counts.get(Outcome.PASS, 0)

    @property
    def bad(self) -> int:
        """How many attempts crashed or hung."""
        return sum(count for outcome, count in self.counts.items() if outcome.is_bad)


class VariantInfo(Struct, frozen=True, kw_only=True):
    name: str
    role: Role = "trigger"
    description: str = ""
    command: tuple[str, ...] = ()
    variables: dict[str, str] = {}
    needs: dict[str, str] = {}
    cpu: tuple[str, ...] = ()
    expect: tuple[Expectation, ...] = ()


class CaseInfo(Struct, frozen=True, kw_only=True):
    """What reports need to know of a case, so that they can be made from results.json alone."""

    name: str
    title: str = ""
    packages: tuple[str, ...] = ()
    source: str | None = None
    cause: str = ""
    fix: str | None = None
    notes: str = ""
    featured: bool = False
    variants: tuple[VariantInfo, ...] = ()


class EnvironmentInfo(Struct, frozen=True, kw_only=True):
    name: str
    named: tuple[str, ...] = ()  # the packages that were asked for, as opposed to pulled in
    extended: bool = False
    optional: bool = False
    notes: tuple[str, ...] = ()  # what locking had to repair
    last_packages: dict[str, str] = {}  # only where all its cells are missing: what it held the time before


class Shard(Struct, frozen=True, kw_only=True):
    index: int  # from 1
    count: int
    plan: str  # digest of the whole plan, equal in shards that belong together
    cells: dict[str, int] = {}  # the whole plan's environments, each with its number of cells


class Results(Struct, frozen=True, kw_only=True):
    schema: int = SCHEMA
    cases: tuple[CaseInfo, ...] = ()
    environments: tuple[EnvironmentInfo, ...] = ()
    shard: Shard | None = None
    changes: tuple[Change, ...] = ()
    gaps: tuple[Gap, ...] = ()
    cells: tuple[Cell, ...]

    def missing(self) -> list[CellKey]:
        """Cells whose variant and environment are listed, and which are not there."""
        present = {cell.key for cell in self.cells}
        planned = (
            (case.name, variant.name, environment.name)
            for environment in self.environments
            for case in self.cases
            for variant in case.variants
        )
        return [key for key in planned if key not in present]


class _Version(Struct):
    schema: int


def read_results(path: Path) -> Results:
    """Reads results.json, given it or its folder. Secrets that an older release stored are left out."""
    results = read_as_written(path)
    cases = tuple(map(case_without_secrets, results.cases))
    return replace(results, cases=cases, cells=tuple(map(cell_without_secrets, results.cells)))


def case_without_secrets(case: CaseInfo) -> CaseInfo:
    variants = (
        replace(one, command=scrubbed_fields(one.command, one.variables), variables=withheld(one.variables))
        for one in case.variants
    )
    return replace(case, variants=tuple(variants))


def cell_without_secrets(cell: Cell) -> Cell:
    then = cell.provenance
    if then is None or (variables := withheld(then.variables)) == then.variables:
        return cell
    attempts, exception = scrubbed_fields((cell.attempts, cell.exception), then.variables)
    # The hash covers the secret, and so lets it be guessed.
    provenance = replace(then, variables=variables, case_hash="")
    return replace(cell, attempts=attempts, exception=exception, provenance=provenance)


def read_as_written(path: Path) -> Results:
    file = path / RESULTS_FILE if path.is_dir() else path
    try:
        text = file.read_text(encoding="utf-8-sig")
        schema = msgspec.json.decode(text, type=_Version).schema
        if schema != SCHEMA:
            raise BadInput(
                f"{file} has results format {schema}; this crashmatrix reads format {SCHEMA}.",
                "Upgrade crashmatrix.",
            )
        results = msgspec.json.decode(text, type=Results)
        return replace(results, cells=tuple(map(_unpacked, results.cells)))
    except (OSError, UnicodeError, msgspec.DecodeError) as error:
        raise BadInput(
            f"Cannot read results from {file}: {getattr(error, 'strerror', error)}",
            "Name a results.json that `crashmatrix run` wrote, or its folder.",
        ) from error


def encode_results(results: Results, **extra: object) -> bytes:
    return json_by_lines(msgspec.structs.asdict(results) | {"cells": [*map(_brief, results.cells)]} | extra)


def _brief(cell: Cell) -> dict[str, object]:
    """Most cells are skipped ones, in which the other fields would all be empty."""
    fields = msgspec.structs.asdict(_packed(cell))
    return {name: value for name, value in fields.items() if value or name in _ALWAYS_WRITTEN}


def _packed(cell: Cell) -> Cell:
    """A cell's attempts mostly end in one stack, and a stack of C++ takes many kilobytes."""
    written = {cell.frames: 0}

    def pack(stack: Stack) -> Stack:
        if stack.frames and stack.frames in written:
            return replace(stack, frames=(), frames_from=written[stack.frames])
        if stack.frames:
            written[stack.frames] = len(written)
        return stack

    return _with_stacks(cell, pack)


def _unpacked(cell: Cell) -> Cell:
    written = [cell.frames]

    def unpack(stack: Stack) -> Stack:
        if stack.frames_from is None:
            written.extend([stack.frames] if stack.frames else [])
            return stack
        if not 0 <= stack.frames_from < len(written):
            raise msgspec.DecodeError(f"{'/'.join(cell.key)} has no stack {stack.frames_from}")
        return replace(stack, frames=written[stack.frames_from], frames_from=None)

    return _with_stacks(cell, unpack)


def _with_stacks(cell: Cell, change: Callable[[Stack], Stack]) -> Cell:
    def changed(attempt: Attempt) -> Attempt:
        if not (attempt.deaths or attempt.hang):
            return attempt
        deaths = tuple(replace(death, stack=change(death.stack)) for death in attempt.deaths)
        hang = attempt.hang and replace(attempt.hang, stacks=tuple(map(change, attempt.hang.stacks)))
        return replace(attempt, deaths=deaths, hang=hang)

    return replace(cell, attempts=tuple(map(changed, cell.attempts))) if cell.attempts else cell


def write_results(results: Results, folder: Path) -> None:
    write_atomically(folder / RESULTS_FILE, encode_results(results))
