"""`crashmatrix try` and `crashmatrix bisect`."""

from pathlib import Path
from typing import Annotated

import typer

from harness.cli import options
from harness.cli import search_options as own
from harness.cli.blame import blame


def try_(
    script: own.ScriptFile,
    specs: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SPEC]...", help="Requirements or local wheels. Each that matches several is an axis."
        ),
    ] = None,
    python: own.Python = None,
    from_file: own.From = None,
    companions: own.Companions = None,
    conda: own.Conda = False,
    day: own.Date = None,
    files: own.Files = None,
    arguments: own.Arguments = None,
    memory: own.Memory = None,
    bad_exception: own.BadException = None,
    vary: own.Vary = False,
    out: own.Out = None,
    save: own.Save = None,
    source: own.Source = None,
    title: own.Title = None,
    project: options.ProjectFolder = Path(),
    engine: options.Engine = None,
    attempts: options.Attempts = None,
    timeout: options.Timeout = None,
    set_env: options.SetEnv = None,
    jobs: options.Jobs = None,
    max_disk: options.MaxDisk = None,
    as_json: options.Json = False,
) -> None:
    """Run a script in one environment, a line of releases, or a grid.

    Exits with 0 if every cell passed, with 1 if one crashed or hung, and with 3 otherwise.

    Example: crashmatrix try repro.py 'pandas>=1.0.5,<1.1.2' --set-env PYTHONMALLOC=debug
    """
    from harness.cli import inquiry
    from harness.search import varying
    from harness.search.listings import omissions
    from harness.search.sweeping import sweep, turning_points
    from harness.search.trials import Trials

    conditions = options.conditions_from(engine, attempts, timeout, set_env, jobs, max_disk)
    program = inquiry.script_at(script, files, arguments, memory, specs, companions)
    request = inquiry.Request.read(program, specs, companions, python, from_file, day)
    saver = inquiry.saver(project, save, source, title)
    inquiry.check_out(out, program)
    with inquiry.opened(conditions, conda) as (runner, releases):
        question = request.question(releases)
        trials = Trials(runner, program, question.packages, bad_exception)
        found = sweep(trials, question, releases, program.variant)
        found, effects = varying.vary(trials, found) if vary else (found, [])
        results = trials.results(found)
        saved = [saver(trials, turning_points(found, results))] if saver else []
    known = inquiry.matches(found)
    yanked = [f"{one.name} {one.version}" for line in question.axes for one in line.releases if one.yanked]
    lines = [
        *([f"Yanked: {', '.join(yanked)}."] if yanked else []),
        *omissions(question.listing, (trial.cell for trial in found)),
        *inquiry.repairs(results, found),
        *varying.describe(effects),
        *known.values(),
    ]
    inquiry.present(
        results, lines, out, as_json, yanked=yanked, notes=lines, conditions=effects, known=list(known)
    )
    inquiry.say(saved)
    passed = all(cell.outcome == "pass" and not cell.inconclusive for cell in results.cells)
    raise typer.Exit(1 if any(trial.bad for trial in found) else 0 if passed else 3)


def bisect(
    script: own.ScriptFile,
    specs: Annotated[
        list[str],
        typer.Argument(metavar="SPEC [SPEC]...", help="The releases to search, then the other packages."),
    ],
    bad: Annotated[
        str | None, typer.Option("--bad", metavar="VERSION", help="A release known to be bad.")
    ] = None,
    every: Annotated[bool, typer.Option("--every", help="Run every release, and infer nothing.")] = False,
    python: own.Python = None,
    from_file: own.From = None,
    companions: own.Companions = None,
    conda: own.Conda = False,
    day: own.Date = None,
    files: own.Files = None,
    arguments: own.Arguments = None,
    memory: own.Memory = None,
    bad_exception: own.BadException = None,
    vary: own.Vary = False,
    out: own.Out = None,
    save: own.Save = None,
    source: own.Source = None,
    title: own.Title = None,
    project: options.ProjectFolder = Path(),
    engine: options.Engine = None,
    attempts: options.Attempts = None,
    timeout: options.Timeout = None,
    set_env: options.SetEnv = None,
    jobs: options.Jobs = None,
    max_disk: options.MaxDisk = None,
    as_json: options.Json = False,
) -> None:
    """Find the releases in which a script crashes, and print Markdown for a bug report.

    Exits with 0 if there is an answer, and with 3 if the evidence is too little.

    Example: crashmatrix bisect repro.py 'numpy>=1.17,<1.25'
    """
    import msgspec

    from harness.cli import inquiry
    from harness.search import pasting, varying, wording
    from harness.search.answers import answer_of
    from harness.search.bisection import Bisection
    from harness.search.listings import omissions
    from harness.search.trials import Trials

    conditions = options.conditions_from(engine, attempts, timeout, set_env, jobs, max_disk)
    program = inquiry.script_at(script, files, arguments, memory, specs, companions)
    request = inquiry.Request.read(program, specs, companions, python, from_file, day)
    saver = inquiry.saver(project, save, source, title)
    inquiry.check_out(out, program)
    with inquiry.opened(conditions, conda) as (runner, releases):
        question = request.question(releases, one_axis=True)
        trials = Trials(runner, program, question.packages, bad_exception)
        for variant in varying.to_search(trials, vary):
            bisection = Bisection(trials, question, releases, variant, bad)
            bisection.search(every)
            if (answer := answer_of(bisection)).ranges or "good" not in bisection.verdicts.values():
                break
        found = [trial for index, trial in sorted(bisection.found.items()) if index not in bisection.left_out]
        varied, effects = varying.vary(trials, bisection.boundaries() if vary else [])
        results = trials.results([*found, *varied], bisection.doubts_by_environment)
        headlines = wording.headlines(answer, found)
        saved = [saver(trials, bisection.boundaries(), " ".join(headlines))] if saver else []
    known = inquiry.matches(found)
    notes = [
        *wording.circumstances(answer, variant, conditions.variables, bad, vary),
        *omissions(question.listing, (trial.cell for trial in found)),
        *inquiry.repairs(results, found),
        *varying.describe(effects),
        *known.values(),
    ]
    text = pasting.markdown(answer, found, notes, inquiry.command_line())
    extra = {
        "answer": headlines,
        "markdown": text,
        "notes": notes,
        "conditions": effects,
        "known": list(known),
    }
    inquiry.present(results, [text.rstrip()], out, as_json, False, **msgspec.structs.asdict(answer), **extra)
    inquiry.say(saved)
    raise typer.Exit(0 if answer.conclusive else 3)


COMMANDS = {"try": try_, "bisect": bisect, "blame": blame}
