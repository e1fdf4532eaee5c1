"""The answer of `crashmatrix check`, for a terminal."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from harness.catalogue.checking import CheckResult, Finding, SafeRelease, Triggered
from harness.catalogue.judging import combination
from harness.text import counted, listed, printable

_MOST_LISTED = 20


def single_line(text: str) -> str:
    """Makes text from results or a list, which come from other people, unable to start a line of its own."""
    return printable(text.replace("\n", " "))


def describe(answer: CheckResult) -> str:
    sections = [
        *map(_finding, answer.findings),
        _undecided(answer),
        _expected_free(answer),
        _unusable(answer),
    ]
    blocks = [
        "\n".join(map(single_line, lines)) for lines in (*map(list, sections), [_total(answer)]) if lines
    ]
    return "\n\n".join(blocks)


def _finding(finding: Finding) -> Iterator[str]:
    yield f"{finding.case}: {finding.title}" if finding.title else finding.case
    yield _field("you have", combination(finding.packages))
    for trigger in finding.triggers:
        yield _field("trigger", _variant(trigger.variant, trigger.description, trigger.variables))
        yield _field("", _evidence(trigger))
    for workaround in finding.workarounds:
        yield _field("workaround", _variant(workaround.name, workaround.description, workaround.variables))
    if not finding.workarounds:
        yield _field("workaround", "none was measured to pass")
    for release in finding.safe_releases:
        yield _field("upgrade to" if release.newer else "go back to", _safe_release(release))
    if not finding.safe_releases:
        yield _field("safe release", "none was measured")
    for label, address in (("report", finding.source), ("fix", finding.fix)):
        if address:
            yield _field(label, address)


def _field(label: str, text: str) -> str:
    return f"  {label:<13}{text}"


def _variant(name: str, description: str, variables: Mapping[str, str]) -> str:
    settings = " ".join(f"{key}={value}" for key, value in variables.items())
    text = f"{name}: {description.strip()}" if description else name
    return f"{text} ({settings})" if settings else text


def _evidence(trigger: Triggered) -> str:
    outcomes = " or ".join(trigger.outcomes)
    if trigger.evidence == "expected":
        return f"{outcomes} expected from the report, but not measured"
    if trigger.evidence == "range":
        first, last = (combination(found.versions) for found in trigger.measurements)
        return f"{outcomes}, inside a measured range: from {first} to {last}"
    bad = sum(found.bad for found in trigger.measurements)
    total = sum(found.total for found in trigger.measurements)
    measured = trigger.measurements[0].versions
    where = "this very version" if measured == trigger.packages else combination(measured)
    text = f"{outcomes} in {bad} of {total} attempts, measured on {where}"
    return f"{text}; not seen in {', '.join(trigger.passed_in)}" if trigger.passed_in else text


def _safe_release(release: SafeRelease) -> str:
    result = (
        f"raises {' or '.join(release.raises)} instead" if release.raises else "measured to be safe from this"
    )
    text = f"{release.package} {release.version}: {result}"
    return f"{text}, but has {', '.join(release.other_crashes)}" if release.other_crashes else text


def _undecided(answer: CheckResult) -> Iterator[str]:
    by_reason = defaultdict(list)
    for entry in answer.undecided:
        by_reason[combination({name: v for name, v in entry.packages.items() if v}), entry.why].append(
            entry.case
        )
    decided = {name for one in answer.findings for name in one.packages}
    decided |= {name for one in answer.unaffected for name in one.packages}
    unpinned = [name + wanted for name, wanted in answer.unpinned.items() if name not in decided]
    if by_reason or unpinned:
        yield "Undecided, which does not mean safe:"
    for (versions, why), cases in by_reason.items():
        yield f"  {', '.join(cases)}{f' ({versions})' if versions else ''}: {why}"
    if unpinned:
        yield f"  unpinned: {listed(unpinned, _MOST_LISTED)}"


def _expected_free(answer: CheckResult) -> Iterator[str]:
    if cases := [entry.case for entry in answer.unaffected if entry.evidence == "expected"]:
        yield f"Expected from the report to be absent, but not measured: {', '.join(cases)}"


def _unusable(answer: CheckResult) -> Iterator[str]:
    if answer.unusable:
        yield "Lines that were not used:"
    for entry in answer.unusable[:_MOST_LISTED]:
        yield f"  {entry}"
    if len(answer.unusable) > _MOST_LISTED:
        yield f"  and {len(answer.unusable) - _MOST_LISTED} more, which --json lists"


def _total(answer: CheckResult) -> str:
    found = {0: "No known crash", 1: "1 known crash"}.get(
        len(answer.findings), f"{len(answer.findings)} known crashes"
    )
    undecided = f"; {len(answer.undecided)} undecided" if answer.undecided else ""
    undecided += f"; {counted(len(answer.unusable), 'line')} not used" if answer.unusable else ""
    compared = f"pinned packages: {len(answer.packages)}, cases in the catalogue: {answer.known_cases}"
    return f"{found} in {answer.source}{undecided} ({compared})."
