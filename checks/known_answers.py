"""Bisects 13 real crashes, and compares each answer with the one that was measured without crashmatrix.

    python checks/known_answers.py [NAME]...

A name is any part of a script's name. Each command line gives only packages, a range and a stated condition.
"""

import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

CASES = Path(__file__).with_name("cases")


class Range(NamedTuple):
    outcome: str
    last_good: str | None
    first_bad: str
    last_bad: str
    first_fixed: str | None
    raises: str | None = None  # what the fixed release ends in


class Known(NamedTuple):
    script: str
    arguments: str
    ranges: tuple[Range, ...]


# Cheapest first. Where no older good release is known, the search starts at the oldest known bad one.
KNOWN = (
    Known(
        "cpython_tee_exit",
        "python>=3.11.8,<3.12.5",
        (Range("segfault", "3.11.17", "3.12.0", "3.12.2", "3.12.3"),),
    ),
    Known("pillow_overwrite_mmap", "pillow>=5.2,<7", (Range("bus", None, "5.2.0", "5.4.1", "6.0.0"),)),
    Known("h5py_empty_vlen", "h5py>=2.7.1,<3.2", (Range("segfault", None, "2.7.1", "2.9.0", "2.10.0"),)),
    Known(
        "numpy_intmin_remainder", "numpy>=1.17.3,<1.25", (Range("fpe", None, "1.17.3", "1.23.2", "1.23.3"),)
    ),
    Known(
        "pandas_rolling_center",
        "pandas>=1.0,<1.3 --set-env PYTHONMALLOC=debug",
        (Range("segfault", "1.0.5", "1.1.0", "1.1.0", "1.1.1"),),
    ),
    Known(
        "pandas_numpy_abi",
        "pandas>=3.0,<3.1 numpy==2.3.5",
        (Range("segfault", "3.0.3", "3.0.4", "3.0.4", "3.0.5"),),
    ),
    Known(
        "scipy_assignment_hang",
        "scipy>=0.18.1,<1.2",
        (Range("hang", None, "0.18.1", "0.19.1", "1.0.0", "ValueError"),),
    ),
    Known(
        "pandas_freezegun_import",
        "pandas>=2.3,<=3.1.2 freezegun",
        (Range("hang", "2.3.2", "2.3.3", "2.3.3", None), Range("segfault", None, "3.0.0", "3.1.2", None)),
    ),
    Known(
        "sklearn_fork_deadlock",
        "scikit-learn>=0.22,<=1.7.2",
        (Range("hang", "0.22.2.post1", "0.23.0", "1.7.2", None),),
    ),
    Known("pyarrow_exit_abort", "pyarrow>=11,<=27", (Range("abort", None, "11.0.0", "27.0.0", None),)),
    Known(
        "torch_pyarrow_order",
        "pyarrow>=0.12.1,<0.16 torch==1.3.1",
        (Range("segfault", None, "0.12.1", "0.14.0", "0.14.1"),),
    ),
    Known(
        "torch_fmod_zero",
        "torch>=1.3.1,<=1.9.0",
        (Range("fpe", None, "1.3.1", "1.6.0", "1.7.0", "RuntimeError"),),
    ),
    Known(
        "torch_worker_threads",
        "torch>=1.7.1,<=1.9.0",
        (Range("segfault", "1.7.1", "1.8.0", "1.8.1", "1.9.0"),),
    ),
)
# Its rate depends on the machine's load, so the edges may stay open. It must only never be called fixed.
LOAD_DEPENDENT = "pyarrow_exit_abort"


def ranges_in(answer: dict[str, Any]) -> tuple[Range, ...]:
    return tuple(
        Range(
            found["outcomes"][0],
            **{edge: found[edge] for edge in ("last_good", "first_bad", "last_bad", "first_fixed")},
            raises=(found["after"]["raises"] or "").partition(":")[0] or None,
        )
        for found in answer["ranges"]
    )


def is_right(known: Known, found: tuple[Range, ...]) -> bool:
    if known.script == LOAD_DEPENDENT:
        return bool(found) and all(one.outcome == "abort" and one.first_fixed is None for one in found)
    return found == known.ranges


def check(known: Known) -> bool:
    command = ["bisect", str(CASES / f"{known.script}.py"), *known.arguments.split(), "--json"]
    started = time.monotonic()
    done = subprocess.run([sys.executable, "-m", "harness", *command], capture_output=True, text=True)
    if not done.stdout:
        print(f"WRONG  {known.script}: no answer\n{done.stderr}", flush=True)
        return False
    answer = json.loads(done.stdout)
    right = is_right(known, ranges_in(answer))
    run = sum(release["run"] for release in answer["releases"])
    cost = f"{run} of {len(answer['releases'])} releases, {time.monotonic() - started:.0f} s"
    print(
        f"{'right' if right else 'WRONG'}  {known.script} ({cost}): {' '.join(answer['answer'])}", flush=True
    )
    if not right:
        print(f"Expected {known.ranges}\n{answer['markdown']}", flush=True)
    return right


def main(names: list[str]) -> int:
    chosen = [known for known in KNOWN if not names or any(name in known.script for name in names)]
    if not chosen:
        print(
            f"No script matches. Choose from: {', '.join(known.script for known in KNOWN)}", file=sys.stderr
        )
        return 2
    right = sum(map(check, chosen))
    print(f"{right} of {len(chosen)} answers are right.")
    return 0 if right == len(chosen) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
