"""Choosing commits, against lines whose truth is known."""

import random

import pytest

from harness.search.commits.strategy import Narrowing, weights_of
from harness.verdicts.ranges import Verdict


def search(truth, weights, is_fix=False, width=1, others=()):
    """The gap, and the commits that were tried. `others` have another crash."""
    strategy, verdicts = Narrowing(weights, is_fix, width), {0: truth[0], len(weights): truth[-1]}

    def differ(one, other):
        return (one in others) != (other in others)

    while wanted := strategy(verdicts, differ):
        assert not verdicts.keys() & wanted
        verdicts |= {index: truth[index] for index in wanted}
    return strategy.gap(verdicts, differ), sorted(verdicts)[1:-1]


@pytest.mark.parametrize("seed", range(4))
def test_the_gap_is_the_narrowest_whatever_the_weights_and_the_holes(seed):
    chance = random.Random(seed)
    for _ in range(200):
        length, is_fix = chance.randint(1, 60), chance.random() < 0.5
        culprit = chance.randint(1, length)
        holes = set(chance.sample(range(1, length), min(length - 1, chance.randint(0, 8))))
        truth = [Verdict.BAD if (i >= culprit) != is_fix else Verdict.GOOD for i in range(length + 1)]
        truth = [Verdict.NO_EVIDENCE if i in holes else verdict for i, verdict in enumerate(truth)]
        weights = chance.choices([0, 0, 1, 50], k=length)
        evident = set(range(length + 1)) - holes
        narrowest = max(i for i in evident if i < culprit), min(i for i in evident if i >= culprit)
        assert search(truth, weights, is_fix, chance.randint(1, 2))[0] == narrowest


def test_a_commit_that_touches_the_stacks_file_is_tried_first():
    steps = [[f"src/other{index}.c"] for index in range(256)]
    steps[200] = ["src/loops.c.src"]
    truth = [Verdict.GOOD] * 201 + [Verdict.BAD] * 56
    gap, tried = search(truth, weights_of(steps, ["/work/source/build/loops.c"]))
    assert (gap, tried) == ((200, 201), [200, 201])


def test_another_crash_is_evidence_for_neither_side():
    truth = [Verdict.GOOD, Verdict.BAD, Verdict.BAD, Verdict.GOOD, Verdict.BAD]
    assert search(truth, [1] * 4, others={1, 2})[0] == (3, 4)


def test_a_long_broken_stretch_is_not_built_commit_by_commit():
    truth = [Verdict.GOOD] * 10 + [Verdict.NO_EVIDENCE] * 500 + [Verdict.BAD] * 10
    gap, tried = search(truth, [1] * 519)
    assert gap == (9, 510)
    assert len(tried) < 25
