"""Whether a cell is what its case says it should be."""

import re
from collections.abc import Mapping, Sequence

from harness.spec.model import Expectation
from harness.spec.outcomes import Outcome
from harness.spec.versions import unmet
from harness.verdicts.exceptions import raised
from harness.verdicts.outcomes import deciding_stack, outcome_of
from harness.verdicts.results import Cell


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
        for exception in [raised(attempt.stderr) for attempt in deciding] or [cell.exception]:
            if not re.search(expectation.exception, str(exception or "")):
                seen = exception or "its output"
                return f"error as expected, but {seen} does not match {expectation.exception}"
    return None
