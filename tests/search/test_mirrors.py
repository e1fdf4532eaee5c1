"""Indexes that follow the standards in less usual ways."""

import hashlib
import re

import pytest

from harness.environments.fetcher import Fetcher
from harness.environments.locks import PythonPackage
from harness.environments.python_packages import fetch
from harness.errors import Unavailable


@pytest.fixture
def index(mirror, monkeypatch):
    monkeypatch.setenv("UV_DEFAULT_INDEX", f"{mirror.url}/simple")
    return mirror


def test_a_base_address_and_a_time_without_a_zone_are_understood(index):
    link = '<a href="p-1-py3-none-any.whl" data-upload-time="2020-01-01T00:00:00">p</a>'
    index.files["/simple/p/"] = f'<base href="{index.url}/files/">{link}'.encode()
    (file,) = Fetcher().index.files("p", 0)
    assert (file.url, file.upload_time.tzname()) == (f"{index.url}/files/p-1-py3-none-any.whl", "UTC")


def test_a_newer_api_is_refused(index):
    index.files["/simple/p/"] = b'<meta name="pypi:repository-version" content="2.0">'
    with pytest.raises(Unavailable, match="version 2"):
        Fetcher().index.files("p", 0)


def test_an_address_that_has_expired_is_asked_for_again(index, tmp_path):
    path, fetcher = index.add_wheel("p", "1"), Fetcher()
    (file,) = fetcher.index.files("p")
    content = index.files[path.replace("/files/", "/moved/")] = index.files.pop(path)
    index.files["/simple/p/"] = index.files["/simple/p/"].replace(b"/files/", b"/moved/")
    package = PythonPackage(
        name="p", version="1", file=file.filename, sha256=hashlib.sha256(content).hexdigest()
    )
    assert fetch(fetcher, package, tmp_path).read_bytes() == content


def test_a_search_works_on_an_index_without_dates(index, ask):
    index.add_wheel("undated", "1.0", source="def run(): pass", requires=["needed"])
    index.add_wheel("needed", "1.0")
    for page in ("/simple/undated/", "/simple/needed/"):
        index.files[page] = re.sub(rb'data-upload-time="[^"]*"', b"", index.files[page])
    assert ask("try", "undated", "undated", "--attempts", "1")["cells"][0]["packages"]["needed"] == "1.0"
