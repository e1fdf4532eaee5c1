"""Whether an engine can give a trustworthy verdict on this machine."""

from harness.errors import CrashmatrixError
from harness.progress import Progress
from harness.running.runner import Conditions, Runner
from harness.spec.model import Case, Environment, Variant
from harness.spec.outcomes import Outcome

# The first process exits 0, so only a watched tree shows the crash.
_HIDDEN_CRASH = Variant(name="child", command=("sh", "-c", "sh -c 'kill -SEGV $$'; true"))


def check_engine(name: str, progress: Progress) -> tuple[bool, str]:
    try:
        with Runner(Conditions(engine=name, attempts=1), progress) as runner:
            case = Case(name="doctor", files={}, variants=(_HIDDEN_CRASH,))
            cell = runner.measure(case, _HIDDEN_CRASH, Environment(name="base"))
    except CrashmatrixError as error:
        return False, str(error).replace("\n", " ")
    if not cell.outcome.is_evidence:
        return False, cell.reason or ""
    if cell.outcome is not Outcome.SEGFAULT:
        return True, f"{runner.engine.version}, but passes will be inconclusive. {cell.attempts[0].unseen}"
    stack = " and took its stack" if cell.frames else ", but took no stack"
    return True, f"{runner.engine.version} saw a child's crash{stack}."
