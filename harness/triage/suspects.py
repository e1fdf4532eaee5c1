"""Which packages a crash points at. That only orders the search, which measures whether a version matters."""

import re
from collections.abc import Collection

from packaging.utils import canonicalize_name

from harness.environments.import_names import projects_for
from harness.reports.evidence import deciding_attempt
from harness.running.native_sources import NativeSources
from harness.running.runner import Runner
from harness.search.trials import Trial
from harness.spec.model import Case
from harness.verdicts.outcomes import deciding_stack

_INSTALLED_MODULE = re.compile(r"/site-packages/(\w+)")
_RUNS_THE_TESTS = {"pytest", "pluggy"}


def suspects_in(runner: Runner, case: Case, crashing: Trial, imported: Collection[str]) -> list[str]:
    """The packages in the native stack, then in the Python stack, then those imported; or else Python."""
    attempt = deciding_attempt(crashing.cell)
    stack = attempt and deciding_stack(attempt)
    modules = _INSTALLED_MODULE.findall(" ".join(frame.file for frame in stack.python)) if stack else []
    sources = NativeSources(runner, case, crashing.environment)
    native = (sources.package_of(frame, bundled=True) for frame in crashing.cell.frames)
    called = (canonicalize_name(name) for module in modules for name in (module, *projects_for(module)))
    found = dict.fromkeys([*native, *called, *sorted(imported)])
    return [name for name in found if name and name in crashing.packages.keys() - _RUNS_THE_TESTS] or [
        "python"
    ]
