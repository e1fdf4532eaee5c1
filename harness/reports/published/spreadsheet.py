"""The cells as CSV, one a row."""

from collections.abc import Mapping, Sequence
from itertools import product

import pandas

from harness.reports.layout import Table
from harness.reports.marks import Remark
from harness.reports.phrases import counts, one_line
from harness.verdicts.results import Cell

_COLUMNS = (
    *("case", "variant", "environment", "outcome", "role", "subject", "subject_version", "deciding_packages"),
    *("bad_attempts", "attempts", "untraced_attempts", "counts", "signature", "exception", "reason"),
    *("expected", "surprise", "inconclusive", "unseen", "date", "engine", "unrelated", "left_over", "kept"),
)


def csv(table: Table) -> bytes:
    """One row for each planned cell. Missing ones have a row too, so that counting cannot overlook them."""
    rows = []
    for case in table.cases:
        subject = case.packages[0] if case.packages else ""
        for variant, environment in product(case.variants, table.environments):
            key = (case.name, variant.name, environment)
            cell = table.cells.get(key)
            measured = _measured(cell, table.remarks[key], case.packages) if cell else ()
            values = (*key, cell.outcome if cell else "missing", variant.role, subject, *measured)
            rows.append(dict(zip(_COLUMNS, map(_inert, values), strict=False)))
    return pandas.DataFrame(rows, columns=_COLUMNS).to_csv(index=False, lineterminator="\n").encode()


def _measured(cell: Cell, remarks: Mapping[Remark, str], deciding: Sequence[str]) -> tuple[object, ...]:
    """The values from `subject_version` on."""
    return (
        cell.packages.get(deciding[0]) if deciding else None,
        " ".join(f"{name}=={cell.packages[name]}" for name in deciding if name in cell.packages),
        cell.bad if cell.outcome.is_evidence else None,  # without evidence, 0 would read as a pass
        cell.total,
        sum(not attempt.traced for attempt in cell.attempts),
        *(counts(cell.counts), cell.signature, cell.exception, cell.reason, " ".join(cell.expected or ())),
        *map(remarks.get, (Remark.SURPRISE, Remark.INCONCLUSIVE, Remark.UNWATCHED)),
        *(cell.date, cell.provenance and cell.provenance.machine.engine),
        *map(remarks.get, (Remark.UNRELATED, Remark.LEFT_OVER, Remark.KEPT)),
    )


def _inert(value: object) -> str:
    """A spreadsheet runs a field that starts like a formula, unless an apostrophe comes first."""
    text = "" if value is None else one_line(str(value), 2000)
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text
