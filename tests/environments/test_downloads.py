"""HTTP against a real server on loopback."""

import gzip
import hashlib
import os
from types import SimpleNamespace

import pytest

from harness.environments import settings
from harness.environments.fetcher import Fetcher
from harness.errors import BadInput, Unavailable
from tests.faults.servers import Mirror, unused_address

CONTENT = gzip.compress(bytes(range(256)) * 50)
SHA256 = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr("urllib3.util.retry.time", SimpleNamespace(sleep=taken.append))
    return taken


@pytest.fixture
def fetcher(mirror, pauses, monkeypatch, tmp_path):
    mirror.files["/a.tar.gz"] = CONTENT
    monkeypatch.setenv("CRASHMATRIX_CACHE", str(tmp_path))
    monkeypatch.setenv("UV_DEFAULT_INDEX", f"{mirror.url}/simple")
    return Fetcher()


@pytest.fixture
def save(fetcher, mirror, tmp_path):
    return lambda server=mirror.url: fetcher.downloader.save(
        f"{server}/a.tar.gz", tmp_path / "a.tar.gz", SHA256
    )


@pytest.mark.parametrize("fault", [429, 503, "hang up", "cut", "cut unnoticed"])
def test_passing_faults_are_retried_but_not_for_ever(mirror, save, tmp_path, fault):
    mirror.faults["/a.tar.gz"] = [fault] * 3
    assert (save(), (tmp_path / "a.tar.gz").read_bytes()) == (SHA256, CONTENT)
    mirror.faults["/a.tar.gz"] = [fault] * 4
    with pytest.raises(Unavailable, match=r"Cannot download a\.tar\.gz"):
        save()


def test_a_refusal_or_a_wrong_hash_is_final(mirror, save):
    mirror.faults["/a.tar.gz"], mirror.files["/a.tar.gz"] = [403], b"other"
    for cause in ("answered 403", "wrong hash"):
        with pytest.raises(Unavailable, match=cause):
            save()
    assert len(mirror.requests) == 2


def test_the_pause_that_a_server_asks_for_is_kept(mirror, save, pauses):
    mirror.faults["/a.tar.gz"] = [429]
    save()
    assert pauses == [2]


def test_an_archive_that_is_called_encoded_stays_as_it_is(mirror, save):
    mirror.faults["/a.tar.gz"] = ["called encoded"]
    assert save() == SHA256


def test_a_server_out_of_reach_is_waited_for_only_once(save, pauses):
    server = f"http://{unused_address()}"
    for _ in range(3):
        with pytest.raises(Unavailable, match="cannot be reached"):
            save(server)
    assert pauses == [1.4, 2.8]


def test_a_mirrors_password_goes_to_its_files_and_nowhere_else(mirror, save, monkeypatch):
    monkeypatch.setenv("UV_DEFAULT_INDEX", mirror.url.replace("//", "//me:p%40ss@") + "/simple")
    with Mirror() as other:
        other.files, other.login, mirror.login = mirror.files, b"me:p@ss", b"me:p@ss"
        assert save() == SHA256
        with pytest.raises(Unavailable, match="answered 401"):
            save(other.url)


def test_an_index_page_that_was_read_once_serves_offline(mirror, fetcher):
    mirror.add_wheel("tiny", "1.0")
    online = fetcher.index.files("Tiny")
    mirror.faults["/simple/tiny/"] = ["hang up"] * 4
    assert fetcher.index.files("tiny", max_age=1e-9) == online != []


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", {"HOME": str(tmp_path), "PIP_CONFIG_FILE": os.devnull})
    return tmp_path


@pytest.mark.parametrize(
    "text",
    [
        "channel_alias: https://mirror.example/",
        "custom_channels: {conda-forge: 'https://mirror.example'}",
        "mirrored_channels: {conda-forge: ['https://mirror.example/conda-forge']}",
        "\ufeffchannels:\r\n  - defaults\r\n  - https://mirror.example/conda-forge/\r\n",
    ],
)
def test_condas_ways_to_name_a_mirror(home, text):
    (home / ".condarc").write_bytes(text.encode())
    assert settings.conda_forge_mirror() == "https://mirror.example/conda-forge"


def test_a_damaged_condarc_is_named(home):
    (home / ".condarc").write_text("- a list")
    with pytest.raises(BadInput, match="condarc"):
        settings.conda_forge_mirror()


def test_an_index_may_have_a_name_as_it_may_for_uv(home):
    os.environ["UV_DEFAULT_INDEX"] = "our-mirror=https://mirror.example/simple/"
    assert settings.index_url() == "https://mirror.example/simple"


def test_condas_proxy_is_adopted_unless_a_variable_names_one(home):
    (home / ".condarc").write_text("proxy_servers: {https: 'http://proxy.example:3128'}")
    os.environ["HTTPS_PROXY"] = "http://other.example"
    settings.adopt_proxy()
    assert "https_proxy" not in os.environ
    del os.environ["HTTPS_PROXY"]
    settings.adopt_proxy()
    assert os.environ["https_proxy"] == "http://proxy.example:3128"
