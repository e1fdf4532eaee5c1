"""Checks the workflows with actionlint and zizmor. `--lock` moves actionlint to its newest release."""

import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from harness.environments import conda
from harness.environments.fetcher import Fetcher
from harness.environments.locks import Lock, read_lock, write_lock

HERE = Path(__file__).resolve().parent
LOCK = HERE / "actionlint.json"


def main() -> int:
    fetcher = Fetcher()
    if "--lock" in sys.argv:
        packages, _ = conda.solve(fetcher, ["actionlint", "shellcheck"], None, "2.17")
        write_lock(Lock(glibc="2.17", conda=tuple(packages)), LOCK)
    workflows = sorted(HERE.glob("workflows/*.yml"))
    with ExitStack() as holds:
        # actionlint's makers publish nothing on PyPI, so it comes from conda-forge as any environment does.
        tools = conda.installed(fetcher, read_lock(LOCK).conda, holds) / "root" / "bin"
        commands: list[list[str | Path]] = [
            [tools / "actionlint", "-shellcheck", tools / "shellcheck", *workflows],
            [Path(sys.executable).with_name("zizmor"), "--offline", "--pedantic", "--quiet", *workflows],
        ]
        return max(subprocess.run(command).returncode != 0 for command in commands)


if __name__ == "__main__":
    sys.exit(main())
