import subprocess
import sys
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

from harness.catalogue.build import catalogue_from
from harness.catalogue.matching import known_crashes
from harness.catalogue.model import Catalogue, shipped_catalogue
from harness.verdicts.results import read_results, write_results
from tests.catalogue.samples import BAD, PASS, RESULTS, cell

MEASURED = Path(__file__).parents[2] / "results" / "results.json"


@pytest.mark.skipif(not MEASURED.exists(), reason="there are no measured results")
def test_the_shipped_catalogue_is_that_of_the_results():
    assert shipped_catalogue() == catalogue_from(read_results(MEASURED)), (
        "run: python -m harness.catalogue results"
    )


def test_regenerating_does_not_depend_on_the_order_of_cells(tmp_path):
    write_results(replace(RESULTS, cells=RESULTS.cells[::-1]), tmp_path)
    out = tmp_path / "catalogue.json"
    subprocess.run([sys.executable, "-m", "harness.catalogue", tmp_path, "--out", out], check=True)
    assert msgspec.json.decode(out.read_bytes(), type=Catalogue) == catalogue_from(RESULTS)


def test_a_crash_is_recognized_in_another_release():
    def names(*arguments, **packages):
        return [
            entry.name
            for entry in known_crashes(cell(*arguments, packages=packages), catalogue_from(RESULTS))
        ]

    assert names("ranged", "script", BAD, alpha="1.9.0") == ["ranged"]
    assert names("ranged", "script", BAD, other="1.9.0") == []
    assert names("ranged", "script", PASS, alpha="1.9.0") == []
    assert names("novel", "script", BAD, alpha="1.9.0") == []
