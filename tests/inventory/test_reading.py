import io
import re
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.errors import BadInput
from harness.inventory import read_version_list, reading
from harness.inventory.merging import merge
from harness.inventory.model import Include
from harness.inventory.scanning import scan

SAMPLES = Path(__file__).with_name("samples")
FROM_PIP = {"numpy": "1.22.4", "pip": "25.2", "pyyaml": "6.0.2", "setuptools": "80.9.0", "wheel": "0.45.1"}
PYTHON = {"python": "3.9.23"}
SIX = {"six": "1.16.0"}
SAMPLE_PINS = {
    "conda-lock.yml": {"numpy": "1.22.4"} | SIX,
    "pixi-lock.yml": {"numpy": "1.22.4"} | SIX | PYTHON,
    "micromamba-canonical.txt": FROM_PIP | SIX | PYTHON,
    "micromamba-env.yml": FROM_PIP | SIX | PYTHON,
    "micromamba-explicit.txt": FROM_PIP | PYTHON,
    "micromamba-export.txt": FROM_PIP | SIX | PYTHON,
    "micromamba-list.json": {"numpy": "1.22.4"} | SIX | PYTHON,
    "micromamba-list.txt": FROM_PIP | SIX | PYTHON,
    "pep751-lock.toml": SIX,
    "pip-freeze-in-conda.txt": SIX,
    "pip-list.json": FROM_PIP | SIX,
    "pip-list.txt": FROM_PIP | SIX,
    "poetry-lock.toml": SIX,
    "report.md": {"mkl-fft": "1.3.0", "numpy": "1.20.1", "python": "3.8.8", "torch": "1.8.0"},
    "uv-export.txt": SIX,
    "uv-lock.toml": SIX | {"colorama": "0.4.6"},
}
RESAVED = {
    "as is": lambda text: text,
    "marked": lambda text: re.sub(r"(?m)^version: (\d)$", r"---\nversion: '\1'  # of the format", text),
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "quoted": lambda text: "".join(f"> {line}\n" for line in text.splitlines()),
    "no-break spaces": lambda text: text.replace(" ", "\xa0"),
    "fenced twice": lambda text: (
        f"It crashes here.\n```text\n{text}\n```\nOnce more:\n```\n{text}\n```\nThanks\n"
    ),
}


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        path = tmp_path / "pasted"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_version_list(path, **options)

    return read


@pytest.mark.parametrize("resave", RESAVED.values(), ids=RESAVED)
@pytest.mark.parametrize("name", SAMPLE_PINS)
def test_real_output_gives_the_same_pins_however_it_is_saved(read, name, resave):
    listed = read(resave((SAMPLES / name).read_text(encoding="utf-8")))
    assert listed.pins == SAMPLE_PINS[name]
    assert set(listed.unpinned) <= {"iniconfig", "python"}


@pytest.mark.parametrize("name", [name for name in SAMPLE_PINS if name.startswith("micromamba")])
def test_conda_libraries_are_kept_apart(name):
    listed = read_version_list(SAMPLES / name)
    assert listed.conda_only["libgcc"] == "16.2.0"
    assert "numpy" in listed.from_conda
    assert "six" not in listed.from_conda
    assert listed.unusable == ()


@pytest.mark.parametrize("name", ["pep751-lock.toml", "poetry-lock.toml", "uv-export.txt", "uv-lock.toml"])
def test_a_lock_with_two_versions_pins_neither(name):
    assert read_version_list(SAMPLES / name).alternatives == {"iniconfig": ("1.1.1", "2.0.0")}


@pytest.mark.parametrize(
    "text",
    [
        "torch==1.8.0",
        "  Torch == 1.8.0+cpu   # the one that crashes",
        "PyTorch===1.8.0",
        "torch[extra]==1.8.0 ; python_version >= '3.6'",
        "torch==1.8.0 --hash=sha256:00 \\\n  --hash=sha256:11",
        "torch==1.8.0 \\\n  --hash=sha256:00 \\\n  --hash=sha256:11\n",
        "torch==\\\n1.8.0",
        "# ends in a backslash \\\ntorch==1.8.0",
        "--index-url https://index.example/simple\n-f wheels\ntorch==1.8.0",
        "torch==1.8.0+cpu -f https://files.example/torch_stable.html",
        "torch==1.8.0 --extra-index-url https://files.example/cpu --no-deps",
        '[project]\nname = "x"\n[project.optional-dependencies]\nml = ["torch==1.8.0"]',
        '[dependency-groups]\ndev = ["torch==1.8.0", {include-group = "test"}]\ntest = []',
        '[project]\n[tool.uv]\ndev-dependencies = ["torch==1.8.0"]\nconstraint-dependencies = ["six==1.0"]',
        '[tool.poetry.group.ml.dependencies]\ntorch = {version = "1.8.0", optional = true}',
        'channels = []\n[dependencies]\npytorch = "==1.8.0"\n[target.win-64.dependencies]\nsix = "==1.0"',
        "torch>=1.7\ntorch==1.8.0",
        "torch @ https://files.example/torch-1.8.0%2Bcpu-cp38-cp38-linux_x86_64.whl#sha256=00",
        "./wheels/torch-1.8.0-cp38-cp38-linux_x86_64.whl",
        "torch 1.8.0",
        "torch\t1.8.0",
        "torch (1.8.0)",
        "torch=1.8.0",
        "pytorch=1.8.0=py3.8_cpu_0",
        "pytorch   1.8.0   py3.8_cuda11.1_cudnn8.0.5_0    pytorch",
        "# Name  Version  Build  Channel\npytorch-cpu  1.8.0  cpu_py38h0_0  conda-forge",
        "Package Version Latest Type\n------- ------- ------ -----\ntorch 1.8.0 2.0.0 wheel",
        "| Package | Version |\n|---|---|\n| torch | 1.8.0 |",
        "- `torch==1.8.0`",
        "- **PyTorch version**: 1.8.0",
        "- PyTorch Version (e.g., 1.0): 1.8.0",
        "- PyTorch version (GPU?): 1.8.0+cu102 (True)",
        "PyTorch version: 1.8\n[pip3] torch==1.8.0",
        "[pip] torch (1.8.0)\n[conda] Could not collect",
        '$ pip list --format json\n[{"name": " torch ", "version": "1.8.0"}]',
        "Package Version Location Installer\ntorch 1.8.0 /opt/lib/python3.8/site-packages pip",
        "Name: torch\nVersion: 1.8.0\nSummary: Tensors\nRequires: numpy",
        "dependencies: ['pytorch::pytorch==1.8.0']",
        "dependencies:\n- pytorch 1.8.0 cpu_py38*",
        "dependencies:\n- pip:\n- torch==1.8.0",
        '{"_meta": {}, "default": {"torch": {"version": "==1.8.0"}}}',
        '[project]\ndependencies = ["torch==1.8.0"]',
        '[{"name": "torch", "version": "1.8.0"}]\n\n[notice] A new release of pip: 23.2.1 -> 25.2',
    ],
)
def test_notations_of_one_pin(read, text):
    listed = read(text)
    assert (listed.pins, listed.unpinned, listed.unusable) == ({"torch": "1.8.0"}, {}, ())


def test_conda_prefixes_are_not_pins(read):
    listed = read(
        "name: demo\nchannels:\n  - conda-forge\n  - pytorch\ndependencies:\n  - python=3.8\n  - numpy=1.20\n"
        "  - scipy>=1.5,<1.7\n  - pandas 1.4.*\n  - pillow==9.0\n  - cudatoolkit=11.1\n  - pytorch\n"
        "  - pip:\n      - --no-binary six\n      - six==1.16\n  - h5py=2.9.0\n"
    )
    assert listed.pins == {"python": "3.8", "pillow": "9.0", "six": "1.16", "h5py": "2.9.0"}
    assert listed.unpinned == {"numpy": "==1.20.*", "pandas": "==1.4.*", "scipy": "<1.7,>=1.5", "torch": ""}
    assert listed.conda_only == {"cudatoolkit": "11.1"}


def test_libraries_own_version_reports(read):
    pandas = read(
        "It crashes.\n\nINSTALLED VERSIONS\n------------------\ncommit           : 06d230151e6f\n"
        "python           : 3.9.10.final.0\npython-bits      : 64\nOS-release       : 5.13.0-28-generic\n"
        "byteorder        : little\n\npandas           : 1.4.1\npytz             : 2021.3\n"
        "dateutil         : 2.8.2\nCython           : None\n"
    )
    assert pandas.pins == {
        "python": "3.9.10",
        "pandas": "1.4.1",
        "pytz": "2021.3",
        "python-dateutil": "2.8.2",
    }
    assert pandas.unusable == ()
    lightning = read(
        "* CUDA:\n\t- available:   True\n\t- version:     11.3\n* Packages:\n\t- pyTorch_debug:     False\n"
        "\t- pyTorch_version:   1.10.1\n\t- pytorch-lightning: 1.5.9\n* System:\n\t- python:   3.9.7\n"
    )
    assert lightning.pins == {"torch": "1.10.1", "pytorch-lightning": "1.5.9", "python": "3.9.7"}


def test_a_report_lists_the_lines_that_it_overrules_or_only_mentions():
    listed = read_version_list(SAMPLES / "report.md")
    assert [entry.line for entry in listed.unusable] == [3, 49]
    assert "1.20.1 is the one in use" in listed.unusable[1].why
    assert listed.conda_only == {"blas": "1.0", "mkl": "2020.2"}


def test_collect_env_joined_into_one_line(read):
    assert read("Versions: [pip3] numpy==1.20.1 [pip3] torch==1.8.0 [conda] Could not collect").pins == {
        "numpy": "1.20.1",
        "torch": "1.8.0",
    }


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# torch==1.8.0",
        "torch\nnumpy",
        "It did not crash with torch==1.7.1 before.",
        "torch 1.7.1 works",
        "PyTorch version: 1.7.1 and 1.8.0",
        "Ubuntu 20.04.1\nCUDA 11.2.2",
        "import torch\nlr = 0.01\nfor x in y:\n    pass",
        '[[package]]\nname = "torch"\nversion = "1.8',
        '[{"name": "torch", "vers',
        '[{"name": "--index-url=x", "version": "1.0"}]',
        "a=1" + ",>>" * 100 + "=,=",
        '{"schema": 1, "cells": []}',
        "[[package]]\nname = 3",
        "  constrains:\n  - torch ==1.8.0",
        (SAMPLES / "pixi-lock.yml").read_text().replace("  ", "\t"),
        "dependencies:\n  - torch==1.8.0\n - 'numpy",
        b"\x89PNG\x00\xff",
    ],
)
def test_no_versions_is_an_error(read, text):
    with pytest.raises(BadInput, match="Found no package versions"):
        read(text)


def test_a_quoted_piece_of_toml_does_not_hide_the_list(read):
    listed = read("My settings start with\n[project]\nand so on.\n[pip3] torch==1.8.0")
    assert listed.pins == {"torch": "1.8.0"}


def test_an_editable_install_is_no_release(read):
    listed = read("Package Version Editable project location\nsix 1.16.0\ntorch 1.8.0 /src/pytorch")
    assert (listed.pins, listed.elsewhere) == (SIX, ("torch",))


def test_encodings(read):
    assert read("# caf\xe9\ntorch==1.8.0".encode("latin-1")).pins == {"torch": "1.8.0"}
    with pytest.raises(BadInput, match="Save it as UTF-8"):
        read("torch==1.8.0".encode("utf-16"))


def test_markers_choose_by_platform_and_python(read):
    text = "torch==1.8.0; python_version<'3.9'\ntorch==2.0.0; python_version>='3.9'\n"
    text += "pywin32==300; os_name=='nt'\n"
    assert read(text).alternatives == {"torch": ("1.8.0", "2.0.0")}
    assert read(text + "python==3.8.5").pins == {"python": "3.8.5", "torch": "1.8.0"}
    assert read("a<2; python_version<'3.9'\na>=2; python_version>='3.9'\nb==1.0").unpinned == {"a": ""}


def test_unusable_lines_are_listed_without_secrets(read):
    listed = read(
        "six==1.16.0\ntorch=>1.8\n-e git+https://me:s3cret@git.example/x.git#egg=spot\n-e .\n"
        "numpy==1.20.1\nnumpy==1.21.0\nbad\x1b[2J==1.0\npandas\n"
    )
    assert [entry.line for entry in listed.unusable] == [2, 3, 4, 5, 6, 7]
    assert (listed.pins, listed.elsewhere) == (SIX, ("spot",))
    assert listed.unpinned == {"numpy": ">=1.20.1,<=1.21.0", "pandas": ""}
    assert not any("s3cret" in entry.text or "\x1b" in entry.text for entry in listed.unusable)


def test_includes(read, tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/base.txt").write_text("torch\n-r ../pasted\n-c limits.txt\nsix=>1\n")
    (tmp_path / "sub/limits.txt").write_text("torch==1.8.0\nnumpy==1.20.1\n")
    listed = read("-r sub/base.txt\n")
    assert listed.pins == {"torch": "1.8.0"}
    assert [(entry.file, entry.line) for entry in listed.unusable] == [(f"{tmp_path}/sub/base.txt", 4)]
    dynamic = '[project]\n[tool.setuptools.dynamic]\ndependencies = {file = ["sub/limits.txt"]}'
    assert read(dynamic).pins == {"torch": "1.8.0", "numpy": "1.20.1"}


@pytest.mark.parametrize("line", ["-r gone.txt", "--constraint=gone", "-r https://me:pw@files.example/r.txt"])
def test_a_list_is_never_read_without_what_it_includes(read, line):
    with pytest.raises(BadInput, match="included list: line 2") as refusal:
        read(f"six==1.16.0\n{line}\n")
    assert "pw" not in str(refusal.value)
    assert read(f"Mine is:\n```\nsix==1.16.0\n{line}\n```").unusable[0].line == 4


def test_poetrys_ranges(read):
    listed = read(
        '[tool.poetry.dependencies]\npython = "~3.8"\na = "^1.2"\nb = "^0.2.3"\nc = "*"\nd = "1.2.*"'
    )
    ranges = {"python": "==3.8.*,>=3.8", "a": "==1.*,>=1.2", "b": "==0.2.*,>=0.2.3", "c": "", "d": "==1.2.*"}
    assert listed.unpinned == ranges


def test_groups_are_alternatives(read):
    listed = read('[dependency-groups]\nold = ["a==1.0", "b<2"]\nnew = ["a==2.0", "b>=2"]')
    assert (listed.by_group, listed.unpinned["b"], listed.unusable) == ({"a"}, "", ())


def test_native_libraries_and_tools_in_a_report_are_no_pins(read):
    listed = read(
        "INSTALLED VERSIONS\n------------------\npython: 3.11.0 | packaged by conda-forge | (main, Jan 14)\n"
        "libhdf5: 1.12.2\nGEOS: 3.11.2\n\nxarray: 2023.2.0\nlibrosa: 0.9.2\nconda: 23.5.0\n"
    )
    assert listed.pins == {"python": "3.11.0", "xarray": "2023.2.0", "librosa": "0.9.2"}
    assert (listed.unpinned, listed.unusable) == ({}, ())


@pytest.mark.parametrize(
    ("text", "free"),
    [
        (
            "Output of python -VV:\nPython 3.13.1 free-threading build | packaged by conda-forge | (main)",
            True,
        ),
        ("3.13.1 experimental free-threading build (main, Dec  3 2024) [GCC 13.3.0]", True),
        ("Python version: 3.13.1t", True),
        ("python   3.13.1   h9a34b6e_5_cp313t   conda-forge", True),
        ("dependencies:\n- python=3.13.1\n- python-freethreading", True),
        ('[{"name": "python", "version": "3.13.1", "build_string": "h9a34b6e_5_cp313t"}]', True),
        ("python   3.13.1   ha99a958_105_cp313   conda-forge", False),
        ("Python 3.13.1 (main, Dec  3 2024) [GCC 13.3.0]\nI did not try the free-threading build.", False),
    ],
)
def test_a_free_threaded_python_is_told(read, text, free):
    listed = read(text)
    assert (listed.pins, listed.free_threaded) == ({"python": "3.13.1"}, free)


def test_crates_are_never_python_packages(read):
    lock = (
        '[[package]]\nname = "app"\nversion = "0.1.0"\n\n[[package]]\nname = "autograd"\nversion = "1.0.2"\n'
    )
    lock += 'source = "registry+https://crates.example/index"\nchecksum = "00"\n'
    listed = read(lock, allow_crates=True)
    assert (listed.pins, listed.crates) == ({}, {"autograd": ("1.0.2",)})
    with pytest.raises(BadInput, match="Rust crates"):
        read(lock)


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"six==1.16.0")))
    assert read_version_list(Path("-")).pins == SIX


def test_unreadable_files(read, tmp_path):
    for path in (tmp_path, tmp_path / "gone"):
        with pytest.raises(BadInput, match="Cannot read"):
            read_version_list(path)
    with pytest.raises(BadInput, match="larger than"):
        read(b"#" * ((reading.LARGEST_MIB << 20) + 1))


PIECES = [
    "torch",
    "python",
    "1.8",
    ".0",
    "==",
    "=",
    " ",
    "\n",
    "- ",
    ":",
    "[",
    "]",
    "{",
    '"',
    "\\",
    ";",
    "@",
    "*",
]
PIECES += [
    "dependencies:",
    "pip:",
    "[[package]]",
    "[project]",
    "[conda]",
    "```",
    "name = ",
    "+",
    ">",
    ",",
    "-r ",
]


@settings(derandomize=True, max_examples=500, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_any_text_gives_a_consistent_list(text):
    listed = merge("", [item for item in scan(text) if not isinstance(item, Include)])
    assert not listed.pins.keys() & listed.unpinned.keys()
    assert all("+" not in version for version in listed.pins.values())
