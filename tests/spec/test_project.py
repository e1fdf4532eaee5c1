import os
import shutil

import pytest

from harness.spec import bounds


def test_litter_is_not_part_of_a_case(folder):
    clean = folder.load()
    for name in ("__pycache__/r.pyc", "repro.py~", ".repro.py.swp", ".DS_Store", "._repro.py", "#repro.py#"):
        folder.write(f"cases/demo/{name}", "x")
    for name in ("demo/target/CACHEDIR.TAG", "demo/target/big", "README.md", "gone/__pycache__/r.pyc"):
        folder.write(f"cases/{name}", "x")
    (folder.root / "cases/demo/.#repro.py").symlink_to("an editor's lock")
    assert folder.load() == clean


def test_files_are_kept_byte_for_byte(folder):
    folder.write("cases/demo/.data/é 1.bin", b"\xef\xbb\xbf\0\r\n")
    assert folder.load().cases[0].files[".data/é 1.bin"] == b"\xef\xbb\xbf\0\r\n"


def test_links_inside_the_project_are_followed(folder):
    folder.write("shared/data.txt", "1")
    (folder.root / "cases/demo/shared").symlink_to("../../shared")
    assert folder.load().cases[0].files["shared/data.txt"] == b"1"


@pytest.mark.parametrize(
    "name", ["matrix.yaml", "cases", "cases/demo", "cases/demo/case.yaml", "cases/demo/repro.py"]
)
def test_links_out_of_the_project_are_refused(folder, tmp_path, name):
    shutil.move(folder.root / name, tmp_path / "outside")
    (folder.root / name).symlink_to(tmp_path / "outside")
    assert folder.refusal().startswith(f"{name} leads out of the project")


def test_a_wheel_cannot_link_out_of_the_project(folder, tmp_path):
    (folder.root / "wheels").symlink_to(tmp_path)
    text = "environments: {a: {python: 3.8, wheels: wheels/a-1-py3-none-any.whl}}"
    assert "leads out of the project" in folder.refusal("matrix.yaml", text)


@pytest.mark.parametrize(
    ("target", "words"), [(".", "links back"), ("gone", "No such file"), ("link", "link")]
)
def test_broken_links(folder, target, words):
    (folder.root / "cases/demo/link").symlink_to(target)
    assert words in folder.refusal()


def test_a_pipe_is_refused_rather_than_read(folder):
    os.mkfifo(folder.root / "cases/demo/pipe")
    assert "not an ordinary file" in folder.refusal()


def test_a_large_case_is_refused(folder):
    os.truncate(folder.write("cases/demo/data", ""), bounds.CASE_BYTES + 1)
    assert "limit of 64 MiB" in folder.refusal()


def test_a_folder_without_case_yaml(folder):
    assert "no file cases/other/case.yaml" in folder.refusal("cases/other/repro.py", "")
    assert "Rename case.yml to case.yaml" in folder.refusal("cases/other/case.yml", "")


@pytest.mark.parametrize(("name", "words"), [("Demo", "two cases"), ("my case", "as in my-case")])
def test_names_of_cases(folder, name, words):
    shutil.copytree(folder.root / "cases/demo", folder.root / "cases" / name)
    assert words in folder.refusal()


def test_no_matrix(folder):
    (folder.root / "matrix.yaml").unlink()
    assert "crashmatrix init" in folder.refusal()
