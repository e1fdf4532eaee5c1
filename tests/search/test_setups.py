"""Which Python and which day each release gets."""

from datetime import date
from types import SimpleNamespace

import pytest

from harness.environments.releases import Release
from harness.search.questions import ask
from harness.search.scripts import Script
from harness.search.setups import Setup, Setups
from harness.search.sweeping import points_of

BORN = {6: date(2016, 12, 23), 7: date(2018, 6, 27), 8: date(2019, 10, 14), 9: date(2020, 10, 5)}


def release(name, version, day, minors):
    return Release(name=name, version=version, day=day, pythons=dict.fromkeys(minors, day))


KNOWN = {
    "python": [release("python", f"3.{m}.{patch}", day, [m]) for m, day in BORN.items() for patch in (0, 1)],
    "native": [
        release("native", "1", date(2018, 1, 1), [6]),
        release("native", "2", date(2019, 1, 1), [6, 7]),
        release("native", "3", date(2020, 6, 1), [7, 8]),
        release("native", "4", date(2021, 6, 1), [7, 8, 9]),
    ],
    "pure": [release("pure", "1", date(2018, 1, 1), BORN)],
}


def chosen(*specs, **options):
    releases = SimpleNamespace(of=KNOWN.get, minors=BORN, from_conda=False)
    question = ask(releases, Script(file="s.py", files={}), specs, **options)
    points = points_of(question)
    settings = Setups(question, releases, points)
    return [next(iter(settings.candidates(point)), None) for point in points]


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
    assert [setting and setting.minor for setting in chosen(*specs)] == minors


def test_an_old_pure_package_can_still_be_had_on_a_new_python():
    assert chosen("pure", python="3.9") == [Setup(9, date(2018, 1, 1))]


def test_the_day_moves_to_the_first_on_which_a_companion_exists():
    assert chosen("pure", companions=["native>=3"])[0].day == date(2020, 6, 1)
