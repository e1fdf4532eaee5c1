from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from harness.errors import BadInput
from harness.spec.model import Case, Environment, Project, Variant
from harness.spec.plan import parse_shard, select


def case(name, *variants, script=b""):
    return Case(
        name=name,
        files={"r.py": script},
        variants=tuple(Variant(name=one, command=(one,)) for one in variants),
    )


PROJECT = Project(
    root=Path(),
    environments=(
        Environment(name="torch-1.8", python="3.8"),
        Environment(name="torch-1.9", python="3.8", extended=True),
        Environment(name="rust", conda=("rust",)),
    ),
    cases=(case("conv", "two", "eight"), case("plot", "two")),
)


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ({}, ["torch-1.8", "rust"]),
        ({"extended": True}, ["torch-1.8", "torch-1.9", "rust"]),
        ({"environments": ["torch-1.9"]}, ["torch-1.9"]),
        ({"environments": ["rust", "torch-*", "rust"]}, ["torch-1.8", "torch-1.9", "rust"]),
    ],
)
def test_choosing_environments(options, names):
    assert [one.name for one in select(PROJECT, **options).environments] == names


@pytest.mark.parametrize(
    ("cases", "names"),
    [
        (["conv"], ["conv/two", "conv/eight"]),
        (["conv/"], ["conv/two", "conv/eight"]),
        (["plot", "conv/eight"], ["conv/eight", "plot/two"]),
        (["*/two"], ["conv/two", "plot/two"]),
    ],
)
def test_choosing_variants(cases, names):
    plan = select(PROJECT, cases=cases)
    assert [f"{one.name}/{variant.name}" for one in plan.cases for variant in one.variants] == names
    assert plan.cells_per_environment == len(names)


@pytest.mark.parametrize(
    ("options", "hint"),
    [
        ({"cases": ["covn"]}, "'conv'"),
        ({"cases": ["conv/eihgt"]}, "'conv/eight'"),
        ({"environments": ["rust", "Rust"]}, "'rust'"),
        ({"environments": ["z*"]}, "torch-1.8, torch-1.9, rust"),
    ],
)
def test_unknown_names(options, hint):
    with pytest.raises(BadInput) as caught:
        select(PROJECT, **options)
    assert hint in caught.value.hint


def test_a_plan_without_cells_is_refused():
    with pytest.raises(BadInput, match="no cases"):
        select(replace(PROJECT, cases=()))
    with pytest.raises(BadInput, match="--all"):
        select(replace(PROJECT, environments=PROJECT.environments[1:2]))


def test_the_digest_follows_what_is_measured_and_not_prose_or_order():
    def digest(**changes):
        return select(replace(PROJECT, **changes)).digest

    torch, _, rust = PROJECT.environments
    conv, plot = PROJECT.cases
    assert digest() == digest(environments=(rust, torch), cases=(plot, replace(conv, title="new")))
    different = [
        digest(),
        digest(cases=(conv,)),
        digest(cases=(conv, case("plot", "two", script=b"1"))),
        digest(environments=(replace(torch, python="3.9"), rust)),
        digest(environments=(replace(torch, variables={"A": "1"}), rust)),
    ]
    assert len(set(different)) == len(different)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.text("a01.", min_size=1, max_size=4), min_size=1, unique=True), st.integers(1, 12))
def test_shards_split_a_plan_evenly_whatever_its_order(names, count):
    def shards(names):
        plan = select(replace(PROJECT, environments=tuple(Environment(name=name) for name in names)))
        parts = [plan.shard(index, count) for index in range(1, count + 1)]
        assert all((part.digest, part.cases) == (plan.digest, plan.cases) for part in parts)
        return [sorted(one.name for one in part.environments) for part in parts]

    parts = shards(names)
    assert sorted(name for part in parts for name in part) == sorted(names)
    assert max(map(len, parts)) - min(map(len, parts)) <= 1
    assert parts == shards(names[::-1])


def test_parse_shard():
    assert parse_shard("2/4") == (2, 4)


@pytest.mark.parametrize("text", ["0/4", "5/4", "1/0", "2", "-1/2", "a/b", "1/2/3", ""])
def test_bad_shards(text):
    with pytest.raises(BadInput, match="shard"):
        parse_shard(text)
