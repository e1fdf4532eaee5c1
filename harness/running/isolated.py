"""Running a build or an import check inside an engine, since packages' code never runs on the host."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from harness.engines.engine import Mount, Root
from harness.engines.session import pack_files
from harness.environments.faults import publishable
from harness.environments.fetcher import CACHE_FOLDER, SOURCES_FOLDER, Product
from harness.redaction import scrubbed
from harness.running.sessions import Sessions
from harness.spec.model import GIB, Environment, Limits
from harness.verdicts.exceptions import raised
from harness.verdicts.outcomes import outcome_of

_LIMITS = Limits(memory=8 * GIB, scratch=4 * GIB, processes=4096)
_TIMEOUT = 1800
_COMPILING_LIMITS = Limits(memory=16 * GIB, scratch=16 * GIB, processes=4096)
_COMPILING_TIMEOUT = 4 * 3600


def run_in_root(
    sessions: Sessions, root: Root, files: bytes, command: Sequence[str], variables: Mapping[str, str]
) -> Product:
    """Runs the command with the packed `files` as its case folder."""
    limits, timeout = (_COMPILING_LIMITS, _COMPILING_TIMEOUT) if root.mounts else (_LIMITS, _TIMEOUT)
    # Untraced, since only the first process decides: a compiler's probes may crash on purpose.
    attempt, archive = sessions.use(
        root,
        limits,
        lambda session: session.attempt(files, command, variables, timeout, trace=False, collect=True),
    )
    if attempt.exit_status == 0 and not attempt.spoiled:
        return Product(None, archive)
    log = scrubbed(attempt.stderr, variables)
    return Product(publishable(str(attempt.spoiled or raised(log) or log[-800:] or outcome_of(attempt))), b"")


def run_in_prefix(
    sessions: Sessions,
    environment: Environment,
    prefix: Path,
    command: Sequence[str],
    files: Mapping[str, bytes],
    *,
    sources: Path | None = None,
    cache: Path | None = None,
) -> Product:
    """With its first two arguments bound, this is the `RunIsolated` that locking and installing take.

    A build from source gets `sources` read-only and `cache` writable. Its recipe has its variables.
    """
    mounts = [Mount(SOURCES_FOLDER, sources)] if sources else []
    mounts += [Mount(CACHE_FOLDER, cache, writable=True)] if cache else []
    root = Root(environment.glibc, environment.base_image, prefix=prefix, mounts=tuple(mounts))
    try:
        return run_in_root(
            sessions, root, pack_files(files), command, {} if sources else environment.variables
        )
    finally:
        sessions.release(root)
