import pytest

from harness.projects.case_files import with_environments
from harness.spec.model import Environment
from harness.spec.project import load_project
from harness.spec.values import parse_date

NEW = Environment(
    name="p-1.10", python="3.10", pypi=("p==1.10", "q<2,>=1"), date=parse_date("2020-01-02"), extended=True
)
BLOCK = "# top\nenvironments:\n    old:   # why\n        python: 3.8\n"


@pytest.mark.parametrize(
    "text",
    [
        BLOCK,
        BLOCK.rstrip(),
        "\ufeff" + BLOCK.replace("\n", "\r\n"),
        BLOCK + "\n# of the next key\nx-notes:\n  a: b\n",
        "---\n" + BLOCK + "        # of old\n\n\n...\n",
        "x-old: &old {python: 3.8}\nenvironments:\n  old: *old\n# é\n",
        "environments:\n  old: {\n    python: 3.8\n}\n",
        "environments: {old: {python: 3.8}}  # all\n",
    ],
)
def test_environments_are_added_and_every_byte_stays(tmp_path, text):
    before = text.encode()
    after = with_environments(before, [NEW], "case")
    (tmp_path / "matrix.yaml").write_bytes(after)
    assert {one.name: one for one in load_project(tmp_path).environments} == {
        "old": Environment(name="old", python="3.8"),
        NEW.name: NEW,
    }
    added = len(after) - len(before)
    assert any(after[:cut] + after[cut + added :] == before for cut in range(len(before) + 1))
    assert b"\r" not in before or after.count(b"\n") == after.count(b"\r\n")
    assert ("# of the next key\nx-notes" in text) == (b"# of the next key\nx-notes" in after)
