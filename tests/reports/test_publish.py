import csv
import io
import re
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from matplotlib.image import imread
from msgspec.structs import replace

from harness.errors import BadInput
from harness.reports import github
from harness.reports.layout import Table
from harness.reports.publish import EXTRAS, PAGES, write_reports
from harness.reports.published.badge import message_and_colour
from harness.reports.published.heatmap import pictures
from harness.reports.published.readme import readme
from harness.reports.published.spreadsheet import csv as spreadsheet
from harness.verdicts.results import EnvironmentInfo, Results, write_results
from tests.commands import crashmatrix
from tests.reports.samples import cell, hostile, large, ordinary, results, series


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def report(*arguments, **variables):
    return crashmatrix("report", *arguments, variables=variables)


def test_a_terminal_that_lacks_a_letter_gets_it_spelled_out(tmp_path):
    write_results(Results(cells=(cell("segfault", case="zoë"),)), tmp_path)
    done = report(tmp_path, PYTHONIOENCODING="ascii")
    assert (done.returncode, r"zo\xeb" in done.stdout) == (0, True), done.stderr


def test_the_command_makes_the_same_bytes_from_results_json_alone(tmp_path):
    write_results(ordinary(), tmp_path / "measured")
    (tmp_path / "matplotlibrc").write_text("font.family: serif\nsavefig.bbox: tight\n")
    write_reports(ordinary(), tmp_path / "direct")
    done = report(
        tmp_path / "measured", "--out", tmp_path / "site", MATPLOTLIBRC=str(tmp_path), PYTHONHASHSEED="7"
    )
    assert done.returncode == 0, done.stderr
    assert "segfault and hang in lib 1.1 to 1.2" in done.stdout
    assert contents(tmp_path / "site").keys() == {*PAGES, *EXTRAS}
    assert contents(tmp_path / "site") == contents(tmp_path / "direct")


def test_the_command_refuses_what_is_not_results(tmp_path):
    (tmp_path / "results.json").write_text('{"schema": 1, "cells": [{"case": 3}]}')
    done = report(tmp_path)
    assert (done.returncode, "Traceback" in done.stderr) == (2, False)
    assert contents(tmp_path).keys() == {"results.json"}


def test_a_quick_report_leaves_nothing_stale_or_linked(tmp_path):
    write_reports(ordinary(), tmp_path)
    write_reports(results(series("pass")), tmp_path, everything=False)
    left = contents(tmp_path)
    assert left.keys() == set(PAGES)
    assert not [name for name in EXTRAS for page in left.values() if name.encode() in page]


@pytest.mark.parametrize("mine", ["mine", "", "# Ours\n<!-- Made by crashmatrix -->"])
@pytest.mark.parametrize("name", PAGES + EXTRAS)
def test_a_file_of_the_users_is_neither_replaced_nor_removed(tmp_path, name, mine):
    (tmp_path / name).write_text(mine)
    with pytest.raises(BadInput, match="was not made by crashmatrix"):
        write_reports(ordinary(), tmp_path)
    assert contents(tmp_path) == {name: mine.encode()}
    if name in EXTRAS:
        write_reports(ordinary(), tmp_path, everything=False)
        assert (tmp_path / name).read_text() == mine


def test_a_link_of_the_users_is_not_replaced(tmp_path):
    (tmp_path / "README.md").symlink_to("not-there-yet")
    with pytest.raises(BadInput, match="was not made by crashmatrix"):
        write_reports(ordinary(), tmp_path, everything=False)


def test_a_folder_that_cannot_be_made_is_bad_input(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(BadInput, match="Cannot write"):
        write_reports(ordinary(), tmp_path / "file", everything=False)


@pytest.mark.parametrize(
    "found", [Results(cells=()), results(series("skipped")), hostile("</svg>$\\x{$ \0 漢")]
)
def test_odd_results_still_give_sound_files(tmp_path, found):
    write_reports(found, tmp_path)
    for name in ("heatmap.svg", "badge.svg"):
        assert ElementTree.parse(tmp_path / name).getroot().tag.endswith("svg")


def test_one_crash_among_hundreds_of_columns_is_still_painted():
    def reddish(outcome):
        outcomes = ["pass", "error"] * 150 + [outcome] + ["pass", "error"] * 150
        picture = imread(io.BytesIO(pictures(Table(results(series(*outcomes))))[1]))
        table = picture[: len(picture) * 3 // 5]  # above the legend
        return ((table[..., 0] - table[..., 1]) > 0.3).any()

    assert (reddish("segfault"), reddish("skipped")) == (True, False)


def test_the_readme_has_a_table_for_each_case():
    text = readme(Table(ordinary()), everything=True)
    rows = [re.sub(r"[^\w|?!]", "", line) for line in text.splitlines() if line.startswith("| main")]
    assert rows == [
        "|main|pass|segfault|hang|pass|unavailable|missing|",
        "|main|pass|pass|pass?|error!|unavailable|missing|",
        "|main|segfault|missing|",
    ]
    assert "Last good: 1.0. First fixed: 1.3." in text
    assert "[Report](https://example.org/report/1)" in text


@pytest.mark.parametrize(
    "text",
    [
        "<img src=x onerror=y>",
        "a|b\n\n# c",
        "![a](b) *c* `d` ~~e~~ \\",
        "1. a",
        "- a",
        "> a",
        "&amp;",
        "javascript:a",
    ],
)
def test_text_stays_text_in_markdown(text):
    def shape(text):
        tokens = (
            MarkdownIt("commonmark")
            .enable(["table", "strikethrough"])
            .parse(readme(Table(hostile(text)), everything=False))
        )
        inner = [child for token in tokens for child in token.children or ()]
        words = [child.content for child in inner if child.type == "text"]
        return [token.type for token in tokens + inner if token.type != "text"], words

    structure, words = shape(text)
    assert structure == shape("harmless")[0]
    assert " ".join(text.split()) in words


def rows_of(found):
    return list(csv.DictReader(io.StringIO(spreadsheet(Table(found)).decode())))


def test_the_csv_has_a_row_for_every_planned_cell():
    rows = rows_of(results([cell("segfault", "1.10"), cell("broken", "2")], absent=["x"]))
    assert [(r["subject_version"], r["outcome"], r["bad_attempts"], r["attempts"]) for r in rows] == [
        ("1.10", "segfault", "3", "3"),
        ("2", "broken", "", "0"),
        ("", "missing", "", ""),
    ]


@pytest.mark.parametrize("text", ["=1+1", "\t=1+1", "@SUM(A1)", "-1+1", '+a","b\n=c'])
def test_no_field_of_the_csv_is_a_formula(text):
    rows = rows_of(hostile(text))
    assert rows[0]["signature"] == "'" + " ".join(text.split())
    assert not [field for row in rows for field in row.values() if field.startswith(tuple("=+-@\t\r"))]


@pytest.mark.parametrize(
    ("found", "message"),
    [
        (ordinary(), "1 surprise"),
        (results(series("segfault", "pass")), "no surprises, 1 of 1 case reproduced"),
        (results(series("pass", "unavailable"), absent=["x"]), "2 cells without evidence"),
        (results(series("skipped")), "no evidence"),
        (
            replace(
                results(series("pass", "unavailable")),
                environments=(EnvironmentInfo(name="lib-1.1", optional=True),),
            ),
            "no surprises, 0 of 1 case reproduced",
        ),
    ],
)
def test_the_badge(found, message):
    assert message_and_colour(Table(found))[0] == message


@pytest.fixture
def summary(tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary"))
    return tmp_path / "summary"


def test_nothing_is_announced_outside_github(monkeypatch, capsys):
    monkeypatch.delenv("GITHUB_ACTIONS", raising=False)
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)
    github.announce(ordinary())
    assert capsys.readouterr() == ("", "")


def test_a_surprise_is_one_escaped_annotation(summary, capsys):
    github.announce(results([cell("hang", environment="a,b::c", surprise="100%0A\n::warning::x")]))
    assert capsys.readouterr() == ("", "::error title=crash/main in a%2Cb%3A%3Ac::100%250A ::warning::x\n")
    assert "## Surprises" in summary.read_text()


def test_surprises_beyond_those_that_github_shows_are_counted(summary, capsys):
    github.announce(results(series(*["hang"] * 25, surprise="expected pass")))
    lines = capsys.readouterr().err.splitlines()
    assert (len(lines), "16 more" in lines[-1]) == (10, True)


def test_the_summary_is_appended_and_stays_under_the_limit(summary):
    earlier = "x" * (github.SUMMARY_LIMIT - 9000)
    summary.write_text(earlier)
    github.announce(large(20, 2, 20))
    text = summary.read_text()
    assert summary.stat().st_size <= github.SUMMARY_LIMIT
    assert text.startswith(f"{earlier}\n# Crash matrix")
    assert "### case-0" in text
    assert "The rest does not fit" in text


def test_a_summary_that_cannot_be_written_is_a_warning(summary, capsys):
    summary.mkdir()
    github.announce(results(series("pass")))
    assert capsys.readouterr().err.startswith("::warning title=No job summary::")
