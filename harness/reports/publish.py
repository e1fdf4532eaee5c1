"""Writing the published files."""

from pathlib import Path

from harness.errors import BadInput
from harness.files import write_atomically
from harness.reports.layout import Table
from harness.reports.markdown import readme
from harness.reports.page import page
from harness.verdicts.results import Results

PAGES = ("index.html", "README.md")
EXTRAS = ("heatmap.svg", "heatmap.png", "results.csv", "badge.svg")

# Every file has one of these near its start, by which it is told from a file of the user's.
_CREATOR = "Made by crashmatrix"
_OUR_OWN = (_CREATOR.encode(), b"case,variant,environment,outcome,role,subject,")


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
    try:
        with path.open("rb") as file:
            start = file.read(2048)
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError:
        return True
    return bool(start) and not any(marker in start for marker in _OUR_OWN)


def _extras(table: Table) -> dict[str, bytes]:
    # matplotlib and pandas take a second to import, which a filtered run does not spend.
    from harness.reports.badge import badge
    from harness.reports.heatmap import pictures
    from harness.reports.spreadsheet import csv

    return dict(zip(EXTRAS, (*pictures(table, _CREATOR), csv(table), badge(table, _CREATOR)), strict=True))
