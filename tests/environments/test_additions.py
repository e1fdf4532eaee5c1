"""What a lock gains when an import lacks a module or a shared library."""

import io
import os
import tarfile
from datetime import UTC, datetime

import pytest

from harness.environments.data.generate import candidates
from harness.environments.import_check import DoesNotImport
from harness.environments.import_names import projects_for
from harness.running.runner import Conditions, Runner
from harness.spec.model import Environment


@pytest.fixture
def lock(runners, mirror, monkeypatch):
    runners("sandbox")  # the supervisor's own packages are not on this index
    monkeypatch.setenv("UV_DEFAULT_INDEX", f"{mirror.url}/simple")
    with Runner(Conditions(engine="sandbox")) as runner:
        day = datetime(2020, 6, 1, tzinfo=UTC)
        yield lambda **fields: runner.prepared(
            Environment(name="added", python="3.12", date=day, floating=True, **fields)
        ).lock()


def asked_for(mirror):
    return {path.split("/")[2] for path in mirror.requests if path.startswith("/simple/")}


def test_all_missing_modules_are_added_from_the_projects_that_hold_them(lock, mirror):
    holders = {"pillow": "PIL/Image.py", "protobuf": "google/protobuf/__init__.py", "pyyaml": "yaml.py"}
    for project, path in holders.items():
        mirror.add_wheel(project, "1.0", files={path: ""})
    mirror.add_wheel("unlisted", "1.0")
    found = lock(imports=("PIL.Image", "google.protobuf", "yaml", "unlisted"))
    assert {package.name for package in found.pypi} == asked_for(mirror) == {*holders, "unlisted"}
    assert "No package provided PIL, so pillow 1.0 was added" in found.notes[0]


@pytest.mark.parametrize("kind", ["wheel", "source archive"])
def test_a_project_that_only_has_the_name_is_not_installed(lock, mirror, kind):
    if kind == "wheel":
        mirror.add_wheel("hollow", "1.0", data=os.urandom(8))  # holds `hollow`, which is not `Hollow`
    else:
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w:gz") as archive:
            archive.addfile(tarfile.TarInfo("hollow-1.0/setup.py"))
        mirror.add_file("hollow", "hollow-1.0.tar.gz", packed.getvalue())
    with pytest.raises(DoesNotImport, match="No module named 'Hollow'") as caught:
        lock(imports=("Hollow",))
    assert "could not be added" not in caught.value.message
    assert sum(path.startswith("/files/") for path in mirror.requests) == 1


def test_neither_the_users_own_module_nor_a_part_of_an_installed_package_is_looked_for(lock, mirror):
    mirror.add_wheel("settings", "1.0")
    mirror.add_wheel("framework", "1.0", source="import settings")
    mirror.add_wheel("old", "1.0")
    with pytest.raises(DoesNotImport):
        lock(pypi=("framework", "old"), imports=("old.later",), own_modules=("settings",))
    assert asked_for(mirror) == {"framework", "old"}


LOADS_LZ4 = """import ctypes, os
ctypes.CDLL("liblz4.so.1")
assert os.listdir(os.environ["LD_LIBRARY_PATH"]) == ["liblz4.so.1"]
"""


def test_a_missing_library_comes_from_conda_forge_and_leaves_python_as_it_was(lock, mirror):
    mirror.add_wheel("compressor", "1.0", source=LOADS_LZ4)
    found = lock(pypi=("compressor",))
    assert found.libraries == ("liblz4.so.1",)
    assert "lz4-c" in found.packages
    assert "liblz4.so.1" in found.notes[0]
    assert found.python == lock().python


def test_a_library_that_a_wheel_brings_is_not_replaced(lock, mirror):
    mirror.add_wheel("bundler", "1.0", source=LOADS_LZ4, files={"bundler/libs/liblz4.so.1": ""})
    with pytest.raises(DoesNotImport, match="cannot open shared object file"):
        lock(pypi=("bundler",))


def test_a_graphical_package_is_imported_without_a_display(lock, mirror):
    mirror.add_wheel("pygame", "1.0", source="import os; assert os.environ['SDL_VIDEODRIVER'] == 'dummy'")
    assert "no display" in lock(pypi=("pygame",)).notes[0]


@pytest.mark.parametrize(
    ("module", "project"),
    [
        ("cv2", "opencv-python"),
        ("sklearn.svm", "scikit-learn"),
        ("Crypto.Cipher", "pycryptodome"),
        ("ruamel.yaml.main", "ruamel-yaml"),
        ("mpl_toolkits.basemap", "basemap"),
        ("mpl_toolkits.mplot3d", "matplotlib"),
        ("dateutil", "python-dateutil"),
        ("numpy.linalg", "numpy"),
    ],
)
def test_the_tables_name_the_usual_project_first(module, project):
    assert projects_for(module)[0] == project


def test_the_table_is_made_from_file_lists_and_from_names():
    files = {
        "imaging": ["Pic/__init__.py", "Pic/inner.py", "tests/__init__.py", "Imaging-1.0.egg-info/PKG-INFO"],
        "part": ["shared/part/__init__.py", "shared.part-1.dist-info/METADATA"],
        "same": ["same.cpython-311-x86_64-linux-gnu.so", "same-2.egg-info"],
    }
    contents = [f"usr/lib/python3/dist-packages/{path}  python/{deb}" for deb in files for path in files[deb]]
    names = ["imaging", "shared-part", "shared-other", "same", "python-same", "python-env", "env"]
    assert candidates({name: rank for rank, name in enumerate(names)}, contents) == {
        "Pic": ["imaging"],
        "env": ["python-env", "env"],
        "shared.other": ["shared-other"],
        "shared.part": ["shared-part"],
    }
