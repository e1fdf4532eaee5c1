"""Reading trees, archives and commits, and what follows from their files. Nothing is built."""

import io
import tarfile
from contextlib import ExitStack

import pytest

from harness.environments.building.needs import needs_in_files, needs_in_log, telling_lines
from harness.environments.building.projects import build_system, describe, split_extras, version_in
from harness.environments.building.sources import commit_source, is_source, source_at
from harness.environments.cache.store import Store
from harness.errors import BadInput
from harness.search.commits.history import History
from tests.building.repositories import BAD, PROJECT, Repo, snapshot


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "cache")


@pytest.fixture
def history_of(store):
    with ExitStack() as holds:
        yield lambda path: History(store, path, holds)


def test_a_tree_is_what_git_would_track_without_the_products_of_builds_and_runs(repo):
    stale = [
        "build/lib/old.py",
        "tiny.egg-info/PKG-INFO",
        "tiny/a.abi3.so",
        "out/results.json",
        "out/index.html",
    ]
    repo.write({".gitignore": "secret", "secret": "", "tiny/new.py": "", **BAD, **dict.fromkeys(stale, "")})
    files = source_at(repo.path).files
    assert files.keys() == {*PROJECT, ".gitignore", "tiny/new.py"}
    assert files["tiny/state.py"].content == b"BAD = True"


def test_a_commit_comes_with_its_submodule_or_says_that_it_lacks_it(repo, store, tmp_path):
    inner = Repo(tmp_path / "inner", {"inner.c": "old"})
    repo.git("submodule", "add", inner.path, "vendor/inner")
    commit = repo.commit("Add a submodule", {})
    repo.git("clone", repo.path, tmp_path / "without")
    repo.git("rm", "vendor/inner")
    assert commit_source(store, repo.path, commit).files["vendor/inner/inner.c"].content == b"old"
    assert commit_source(store, tmp_path / "without", commit).absent == ("vendor/inner/",)


def test_what_a_partial_clone_lacks_is_fetched_into_the_cache(repo, store, tmp_path):
    repo.commit("Go wrong", BAD)
    repo.git("config", "uploadpack.allowFilter", "true")
    repo.git("clone", "--filter=blob:none", repo.path.as_uri(), clone := tmp_path / "partial")
    before = snapshot(clone)
    repo.path.rename(tmp_path / "away")
    assert commit_source(store, clone, repo.first).absent == ("tiny/state.py",)
    (tmp_path / "away").rename(repo.path)
    assert commit_source(store, clone, repo.first).files["tiny/state.py"].content == b"BAD = False"
    assert snapshot(clone) == before


def test_a_shallow_clone_is_named_as_the_cause(repo, history_of, tmp_path):
    repo.release("1.1")
    repo.pages(2)
    repo.git("clone", "--depth=1", repo.path.as_uri(), tmp_path / "shallow")
    with pytest.raises(BadInput, match="--unshallow"):
        history_of(tmp_path / "shallow").release("tiny", "1.1")


@pytest.mark.parametrize("tag", ["1.2", "v1.2.0", "release-1.2", "REL_1_2", "tiny-1.2", "tiny/v1.2"])
def test_a_release_is_found_by_its_tag(repo, history_of, tag):
    for other in ("other-1.2", "v1.2rc1", "v1.2.1", "v11.2", "nightly"):
        repo.git("tag", other)
    commit = repo.commit("Release", {})
    repo.git("tag", "-am", "Release", tag)
    assert history_of(repo.path).release("tiny", "1.2") == commit


def test_one_of_several_projects_in_a_repository_is_found_by_its_name(repo, history_of):
    commit = repo.commit("Add bindings", {"python/setup.cfg": "[metadata]\nname = Tiny_Bindings\n"})
    assert history_of(repo.path).project(commit, "tiny-bindings")[0] == repo.path / "python"


def test_a_project_is_described_without_running_it(tmp_path):
    setup = "NAME = 'My_Lib'\n1 / 0\nsetup(name=NAME, python_requires='>=3.8', setup_requires=['cffi'])"
    repo = Repo(
        tmp_path / "checkout", {"setup.py": setup, "src/mylib/__init__.py": "", "tests/__init__.py": ""}
    )
    repo.git("tag", "v2.1")
    facts = describe(repo.path)
    assert (facts.name, facts.version, facts.requires_python) == ("my-lib", "2.1", ">=3.8")
    assert facts.modules == ("mylib",)
    assert set(build_system(source_at(repo.path)).requires) == {"cffi", "setuptools", "wheel"}


@pytest.mark.parametrize(
    ("member", "said"), [("../setup.py", "outside"), ("a/README", "not a Python project")]
)
def test_a_bad_archive_is_refused(tmp_path, member, said):
    with tarfile.open(tmp_path / "a-1.tar.gz", "w:gz") as archive:
        archive.addfile(tarfile.TarInfo(member), io.BytesIO())
    with pytest.raises(BadInput, match=said):
        describe(tmp_path / "a-1.tar.gz")


@pytest.mark.parametrize("text", ["[project", "project = 1", "[build-system]\nrequires = 'setuptools'"])
def test_a_bad_pyproject_is_refused(repo, text):
    repo.write({"pyproject.toml": text})
    with pytest.raises(BadInput, match=r"pyproject\.toml of tiny/ is not valid"):
        describe(repo.path)


def test_a_folders_extras_become_requirements(repo):
    extras = '[project.optional-dependencies]\ntest = ["pytest>=7", "tiny[plot]"]\nplot = ["matplotlib"]'
    repo.write({"pyproject.toml": PROJECT["pyproject.toml"] + extras})
    assert split_extras(f"{repo.path}[test]") == (str(repo.path), ["pytest>=7", "matplotlib"])
    assert split_extras("pandas[test]") == ("pandas[test]", [])
    with pytest.raises(BadInput, match="no extra 'tests'"):
        split_extras(f"{repo.path}[tests]")


def test_only_a_path_is_a_source():
    assert all(map(is_source, [".", "../tiny", "tiny/", "tiny-1.0.tar.gz", "dist/tiny.zip"]))
    assert not any(map(is_source, ["tiny", "tiny>=1", "dist/tiny-1-py3-none-any.whl", "https://a.example/b"]))
    assert version_in("nightly") is None


@pytest.mark.parametrize(
    ("files", "compilers"),
    [
        ({"tests/fixture.c": ""}, set()),
        ({"tiny/fast.pyx": ""}, {"c"}),
        ({"meson.build": "add_languages('fortran')"}, {"c", "fortran"}),
        ({"pyproject.toml": "[build-system]\nrequires = ['maturin']"}, {"c", "rust"}),
    ],
)
def test_the_files_tell_which_compilers_are_needed(repo, files, compilers):
    repo.write(files)
    assert needs_in_files(source_at(repo.path), "tiny").compilers == compilers


@pytest.mark.parametrize(
    ("line", "needed"),
    [
        ("Error: pg_config executable not found.", "libpq"),
        ("a.c:1:10: fatal error: gsl/gsl_math.h: No such file or directory", "gsl"),
        ("ld: cannot find -lsnappy", "snappy"),
        ('meson.build:3:0: ERROR: Dependency "cairo" not found, tried pkgconfig', "cairo"),
        ("  Could NOT find ZLIB (missing: ZLIB_LIBRARY)", "zlib"),
        ("/bin/sh: line 1: make: command not found", "make"),
        ("FileNotFoundError: [Errno 2] No such file or directory: 'swig'", "swig"),
        ("ModuleNotFoundError: No module named 'Cython'", "cython"),
        ("ModuleNotFoundError: No module named 'some_private_module'", None),
    ],
)
def test_an_error_tells_what_is_lacking(line, needed):
    needs = needs_in_log(f"running build\n{line}\n")
    assert needs.conda | needs.pypi == {needed} - {None}


def test_the_telling_lines_are_the_errors():
    log = (
        "gcc -Werror=format a.c\na.c:3:1: error: no\n"
        + "a.c:9:1: warning: unused\n" * 99
        + "error: gcc failed"
    )
    assert telling_lines(log) == ["a.c:3:1: error: no", "error: gcc failed"]
