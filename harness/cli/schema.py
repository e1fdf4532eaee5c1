"""crashmatrix schema"""

import json
from enum import StrEnum
from typing import Annotated

import typer


class Document(StrEnum):
    MATRIX = "matrix"
    CASE = "case"
    RESULTS = "results"


def schema(
    document: Annotated[Document, typer.Argument(metavar="matrix|case|results", help="Which file.")],
) -> None:
    """Print the JSON Schema of matrix.yaml, case.yaml or results.json, for editors and other tools.

    Example: crashmatrix schema matrix > matrix.schema.json
    """
    print(schema_text(document), end="")


def schema_text(document: Document) -> str:
    import msgspec

    from harness.spec.documents import CASE, MATRIX
    from harness.verdicts.results import RESULTS_FILE, Results

    title, body = {
        Document.MATRIX: ("matrix.yaml", MATRIX.shape.schema),
        Document.CASE: ("case.yaml", CASE.shape.schema),
        Document.RESULTS: (RESULTS_FILE, msgspec.json.schema(Results)),
    }[document]
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": f"crashmatrix {title}"}
    return json.dumps(head | body, indent=2) + "\n"


COMMANDS = {"schema": schema}
