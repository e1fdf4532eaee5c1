import json
from itertools import product
from pathlib import Path

from hypothesis import assume, given, settings
from hypothesis import strategies as st

from harness.spec.combinations import Budget
from harness.spec.matrix import read_environments
from harness.spec.nodes import parse_tree

VALUES = ["1.1", "1.10", "0.20", "no", "08", "1e3"]


@st.composite
def templates(draw):
    values = st.lists(st.sampled_from(VALUES), min_size=1, max_size=4, unique=True)
    axes = draw(st.dictionaries(st.sampled_from("abc"), values, min_size=1))
    some = st.fixed_dictionaries({}, optional={name: st.sampled_from(axes[name]) for name in axes})
    whole = st.fixed_dictionaries({name: st.sampled_from(VALUES) for name in axes})
    include = [
        {**entry, "glibc": f"2.{index}"}
        for index, entry in enumerate(draw(st.lists(some | whole, max_size=4)))
    ]
    return axes, draw(st.lists(some.filter(bool), max_size=3)), include


def plainly(axes, exclude, include):
    """The documented rules, with no care for speed."""

    def matches(entry, combination):
        return all(combination[name] == value for name, value in entry.items() if name in axes)

    combinations = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
    kept = [one for one in combinations if not any(matches(entry, one) for entry in exclude)]
    added = []
    for entry in include:
        matched = [one for one in kept if matches(entry, one)]
        for one in matched:
            one.update(entry)
        if not matched:
            added.append(entry)
    return kept + added


@settings(derandomize=True, deadline=None, max_examples=150)
@given(templates())
def test_expansion_follows_the_rules_and_keeps_the_text(template):
    axes, exclude, include = template
    expected = [
        ({axis: one.get(axis) for axis in axes}, one.get("glibc", "2.28")) for one in plainly(*template)
    ]
    distinct = {tuple(values.values()) for values, _ in expected}
    assume(expected and len(distinct) == len(expected) and not any(None in one for one in distinct))
    body = json.dumps({"python": "3", "axes": axes, "exclude": exclude, "include": include})[1:-1]
    name = "-".join(f"{{{axis}}}" for axis in axes)
    variables = json.dumps({axis: f"{{{axis}}}" for axis in axes})
    text = f"{{'e{name}': {{variables: {variables}, {body.replace(chr(34), '')}}}}}"

    environments = read_environments(parse_tree(text, "matrix.yaml"), Path(), Budget())

    assert [(one.variables, one.glibc) for one in environments] == expected
    assert [one.name for one in environments] == ["e" + name.format(**values) for values, _ in expected]
