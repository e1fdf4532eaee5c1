"""Choosing the catalogue to answer from."""

from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from harness.catalogue.build import catalogue_from
from harness.catalogue.model import Catalogue, shipped_catalogue
from harness.errors import BadInput
from harness.verdicts.results import read_results


def load_catalogue(results: Path | None = None) -> Catalogue:
    """The shipped one, or that of a results.json. One with no trigger would call everything clear."""
    catalogue = catalogue_from(read_results(results)) if results else shipped_catalogue()
    source = results or "The built-in catalogue"
    hint = "Give --results a results.json that `crashmatrix run` wrote."
    triggers = [trigger for entry in catalogue.entries for trigger in entry.triggers]
    if not triggers:
        raise BadInput(f"{source} describes no case with a trigger and its deciding packages.", hint)
    try:
        for trigger in triggers:
            for wanted in (trigger.needs, *(expectation.when for expectation in trigger.expect)):
                for specifier in wanted.values():
                    SpecifierSet(specifier)
    except InvalidSpecifier as error:
        raise BadInput(f"{source} is damaged: {error}", hint) from error
    return catalogue
