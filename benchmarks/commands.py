"""Commands that run no case, on the real project and on its table repeated up to 10,000 and 100,000 cells."""

import math
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from benchmarks.timing import CRASHMATRIX, ROOT, Sample, scratch, timed, timed_with_memory
from harness.verdicts.results import Results, read_results, write_results

_SIZES = (10_000, 100_000)


def _large_project(folder: Path, cells: int) -> None:
    values = ", ".join(map(str, range(cells // 20)))
    template = f"  lib-{{n}}:\n    axes: {{n: [{values}]}}\n    python: 3.12\n    pypi: 'lib==1.{{n}}'\n"
    (folder / "matrix.yaml").write_text(f"environments:\n{template}")
    for index in range(20):
        (case := folder / "cases" / f"case-{index}").mkdir(parents=True)
        (case / "case.yaml").write_text("needs: lib")
        (case / "repro.py").write_text("import lib")


def _repeated(results: Results, cells: int) -> Results:
    """The cells that were run, under more names of cases. Skipped ones would flatter the figure."""
    ran = [cell for cell in results.cells if cell.attempts]
    copies = range(math.ceil(cells / len(ran)))
    more = [replace(cell, case=f"{cell.case}-{copy}") for copy in copies for cell in ran]
    cases = (replace(case, name=f"{case.name}-{copy}") for copy in copies for case in results.cases)
    return replace(results, cases=tuple(cases), cells=tuple(more[:cells]))


def measure(rounds: int) -> Iterator[Sample]:
    real = read_results(ROOT / "results")
    with scratch() as folder:
        (folder / "requirements.txt").write_text("torch==1.8.0\nnumpy==1.20.1\npandas==1.2.3\n")
        commands: dict[str, tuple[object, ...]] = {
            "`--help`": ("--help",),
            "`check`": ("check", folder / "requirements.txt"),
        }
        for size in _SIZES:
            (large := folder / str(size)).mkdir()
            _large_project(large, size)
            write_results(_repeated(real, size), large / "results")
            commands[f"Planning {size:,} cells"] = ("plan", f"--project={large}")
            commands[f"Reporting {size:,} cells"] = ("report", large / "results")
            commands[f"`diff` of {size:,} cells"] = ("diff", large / "results", large / "results")
        for _ in range(rounds):
            for work, arguments in commands.items():
                yield Sample(work, timed(CRASHMATRIX, *arguments, statuses=(0, 1)))
            for size in _SIZES:
                _, memory = timed_with_memory(CRASHMATRIX, "report", folder / str(size) / "results")
                yield Sample(f"Memory, reporting {size:,} cells", memory, unit="MB")
