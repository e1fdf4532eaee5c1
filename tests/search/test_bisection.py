"""What takes many attempts or whole time limits, with smaller numbers than the command's."""

import pytest
from msgspec.structs import replace

from harness.engines.session import Session
from harness.environments.releases import Releases
from harness.running.runner import Conditions, Runner
from harness.search import bisection, confidence
from harness.search.answers import answer_of
from harness.search.questions import ask
from harness.search.scripts import read_script
from harness.search.trials import Trials


@pytest.fixture
def bisect(index, tmp_path, monkeypatch):
    monkeypatch.setenv("UV_DEFAULT_INDEX", f"{index.url}/simple")
    monkeypatch.setattr(bisection, "_SHORT_LIMIT", 0.5)
    monkeypatch.setattr(confidence, "_SECONDS_FOR_RARE", 0)

    def run(source, spec, timeout=60, python="3.12", **conditions):
        (tmp_path / "repro.py").write_text(source)
        script = read_script(tmp_path / "repro.py")
        with Runner(Conditions(**conditions)) as runner:
            releases = Releases(runner.fetcher)
            question = ask(releases, script, [spec], python=python, one_axis=True)
            trials = Trials(runner, script, question.packages)
            search = bisection.Bisection(trials, question, releases, replace(script.variant, timeout=timeout))
            search.search()
            return answer_of(search), search.found

    return run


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


def test_the_fix_of_a_race_takes_more_attempts_and_untraced_ones(bisect):
    # Its first attempts may all crash by chance, but not twelve times over.
    for _ in range(12):
        answer, found = bisect("import racy\nracy.run()", "racy")
        if found[0].is_flaky:
            break
    assert answer.ranges[0].first_fixed == "2.0"
    assert (1 - found[0].bad / found[0].cell.total) ** found[1].cell.total < 0.05
    assert not all(attempt.traced for attempt in found[1].cell.attempts)


def test_a_race_that_passes_its_first_round_still_gets_its_fix_confirmed(bisect, monkeypatch):
    attempt, lucky = Session.attempt, iter(range(6))

    def first_ones_lucky(session, files, command, variables, *rest, trace, **options):
        variables = variables | {"LUCKY": "1"} if trace and next(lucky, None) is not None else variables
        return attempt(session, files, command, variables, *rest, trace=trace, **options)

    monkeypatch.setattr(Session, "attempt", first_ones_lucky)
    answer, found = bisect("import os, racy\n'LUCKY' in os.environ or racy.run()", "racy")
    assert (found[0].is_flaky, answer.ranges[0].first_fixed) == (True, "2.0")


def test_passes_that_could_not_be_watched_are_no_answer(bisect, monkeypatch):
    attempt = Session.attempt

    def unwatched(*arguments, **options):
        seen, collected = attempt(*arguments, **options | {"trace": False})
        return replace(seen, unseen="ptrace is forbidden here"), collected

    monkeypatch.setattr(Session, "attempt", unwatched)
    answer, _ = bisect("import base, os\nos.wait() if os.fork() else os.abort()", "base", attempts=1)
    assert (answer.ranges, answer.conclusive) == ((), False)
    assert {one.doubt for one in answer.releases} == {"ptrace is forbidden here"}
