import pytest

from harness.spec.model import GIB, Expectation, Limits, Variant
from harness.spec.outcomes import Outcome

SCRIPT = ("python", "/case/repro.py")
PASSES = Expectation(outcomes=(Outcome.PASS,))


@pytest.mark.parametrize("text", ["", "# to do\n", "---\n", "needs:\nvariants: {}\nexpect: []\nlimits: ~\n"])
def test_a_script_is_enough(folder, text):
    case = folder.case(text)
    assert case.variants == (Variant(name="default", command=SCRIPT, needs={"python": ""}),)
    assert case.files == {"repro.py": b"print('ok')\n"}


def test_variants_are_merged_over_the_case(folder):
    case = folder.case("""
        title: 1.10
        source: https://example.org/1
        packages: [Torch]
        needs: [numpy, torch>=0.4, torch<2, python>=3.6]
        timeout: 20
        variables: {A: 1, B: "{case}/lib"}
        limits: {memory: 8 GiB, scratch: 2GB}
        expect:
          - {when: [torch>=1.10, Pandas==1.4.1], outcome: [segfault, error], exception: Attr, frame: GOMP}
          - pass
        variants:
          two: {args: --kernel 'a b', variables: {A: 2}, needs: [numpy<2, six], limits: {scratch: 1G}}
          one:
          calm: {role: control, timeout: 0.5, run: [python, -c, ""]}
          slow: {role: workaround, expect: hang}
    """)
    two, one, calm, slow = case.variants
    crashes = Expectation(
        when={"torch": ">=1.10", "pandas": "==1.4.1"},
        outcomes=(Outcome.SEGFAULT, Outcome.ERROR),
        exception="Attr",
        frame="GOMP",
    )
    assert (case.title, case.source, case.packages) == ("1.10", "https://example.org/1", ("torch",))
    assert two == Variant(
        name="two",
        command=(*SCRIPT, "--kernel", "a b"),
        variables={"A": "2", "B": "/case/lib"},
        needs={"torch": "<2,>=0.4", "numpy": "<2", "python": ">=3.6", "six": ""},
        timeout=20,
        limits=Limits(memory=8 * GIB, scratch=GIB),
        expect=(crashes, PASSES),
    )
    assert (one.command, one.limits.scratch, one.expect) == (SCRIPT, 2_000_000_000, two.expect)
    assert (calm.command, calm.timeout, calm.expect) == (("python", "-c", ""), 0.5, (PASSES,))
    assert slow.expect == (Expectation(outcomes=(Outcome.HANG,)),)


def test_packages_default_to_the_needs_with_the_interpreter_last(folder):
    case = folder.case("{needs: [python>=3.6, torch], variants: {a: {needs: pandas}}}")
    assert case.packages == ("torch", "pandas", "python")


def test_a_built_case_needs_its_compiler(folder):
    folder.write("cases/demo/Cargo.toml", "")
    case = folder.case("""
        build: cargo build --manifest-path={case}/Cargo.toml --target-dir {build}
        run: "{build}/debug/demo"
    """)
    assert case.build == ("cargo", "build", "--manifest-path=/case/Cargo.toml", "--target-dir", "/build")
    assert (case.variants[0].command, case.variants[0].needs) == (("/build/debug/demo",), {"rust": ""})


def test_writing_out_a_default_keeps_the_digest(folder):
    short, long = folder.case(""), folder.case("{run: repro.py, timeout: 60.0, limits: {memory: 4 GiB}}")
    assert short.digest(short.variants[0]) == long.digest(long.variants[0])


@pytest.mark.parametrize(
    ("run", "command"),
    [
        ("repro.py 1.10", (*SCRIPT, "1.10")),
        ("./repro.py", SCRIPT),
        ('"{case}/repro.py"', SCRIPT),
        ("[repro.py, no, 08, null]", (*SCRIPT, "no", "08", "null")),
        ("|\n  python \\\n    {case}/repro.py\n", SCRIPT),
        ("python -c 'print({1}, {other}); exit(0)'", ("python", "-c", "print({1}, {other}); exit(0)")),
        ("sh -c '{case}/repro.py $HOME | cat'", ("sh", "-c", "/case/repro.py $HOME | cat")),
        ("repro.py::test_a[1] -x", ("repro.py::test_a[1]", "-x")),
        ("repro.py\ncopies-files: true", ("python", "/work/repro.py")),
        ("cat repro.py\ncopies-files: true", ("cat", "repro.py")),
        ("installed.sh", ("installed.sh",)),
        ("cp {case}/repro.py repro.py", ("cp", "/case/repro.py", "repro.py")),
    ],
)
def test_commands(folder, run, command):
    assert folder.case(f"run: {run}").variants[0].command == command


@pytest.mark.parametrize(
    ("line", "cause", "hint"),
    [
        ("run: python repro.py", "empty folder", "{case}/repro.py"),
        ("run: repo.py", "no file 'repo.py'", "Did you mean 'repro.py'?"),
        ("run: cat {case}/../../matrix.yaml", "no file", "repro.py"),
        ("run: cat --from={case}/data", "no file 'data'", "repro.py"),
        ("run: {case}/repro.py", "not valid YAML", "Quote"),
        ("run: repro.py && true", "without a shell", "sh -c"),
        ("run: repro.py $HOME", "without a shell", "sh -c"),
        ("run: repro.py --kernel\xa01", "only looks like a space", "Type it again"),
        ("run: A=1 repro.py", "not a program", "`variables`"),
        ("run: echo 'a", "cannot split", "Close the quote"),
        ('run: ""', "empty", "script"),
        ("source: javascript:alert(1)", "not a web address", "https://"),
        ("timeout: 0", "not a time", "positive"),
        ("timeout: .inf", "not a time", "positive"),
        ("timeout: 9999h", "over the limit", "Lower"),
        ("limits: {memory: 4096}", "not a size", "unit"),
        ("limits: {processes: 0}", "not a count", "positive"),
        ("needs: torch[cuda]", "extras", "name"),
        ("needs: torch>=one", "not a requirement", "torch==1.8.0"),
        ("run: gone.ipynb", "no file 'gone.ipynb'", "repro.py"),
        ("files: ../tests", "leads out of the project", "Copy"),
        ("files: tests", "there is no file", "matrix.yaml"),
        ("cpu: avx-2", "not a feature of a CPU", "cpuinfo"),
        ("expect: {outcome: error, status: 256}", "not an exit status", "255"),
        ("expect: {outcome: pass, status: 1}", "never checked", "remove"),
        ("environments: {a: {pypi: six}}", "no `python`", "field"),
        ("expect: skipped", "nothing was measured", "`needs`"),
        ("expect: segfalt", "not an outcome", "Did you mean 'segfault'?"),
        ("expect: [segfault, hang]", "never applies", "outcome: [segfault, hang]"),
        ("expect: {when: torch}", "no outcome", "outcome: segfault"),
        ("expect: {when: torch>=1.8,<1.9, outcome: pass}", "unknown key '<1.9'", "Quote"),
        ("expect: {when: [torch==1.8, torch==1.9], outcome: pass}", "no version is", "range"),
        ("expect: {when: [torch==1.8.*, torch==1.9.*], outcome: pass}", "no version is", "range"),
        ("expect: {outcome: abort, frame: 'f('}", "not a regular expression", "backslash"),
        ("expect: {outcome: pass, frame: f}", "never checked", "remove"),
        ("expect: {outcome: abort, exception: E}", "never checked", "remove"),
        ("variants: {a: {role: controll}}", "not a role", "'control'"),
        ("variants: {a: {}, A: {}}", "two variants", "name"),
        ("variants: {a/b: {}}", "cannot be a name", "a-b"),
        ("variants: [a, b]", "expected a mapping", "no dash"),
        ("variants: {a: {args: '{case}/gone'}}", "no file 'gone'", "repro.py"),
    ],
)
def test_a_mistake_has_its_line_cause_and_hint(folder, line, cause, hint):
    message, advice = folder.refusal("cases/demo/case.yaml", f"title: t\n{line}\n").split("\n")
    assert message.startswith("cases/demo/case.yaml:2: ")
    assert cause in message
    assert hint in advice


def test_a_status_and_a_cpu(folder):
    plain = folder.case("")
    case = folder.case("{cpu: [AMD, avx2], expect: {outcome: error, status: [3, 4]}}")
    assert (case.variants[0].cpu, case.variants[0].expect[0].statuses) == (("amd", "avx2"), (3, 4))
    assert case.digest(case.variants[0]) == plain.digest(plain.variants[0])


def test_files_of_the_project_come_along_at_their_own_paths(folder):
    folder.write("tests/data/rows.csv", "1")
    case = folder.case("{files: tests, run: python -m pytest tests}")
    assert sorted(case.files) == ["repro.py", "tests/data/rows.csv"]
    assert (case.variants[0].copies_files, set(case.variants[0].needs)) == (True, {"python", "pytest"})


def test_cases_bring_environments_and_share_those_that_agree(folder):
    own = "environments: {old: {python: 3.7}, py: {python: 3.8}}"
    folder.write("cases/demo/case.yaml", own)
    folder.write("cases/other/case.yaml", f"run: 'true'\n{own}")
    assert [(one.name, one.extended) for one in folder.load().environments] == [("py", False), ("old", True)]
    assert list(folder.environments("")) == ["old", "py"]
    refusal = folder.refusal("cases/demo/case.yaml", own.replace("3.7", "3.6"))
    assert "cases/other/case.yaml and cases/demo/case.yaml define the environment old differently" in refusal


def test_two_scripts_need_a_run(folder):
    assert "`run` is missing, and the case has 2" in folder.refusal("cases/demo/other.py", "")


def test_a_program_of_the_case_must_be_executable(folder):
    script = folder.write("cases/demo/go.sh", "")
    assert "chmod +x" in folder.refusal("cases/demo/case.yaml", "run: '{case}/go.sh'")
    script.chmod(0o755)
    assert folder.load().cases[0].executables == {"go.sh"}
