"""Whether a cell is what its case says it should be, and whether a crash is the case's own."""

import re
from collections.abc import Iterable, Mapping, Sequence

from harness.spec.model import Expectation
from harness.spec.outcomes import Outcome
from harness.spec.versions import unmet
from harness.verdicts.endings import failures_of
from harness.verdicts.outcomes import deciding_stack, outcome_of
from harness.verdicts.results import Cell, CellKey, VariantInfo
from harness.verdicts.signatures import heap_damage, same_crash


def expectation_for(expectations: Sequence[Expectation], packages: Mapping[str, str]) -> Expectation | None:
    return next((expectation for expectation in expectations if not unmet(expectation.when, packages)), None)


def surprise_in(cell: Cell, expectation: Expectation | None) -> str | None:
    if expectation is None or not cell.outcome.is_evidence:
        return None
    if cell.outcome not in expectation.outcomes:
        return f"expected {' or '.join(expectation.outcomes)}, measured {cell.outcome}"
    deciding = [attempt for attempt in cell.attempts if outcome_of(attempt) is cell.outcome]
    if expectation.frame and cell.outcome.is_bad:
        stacks = [stack.frames for stack in map(deciding_stack, deciding) if stack] or [cell.frames]
        lines = [f"{frame.function or ''} {frame.module or ''}" for frames in stacks for frame in frames]
        # With no stack at all there is nothing to differ: the attempt says what could not be seen.
        if lines and not any(re.search(expectation.frame, line) for line in lines):
            return f"{cell.outcome} as expected, but no frame matches {expectation.frame}"
    if expectation.exception and cell.outcome is Outcome.ERROR:
        failures = [[str(one.exception) for one in failures_of(attempt)] for attempt in deciding]
        for some in failures or [[str(cell.exception or "")]]:
            if not any(re.search(expectation.exception, text) for text in some or [""]):
                seen = next(filter(None, some), "its output")
                return f"error as expected, but {seen} does not match {expectation.exception}"
    if expectation.statuses and cell.outcome is Outcome.ERROR:
        for status in {attempt.exit_status for attempt in deciding}.difference(expectation.statuses):
            return f"error as expected, but with exit status {status}"
    return None


def unrelated_crashes(cells: Iterable[Cell], variants: Sequence[VariantInfo]) -> set[CellKey]:
    """Of one case's cells, the triggers' failures that are not the one that the case is about.

    A package that crashes on import fails every case in its environment, and is none of their crashes. So
    an unexpected failure must resemble an expected one that was measured, or fit what the case describes.
    """
    others = {variant.name for variant in variants if variant.role != "trigger"}
    failures = [cell for cell in cells if cell.outcome.is_bad and cell.variant not in others]
    known = {(cell.outcome, cell.frames): cell for cell in failures if cell.expected and not cell.surprise}
    expectations = (one for variant in variants if variant.name not in others for one in variant.expect)
    described = [one for one in expectations if any(outcome.is_bad for outcome in one.outcomes)]

    def is_unrelated(cell: Cell) -> bool:
        likenesses = {same_crash(cell, other) for other in known.values()}
        if not described or "same" in likenesses or (cell.expected and not cell.surprise):
            return False
        # A damaged heap ends in one signal or another, anywhere.
        fits = heap_damage(cell) or any(not surprise_in(cell, expectation) for expectation in described)
        return likenesses == {"different"} or not fits

    return {cell.key for cell in failures if is_unrelated(cell)}
