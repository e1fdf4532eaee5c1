"""Made-up results, for testing how results are shown. Nothing here was measured."""

import random

from harness.spec.outcomes import Outcome
from harness.verdicts.observations import Attempt, Death, Frame, Hang, PythonFrame, Raised, Stack
from harness.verdicts.results import (
    CaseInfo,
    Cell,
    EnvironmentInfo,
    Machine,
    Provenance,
    Results,
    VariantInfo,
)

PROVENANCE = Provenance(
    date="2027-01-02T03:04:05Z",
    machine=Machine(cpu="Example CPU", cores=2, kernel="6.1", engine="docker", engine_version="20.10"),
    glibc="2.28",
    lock_hash="ab" * 32,
    case_hash="cd" * 32,
    timeout=60,
)
FRAMES = (Frame("release_buffer", "liblib.so", 4660), Frame(None, "libc.so.6", 99))
STACK = Stack(
    pid=7, first=True, command="python", frames=FRAMES, python=(PythonFrame("main", "crash.py", 3),)
)
ATTEMPTS = {
    "pass": Attempt(seconds=0.5, traced=True, exit_status=0, stdout="done\n"),
    "error": Attempt(seconds=0.5, traced=True, exit_status=1, stderr="ValueError: empty\n"),
    "hang": Attempt(seconds=60, traced=True, hang=Hang(state="blocked", stacks=(STACK,))),
    "segfault": Attempt(
        seconds=0.5,
        traced=True,
        deaths=(Death(signal="SIGSEGV", stack=STACK, address=8),),
        stderr="last words\n",
    ),
}


def cell(outcome, version="1.0", *, case="crash", variant="main", environment=None, others=None, **fields):
    outcome = Outcome(outcome)
    usual = {"packages": {"python": "3.11.0", "lib": version, **(others or {})}}
    if outcome.is_evidence:
        usual |= {"counts": {outcome: 3}, "provenance": PROVENANCE, "attempts": (ATTEMPTS[outcome],) * 3}
    else:
        usual["reason"] = f"it is {outcome}"
    if outcome.is_bad:
        usual |= {"frames": FRAMES, "signature": "release_buffer"}
    if outcome is Outcome.ERROR:
        usual["exception"] = Raised("ValueError", "empty")
    environment = environment or f"lib-{version}"
    return Cell(case=case, variant=variant, environment=environment, outcome=outcome, **usual | fields)


def case(name="crash", packages=("lib",), roles=None, **fields):
    variants = tuple(
        VariantInfo(name=name, role=role) for name, role in (roles or {"main": "trigger"}).items()
    )
    return CaseInfo(name=name, packages=packages, variants=variants, **fields)


def results(cells, cases=None, absent=(), **fields):
    names = dict.fromkeys([*(cell.environment for cell in cells), *absent])
    environments = tuple(EnvironmentInfo(name=name, named=("lib",)) for name in names)
    return Results(cases=tuple(cases or [case()]), environments=environments, cells=tuple(cells), **fields)


def series(*outcomes, **fields):
    """One cell for each of lib 1.0, 1.1, ..."""
    return [cell(outcome, f"1.{minor}", **fields) for minor, outcome in enumerate(outcomes)]


def ordinary():
    """Two packages, and one of everything that a table must show."""
    roles = {"main": "trigger", "calm": "control", "detour": "workaround"}
    cells = [
        *series("pass", "segfault", "hang", "pass", "unavailable"),
        *series("pass", "pass", "pass", "pass", "unavailable", variant="calm"),
        *series("skipped", "pass", "pass", "pass", "unavailable", variant="detour"),
        *series("pass", "pass", case="quiet"),
        cell("pass", "1.2", case="quiet", inconclusive="3 attempts are too few"),
        cell("error", "1.3", case="quiet", surprise="expected pass, got error"),
        cell("unavailable", "1.4", case="quiet"),
        *series(*["skipped"] * 5, case="native"),
        cell("segfault", case="native", environment="crate-2.0", packages={"crate": "2.0"}),
        *(
            cell("skipped", variant=name, environment="crate-2.0", packages={"crate": "2.0"})
            for name in roles
        ),
        cell("skipped", case="quiet", environment="crate-2.0", packages={"crate": "2.0"}),
    ]
    crash = case(roles=roles, title="A buffer is freed twice", source="https://example.org/report/1")
    return results(cells, [crash, case("quiet"), case("native", ("crate",))], absent=["lib-1.5"])


def large(cases, variants, environments):
    """No skips, and outcomes at random, so that nothing folds."""
    chance = random.Random(0)
    roles = {f"variant-{index}": "trigger" for index in range(variants)}
    infos = [case(f"case-{index}", roles=roles) for index in range(cases)]
    others = {f"package-{index}": "1.0" for index in range(30)}
    cells = [
        cell(outcome, f"1.{minor}", case=info.name, variant=variant, others=others)
        for info in infos
        for variant in roles
        for minor, outcome in enumerate(chance.choices(list(ATTEMPTS), (12, 1, 1, 2), k=environments))
    ]
    return results(cells, infos)


def hostile(text):
    """The text in every field that a report shows."""
    stack = Stack(pid=1, command=text, frames=(Frame(text, text),), python=(PythonFrame(text, text, 1),))
    death = Death(signal="SIGSEGV", stack=stack)
    attempt = Attempt(seconds=1, traced=False, deaths=(death,), unseen=text, stdout=text, stderr=text)
    machine = Machine(cpu=text, cores=1, kernel=text, engine=text, engine_version=text)
    provenance = Provenance(
        date=text,
        machine=machine,
        glibc=text,
        lock_hash=text,
        case_hash=text,
        timeout=1,
        variables={"A": text},
    )
    names = {"case": text, "variant": text, "packages": {text: text}}
    said = {"signature": text, "surprise": text, "exception": Raised(text, text), "frames": stack.frames}
    cells = [
        cell("segfault", environment=text, attempts=(attempt,), provenance=provenance, **names, **said),
        cell("broken", environment=f"{text}2", reason=text, **names),
        cell("pass", environment=f"{text}3", inconclusive=text, **names),
    ]
    prose = dict.fromkeys(("title", "source", "cause", "fix", "notes"), text)
    variant = VariantInfo(name=text, description=text, command=(text,), variables={text: text})
    return results(cells, [CaseInfo(name=text, packages=(text,), variants=(variant,), **prose)])
