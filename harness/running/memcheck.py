"""Runs a case under valgrind's memcheck, which sees an invalid access even where nothing crashes.

The checked case and environment are ordinary ones, so they are measured, saved and exported like any other.
"""

from importlib.resources import files

from msgspec.structs import replace

from harness.spec.model import CASE_FOLDER, MIB, Case, Environment, Variant
from harness.verdicts.memory_errors import FOUND

REPORT_SIZE = MIB // 4  # of stderr is kept, so that a checker's reports are not cut
_SLOWDOWN = 20
_FILES = ("memcheck.sh", "memcheck.supp")


def checked_environment(environment: Environment) -> Environment:
    """The environment with valgrind. Its conda packages lose their cut-off, which would hide a recent one."""
    return replace(environment, conda=(*environment.conda, "valgrind>=3.22"), conda_date=None)


def checked_case(case: Case, patience: int = 2) -> Case:
    """The case under memcheck. It ends with status FOUND, at most `patience` seconds after a finding."""

    def checked(variant: Variant) -> Variant:
        script = ("bash", f"{CASE_FOLDER}/memcheck.sh", str(FOUND), str(patience))
        limits = replace(variant.limits, memory=2 * variant.limits.memory, output=REPORT_SIZE)
        return replace(
            variant, command=(*script, *variant.command), timeout=_SLOWDOWN * variant.timeout, limits=limits
        )

    ours = {name: files("harness.running").joinpath("programs", name).read_bytes() for name in _FILES}
    return replace(case, files=case.files | ours, variants=tuple(map(checked, case.variants)))
