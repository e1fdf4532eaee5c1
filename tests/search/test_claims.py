"""Bisections of simulated lines with known truth. No claim may be false more often than it states."""

import random
from collections import Counter
from datetime import date, timedelta
from types import SimpleNamespace
from typing import NamedTuple

import pytest
from msgspec.structs import replace
from packaging.specifiers import SpecifierSet

from harness.progress import Progress
from harness.running.runner import Conditions
from harness.search.answers import answer_of
from harness.search.axes import Point
from harness.search.bisection import Bisection
from harness.search.reproducers import Reproducer
from harness.search.strategy import Survey
from harness.search.trials import TrialRunner
from harness.spec.model import Environment, Variant
from harness.spec.outcomes import Outcome
from harness.verdicts.confidence import MISS_CHANCE, wants_another
from harness.verdicts.observations import Attempt, Death, Frame, PythonFrame, Stack
from harness.verdicts.outcomes import outcome_of, summed_up
from harness.verdicts.ranges import excluding, suspected
from harness.verdicts.results import Cell

LINES = 150
SOURCE = b"import p\np.load()\np.go()\n"
STACK = Stack(
    pid=2, first=True, frames=(Frame("go", "p.so"),), python=(PythonFrame("<module>", "/case/r.py", 3),)
)


def raising(line, exception):
    stderr = (
        f'Traceback (most recent call last):\n  File "/case/r.py", line {line}, in <module>\n{exception}\n'
    )
    return {"exit_status": 1, "stderr": stderr}


ENDINGS = {
    "passes": {"exit_status": 0},
    "refuses": raising(3, "ValueError: too large"),
    "renamed": raising(3, "AttributeError: module 'p' has no attribute 'go'"),
    "stops early": raising(2, "ValueError: no such format"),
    "skips": {"exit_status": 77},
}
SILENT = ("renamed", "stops early", "skips", "uninstallable")


class Truth(NamedTuple):
    rate: float  # at which the call crashes, if it is made
    ending: str


def simulated_line(chance):
    """Series of releases with one to three faults, each fixed on one day in every living series."""
    shape = [chance.randint(1, 6) for _ in range(chance.randint(2, 7))]
    days = {f"1.{a}.{b}": 100 * a + 45 * b for a, count in enumerate(shape) for b in range(count)}
    rates = dict.fromkeys(days, 0)
    for _ in range(chance.randint(1, 3)):
        begins, lasts, rate = chance.randint(0, 500), chance.randint(40, 250), chance.choice([1, 1, 0.5, 0.2])
        rates |= {version: rate for version, day in days.items() if begins <= day < begins + lasts}
        if chance.random() < 0.4:  # a fix that only makes it rarer
            rates |= {v: 0.1 for v, day in days.items() if begins + lasts <= day < begins + lasts + 90}
    usual = chance.choice(["passes", "passes", "refuses"])
    points = [Point(v, v[:3], date(2020, 1, 1) + timedelta(day)) for v, day in days.items()]
    return points, [Truth(rates[v], chance.choice(SILENT) if chance.random() < 0.15 else usual) for v in days]


class Simulation:
    """Stands for the axis and for the runner: attempts are drawn from the truth instead of being run."""

    name, conditions = "p", Conditions()
    cores, fetcher = SimpleNamespace(count=1), SimpleNamespace(progress=Progress())

    def __init__(self, seed):
        self.points, self.truth = simulated_line(random.Random(seed))
        self._chances = [random.Random(f"{seed} {index}") for index in range(len(self.truth))]
        self._seconds = [0.02, 0.1, 1][seed % 3]

    def environments(self, index):
        return [Environment(name=str(index))]

    def like(self, index, model):
        return []

    on_other_pythons = like

    def prepared(self, environment):
        return SimpleNamespace(release=lambda: None, known_lock=None)

    def measure(self, case, variant, environment, one_hang):
        place = {"case": case.name, "variant": variant.name, "environment": environment.name}
        cell = Cell(**place, packages={}, outcome=Outcome.UNAVAILABLE)
        ending = self.truth[int(environment.name)].ending
        if ending == "uninstallable":
            return cell
        is_first_round = lambda cell: wants_another(cell.counts) and len(cell.attempts) < 10  # noqa: E731
        return self.repeat(cell, case, variant, environment, lambda cell: is_first_round(cell) or None)

    def repeat(self, cell, case, variant, environment, choose):
        truth, chance = self.truth[int(environment.name)], self._chances[int(environment.name)]
        while (traced := choose(cell)) is not None:
            crashes = truth.ending not in SILENT and chance.random() < truth.rate
            ending = {"deaths": (Death(signal="SIGSEGV", stack=STACK),)} if crashes else ENDINGS[truth.ending]
            attempt = Attempt(seconds=self._seconds, traced=traced, **ending)
            counts = Counter(cell.counts) + Counter([outcome_of(attempt)])
            cell = replace(cell, attempts=(*cell.attempts, attempt), counts=counts)
        return summed_up(cell)


def first_answer(seed):
    line, variant = Simulation(seed), Variant(name="default", command=())
    trials = TrialRunner(
        line, Reproducer(name="r", file="r.py", files={"r.py": SOURCE}, variant=variant), ["p"]
    )
    findings = Bisection(trials, line, Survey(line.points), variant).search()
    versions = [point.label for point in line.points]
    feared = {versions[index] for index in suspected(findings.verdicts, len(versions))}
    answer = answer_of(line, findings, specifier=excluding(versions, feared, open_ends=True))
    return answer, dict(zip(versions, line.truth, strict=True))


@pytest.fixture(scope="module")
def answers():
    return [first_answer(seed) for seed in range(LINES)]


def good_edges(answer):
    for one in answer.ranges:
        yield from (pair for pair in ((one.last_good, one.before), (one.first_fixed, one.after)) if pair[0])


def test_a_release_that_was_run_is_bad_only_if_it_crashes_and_good_only_if_it_made_the_call(answers):
    for answer, truth in answers:
        for release in (one for one in answer.releases if one.run):
            assert release.verdict != "bad" or truth[release.version].rate
            assert release.verdict != "good" or truth[release.version].ending not in SILENT


def test_a_good_edge_crashes_at_the_rate_that_it_rules_out_no_more_often_than_stated(answers):
    edges = [(truth[version].rate, edge) for answer, truth in answers for version, edge in good_edges(answer)]
    wrong = [rate for rate, edge in edges if rate >= edge.rules_out]
    assert len(edges) > LINES
    assert len(wrong) <= MISS_CHANCE * len(edges)
    assert 1 not in wrong


def test_every_release_inside_an_edge_is_named_as_unknown(answers):
    for answer, truth in answers:
        versions = list(truth)
        for one in answer.ranges:
            for low, high, edge in (
                (one.last_good, one.first_bad, one.before),
                (one.last_bad, one.first_fixed, one.after),
            ):
                if low and high:
                    assert edge.unknown == tuple(versions[versions.index(low) + 1 : versions.index(high)])


def test_what_was_not_run_is_counted_and_never_crashed_is_said_only_after_all_were(answers):
    for answer, truth in answers:
        assert answer.not_run == sum(not one.run for one in answer.releases)
        if answer.conclusive and not answer.ranges:
            assert answer.not_run == 0
            assert not any(one.rate == 1 and one.ending not in SILENT for one in truth.values())


def test_advice_admits_nothing_seen_to_be_bad_or_inside_an_edge_and_few_passes_are_luck(answers):
    lucky = passes = 0
    for answer, truth in (pair for pair in answers if any(good_edges(pair[0]))):
        admitted = SpecifierSet(answer.specifier)
        blurred = {version for one in answer.ranges for version in (*one.before.unknown, *one.after.unknown)}
        assert not any(one.version in admitted for one in answer.releases if one.verdict == "bad")
        assert not any(version in admitted for version in blurred)
        ran = [truth[one.version].rate for one in answer.releases if one.run and one.verdict == "good"]
        lucky, passes = lucky + sum(map(bool, ran)), passes + len(ran)
    assert lucky <= MISS_CHANCE * passes
