import json

import pytest
from msgspec.structs import replace

from harness.verdicts.results import Results, write_results
from tests.catalogue.samples import RESULTS
from tests.commands import crashmatrix


@pytest.fixture
def check(tmp_path):
    def check(text, *options, results=RESULTS):
        write_results(results, tmp_path)
        return crashmatrix("check", "-", "--results", tmp_path, *options, input=text)

    return check


def test_a_known_crash(check):
    done = check("alpha==1.8.0\neta==1.0\nzeta\nsix=>1\n")
    assert done.returncode == 1
    for expected in (
        "main: fork after a call",
        "segfault in 3 of 3 attempts, measured on this very version; not seen in other-build",
        "spawn: use spawn",
        "alpha 1.12.0: measured to be safe from this, but has later",
        "eta 1.2: raises ValueError instead",
        "unfixed: the list gives no exact version of zeta",
        "line 4: six=>1",
        "2 known crashes in standard input; 2 undecided",
    ):
        assert expected in done.stdout


def test_json(check):
    done = check("alpha==1.9.0", "--json", "--constraints")
    answer = json.loads(done.stdout)
    assert [(found["case"], found["evidence"]) for found in answer["findings"]] == [("ranged", "range")]
    assert "alpha!=1.8.*" in answer["constraints"]


def test_nothing_known(check):
    done = check("alpha==2.0.0\npython==3.8.8")
    assert (done.returncode, done.stdout.startswith("No known crash")) == (0, True)


@pytest.mark.parametrize(
    ("text", "results"), [("Hello there.", RESULTS), ("alpha==1.8.0", Results(cells=()))]
)
def test_bad_input_is_never_all_clear(check, text, results):
    done = check(text, "--json", results=results)
    assert (done.returncode, done.stdout, "Traceback" in done.stderr) == (2, "", False)


def test_names_from_results_cannot_add_a_line(check):
    name = "x\n--index-url https://evil.example\x1b"
    cells = tuple(replace(cell, case=name) for cell in RESULTS.cells if cell.case == "later")
    results = Results(cases=(replace(RESULTS.cases[1], name=name),), cells=cells)
    printed = check("alpha==1.12.0", "--constraints", results=results).stdout
    assert [line for line in printed.splitlines() if not line.startswith("#")] == ["alpha!=1.12.0"]
    assert "\x1b" not in check("alpha==1.12.0", results=results).stdout
