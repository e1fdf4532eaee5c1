"""`python -m harness.catalogue RESULTS` rewrites the catalogue that ships in the wheel."""

import argparse
from pathlib import Path

from harness.catalogue.build import catalogue_from
from harness.catalogue.model import SHIPPED, encode_catalogue
from harness.errors import BadInput
from harness.files import write_atomically
from harness.verdicts.results import read_results


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m harness.catalogue", description=__doc__)
    parser.add_argument("results", type=Path, help="a results.json, or its folder")
    parser.add_argument("--out", type=Path, default=SHIPPED, help="write this file instead")
    arguments = parser.parse_args()
    try:
        catalogue = catalogue_from(read_results(arguments.results))
    except BadInput as error:
        parser.exit(error.exit_status, f"error: {error}\n")
    write_atomically(arguments.out, encode_catalogue(catalogue))
    print(f"Wrote {len(catalogue.entries)} cases to {arguments.out}")


if __name__ == "__main__":
    main()
