"""Observations and cells, built briefly."""

from harness.spec.model import Expectation
from harness.spec.outcomes import Outcome
from harness.verdicts.observations import Attempt, Death, Frame, Stack
from harness.verdicts.outcomes import summed_up
from harness.verdicts.results import CaseInfo, Cell, VariantInfo

PASS = Attempt(seconds=0.1, traced=True, exit_status=0)
UNTRACED_PASS = Attempt(seconds=0.1, traced=False, exit_status=0)


def death(signal="SIGSEGV", function="parse_row", first=True):
    return Death(signal=signal, stack=Stack(pid=2, first=first, frames=(Frame(function, "libdemo.so"),)))


def crash(signal="SIGSEGV", function="parse_row"):
    return Attempt(seconds=0.1, traced=True, deaths=(death(signal, function),))


def error(line):
    stderr = f'Traceback (most recent call last):\n  File "x.py", line 1, in <module>\n{line}\n'
    return Attempt(seconds=0.1, traced=True, exit_status=1, stderr=stderr)


def cell(version, attempts, variant="trigger"):
    fields = {"case": "demo", "variant": variant, "environment": f"lib-{version}"}
    return summed_up(
        Cell(**fields, packages={"lib": version}, outcome=Outcome.SKIPPED, attempts=(*attempts,))
    )


def expecting(outcome, when="", **patterns):
    return Expectation(when={"lib": when}, outcomes=(Outcome(outcome),), **patterns)


def case(*expect):
    variants = (VariantInfo(name="trigger", expect=expect), VariantInfo(name="avoid", role="workaround"))
    return CaseInfo(name="demo", packages=("lib",), variants=variants)
