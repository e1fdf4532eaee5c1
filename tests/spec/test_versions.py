from hypothesis import given, settings
from hypothesis import strategies as st

from harness.spec.versions import natural_key, parse_version, satisfies, unmet

seeded = settings(derandomize=True, deadline=None, max_examples=60)
releases = st.tuples(*[st.integers(0, 12)] * 3)
STAGES = [".dev1", "a1", "b2", "rc1", "rc10", "", "+cpu", ".post3"]


def dotted(release):
    return ".".join(map(str, release))


@seeded
@given(st.lists(st.tuples(releases, st.integers(0, len(STAGES) - 1)), unique=True))
def test_versions_sort_by_number_and_then_by_stage(versions):
    def texts(versions):
        return [dotted(release) + STAGES[stage] for release, stage in versions]

    assert sorted(texts(versions), key=parse_version) == texts(sorted(versions))


@seeded
@given(releases, releases)
def test_names_and_specifiers_agree_with_the_numbers(one, other):
    assert (natural_key(f"torch-{dotted(one)}") < natural_key(f"torch-{dotted(other)}")) == (one < other)
    assert satisfies(dotted(one), f">={dotted(other)}") == (one >= other)
    assert bool(unmet({"torch": f"<{dotted(other)}"}, {"torch": dotted(one)})) == (one >= other)


@seeded
@given(releases, st.sampled_from(["w", "_1", "-alpha.x", ".h5"]))
def test_versions_outside_pep_440_count_as_their_numbers(release, suffix):
    assert parse_version(dotted(release) + suffix).release == release
