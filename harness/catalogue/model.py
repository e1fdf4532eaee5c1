"""The format of catalogue.json."""

from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from harness.spec.model import Expectation
from harness.spec.outcomes import Outcome
from harness.verdicts.results import Cell

SHIPPED = Path(__file__).with_name("catalogue.json")

# "unsure" is a pass or an error that could have missed the crash.
Verdict = Literal["bad", "clear", "unsure"]


class Measurement(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One trigger in one environment."""

    versions: dict[str, str]  # of the trigger's deciding packages
    environment: str
    verdict: Verdict
    outcome: Outcome
    bad: int
    total: int
    signature: str | None = None
    raises: str | None = None  # the exception's type, where it ends in an error
    helped: tuple[str, ...] = ()  # workarounds that passed here
    did_not_help: tuple[str, ...] = ()


class Trigger(Struct, frozen=True, kw_only=True, omit_defaults=True):
    name: str
    description: str = ""
    variables: dict[str, str] = {}
    packages: tuple[str, ...]  # whose versions decide this trigger; the subject is first
    crates: bool = False  # whether those are Rust crates, which may share a name with a Python package
    needs: dict[str, str] = {}
    expect: tuple[Expectation, ...] = ()
    measurements: tuple[Measurement, ...] = ()


class Workaround(Struct, frozen=True, kw_only=True, omit_defaults=True):
    name: str
    description: str = ""
    variables: dict[str, str] = {}
    needs: dict[str, str] = {}  # among the case's deciding packages


class Entry(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One case."""

    name: str
    title: str = ""
    source: str | None = None
    fix: str | None = None
    packages: tuple[str, ...] = ()
    triggers: tuple[Trigger, ...] = ()
    workarounds: tuple[Workaround, ...] = ()
    crashes: tuple[Cell, ...] = ()  # one for each distinct stack, with only what comparing needs


class Catalogue(Struct, frozen=True, kw_only=True):
    entries: tuple[Entry, ...] = ()


def shipped_catalogue() -> Catalogue:
    return msgspec.json.decode(SHIPPED.read_bytes(), type=Catalogue)


def encode_catalogue(catalogue: Catalogue) -> bytes:
    return msgspec.json.format(msgspec.json.encode(catalogue), indent=1) + b"\n"
