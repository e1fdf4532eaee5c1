"""Reading one entry whose notation is known: pip's, conda's, or a name beside a version."""

import re
from urllib.parse import unquote

from msgspec.structs import replace
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from harness.inventory import names
from harness.inventory.model import Include, Item, Mention, Provider, TextLine, Unusable
from harness.inventory.names import pypi_name
from harness.spec.versions import exact_version

NAME = r"[A-Za-z0-9_][\w.-]{0,99}"
VERSION = r"\d[\w.!+]{0,63}"

_CONDA_SPEC = re.compile(
    rf"(?:\S+::)?(?P<name>{NAME})\s*(?P<version>(?:[=<>!~]=?\s*)?[\d*][^\s=,|]*+"
    r"(?:\s*[,|][\s=<>!~]*+[^\s=,|]++)*+)?"
    r"(?:[\s=]+(?P<build>[\w.*+]+))?"
)
_CONDA_FILE = re.compile(
    rf"(?:\S+/(?P<a>{NAME})-(?P<b>{VERSION})-(?P<c>[\w.+]+)\.(?:conda|tar\.bz2)(?:#\S+)?"
    rf"|\S+::(?P<d>{NAME})-(?P<e>{VERSION})-(?P<f>[\w.+]+))"
)
_WHEEL = re.compile(rf"(?:^|/)(?P<name>[\w.]+)-(?P<version>{VERSION})(?:-[\w.]+){{3,4}}\.whl(?:[#?]|$)")
_INCLUDE = re.compile(r"(?:-(?P<short>[rc])\s*|--(?P<long>requirement|constraint)[\s=]+)(?P<target>\S.*)")
_ADDRESS = re.compile(r"(-e|--editable)[\s=]+\S.*|(git|hg|svn|bzr)\+\S+")


def exact(line: TextLine, name: str, version: str, origin: Provider = "pypi") -> Mention | Unusable:
    """One release. The `t` of a free-threaded Python is no part of its version."""
    try:
        public = Version(re.sub(r"(?<=\d)t$", "", version)).public
    except InvalidVersion:
        return line.unusable("not a version that PyPI could have")
    return Mention(name=pypi_name(name), line=line, version=public, origin=origin)


def series(line: TextLine, name: str, version: str, origin: Provider = "pypi") -> Mention | Unusable:
    """A version as people and conda abbreviate it: 1.20 stands for every 1.20.x."""
    if re.fullmatch(r"\d+(\.\d+)?", version):
        return Mention(name=pypi_name(name), line=line, specifier=f"=={version}.*", origin=origin)
    return exact(line, name, version, origin)


def from_address(line: TextLine, name: str | None, address: str) -> Mention | Unusable:
    """Only a wheel's file name tells its version for sure."""
    if wheel := _WHEEL.search(unquote(address)):
        return exact(line, name or wheel["name"], wheel["version"])
    if egg := re.search(rf"[#&]egg=({NAME})", address):
        name = name or egg[1]
    if name is None:
        return line.unusable("an address, which names no version")
    return Mention(name=pypi_name(name), line=line, origin="elsewhere")


def is_pip_option(text: str) -> bool:
    """Whether it is an option that names no package, such as `--index-url`."""
    return bool(re.match(r"-[if]\s|--(?!requirement|constraint|editable)[a-z]", text))


def pip_entry(line: TextLine, text: str) -> Item | None:
    """One line of a requirements file; None if it is not one."""
    if include := _INCLUDE.fullmatch(text):
        return Include(line, include["target"].strip("'\""), (include["short"] or include["long"])[0] == "c")
    # pip takes all from the first option on for options, and still installs what stands before it.
    text = re.split(r"\s(?:--[a-z]|-[fiCU])", text)[0].strip()
    if _ADDRESS.fullmatch(text) or (" " not in text and "@" not in text and _WHEEL.search(unquote(text))):
        return from_address(line, None, text)
    try:
        # Old metadata says `>=1.7.*`, which pip used to read as `>=1.7`.
        parsed = Requirement(re.sub(r"([<>]=?\s*[\d.]*\d)\.\*", r"\1", text))
    except InvalidRequirement:
        return None
    if re.fullmatch(r"\d+(\.\w+)+", parsed.name):  # a version that stands alone
        return None
    if parsed.url:
        if ":" not in parsed.url and "/" not in parsed.url:
            return None  # an e-mail address
        entry = from_address(line, parsed.name, parsed.url)
    elif pinned := exact_version(parsed):
        entry = exact(line, parsed.name, pinned)
    else:
        entry = Mention(name=pypi_name(parsed.name), line=line, specifier=str(parsed.specifier))
    return with_marker(entry, str(parsed.marker) if parsed.marker else None)


def requirement(at: TextLine, text: str) -> Item:
    """An entry that a document gives as a requirement, so that anything else is a mistake to report."""
    return pip_entry(at.saying(text), text) or at.saying(text).unusable("not a requirement")


def in_group(entry: Item, group: str) -> Item:
    return replace(entry, group=group) if isinstance(entry, Mention) else entry


def with_marker(entry: Mention | Unusable, marker: str | None) -> Mention | Unusable:
    return replace(entry, marker=marker) if isinstance(entry, Mention) else entry


def _conda_identity(name: str, build: str | None) -> tuple[str, Provider]:
    """The name on PyPI, and who provides it. A build string tells a Python package from a library."""
    normalized = canonicalize_name(name)
    if build in ("pypi_0", "<pip>"):
        return normalized, "pypi"
    if build == "dev_0":
        return normalized, "elsewhere"
    if normalized in names.OF_CONDA:
        return names.OF_CONDA[normalized], "conda"
    is_python = (
        "py" in build.lower() if build and "*" not in build else not names.CONDA_ONLY.fullmatch(normalized)
    )
    return normalized, "conda" if is_python and not name.startswith("_") else "conda-only"


def conda_package(line: TextLine, name: str, version: str, build: str | None) -> Mention | Unusable:
    """A package that conda lists as installed."""
    name, origin = _conda_identity(name, build)
    if origin == "conda-only":
        return Mention(name=name, line=line, version=version, origin=origin)
    if origin == "elsewhere":
        return Mention(name=name, line=line, origin=origin)
    return exact(line, name, version, origin)


def conda_file(line: TextLine, text: str) -> Mention | Unusable | None:
    """A line of `conda list --explicit` or `--canonical`."""
    match = _CONDA_FILE.fullmatch(text)
    if not match:
        return None
    name, version, build = filter(None, match.groups())
    return conda_package(line, name, version, build)


def conda_entry(line: TextLine, text: str) -> Mention | Unusable | None:
    """A match spec. `numpy=1.20` allows any 1.20.x, unless a build follows."""
    match = _CONDA_SPEC.fullmatch(text)
    if not match or (match["build"] and not match["version"]):
        return None
    wanted, build = "".join((match["version"] or "").split()), match["build"]
    name, origin = _conda_identity(match["name"], build)
    if single := re.fullmatch(rf"(=?=?)({VERSION})", wanted):
        if single[1] != "=" or (build and "*" not in build) or origin == "conda-only":
            return conda_package(line, match["name"], single[2], build)
        return series(line, name, single[2], origin)
    try:
        specifier = str(SpecifierSet(re.sub(r"^=?=?([\d.]*\d)\.?\*$", r"==\1.*", wanted)))
    except InvalidSpecifier:
        specifier = ""  # conda's alternatives (`1.7|1.8`) have no equal in PEP 440
    return Mention(name=name, line=line, specifier=specifier, origin=origin)
