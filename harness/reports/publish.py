"""Writing the published files."""

from html import escape
from pathlib import Path

from harness.files import write_atomically
from harness.reports.layout import Table
from harness.reports.markdown import readme
from harness.verdicts.results import Results


def write_reports(results: Results, folder: Path, *, everything: bool = True) -> None:
    """Writes index.html and README.md."""
    text = readme(Table(results), everything=False)
    write_atomically(folder / "README.md", text.encode())
    write_atomically(
        folder / "index.html", f"<!doctype html><meta charset=utf-8><pre>{escape(text)}</pre>".encode()
    )
