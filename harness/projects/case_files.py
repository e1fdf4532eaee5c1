"""The YAML that --save writes."""

import re
import shlex
import textwrap
from collections.abc import Sequence

import msgspec
import yaml

from harness.spec.model import CASE_FOLDER, MIB, Case, Environment, Expectation, Variant

_WIDTH = 110


def case_text(case: Case) -> str:
    """The case.yaml of a case with one variant. What has its default value is left out."""
    (variant,) = case.variants
    usual = Variant(name="", command=())
    limits = msgspec.structs.asdict(variant.limits)
    fields = {
        "title": case.title,
        "source": case.source,
        "notes": case.notes,
        "packages": list(case.packages),
        "needs": [name for name in variant.needs if name not in case.packages],
        "run": _command(variant.command),
        "timeout": variant.timeout != usual.timeout and variant.timeout,
        "variables": variant.variables,
        "limits": {
            name.replace("_", "-"): value if name in ("processes", "network") else _size(value)
            for name, value in limits.items()
            if value != getattr(usual.limits, name)
        },
    }
    lines = [_dump({key: value}) for key, value in fields.items() if value]
    entries = dict.fromkeys(f"  - {_dump(_entry(one), flow=True)}" for one in variant.expect)
    return "".join([*lines, "expect:\n", *entries])


def _command(words: Sequence[str]) -> str:
    words = [re.sub(rf"^{CASE_FOLDER}/", "{case}/", word) for word in words]
    if words[0] == "python" and (script := re.fullmatch(r"\{case\}/(.*\.py)", "".join(words[1:2]))):
        words[:2] = [script[1]]
    return shlex.join(words)


def _size(size: int) -> str:
    return f"{size} B" if size % MIB else f"{size // MIB} MiB"


def _entry(expectation: Expectation) -> dict[str, object]:
    outcomes = [outcome.value for outcome in expectation.outcomes]
    return {
        "when": [name + specifier for name, specifier in expectation.when.items()],
        "outcome": outcomes if len(outcomes) > 1 else outcomes[0],
        **({"exception": expectation.exception} if expectation.exception else {}),
    }


def _dump(fields: dict[str, object], flow: bool = False) -> str:
    is_nested = any(isinstance(value, list | dict) for value in fields.values())
    style = True if flow else None if is_nested else False
    width = 10_000 if flow else _WIDTH
    return yaml.safe_dump(fields, default_flow_style=style, sort_keys=False, allow_unicode=True, width=width)


def with_environments(matrix: bytes, environments: Sequence[Environment], case: str) -> bytes:
    """matrix.yaml with entries added at the end of `environments`. Every byte that it had is kept."""
    if not environments:
        return matrix
    text = matrix.decode()
    plain = text.removeprefix("\ufeff")
    top = yaml.compose(plain, Loader=yaml.SafeLoader)
    assert top is not None
    keys = [key for key, _ in top.value]
    position = [key.value for key in keys].index("environments")
    section = top.value[position][1]
    newline = next(iter(re.findall(r"\r\n|\r|\n", text)), "\n")
    entries = {environment.name: _fields(environment) for environment in environments}
    if section.flow_style:
        cut = plain.index("{", section.start_mark.index) + 1
        added = _dump(dict(entries), flow=True).strip()[1:-1] + ", "
    else:
        # Comments that are indented no deeper than the next key belong to that key.
        following = keys[position + 1].start_mark.line if position + 1 < len(keys) else top.end_mark.line + 1
        lines = plain.splitlines(keepends=True)[:following]
        while re.match(rf"\s*$|\.\.\.| {{0,{keys[position].start_mark.column}}}#", lines[-1]):
            lines.pop()
        cut = sum(map(len, lines))
        block = f"# Saved with the case {case}.\n" + "".join(
            _dump({name: one}) for name, one in entries.items()
        )
        added = "\n" * (1 if lines[-1].endswith(("\n", "\r")) else 2)
        added += textwrap.indent(block, " " * section.value[0][0].start_mark.column)
    cut += len(text) - len(plain)
    return (text[:cut] + added.replace("\n", newline) + text[cut:]).encode()


def _fields(environment: Environment) -> dict[str, object]:
    day = environment.date and environment.date.date()
    fields = {
        "python": environment.python,
        "date": day,
        "conda-date": day and not environment.conda_date and "latest",
        "pypi": list(environment.pypi),
        "conda": list(environment.conda),
        "imports": list(environment.imports),
        "libraries": list(environment.libraries),
        "glibc": environment.glibc != Environment(name="").glibc and environment.glibc,
        "extended": True,
    }
    return {key: value for key, value in fields.items() if value}
