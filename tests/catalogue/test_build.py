import os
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
from tests.faults.servers import Mirror

MEASURED = Path(__file__).parents[2] / "results" / "results.json"


@pytest.mark.skipif(not MEASURED.exists(), reason="there are no measured results")
def test_the_shipped_catalogue_is_that_of_the_results():
    assert shipped_catalogue().entries == catalogue_from(read_results(MEASURED)).entries, (
        "run: python -m harness.catalogue results"
    )


def test_every_deciding_package_has_its_releases():
    catalogue = shipped_catalogue()
    assert set(catalogue.releases) == {
        n for one in catalogue.triggers if not one.crates for n in one.packages
    }


def test_regenerating_lists_the_releases_whatever_the_order_of_cells(tmp_path):
    results = replace(RESULTS, cases=RESULTS.cases[:1])
    write_results(replace(results, cells=results.cells[::-1]), tmp_path)
    out = tmp_path / "catalogue.json"
    with Mirror() as index:
        for version in ("1.10.0", "1.9.0"):
            index.add_wheel("alpha", version)
        command = [sys.executable, "-m", "harness.catalogue", tmp_path, "--out", out]
        subprocess.run(command, check=True, env=os.environ | {"UV_DEFAULT_INDEX": f"{index.url}/simple"})
    expected = replace(catalogue_from(results), releases={"alpha": ("1.9.0", "1.10.0")})
    assert msgspec.json.decode(out.read_bytes(), type=Catalogue) == expected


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
