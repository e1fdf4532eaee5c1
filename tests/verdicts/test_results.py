import json

import pytest
from msgspec.structs import replace

from harness.errors import BadInput
from harness.verdicts.observations import Attempt, Frame, Hang, Stack
from harness.verdicts.results import encode_results, read_results, write_results
from tests.commands import edit
from tests.reports.samples import ATTEMPTS, STACK, cell, results


def test_equal_stacks_are_written_once_and_come_back(tmp_path):
    stacks = [replace(STACK, frames=(Frame(name),)) for name in ("wait", "spin", "spin", "wait")]
    hang = Attempt(seconds=1, traced=True, hang=Hang(state="busy", stacks=(Stack(pid=1), *stacks)))
    table = results([cell("segfault", attempts=(ATTEMPTS["segfault"], hang, hang))])
    write_results(table, tmp_path)
    text = (tmp_path / "results.json").read_text()
    assert [text.count(f'"function":"{name}"') for name in ("release_buffer", "wait", "spin")] == [1, 1, 1]
    assert read_results(tmp_path) == table

    edit(tmp_path / "results.json", '"frames_from":2', '"frames_from":3')
    with pytest.raises(BadInput, match="has no stack 3"):
        read_results(tmp_path)


def test_a_skipped_cell_has_the_promised_fields_and_no_empty_others():
    (written,) = json.loads(encode_results(results([cell("skipped")])))["cells"]
    promised = ["case", "variant", "environment", "packages", "outcome", "counts", "signature", "frames"]
    assert list(written) == [*promised, "reason"]
