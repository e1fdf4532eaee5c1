"""docs/commands.md, made from the commands' own help."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

from harness.cli.application import application

_OPENING = """\
# Commands

<!-- Made by `python -m harness.cli.reference`. -->

`nox -s matrix -- OPTIONS` is `crashmatrix run OPTIONS`; the sessions `lock` and `report` work alike. Progress
goes to stderr, and is plain when piped. `crashmatrix --install-completion` sets up the shell's completion.

## Exit status

| | `run`, `merge` | `try` | the other searches | `check` | `diff` |
|---|---|---|---|---|---|
| 0 | all as expected | every cell passed | answered | nothing known | no change |
| 1 | a surprise, in either direction | a bad outcome | | a known crash | a change |
| 2 | bad input | bad input | bad input | bad input | bad input |
| 3 | a required environment gave no evidence | otherwise | inconclusive, or not reproduced | | |

2 outranks 1, and 1 outranks 3. A fault of the machine is 3 too, Ctrl-C is 130, and a closed pipe 141.

## Variables

| Name | Effect |
|---|---|
| `CRASHMATRIX_CACHE` | The folder of the [cache](cache.md) |
| `CRASHMATRIX_MAX_DISK` | The cache's limit where `--max-disk` is not given |
| `CRASHMATRIX_REGISTRIES_ONLY=1` | Contact nothing but PyPI, conda-forge, crates.io and their mirrors |
| `DOCKER_HOST` | The Docker or Podman daemon |
| `NO_COLOR` | No colour |

[Mirrors, proxies and certificates](cache.md#mirrors-proxies-and-offline-work) are set as for pip and conda.
"""


def _section(name: str, command: Any, described: set[tuple[str, str]]) -> Iterator[str]:
    context = typer.Context(command, info_name=name)
    yield f"## {name}\n\n    crashmatrix {name} {' '.join(command.collect_usage_pieces(context))}\n"
    for paragraph in command.help.split("\n\n"):
        example = paragraph.removeprefix("Example: ")
        yield f"{paragraph}\n" if example == paragraph else f"Example: `{example}`\n"
    records = [record for parameter in command.params if (record := parameter.get_help_record(context))]
    if new := [record for record in records if record not in described]:
        yield "| Argument | Meaning |\n|---|---|"
        for usage, meaning in new:
            yield "| `{}` | {} |".format(*(text.replace("|", r"\|") for text in (usage, meaning)))
        yield ""
    if repeated := [f"`{usage}`" for usage, meaning in records if (usage, meaning) in described]:
        yield f"As above: {', '.join(repeated)}.\n"
    described.update(records)


def reference() -> str:
    group: Any = typer.main.get_command(application())
    described: set[tuple[str, str]] = set()
    sections = (line for name, one in group.commands.items() for line in _section(name, one, described))
    return "\n".join([_OPENING, *sections])


if __name__ == "__main__":
    Path("docs/commands.md").write_text(reference())
