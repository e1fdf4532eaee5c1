"""`crashmatrix reduce`: finds the crash and a release without it, reduces, and says what came of it."""

import shlex
from collections.abc import Iterator
from contextlib import suppress

from msgspec.structs import asdict, replace

from harness.catalogue.matching import known_crashes
from harness.catalogue.model import shipped_catalogue
from harness.errors import BadInput, Broken, Unavailable
from harness.search.grid import only_point, points_of, run_point
from harness.search.notes import notes_on
from harness.search.replies import Reply, keeping, results_from
from harness.search.request import Search
from harness.search.setups import Setups
from harness.search.trials import Trial, TrialRunner
from harness.spec.model import WORKING_FOLDER
from harness.spec.outcomes import Outcome
from harness.spec.requirements import package_name
from harness.spec.versions import parse_version
from harness.text import counted, listed
from harness.triage.reduction import Reduction, reduce_trial
from harness.verdicts.confidence import Need, attempts_to_see
from harness.verdicts.evidence import is_lacking

_MOST_RELEASES = 12
_HUNT_SECONDS = 60


def reduce_reproducer(search: Search, seconds: float) -> Reply:
    request = search.request
    trials, found = _measured(search)
    if not any(one.bad for one in found) and not request.conditions.attempts:
        passing = {n: one for n, one in enumerate(found) if one.cell.outcome is Outcome.PASS}
        trials.hunt(passing, request.hunt or _HUNT_SECONDS, found.__setitem__)
    if not (bad := [one for one in found if one.bad]):
        lines = ["It did not crash, so there is nothing to reduce.", *notes_on(request, found)]
        return Reply(results=results_from(trials, found), lines=lines, fields={"reduced": None}, status=3)
    crashed = bad[-1]
    later = found[found.index(crashed) + 1 :]
    fixed = _free_of_it(trials, [*later, *found[::-1]], crashed.rate.share) or _known_fix(
        search, trials, crashed
    )
    if not (fixed or crashed.cell.outcome.is_bad or _is_raised_by_a_package(crashed)):
        raise BadInput(
            "Any script can fail an assertion or end with that status, so the result would say nothing.",
            "Name a release in which it passes too, as in numpy==1.26.4 numpy==2.0.0.",
        )

    def reply_for(reduction: Reduction) -> Reply:
        notes = list(_notes(reduction, crashed, fixed))
        short = reduction.reproducer
        details = {
            name: value for name, value in asdict(reduction).items() if name not in ("text", "reproducer")
        }
        details |= {"file": short.file, "files": list(short.files), "command": short.variant.command}
        details |= {"fixed": fixed and fixed.environment.name}
        return Reply(
            results=results_from(trials, [*found, *filter(None, [fixed])]),
            lines=[
                *(f"# {line}" for note in notes for line in note.splitlines()),
                reduction.text.rstrip("\n"),
            ],
            fields={"reduced": reduction.text, "reduction": details, "notes": notes},
            status=0,
            shows_table=False,
        )

    unfinished: list[Reduction] = []
    with keeping(lambda: next(map(reply_for, unfinished), None)):
        return reply_for(reduce_trial(trials, crashed, fixed, seconds, unfinished.append))


def _measured(search: Search) -> tuple[TrialRunner, list[Trial]]:
    question = search.question()
    trials, points = search.trials(question), points_of(question)
    points = points if len(points) <= _MOST_RELEASES else [only_point(question)]
    setups, variant = Setups(question, search.releases, points), question.reproducer.variant
    return trials, trials.each(
        "running", lambda one: run_point(trials, setups, one, variant, one_hang=True), points
    )


def _free_of_it(trials: TrialRunner, others: list[Trial], share: float = 1) -> Trial | None:
    """The first that passes, or raises as a fix might, in enough attempts to see a crash of this share."""
    for trial in others:
        exception = trial.cell.exception
        if not trial.bad and trial.cell.outcome.is_evidence and not (exception and is_lacking(exception)):
            trial = trials.confirmed(trial, Need(attempts_to_see(share)))
            if not trial.bad:
                return trial
    return None


def _known_fix(search: Search, trials: TrialRunner, crashed: Trial) -> Trial | None:
    """The trial of the next release in which the catalogue saw this crash no more."""
    clear = [
        (parse_version(one.versions[name]), name)
        for entry in known_crashes(crashed.cell, shipped_catalogue())
        for trigger in entry.triggers
        for name in trigger.packages[:1]
        for one in trigger.measurements
        if one.verdict == "clear" and name in one.versions and name in crashed.cell.packages
    ]
    later = [
        (version, name) for version, name in clear if version > parse_version(crashed.cell.packages[name])
    ]
    if not later:
        return None
    (version, name), asked = min(later), search.request
    specs = (f"{name}=={version}", *(spec for spec in asked.specs if package_name(spec) != name))
    request = replace(asked, specs=specs, python=None if name == "python" else asked.python)
    with suppress(BadInput, Broken, Unavailable):
        return _free_of_it(trials, _measured(Search(request, search.runner))[1])
    return None


def _is_raised_by_a_package(trial: Trial) -> bool:
    return trial.cell.exception is not None and trial.cell.exception.type != "AssertionError"


def _notes(reduction: Reduction, crashed: Trial, fixed: Trial | None) -> Iterator[str]:
    """Comments to stand above the script, so that all that is printed can be saved and run."""
    crash = " ".join(str(crashed.cell.signature or crashed.raises or crashed.cell.outcome).split())
    before, attempts = counted(reduction.lines_before, "line"), counted(reduction.attempts, "attempt")
    yield f"Reduced from {before} to {reduction.lines}, in {attempts}."
    yield f"{crashed.environment.name}: {crash}, {reduction.rate.failed} of {reduction.rate.total} times."
    if fixed:
        yield f"{fixed.environment.name}: no crash."
    if len(reduction.tests) > 1:
        together = [test if "::" in test else f"the import of {test}" for test in reduction.tests]
        yield f"These must run together: {listed(together, 20)}."
    elif reduction.tests:
        yield f"{reduction.tests[0]} crashes by itself."
    file, command = reduction.reproducer.file, reduction.reproducer.variant.command
    others = [name for name in reduction.reproducer.files if name != file]
    if others or command[:-1] != ("python",):
        yield f"Save it as {file}, and run: {shlex.join(command).replace(f'{WORKING_FOLDER}/', '')}"
    if others:
        yield f"It was run beside {listed(others)}."
    if reduction.stopped:
        why = "The time was up" if reduction.stopped == "time" else "Interrupted"
        yield f"{why}: this is the best so far."
