"""Which Python, day and name each release gets, and which releases a SPEC stands for."""

from datetime import date
from itertools import product

import pytest

from harness.environments.releases import Release, Releases
from harness.errors import BadInput
from harness.search.questions import ask, index_of
from harness.search.reproducers import Reproducer
from harness.search.setups import Setup, Setups, environment_name, name_of
from harness.spec.model import Variant
from harness.spec.outcomes import Outcome
from harness.spec.values import name_from
from harness.verdicts.observations import Raised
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
    "pure": [release("pure", "1", date(2018, 1, 1), BORN)],
}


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


@pytest.mark.parametrize(
    ("module", "imports"), [("other", ("other",)), ("mine.part", None), ("tomllib", None)]
)
def test_only_a_third_party_module_is_added_when_a_run_lacks_it(module, imports):
    setups = Setups(ask(RELEASES, REPRODUCER, []), RELEASES, [()])
    raised = Raised("ModuleNotFoundError", f"No module named {module!r}")
    cell = Cell(case="s", variant="v", environment="e", packages={}, outcome=Outcome.ERROR, exception=raised)
    completed = setups.completed(setups.environment((), setups.candidates(())[0]), cell)
    assert (completed and completed.imports) == imports
