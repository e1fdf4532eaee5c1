"""Single kinds of edit on small scripts, and whole reductions through the real command."""

import ast
import subprocess
import sys
from itertools import chain
from types import SimpleNamespace

import pytest

from harness.search.reproducers.pytest_runs import COMMAND
from harness.triage.reduction import deleting, edits, inlining, merging, recording, values
from harness.triage.reduction.fewest_tests import fewest_tests
from harness.triage.reduction.judging import Program
from harness.verdicts.observations import Attempt
from tests.commands import crashmatrix
from tests.faults.servers import Mirror


def output_of(tree, folder):
    (folder / f"{recording.RECORDER}.py").write_bytes(recording.RECORDER_SOURCE)
    source = tree if isinstance(tree, str) else ast.unparse(tree)
    return subprocess.run([sys.executable, "-Sc", source], cwd=folder, capture_output=True, text=True)


STRUCTURED = """
SCALE = 3
class Box:
    def __init__(self, size, label="box"):
        self.size = size
        self.label = label
    @property
    def double(self):
        return self.size * 2
    def fill(self, count):
        total = count + self.double
        self.size = total
        return self
def scaled(total):
    total = total * SCALE
    return total
def main():
    total = 1
    box = Box(scaled(total)).fill(count=scaled(2))
    print(box.label, box.size, total)
main()
"""


def test_inlining_dissolves_the_structure_and_keeps_the_meaning(tmp_path):
    tree, steps = ast.parse(STRUCTURED), (inlining.functions, inlining.classes, inlining.variables)
    while edit := next(chain.from_iterable(step(tree, recording.Recording()) for step in steps), None):
        tree = edits.edited(tree, edit)
    assert not any(isinstance(node, edits.DEFINITIONS) for node in ast.walk(tree))
    assert output_of(tree, tmp_path).stdout == "box 12 1\n"


def test_the_recording_has_what_ran_and_the_values_of_the_last_turn(tmp_path):
    source = """
def idle(): print()
def run():
    for n in TURNS:
        pair = [n, float("inf")]
        1 // pair[0]
TURNS = range(99, -1, -1)
run()
"""
    tree = ast.parse(source)
    instrumented = recording.Instrumented(tree, recording.stopped_at(tree, [6, 8]))
    known = instrumented.recording(output_of(instrumented.source, tmp_path).stderr)
    assert tree.body[0] in chain.from_iterable(deleting.skipped_statements(tree, known))
    alone = next(values.crashing_call_alone(tree, known))
    assert ast.unparse(edits.swept(edits.edited(tree, alone), known.stack, True)) == "1 // 0"


def test_modules_fixtures_and_tests_become_one_script(tmp_path):
    files = {
        "t/conftest.py": b"import pytest\n@pytest.fixture\ndef base():\n    yield 10",
        "t/lib/tool.py": b"def add(a, b): return a + b\nif __name__ == '__main__': print('no')",
        "t/test_a.py": b"import pytest\nfrom lib import tool\ndef test_other(): print('no')\nclass TestA:\n"
        b"  @pytest.mark.parametrize('a, b', [(1, 2)])\n"
        b"  def test_a(self, base, a, b): print(tool.add(base, b))",
    }
    tree, used = merging.merged(["t/conftest.py", "t/test_a.py"], files)
    tests = ["t/test_a.py::TestA::test_a[1-2]"]
    script = ast.unparse(merging.as_script(merging.only_tests(tree, tests), tests))
    assert (used, output_of(script.replace("import pytest", ""), tmp_path).stdout) == (set(files), "12\n")


@pytest.mark.parametrize("needed", [(), ("test_a.py::test_3",), ("test_c.py", "test_a.py::test_7")])
def test_the_fewest_tests_and_imports_that_must_come_before_the_crash(needed):
    listing = "".join(f"test_a.py::test_{n} PASSED\n" for n in range(9)) + "test_b.py::test_last "
    cell = SimpleNamespace(attempts=[Attempt(seconds=1, traced=True, stdout=listing)])
    judge = SimpleNamespace(
        shows_in=bool, crash_of=lambda program, is_likely: set(needed) <= set(program.command) or None
    )
    program = Program(dict.fromkeys(("test_a.py", "test_b.py", "test_c.py"), b""), (*COMMAND, "."))
    assert fewest_tests(judge, program, cell, 2) == (*needed, "test_b.py::test_last")


# The first release crashes on a negative item and on an empty list. The second mends only the former.
SUMMING = {
    "1.0": "import ctypes\ndef total(items):\n    if not items: ctypes.string_at(0)\n"
    "    if min(items) < 0: ctypes.string_at(0)",
    "2.0": "def total(items):\n    min(items)",
}
REPORT = """
import json, os
import summing
from helper import signed

def load():
    with open("data.json") as file:
        return [signed(row) for row in json.load(file)]

rows = load()
if not rows:
    os.abort()
print(summing.total(rows))
"""


@pytest.fixture
def reduce(runners, tmp_path):
    runners("sandbox")  # the supervisor's own packages are not on this index
    (tmp_path / "helper.py").write_text("def signed(row):\n    return row['sign'] * row['size']")
    (tmp_path / "data.json").write_text('[{"sign": 1, "size": 4}, {"sign": -1, "size": 7}]')
    with Mirror() as server:
        for version, source in SUMMING.items():
            server.add_wheel("summing", version, day="2024-01-01", source=source)

        def run(source, *words, status=0):
            (tmp_path / "r.py").write_text(source)
            variables = {"UV_DEFAULT_INDEX": f"{server.url}/simple"}
            words = ("reduce", "r.py", *words, "--python", "3.12", "--json")
            answer = crashmatrix(*words, status=status, cwd=tmp_path, variables=variables).json()
            assert (tmp_path / "r.py").read_text() == source
            return answer

        yield run


def test_the_result_stands_alone_and_still_passes_on_the_fixed_release(reduce):
    answer = reduce(REPORT, "summing==1.0", "summing==2.0")
    assert answer["reduced"] == "import summing\n\nsumming.total([-7])\n"
    assert (answer["reduction"]["files"], answer["reduction"]["fixed"]) == (["r.py"], "summing-2.0")


def test_the_best_so_far_is_kept_when_the_time_is_up(reduce):
    slow = "import time\ntime.sleep(0.2)" + REPORT
    answer = reduce(slow, "summing==1.0", "--attempts", "1", "--budget", "0.1")
    assert (answer["reduction"]["stopped"], answer["reduced"]) == ("time", slow)


def test_without_a_crash_there_is_no_answer(reduce):
    assert reduce(REPORT, "summing==2.0", "--attempts", "1", status=3)["reduced"] is None
