"""`crashmatrix blame`."""

from pathlib import Path
from typing import Annotated

import typer

from harness.cli import options
from harness.cli import search_options as own


def blame(
    script: own.ScriptFile,
    good: Annotated[Path, typer.Option(metavar="FILE", help="A list of versions with which it passes.")],
    bad: Annotated[Path, typer.Option(metavar="FILE", help="A list of versions with which it crashes.")],
    python: own.Python = None,
    companions: own.Companions = None,
    files: own.Files = None,
    arguments: own.Arguments = None,
    memory: own.Memory = None,
    bad_exception: own.BadException = None,
    vary: own.Vary = False,
    out: own.Out = None,
    engine: options.Engine = None,
    attempts: options.Attempts = None,
    timeout: options.Timeout = None,
    set_env: options.SetEnv = None,
    jobs: options.Jobs = None,
    max_disk: options.MaxDisk = None,
    as_json: options.Json = False,
) -> None:
    """Find the smallest set of changes between two lists of versions that brings a crash.

    The lists are in any form that `crashmatrix check` reads. Exits with 3 if there is no answer.

    Example: crashmatrix blame repro.py --good last-week.txt --bad today.txt
    """
    import msgspec

    from harness.cli import inquiry
    from harness.inventory import read_version_list
    from harness.search import varying
    from harness.search.blaming import Blaming, describe, sides
    from harness.search.listings import listing_of, omissions
    from harness.search.trials import Trials

    conditions = options.conditions_from(engine, attempts, timeout, set_env, jobs, max_disk)
    lists = [read_version_list(good), read_version_list(bad)]
    program = inquiry.script_at(script, files, arguments, memory, companions, *(one.pins for one in lists))
    inquiry.check_out(out, program)
    with inquiry.opened(conditions) as (runner, releases):
        listings = [listing_of(releases, one) for one in lists]
        changed = [name for name, version in lists[1].pins.items() if lists[0].pins.get(name) != version]
        changed.sort(key=lambda name: name not in program.imported_names)
        trials = Trials(runner, program, changed[:3], bad_exception)
        for variant in varying.to_search(trials, vary):
            ends = sides(trials, releases, listings, companions or (), python, variant)
            if ends[1].verdict != "good":
                break
        blaming = Blaming(trials, *ends)
        answer = blaming.search()
        crashing = blaming.trial_of(answer.culprits)
        varied, effects = varying.vary(trials, [crashing] if vary and crashing.bad else [])
        results = trials.results([*blaming.found, *varied], subjects=answer.culprits)
    known = inquiry.matches([crashing])
    shortfalls = (omissions(listing, [end.cell]) for listing, end in zip(listings, ends, strict=True))
    notes = [
        *dict.fromkeys(note for some in shortfalls for note in some),
        *inquiry.repairs(results, ends),
        *varying.describe(effects),
        *known.values(),
    ]
    said = list(describe(answer, crashing, ends[0]))
    extra = {"answer": said, "notes": notes, "conditions": effects, "known": list(known)}
    inquiry.present(results, [*notes, *said], out, as_json, True, **msgspec.structs.asdict(answer), **extra)
    raise typer.Exit(3 if answer.obstacle else 0)
