"""`crashmatrix run` on a small real project."""

import json
import shutil

import pytest

MATRIX = """\
environments:
  old: {python: 3.11}
  new: {python: 3.12}
  further: {python: 3.12, extended: true}
"""
CASE = """\
expect:
  - {when: python<3.12, outcome: segfault, frame: string_at|strlen|libc}
  - pass
variants:
  bad: {args: crash}
  good: {role: control}
  modern: {needs: python>=3.12}
"""
PROGRAM = "import ctypes, sys\nif sys.argv[1:] and sys.version_info < (3, 12): ctypes.string_at(8)\n"
TABLE = {
    ("bad", "old"): "segfault",
    ("bad", "new"): "pass",
    ("good", "old"): "pass",
    ("good", "new"): "pass",
    ("modern", "old"): "skipped",
    ("modern", "new"): "pass",
}


@pytest.fixture(scope="module")
def locked(tmp_path_factory, crashmatrix):
    root = tmp_path_factory.mktemp("locked")
    (root / "cases/demo").mkdir(parents=True)
    (root / "matrix.yaml").write_text(MATRIX)
    (root / "cases/demo/case.yaml").write_text(CASE)
    (root / "cases/demo/program.py").write_text(PROGRAM)
    crashmatrix("lock", cwd=root)
    return root


@pytest.fixture
def project(locked, tmp_path, monkeypatch):
    root = shutil.copytree(locked, tmp_path / "mon projet é")
    monkeypatch.chdir(root)
    return root


def stored(project):
    return json.loads((project / "results/results.json").read_text())["cells"]


def table(cells):
    return {(cell["variant"], cell["environment"]): cell["outcome"] for cell in cells}


def test_it_builds_images_runs_in_them_and_publishes(project, crashmatrix, docker_client):
    done = crashmatrix("run")
    assert table(stored(project)) == TABLE
    assert "To download:" in done.stderr.splitlines()[0]
    assert "segfault" in done.stdout
    assert "\x1b" not in done.stdout + done.stderr
    assert {"index.html", "README.md"} <= {path.name for path in (project / "results").iterdir()}
    tag = stored(project)[0]["provenance"]["image"]
    assert tag.startswith("crashmatrix/old:")
    assert docker_client.inspect_image(tag)["Config"]["User"] not in ("", "0", "root")


def test_a_filtered_run_updates_its_own_cells_and_keeps_the_others(project, crashmatrix):
    crashmatrix("run", "--engine=sandbox", "--case=demo")
    options = ("--case=demo/bad", "--env=old", "--env=further", "--attempts=5", "--json")
    own = crashmatrix("run", "--engine=sandbox", *options).json()
    assert (own["schema"], [cell["counts"] for cell in own["cells"]]) == (1, [{"segfault": 5}, {"pass": 5}])
    assert table(stored(project)) == TABLE | {("bad", "further"): "pass"}
    assert stored(project)[0]["counts"] == {"segfault": 5}


@pytest.mark.parametrize(
    ("file", "before", "after", "current"),
    [
        ("cases/demo/program.py", "(8)", "(16)", {"modern"}),
        ("cases/demo/case.yaml", "args: crash", "args: burn", {"good", "modern"}),
        ("cases/demo/case.yaml", "python>=3.12", "python>=3.11", {"bad", "good"}),
        ("cases/demo/case.yaml", "role: control", "needs: python>=3.12", {"bad", "modern"}),
        ("cases/demo/case.yaml", "variants:", "title: New\nvariants:", {"bad", "good", "modern"}),
        ("matrix.yaml", "3.11}", "3.11, variables: {A: b}}", {"modern"}),
        ("matrix.yaml", "3.11", "3.12", set()),
        ("docker/locks/old.json", '"glibc"', "damaged", {"bad", "good", "modern"}),
        ("docker/locks/old.json", '"glibc": "2.28"', '"glibc": "2.17"', {"modern"}),
    ],
)
def test_a_change_outdates_the_cells_that_it_touches(project, crashmatrix, file, before, after, current):
    options = ("--engine=sandbox", "--attempts=1")
    crashmatrix("run", *options, "--env=old", "--timeout=30", "--set-env=C=d")
    (project / file).write_text((project / file).read_text().replace(before, after))
    done = crashmatrix("run", *options, "--env=new")
    earlier = [cell for cell in stored(project) if cell["environment"] == "old"]
    assert table(earlier) == {key: outcome for key, outcome in TABLE.items() if key[1] == "old"}
    for field in ("outdated", "inconclusive"):
        assert {cell["variant"] for cell in earlier if field not in cell} == current
    assert ("Measure demo again in old." in done.stderr) == (len(current) < 3)


def test_an_outdated_crash_supports_no_claim_until_the_change_is_undone(project, crashmatrix):
    def known():
        crashmatrix("run", "--engine=sandbox", "--env=new", "--attempts=1")
        return "segfault in python 3.11" in (project / "results/README.md").read_text()

    (project / "cases/demo/case.yaml").write_text(f"packages: python\n{CASE}")
    crashmatrix("run", "--engine=sandbox", "--env=old", "--attempts=1")
    (project / "cases/demo/program.py").write_text("")
    assert not known()
    (project / "cases/demo/program.py").write_text(PROGRAM)
    assert known()


@pytest.mark.parametrize(
    ("expect", "surprise"),
    [
        ("pass", "expected pass, measured segfault"),
        ("abort", "expected abort, measured segfault"),
        ("{outcome: segfault, frame: gemm}", "segfault as expected, but no frame matches gemm"),
    ],
)
def test_a_surprise_fails_the_run(project, crashmatrix, expect, surprise):
    (project / "cases/demo/case.yaml").write_text(f"run: program.py crash\nexpect: {expect}\n")
    done = crashmatrix("run", "--engine=sandbox", "--env=old", "--json", status=1)
    assert [cell["surprise"] for cell in done.json()["cells"]] == [surprise]


def test_a_crash_that_has_gone_is_tried_hard_before_it_is_a_surprise(project, crashmatrix):
    (project / "cases/demo/case.yaml").write_text("expect: segfault\n")
    [cell] = crashmatrix("run", "--engine=sandbox", "--env=new", "--json", status=1).json()["cells"]
    assert (cell["counts"], cell.get("inconclusive")) == ({"pass": 20}, None)


@pytest.mark.parametrize(("name", "said"), [("pyhton", "Did you mean 'python'?"), ("xyzzy", "'xyzzy'")])
def test_a_misspelt_package_in_an_expectation_is_refused(project, crashmatrix, name, said):
    crashmatrix("lock", "--all")
    (project / "cases/demo/case.yaml").write_text(CASE.replace("when: python", f"when: {name}"))
    assert said in crashmatrix("run", status=2).stderr


@pytest.mark.parametrize("name", ["openssl", "xyzzy"])
def test_an_expectation_may_name_what_a_lock_has_or_may_yet_have(project, crashmatrix, name):
    (project / "cases/demo/case.yaml").write_text(f"expect: [{{when: {name}<0.1, outcome: hang}}, pass]\n")
    crashmatrix("run", "--engine=sandbox", "--env=new")


@pytest.mark.parametrize(("name", "status"), [("pyhton", 2), ("python-lz4", 0), ("numpy", 0)])
def test_a_misspelt_need_is_refused_and_an_absent_one_skipped(project, crashmatrix, name, status):
    (project / "cases/demo/case.yaml").write_text(f"needs: {name}\n")
    done = crashmatrix("run", "--engine=sandbox", "--env=new", status=status)
    assert ("Did you mean 'python'?" in done.stderr) == bool(status)


def test_a_run_in_a_subfolder_names_the_project(project, crashmatrix):
    assert "--project" in crashmatrix("run", cwd=project / "cases", status=2).stderr


def test_an_old_journal_does_not_replace_newer_cells(project, crashmatrix):
    crashmatrix("run", "--engine=sandbox", "--case=demo/bad", "--env=old")
    [cell] = stored(project)
    cell |= {"outcome": "pass", "attempts": []}
    cell["provenance"]["date"] = "2020-01-01T00:00:00Z"
    (project / "results/journal.jsonl").write_text("\n" + json.dumps(cell, separators=(",", ":")))
    crashmatrix("run", "--engine=sandbox", "--case=demo/bad", "--env=new")
    assert table(stored(project)) == {("bad", "old"): "segfault", ("bad", "new"): "pass"}
    assert not (project / "results/journal.jsonl").exists()


def test_a_search_does_not_replace_the_table_of_a_case_with_its_name(project, crashmatrix):
    crashmatrix("run", "--engine=sandbox", "--case=demo/bad", "--env=old")
    (project / "demo.py").write_text("")
    assert "would be lost" in crashmatrix("try", "demo.py", "--out=results", status=2).stderr
    assert table(stored(project)) == {("bad", "old"): "segfault"}


def test_a_shell_opens_the_first_trigger(project, crashmatrix):
    variants = "variants: {calm: {role: control, run: echo calm}, bad: {run: echo trigger}}"
    (project / "cases/demo/case.yaml").write_text(variants)
    assert crashmatrix("shell", "demo", "new", "-c", "repro", input="").stdout == "trigger\n"


def test_a_stale_lock_is_refused_until_it_is_made_again(project, crashmatrix):
    (project / "matrix.yaml").write_text(MATRIX.replace("3.11", "3.12"))
    assert "crashmatrix lock --env old" in crashmatrix("run", status=2).stderr
    assert not (project / "results").exists()
    crashmatrix("lock")
    assert table(crashmatrix("run", "--engine=sandbox", "--env=old", "--json").json()["cells"]) == {
        (variant, "old"): "pass" for variant in ("bad", "good", "modern")
    }


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--env=olf"], "old"),
        (["--case=nothing"], "No case matches"),
        (["--shard=3/2"], "There is no shard 3 of 2"),
        (["--timeout=soon"], "soon"),
        (["--set-env=KEY"], "KEY=VALUE"),
        (["--attempts=0"], "--attempts"),
        (["--out=matrix.yaml"], "matrix.yaml"),
        (["--project=cases"], "matrix.yaml"),
    ],
)
def test_bad_input_is_named_without_a_traceback(project, crashmatrix, arguments, said):
    done = crashmatrix("run", "--json", *arguments, status=2)
    assert said in done.stderr
    assert (done.stdout, "Traceback" in done.stderr) == ("", False)


def test_a_hang_under_a_shorter_timeout_does_not_speak_for_the_case(project, crashmatrix):
    (project / "cases/demo/program.py").write_text(f"import time\ntime.sleep(0.6)\n{PROGRAM}")
    options = ("--engine=sandbox", "--attempts=1", "--case=demo/bad")
    crashmatrix("run", *options, "--env=old")
    own = crashmatrix("run", *options, "--timeout=0.2", "--json", status=1).json()["cells"]
    assert [cell["outcome"] for cell in own] == ["hang", "hang"]
    old, new = stored(project)
    assert (old["outcome"], "failed_rerun" in old, new["outdated"]) == ("segfault", True, True)
