import math

from hypothesis import given, settings
from hypothesis import strategies as st

from harness.search.minimizing import smallest


def minimize(count, crashes):
    tried = set()

    def first_crashing(subsets):
        return next((one for one in subsets if tried.add(one) or crashes(set(one))), None)

    return set(smallest([str(number) for number in range(count)], first_crashing)), tried


@settings(derandomize=True, deadline=None)
@given(st.integers(1, 80), st.data())
def test_exactly_the_changes_that_it_takes_are_found(count, data):
    culprits = data.draw(st.sets(st.integers(0, count - 1).map(str), min_size=1, max_size=3))
    found, tried = minimize(count, culprits.issubset)
    assert found == culprits
    assert len(culprits) > 1 or len(tried) <= 2 * math.ceil(math.log2(count))


def test_one_change_is_preferred_to_a_pair():
    assert minimize(4, lambda changes: {"0", "1"} <= changes or "3" in changes)[0] == {"3"}
