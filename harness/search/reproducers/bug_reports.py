"""Chooses the code of a bug report that is meant to crash, with the blocks that it depends on."""

import ast
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from harness.errors import BadInput
from harness.redaction import is_secret
from harness.search.reproducers import shell_code, sources
from harness.search.reproducers.code_blocks import CodeBlock, blocks_of
from harness.search.reproducers.named_paths import named_paths
from harness.search.reproducers.sessions import Script, missing_imports, script_of
from harness.text import listed, quoted

_MOST_CHARACTERS = 1_000_000
_MOST_STEPS = 20  # the blocks before one that it can depend on

_REPRODUCES = re.compile(r"repro|minimal|\bm(w|r|cv)e\b|code sample|example|steps", re.IGNORECASE)
_CRASHES = re.compile(
    r"seg(mentation)?[ -]?fault|crash|core dump|\bSIG[A-Z]{3,4}\b|\babort|\bhangs?\b|deadlock|\bdie[sd]\b"
    r"|floating point exception|bus error|illegal instruction|fatal python error|double free",
    re.IGNORECASE,
)
_IS_FINE = re.compile(
    r"work-? ?around|\bworks\b|\bworking\b|\b(is|are|runs?) (fine|ok)\b|\bfix(es|ed)?\b"
    r"|^expected|\bavoid|goes away"
    r"|(\bnot|n't|\bno|without|never)( \w+){0,2} (seg|crash|hang|abort|problem|issue)",
    re.IGNORECASE,
)
_ABOUT_VERSIONS = re.compile(r"version|show_config|show_runtime|collect_env|sys_info|pilinfo|platform")
_FILE_NAME = re.compile(r"(?<![\w/.-])(?:\w[\w-]*/)*\w[\w-]*\.[a-z]\w{0,5}\b")


class ReportedCode(NamedTuple):
    """What a report gives to run."""

    script: Script
    files: dict[str, str]  # other blocks, which the script names or imports as files
    variables: dict[str, str]  # those on the command line that the reporter ran


class _Candidate(NamedTuple):
    """A block, after the earlier blocks whose names it uses."""

    blocks: list[CodeBlock]
    undefined: set[str]

    @property
    def lines(self) -> str:
        spans = [f"{block.line}-{block.last_line}" for block in self.blocks]
        return f"lines {listed(spans)}"


def code_of_report(path: Path, text: str, line: int | None) -> ReportedCode:
    """`line` is any line of the block to take. Without it, the likeliest is taken."""
    if len(text) > _MOST_CHARACTERS:
        raise BadInput(f"{path} is over the limit of {_MOST_CHARACTERS:,} characters.", "Leave out its logs.")
    blocks = blocks_of(re.sub(r"\r\n?", "\n", text).replace("\xa0", " "))
    code = [block for block in blocks if block.entries and not _asks_for_versions(block)]
    candidates = [
        _with_earlier(code[max(index - _MOST_STEPS, 0) : index], block) for index, block in enumerate(code)
    ]
    if line is not None:
        candidates = [
            one for one in candidates if one.blocks[-1].line - 1 <= line <= one.blocks[-1].last_line
        ]
    if not candidates:
        raise BadInput(
            f"Found no Python code in {path}{f' at line {line}' if line else ''}.",
            f"Its code begins at line {listed([str(block.line) for block in code])}."
            if code
            else "Put the code between ``` lines, or name a script, and give the report with --from.",
        )
    best = max(candidates, key=lambda candidate: _score(candidate, blocks))
    if damage := best.blocks[-1].damage:
        raise BadInput(
            f"The code in {path} does not parse, at {damage}.",
            "Mend it there. Code that was pasted without ``` lines has often lost its indentation.",
        )
    script = script_of([entry for block in best.blocks for entry in block.entries])
    others = [block for block in blocks if block not in best.blocks]
    files = _files_for(script.source, others)
    shell = "\n".join(block.shell for block in blocks if not _IS_FINE.search(block.introduction))
    runs = [command for command in shell_code.commands_in(shell) if command.is_python or command.runs_pytest]
    given = {name: value for run in runs[:1] for name, value in run.variables.items()}
    # The reporter's paths and secrets are of no use here, and a secret must not be shown again.
    variables = {name: value for name, value in given.items() if not ("/" in value or is_secret(name, value))}
    heading = best.blocks[-1].heading
    notes = [
        f"Took the code at {best.lines} of {path.name}{f', under {quoted(heading)}' if heading else ''}."
    ]
    if unused := [str(block.line) for block in others if block in code and block.text not in files.values()]:
        notes[0] += f" There is more at line {listed(unused)}; {path.name}::{unused[0]} would take that."
    notes += [f"Nothing in the report defines {listed(sorted(best.undefined))}."] if best.undefined else []
    notes += [f"Set {name}={value}, as the reporter did." for name, value in variables.items()]
    installs = "\n".join(" ".join(map(repr, c.words)) for c in shell_code.commands_in(shell) if c.sets_up)
    script = Script(script.source, f"{script.shell}\n{installs}", (*notes, *script.notes))
    return ReportedCode(script, files, variables)


def _asks_for_versions(block: CodeBlock) -> bool:
    statements = [ast.dump(node) for node in block.tree.body if not sources.imported_by(node)]
    return (
        bool(statements) and all(map(_ABOUT_VERSIONS.search, statements)) and not _CRASHES.search(block.text)
    )


def _with_earlier(earlier: Sequence[CodeBlock], block: CodeBlock) -> _Candidate:
    """Earlier steps that use the same names come too, since they may change an object."""
    blocks, tree = [block], block.tree
    for other in reversed(earlier):
        wanted = sources.free_names(tree)
        is_step = other.heading == block.heading and not _IS_FINE.search(other.introduction)
        if wanted & sources.bound_names(other.tree) or (is_step and wanted & sources.free_names(other.tree)):
            blocks.insert(0, other)
            tree = ast.Module(other.tree.body + tree.body, [])
    is_open = "*" in sources.bound_names(tree)
    return _Candidate(blocks, set() if is_open else sources.free_names(tree) - missing_imports(tree).keys())


def _score(candidate: _Candidate, blocks: list[CodeBlock]) -> int:
    """How much speaks for it being the reproducer."""
    block = candidate.blocks[-1]
    statements = [node for one in candidate.blocks for node in one.tree.body if not sources.imported_by(node)]
    following = [one for one in blocks[blocks.index(block) + 1 :][:1] if not one.entries]
    # "This works, but the following crashes:" speaks of the block with its last clause.
    said = re.split(r"[.;] |\b(?:but|however|while|whereas)\b", block.introduction.rstrip(".: "))[-1]
    is_fine = _IS_FINE.search(said) or _IS_FINE.search(block.heading)
    signs = {
        "is said to reproduce": 3 * bool(_REPRODUCES.search(f"{block.heading} {block.introduction}")),
        "is said to crash": 2 * bool(_CRASHES.search(said) and not is_fine),
        "shows the crash": 2 * any(_CRASHES.search(one.text) for one in (block, *following)),
        "goes on from other steps": len({one.heading for one in candidate.blocks})
        == 1
        < len(candidate.blocks),
        "imports what it uses": not any(missing_imports(one.tree) for one in candidate.blocks[:1]),
        "is said to be fine": -6 * bool(is_fine),
        "is incomplete": -5 * bool(candidate.undefined),
        "only imports": -2 * (not statements and not block.damage),
        "only defines": -2 * bool(statements and sources.only_defines(block.tree)),
    }
    return sum(signs.values())


def _files_for(source: str, blocks: Sequence[CodeBlock]) -> dict[str, str]:
    """Blocks whose introduction or first line gives a file name that the source names or imports."""
    tree = sources.parse(source)
    imported = (module.replace(".", "/") for node in ast.walk(tree) for module in sources.imported_by(node))
    wanted = {*named_paths(tree), *(f"{module}.py" for module in imported)}
    files: dict[str, str] = {}
    for block in blocks:
        first, _, rest = block.text.partition("\n")
        is_shown = re.match(r"\$ cat \S+$", first)
        labels = _FILE_NAME.findall(first if is_shown or first.startswith("#") else "")
        for name in labels[:1] or _FILE_NAME.findall(block.introduction)[-1:]:
            is_whole = sources.parse(rest).body if name.endswith(".py") else not _CRASHES.search(block.text)
            if name in wanted and is_whole:
                files.setdefault(name, rest if is_shown else block.text)
    return files
