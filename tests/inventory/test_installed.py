import platform
import sys
import venv

import pytest

from harness.errors import BadInput
from harness.inventory.installed import read_active_environment


def make_environment(prefix, version):
    venv.create(prefix, symlinks=True)
    site = next(prefix.glob("lib/python*/site-packages"))
    (site / f"torch-{version}.dist-info").mkdir()
    (site / f"torch-{version}.dist-info/METADATA").write_text(
        f"Name: Torch\nVersion: {version}+cpu\n\nName: x"
    )
    (site / "torch.py").write_text("raise SystemExit('imported')")
    (site / "old-0.1-py3.egg-info").write_text("Name: old\nVersion: 0.1\n")
    (site / "leftover.dist-info").mkdir()
    return prefix


@pytest.fixture(autouse=True)
def nothing_active(monkeypatch):
    for variable in ("VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH"):
        monkeypatch.delenv(variable, raising=False)


@pytest.mark.parametrize("variable", ["VIRTUAL_ENV", "CONDA_PREFIX", "PATH"])
def test_the_active_environment_is_read(tmp_path, monkeypatch, variable):
    prefix = make_environment(tmp_path / "my env", "1.8.0")
    (prefix / "conda-meta").mkdir()
    (prefix / "conda-meta/libgcc-ng-9.3.0-h0_1.json").touch()
    monkeypatch.setenv(variable, str(prefix / "bin" if variable == "PATH" else prefix))
    listed = read_active_environment()
    assert listed.pins == {"old": "0.1", "python": platform.python_version(), "torch": "1.8.0"}
    assert listed.conda_only == {"libgcc-ng": "9.3.0"}


def test_our_own_tool_environment_is_passed_over(tmp_path, monkeypatch):
    tool, project = (
        make_environment(tmp_path / "tool", "2.0.0"),
        make_environment(tmp_path / "project", "1.8.0"),
    )
    (tool / "uv-receipt.toml").touch()
    monkeypatch.setattr(sys, "prefix", str(tool))
    monkeypatch.setenv("PATH", f"{tool}/bin:{project}/bin")
    assert read_active_environment().pins["torch"] == "1.8.0"


@pytest.mark.parametrize("variable", ["VIRTUAL_ENV", "PATH"])
def test_no_python_is_an_error(tmp_path, monkeypatch, variable):
    monkeypatch.setenv(variable, str(tmp_path))
    with pytest.raises(BadInput, match="Activate an environment"):
        read_active_environment()
