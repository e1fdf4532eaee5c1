from datetime import UTC, date, datetime

import pytest

from harness.spec.model import BuildOptions, DirectWheel, Environment

WHEEL = "demo-1.0-py3-none-any.whl"
HASH = "ab" * 32


def end_of(*day):
    return datetime(*day, 23, 59, 59, 999999, UTC)


def test_every_field(folder):
    folder.write(f"wheels/{WHEEL}", "")
    found = folder.environments(f"""
        environments:
          all:
            python: 3.10
            date: 2021-03-26
            conda-date: 2021-03-26T02:00:00+02:00
            pypi: [Scikit_Learn == 0.20, "Torch>=1.8,<1.9"]
            conda: [Rust=1.48, conda-forge::typing_extensions]
            wheels:
              - ./wheels/{WHEEL}
              - https://example.org/a/{WHEEL}#sha256={HASH}
              - {{url: https://example.org/b/{WHEEL}, sha256: {HASH.upper()}}}
            crates: [serde_json == 1.0.2, libc]
            imports: matplotlib.pyplot
            variables: {{A: 08, B: no, C: FALSE, D: "", E: null, F: "{{{{x}}}}"}}
            glibc: 2.30
            base-image: ubuntu:16.04
            extended: yes
            optional: True
            floating: false
    """)
    assert found["all"] == Environment(
        name="all",
        python="3.10",
        date=end_of(2021, 3, 26),
        conda_date=datetime(2021, 3, 26, tzinfo=UTC),
        pypi=("scikit-learn==0.20", "torch<1.9,>=1.8"),
        conda=("rust=1.48", "typing_extensions"),
        wheels=(
            DirectWheel(f"wheels/{WHEEL}"),
            DirectWheel(f"https://example.org/a/{WHEEL}", HASH),
            DirectWheel(f"https://example.org/b/{WHEEL}", HASH),
        ),
        crates=("serde_json==1.0.2", "libc"),
        imports=("matplotlib.pyplot",),
        variables={"A": "08", "B": "no", "C": "FALSE", "D": "", "E": "null", "F": "{x}"},
        glibc="2.30",
        base_image="ubuntu:16.04",
        extended=True,
        optional=True,
    )


def test_axes_exclude_and_include(folder):
    found = folder.environments("""
        environments:
          torch-{torch}:
            axes: {torch: [1.7.1, 1.8.0, 1.10]}
            exclude: {torch: 1.7.1}
            include:
              - {extra: ""}
              - {torch: 1.8.0, date: 2021-03-05, extra: pandas}
              - {torch: 1.9.0, extended: true, extra: six, conda-date: latest}
              - {torch: newest, floating: true, date: null, pypi: torch}
            python: 3.8
            date: 2021-03-26
            pypi: ["torch=={torch}", "{extra}"]
    """)
    day = end_of(2021, 3, 26)
    assert [(name, one.pypi, one.date, one.conda_date, one.extended) for name, one in found.items()] == [
        ("torch-1.8.0", ("torch==1.8.0", "pandas"), end_of(2021, 3, 5), end_of(2021, 3, 5), False),
        ("torch-1.10", ("torch==1.10",), day, day, False),
        ("torch-1.9.0", ("torch==1.9.0", "six"), day, None, True),
        ("torch-newest", ("torch",), None, None, False),
    ]


def test_include_alone_makes_one_environment_an_entry(folder):
    found = folder.environments("""
        environments:
          six-{six}-py{python}:
            include: [{six: 1.10, python: 3.6}, {six: 1.16, python: 3.9}]
            pypi: six=={six}
    """)
    assert {name: (one.python, one.pypi) for name, one in found.items()} == {
        "six-1.10-py3.6": ("3.6", ("six==1.10",)),
        "six-1.16-py3.9": ("3.9", ("six==1.16",)),
    }


@pytest.mark.parametrize(
    ("field", "suffix"), [("", ""), ('python: "{python}"', ""), ('python: "{python}.0"', ".0")]
)
def test_an_axis_named_like_a_field_sets_it(folder, field, suffix):
    found = folder.environments(
        f'environments: {{"py{{python}}": {{axes: {{python: [3.9, 3.10]}}, {field}}}}}'
    )
    assert [one.python for one in found.values()] == [f"3.9{suffix}", f"3.10{suffix}"]


def test_the_projects_own_tree_floats_and_an_archive_does_not(folder):
    folder.write("demo-1.0.tar.gz", "")
    found = folder.environments("""
        environments:
          tree: {python: 3.14t, date: 2026-01-01, sources: ., libraries: libGL.so.1}
          archive:
            python: 3.15.0rc2
            sources: ./demo-1.0.tar.gz
            build: {flavour: asan, packages: NumPy, settings: {setup-args: -Dx=1}, date: 2020-01-02}
    """)
    assert [(one.wheels, one.floating) for one in found.values()] == [
        ((DirectWheel("."),), True),
        ((DirectWheel("demo-1.0.tar.gz"),), False),
    ]
    assert found["archive"].build == BuildOptions(
        flavour="asan", packages=("numpy",), settings={"setup-args": "-Dx=1"}, day=date(2020, 1, 2)
    )


def test_an_optional_environment_may_lack_its_local_wheel(folder):
    found = folder.environments(f"environments: {{a: {{python: 3.8, optional: true, wheels: {WHEEL}}}}}")
    assert found["a"].wheels == (DirectWheel(WHEEL),)


@pytest.mark.parametrize(
    ("line", "cause", "hint"),
    [
        ("pipy: torch", "unknown key 'pipy'", "Did you mean 'pypi'?"),
        ("base_image: x", "unknown key", "'base-image'"),
        ("python: 3.9", "already on line 3", "remove"),
        ("pypi: [torch>=1.8,<1.9]", "'<1.9' names no package", "quote"),
        ("pypi: [torch=={torch}]", "not valid YAML", "Quote"),
        ("date: {day}", "found a mapping", "Quote"),
        ("pypi: torch=1.8", "not a requirement", "torch==1.8"),
        ("pypi: torch, numpy", "not a requirement", "one package an item"),
        ("pypi: --pre", "is an option", "packages only"),
        ("pypi: torch @ https://example.org/t.whl", "address", "`wheels`"),
        ("pypi: torch=={troch}", "{troch} has no value", "`axes`"),
        ("pypi: Python==3.8", "lists python", "field"),
        ("conda: python=3.8", "both as a field and as a package", "field"),
        ("conda: pytorch::pytorch", "names a channel", "conda-forge"),
        ("conda: pytorch[channel=pytorch]", "names a channel", "conda-forge"),
        ("conda: rust=>>1", "not a conda package", "rust=1.48"),
        ("crates: autograd", "no Rust toolchain", "conda: rust"),
        ("crates: autograd==1.0", "not a crate", "whole version"),
        ("date: 03/04/2021", "not a date", "year-month-day"),
        ("date: 2021-02-30", "not a date", "year-month-day"),
        ("extended: ture", "not true or false", "'true'"),
        ("imports: os; x", "not a module", "import"),
        ("variables: {A: x,y}", "has no value", "Quote"),
        ("variables: {A: 1,2}", "not a variable's name", "quote"),
        ("variables: [A=1]", "expected a mapping", "OMP_NUM_THREADS: 8"),
        ('variables: {A: "\\0"}', "NUL", "Remove"),
        (f"wheels: ../{WHEEL}", "leads out of the project", "Copy"),
        (f"wheels: /{WHEEL}", "absolute path", "inside the project"),
        (f"wheels: file:///{WHEEL}", "not a web address", "https://"),
        (f"wheels: {WHEEL}", "there is no file", "matrix.yaml"),
        (f"wheels: https://me:secret@example.org/{WHEEL}", "password", "Remove"),
        ("wheels: https://example.org/torch.tar.gz", "not the name of a wheel", WHEEL),
        (f"wheels: {{url: https://example.org/{WHEEL}, sha256: abc}}", "not a SHA-256", "64"),
        (f"wheels: {{sha256: {HASH}}}", "has no url", "address"),
        ("axes: {a: []}", "has no values", "remove"),
        ("axes: {a: [1, 1]}", "twice", "Remove"),
        ("exclude: {a: 1}", "no axes", "remove"),
        ("include: {extnded: true}", "unknown key 'extnded'", "'extended'"),
    ],
)
def test_a_mistake_has_its_line_cause_and_hint(folder, line, cause, hint):
    message, advice = folder.refusal(
        "matrix.yaml", f"environments:\n  a:\n    python: 3.8\n    {line}\n"
    ).split("\n")
    assert message.startswith("matrix.yaml:4: ")
    assert cause in message and "secret" not in message
    assert hint in advice


@pytest.mark.parametrize(
    ("environments", "words"),
    [
        ("a: {pypi: six}", "has `pypi` but no `python`"),
        ("a: {}", "has nothing in it"),
        ("a: {python: 3.8, floating: true, date: 2021-01-01}", "cannot have a date"),
        ("a: {python: 3.8, conda: six, pypi: Six}", "both conda-forge and PyPI"),
        ("a: {python: [3.8, 3.9]}", "found a list"),
        ("a: {python: 3.8}, A: {python: 3.9}", "ignoring letter case"),
        ("a: {axes: {python: [3.8, 3.9]}}", "Put {python} in the name"),
        ("'a{python}': {axes: {python: [3.8, 3.9]}, python: 3.8}", "both an axis and a fixed field"),
        ("'a{six}': {axes: {six: [1, 2]}, python: 3.8, pypi: six}", 'as "six=={six}"'),
        ("'a{x}': {axes: {x: [1.8.0]}, python: 3.8, exclude: {x: 1.8}}", "Did you mean '1.8.0'?"),
        ("'a{x}': {axes: {x: [1]}, python: 3.8, exclude: {y: 1}}", "unknown key 'y'"),
        ("'a{x}': {axes: {x: [1]}, python: 3.8, exclude: {x: 1}}", "every combination is excluded"),
        ("'a{x}': {axes: {x: [1, 2]}, python: '{y}', include: {x: 1, y: 3.8}}", "combination 'x: 2'"),
        ("'a{x}': {include: {x: '{y}', y: 1}, python: 3.8}", "holds a placeholder itself"),
        *(
            (f"'{name}': {{python: 3.8}}", "cannot be a name")
            for name in ("../a", "-a", "a b", "a.", "é", "a" * 81)
        ),
    ],
)
def test_environments_that_would_give_wrong_cells_are_refused(folder, environments, words):
    assert words in folder.refusal("matrix.yaml", f"environments: {{{environments}}}")


@pytest.mark.parametrize("text", ["", "# later\n", "environments:\n", "---\nenvironments: {x-base: {}}"])
def test_no_environments(folder, text):
    assert "the matrix has no environments" in folder.refusal("matrix.yaml", text)
