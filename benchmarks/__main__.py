import argparse
import os
from collections import defaultdict
from statistics import median

from benchmarks import attempt, commands, commits, image, matrix, releases
from benchmarks.timing import Benchmark, Sample

BENCHMARKS: dict[str, Benchmark] = {
    "attempt": attempt.measure,
    "commands": commands.measure,
    "image": image.measure,
    "releases": releases.measure,
    "disk": releases.measure_disk,
    "commits": commits.measure,
    "matrix": matrix.measure,
}


def spread(values: list[float], unit: str) -> str:
    figures = (median(values), min(values), max(values))
    middle, low, high = (f"{float(f'{figure:.3g}'):,g}" for figure in figures)
    return f"{middle} {unit}" + (f" ({low} to {high})" if low != high else "")


def row(samples: list[Sample]) -> str:
    first, ours = samples[0], [sample.ours for sample in samples]
    theirs = [sample.theirs for sample in samples if sample.theirs is not None]
    peer = f"{first.peer}: {spread(theirs, first.unit)}" if theirs else ""
    ratio = f"{median(theirs) / median(ours):.2f}x" if theirs else ""
    return f"| {first.work} | {spread(ours, first.unit)} | {peer} | {ratio} |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="nox -s bench --", description="Run it on an idle machine.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(BENCHMARKS)}; default: all")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(BENCHMARKS):
        parser.error(f"there is no benchmark {min(unknown)}")
    # Some images set it, and then both sides would compile their own code at every start.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    print("| Work | crashmatrix | Peer | Ratio |\n|---|---|---|---|", flush=True)
    for name in arguments.names or BENCHMARKS:
        rounds = defaultdict(list)
        for sample in BENCHMARKS[name](arguments.rounds):
            rounds[sample.work, sample.peer].append(sample)
        print(*map(row, rounds.values()), sep="\n", flush=True)


main()
