"""The cells as CSV, one a row."""

import pandas

from harness.reports.layout import Table
from harness.reports.phrases import counts, one_line

COLUMNS = (
    *("case", "variant", "environment", "outcome", "role", "subject", "subject_version", "deciding_packages"),
    *("bad_attempts", "attempts", "untraced_attempts", "counts", "signature", "exception", "reason"),
    *("expected", "surprise", "inconclusive", "unseen", "date", "engine"),
)


def csv(table: Table) -> bytes:
    """Missing cells have rows too, so that counting rows cannot overlook them."""
    rows = []
    for case in table.cases:
        subject = case.packages[0] if case.packages else ""
        for variant in case.variants:
            for environment in table.environments:
                key = (case.name, variant.name, environment)
                cell = table.cells.get(key)
                if cell is None:
                    rows.append([*map(_inert, (*key, "missing", variant.role, subject))])
                    continue
                evidence = cell.outcome.is_evidence
                values = (
                    *(*key, cell.outcome, variant.role, subject, cell.packages.get(subject)),
                    " ".join(
                        f"{name}=={cell.packages[name]}" for name in case.packages if name in cell.packages
                    ),
                    # Left empty without evidence: "0 bad attempts" would read as a pass.
                    cell.bad if evidence else None,
                    cell.total,
                    sum(not attempt.traced for attempt in cell.attempts),
                    *(counts(cell.counts), cell.signature, cell.exception, cell.reason),
                    *(" ".join(cell.expected or ()), cell.surprise, cell.inconclusive),
                    "; ".join(dict.fromkeys(attempt.unseen for attempt in cell.attempts if attempt.unseen)),
                    cell.provenance and cell.provenance.date,
                    cell.provenance and cell.provenance.machine.engine,
                )
                rows.append([*map(_inert, values)])
    frame = pandas.DataFrame(
        [row + [""] * (len(COLUMNS) - len(row)) for row in rows], columns=COLUMNS, dtype=object
    )
    return frame.to_csv(index=False, lineterminator="\n").encode()


def _inert(value: object) -> str:
    """A spreadsheet runs a field that starts like a formula, unless an apostrophe comes first."""
    if value is None:
        return ""
    text = one_line(str(value), 2000)
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text
