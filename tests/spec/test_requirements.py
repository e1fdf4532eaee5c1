import pytest

from harness.errors import BadInput
from harness.spec.requirements import parse_variable


@pytest.mark.parametrize(
    ("text", "pair"), [("A=8", ("A", "8")), ("A=", ("A", "")), ("a=b= c", ("a", "b= c"))]
)
def test_parse_variable(text, pair):
    assert parse_variable(text) == pair


@pytest.mark.parametrize("text", ["A", "=1", "A B=1", "1=1"])
def test_bad_variables(text):
    with pytest.raises(BadInput, match="OMP_NUM_THREADS"):
        parse_variable(text)
