"""A search's answer in plain sentences, and as Markdown for a bug report."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import groupby

from harness.reports.phrases import one_line
from harness.search.answers import Answer, Edge, Range, Standing, error_of
from harness.search.trials import Changes, Trial
from harness.spec.model import Variant
from harness.text import counted, listed


def changes_text(changes: Changes) -> str:
    def change(name: str, old: str | None, new: str | None) -> str:
        return (
            f"{name} {old} to {new}"
            if old and new
            else f"{name} {old or new} {'added' if new else 'removed'}"
        )

    names = sorted(changes, key=lambda name: name != "python")
    return listed([change(name, *changes[name]) for name in names], 12)


def headlines(answer: Answer, trials: Sequence[Trial]) -> list[str]:
    """One for each bad range, or one that says why there is none."""
    if answer.ranges:
        return [_headline(answer, one) for one in answer.ranges]
    good = [trial for trial in trials if trial.verdict == "good"]
    covered = [one for one in answer.releases if one.verdict == "good"] or answer.releases
    line = f"{answer.package} {_span(covered[0].version, covered[-1].version)}"
    if not good:
        return [f"{line}: no evidence. {one_line(trials[-1].cell.reason or '', 300)}"]
    attempts = sum(trial.cell.total for trial in good)
    said = f"{line}: never crashed, in {counted(attempts, 'attempt')} on {counted(len(good), 'release')}."
    silent = {one.version for one in answer.releases if one.verdict == "no evidence"}
    if unknown := _stretches(answer.releases, silent):
        reason = next((trial.cell.reason for trial in trials if trial.verdict == "no evidence"), None)
        said += f" No evidence for {listed(unknown)}{f': {one_line(reason, 300)}' if reason else '.'}"
    if all(map(error_of, good)):
        said += f" But it never ran to its end either: {one_line(error_of(good[-1]) or '', 300)}"
    return [said]


def _span(first: str, last: str) -> str:
    return first if first == last else f"{first} to {last}"


def _headline(answer: Answer, found: Range) -> str:
    what = f"{'intermittent ' if found.flaky else ''}{' or '.join(found.outcomes)}"
    said = f"{answer.package} {_span(found.first_bad, found.last_bad)}: {what}"
    if found.last_good:
        span = _span(found.last_good, [found.last_good, *found.before.unknown][-1])
        said += f". Last good: {span}{_remarks(found.before, found.flaky)}."
    elif found is not answer.ranges[0]:
        said += " (a different crash from the one before)."
    else:
        which = "that gave evidence" if found.before.unknown else "in range"
        said += f" (already bad at the oldest release {which})."
    unknown = found.after.unknown
    if found.first_fixed:
        label = "First without it" if found.after.confounded else "First fixed"
        span = _span([*unknown, found.first_fixed][0], found.first_fixed)
        return f"{said} {label}: {span}{_remarks(found.after, found.flaky)}."
    if found is not answer.ranges[-1]:
        return f"{said} A different crash follows."
    why = (
        f"too little evidence for {listed(unknown)}"
        if unknown
        else "still bad at the newest release in range"
    )
    return f"{said} No fix found ({why})."


def _remarks(edge: Edge, is_flaky: bool) -> str:
    remarks = [
        edge.unknown and f"somewhere in this span: there is no evidence for {listed(edge.unknown)}",
        edge.raises and f"it ends in {one_line(edge.raises, 200)}",
        is_flaky and f"no crash in {counted(edge.attempts, 'attempt')}",
        edge.changed and f"also changed: {changes_text(edge.changed)}",
        edge.confounded and "those changes alone make the difference",
    ]
    said = "; ".join(remark for remark in remarks if remark)
    return f" ({said})" if said else ""


def details(answer: Answer) -> Iterator[str]:
    """What was run, what was not, and what to do about it."""
    for one in answer.releases:
        if one.passes_with:
            yield f"{one.version} passes after changing {changes_text(one.passes_with)}, so that matters too."
        if one.doubt:
            yield f"{one.version} did not crash, but that proves too little: {one.doubt}."
    run = sum(one.run for one in answer.releases)
    yield f"Ran {run} of {counted(len(answer.releases), 'release')}."
    for verdict, label in (("bad", "Inferred bad"), ("good", "Inferred good"), ("no evidence", "Unknown")):
        chosen = {one.version for one in answer.releases if not one.run and one.verdict == verdict}
        if stretches := _stretches(answer.releases, chosen):
            yield f"{label}, not run: {listed(stretches, 20)}."
    if yanked := [one.version for one in answer.releases if one.yanked]:
        yield f"Yanked: {listed(yanked, 20)}."
    if local := [one.version for one in answer.releases if one.local]:
        yield f"From a local wheel: {listed(local)}."


def circumstances(
    answer: Answer, variant: Variant, variables: Mapping[str, str], bad: str | None, has_varied: bool
) -> Iterator[str]:
    if answer.ranges and variant.description:
        yield f"Nothing crashed as it was. These are the results with {variant.description}."
    if variables:
        yield f"Run with {' '.join(f'{name}={value}' for name, value in variables.items())}."
    if bad and any(one.version == bad and one.verdict != "bad" for one in answer.releases):
        yield f"{bad} was said to be bad, but was not seen to be."
    if not answer.ranges and any(one.verdict == "good" for one in answer.releases):
        yield (
            "No debug allocator, thread count or stack size brought a crash out."
            if has_varied
            else "The crash may need a condition (--vary), or certain other packages (try --from FILE)."
        )


def _stretches(releases: Sequence[Standing], versions: Collection[str]) -> list[str]:
    groups = groupby(releases, lambda one: one.version in versions)
    chosen = [list(group) for is_wanted, group in groups if is_wanted]
    return [_span(group[0].version, group[-1].version) for group in chosen]
