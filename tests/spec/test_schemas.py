import json
import re
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator

from harness.cli.schema import Document, schema_text
from harness.spec import bounds, documents
from harness.spec.shapes import YamlSection

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs/yaml.md").read_text(encoding="utf-8")


def complaints(document, text):
    validator = Draft202012Validator(json.loads(schema_text(document)))
    # Editors read YAML 1.2, which has no dates.
    value = json.loads(json.dumps(yaml.safe_load(text), default=str))
    return [error.message for error in validator.iter_errors(value)]


@pytest.mark.parametrize("document", Document)
def test_published_schemas_are_current(document):
    path = f"schemas/{document}.schema.json"
    published = json.loads((ROOT / path).read_text(encoding="utf-8"))
    assert published == json.loads(schema_text(document)), f"Run: crashmatrix schema {document} > {path}"
    Draft202012Validator.check_schema(published)


def test_the_manuals_examples_load_and_fit_the_schemas(folder):
    examples = re.findall(r"```yaml\n# (\S+)\n(.*?)```", MANUAL, re.DOTALL)
    assert len(examples) >= 2
    for name, text in examples:
        folder.write(name.replace("NAME", "demo"), text)
        assert folder.load().environments
        assert complaints(Document(Path(name).stem), text) == []


@pytest.mark.parametrize("path", [*ROOT.glob("matrix.yaml"), *sorted(ROOT.glob("cases/*/case.yaml"))])
def test_the_projects_own_files_fit_the_schemas(path):
    assert complaints(Document(path.stem), path.read_text(encoding="utf-8")) == []


@pytest.mark.parametrize(
    ("document", "text"),
    [
        (Document.MATRIX, "{enviroments: {}}"),
        (Document.MATRIX, "environments: {a: {pipy: six}}"),
        (Document.MATRIX, "environments: {a: {python: [3.8]}}"),
        (Document.CASE, "expect: skipped"),
        (Document.CASE, "variants: {a: {role: other}}"),
        (Document.RESULTS, "schema: 1"),
    ],
)
def test_schemas_reject_mistakes(document, text):
    assert complaints(document, text)


def test_the_manual_names_every_key_and_limit():
    keys = {key for one in vars(documents).values() if isinstance(one, YamlSection) for key in one.fields}
    assert {key for key in keys if f"`{key}`" not in MANUAL} == set()
    for name, limit in vars(bounds).items():
        if name.isupper() and name != "MIB":
            assert (f"{limit // bounds.MIB} MiB" if name.endswith("BYTES") else f"{limit:,}") in MANUAL, name
