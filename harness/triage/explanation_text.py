"""An explanation for a terminal, and as Markdown for a bug report."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import PurePosixPath

from harness.reports import evidence
from harness.reports.evidence import Excerpt, frame_text, thread_name
from harness.reports.phrases import counts
from harness.triage.causes import Cause, cause_in_plain_run
from harness.triage.explaining import Explanation
from harness.verdicts.memory_errors import FaultKind
from harness.verdicts.observations import Hang
from harness.verdicts.symbols import plain_function

_MOST_FRAMES = 8
_METHODS = {"plain": "a plain run", "memcheck": "memcheck", "asan": "AddressSanitizer"}


def explanation_lines(explanation: Explanation) -> list[str]:
    return evidence.as_lines(_excerpts(explanation))


def explanation_markdown(explanation: Explanation) -> str:
    return evidence.as_markdown(_excerpts(explanation))


def cause_headline(cause: Cause) -> str:
    """The cause in one sentence: its kind, its place, and what was observed."""
    site = cause.site
    place = f" in {plain_function(site.function) or site.module}" if site and site.module else ""
    place += f" ({PurePosixPath(site.file).name}:{site.line})" if site and site.file else ""
    if cause.kind is FaultKind.UNKNOWN:
        return f"Cause unknown. What was seen{place}: {cause.summary}."
    return f"{f'Probably {cause.kind}' if cause.doubt else cause.kind.capitalize()}{place}: {cause.summary}."


def _excerpts(explanation: Explanation) -> Iterator[Excerpt]:
    plain, cause = explanation.plain, explanation.cause
    if not plain.outcome.is_evidence:
        yield Excerpt(f"Nothing to explain: {plain.environment} is {plain.outcome}. {plain.reason}")
        return
    yield Excerpt(
        cause_headline(cause)
        if explanation.is_answer
        else "Nothing to explain: no plain run crashed, and no invalid access was seen."
    )
    if cause.doubt:
        yield Excerpt(cause.doubt)
    if source := cause.source:
        lines = [f"{'>' if n == source.line else ' '} {n:>5}  {text}" for n, text in source.context.items()]
        yield Excerpt(
            f"At line {source.line} of {source.file}:", [line.expandtabs(4)[:200] for line in lines]
        )
    attempt = evidence.deciding_attempt(plain)
    hang = attempt and attempt.hang
    victim = cause_in_plain_run(plain)
    is_news = cause.found_by != "plain" or cause.frames != victim.frames
    if is_news:
        stacks = {
            f"The fault, as {_METHODS[cause.found_by]} saw it, innermost frame first:": cause.frames,
            "The block was freed by:": cause.freed,
            "The block was allocated by:": cause.allocated,
        }
        for title, frames in stacks.items():
            if frames:
                yield Excerpt(title, [*dict.fromkeys(map(frame_text, frames))][:_MOST_FRAMES])
    yield Excerpt(f"Plain runs in {plain.environment}: {counts(plain.counts)}.")
    places = {each.site and plain_function(each.site.function) for each in (cause, victim)}
    is_shown_above = is_news and len(places) == 1 and None not in places
    yield from evidence.excerpts(plain, explanation.case.files, native=not is_shown_above)
    if hang:
        yield from _other_threads(hang)
    yield from map(Excerpt, explanation.notes)
    if not explanation.is_answer:
        yield Excerpt("If the crash is rare, `crashmatrix try` with --hunt or --vary may bring it out.")


def _other_threads(hang: Hang) -> Iterator[Excerpt]:
    """Who else waits where. Threads of one process that stand at one place are counted together."""
    alike = defaultdict(list)
    for stack in hang.stacks[1:]:
        alike[stack.pid, stack.frames, stack.python].append(stack)
    for first, *others in alike.values():
        where = [*evidence.native_lines(first.frames)[:4], *map(evidence.python_frame_text, first.python[:4])]
        more = f", and {len(others)} more like it," if others else ""
        yield Excerpt(f"Meanwhile {thread_name(first)}{more} stood in:", where)
