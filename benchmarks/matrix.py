"""The default matrix, from an empty cache and warm. The peer makes exactly the attempts that we made."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from benchmarks import docker_peer
from benchmarks.timing import CORES, CRASHMATRIX, ROOT, Sample, empty_cache, scratch, timed_with_memory
from harness.environments.locks import read_lock
from harness.spec.model import Case, Project
from harness.spec.project import load_project
from harness.verdicts.results import Results, read_results


def _run_case(image: str, case: Case, folder: Path, attempts: dict[str, int]) -> tuple[float, float]:
    """The seconds of the attempts: with `docker run`, and of the commands alone."""
    with scratch() as built:
        run = partial(docker_peer.run, image, folder, built)
        if case.build:
            run(replace(case.variants[0], command=case.build, timeout=1800))
        start = time.perf_counter()
        bare = sum(run(variant) for variant in case.variants for _ in range(attempts.get(variant.name, 0)))
        return time.perf_counter() - start, bare


def _peer(project: Project, results: Results) -> tuple[float, float, float]:
    """Seconds in all, of the attempts, and of their commands alone."""
    plan: dict[str, dict[str, dict[str, int]]] = {}
    for cell in results.cells:
        if cell.total:
            plan.setdefault(cell.environment, {}).setdefault(cell.case, {})[cell.variant] = cell.total
    environments = [environment for environment in project.environments if environment.name in plan]
    locks = [read_lock(project.locks / f"{environment.name}.json") for environment in environments]
    whole, times = 0.0, []
    with docker_peer.loopback_index(locks) as index, empty_cache():
        for environment, lock in zip(environments, locks, strict=True):
            with ExitStack() as images:  # removing an image is not timed
                start = time.perf_counter()
                base = docker_peer.base_image(environment)
                image = images.enter_context(docker_peer.built_image(base, lock, index))
                for case in project.cases:
                    if attempts := plan[environment.name].get(case.name):
                        times.append(_run_case(image, case, ROOT / "cases" / case.name, attempts))
                whole += time.perf_counter() - start
    return whole, sum(with_docker for with_docker, _ in times), sum(bare for _, bare in times)


def measure(rounds: int) -> Iterator[Sample]:
    for _ in range(rounds):
        with scratch() as out:
            with empty_cache():
                run = partial(timed_with_memory, CRASHMATRIX, "run", f"--out={out}", cwd=ROOT)
                (cold, memory), (warm, _) = run(), run()
            whole, attempts, bare = _peer(load_project(ROOT), read_results(out))
        yield Sample("Default matrix, empty cache", cold, "`docker build` and `docker run`", whole)
        yield Sample("Default matrix, warm", warm, "`docker run` for each attempt", attempts)
        yield Sample("Default matrix, warm", warm, "the cases' bare time over the cores", bare / CORES)
        yield Sample("Peak memory of the harness, empty cache", memory, unit="MB")
