import subprocess
import sys

import pytest

from harness.cli.application import application
from harness.spec.project import load_project
from tests.faults.packages import wheel


def edges(answer):
    return [
        tuple(one[key] for key in ("last_good", "first_bad", "last_bad", "first_fixed"))
        for one in answer["ranges"]
    ]


def outcomes(answer):
    return {cell["environment"]: cell["outcome"] for cell in answer["cells"]}


def test_bisect_steps_around_a_broken_release_and_shows_the_exception(ask, tmp_path):
    answer = ask("bisect", "narrow", "narrow", "--out", "page")
    assert edges(answer) == [("1.0", "1.1", "1.1", "1.3")]
    assert answer["ranges"][0]["after"]["unknown"] == ["1.2"]
    assert answer["specifier"] == "narrow!=1.1,!=1.2"
    assert "1.1 (yanked)" in answer["markdown"]
    assert r"First fixed: 1.2 to 1.3" in answer["markdown"]
    assert r"ValueError: bad \<input\>" in answer["markdown"]
    assert "narrow-1.1" in (tmp_path / "page" / "index.html").read_text()


def test_a_named_exception_counts_as_bad(ask):
    answer = ask("bisect", "narrow", "narrow==1.0", "narrow==1.3", "--bad-exception", "ValueError")
    assert edges(answer) == [("1.0", "1.3", "1.3", None)]
    assert "No fix found" in answer["answer"][0]


def test_a_named_exception_counts_even_at_import(ask):
    answer = ask("try", "narrow", "narrow==1.2", "--bad-exception", "OSError: no", status=1)
    assert outcomes(answer) == {"narrow-1.2": "error"}


def test_a_package_that_imports_only_after_another_is_not_broken(ask, tmp_path):
    (tmp_path / "repro.py").write_text("import base, plugin")
    assert outcomes(ask("try", "", "plugin", "--with", "base", "--attempts", "1")) == {"plugin-1.0": "pass"}


def test_releases_that_the_spec_leaves_out_blur_an_edge(ask):
    answer = ask("bisect", "narrow", "narrow>=1.1,!=1.2", "--attempts", "1")
    assert answer["ranges"][0]["after"]["unknown"] == ["1.2"]
    assert "narrow-1.2" not in outcomes(answer)


def test_a_script_gets_its_arguments_and_its_files(ask, tmp_path):
    (tmp_path / "data.txt").write_text("a b")
    check = "assert sys.argv[1:] == ['-x', pathlib.Path(__file__).with_name('data.txt').read_text()]"
    (tmp_path / "repro.py").write_text(f"import pathlib, sys\n{check}")
    assert outcomes(ask("try", "", "--args", "-x 'a b'", "--file", "data.txt")) == {"default": "pass"}


def test_different_crashes_are_different_ranges(ask):
    answer = ask("bisect", "shifting", "shifting", "--timeout", "1", "--attempts", "1")
    assert edges(answer) == [(None, "1.0", "1.0", None), (None, "2.0", "2.0", None)]


def test_a_dependency_that_moved_is_not_taken_for_a_fix(ask):
    answer = ask("bisect", "bystander", "bystander")
    assert edges(answer) == [(None, "1.0", "2.0", None)]
    assert answer["releases"][1]["passes_with"] == {"base": ["1.0", "2.0"]}


def test_a_release_that_is_said_to_be_bad_and_is_not_leaves_no_answer(ask):
    answer = ask("bisect", "narrow", "narrow==1.0", "--bad", "1.0", "--attempts", "1", status=3)
    assert "never crashed" in answer["answer"][0]


def test_a_script_that_cannot_import_gives_no_evidence(ask, tmp_path):
    (tmp_path / "repro.py").write_text("print()\nfrom narrow import absent\n")
    assert outcomes(ask("bisect", "narrow", "narrow==1.0", status=3)) == {"narrow-1.0": "broken"}


def test_vary_finds_the_condition_that_a_crash_needs(ask):
    answer = ask("bisect", "latent", "latent", "--vary", "--attempts", "1")
    assert edges(answer) == [(None, "1.0", "1.0", None)]
    assert [one["condition"] for one in answer["conditions"] if one["matters"]] == ["debug-allocator"]


def test_a_local_wheel_stands_for_a_release(ask, tmp_path):
    name, content = wheel("narrow", "1.1", "def run(): pass")
    (tmp_path / name).write_bytes(content)
    answer = ask("try", "narrow", "narrow==1.1", name, status=1)
    assert outcomes(answer) == {"narrow-1.1": "segfault", "narrow-1.1-local": "pass"}


def test_packages_come_from_the_header_and_from_the_imports(ask, tmp_path):
    header = '# /// script\n# dependencies = ["narrow==1.0"]\n# ///\n'
    (tmp_path / "repro.py").write_text(f"{header}import narrow\nnarrow.run()\nimport base\n")
    answer = ask("try", "narrow")
    assert answer["cells"][0]["packages"].items() >= {"narrow": "1.0", "base": "2.0"}.items()
    assert "so base 2.0 was added" in answer["notes"][0]


def test_blame_finds_two_changes_that_it_takes_together_even_against_declared_needs(ask, tmp_path):
    (tmp_path / "good.txt").write_text("paired==1.0\nbase==2.0\nprivate-tool==1.0\n")
    (tmp_path / "bad.txt").write_text(
        "Package Version\n------- -------\npaired  2.0\nbase    1.0\nlatent  1.0\n"
    )
    answer = ask("blame", "paired", "--good", "good.txt", "--bad", "bad.txt", "--attempts", "1", "--vary")
    assert answer["culprits"] == ["base", "paired"]
    assert {cell["outcome"] for cell in answer["cells"] if cell["environment"] == "good"} == {
        "pass",
        "skipped",
    }
    assert "private-tool==1.0" in answer["notes"][0]
    assert ask("blame", "paired", "--good", "bad.txt", "--bad", "good.txt", status=3)["culprits"] == []


def test_no_other_version_stands_in_for_one_that_the_script_imports(ask, tmp_path):
    (tmp_path / "report.md").write_text("It crashes with:\n```\nnarrow==0.9\nbase==1.0\n```\n")
    assert outcomes(ask("try", "narrow", "--from", "report.md", status=3)) == {"reported": "unavailable"}


def test_a_saved_case_runs_as_expected_and_shares_its_environments(ask, index, tmp_path, monkeypatch):
    matrix = "environments:\n  bare: {python: 3.12}  # keep me\n"
    (tmp_path / "matrix.yaml").write_text(matrix)
    for name in ("first", "second"):
        ask("bisect", "narrow", "narrow!=1.2", "--save", name, "--source", "https://example.org/1")
    project = load_project(tmp_path)
    assert (tmp_path / "matrix.yaml").read_text().startswith(matrix)
    assert [one.name for one in project.environments if one.extended] == [
        "narrow-1.0",
        "narrow-1.1",
        "narrow-1.3",
    ]
    assert project.cases[0].files == {"repro.py": (tmp_path / "repro.py").read_bytes()}
    assert len(project.cases[0].variants[0].expect) == len(list(project.locks.iterdir())) == 3
    assert "already a case" in ask("try", "narrow", "narrow==1.1", "--save", "first", status=2, as_json=False)
    monkeypatch.setenv("UV_DEFAULT_INDEX", f"{index.url}/simple")
    run = ["run", "--all", "--case", "first", "--engine", "sandbox", "--project", str(tmp_path)]
    assert application()(run, standalone_mode=False) == 0


def test_a_damaged_heap_may_end_either_way_in_a_saved_case(ask, tmp_path):
    (tmp_path / "matrix.yaml").write_text("environments: {old: {python: 3.8}}")
    lines = [
        "import ctypes",
        "free = ctypes.CDLL(None).free",
        "free(ctypes.byref((ctypes.c_int * 64)(), 65))",
    ]
    (tmp_path / "repro.py").write_text("\n".join(lines))
    ask("try", "", "--save", "heap", "--memory", "1GB", "--attempts", "1", status=1)
    (variant,) = load_project(tmp_path).cases[0].variants
    assert (variant.expect[0].outcomes, variant.limits.memory) == (("segfault", "abort"), 10**9)


def test_saving_leaves_unrated_an_environment_that_ends_otherwise(ask, index, tmp_path, monkeypatch):
    (tmp_path / "matrix.yaml").write_text(
        "environments:\n  ours: {python: 3.12, pypi: [bystander==1.0, base==2.0]}\n"
    )
    monkeypatch.setenv("UV_DEFAULT_INDEX", f"{index.url}/simple")
    assert application()(["lock", "--project", str(tmp_path)], standalone_mode=False) == 0
    ask("try", "bystander", "bystander==1.0", "--save", "case", status=1)
    (expectation,) = load_project(tmp_path).cases[0].variants[0].expect
    assert expectation.when == {"bystander": "==1.0", "python": "==3.12.*", "base": "==1.0"}


def test_saving_uses_an_environment_that_pins_the_release_and_ends_alike(ask, index, tmp_path, monkeypatch):
    matrix = "environments:\n  ours: {python: 3.12, pypi: [narrow==1.1, base==2.0]}\n"
    (tmp_path / "matrix.yaml").write_text(matrix)
    monkeypatch.setenv("UV_DEFAULT_INDEX", f"{index.url}/simple")
    assert application()(["lock", "--project", str(tmp_path)], standalone_mode=False) == 0
    ask("try", "narrow", "narrow==1.0", "narrow==1.1", "--save", "case", status=1)
    project = load_project(tmp_path)
    assert [one.name for one in project.environments] == ["ours", "narrow-1.0"]
    assert [one.outcomes for one in project.cases[0].variants[0].expect] == [("pass",), ("segfault",)]


@pytest.mark.parametrize(
    ("source", "outcome"),
    [("print 'old'", "broken"), ("raise ValueError(f'in\\n  File \"{__file__}\", line 1\\n')", "error")],
)
def test_a_message_that_quotes_the_script_is_no_failure_to_parse(ask, tmp_path, source, outcome):
    (tmp_path / "repro.py").write_text(source)
    assert list(outcomes(ask("try", "", status=3)).values()) == [outcome]


def test_never_crashed_covers_only_the_releases_that_ran_to_their_end(ask):
    (headline,) = ask("bisect", "narrow", "narrow==1.0", "narrow==1.2")["answer"]
    assert headline.startswith("narrow 1.0: never crashed")
    assert "No evidence for 1.1 to 1.2: `import narrow` fails" in headline
    answer = ask("bisect", "narrow", "narrow>=1.2", status=3)
    assert answer["answer"][0].startswith("No answer for narrow 1.2 to 1.3")
    assert "add --bad-exception ValueError" in answer["notes"][-1]


def test_an_unquoted_range_is_noticed(tmp_path):
    (tmp_path / "repro.py").touch()
    command = f"{sys.executable} -m harness bisect repro.py narrow>=1.1"
    done = subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, "unquoted" in done.stderr) == (2, True)


def test_a_shell_opens_a_scripts_environment(ask):
    command = "repro; echo status $?; type debug"
    said = ask("shell", "narrow", "narrow==1.1", "-c", command, as_json=False)
    assert "status 139" in said


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nowhere"], "no package named 'nowhere'"),
        (["narrow>9"], "from 1.0 to 1.3"),
        (["narrow==1.1.5"], "Nearest: 1.1 and 1.2"),
        (["narrow", "1.1"], "Join it to its name"),
        (["narrow", "python>=3.9"], "Both --python and a SPEC"),
        (["narrow", "base==1.0", "base==2.0"], "several versions"),
        (["narrow", "--run", "API_TOKEN=abcd1234 python repro.py"], "looks secret"),
        (["narrow", "--args", "--token abcd1234"], "looks secret"),
        (["narrow", "--limit", "stak=1MiB"], "Did you mean 'stack'"),
        (["narrow", "--bad", "7"], "not one of the releases"),
    ],
)
def test_bad_input_names_its_cause(ask, arguments, cause):
    assert cause in ask("bisect", "narrow", *arguments, status=2, as_json=False)
