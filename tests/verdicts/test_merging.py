import random

import pytest
from msgspec.structs import replace

from harness.errors import BadInput
from harness.running.tables import results_of
from harness.spec.model import Expectation
from harness.spec.outcomes import Outcome
from harness.verdicts.merging import merge
from harness.verdicts.outcomes import summed_up
from harness.verdicts.results import EnvironmentInfo, Shard, encode_results, read_results, write_results
from tests.commands import crashmatrix
from tests.reports.samples import ATTEMPTS, PROVENANCE, case, cell


def table(seed, environments=None):
    """Cells that are flaky, surprising or without evidence at random, in environments of any order."""
    chance = random.Random(seed)
    names = [f"lib-1.{minor}" for minor in range(environments or chance.randint(1, 9))]
    chance.shuffle(names)
    expect = (Expectation(when={"lib": "==1.1"}, outcomes=(Outcome.SEGFAULT,)),)
    cases = [case(name, roles={"main": "trigger", "detour": "workaround"}) for name in ("b", "a")]
    cases = [replace(one, variants=tuple(replace(v, expect=expect) for v in one.variants)) for one in cases]
    cells = []
    for one, variant, name in ((c, v, name) for c in cases for v in c.variants for name in names):
        kind = chance.choice(["pass", "pass", "pass", "flaky", "segfault", "error", "skipped", "broken"])
        made = cell(kind.replace("flaky", "pass"), name[4:], case=one.name, variant=variant.name)
        if kind == "flaky":
            made = summed_up(replace(made, attempts=(*made.attempts, ATTEMPTS["segfault"])))
        cells.append(made)
    return cells, cases, [EnvironmentInfo(name=name, named=("lib",)) for name in names]


def sharded(seed, count, environments=None):
    cells, cases, infos = table(seed, environments)
    sizes, parts = {one.name: 4 for one in infos}, {}
    for index in range(1, count + 1):
        own = sorted(sizes)[index - 1 :: count]
        part = results_of([one for one in cells if one.environment in own], cases, infos)
        parts[f"s{index}"] = replace(part, shard=Shard(index=index, count=count, plan="p", cells=sizes))
    return parts


@pytest.mark.parametrize("seed", range(40))
def test_merged_shards_equal_a_whole_run_in_any_order(seed):
    chance = random.Random(seed)
    parts = list(sharded(seed, chance.randint(1, 11)).items())
    chance.shuffle(parts)
    assert encode_results(merge(dict(parts))) == encode_results(results_of(*table(seed)))


@pytest.mark.parametrize("seed", range(20))
def test_exactly_the_cells_of_a_lost_shard_are_missing(seed):
    parts = sharded(seed, 3, environments=7)
    lost = parts.pop(random.Random(seed).choice(list(parts)))
    with pytest.raises(BadInput, match=f"There is no shard {lost.shard.index}/3"):
        merge(parts)
    assert sorted(merge(parts, allow_missing=True).missing()) == sorted(one.key for one in lost.cells)


def measured_with(part, **fields):
    return replace(
        part, cells=tuple(replace(c, provenance=replace(PROVENANCE, **fields)) for c in part.cells)
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda a, b: replace(b, shard=replace(b.shard, plan="q")), "planned from different"),
        (lambda a, b: replace(b, shard=replace(b.shard, count=3)), "one of 2 shards, and s2 of 3"),
        (lambda a, b: replace(b, shard=None), "s2 is not a shard"),
        (lambda a, b: a, "s1 and s2 both hold"),
        (lambda a, b: replace(b, cases=(case("b"), b.cases[1])), "the definition of b/main"),
        (lambda a, b: measured_with(b, variables={"A": "1"}), "differ in --set-env"),
        (lambda a, b: measured_with(b, timeout=1), "differ in the time limit"),
    ],
)
def test_mismatched_shards_are_refused(change, cause):
    parts = sharded(0, 2, environments=6)
    parts["s2"] = change(*parts.values())
    with pytest.raises(BadInput, match=cause):
        merge(parts, allow_missing=True)
    assert merge(parts, allow_missing=True, allow_mismatched=True).cells


def test_the_newest_measurement_wins_whatever_the_order():
    old, new = (measured_with(results_of(*table(n, 3)), date=f"2027-01-0{n}") for n in (1, 2))
    earlier = {one.key: one for one in old.cells}
    for parts in ({"a": old, "b": new}, {"a": new, "b": old}):
        for now, merged in zip(new.cells, merge(parts, allow_mismatched=True).cells, strict=True):
            then = earlier[now.key]
            is_kept = then.outcome.is_evidence and now.outcome == "broken"
            assert (merged.outcome, bool(merged.failed_rerun)) == (
                (then if is_kept else now).outcome,
                is_kept,
            )


def test_filtered_runs_of_different_files_are_not_joined():
    parts = sharded(3, 2, environments=4)
    parts = {
        name: measured_with(replace(part, shard=None), variant_hash=name) for name, part in parts.items()
    }
    with pytest.raises(BadInput, match="differ in the files or settings"):
        merge(parts)


def test_filtered_runs_that_do_not_overlap_are_joined():
    parts = {name: replace(part, shard=None) for name, part in sharded(3, 2, environments=4).items()}
    assert sorted(c.key for c in merge(parts).cells) == sorted(c.key for c in table(3, 4)[0])


def test_the_command_passes_over_a_job_that_left_no_results_only_when_told(tmp_path):
    write_results(replace(sharded(0, 2, environments=2)["s1"]), tmp_path / "1")
    (tmp_path / "2").mkdir()
    refused = crashmatrix("merge", "1", "2", "--out", "out", cwd=tmp_path)
    assert (refused.returncode, (tmp_path / "out").exists()) == (2, False)
    merged = crashmatrix("merge", "1", "2", "--out", "out", "--allow-missing", cwd=tmp_path)
    assert (merged.returncode, "4 missing" in merged.stdout) == (3, True)
    assert len(read_results(tmp_path / "out").missing()) == 4
