"""How measure() chooses its attempts, with real programs."""

import threading
import time

import pytest
from msgspec.structs import replace

from harness.running.confirming import confirm, confirm_passes
from harness.running.runner import Conditions, Runner
from harness.spec.model import Case, DirectWheel, Environment, Variant
from harness.verdicts.confidence import Need
from tests.faults.packages import wheel

PYTHON = Environment(name="python-3.12", python="3.12")
CRASH = "import ctypes; ctypes.string_at(8)"


def cell_for(source, **settings):
    variant = Variant(name="default", command=("python", "/case/program.py"), **settings)
    return Case(name="demo", files={"program.py": source.encode()}, variants=(variant,)), variant, PYTHON


def test_a_steady_crash_takes_three_attempts_and_says_where_it_ran(runner, engine):
    cell = runner.measure(*cell_for(CRASH))
    assert cell.counts == {"segfault": 3}
    assert cell.packages["python"].startswith("3.12.")
    assert (cell.provenance.machine.engine, cell.provenance.glibc) == (engine, "2.28")


def test_a_need_that_is_not_met_is_skipped_and_named(runners):
    cell = runners("sandbox").measure(*cell_for(CRASH, needs={"python": "<3.9", "numpy": ""}))
    assert (cell.outcome, cell.attempts) == ("skipped", ())
    assert "python<3.9" in cell.reason
    assert "numpy" in cell.reason


def test_a_log_does_not_publish_the_users_mirror(runners, monkeypatch):
    runners("sandbox").measure(*cell_for(""))
    monkeypatch.setenv("UV_DEFAULT_INDEX", "https://me:secret@mirror.example/simple")
    said = "https://me:secret@mirror.example/a.whl http://mirror.example.test/b"
    cell = runners("sandbox").measure(*cell_for(f"print({said!r}); raise OSError({said!r})"))
    kept = "https://<registry>/a.whl http://mirror.example.test/b"
    assert (cell.attempts[0].stdout, cell.exception.message) == (f"{kept}\n", kept)


def test_a_fixed_number_of_attempts_gives_a_rate_and_is_never_added_to():
    source = f"import os\nif os.urandom(1)[0] % 2: {CRASH}"
    with Runner(Conditions(engine="sandbox", attempts=30)) as runner:
        flaky = runner.measure(*cell_for(source))
        passed = runner.measure(*cell_for(""))
        assert not confirm_passes(runner, lambda: [("key", passed, Need(50, 50))], print)
    assert (flaky.outcome, flaky.total, set(flaky.counts)) == ("segfault", 30, {"segfault", "pass"})
    assert passed.counts == {"pass": 30}


def test_a_pass_is_confirmed_traced_and_untraced(runner):
    job = cell_for("print('fine')")
    cell = confirm(runner, runner.measure(*job), *job, Need(5, 4))
    assert sorted(attempt.traced for attempt in cell.attempts) == [False] * 4 + [True] * 5
    assert [attempt.stdout for attempt in cell.attempts if attempt.stdout] == ["fine\n"]


def test_a_crash_that_tracing_hides_is_found_by_the_confirmation(runner):
    job = cell_for(f"if 'TracerPid:\\t0' in open('/proc/self/status').read(): {CRASH}")
    first = runner.measure(*job)
    assert first.outcome == "pass"
    assert confirm(runner, first, *job, Need(3, 3)).outcome == "segfault"


@pytest.mark.parametrize(("lasts", "outcome"), [(False, "pass"), (True, "hang")])
def test_a_hang_beside_other_work_must_repeat_alone(runners, lasts, outcome):
    runner = runners("sandbox")
    runner.measure(*cell_for(""))
    busy_until = time.time() + 3
    started = threading.Event()

    def other_work():
        with runner.cores.turn(counted=False):
            started.set()
            time.sleep(busy_until - time.time())

    threading.Thread(target=other_work).start()
    started.wait()
    source = f"import time\nif {lasts} or time.time() < {busy_until}: time.sleep(600)"
    cell = runner.measure(*cell_for(source, timeout=0.5))
    assert (cell.outcome, list(cell.counts)) == (outcome, [outcome])
    assert bool(cell.attempts[0].spoiled) == (not lasts)


def test_options_outrank_the_variant_which_outranks_the_environment():
    case, variant, _ = cell_for("import os; print(*map(os.getenv, 'ABC'))", variables={"B": "v", "C": "v"})
    environment = replace(PYTHON, variables=dict.fromkeys("ABC", "e"))
    with Runner(Conditions(engine="sandbox", attempts=1, variables={"C": "o"})) as runner:
        assert runner.measure(case, variant, environment).attempts[0].stdout == "e v o\n"


def test_a_build_runs_once_and_a_failed_one_is_no_evidence(runner):
    case, variant, environment = cell_for("print(open('/build/made').read())")
    built = replace(case, build=("sh", "-c", "printf ready > /build/made"))
    assert runner.measure(built, variant, environment).attempts[0].stdout == "ready\n"
    failed = runner.measure(replace(case, build=("sh", "-c", "echo no cc >&2; exit 1")), variant, environment)
    assert (failed.outcome, failed.counts) == ("broken", {})
    assert "no cc" in failed.reason


@pytest.mark.parametrize(
    ("optional", "needs", "outcome"),
    [
        (True, {"demo": "<2"}, "unavailable"),
        (True, {"demo": ">=2"}, "skipped"),
        (True, {"rust": ""}, "skipped"),
        (False, {"numpy": ""}, "unavailable"),
    ],
)
def test_an_environment_that_cannot_be_locked(runners, optional, needs, outcome):
    case, variant, _ = cell_for("", needs=needs)
    absent = replace(PYTHON, wheels=(DirectWheel("demo-1.0-py3-none-any.whl"),), optional=optional)
    assert (
        runners("sandbox").measure(replace(case, packages=tuple(needs)), variant, absent).outcome == outcome
    )


def test_set_env_holds_for_the_import_check_and_the_build(tmp_path):
    name, content = wheel("picky", "1", "import os; os.environ['MODE']")
    (tmp_path / name).write_bytes(content)
    case, variant, _ = cell_for("import picky; print(open('/build/mode').read())")
    case = replace(case, build=("sh", "-c", "printf $MODE > /build/mode"))

    def measure(**variables):
        with Runner(Conditions(engine="sandbox", attempts=1, variables=variables), root=tmp_path) as runner:
            return runner.measure(case, variant, replace(PYTHON, wheels=(DirectWheel(name),)))

    assert [measure(MODE=mode).attempts[0].stdout for mode in "ab"] == ["a\n", "b\n"]
    without = measure()
    assert (without.obstacle, without.exception.type) == ("import-fails", "KeyError")
