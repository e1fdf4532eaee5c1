"""Which Python, day and name each release gets, and which releases a SPEC stands for."""

from datetime import date
from itertools import product

import pytest
from msgspec.structs import replace

from harness.environments.fetcher import Fetcher
from harness.environments.releases import Release, Releases
from harness.errors import BadInput
from harness.inventory import read_version_list
from harness.search.axes import ReleaseAxis
from harness.search.imports import first_imports
from harness.search.listings import listing_of
from harness.search.questions import ask, index_of
from harness.search.reproducers import Reproducer
from harness.search.setups import Setup, Setups, environment_name, name_of
from harness.spec.model import BuildOptions, Variant
from harness.spec.outcomes import Outcome
from harness.spec.values import name_from
from harness.verdicts.observations import Attempt, Raised
from harness.verdicts.results import Cell
from tests.faults.packages import wheel

BORN = {6: date(2016, 12, 23), 7: date(2018, 6, 27), 8: date(2019, 10, 14), 9: date(2020, 10, 5)}
REPRODUCER = Reproducer(
    name="s", file="s.py", files={}, variant=Variant(name="v", command=()), local_modules=frozenset({"mine"})
)


def release(name, version, day, minors):
    return Release(name=name, version=version, day=day, pythons={f"3.{minor}": day for minor in minors})


KNOWN = {
    "python": [
        release("python", f"3.{m}.{patch}", day, [m]) for m, day in BORN.items() for patch in (0, 1, 3)
    ],
    "native": [
        release("native", "1", date(2018, 1, 1), [6]),
        release("native", "2", date(2019, 1, 1), [6, 7]),
        release("native", "3", date(2020, 6, 1), [7, 8]),
        release("native", "4", date(2021, 6, 1), [7, 8, 9]),
    ],
    "modern": [
        release("modern", "1", date(2021, 1, 1), [9]),
        replace(release("modern", "2", date(2021, 2, 1), [9]), glibcs={"3.9": "2.34"}),
    ],
    "aged": [
        replace(release("aged", "1", date(2017, 1, 1), [6]), is_built=True),
        release("aged", "2", date(2018, 1, 1), BORN),
    ],
    "pure": [release("pure", "1", date(2018, 1, 1), BORN)],
}


KNOWN["python"] += [
    Release(name="python", version=version, day=BORN[9], pythons={"3.9t": BORN[9]}, free_threaded=True)
    for version in ("3.9.1", "3.9.3")
]


class KnownReleases(Releases):
    def _list(self, name):
        return KNOWN[name]


RELEASES = KnownReleases(None)


def chosen(*specs, **options):
    question = ask(RELEASES, REPRODUCER, specs, **options)
    points = list(product(*(line.releases for line in question.axes)))
    setups = Setups(question, RELEASES, points)
    return [next(iter(setups.candidates(point)), None) for point in points]


@pytest.mark.parametrize(
    ("specs", "minors"),
    [
        (["native"], [6, 6, 8, 8]),
        (["native>=2"], [7, 7, 7]),
        (["native>=2", "native<4"], [7, 7]),
        (["pure"], [6]),
        (["python==3.6.0", "python==3.8.0", "native==3"], [None, 8]),
    ],
)
def test_neighbours_share_a_python_for_as_long_as_they_can(specs, minors):
    assert [setup and setup.python for setup in chosen(*specs)] == [
        minor and f"3.{minor}" for minor in minors
    ]


def test_an_old_pure_package_can_still_be_had_on_a_new_python():
    assert chosen("pure", python="3.9") == [Setup("3.9", date(2018, 1, 1))]


def test_the_day_moves_to_the_first_on_which_a_companion_exists():
    assert chosen("pure", companions=["native>=3"])[0].day == date(2020, 6, 1)


def test_texts_that_differ_give_names_that_differ():
    long = "package-1.0-" * 10
    texts = [
        f"{long}a-1",
        f"{long}a-2",
        "x-1.0+cpu",
        "x-1.0-cpu",
        "x-1!0-cpu",
        "x-1-0-cpu",
        "X-1.0-cpu",
        "+",
        "!",
    ]
    names = [environment_name(text) for text in texts]
    assert len({name.lower() for name in names}) == len(texts)
    assert all(name and name == name_from(name) for name in names)
    assert environment_name("torch-1.8.0") == "torch-1.8.0"


def test_two_local_wheels_of_one_version_are_two_points_in_the_order_given(tmp_path):
    name, content = wheel("native", "3")
    paths = [tmp_path / folder / name for folder in ("before", "after")]
    for path in paths:
        path.parent.mkdir()
        path.write_bytes(content)
    question = ask(RELEASES, REPRODUCER, ["native>=2", *map(str, paths)], one_axis=True)
    releases, left_out = question.axes[0].without_gaps(RELEASES)
    names = [name_of((one,)) for one in releases]
    assert names == ["native-2", "native-3-local-1-before", "native-3-local-2-after", "native-4"]
    assert not left_out
    assert index_of(releases, str(paths[1])) == 2
    with pytest.raises(BadInput, match="2 builds"):
        index_of(releases, "3")
    with pytest.raises(BadInput, match="no axis"):
        ask(RELEASES, REPRODUCER, ["pure", *map(str, paths)], one_axis=True)


def test_a_python_that_the_channel_lacks_is_a_release_without_a_build():
    question = ask(RELEASES, REPRODUCER, ["python>=3.7,<3.8,!=3.7.1"])
    releases, left_out = question.axes[0].without_gaps(RELEASES)
    assert [(one.version, one.on_offer) for one in releases[1:3]] == [("3.7.1", True), ("3.7.2", False)]
    assert left_out == {1}
    setups, hole = Setups(question, RELEASES, []), (releases[2],)
    assert not setups.candidates(hole)
    assert "python 3.7.2" in setups.why_not(hole)
    assert "python 3.7.2" in question.notes[0]


@pytest.mark.parametrize(
    ("spec", "is_said"), [("native>=2a1", True), ("native>=2", False), ("native<3a1", False)]
)
def test_pre_releases_that_are_not_on_offer_are_mentioned(spec, is_said):
    assert any("pre-releases" in note for note in ask(RELEASES, REPRODUCER, [spec]).notes) == is_said


def completed(source, message):
    reproducer = replace(REPRODUCER, files={"s.py": source.encode()})
    setups = Setups(ask(RELEASES, reproducer, []), RELEASES, [()])
    cell = Cell(case="s", variant="v", environment="e", packages={}, outcome=Outcome.ERROR)
    cell = replace(
        cell, exception=Raised("ImportError", message), attempts=(Attempt(seconds=1, traced=True),)
    )
    return setups.completed(setups.environment((), setups.candidates(())[0]), cell)


@pytest.mark.parametrize(
    ("module", "imports"),
    [
        ("first", ("first.part", "google.protobuf")),
        ("inner", ("inner",)),
        ("mine.part", None),
        ("tomllib", None),
    ],
)
def test_a_run_that_lacks_a_third_party_module_gets_it_and_the_imports_after_it(module, imports):
    source = "print()\nimport first.part, os, mine\nfrom google import protobuf\nif x: import inner"
    environment = completed(source, f"No module named {module!r}")
    assert (environment and environment.imports) == imports


@pytest.mark.parametrize(
    "message", ["libsndfile.so.1: cannot open shared object file: No such file", "sndfile library not found"]
)
def test_a_run_that_lacks_a_library_gets_it(message):
    assert completed("", message).libraries == ("libsndfile.so.1",)


def test_what_is_taken_from_a_namespace_is_what_must_import():
    files = {"s.py": b"from google.cloud import storage\nfrom numpy import array"}
    reproducer = replace(REPRODUCER, files=files, first_imports=("google.cloud", "numpy"))
    assert first_imports(reproducer) == ["google.cloud.storage", "numpy"]


def test_both_sides_of_an_edge_get_the_glibc_that_one_of_them_needs():
    assert [setup.glibc for setup in chosen("modern")] == ["2.34", "2.34"]
    assert [setup.glibc for setup in chosen("modern==1")] == ["2.28"]
    assert chosen("pure", companions=["modern>=2"])[0].glibc == "2.34"
    assert chosen("pure", companions=["modern"])[0].glibc == "2.28"


@pytest.mark.parametrize(
    ("tag", "library", "glibc"),
    [
        ("manylinux_2_17_x86_64", b"\0GLIBC_2.17\0", None),
        ("manylinux_2_31_x86_64", b"", "2.34"),
        ("linux_x86_64", b"\0GLIBC_2.2.5\0GLIBC_2.38\0", "2.39"),
    ],
)
def test_a_wheel_needs_the_glibc_that_its_name_or_its_libraries_ask_for(tmp_path, tag, library, glibc):
    name, content = wheel("built", "1", tag=f"cp39-cp39-{tag}", files={"built/a.so": library})
    (tmp_path / name).write_bytes(content)
    release = RELEASES.local(tmp_path / name)
    assert (list(release.pythons), release.glibcs.get("3.9")) == (["3.9"], glibc)


def pythons_of(question):
    points = list(product(*(line.releases for line in question.axes)))
    setups = Setups(question, RELEASES, points)
    return [setups.environment(point, setups.candidates(point)[0]).python for point in points]


@pytest.mark.parametrize(
    ("specs", "pythons"),
    [
        (["python>=3.9t"], ["3.9.1t", "3.9.3t"]),
        (["python-freethreading>=3.9.2"], ["3.9.3t"]),
        (["python==3.9.1t", "python==3.9.1"], ["3.9.1", "3.9.1t"]),
        (["python>=3.9.2"], ["3.9.3"]),
    ],
)
def test_free_threaded_builds_are_an_axis_only_where_they_are_named(specs, pythons):
    assert pythons_of(ask(RELEASES, REPRODUCER, specs)) == pythons


def test_a_line_of_pythons_can_be_asked_again_of_the_free_threaded_builds():
    assert pythons_of(ask(RELEASES, REPRODUCER, ["python<3.9.2"]).free_threaded(RELEASES)) == ["3.9.1t"]
    assert ask(RELEASES, REPRODUCER, ["python<3.9"]).free_threaded(RELEASES) is None


def test_a_version_list_keeps_its_free_threaded_python(tmp_path):
    (tmp_path / "list.txt").write_text("Python 3.9.2 free-threading build (main, Aug 31 2026) [GCC 15.3.0]")
    listing = listing_of(RELEASES, read_version_list(tmp_path / "list.txt"))
    assert pythons_of(ask(RELEASES, REPRODUCER, [], listing=listing)) == ["3.9.3t"]
    assert "no Python 3.9.2t" in listing.notes[0]


def test_a_date_alone_chooses_a_python_of_its_time():
    assert chosen(day=date(2019, 6, 1)) == [Setup("3.7", date(2019, 6, 1))]


def test_a_project_folder_is_a_release_and_leaves_the_day_to_the_line_beside_it(tmp_path):
    (tmp_path / "pyproject.toml").write_text(
        '[project]\nname = "Own"\nversion = "2"\nrequires-python = ">=3.8"'
    )
    assert chosen(str(tmp_path), "native>=2") == [
        None,
        Setup("3.8", date(2020, 6, 1)),
        Setup("3.8", date(2021, 6, 1)),
    ]


@pytest.mark.parametrize(("built", "newest"), [((), ["3.7"]), (("compiled",), ["3.6", "3.7", "3.8"])])
def test_only_a_release_with_no_wheel_for_linux_is_built_unasked(mirror, monkeypatch, built, newest):
    monkeypatch.setenv("UV_DEFAULT_INDEX", f"{mirror.url}/simple")
    for version, platform in (("1", "win_amd64"), ("2", "manylinux1_x86_64")):
        mirror.add_wheel("compiled", version, day="2019-01-01", tag=f"cp37-cp37m-{platform}")
        mirror.add_file("compiled", f"compiled-{version}.tar.gz", b"", day="2019-01-01")
    releases = Releases(Fetcher(), build=BuildOptions(packages=built))
    releases.pythons = {f"3.{minor}": day for minor, day in BORN.items()}
    assert [list(one.pythons) for one in releases.of("compiled")] == [["3.6", "3.7", "3.8"], newest]


@pytest.mark.parametrize(("spec", "versions"), [("aged", ["2"]), ("aged>=1", ["1", "2"]), ("aged<2", ["1"])])
def test_an_open_range_starts_at_the_first_wheel_and_says_so(spec, versions):
    question = ask(RELEASES, REPRODUCER, [spec])
    assert [one.version for one in question.axes[0].releases] == versions
    assert bool(question.notes) == ("1" not in versions)


def test_the_newest_python_of_a_release_is_the_first_other_one_to_be_tried():
    question = ask(RELEASES, REPRODUCER, ["native==4"])
    point = question.axes[0].releases
    others = Setups(question, RELEASES, [point]).on_other_pythons(point, Setup("3.8", BORN[9]))
    assert [setups[0].python for setups in others] == ["3.9", "3.7"]


def test_the_first_release_for_each_python_is_a_suspect():
    assert ReleaseAxis(ask(RELEASES, REPRODUCER, ["native>=2"]), RELEASES).first_on_each_python() == {0, 1, 2}
    assert ReleaseAxis(ask(RELEASES, REPRODUCER, ["modern"]), RELEASES).first_on_each_python() == {0}
