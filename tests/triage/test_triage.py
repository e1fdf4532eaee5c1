"""The whole way from a report to its reply, on tiny real packages."""

import pytest

from tests.search.conftest import ask, index  # noqa: F401

REPORT = """\
It dies on the last line.

```python
import base
import narrow

sizes = [n * n for n in range(5)]
print(base.version, sizes)
narrow.run()
```

```
narrow=={}
base==1.0
```
"""


@pytest.fixture
def triage(ask, tmp_path):  # noqa: F811
    def run(report, *arguments, **options):
        (tmp_path / "issue.md").write_text(report)
        return ask("triage", "", "--attempts", "1", *arguments, reproducer="issue.md", **options)

    return run


def test_a_report_becomes_a_reply_whose_first_three_lines_answer_it(triage, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "reduced.py").write_text("mine")
    answer = triage(REPORT.format("1.1"), "--out", "out", "--budget", "200")
    first, second, third = answer["markdown"].splitlines()[:3]
    assert "Reproduced: segfault" in first
    assert "narrow 1.1: segfault. Last good: 1.0" in second
    assert (answer["cause"]["kind"], "Null-dereference" in third) == ("null-dereference", True)
    assert (answer["suspects"][0], answer["ranges"][0]["first_fixed"], answer["commits"]) == (
        "narrow",
        "1.3",
        [],
    )
    assert answer["reduced"].split() == ["import", "narrow", "narrow.run()"]
    written = {path.name: path.read_text() for path in (tmp_path / "out").iterdir()}
    assert (written["reduced.py"], written["reduced-2.py"]) == ("mine", answer["reduced"])
    assert written["reply.md"] == answer["markdown"]


def test_could_not_reproduce_says_what_was_tried_and_what_to_ask(triage):
    first, second, third = triage(REPORT.format("1.0"), status=3)["answer"]
    assert first.startswith("Could not reproduce: 1 of 1 pass, with base 1.0, narrow 1.0 and Python 3.12")
    assert "PYTHONMALLOC=debug (1 of 1 pass)" in second
    assert third.startswith("Ask the reporter for")


def test_a_step_that_runs_out_of_time_is_ended_and_named(triage):
    answer = triage("```python\nimport time\ntime.sleep(50)\n```", "--budget", "5", status=3)
    assert answer["unfinished"] == ["Could not reproduce it: its share of the time ran out."]
    assert answer["answer"][0].startswith("No answer.")


def test_a_fix_of_only_the_short_script_is_no_fix(triage):
    answer = triage("```python\nimport partly\npartly.prepare()\npartly.run()\n```", "partly==1.0")
    assert ("prepare" in answer["reduced"], answer["ranges"][0]["first_fixed"]) == (False, "1.2")
