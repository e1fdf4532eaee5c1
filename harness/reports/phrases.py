"""Sentences that all reports share. They are plain text: each report escapes them in its own way."""

import re
from collections import defaultdict
from collections.abc import Mapping
from urllib.parse import quote

from harness.reports.layout import CaseBlock, Table
from harness.reports.marks import Remark
from harness.spec.outcomes import Outcome
from harness.text import counted, listed
from harness.verdicts.memory_errors import first_invalid_access
from harness.verdicts.outcomes import crashed_child
from harness.verdicts.results import Cell
from harness.verdicts.summaries import Boundary, CaseSummary, Span, Workaround

# Control characters, and those that reorder or break a line of text.
_INVISIBLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_OUTCOMES = tuple(Outcome)
_MOST_LINES = 5

CAVEAT = "Only the releases named were run, and environments differ in their other packages too."


def one_line(text: str, limit: int = 600) -> str:
    """Text that cannot move a cursor, start a line or flood a report."""
    words = " ".join(text.split())
    if len(words) > limit:
        words = f"{words[: limit - 3]}..."
    return _INVISIBLE.sub(lambda match: ascii(match[0])[1:-1], words)


def web_address(text: str | None) -> str | None:
    """An address that is safe to link to, or None."""
    if text and re.match(r"https?://\S+\Z", text, re.IGNORECASE):
        return quote(text, safe="%/:?#=&+,;@~")
    return None


def counts(by_outcome: Mapping[Outcome, int]) -> str:
    """Such as "4 of 10 segfault, 6 pass", gravest first."""
    found = [(by_outcome[outcome], outcome) for outcome in _OUTCOMES if by_outcome.get(outcome)]
    total = f" of {sum(by_outcome.values())}"
    return ", ".join(f"{n}{'' if index else total} {outcome}" for index, (n, outcome) in enumerate(found))


def failure(cell: Cell) -> str | None:
    """What a checker found, or else a crash's signature and whether only a child process died of it."""
    if access := first_invalid_access(cell):
        return access.summary
    if not cell.outcome.is_bad:
        return None
    signature = cell.signature or f"{cell.outcome} with no telling stack"
    return f"{signature}, in a child process" if crashed_child(cell) else signature


def endings(block: CaseBlock) -> list[str]:
    """A line for each way in which the case's cells failed, so that two crashes look like two."""
    crashes, errors = defaultdict(list), defaultdict(list)
    for _, cell, mark, *_ in (entry for row in block.rows for entry in row.entries):
        if cell is None or Remark.UNRELATED.sign in mark.signs:
            continue
        if how := failure(cell):
            crashes[how].append(cell.environment)
        elif cell.exception:
            errors[f"{mark.word}: {cell.exception.type}"].append(cell.environment)
    lines = [
        f"{one_line(text, 160)} ({listed(list(dict.fromkeys(environments)), 3)})"
        for text, environments in (*crashes.items(), *errors.items())
    ]
    return _at_most(lines)


def _at_most(lines: list[str]) -> list[str]:
    if len(lines) > _MOST_LINES:
        return [*lines[: _MOST_LINES - 1], f"and {len(lines) - _MOST_LINES + 1:,} more"]
    return lines


def extent(table: Table) -> str:
    """How many cases and environments the table has, and when they were measured."""
    size = f"{counted(len(table.cases), 'case')} in {counted(len(table.environments), 'environment')}"
    if not table.dates:
        return f"{size}."
    first, last = table.dates[0], table.dates[-1]
    return f"{size}, measured {f'on {last}' if first == last else f'from {first} to {last}'}."


def tally(table: Table) -> str:
    return ", ".join(f"{count:,} {mark}" for mark, count in table.tally.items()) or "none"


def headline(block: CaseBlock) -> str:
    """The case in a few words: "segfault in torch 1.8.0"."""
    summary = block.summary
    if summary.failing:
        cells = [cell for row in block.rows for _, cell, *_ in row.entries if cell and cell.outcome.is_bad]
        child = " of a child process" if cells and all(map(crashed_child, cells)) else ""
        return f"{listed(summary.outcomes)}{child} in {_where_it_fails(block)}"
    if summary.other_failures:
        return f"no trigger failed, but {listed(summary.other_failures, 3)} did"
    if found := {key[2]: 0 for key, cell, *_ in block.trigger_entries if cell and first_invalid_access(cell)}:
        return f"an invalid memory access in {listed([*found], 3)}"
    if not summary.measured:
        return "no evidence yet"
    if silent := {entry.environment: 0 for entry in block.trigger_entries if entry.mark.tone == "none"}:
        return f"has not crashed, but {listed([*silent], 3)} gave no evidence"  # where it may well crash
    return "has not crashed in these environments"


def _where_it_fails(block: CaseBlock) -> str:
    """Releases of the subject, but only if its version is known to make the difference."""
    summary = block.summary
    failing, measured = len(summary.failing), len(summary.measured)
    if not summary.subject_matters:
        if failing < measured:
            return f"{failing:,} of {measured:,} environments"
        return f"all {measured:,} environments" if measured > 1 else "the one environment measured"
    ranges = [" to ".join(dict.fromkeys((span.versions[0], span.versions[-1]))) for span in summary.spans]
    end = ""
    if ranges and summary.spans[-1].first_fixed is None:
        ranges[-1] = f"since {summary.spans[-1].versions[0]}"
        end = ", no fixed release known" if block.case.fix else ", no fix known"
    where = f"{summary.subject} {listed(ranges, 4)}" if ranges else listed(summary.failing, 3)
    return where + (", not in every environment" if summary.mixed else "") + end


def full_headline(block: CaseBlock) -> str:
    """The headline, with the first later release that was measured to be free of the crash."""
    summary = block.summary
    fixed = summary.spans[-1].first_fixed if summary.spans and summary.subject_matters else None
    if fixed is None:
        return headline(block)
    return f"{headline(block)}; {'gone' if fixed.also_differ else 'fixed'} in {fixed.version}"


def splits(block: CaseBlock) -> list[str]:
    """A line for each release whose environments disagree, which names what differs between them."""
    split = [slot.parts for slot in block.bar if len(slot.parts) > 1]
    lines = [f"{parts[0].entries[0].column}: {'; '.join(map(str, parts))}" for parts in split]
    return _at_most(lines)


def combination(block: CaseBlock) -> str:
    """The other packages of the environments where a trigger crashed, or should and could not be run."""
    needs = {row.variant.name: row.variant.needs for row in block.rows}
    versions: dict[str, dict[str, None]] = defaultdict(dict)
    for (_, variant, _), cell, mark, packages, *_ in block.trigger_entries:
        is_feared = cell and not cell.total and any(outcome.is_bad for outcome in cell.expected or ())
        if mark.is_bad if block.summary.failing else is_feared:
            for name in (*block.case.packages[bool(block.summary.failing) :], *needs[variant]):
                if name in packages and name != "python" and (name != block.summary.subject or is_feared):
                    versions[name][packages[name]] = None
    said = ", ".join(f"{name} {listed([*found], 3)}" for name, found in versions.items())
    return said and (f"with {said}" if block.summary.failing else f"expected with {said}")


def sentences(summary: CaseSummary) -> list[str]:
    """All that the measurements say of a case."""
    measured = f"{counted(len(summary.measured), 'environment')} that gave evidence"
    if summary.failing:
        lines = [f"Fails in {len(summary.failing):,} of the {measured}."]
    elif summary.measured:
        lines = [f"No trigger failed in the {measured}, so nothing here shows that it can."]
    else:
        lines = ["No trigger gave evidence in any environment."]
    lines += [_span(summary.subject, span) for span in summary.spans[:4]]
    if len(summary.spans) > 4:
        lines.append(f"It also fails in {counted(len(summary.spans) - 4, 'later range')}.")
    if summary.spans and not summary.subject_matters:
        lines.append(f"Nothing here shows that the version of {summary.subject} makes the difference.")
    if summary.alongside:
        others = "; ".join(f"{name} {listed(versions)}" for name, versions in summary.alongside.items())
        lines.append(f"The failing environments have {others}.")
    if summary.mixed:
        lines.append(f"Some environments with {summary.subject} {listed(summary.mixed)} do not fail.")
    if passed := [_workaround(found, len(summary.failing)) for found in summary.workarounds if found.passed]:
        lines.append(f"Workarounds that passed where a trigger failed: {listed(passed, 10)}.")
    if failed := [found.variant for found in summary.workarounds if not found.passed]:
        lines.append(f"Workarounds that did not help: {listed(failed)}.")
    if summary.unrelated:
        lines.append(
            f"Not counted, since a clearly different crash came instead: {listed(summary.unrelated)}."
        )
    if summary.other_failures:
        lines.append(f"Controls or workarounds that crashed or hung: {listed(summary.other_failures)}.")
    return lines


def _span(subject: str | None, span: Span) -> str:
    said = [f"Affected, of the releases measured: {subject} {listed(span.versions, 12)}."]
    if span.last_good:
        said.append(f"Last good: {_boundary(span.last_good)}.")
    if span.first_fixed is None:
        said.append("No later release was shown to be free of it.")
    elif span.first_fixed.also_differ:
        # With another deciding package changed as well, this release has not been shown to be the fix.
        said.append(f"First without it: {_boundary(span.first_fixed)}.")
    else:
        said.append(f"First fixed: {_boundary(span.first_fixed)}.")
    return " ".join(said)


def _boundary(boundary: Boundary) -> str:
    remarks = [
        boundary.raises and f"ends in {listed(boundary.raises)}",
        boundary.also_differ and f"{listed(boundary.also_differ)} changed too",
        boundary.not_run and f"{listed(boundary.not_run)} not run",
    ]
    said = "; ".join(remark for remark in remarks if remark)
    return f"{boundary.version} ({said})" if said else boundary.version


def _workaround(workaround: Workaround, failing: int) -> str:
    if workaround.failed:
        return f"{workaround.variant} (but it failed in {listed(workaround.failed, 3)})"
    if len(workaround.passed) < failing:
        return f"{workaround.variant} (shown in {len(workaround.passed)} of {failing})"
    return workaround.variant
