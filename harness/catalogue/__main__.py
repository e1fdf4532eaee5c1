"""`python -m harness.catalogue RESULTS` rewrites the catalogue that ships in the wheel."""

import argparse
from pathlib import Path

import msgspec
from msgspec.structs import replace

from harness.catalogue.build import catalogue_from
from harness.catalogue.model import SHIPPED
from harness.environments.fetcher import Fetcher
from harness.environments.releases import Releases
from harness.errors import CrashmatrixError
from harness.files import write_atomically
from harness.verdicts.results import read_results


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m harness.catalogue", description=__doc__)
    parser.add_argument("results", type=Path, help="a results.json, or its folder")
    parser.add_argument("--out", type=Path, default=SHIPPED, help="write this file instead")
    arguments = parser.parse_args()
    try:
        catalogue, published = catalogue_from(read_results(arguments.results)), Releases(Fetcher())
        names = sorted({name for one in catalogue.triggers if not one.crates for name in one.packages})
        releases = {name: tuple(release.version for release in published.of(name)) for name in names}
    except CrashmatrixError as error:
        parser.exit(error.exit_status, f"error: {error}\n")
    catalogue = replace(catalogue, releases={name: found for name, found in releases.items() if found})
    write_atomically(arguments.out, msgspec.json.format(msgspec.json.encode(catalogue), indent=1) + b"\n")
    print(f"Wrote {len(catalogue.entries)} cases to {arguments.out}")


if __name__ == "__main__":
    main()
