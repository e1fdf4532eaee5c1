"""index.html, opened from a file in headless Chromium."""

import shlex
import shutil
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace
from selenium import webdriver
from selenium.webdriver import Keys
from selenium.webdriver.support.ui import Select, WebDriverWait

from harness.redaction import WITHHELD
from harness.reports.publish import write_reports
from harness.spec.outcomes import Outcome
from harness.verdicts.results import PastNight
from tests.reports.samples import ATTEMPTS, PROVENANCE, case, cell, hostile, large, ordinary, results, series

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
DRIVER = shutil.which("chromedriver")
pytestmark = pytest.mark.skipif(
    not (CHROMIUM and DRIVER), reason="Chromium and chromedriver are not installed"
)


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = CHROMIUM
    for switch in (
        "--headless=new",
        "--no-sandbox",  # which root, as in a container, cannot have
        "--disable-dev-shm-usage",
        "--disable-background-networking",
        "--disable-component-update",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--window-size=1400,900",
    ):
        options.add_argument(switch)
    # With the driver's path given, Selenium downloads nothing and sends no statistics.
    with webdriver.Chrome(options, webdriver.ChromeService(DRIVER)) as started:
        yield started


class Page:
    def __init__(self, browser, folder):
        self.browser = browser
        self.folder = folder

    def open(self, found, suffix=""):
        write_reports(found, self.folder, everything=False)
        self.visit((self.folder / "index.html").as_uri() + suffix)

    def visit(self, address):
        self.browser.get("about:blank")
        self.browser.get(address)

    def one(self, selector):
        return self.browser.find_element("css selector", selector)

    def texts(self, selector):
        """Of the elements that can be seen."""
        script = "return [...document.querySelectorAll(arguments[0])].filter(e => e.checkVisibility())"
        return self.browser.execute_script(
            f"{script}.map(e => e.innerText.replace(/\\s+/g, ' ').trim())", selector
        )

    def marks(self, selector):
        """The release and the mark of each cell that can be seen."""
        script = "return [...document.querySelectorAll(arguments[0])].filter(e => e.checkVisibility())"
        return self.browser.execute_script(f"{script}.map(e => e.title)", selector)

    def undimmed(self):
        return [title.partition(": ")[2] for title in self.marks(".variant a:not(.dim)")]

    def look_up(self, text):
        """Each case's heading and reason, and what is said of other packages."""
        return self.browser.execute_script(
            """const box = document.querySelector("textarea");
            box.value = arguments[0];
            box.dispatchEvent(new Event("input"));
            return [...document.querySelectorAll("#answer :is(li small, p)")].map(
              e => `${e.closest("details")?.querySelector("b").textContent ?? ""} ${e.textContent}`.trim()
            )""",
            text,
        )

    def until(self, condition):
        return WebDriverWait(self.browser, 20, poll_frequency=0.02).until(lambda _: condition())

    def evidence(self):
        return self.until(lambda: self.texts("dialog"))[0]

    def press(self, *keys):
        for key in keys:
            self.browser.switch_to.active_element.send_keys(key)

    def choose(self, name, text):
        Select(self.one(f"[name={name}]")).select_by_visible_text(text)


@pytest.fixture
def page(browser, tmp_path):
    yield Page(browser, tmp_path)
    assert browser.get_log("browser") == []


def test_the_first_screen_says_which_releases_crash(page):
    page.open(ordinary())
    assert page.texts(".overall") == [
        "crash segfault and hang in lib 1.1 to 1.2; fixed in 1.3 pass segfault hang pass unavailable missing",
        "quiet has not crashed, but lib-1.4 and lib-1.5 gave no evidence "
        "pass pass? error! unavailable missing",
        "native segfault in the one environment measured segfault missing",
    ]
    assert "Workarounds that passed where a trigger failed: detour." in page.texts(".about li")
    assert page.one(".links a").get_attribute("href") == "https://example.org/report/1"
    assert page.browser.execute_script("return performance.getEntriesByType('resource')") == []


def test_a_cell_opens_to_its_evidence_in_one_click(page):
    attempts = (ATTEMPTS["pass"], replace(ATTEMPTS["pass"], traced=False), ATTEMPTS["segfault"])
    crashed = cell(
        "segfault",
        counts={Outcome.PASS: 2, Outcome.SEGFAULT: 1},
        attempts=attempts,
        provenance=replace(PROVENANCE, variables={"FLAGS": "a b", "HF_TOKEN": WITHHELD}),
        history=(PastNight("2027-01-01T00:00:00Z", Outcome.PASS, {Outcome.PASS: 3}),),
    )
    page.open(results([crashed]))
    page.one(".overall a.crash").click()
    shown = page.evidence()
    for expected in (
        "1 of 3 segfault, 2 pass",
        "release_buffer liblib.so+0x1234",
        "main crash.py:3",
        "last words",
        "1 of 3: exit status 0; untraced",
        "python 3.11.0",
        "Example CPU",
        "2027-01-02T03:04:05Z",
        "3 of 3 pass 2027-01-01",
        "crashmatrix run --case crash/main --env lib-1.0 --engine docker --set-env 'FLAGS=a b'",
        '--set-env HF_TOKEN="$HF_TOKEN"',
        "Withheld HF_TOKEN",
        "the process died of SIGSEGV at address 0x8. At line 3 of crash.py.",
        "crashmatrix shell crash/main lib-1.0",
    ):
        assert expected in shown
    assert page.texts("dialog h4")[0].startswith("1 of 3: SIGSEGV")
    page.browser.back()
    page.until(lambda: not page.texts("dialog"))


@pytest.mark.parametrize(
    ("address", "expected"),
    [
        ("crash/main/lib-1.2", "blocked at the time limit"),
        ("crash/main/lib%2D1.4", "it is unavailable"),
        ("quiet/main/lib-1.2", "3 attempts are too few"),
        ("crash/main/lib-1.5", "not run yet, or its job failed"),
        ("gone/%E0/x", "no such cell"),
    ],
)
def test_a_cell_has_its_own_link(page, address, expected):
    page.open(ordinary(), f"#{address}")
    assert expected in page.evidence()


def test_the_page_works_out_its_age_when_it_is_opened(page):
    def measured(days, version):
        date = (datetime.now(UTC) - timedelta(days=days)).isoformat()
        return cell("pass", version, provenance=replace(PROVENANCE, date=date))

    page.open(results([measured(9, "1.0"), measured(70, "1.1")]))
    assert page.texts("#age.stale") == ["Last measured 9 days ago, the oldest cells 70 days ago."]
    page.open(results([measured(0, "1.0")]))
    assert page.texts("#age:not(.stale)") == ["Measured today."]


def test_folded_environments_can_all_be_reached(page):
    found = results([cell("pass", environment=f"lib-1.{n}") for n in range(20)] + [cell("hang", "2")])
    page.open(found, "#crash/main/lib-1.7")
    assert page.texts("thead th")[1:] == ["1.0", "2"]
    assert "crash/main in lib-1.7" in page.evidence()
    assert len(page.texts(".siblings a")) == 19
    page.open(found, "?text=lib-1.7")
    assert page.undimmed() == ["pass"]


def test_a_visitor_learns_what_affects_a_version_and_what_is_unknown(page):
    page.open(results(series("pass", "pass", "segfault", "segfault", "pass", "broken")))
    for text, start in {
        "lib 1.2": "Affected lib 1.2: measured",
        "Lib==1.2.0+cpu  # lib 1.0": "Affected lib 1.2.0+cpu: measured",
        "lib   1.3   py38_0   conda-forge": "Affected lib 1.3: measured",
        "  - lib=1.3=py38_0": "Affected lib 1.3: measured",
        'name = "lib"\nversion = "1.3"': "Affected lib 1.3: measured",
        'lib[extra]==1.2.post1 ; python_version < "3.9"': "Affected lib 1.2.post1: inferred",
        "lib 1.4": "Not affected lib 1.4: measured",
        "lib 1.0.5": "Not affected lib 1.0.5: inferred",
        "lib 1.4rc1": "Unknown lib 1.4rc1",
        "lib 1.1.1": "Unknown lib 1.1.1",
        "lib 1.5": "Unknown lib 1.5",
        "lib 1.10": "Unknown lib 1.10: outside",
        "lib>=1.4": "Unknown your list has no exact version of lib",
        "lib==1.*": "Unknown your list has no exact version of lib",
        "lib": "Unknown your list has no exact version of lib",
        "glib 1.2": "Unknown: no case here is about glib.",
        "<img src=x>": "Unknown: no package of this table was found",
    }.items():
        (answer,) = page.look_up(text)
        assert answer.startswith(start), text
    assert [line.split()[0] for line in page.look_up("a 1, lib 1.2 lib 1.4")] == [
        "Affected",
        "Not",
        "Unknown:",
    ]


def test_the_lookup_minds_the_other_deciding_packages(page):
    page.open(results(series("hang", "pass", others={"helper": "2"}), [case(packages=("lib", "helper"))]))
    assert page.look_up("lib 1.0")[0].startswith("Affected lib 1.0: measured, with helper 2.")
    assert page.look_up("lib 1.0 helper 3")[0].startswith("Unknown lib 1.0: it crashes with helper 2")
    assert page.look_up("helper 2")[0].startswith("Unknown your list has no exact version of lib")


def test_filters_combine_and_are_kept_in_the_address(page):
    page.open(ordinary())
    page.choose("outcome", "any crash or hang")
    assert page.undimmed() == ["segfault", "hang", "segfault"]
    page.choose("package", "crate")
    page.visit(page.browser.current_url)
    assert page.texts(".overall button") == ["native"]
    page.choose("package", "all")
    page.choose("outcome", "surprise")
    assert page.undimmed() == ["error!"]


@pytest.mark.parametrize(
    ("text", "cells"),
    [
        ("LAST words", ["segfault", "segfault"]),
        ("crash 1.2 detour", ["pass"]),
        ("valueerror", ["error!"]),
        ("nothing-has-this", []),
    ],
)
def test_the_text_filter_reaches_names_frames_and_logs(page, text, cells):
    page.open(ordinary())
    page.one("[name=text]").send_keys(text)
    assert page.undimmed() == cells


def test_the_keyboard_is_enough(page):
    page.open(ordinary())
    page.press("/", Keys.TAB, Keys.TAB, Keys.ENTER)
    assert "detour workaround" not in page.texts(".variant th")
    page.press(Keys.RIGHT, Keys.RIGHT, Keys.DOWN, Keys.RIGHT, Keys.ENTER)
    assert "quiet/main in lib-1.2" in page.evidence()
    page.press(Keys.ESCAPE)
    page.until(lambda: "#" not in page.browser.current_url)
    page.press(Keys.UP, Keys.ENTER)
    assert "crash/main in lib-1.2" in page.evidence()


@pytest.mark.parametrize(
    "text",
    [
        "</script><img src=x onerror=alert(1)><!--",
        "\"'><svg onload=alert(1)> {{7*7}} $(x) a/b#%",
        "javascript:alert(1)",
    ],
)
def test_text_stays_text(page, text):
    page.open(hostile(text))
    assert page.texts(".overall button") == [text]
    page.choose("package", text)
    page.one(".variant a.crash").click()
    assert f"Signature {text}" in page.evidence()
    assert text in page.texts("dialog details pre")
    command = page.one(".command pre").get_attribute("textContent")
    assert shlex.split(command)[2:6] == ["--case", f"{text}/{text}", "--env", text]
    assert page.browser.find_elements("css selector", "img, svg, a[href]:not([href^='#'])") == []


def test_on_a_phone_nothing_scrolls_sideways_and_dark_mode_is_dark(page):
    metrics = {"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": True}
    dark = {"features": [{"name": "prefers-color-scheme", "value": "dark"}]}
    page.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    page.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", dark)
    try:
        page.open(ordinary(), "#crash/main/lib-1.1")
        page.evidence()
        assert int(page.one("html").get_attribute("scrollWidth")) <= 360
        assert int(page.one("dialog").get_attribute("scrollWidth")) <= 360
        assert page.one("body").value_of_css_property("background-color") == "rgba(17, 21, 27, 1)"
    finally:
        page.browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
        page.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": []})


def test_ten_thousand_cells(page):
    found = large(25, 4, 100)
    page.open(found, "#case-24/variant-3/lib-1.99")
    assert f"3 of 3 {found.cells[-1].outcome}" in page.evidence()
    page.press(Keys.ESCAPE)
    page.choose("outcome", "hang")
    page.one("#open-all").click()
    assert page.undimmed() == ["hang"] * sum(each.outcome == "hang" for each in found.cells)
