"""Writes a case as the text of its case.yaml. What has its default value is left out."""

import math
import re
import shlex
from collections.abc import Mapping

import msgspec
import yaml

from harness.spec.model import (
    CASE_FOLDER,
    MIB,
    WORKING_FOLDER,
    BuildOptions,
    Case,
    Environment,
    Expectation,
    Variant,
)

_WIDTH = 110
_USUAL_VARIANT, _USUAL_ENVIRONMENT = Variant(name="", command=()), Environment(name="")


def case_text(case: Case) -> str:
    """The case must have one variant."""
    (variant,) = case.variants
    fields = {
        "title": case.title,
        "source": case.source,
        "notes": case.notes,
        "packages": list(case.packages),
        "needs": [name for name in variant.needs if name not in case.packages],
        "run": _command(variant),
        "copies-files": variant.copies_files,
        "timeout": variant.timeout != _USUAL_VARIANT.timeout and variant.timeout,
        "variables": variant.variables,
        "limits": {
            name.replace("_", "-"): value if name in ("processes", "network") else _size(value)
            for name, value in msgspec.structs.asdict(variant.limits).items()
            if value != getattr(_USUAL_VARIANT.limits, name)
        },
    }
    lines = [_block(key, value) for key, value in _given(fields).items()]
    lines += ["expect:\n", *dict.fromkeys(f"  - {inline(_expectation(one))}\n" for one in variant.expect)]
    lines += ["environments:\n"] if case.environments else []
    lines += [f"  {inline({one.name: _environment(one)})[1:-1]}\n" for one in case.environments]
    return "".join(lines)


def _command(variant: Variant) -> str:
    words = [re.sub(rf"^{CASE_FOLDER}/", "{case}/", word) for word in variant.command]
    folder = WORKING_FOLDER if variant.copies_files else r"\{case\}"
    if words[0] == "python" and (script := re.fullmatch(rf"{folder}/([^=]*\.py)", "".join(words[1:2]))):
        words[:2] = [script[1]]
    return shlex.join(words)


def _size(size: int) -> str:
    units = {"MiB": MIB, "KiB": 1024, "B": 1}
    return next(f"{size // each} {unit}" for unit, each in units.items() if size % each == 0)


def _expectation(expectation: Expectation) -> dict[str, object]:
    outcomes = [outcome.value for outcome in expectation.outcomes]
    fields = {
        "when": [name + specifier for name, specifier in expectation.when.items()],
        "outcome": outcomes if len(outcomes) > 1 else outcomes[0],
        "exception": expectation.exception,
        "status": list(expectation.statuses),
    }
    return _given(fields)


def _environment(environment: Environment) -> dict[str, object]:
    day, conda_day = (moment and moment.date() for moment in (environment.date, environment.conda_date))
    build = msgspec.to_builtins(environment.build) if environment.build != BuildOptions() else {}
    fields = {
        "python": environment.python,
        "date": day,
        "conda-date": conda_day != day and (conda_day or "latest"),
        "pypi": list(environment.pypi),
        "conda": list(environment.conda),
        "wheels": [one.url for one in environment.wheels if one.url.endswith(".whl")],
        "sources": [one.url for one in environment.wheels if not one.url.endswith(".whl")],
        "build": {"date" if key == "day" else key: value for key, value in build.items()},
        "imports": list(environment.imports),
        "libraries": list(environment.libraries),
        "variables": environment.variables,
        "glibc": environment.glibc != _USUAL_ENVIRONMENT.glibc and environment.glibc,
    }
    return _given(fields) | ({} if environment.checks_imports else {"checks-imports": False})


def _given(fields: Mapping[str, object]) -> dict[str, object]:
    return {key: value for key, value in fields.items() if value}


def _block(key: str, value: object) -> str:
    style = None if isinstance(value, list | dict) else False
    return yaml.safe_dump(
        {key: value}, default_flow_style=style, sort_keys=False, allow_unicode=True, width=_WIDTH
    )


def inline(value: object) -> str:
    """A list or a mapping as YAML on one line."""
    text = yaml.safe_dump(value, default_flow_style=True, sort_keys=False, allow_unicode=True, width=math.inf)
    return text.strip()
