"""Finds the blocks of a bug report, and tells Python from tracebacks, logs and version lists."""

import ast
import html
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from textwrap import dedent

from harness.errors import BadInput
from harness.search.reproducers import shell_code, sources
from harness.search.reproducers.sessions import Entry, without_magics

_PROMPT = re.compile(r"[ \t]*(?:>>>>?|In ?\[[\d *]*\]:)(?: |$|(?=[a-zA-Z]))")
_CONTINUATION = re.compile(r"[ \t]*\.{3,}:?(?: |$)")
_SHELL_PROMPT = re.compile(
    r"^[ \t]*(?:\([\w.-]+\) *)?(?:\[[^\]\n]*\]|\S*[@:~]\S*)? ?[$\u276f] +(.*)", re.MULTILINE
)
_IMPORT = re.compile(r"[ \t]*(?:import [\w.]+(?: as \w+)?(?:[,;].*)?|from [\w.]+ import .+?)\s*(?:#.*)?")
_LOOKS_LIKE_CODE = re.compile(
    r"\s*(?:(?:def|class|for|while|if|elif|with|except|async) .*:\s*(?:#.*)?$|(?:try|else|finally):"
    r"|return\b|@\w|[A-Za-z_][\w.\[\]'\", ]*[-+*/]?= ?[^=]|[A-Za-z_][\w.]*\(|import \w+$|from \S+ import )"
)
_OUTPUT_START = re.compile(
    r"\s*(?:Traceback \(most|Fatal Python error|-{20}|File \".*\", line \d|\(gdb\)|#\d+ +0x)"
)
_EXCEPTION = re.compile(r"\s*(?:Traceback \(most|[\w.]+(?:Error|Exception)\b)")
_PYTHON_2_PRINT = re.compile(r"^([ \t]*)print +(?![=(>])(.+)$")
_OTHER_LANGUAGES = re.compile(
    r"c|cpp|c\+\+|cython|rust|java|js|javascript|json|ya?ml|toml|ini|xml|diff|sql|r|csv"
)
_PREFORMATTED = re.compile(r"<pre>(?:<code>)?([^<]*)(?:</code>)?</pre>")
_CRAMPED_FENCE = re.compile(r"^```((?:import|from) [^`]*)```", re.MULTILINE)
_CODE_IN_PROSE = re.compile(r"`((?:import |from |python[\d.]* -c )[^`;]*;[^`]+)`")
_TITLE = re.compile(r"#+ .*|\*\*[^*]+\*\*:?|[A-Z][\w ]{2,40}")
_MOST_BLOCKS = 300
_MOST_UNFENCED_LINES = 1000
_MOST_REPAIRS = 50
_LONGEST_LINE = 10_000


@dataclass(frozen=True)
class CodeBlock:
    """A stretch of a report that was set apart as code, or reads as Python."""

    line: int  # of its first line of code, counting from 1
    text: str
    heading: str  # the nearest one above it
    introduction: str  # the last line of prose before it
    entries: tuple[Entry, ...] = ()  # its Python, if it has any
    damage: str | None = None  # why its Python does not parse

    @property
    def last_line(self) -> int:
        return self.line + self.text.rstrip().count("\n")

    @cached_property
    def tree(self) -> ast.Module:
        trees = (sources.parse(without_magics(entry.code)) for entry in self.entries)
        return ast.Module([node for tree in trees for node in tree.body], [])

    @property
    def shell(self) -> str:
        """Its text as shell code: only what follows a prompt, if it has prompts."""
        prompted = _SHELL_PROMPT.findall(self.text)
        return "\n".join(prompted) if prompted else self.text


def blocks_of(report: str) -> list[CodeBlock]:
    from markdown_it import MarkdownIt

    report = _PREFORMATTED.sub(lambda found: html.unescape(found[1]), report)
    report = _CRAMPED_FENCE.sub(r"\1", report)
    lines = report.split("\n")
    # Without HTML, a fence directly after <details> is still a fence.
    tokens = MarkdownIt("commonmark", {"html": False}).disable(["inline", "code"]).parse(report)
    fences = {token.map[0]: token for token in tokens if token.type == "fence" and token.map}
    blocks: list[CodeBlock] = []
    heading, introduction, index = "", "", 0
    while index < len(lines):
        if len(blocks) > _MOST_BLOCKS:
            raise BadInput(
                f"The report has over {_MOST_BLOCKS} blocks of code.", "Keep the comment that has the crash."
            )
        line = lines[index]
        if (fence := fences.get(index)) and fence.map:
            block = CodeBlock(index + 2, fence.content, heading, f"{introduction} {fence.info}")
            is_other = _OTHER_LANGUAGES.fullmatch(fence.info.strip().lower())
            blocks.append(block if is_other else _with_python(block, is_fenced=True))
            index, introduction = fence.map[1], ""
        elif _starts_code(line) and not _OUTPUT_START.match(lines[index - 1] if index else ""):
            end = min((start for start in fences if start > index), default=len(lines))
            text = "\n".join(_unfenced(lines[index : min(end, index + _MOST_UNFENCED_LINES)]))
            blocks.append(_with_python(CodeBlock(index + 1, text, heading, introduction), is_fenced=False))
            index, introduction = blocks[-1].last_line, ""
        else:
            spans = (
                CodeBlock(index + 1, span, heading, line)
                for span in _CODE_IN_PROSE.findall(line[:_LONGEST_LINE])
            )
            blocks += [_with_python(span, is_fenced=True) for span in spans]
            heading = line.strip("#*: ") if _TITLE.fullmatch(line.strip()) else heading
            index, introduction = index + 1, line.strip()[:_LONGEST_LINE] or introduction
    return blocks


def _starts_code(line: str) -> bool:
    is_command = re.match(r"\s*(?:\$ |python[\d.]* -c |pip3? install )", line)
    return len(line) < _LONGEST_LINE and bool(_PROMPT.match(line) or _IMPORT.fullmatch(line) or is_command)


def _unfenced(lines: list[str]) -> Iterator[str]:
    """The lines that can belong to code which begins on the first, and which no fence ends."""
    margin = re.match(r"[ \t]*", lines[0])
    is_script = _IMPORT.fullmatch(lines[0])
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        if line.strip() and margin and not line.startswith(margin[0]):
            return
        if not is_script and not line.strip() and not _PROMPT.match(following):
            return
        yield line


def _with_python(block: CodeBlock, is_fenced: bool) -> CodeBlock:
    lines = dedent(block.text).split("\n")
    if any(len(line) > _LONGEST_LINE for line in lines) and not sources.parse(dedent(block.text)).body:
        return block
    if any(map(_PROMPT.match, lines)) and not _is_python(sources.parse(dedent(block.text))):
        return replace(block, entries=tuple(_typed(lines)))
    is_shell = re.search(" -c |<<", block.text)
    embedded = is_shell and (shell_code.python_in(block.shell) or shell_code.python_in(block.text))
    if embedded and not _is_python(sources.parse(dedent(block.text))):
        return replace(block, entries=(Entry(embedded[0], shows_value=False),))
    # A script may be shown by `$ cat repro.py`.
    first = next((n for n, line in enumerate(lines) if line.strip() and not _SHELL_PROMPT.match(line)), 0)
    code, damage = _script_in([""] * first + lines[first:], is_fenced)
    if damage and any(map(_IMPORT.fullmatch, lines)):
        line = block.line + (damage.lineno or 1) - 1
        return replace(block, entries=(Entry(code),), damage=f"line {line}: {damage.msg}")
    block = block if is_fenced else replace(block, text=code)
    if damage or not _is_python(sources.parse(without_magics(code))):
        return block
    return replace(block, entries=(Entry(code, shows_value=False),))


def _script_in(lines: list[str], is_fenced: bool) -> tuple[str, SyntaxError | None]:
    """The lines without the output or prose that follows the code, and the error that remains, if any."""
    for _ in range(_MOST_REPAIRS):
        code = "\n".join(lines)
        try:
            tree = sources.parse_or_error(without_magics(code))
        except BadInput as error:
            return code, SyntaxError(error.message)
        if isinstance(tree, ast.Module):
            # Prose and output can parse: "Environment", "Killed", "TypeError: oops".
            while tree.body and _is_prose(tree.body[-1], tree, lines[tree.body[-1].lineno - 1]):
                del lines[tree.body.pop().lineno - 1 :]
            return "\n".join(lines), None
        at = min((tree.lineno or 1), len(lines)) - 1
        if _PYTHON_2_PRINT.match(lines[at]):
            lines[at] = _PYTHON_2_PRINT.sub(r"\1print(\2)", lines[at])
        elif _LOOKS_LIKE_CODE.match(lines[at]) or (lines[at][:1].isspace() and _follows_code(lines, at)):
            return code, tree
        elif is_fenced and at and _code_goes_on(lines[at:]):
            lines[at] = ""
        else:
            lines = lines[:at]
    return "", None


def _follows_code(lines: list[str], at: int) -> bool:
    return not _OUTPUT_START.match(lines[at]) and at > 0 and bool(lines[at - 1].strip())


def _code_goes_on(lines: list[str]) -> bool:
    for line in lines:
        if _OUTPUT_START.match(line) or _SHELL_PROMPT.match(line):
            return False
        if _LOOKS_LIKE_CODE.match(line) and sources.parse(line).body:
            return True
    return False


def _is_prose(statement: ast.stmt, tree: ast.Module, text: str) -> bool:
    """Whether a last statement is only words, which the code before it does not define."""
    if isinstance(statement, ast.AnnAssign):
        return statement.value is None
    words = sources.used_names(statement) if isinstance(statement, ast.Expr) else set()
    return bool(words) and words <= sources.free_names(tree) and not re.search(r"\w[.(\[]\S", text)


def _is_python(tree: ast.Module) -> bool:
    """Lists of versions and of variables can parse too, but import, define and call nothing."""
    telling = (ast.Import, ast.ImportFrom, ast.Call, ast.FunctionDef, ast.ClassDef, ast.Subscript, ast.Delete)
    computes = any(
        isinstance(node, ast.Assign) and isinstance(node.value, ast.BinOp | ast.List) for node in tree.body
    )
    operates = any(
        isinstance(node, ast.BinOp) and not isinstance(node.op, ast.Sub | ast.Div) for node in ast.walk(tree)
    )
    return computes or operates or any(isinstance(node, telling) for node in ast.walk(tree))


def _typed(lines: list[str]) -> Iterator[Entry]:
    """What was typed at each prompt of a transcript. An unfinished statement goes on without a prompt too."""
    starts = [index for index, line in enumerate(lines) if _PROMPT.match(line)]
    # Some paste a script, and mark only its last lines or its output with a prompt.
    before = "\n".join(lines[: starts[0]])
    entries = [Entry(before, shows_value=False)] if _is_python(sources.parse(before)) else []
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=True):
        typed, rest = [_PROMPT.sub("", lines[start], count=1)], lines[start + 1 : end]
        while rest and (_CONTINUATION.match(rest[0]) or _goes_on(typed, rest)):
            typed.append(_CONTINUATION.sub("", rest[0], count=1) if _CONTINUATION.match(rest[0]) else rest[0])
            del rest[0]
        code = "\n".join(_PYTHON_2_PRINT.sub(r"\1print(\2)", line) for line in typed)
        if (
            entries
            and (code[:1].isspace() or not _parses(entries[-1].code))
            and _parses(f"{entries[-1].code}\n{code}")
        ):
            code = f"{entries.pop().code}\n{code}"  # a block whose every line has the first prompt
        entries.append(Entry(code, raised=any(map(_EXCEPTION.match, rest))))
    for entry in entries:
        if (
            entry.code.strip()
            and not re.fullmatch(r"(exit|quit)(\(\))?\s*", entry.code)
            and _parses(entry.code)
        ):
            yield entry


def _goes_on(typed: list[str], rest: list[str]) -> bool:
    code = "\n".join(typed)
    if _parses(code):
        return bool(_IMPORT.fullmatch(rest[0])) or (
            typed[-1][:1].isspace() and _parses(f"{code}\n{rest[0]}") and rest[0][:1].isspace()
        )
    return any(
        _parses("\n".join([code, *rest[: count + 1]])) for count in range(min(len(rest), _MOST_REPAIRS))
    )


def _parses(code: str) -> bool:
    return isinstance(sources.parse_or_error(without_magics(code)), ast.Module)
