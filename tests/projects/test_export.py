"""Exported folders, built and run by the `docker` command alone."""

import hashlib
import io
import runpy
import shutil
import subprocess
import tarfile
import uuid
from contextlib import ExitStack
from pathlib import Path

import pytest

from harness.environments import base, conda, settings
from harness.environments.fetcher import Fetcher
from harness.environments.layers import Layer, tar_layers
from harness.environments.locks import read_lock
from harness.projects import starting
from harness.projects.exporting import packed
from harness.projects.origin import files_under
from tests.commands import crashmatrix, edit

CASE = "cases/remainder-overflow/case.yaml"


def docker(*arguments):
    return subprocess.run(["docker", *map(str, arguments)], capture_output=True, text=True)


@pytest.fixture(scope="module")
def local_base(docker_client, tmp_path_factory):
    """A Linux with python3 and this machine's certificates, made without any registry."""
    if not shutil.which("docker"):
        pytest.skip("the docker command is not installed")
    fetcher, tag = Fetcher(), f"export-base:{uuid.uuid4().hex}"
    trust = tmp_path_factory.mktemp("trust")
    shutil.copy(settings.certificates(), trust / "cert.pem")
    lock = read_lock(Path(starting.__file__).with_name("starter") / "docker/locks/numpy-1.23.2.json")
    with ExitStack() as holds:
        python = conda.installed(fetcher, lock.conda, holds) / "root"
        layers = [
            Layer(base.base_root(fetcher, "2.28", holds)),
            Layer(python, "usr/local"),
            Layer(trust, "etc"),
        ]
        changes = ["ENV SSL_CERT_FILE=/etc/cert.pem", "ENV PATH=/usr/local/bin:/usr/bin"]
        docker_client.import_image_from_stream(tar_layers(layers), *tag.split(":"), changes=changes)
    docker_client.inspect_image(tag)  # a build would ask a registry for an image that is not here
    yield tag
    docker("rmi", tag)


@pytest.fixture
def build(local_base):
    tag = f"export-test:{uuid.uuid4().hex}"

    def run(folder, *options):
        arguments = [f"BASE={local_base}", f"PYPI_INDEX={settings.index_url()}"]
        arguments += [f"CONDA_FORGE={mirror}"] if (mirror := settings.conda_forge_mirror()) else []
        options += tuple(f"--build-arg={argument}" for argument in arguments)
        return docker("build", "--force-rm", "--network=host", *options, "-t", tag, folder), tag

    yield run
    # Removing an image leaves the first stage that it was copied from.
    stages = docker("images", "-q", "--filter=dangling=true", f"--filter=since={local_base}").stdout.split()
    root = docker("images", "-q", local_base).stdout.strip()
    docker("rmi", tag, *(stage for stage in stages if root in docker("history", "-q", stage).stdout))


def test_a_real_crash_reproduces_without_crashmatrix(starter, build):
    odd = 'it\'s $HOME `id` "x"\nRUN false'
    edit(starter / CASE, "run: remainder.py", "run: remainder.py\nbuild: sh -c 'echo made > /build/note'")
    script = starter / "cases/remainder-overflow/remainder.py"
    edit(
        script,
        "import sys",
        "import os, sys\nprint(os.environ['ODD'], open('/build/note').read(), flush=True)",
    )
    options = ["--set-env", f"ODD={odd}", "--engine", "sandbox"]
    assert crashmatrix("run", "--env", "numpy-1.23.2", *options, cwd=starter).returncode == 0
    exported = crashmatrix("export", "remainder-overflow", "numpy-1.23.2", *options, cwd=starter, umask=0o077)
    assert exported.returncode == 0, exported.stderr
    folder = starter / "remainder-overflow-minus-one-numpy-1.23.2"
    assert "3 of 3 fpe (fpe in LONG\\_remainder)" in (folder / "README.md").read_text()
    assert (folder / "case/remainder.py").read_bytes() == script.read_bytes()
    assert sum(map(len, files_under(folder).values())) < 30_000

    built, tag = build(folder)
    assert built.returncode == 0, built.stdout + built.stderr
    ran = docker("run", "--rm", "--network=none", tag)
    assert (ran.returncode, ran.stdout) == (136, f"{odd} made\n\n")
    assert "Attempt 1 ended with status 136, as after SIGFPE." in ran.stderr


def test_the_installer_takes_a_file_only_with_its_hash(starter, tmp_path, monkeypatch):
    crashmatrix("export", "remainder-overflow", "numpy-1.23.2", "--out", tmp_path / "out", cwd=starter)
    (tmp_path / "out/environment/a+b.whl").write_bytes(b"content")
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    fetch = runpy.run_path(tmp_path / "out/environment/install.py")["fetch"]
    pin = {"file": "a+b.whl", "url": "a%2Bb.whl", "sha256": hashlib.sha256(b"content").hexdigest()}
    assert fetch(pin, tmp_path).read_bytes() == b"content"
    with pytest.raises(SystemExit, match="its SHA-256 is not the one in lock"):
        fetch(pin | {"sha256": "0" * 64}, tmp_path)


def test_packed_crates_name_no_user_and_can_be_read_by_any(tmp_path):
    for number in range(12):
        (tmp_path / f"{number}.rs").touch(0o600)
    with tarfile.open(fileobj=io.BytesIO(packed(tmp_path))) as archive:
        assert [(one.uname, one.mode) for one in archive] == [("", 0o755)] + [("", 0o644)] * 12


def test_the_users_mirrors_stay_out_of_the_folder(starter):
    secret = "http://user:secret@127.0.0.1:9"
    variables = dict.fromkeys(("PIP_INDEX_URL", "UV_DEFAULT_INDEX", "CONDA_CHANNEL_ALIAS"), secret)
    (starter / "uv.toml").write_text(f'index-url = "{secret}"')
    arguments = ("export", "remainder-overflow/minus-two", "numpy-1.23.3", "--out", "out")
    assert crashmatrix(*arguments, cwd=starter).returncode == 0
    clean = files_under(starter / "out")
    assert b"no measurement of these very files" in clean["README.md"]
    shutil.rmtree(starter / "out")
    assert crashmatrix(*arguments, cwd=starter, variables=variables).returncode == 0
    assert files_under(starter / "out") == clean
    assert not any(b"127.0.0.1" in content for content in clean.values())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["numpy-1.23.2"], "lacks numpy>1.23.2"),
        (["numpy-*"], "Name one of numpy-1.23.2 and numpy-1.23.3"),
        (["numpy-1.23.3", "--out", "."], "Dockerfile already exists"),
    ],
)
def test_what_cannot_be_exported(starter, arguments, cause):
    edit(starter / CASE, "needs: numpy", "needs: numpy>1.23.2")
    (starter / "Dockerfile").write_text("mine")
    before = files_under(starter)
    refused = crashmatrix("export", "remainder-overflow", *arguments, cwd=starter)
    assert (refused.returncode, cause in refused.stderr) == (2, True), refused.stderr
    assert files_under(starter) == before


def test_a_question_is_measured_and_exported_with_its_files(tmp_path):
    (tmp_path / "data.txt").write_text("8")
    (tmp_path / "read.py").write_text("import ctypes\nctypes.string_at(int(open('data.txt').read()))\n")
    crashmatrix("export", "read.py", "--python=3.12", "--out=out", cwd=tmp_path, status=0)
    files = files_under(tmp_path / "out")
    assert files["case/data.txt"] == b"8" and b"cp -R /case/. ." in files["reproduce.sh"]
    assert b"3 of 3 segfault" in files["README.md"]

    (tmp_path / "skips.py").write_text("raise SystemExit(77)")
    refused = crashmatrix("export", "skips.py", "--python=3.12", "--out=none", cwd=tmp_path, status=3)
    assert "skipped itself" in refused.stderr and not (tmp_path / "none").exists()
