from textwrap import dedent

import pytest

from harness.errors import BadInput
from harness.spec.project import load_project


class Folder:
    """A small valid project, of which a test replaces the part that it is about."""

    def __init__(self, root):
        self.root = root
        self.write("matrix.yaml", "environments: {py: {python: 3.8}}")
        self.write("cases/demo/case.yaml", "")
        self.write("cases/demo/repro.py", "print('ok')\n")

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else dedent(text).lstrip("\n").encode())
        return path

    def load(self):
        return load_project(self.root)

    def environments(self, text):
        self.write("matrix.yaml", text)
        return {environment.name: environment for environment in self.load().environments}

    def case(self, text):
        self.write("cases/demo/case.yaml", text)
        return self.load().cases[0]

    def refusal(self, name=None, text=None):
        if name:
            self.write(name, text)
        with pytest.raises(BadInput) as caught:
            self.load()
        assert caught.value.hint
        return str(caught.value)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    project = Folder(tmp_path / "mon projet é")
    monkeypatch.chdir(project.root)
    return project
