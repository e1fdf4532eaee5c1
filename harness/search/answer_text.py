"""A bisection's answer in sentences, and as Markdown for a bug report."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import groupby

from harness.reports.evidence import evidence_markdown, most_telling
from harness.reports.markdown import bullets, code, escape, fenced, grid
from harness.reports.phrases import counts, one_line
from harness.search.answers import Answer, Edge, PointVerdict, Range
from harness.search.trials import Changes, Trial
from harness.text import counted, listed
from harness.verdicts.ranges import Verdict, branch_of

_WITHOUT_CRASH = (Verdict.GOOD, Verdict.UNSURE)


def changes_text(changes: Changes) -> str:
    def change(name: str, old: str | None, new: str | None) -> str:
        if old and new:
            return f"{name} {old} to {new}"
        return f"{name} {old or new} {'added' if new else 'removed'}"

    names = sorted(changes, key=lambda name: name != "python")
    return listed([change(name, *changes[name]) for name in names], 12)


def headlines(answer: Answer, trials: Mapping[int, Trial]) -> list[str]:
    """One for each bad range, or one that says why there is none. `trials` are by their points."""
    lines = [_headline(answer, one) for one in answer.ranges] or [_without_crash(answer, trials)]
    if answer.not_run:
        lines[-1] += f" Not run: {answer.not_run} of {counted(len(answer.releases), 'release')}."
    if answer.interrupted:
        lines[0] = f"Cut short, so this is only what was seen so far. {lines[0]}"
    return lines


def markdown(
    answer: Answer,
    trials: Mapping[int, Trial],
    files: Mapping[str, bytes],
    notes: Iterable[str],
    command: str,
) -> str:
    parts = [f"**{escape(line)}**" for line in headlines(answer, trials)]
    parts += table_and_details(answer, trials, notes)
    failing = [trial.cell for trial in trials.values() if trial.bad]
    if telling := most_telling(reversed(failing or [trial.cell for trial in trials.values()])):
        parts.append(evidence_markdown(telling, files))
    return "\n\n".join(part.strip("\n") for part in [*parts, fenced(one_line(command, 2000))]) + "\n"


def table_and_details(answer: Answer, trials: Mapping[int, Trial], notes: Iterable[str]) -> Iterator[str]:
    """Paragraphs of Markdown: the releases that were run, those that were not, and the advice."""
    if rows := list(_rows(answer, trials)):
        yield grid([escape(answer.package), "Python", "Result", "Detail"], rows)
    yield bullets([*_details(answer), *notes])
    if answer.specifier:
        inferred = sum(one.verdict == Verdict.GOOD and not one.run for one in answer.releases)
        caveat = (
            f" (it admits {counted(inferred, 'release')} inferred to be good; `bisect --every` runs them)"
        )
        specifier = code(answer.specifier, 10_000)
        yield f"To exclude the bad releases of this range: {specifier}{caveat * bool(inferred)}"


def _rows(answer: Answer, trials: Mapping[int, Trial]) -> Iterator[list[str]]:
    """A row for each release that was run. Neighbours that end alike share one."""

    def columns(index: int) -> list[str] | None:
        if not (trial := trials.get(index)):
            return None
        cell, point = trial.cell, answer.releases[index]
        detail = cell.reason or cell.signature or trial.raises
        is_silent = point.verdict == Verdict.NO_EVIDENCE and cell.outcome.is_evidence
        result = (counts(cell.counts) or cell.outcome) + " (no evidence)" * is_silent
        python = escape(cell.packages.get("python", ""))
        return [" (yanked)" * point.yanked, python, result, code(detail, 200) if detail else ""]

    for shared, indexes in groupby(range(len(answer.releases)), columns):
        labels = [answer.releases[index].version for index in indexes]
        if shared:
            yield [escape(_span(labels[0], labels[-1])) + shared[0], *shared[1:]]


def _without_crash(answer: Answer, trials: Mapping[int, Trial]) -> str:
    good = [index for index in trials if answer.releases[index].verdict == Verdict.GOOD]
    lacking = [index for index, one in enumerate(answer.releases) if one.verdict != Verdict.GOOD]
    # A release that ran says more about what went wrong than one that could not be installed.
    why = [_why(answer.releases[i], trials.get(i)) for i in sorted(lacking, key=lambda i: i not in trials)]
    reason = one_line(next(filter(None, why), "none was run."), 400)
    if not good:
        line = _span(answer.releases[0].version, answer.releases[-1].version)
        return f"No answer for {answer.package} {line}: {reason}"
    attempts = counted(sum(trials[index].cell.total for index in good), "attempt")
    covered = listed(_stretches(answer, lambda one: one.verdict == Verdict.GOOD))
    said = f"{answer.package} {covered}: never crashed, in {attempts} on {counted(len(good), 'release')}"
    pythons = sorted({branch_of(trials[index].cell.packages.get("python", "0")) for index in good})
    series = listed([f"{major}.{minor}" for major, minor in pythons if major], 12)
    said += f", with Python {series}." if series and answer.package != "python" else "."
    unknown = _stretches(answer, lambda one: one.verdict != Verdict.GOOD)
    return f"{said} No evidence for {listed(unknown)}: {reason}" if unknown else said


def _why(point: PointVerdict, trial: Trial | None) -> str | None:
    if trial and trial.raises:
        return f"it never ran to its end, but ends in {trial.raises}"
    return point.reason or (point.doubt and f"{point.doubt}.")


def _headline(answer: Answer, found: Range) -> str:
    kinds = [one_line(found.raises or one, 120) if one == "error" else one for one in found.outcomes]
    what = f"{'intermittent ' * found.flaky}{' or '.join(kinds)}{' in a child process' * found.in_child}"
    releases = f"{answer.package} {_span(found.first_bad, found.last_bad)}"
    if len(answer.ranges) == 1 and not any(one.verdict in _WITHOUT_CRASH for one in answer.releases):
        which = "that was run" if not (found.before.unknown or found.after.unknown) else "that gave evidence"
        before = f" {_lack(answer, found.before).capitalize()}." if found.before.unknown else ""
        return (
            f"{what[0].upper()}{what[1:]} in every release {which}, so nothing shows that the version "
            f"matters ({releases}).{before} {_no_fix(answer, found)}"
        )
    said = f"{releases}: {what}"
    if found.last_good:
        span = _span(found.last_good, [found.last_good, *found.before.unknown][-1])
        said += f". Last good: {span} ({_remarks(answer, found.before)})."
        said += f" Introduced by {found.before.commit}." if found.before.commit else ""
    elif found is not answer.ranges[0]:
        said += " (a different crash from the one before)."
    elif found.before.unknown:
        said += f" (it may begin earlier: {_lack(answer, found.before)})."
    else:
        said += " (already bad at the oldest release in range)."
    if found.first_fixed:
        label = "First without it" if found.after.confounded or found.after.unproven else "First fixed"
        span = _span([*found.after.unknown, found.first_fixed][0], found.first_fixed)
        span += f", by {found.after.commit}" if found.after.commit else ""
        return f"{said} {label}: {span} ({_remarks(answer, found.after)})."
    return f"{said} {_no_fix(answer, found) if found is answer.ranges[-1] else 'A different crash follows.'}"


def _no_fix(answer: Answer, found: Range) -> str:
    why = _lack(answer, found.after) or "still bad at the newest release in range"
    return f"No fix {'confirmed' if found.after.unsure else 'found'} ({why})."


def _lack(answer: Answer, edge: Edge) -> str:
    """What is lacking for the releases inside an edge."""
    unsure = _stretches(answer, lambda one: one.version in edge.unsure)
    silent = _stretches(answer, lambda one: one.version in edge.unknown and one.version not in edge.unsure)
    parts = [
        unsure and f"{listed(unsure)} did not crash, but in too few attempts to rule it out",
        silent and f"there is no evidence for {listed(silent)}",
    ]
    return "; ".join(part for part in parts if part)


def _remarks(answer: Answer, edge: Edge) -> str:
    remarks = [
        edge.unknown and f"somewhere in this span: {_lack(answer, edge)}",
        f"no crash in {counted(edge.attempts, 'attempt')}",
        edge.raises and f"it ends in {one_line(edge.raises, 200)}",
        edge.unproven and "but the reproducer hides exceptions there, so the call may not even exist",
        edge.changed and f"also changed: {changes_text(edge.changed)}",
        edge.confounded and "those changes alone make the difference",
    ]
    return "; ".join(remark for remark in remarks if remark)


def _details(answer: Answer) -> Iterator[str]:
    """What was run and what was not, and whatever qualifies a release's verdict."""
    for one in answer.releases:
        if one.passes_with:
            yield f"{one.version} passes after changing {changes_text(one.passes_with)}, so that matters too."
    for doubt in dict.fromkeys(one.doubt for one in answer.releases if one.doubt):
        doubted = _stretches(answer, partial(lambda doubt, one: one.doubt == doubt, doubt))
        yield f"No crash in {listed(doubted)}, but {doubt}."
    yield f"Ran {sum(one.run for one in answer.releases)} of {counted(len(answer.releases), 'release')}."
    groups: dict[str, Callable[[PointVerdict], bool]] = {
        "Inferred bad, not run": lambda one: not one.run and one.verdict == Verdict.BAD,
        "Inferred good, not run": lambda one: not one.run and one.verdict == Verdict.GOOD,
        "Unknown, not run": lambda one: not one.run and one.verdict == Verdict.NO_EVIDENCE,
        "Yanked": lambda one: one.yanked,
        "From a local wheel": lambda one: one.local,
    }
    for label, belongs in groups.items():
        if stretches := _stretches(answer, belongs):
            yield f"{label}: {listed(stretches, 20)}."
    if rates := [
        edge.rules_out for one in answer.ranges for edge in (one.before, one.after) if edge.rules_out
    ]:
        yield f"At a good edge, a crash in fewer than {max(rates):.0%} of runs could have been missed."


def _span(first: str, last: str) -> str:
    return first if first == last else f"{first} to {last}"


def _stretches(answer: Answer, belongs: Callable[[PointVerdict], bool]) -> list[str]:
    chosen = [list(group) for is_wanted, group in groupby(answer.releases, belongs) if is_wanted]
    return [_span(group[0].version, group[-1].version) for group in chosen]
