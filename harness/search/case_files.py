"""The YAML that --save writes."""

import re
import shlex
import textwrap
from collections.abc import Sequence

import yaml

from harness.environments.releases import minor_of
from harness.search.bisection import short_limit
from harness.search.trials import Trial, Trials
from harness.spec.model import MIB, Environment, Expectation, Limits
from harness.spec.outcomes import Outcome
from harness.verdicts.signatures import heap_damage

_WIDTH = 110
# A damaged heap ends in either, by chance.
_HEAP_FAULTS = {Outcome.SEGFAULT, Outcome.ABORT}


def expectation_of(trials: Trials, trial: Trial, kept: Sequence[Trial]) -> Expectation:
    """For the versions that were run, on the Python that they were run on, and no others."""
    cell = trial.cell
    when = {"python": f"==3.{minor_of(cell.packages['python'])}.*"}
    when |= {name: f"=={cell.packages[name]}" for name in trials.case.packages if name in cell.packages}
    outcomes = set(cell.counts)
    if trial.bad and any(one.is_flaky for one in kept):
        # A race that showed in every attempt today need not tomorrow.
        outcomes |= {outcome for one in kept if one.bad for outcome in one.cell.counts}
    if trial.bad and any(heap_damage(one.cell) or one.cell.counts.keys() >= _HEAP_FAULTS for one in kept):
        outcomes |= _HEAP_FAULTS
    # A message may hold an address or a count, so only the type is expected.
    is_steady_error = outcomes == {Outcome.ERROR} and cell.exception
    return Expectation(
        when=dict(sorted(when.items(), key=lambda pair: pair[0] == "python")),
        outcomes=tuple(outcome for outcome in Outcome if outcome in outcomes),
        exception=re.escape(cell.exception.type) if is_steady_error and cell.exception else None,
    )


def case_text(
    trials: Trials,
    kept: Sequence[Trial],
    needs: Sequence[str],
    expectations: Sequence[Expectation],
    **prose: str | None,
) -> str:
    variant, conditions = kept[0].variant, trials.runner.conditions
    whole = trials.script.variant.timeout
    hangs = any(Outcome.HANG in trial.cell.counts for trial in kept)
    timeout = conditions.timeout or (short_limit(kept, whole) if hangs else whole)
    packages = [name for name in trials.case.packages if name in needs]
    script = trials.script
    program = [script.file] if script.file.endswith(".py") else ["python", f"{{case}}/{script.file}"]
    run = shlex.join([*program, *script.arguments])
    sizes = {name: getattr(variant.limits, name) for name in ("memory", "stack")}
    limits = {name: size for name, size in sizes.items() if size != getattr(Limits(), name)}
    fields = {
        **prose,
        "packages": packages,
        "needs": [name for name in needs if name not in packages],
        "run": run,
        "timeout": timeout != whole and timeout,
        "variables": variant.variables | conditions.variables,
        "limits": {
            name: f"{size} B" if size % MIB else f"{size // MIB} MiB" for name, size in limits.items()
        },
    }
    lines = [_dump({key: value}) for key, value in fields.items() if value]
    entries = dict.fromkeys(f"  - {_dump(_entry(one), flow=True)}" for one in expectations)
    return "".join([*lines, "expect:\n", *entries])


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
        "extended": True,
    }
    return {key: value for key, value in fields.items() if value}
