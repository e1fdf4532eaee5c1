import pytest

from tests.building.repositories import Repo
from tests.commands import crashmatrix


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "tiny")


@pytest.fixture
def ask(tmp_path):
    """Runs a command on a script that calls `tiny.run()`, and gives its JSON."""
    (tmp_path / "repro.py").write_text("import tiny\ntiny.run()\n")

    def run(command, *arguments, status=0, attempts=1, **options):
        words = [command, tmp_path / "repro.py", *arguments, "--python=3.12", "--json"]
        words += [f"--attempts={attempts}"] if attempts else []
        return crashmatrix(*words, status=status, **options).json()

    return run
