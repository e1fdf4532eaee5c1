"""Whether two measurements are of the same thing. Resuming, outdating, merging and exporting all ask here."""

from collections.abc import Mapping, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from harness.spec.model import Case, Environment, Variant
from harness.verdicts.observations import Attempt

Part = Literal["case", "lock", "base"]


class Fingerprint(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Everything that can change a cell. An empty hash is one that is not known, and it differs from none."""

    case_hash: str  # the files, command, variables, limits and time limit, as they were run
    variant_hash: str = ""  # the same as the case defines them, and so equal in every environment
    lock_hash: str
    glibc: str  # the base's name: a version, or "that of IMAGE"
    base_hash: str = ""
    timeout: float
    variables: dict[str, str] = {}  # from --set-env, with secret values withheld

    def differences(self, other: "Fingerprint") -> list[Part]:
        pairs: list[tuple[Part, str, str]] = [
            ("case", self.case_hash, other.case_hash),
            ("lock", self.lock_hash, other.lock_hash),
            ("base", self.glibc, other.glibc),
            ("base", self.base_hash, other.base_hash),
        ]
        return list(dict.fromkeys(part for part, ours, theirs in pairs if ours and theirs and ours != theirs))

    def shared_parts(self, row: str, column: str) -> dict[str, object]:
        """What other cells of the same table must agree with, by what a message would call it."""
        parts = {
            f"the time limit of {row}": self.timeout,
            f"the files or settings of {row}": self.variant_hash,
            f"the lock of {column}": self.lock_hash,
            f"the base of {column}": self.glibc,
            f"the files of the base of {column}": self.base_hash,
        }
        return {"--set-env": frozenset(self.variables.items())} | {k: v for k, v in parts.items() if v}


def as_run(
    variant: Variant, environment: Environment, timeout: float | None, variables: Mapping[str, str]
) -> Variant:
    """The variant with its environment's variables and the options --timeout and --set-env merged in."""
    merged = {**environment.variables, **variant.variables, **variables}
    return replace(variant, variables=merged, timeout=timeout or variant.timeout)


def fingerprint(
    case: Case,
    variant: Variant,
    environment: Environment,
    *,
    lock_hash: str = "",
    base_hash: str = "",
    timeout: float | None = None,
    variables: Mapping[str, str] | None = None,
) -> Fingerprint:
    """`variables` are those of --set-env, with secrets withheld: a hash lets a short one be guessed."""
    running = as_run(variant, environment, timeout, variables or {})
    return Fingerprint(
        case_hash=case.digest(running),
        variant_hash=case.digest(variant),
        lock_hash=lock_hash,
        glibc=f"that of {environment.base_image}" if environment.base_image else environment.glibc,
        base_hash=base_hash,
        timeout=running.timeout,
        variables=dict(variables or {}),
    )


def end_alike(attempts: Sequence[Attempt], timeout: float, other: float) -> bool:
    """Whether attempts that ran under one time limit would have ended in the same way under the other."""
    return other == timeout or all(other < timeout if a.hang else a.seconds < other for a in attempts)
