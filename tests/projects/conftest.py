import pytest

from harness.projects.origin import named_origin
from harness.projects.starting import start_project


@pytest.fixture
def starter(tmp_path):
    folder = tmp_path / "my crashés"
    start_project(folder, named_origin("git+https://example.org/crashmatrix"))
    return folder
