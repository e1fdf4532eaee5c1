"""Reading one entry whose notation is known: pip's, conda's, or a name beside a version."""

import re
from urllib.parse import unquote

from msgspec.structs import replace
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from harness.inventory.model import Include, Item, Line, Mention, Origin, Unusable

NAME = r"[A-Za-z0-9_][\w.-]{0,99}"
VERSION = r"\d[\w.!+]{0,63}"

_PYPI_NAMES_OF_CONDA = {
    "dask-core": "dask",
    "matplotlib-base": "matplotlib",
    "msgpack-python": "msgpack",
    "numpy-base": "numpy",
    "py-xgboost": "xgboost",
    "pyarrow-core": "pyarrow",
    "pyqt": "pyqt5",
    "pytables": "tables",
    "python-duckdb": "duckdb",
    "python-graphviz": "graphviz",
    "python-tzdata": "tzdata",
    "python-xxhash": "xxhash",
    "pytorch": "torch",
    "pytorch-cpu": "torch",
    "pytorch-gpu": "torch",
    "seaborn-base": "seaborn",
    "sentencepiece-python": "sentencepiece",
    "tensorflow-base": "tensorflow",
}
# A build string says whether a conda package is a Python one. This is for entries that have none.
_NOT_PYTHON = re.compile(
    r"-.*|lib(?!rosa|cst|sass|clang$|tmux|pysal).*|.*-(mutex|linux-64|compilers?)|(cuda|xorg|aws-c|fonts?|r)-.*"
    r"|(open)?blas|(no)?mkl|mkl-(devel|include)|(intel|llvm)-openmp|tbb|cpuonly|cuda|cudatoolkit|cudnn|nccl"
    r"|pytorch-cuda|python-abi|bzip2|ca-certificates|ncurses|openssl|readline|sqlite|tk|tzdata|xz|zlib|zstd"
    r"|lz4-c|yaml|icu|jpeg|freetype|ffmpeg|hdf5|qt|qt-main|glib|graphviz|git|make|gcc|gxx|rust|nodejs|pandoc"
)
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


def conda_names(name: str) -> list[str]:
    """What conda may call a package of PyPI."""
    return [name, *(theirs for theirs, ours in _PYPI_NAMES_OF_CONDA.items() if ours == name)]


def pypi_name(name: str) -> str:
    normalized = canonicalize_name(name.strip())
    return "torch" if normalized == "pytorch" else normalized


def exact(line: Line, name: str, version: str, origin: Origin = "pypi") -> Mention | Unusable:
    try:
        return Mention(name=pypi_name(name), line=line, version=Version(version).public, origin=origin)
    except InvalidVersion:
        return line.unusable("not a version that PyPI could have")


def series(line: Line, name: str, version: str, origin: Origin = "pypi") -> Mention | Unusable:
    """A version as people and conda abbreviate it: 1.20 stands for every 1.20.x."""
    if re.fullmatch(r"\d+(\.\d+)?", version):
        return Mention(name=pypi_name(name), line=line, specifier=f"=={version}.*", origin=origin)
    return exact(line, name, version, origin)


def from_address(line: Line, name: str | None, address: str) -> Mention | Unusable:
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


def pip_entry(line: Line, text: str) -> Item | None:
    """One line of a requirements file; None if it is not one."""
    if include := _INCLUDE.fullmatch(text):
        return Include(line, include["target"].strip("'\""), (include["short"] or include["long"])[0] == "c")
    text = re.split(r"\s--(?:hash|config-settings|global-option|install-option)\b", text)[0].strip()
    if _ADDRESS.fullmatch(text) or (" " not in text and "@" not in text and _WHEEL.search(unquote(text))):
        return from_address(line, None, text)
    try:
        # Old metadata says `>=1.7.*`, which pip used to read as `>=1.7`.
        requirement = Requirement(re.sub(r"([<>]=?\s*[\d.]*\d)\.\*", r"\1", text))
    except InvalidRequirement:
        return None
    pinned = [
        s.version for s in requirement.specifier if s.operator in ("==", "===") and "*" not in s.version
    ]
    if requirement.url:
        if ":" not in requirement.url and "/" not in requirement.url:
            return None  # an e-mail address
        entry = from_address(line, requirement.name, requirement.url)
    elif len(pinned) == 1:
        entry = exact(line, requirement.name, pinned[0])
    else:
        entry = Mention(name=pypi_name(requirement.name), line=line, specifier=str(requirement.specifier))
    return with_marker(entry, str(requirement.marker) if requirement.marker else None)


def with_marker(entry: Mention | Unusable, marker: str | None) -> Mention | Unusable:
    return replace(entry, marker=marker) if isinstance(entry, Mention) else entry


def _conda_identity(name: str, build: str | None) -> tuple[str, Origin]:
    normalized = canonicalize_name(name)
    if build in ("pypi_0", "<pip>"):
        return normalized, "pypi"
    if build == "dev_0":
        return normalized, "elsewhere"
    if normalized == "python" or normalized in _PYPI_NAMES_OF_CONDA:
        return _PYPI_NAMES_OF_CONDA.get(normalized, normalized), "conda"
    is_python = "py" in build.lower() if build and "*" not in build else not _NOT_PYTHON.fullmatch(normalized)
    return normalized, "conda" if is_python and not name.startswith("_") else "conda-only"


def conda_package(line: Line, name: str, version: str, build: str | None) -> Mention | Unusable:
    """An installed package."""
    name, origin = _conda_identity(name, build)
    if origin == "conda-only":
        return Mention(name=name, line=line, version=version, origin=origin)
    if origin == "elsewhere":
        return Mention(name=name, line=line, origin=origin)
    return exact(line, name, version, origin)


def conda_file(line: Line, text: str) -> Mention | Unusable | None:
    """A line of `conda list --explicit` or `--canonical`."""
    match = _CONDA_FILE.fullmatch(text)
    if not match:
        return None
    name, version, build = filter(None, match.groups())
    return conda_package(line, name, version, build)


def conda_entry(line: Line, text: str) -> Mention | Unusable | None:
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
