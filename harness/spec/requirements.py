"""Requirements of the three ecosystems, and environment variables, from text."""

import re
from collections.abc import Iterable
from functools import cache

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from harness.errors import BadInput
from harness.spec.values import matching
from harness.spec.versions import satisfies
from harness.text import quoted

_ARCHIVES = (".whl", ".tar.gz", ".zip", ".tar.bz2", ".conda")
_WHEELS_HINT = "Name a package of the index. A wheel from elsewhere goes under `wheels` in matrix.yaml."


def _one_package(text: str) -> str:
    """Refuses what the resolvers would take for an option or an address, and halves of a range."""
    text = text.strip()
    if text.startswith("-"):
        raise BadInput(f"{quoted(text)} is an option, not a package", "List packages only, one an item.")
    if text.startswith(("<", ">", "=", "!", "~")):
        raise BadInput(
            f"{quoted(text)} names no package",
            'Inside [ ] a comma ends the item, so quote the whole requirement, as in "torch>=1.8,<1.9".',
        )
    if "/" in text or "@" in text or text.endswith(_ARCHIVES):
        raise BadInput("a requirement cannot be an address or a file", _WHEELS_HINT)
    return text


def parse_requirement(text: str) -> Requirement:
    """A PEP 508 requirement on a package of the index, with its name normalized."""
    try:
        requirement = Requirement(_one_package(text))
    except (InvalidRequirement, RecursionError):
        near = re.fullmatch(r"\s*([A-Za-z][\w.-]*)\s*[=: ]\s*(\d[\w.*+]*)\s*", text)
        raise BadInput(
            f"{quoted(text)} is not a requirement",
            f"Did you mean {near[1]}=={near[2]}?"
            if near
            else 'Write one package an item, as in numpy, torch==1.8.0 or "torch>=1.8,<1.9".',
        ) from None
    requirement.name = canonicalize_name(requirement.name)
    return requirement


@cache
def parse_pypi(text: str) -> str:
    return str(parse_requirement(text))


@cache
def parse_conda(text: str) -> str:
    """A match spec. conda tells - from _, so only the name's letter case is normalized."""
    from rattler import MatchSpec
    from rattler.exceptions import InvalidMatchSpecError

    text = text.strip().removeprefix("conda-forge::")
    if "::" in text or re.search(r"\b(channel|url)\s*=", text):
        raise BadInput(f"{quoted(text)} names a channel", "Only conda-forge is used; remove the channel.")
    text = re.sub(r"^[\w.-]+", lambda name: name[0].lower(), _one_package(text))
    try:
        MatchSpec(text)
    except InvalidMatchSpecError as error:
        raise BadInput(
            f"{quoted(text)} is not a conda package: {error}", "Write it as rust, rust=1.48 or rust==1.48.0."
        ) from None
    return text


def parse_crate(text: str) -> str:
    """Cargo wants a crate's own spelling, so its name is kept."""
    pattern = r"[A-Za-z][\w-]*( *== *\d+\.\d+\.\d+([-+][\w.+-]+)?)?"
    hint = "Give a name, or a name and a whole version, as in autograd==1.0.2."
    return matching(text, pattern, "a crate", hint).replace(" ", "")


@cache
def package_name(requirement: str) -> str:
    """The normalized name in a valid requirement of any ecosystem."""
    return canonicalize_name(re.split(r"[^\w.-]", requirement, maxsplit=1)[0])


@cache
def parse_condition(text: str) -> tuple[str, str]:
    """A name and a specifier set, to be held against the versions in a lock."""
    requirement = parse_requirement(text)
    if requirement.extras or requirement.marker:
        raise BadInput(
            f"{quoted(text)} has extras or a marker, which a lock's versions cannot answer",
            "Keep the name and the versions. The interpreter is a package too: python>=3.6.",
        )
    return requirement.name, str(requirement.specifier)


def all_of(conditions: Iterable[tuple[str, str]]) -> dict[str, str]:
    """One specifier set for each package, in the order of their first mention."""
    joined: dict[str, SpecifierSet] = {}
    for name, specifier in conditions:
        joined[name] = joined.get(name, SpecifierSet()) & specifier
    for name, specifiers in joined.items():
        pins = [one.version.removesuffix(".*") for one in specifiers if one.operator == "=="]
        exact = [one.version for one in specifiers if one.operator == "==" and "*" not in one.version]
        only_pins = len(pins) == len(specifiers)
        candidates = exact or (pins if only_pins else [])
        if candidates and not any(satisfies(pin, str(specifiers)) for pin in candidates):
            raise BadInput(
                f"no version is {quoted(name + str(specifiers))}",
                "All items of the list must hold at once. Use a range, or one expectation for each version.",
            )
    return {name: str(specifiers) for name, specifiers in joined.items()}


def parse_variable_name(text: str) -> str:
    hint = "Use letters, digits and _, as in OMP_NUM_THREADS. Inside { }, quote a value that holds a comma."
    return matching(text, r"[A-Za-z_]\w*", "a variable's name", hint)


def parse_variable(text: str) -> tuple[str, str]:
    """KEY=VALUE, as --set-env takes it."""
    name, equals, value = text.partition("=")
    if not equals:
        raise BadInput(f"{quoted(text)} gives no value", "Write KEY=VALUE, as in OMP_NUM_THREADS=8.")
    return parse_variable_name(name), value
