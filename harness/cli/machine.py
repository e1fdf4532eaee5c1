"""`crashmatrix doctor` and `clean`."""

from typing import Annotated

import typer

from harness.cli import options
from harness.errors import CrashmatrixError


def clean(
    everything: Annotated[bool, typer.Option("--all", help="Remove all of it.")] = False,
    max_disk: options.MaxDisk = None,
) -> None:
    """Show what crashmatrix stores on this machine, and prune it.

    With no option it removes only what interrupted runs left. What a run is using always stays.

    Example: crashmatrix clean --max-disk 5GB
    """
    from harness.cli.display import Display
    from harness.progress import size_text
    from harness.running.cleaning import clean_up
    from harness.running.disk import LIMIT_VARIABLE, usual_limit
    from harness.spec.values import parse_size

    limit = 0 if everything else None if max_disk is None else parse_size(max_disk)
    with Display() as display:
        root, kinds, removed = clean_up(limit, display)
    for name, sizes in sorted(kinds.items(), key=lambda row: -sum(row[1])):
        typer.echo(f"{size_text(sum(sizes)):>9}  {name}{f' ({len(sizes)})' if len(sizes) > 1 else ''}")
    total = sum(map(sum, kinds.values()))
    typer.echo(f"{size_text(total):>9}  in all; the cache is {root}")
    if limit is None:
        typer.echo(f"Runs keep it near {size_text(usual_limit())}, which {LIMIT_VARIABLE} can change.")
        typer.echo("Remove it with --all, or the least recently used with --max-disk SIZE.")
    else:
        typer.echo(f"Removed {size_text(removed)}.{' The rest is in use.' if total > limit else ''}")


def doctor() -> None:
    """Say which engines work here, and why not. Each one runs a real crash.

    Example: crashmatrix doctor
    """
    import shutil

    from harness.cli.display import Display
    from harness.environments.cache.store import Store
    from harness.progress import size_text
    from harness.running.checkup import check_engine

    with Display() as display:
        findings = {engine: check_engine(engine, display) for engine in options.EngineName}
    for engine, (works, text) in findings.items():
        typer.echo(f"{engine}: {'works' if works else 'does not work'}. {text}")
    root = Store().root
    typer.echo(f"cache: {root}, with {size_text(shutil.disk_usage(root).free)} free.")
    raise typer.Exit(0 if any(works for works, _ in findings.values()) else CrashmatrixError.exit_status)


COMMANDS = {"doctor": doctor, "clean": clean}
