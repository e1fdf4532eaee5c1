"""What takes many attempts or whole time limits, with smaller numbers than the command's."""

import itertools
from collections import defaultdict

import pytest
from msgspec.structs import replace

from harness.engines.session import Session
from harness.progress import Progress
from harness.running.runner import Conditions
from harness.search import jobs
from harness.search.bisecting import find_ranges
from harness.search.reproducers import read_reproducer
from harness.search.request import Request, opened
from harness.verdicts import confidence


@pytest.fixture
def bisect(index, tmp_path, monkeypatch):
    monkeypatch.setenv("UV_DEFAULT_INDEX", f"{index.url}/simple")
    monkeypatch.setattr(jobs, "SHORT_LIMIT", 0.5)
    monkeypatch.setattr(confidence, "_FLAKY_EDGE_SECONDS", 0)

    def run(source, spec, timeout=60, **conditions):
        (tmp_path / "repro.py").write_text(source)
        script = read_reproducer(tmp_path / "repro.py")
        script = replace(script, variant=replace(script.variant, timeout=timeout))
        request = Request(
            reproducer=script, specs=(spec,), python="3.12", conditions=Conditions(**conditions)
        )
        with opened(request, Progress()) as search:
            found = find_ranges(search, search.question(one_axis=True))
            return found.answer(), found.bisection.findings.trials

    return run


@pytest.fixture
def numbered(monkeypatch):
    """Tells each attempt how many came before it in its environment, so that a race can be scripted."""
    attempt, numbers = Session.attempt, defaultdict(itertools.count)

    def counting(session, files, command, variables, *rest, **options):
        number = next(numbers[files, session.root])
        return attempt(session, files, command, variables | {"NUMBER": str(number)}, *rest, **options)

    start = Session.__init__

    def remembering(session, engine, root, *rest, **options):
        session.root = str(root)
        start(session, engine, root, *rest, **options)

    monkeypatch.setattr(Session, "__init__", remembering)
    monkeypatch.setattr(Session, "attempt", counting)


def racing(condition):
    start = "import base, os\nn = int(os.environ['NUMBER'])"
    return f"{start}\nif base.version == '1.0' and {condition}: os.abort()"


def test_a_slow_release_is_no_hang(bisect):
    source = "import base, os, time\nos.abort() if base.version == '2.0' else time.sleep(1)"
    answer, found = bisect(source, "base", attempts=1)
    assert [(one.last_good, one.first_bad, one.outcomes) for one in answer.ranges] == [
        ("1.0", "2.0", ("abort",))
    ]
    assert found[0].cell.outcome == "pass"


def test_a_hang_at_an_edge_gets_the_whole_limit_once(bisect):
    answer, found = bisect("import base, time\ntime.sleep(600 * (base.version == '1.0'))", "base", timeout=2)
    assert answer.ranges[0].first_fixed == "2.0"
    assert [attempt.seconds >= 2 for attempt in found[0].cell.attempts] == [False, True]


def test_the_fix_of_a_race_takes_more_attempts_and_untraced_ones(bisect, numbered):
    answer, found = bisect(racing("n % 5 == 1"), "base")
    assert (found[0].rate, answer.ranges[0].first_fixed) == ((2, 10), "2.0")
    assert answer.ranges[0].after.attempts == 33  # the fewest that Fisher's test tells from 2 in 10
    assert sum(not attempt.traced for attempt in found[1].cell.attempts) >= 14


def test_a_race_that_passes_its_first_round_still_gets_its_fix_confirmed(bisect, numbered):
    answer, found = bisect(racing("n > 5"), "base")
    assert (found[0].rate.is_flaky, answer.ranges[0].first_fixed) == (True, "2.0")


def test_too_few_passes_are_neither_a_fix_nor_hidden(bisect, numbered):
    answer, _ = bisect(racing("n == 0"), "base", attempts=3)
    assert (answer.ranges[0].first_fixed, answer.specifier, answer.conclusive) == (None, None, False)
    assert [one.verdict for one in answer.releases] == ["bad", "unsure"]


def test_passes_that_could_not_be_watched_are_no_answer(bisect, monkeypatch):
    attempt = Session.attempt

    def unwatched(*arguments, **options):
        seen, collected = attempt(*arguments, **options | {"trace": False})
        return replace(seen, unseen="ptrace is forbidden here"), collected

    monkeypatch.setattr(Session, "attempt", unwatched)
    answer, _ = bisect("import base, os\nos.wait() if os.fork() else os.abort()", "base", attempts=1)
    assert (answer.ranges, answer.conclusive) == ((), False)
    assert {one.doubt for one in answer.releases} == {"ptrace is forbidden here"}
