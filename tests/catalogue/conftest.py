import pytest

from harness.inventory import read_version_list


@pytest.fixture
def listing(tmp_path):
    def listing(text):
        path = tmp_path / "versions.txt"
        path.write_text(text)
        return read_version_list(path, allow_crates=True)

    return listing
