import io
import re

import pytest
from msgspec.structs import replace
from rich.console import Console

from harness.errors import Obstacle
from harness.reports.terminal import print_table
from harness.spec.model import Expectation
from harness.spec.outcomes import Outcome
from harness.verdicts.memory_errors import FOUND
from harness.verdicts.observations import Death, Frame
from harness.verdicts.results import FailedRerun, Results, VariantInfo
from tests.reports.samples import ATTEMPTS, STACK, case, cell, hostile, ordinary, results, series


def printed(found, **options):
    file = io.StringIO()
    print_table(found, Console(file=file, **{"width": 80, "force_terminal": False} | options))
    return file.getvalue()


def lines(found):
    return [" ".join(line.split()) for line in printed(found).splitlines()]


def test_many_cases_share_a_table_under_their_package():
    names = [f"case-{number}" for number in range(11)]
    cells = [one for name in names for one in series("pass", "hang", "pass", case=name)]
    found = lines(results(cells, [case(name) for name in names]))
    assert found[:12] == ["lib 1.0 1.1 1.2", *(f"{name} pass hang pass" for name in names)]


def test_the_table_then_each_reason_once():
    found = lines(ordinary())
    assert found[:3] == [
        "crash: segfault and hang in lib 1.1 to 1.2",
        "lib 1.0 1.1 1.2 1.3 1.4 unknown",
        "main pass segfault hang pass unavailable missing",
    ]
    assert {"release_buffer (lib-1.1 and lib-1.2)", "error: ValueError (lib-1.3)"} <= set(found)
    assert "quiet: has not crashed, but lib-1.4 and lib-1.5 gave no evidence" in found
    assert "main pass pass pass? error! unavailable missing" in found
    for reason in ("expected pass, got error", "3 attempts are too few", "unavailable: it is unavailable"):
        assert found.count(reason) == 1


def test_one_variant_is_a_list_of_releases():
    cells = series("pass", "error", "broken")
    cells.append(cell("segfault", "1.3", counts={Outcome.SEGFAULT: 4, Outcome.PASS: 6}))
    assert lines(results(cells))[1:6] == [
        "lib outcome k/n",
        "1.0 pass 3/3",
        "1.1 error 3/3 ValueError: empty",
        "1.2 broken",
        "1.3 segfault 4/10 release_buffer; 4 of 10 segfault, 6 pass",
    ]


def test_what_a_memory_checker_found_is_the_headline():
    report = (
        "<error><unique>0</unique><kind>InvalidRead</kind><what>Invalid read of size 8</what><stack/></error>"
    )
    attempt = replace(ATTEMPTS["error"], exit_status=FOUND, stderr=report)
    found = lines(results([cell("error", attempts=(attempt,))]))
    assert found[0] == "crash: an invalid memory access in lib-1.0"


def test_a_list_names_every_axis():
    cells = [cell("pass", environment=f"e{n}", others={"helper": f"{n}.0"}) for n in (2, 1)]
    found = lines(results(cells, [case(packages=("lib", "helper"))]))
    assert found[1:4] == ["lib helper outcome k/n", "1.0 1.0 pass 3/3", "1.0 2.0 pass 3/3"]


def test_untraced_and_unwatched_attempts_are_marked():
    attempt = replace(ATTEMPTS["pass"], traced=False, unseen="child processes: ptrace is refused")
    found = lines(results([cell("pass", attempts=(attempt,))]))
    assert {"1.0 pass*~ 3/3", "child processes: ptrace is refused", "~ some attempts ran untraced"} <= set(
        found
    )


def test_left_over_processes_a_crashed_child_and_a_failed_rerun_are_named():
    child = replace(
        ATTEMPTS["segfault"], deaths=(Death(signal="SIGSEGV", stack=replace(STACK, first=False)),)
    )
    rerun = FailedRerun(date="2027-02-03T00:00:00Z", outcome=Outcome.UNAVAILABLE, reason="no index")
    cells = [
        cell("pass", attempts=(replace(ATTEMPTS["pass"], left_over=("sleep 9",)),)),
        cell("segfault", "1.1", attempts=(child,), failed_rerun=rerun),
    ]
    assert {
        "1.0 pass& 3/3",
        "still running when the reproducer ended, so we ended: sleep 9",
        "1.1 segfault< 3/3 release_buffer, in a child process",
        "measured on 2027-01-02; a rerun on 2027-02-03 was unavailable: no index",
    } <= set(lines(results(cells)))


def test_another_crash_is_not_shown_as_the_cases_own():
    frames = (Frame("load_plugins", "libother.so", 1), Frame("initialize", "libother.so", 2))
    other = cell("segfault", "1.1", frames=frames, signature="load_plugins", surprise="expected pass")
    cells = [cell("segfault", expected=(Outcome.SEGFAULT,)), other, *series("pass", "pass", variant="b")]
    main = VariantInfo(
        name="main", expect=(Expectation(when={"lib": "==1.0"}, outcomes=(Outcome.SEGFAULT,)),)
    )
    found = lines(results(cells, [replace(case(), variants=(main,))]))
    assert found[0] == "crash: segfault in lib since 1.0, no fix known"
    assert found[2:6] == ["main segfault segfault!#", "b pass pass", "release_buffer (lib-1.0)", ""]
    assert "load_plugins: not the crash that the case describes" in found
    assert found[-1] == "Cells: 1 segfault, 1 segfault#, 2 pass."


def test_an_error_before_the_crashing_line_is_no_fix_and_no_package_is_blamed():
    early = cell("error", "1.1", obstacle=Obstacle.NOT_REACHED, inconclusive="it stopped at an earlier line")
    found = lines(results([cell("segfault"), early]))
    assert "lib" not in found[0]
    assert {"1.1 error# 3/3 ValueError: empty", "it stopped at an earlier line"} <= set(found)


@pytest.mark.parametrize("width", [40, 80, 130])
def test_a_wide_table_becomes_bars_and_loses_no_release(width):
    found = results(series(*["pass", "segfault"] * 9) + series(*["hang"] * 18, variant="b"))
    text = printed(found, width=width)
    assert max(map(len, text.splitlines())) <= width
    grid = text[text.index("\n") : text.index("release_buffer")]
    assert sorted(map(int, re.findall(r"1\.(\d+)", grid))) == list(range(18))
    bar = "".join(re.findall(r"^  main +(\S+)", grid, re.MULTILINE))
    assert re.fullmatch("(=+S+){9}", bar)
    assert "S segfault" in " ".join(text.split())


def test_a_split_release_names_what_differs():
    cells = [cell("pass"), cell("hang", environment="new", others={"python": "3.13.0"})]
    found = lines(results(cells + [replace(one, variant="b") for one in cells]))
    assert {"main hang/pass", "1.0: hang with python 3.13.0; pass with python 3.11.0"} <= set(found)


def test_colour_only_on_a_terminal_and_never_under_no_color(monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    colour = re.compile(r"\x1b\[[\d;]*3\dm")
    assert "\x1b" not in printed(ordinary())
    assert colour.search(printed(ordinary(), force_terminal=True, color_system="standard"))
    monkeypatch.setenv("NO_COLOR", "1")
    assert not colour.search(printed(ordinary(), force_terminal=True, color_system="standard"))


@pytest.mark.parametrize(
    "text", ["[red]x[/oops] :smile:", "\x1b[2J\x9b\r\u202e", "::error::x", "a ##[error]x"]
)
def test_text_stays_text(text):
    output = printed(hostile(text))
    assert not re.search(r"[\x1b\x9b\r\u202e]|^\s*::|##\[", output, re.MULTILINE)
    assert ("[red]x[/oops] :smile:" in output) == text.startswith("[red]")


def test_results_without_evidence_say_why():
    assert lines(Results(cells=())) == ["Cells: none."]
    assert "skipped: it is skipped" in lines(results(series("skipped")))
