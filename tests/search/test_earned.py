"""No "pass", "fixed" or "never crashed" without evidence, and nothing that was measured is lost."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest
from packaging.requirements import Requirement

from harness.verdicts.results import read_results

SKIPS_ITSELF = "import renamed, sys\nhasattr(renamed, 'run') or sys.exit({})\nrenamed.run()\n"
IN_A_THREAD = (
    "import renamed, threading\ndef work():\n    renamed.run()\nthreading.Thread(target=work).start()\n"
)


IN_A_CHILD = """import subprocess, sys
subprocess.run([sys.executable, "-c", "import renamed; renamed.run()"], capture_output=True)
"""


def edges(answer):
    return [(one["last_good"], one["first_bad"], one["first_fixed"]) for one in answer["ranges"]]


@pytest.mark.parametrize("source", [None, SKIPS_ITSELF.format(77), IN_A_THREAD, IN_A_CHILD])
def test_a_release_that_never_made_the_call_is_neither_good_nor_fixed(ask, tmp_path, source):
    if source:
        (tmp_path / "repro.py").write_text(source)
    answer = ask("bisect", "renamed", "renamed", "--attempts", "1")
    assert (edges(answer), answer["specifier"]) == ([(None, "1.1", None)], None)
    assert [one["verdict"] for one in answer["releases"]] == ["no evidence", "bad", "no evidence"]


def test_the_table_of_try_shows_no_fix_in_a_release_that_never_made_the_call(ask):
    cells = ask("try", "renamed", "renamed", "--attempts", "1", status=1)["cells"]
    assert [cell.get("obstacle") for cell in cells] == ["not-reached", None, "not-reached"]


@pytest.mark.parametrize(
    ("source", "step"),
    [
        ("import base\nopen('input.csv')", "--file"),
        ("import base\ndef main(): base.run()", "Nothing calls main"),
    ],
)
def test_a_search_in_which_nothing_ran_to_its_end_has_no_answer(ask, tmp_path, source, step):
    (tmp_path / "repro.py").write_text(source)
    answer = ask("bisect", "base", "base", "--attempts", "1", status=3)
    assert (answer["conclusive"], step in answer["markdown"]) == (False, True)
    ask("try", "base", "base==1.0", "--attempts", "1", status=3)


def test_a_crash_that_only_got_rarer_is_not_fixed(ask):
    answer = ask("bisect", "rarer", "rarer")
    assert (answer["ranges"][-1]["last_bad"], answer["ranges"][-1]["first_fixed"]) == ("2.0", None)


def test_a_headline_gives_its_attempts_and_advice_ends_at_a_good_release(ask):
    answer = ask("bisect", "narrow", "narrow<1.2")
    count = answer["ranges"][0]["before"]["attempts"]
    assert f"Last good: 1.0 (no crash in {count} attempts)" in answer["answer"][0]
    assert "1.0.1" not in Requirement(answer["specifier"]).specifier


def test_a_headline_blames_no_version_without_cause_and_names_the_child(ask, tmp_path):
    (tmp_path / "repro.py").write_text("import base, os\nos.wait() if os.fork() else os.abort()")
    (headline,) = ask("bisect", "base", "base", "--attempts", "1")["answer"]
    assert headline.startswith("Abort in a child process in every release that was run, so nothing shows")


def test_a_call_that_raises_on_the_line_of_an_import_is_no_failed_import(ask, tmp_path):
    (tmp_path / "repro.py").write_text("import narrow; narrow.run()")
    assert ask("try", "", "narrow==1.3", status=3)["cells"][0]["outcome"] == "error"


def test_a_pass_beside_an_exception_that_comes_and_goes_gets_the_attempts_for_its_rate(ask, tmp_path):
    raising = "import base, os\nassert base.version == '2.0' or os.urandom(1)[0] < 128"
    (tmp_path / "repro.py").write_text(raising)
    cells = ask("try", "", "base", "--bad-exception", "AssertionError", "--hunt", "60", status=1)["cells"]
    failed, total = cells[0]["counts"]["error"], sum(cells[0]["counts"].values())
    assert (1 - failed / total) ** cells[1]["counts"]["pass"] < 0.05


def test_an_exit_status_can_be_searched_for(ask, tmp_path):
    (tmp_path / "repro.py").write_text("import base, sys\nsys.exit(base.version == '2.0')")
    assert "add --bad-status 1" in ask("bisect", "", "base", "--attempts", "1", status=3)["markdown"]
    assert edges(ask("bisect", "", "base", "--attempts", "1", "--bad-status", "1")) == [("1.0", "2.0", None)]


def test_a_secret_is_in_no_output_and_the_answer_says_so(ask, tmp_path):
    (tmp_path / "repro.py").write_text(
        "import narrow, os\nprint(os.environ['HF_TOKEN'], flush=True)\nnarrow.run()"
    )
    answer = ask(
        "bisect", "", "narrow==1.1", "--attempts", "1", "--set-env=HF_TOKEN=s3cr3t-value", "--out", "o"
    )
    written = [path.read_text() for path in (tmp_path / "o").iterdir()]
    assert "s3cr3t" not in json.dumps([answer, written])
    assert "give HF_TOKEN again" in answer["notes"][1]


@pytest.fixture
def start(index, tmp_path):
    def popen(*arguments, **options):
        variables = os.environ | {"UV_DEFAULT_INDEX": f"{index.url}/simple"}
        command = [sys.executable, "-m", "harness", *arguments, "--python", "3.12", "--attempts", "1"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
        return subprocess.Popen(command, cwd=tmp_path, env=variables, **pipes)

    return popen


def test_an_interrupted_search_prints_and_keeps_what_it_knows_and_its_folder_has_one_writer(start, tmp_path):
    (tmp_path / "repro.py").write_text("import shifting\nshifting.run()")
    search = start("bisect", "repro.py", "shifting", "--out", "o", "--timeout", "200")
    assert any("segfault" in line for line in search.stderr)
    second = start("try", "repro.py", "shifting==2.0", "--out", "o")
    assert ("Another run is writing" in second.communicate()[1], second.returncode) == (True, 2)
    time.sleep(0.2)
    search.send_signal(signal.SIGINT)
    printed = search.communicate()[0]
    assert (search.returncode, "Cut short, so this is only what was seen" in printed) == (130, True)
    assert [cell.outcome for cell in read_results(tmp_path / "o").cells] == ["segfault"]


def test_a_closed_pipe_is_no_crash(start, tmp_path):
    (tmp_path / "repro.py").touch()
    reading, writing = os.pipe()
    os.close(reading)
    process = start("try", "repro.py", "--out", "o", stdout=writing)
    os.close(writing)
    assert ("Traceback" in process.communicate()[1], process.returncode) == (False, 141)
    assert read_results(tmp_path / "o").cells[0].outcome == "pass"


def test_a_later_question_in_the_same_folder_keeps_the_earlier_cells(ask, tmp_path):
    ask("try", "narrow", "narrow==1.1", "--attempts", "1", "--out", "o", status=1)
    ask("try", "narrow", "narrow==1.0", "--attempts", "1", "--out", "o")
    assert [cell.outcome for cell in read_results(tmp_path / "o" / "results-2.json").cells] == ["segfault"]
