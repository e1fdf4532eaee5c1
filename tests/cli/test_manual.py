"""The manual says what the product does."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from harness.cli.reference import reference

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "docker/README.md", *ROOT.glob("docs/*.md")]


def test_the_tutorial_gives_the_output_that_it_shows(tmp_path):
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / "docs/tutorial.md").read_text(), re.M | re.S)
    variables = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    folder, statuses = tmp_path, []
    for language, text in blocks:
        if language != "console":
            (folder / text.partition("\n")[0].removeprefix("# ")).write_text(text)
            continue
        for command, *shown in (step.splitlines() for step in re.split(r"^\$ ", text, flags=re.M)[1:]):
            if command.startswith("cd "):
                folder /= command.removeprefix("cd ")
                continue
            done = subprocess.run(
                command, shell=True, cwd=folder, env=variables, capture_output=True, text=True
            )
            assert [line for line in shown if line not in done.stdout] == [], done.stdout + done.stderr
            statuses.append(done.returncode)
    assert statuses == [0, 0, 0, 0, 1, 0]
    assert (folder / "for-upstream/Dockerfile").exists()


def test_the_reference_of_the_commands_is_current():
    assert (ROOT / "docs/commands.md").read_text() == reference(), "Run: python -m harness.cli.reference"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings]
