"""What the names in a version list stand for. The facts about particular packages are in names.toml."""

import re
import tomllib
from pathlib import Path

from packaging.utils import canonicalize_name

_FACTS = tomllib.loads(Path(__file__).with_name("names.toml").read_text(encoding="utf-8"))

OF_CONDA: dict[str, str] = _FACTS["conda"]
OF_MODULES: dict[str, str] = _FACTS["modules"]
OFTEN_ABBREVIATED: list[str] = _FACTS["often-abbreviated"]
SELF_REPORTED: list[str] = _FACTS["self-reported"]
SYSTEM_FACT = re.compile("|".join(_FACTS["system-facts"]))
NATIVE_LIBRARY = re.compile("|".join(_FACTS["native-libraries"]))
CONDA_ONLY = re.compile("|".join(_FACTS["native-libraries"] + _FACTS["conda-only"]))


def pypi_name(name: str) -> str:
    normalized = canonicalize_name(name.strip())
    return str(_FACTS["aliases"].get(normalized, normalized))


def conda_names(name: str) -> list[str]:
    """The names under which conda may have a package of PyPI."""
    return [name, *(theirs for theirs, ours in OF_CONDA.items() if ours == name != theirs)]
