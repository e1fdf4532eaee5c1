"""Asks about real crashes, and compares each answer with the one that was measured without crashmatrix.

    python checks/known_answers.py [WORD]...

Only the commands that hold one of the words are run. Each gives packages, a range and a stated condition.
"""

import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

CASES = Path(__file__).with_name("cases")


class Range(NamedTuple):
    outcome: str | None  # None: the known answer does not say which signal
    last_good: str | None
    first_bad: str
    last_bad: str
    first_fixed: str | None
    raises: str | None = None  # what the fixed release ends in


# By the arguments of `bisect`. Where no older good release is known, it starts at the oldest known bad one.
RANGES = {
    "cpython_tee_exit.py python>=3.11.8,<3.12.5": [
        Range("segfault", "3.11.17", "3.12.0", "3.12.2", "3.12.3")
    ],
    "pillow_overwrite_mmap.py pillow>=5.2,<7": [Range("bus", None, "5.2.0", "5.4.1", "6.0.0")],
    "h5py_empty_vlen.py h5py>=2.7.1,<3.2": [Range("segfault", None, "2.7.1", "2.9.0", "2.10.0")],
    "numpy_intmin_remainder.py numpy>=1.17.3,<1.25": [Range("fpe", None, "1.17.3", "1.23.2", "1.23.3")],
    "pandas_rolling_center.py pandas>=1.0,<1.3 --set-env PYTHONMALLOC=debug": [
        Range("segfault", "1.0.5", "1.1.0", "1.1.0", "1.1.1")
    ],
    "pandas_numpy_abi.py pandas>=3.0,<3.1 numpy==2.3.5": [
        Range("segfault", "3.0.3", "3.0.4", "3.0.4", "3.0.5")
    ],
    "scipy_assignment_hang.py scipy>=0.18.1,<1.2": [
        Range("hang", None, "0.18.1", "0.19.1", "1.0.0", "ValueError")
    ],
    "pandas_freezegun_import.py pandas>=2.3,<=3.1.2 freezegun": [
        Range("hang", "2.3.2", "2.3.3", "2.3.3", None),
        Range("segfault", None, "3.0.0", "3.1.2", None),
    ],
    "sklearn_fork_deadlock.py scikit-learn>=0.22,<=1.7.2": [
        Range("hang", "0.22.2.post1", "0.23.0", "1.7.2", None)
    ],
    "pyarrow_exit_abort.py pyarrow>=11,<=27": [Range("abort", None, "11.0.0", "27.0.0", None)],
    "torch_pyarrow_order.py pyarrow>=0.12.1,<0.16 torch==1.3.1": [
        Range("segfault", None, "0.12.1", "0.14.0", "0.14.1")
    ],
    "torch_fmod_zero.py torch>=1.3.1,<=1.9.0": [
        Range("fpe", None, "1.3.1", "1.6.0", "1.7.0", "RuntimeError")
    ],
    "torch_worker_threads.py torch>=1.7.1,<=1.9.0": [Range("segfault", "1.7.1", "1.8.0", "1.8.1", "1.9.0")],
    "pyside6_star_import.py PySide6>=6.7.3,<6.8.2": [Range(None, "6.7.3", "6.8.0", "6.8.0", "6.8.0.1")],
    "psycopg2_column_refcount.py psycopg2>=2.8,<2.10": [Range(None, None, "2.8", "2.8.6", "2.9")],
    "skimage_flood_negative_seed.py scikit-image>=0.16,<0.20": [
        Range(None, None, "0.17.1", "0.17.2", "0.18.0")
    ],
    "numba_generator_py374.py numba>=0.43,<0.47": [Range(None, None, "0.43.0", "0.44.1", "0.45.0")],
    "orjson_instance_dict.py orjson>=3.7,<3.9": [
        Range(None, "3.7.3", "3.7.4", "3.7.4", "3.7.5"),
        Range(None, "3.7.8", "3.7.9", "3.7.10", "3.7.11"),
    ],
    "opencv_components_4conn.py opencv-python>=4.5.3,<4.7": [
        Range(None, "4.5.4.60", "4.5.5.62", "4.5.5.64", "4.6.0.66")
    ],
    "pydantic_alias_recursion.py pydantic>=2.10": [Range(None, "2.10.6", "2.11.0", "2.13.5", "2.14.0")],
    "gevent_greenlet_abi.py greenlet>=0.4.15,<1.1 gevent==20.6.2": [
        Range(None, "0.4.16", "0.4.17", "1.0.0", None)
    ],
    "jax_nested_while.py jax>=0.7.1,<0.9": [Range(None, None, "0.7.1", "0.8.0", "0.8.1")],
    "lightgbm_fork_hang.py lightgbm>=3.3,<=4.7.0": [Range("hang", None, "3.3.0", "4.7.0", None)],
    "wrong_result.py numpy>=1.26.4,<2.0.1 --bad-exception AssertionError": [
        Range("error", "1.26.4", "2.0.0", "2.0.0", None)
    ],
    "exit_status.py numpy>=1.26.4,<2.0.1 --bad-status 1": [Range("error", "1.26.4", "2.0.0", "2.0.0", None)],
}
# By a whole command, its exit status and words that it must print.
PRINTED = {
    "try test_remainder.py numpy==1.23.2": (1, "SIGFPE", "test_remainder.py::test_y"),
    "try test_remainder.py numpy==1.23.3": (0, "pass"),
    "try remainder.ipynb numpy==1.23.2": (1, "SIGFPE", "a % -1"),
    "try issue.md": (1, "SIGFPE", "print(a % b)"),
    "try reads_data.py --from issue.md": (1, "SIGFPE", "data.csv"),
    "try import_names.py numpy==1.23.2": (1, "SIGFPE", "scikit-learn", "pillow", "pyyaml"),
    "try flaky-suite numpy==1.23.2 --hunt 5m": (1, "SIGFPE", "test_b.py::test_random_divisor"),
    "blame flaky-suite --good flaky-suite/good.txt --bad flaky-suite/bad.txt --hunt 5m": (
        0,
        "brings the crash: numpy 1.23.3 to 1.23.2",
    ),
    "bisect wrong_result.py numpy>=1.26.4,<2.0.1": (3, "--bad-exception AssertionError"),
    "bisect exit_status.py numpy>=1.26.4,<2.0.1": (3, "--bad-status 1"),
    "bisect cpython_ft_generator.py python>=3.13,<3.15": (0, "| 3.13.0t", "No fix found"),
    "try cpython_ft_generator.py --python 3.14t --hunt 2m": (1, "3.14"),
    "try numpy_intmin_remainder.py --from free-threaded.txt": (0, "pass"),
    "try long_report.py numpy==1.23.2": (1, "SIGFPE", "of long_report.py"),
}


def ranges_in(answer: dict[str, Any], with_outcomes: bool) -> list[Range]:
    return [
        Range(
            found["outcomes"][0] if with_outcomes else None,
            **{edge: found[edge] for edge in ("last_good", "first_bad", "last_bad", "first_fixed")},
            raises=(found["after"]["raises"] or "").partition(":")[0] or None,
        )
        for found in answer["ranges"]
    ]


def check(command: str) -> bool:
    """Runs one command, and prints whether its answer is the known one."""
    known = RANGES.get(command.removeprefix("bisect "))
    words = [sys.executable, "-m", "harness", *command.split(), *["--json"] * bool(known)]
    started = time.monotonic()
    done = subprocess.run(words, capture_output=True, text=True, cwd=CASES)
    printed, headline = done.stdout, ""
    if known and done.stdout:
        answer = json.loads(done.stdout)
        is_right, printed, headline = (
            ranges_in(answer, bool(known[0].outcome)) == known,
            answer["markdown"],
            " ".join(answer["answer"]),
        )
    else:
        status, *wanted = PRINTED.get(command, (None,))
        is_right = done.returncode == status and all(str(text) in done.stdout for text in wanted)
    print(f"{'right' if is_right else 'WRONG'}  {command} ({time.monotonic() - started:.0f} s) {headline}")
    if not is_right:
        print(f"Expected {known or PRINTED[command]}\n{printed or done.stderr}")
    sys.stdout.flush()
    return is_right


def main(words: list[str]) -> int:
    commands = [*(f"bisect {arguments}" for arguments in RANGES), *PRINTED]
    chosen = [command for command in commands if not words or any(word in command for word in words)]
    if not chosen:
        print("No command holds one of these words.", file=sys.stderr)
        return 2
    right = sum(map(check, chosen))
    print(f"{right} of {len(chosen)} answers are right.")
    return 0 if right == len(chosen) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
