"""The ways to compile: as the project does, with symbols, without optimization, or with AddressSanitizer."""

from harness.spec.model import PREFIX, Flavour

# These come after the project's own. Line tables are all that a stack needs, and cost little time.
COMPILER_FLAGS: dict[Flavour, tuple[str, ...]] = {
    "plain": (),
    "symbols": ("-g1",),
    "unoptimized": ("-g1", "-O0", "-U_FORTIFY_SOURCE"),
    "asan": ("-g1", "-O1", "-fsanitize=address", "-fno-omit-frame-pointer"),
}


def run_variables(flavour: Flavour) -> dict[str, str]:
    """What an environment must set to run wheels of this flavour."""
    if flavour != "asan":
        return {}
    return {
        "LD_PRELOAD": f"{PREFIX}/lib/libasan.so",  # the interpreter does not link it, and it must load first
        "PYTHONMALLOC": "malloc",  # Python's own pools would hide its objects' bounds
        "ASAN_OPTIONS": "abort_on_error=1:detect_leaks=0:symbolize=0",  # leaks cannot be found under ptrace
    }
