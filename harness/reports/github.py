"""What a run tells GitHub Actions."""

import os
import sys
from pathlib import Path

from harness.reports.layout import Table
from harness.reports.phrases import one_line
from harness.reports.published.readme import job_summary
from harness.verdicts.results import Results

SUMMARY_LIMIT = 1024 * 1024  # GitHub drops a step's whole summary above this
_MOST_ANNOTATIONS = 10  # and shows no more errors than this for a step


def announce(results: Results) -> None:
    """Annotates the surprises and appends the table to the job's summary. Elsewhere it does nothing."""
    if os.environ.get("GITHUB_ACTIONS") == "true":
        surprises = [cell for cell in results.cells if cell.surprise]
        shown = surprises if len(surprises) <= _MOST_ANNOTATIONS else surprises[: _MOST_ANNOTATIONS - 1]
        for cell in shown:
            _annotate("error", f"{cell.case}/{cell.variant} in {cell.environment}", cell.surprise or "")
        if rest := len(surprises) - len(shown):
            _annotate("error", "More surprises", f"{rest} more cells are not as expected: see the summary.")
    if name := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with Path(name).open("ab") as file:
                file.write(f"\n{job_summary(Table(results), SUMMARY_LIMIT - file.tell() - 1)}".encode())
        except OSError as error:
            # The measurements are saved, and their exit status matters more than this.
            _annotate("warning", "No job summary", str(error))


def _annotate(level: str, title: str, message: str) -> None:
    title = one_line(title).replace("%", "%25").replace(":", "%3A").replace(",", "%2C")
    print(f"::{level} title={title}::{one_line(message).replace('%', '%25')}", file=sys.stderr)
