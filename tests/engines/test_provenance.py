"""What a cell records about where it was measured is what its program finds there."""

import platform
from pathlib import Path

from harness.spec.model import Case, Environment, Variant


def measure(runner, script, glibc="2.28"):
    variant = Variant(name="default", command=("sh", "/case/script"))
    case = Case(name="case", files={"script": script.encode()}, variants=(variant,))
    return runner.measure(case, variant, Environment(name="base", glibc=glibc))


def test_the_machine_and_glibc_are_those_inside(runner, engine):
    glibc = "2.17" if engine == "sandbox" else "2.28"  # another base is quicker to make without an image
    cell = measure(runner, "getconf GNU_LIBC_VERSION; uname -r; a=é; echo ${a^^}; locale >/dev/null", glibc)
    machine = cell.provenance.machine
    assert cell.attempts[0].stdout.split() == ["glibc", cell.provenance.glibc, machine.kernel, "É"]
    assert not cell.attempts[0].stderr
    assert (cell.provenance.glibc, machine.kernel, machine.engine) == (glibc, platform.release(), engine)
    assert f": {machine.cpu}\n" in Path("/proc/cpuinfo").read_text()


def test_the_hashes_follow_the_case_and_the_lock(runner):
    first, edited = (measure(runner, script).provenance for script in ("true", "true # edited"))
    assert first.lock_hash == edited.lock_hash and first.case_hash != edited.case_hash
