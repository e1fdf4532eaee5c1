import pytest

from harness.spec.project import load_project
from tests.commands import crashmatrix

SECRET = "s3cr3t-of-the-user"


@pytest.fixture
def save(tmp_path):
    """Saves a crash into a project of its own, and gives what was printed."""
    (tmp_path / "matrix.yaml").write_text("environments:\n  old: {python: 3.8}\n")

    def save(*arguments):
        words = ["try", *arguments, "--python", "3.12", "--attempts", "1", "--save", "saved"]
        done = crashmatrix(*words, status=1, cwd=tmp_path)
        return " ".join((done.stdout + done.stderr).split())

    return save


def test_a_secret_is_named_and_never_written(save, tmp_path):
    (tmp_path / "repro.py").write_text("import os; os.abort()")
    variables = ["--set-env", f"HF_TOKEN={SECRET}", "--set-env", "MODE=fast"]
    said = save("repro.py", *variables, "--source", f"https://example.org/1?token={SECRET}")
    assert "--set-env HF_TOKEN=..." in said
    assert not any(SECRET.encode() in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    (case,) = load_project(tmp_path).cases
    assert (case.variants[0].variables, case.source) == ({"MODE": "fast"}, "https://example.org/1")
    assert "HF_TOKEN" in case.notes


def test_a_reproducer_that_holds_the_secret_is_not_saved(save, tmp_path):
    (tmp_path / "repro.py").write_text(f"import os; os.abort()  # {SECRET}")
    assert "repro.py holds a secret" in save("repro.py", "--set-env", f"HF_TOKEN={SECRET}")
    assert load_project(tmp_path).cases == ()
