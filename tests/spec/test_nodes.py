import pytest
import yaml

from harness.spec import bounds, nodes

CLEAN = """\
environments:
  old:
    python: "3.10"
    pypi: ["scikit-learn==0.20", "six"]
  new:
    python: "3.11"
    pypi: ["six"]
"""
ANCHORED = """\
x-six: &six [Six]
x-old: &old {python: 3.10, pypi: [scikit_learn==0.20, *six]}
x-new: &new {pypi: six}
environments:
  old: *old
  new:
    python: !!str 3.11
    <<: [*new, *old]
    conda:
    axes: {}
"""


@pytest.fixture(params=[nodes.LOADER, yaml.BaseLoader], ids=["fastest", "pure"], autouse=True)
def loader(request, monkeypatch):
    monkeypatch.setattr(nodes, "LOADER", request.param)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "  # é\n\n"),
        CLEAN.replace('"', "").rstrip(),
        f"---\n{CLEAN}---\n",
        ANCHORED,
    ],
)
def test_files_as_people_save_them(folder, text):
    assert folder.environments(text.encode()) == folder.environments(CLEAN)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (CLEAN.encode("utf-16"), "Save it as UTF-8"),
        (CLEAN + "# é\x01", "matrix.yaml:8: the character U+0001"),
        (CLEAN + "---\n" + CLEAN, "matrix.yaml:9: a second YAML document"),
        (CLEAN + CLEAN, "matrix.yaml:8: the key 'environments' is already on line 1"),
        ("environments:\n\ta: {}", "not tabs"),
        ("environments: [a\n\n", "begins on line 1"),
        ("environments: !!python/object/apply:print [1]", "is not supported"),
        ("environments: &loop {a: *loop}", "inside its own anchor"),
        ("environments: *gone", "Define it with &name"),
        ("environments: {<<: 1}", "only mappings"),
        ("environments:\n  {torch}: {}", "a key must be text"),
        ('"\\e[2J": 1', "unknown key '\\x1b[2J'"),
        (CLEAN.replace("python: ", "python:\xa0"), "no-break spaces"),
        (f"```yaml\n{CLEAN}```", "Remove the ```"),
        ("- a", "expected a mapping"),
    ],
)
def test_unreadable_files_name_the_cause(folder, text, words):
    assert words in folder.refusal("matrix.yaml", text)


def axes(count, size):
    return "axes: {" + ", ".join(f"a{axis}: {list(range(size))}" for axis in range(count)) + "}"


def chain(length, width):
    links = (f"x-{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * width)}]\n" for n in range(length))
    return "x-0: &a0 [x]\n" + "".join(links)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        pytest.param("#" * (bounds.FILE_BYTES + 1), "limit of 4 MiB", id="size"),
        pytest.param("[" * 40, "nested deeper", id="nesting"),
        pytest.param("[" * 100_000, "nest", id="nesting that libyaml refuses first"),
        pytest.param(chain(2000, 1), "nested deeper", id="nesting by aliases"),
        pytest.param(chain(20, 9), "aliases expanded", id="aliases"),
        pytest.param(f"environments: {{a: {{{axes(20, 10)}}}}}", "200,000 environments", id="axes"),
        pytest.param(
            f"environments: {{a: {{{axes(2, 100)}, variables: {{A: {'x' * 500_000}}}}}}}",
            "values",
            id="values",
        ),
        pytest.param(
            f"environments: {{'{'{b}' * 100}': {{axes: {{b: {'x' * 100}}}}}}}",
            "placeholders add",
            id="filling",
        ),
    ],
)
def test_limits(folder, text, words):
    assert words in folder.refusal("matrix.yaml", text)


def test_the_limit_on_cells(folder):
    folder.write("cases/demo/case.yaml", "variants: {" + ", ".join(f"v{n}" for n in range(101)) + "}")
    assert "1,000,000 cells" in folder.refusal("matrix.yaml", f"environments: {{a: {{{axes(2, 100)}}}}}")
