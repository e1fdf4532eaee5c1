from functools import partial

import pytest

from tests import commands


@pytest.fixture(scope="session")
def crashmatrix():
    """The command, which must succeed unless another status is given."""
    return partial(commands.crashmatrix, status=0)
