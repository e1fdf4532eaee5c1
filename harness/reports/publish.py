"""Writes the published files, and never replaces or removes a file of the user's."""

import os
import re
from pathlib import Path

from harness.errors import BadInput
from harness.files import write_atomically
from harness.reports.layout import Table
from harness.reports.published import MADE_BY
from harness.reports.published.page import page
from harness.reports.published.readme import readme
from harness.verdicts.results import Results

PAGES = ("index.html", "README.md")
EXTRAS = ("heatmap.svg", "heatmap.png", "results.csv", "badge.svg")

# How our files start. A user's file that only mentions crashmatrix does not match.
_OUR_OWN = re.compile(
    rb"(<!doctype html>\n|<svg .*\n)?<!-- %(made)b|case,variant,environment,outcome,role,subject,"
    rb"|(?s:<\?xml .*<dc:title>|\x89PNG.*Software\0)%(made)b" % {b"made": MADE_BY.encode()}
)


def write_reports(results: Results, folder: Path, *, everything: bool = True) -> None:
    """Writes index.html and README.md, and with `everything` the heat map, the CSV and the badge.

    Without it, those of an earlier run are removed, since they would contradict the table.
    """
    check_folder(folder, everything=everything)
    table = Table(results)
    contents = _extras(table) if everything else {}
    contents["index.html"] = page(table, everything=everything)
    contents["README.md"] = readme(table, everything=everything).encode()
    try:
        for name, content in contents.items():
            write_atomically(folder / name, content)
        for name in EXTRAS:
            if name not in contents and not _is_foreign(folder / name):
                (folder / name).unlink(missing_ok=True)
    except OSError as error:
        raise BadInput(
            f"Cannot write the table into {folder}: {error}", "Name another folder with --out."
        ) from error


def check_folder(folder: Path, *, everything: bool = True) -> None:
    """Refuses a folder in which a report would replace somebody's own file, as with `--out .`."""
    for name in PAGES + EXTRAS if everything else PAGES:
        if _is_foreign(folder / name):
            raise BadInput(
                f"{folder / name} was not made by crashmatrix, and the table would replace it.",
                "Move that file away, or name another folder with --out.",
            )


def _is_foreign(path: Path) -> bool:
    """Whether something is there that crashmatrix did not write. It writes no links and no empty files."""
    if not os.path.lexists(path):
        return False
    if path.is_symlink() or not path.is_file() or not os.access(path, os.R_OK):
        return True
    with path.open("rb") as file:
        return not _OUR_OWN.match(file.read(2048))


def _extras(table: Table) -> dict[str, bytes]:
    # matplotlib and pandas take a second to import, which a filtered run does not spend.
    from harness.reports.published.badge import badge
    from harness.reports.published.heatmap import pictures
    from harness.reports.published.spreadsheet import csv

    return dict(zip(EXTRAS, (*pictures(table), csv(table), badge(table)), strict=True))
