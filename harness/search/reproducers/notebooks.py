"""Reads a Jupyter notebook's code cells."""

from pathlib import Path

import msgspec
from msgspec import Struct

from harness.errors import BadInput
from harness.search.reproducers.sessions import Entry, Script, script_of
from harness.text import counted, quoted


class _Output(Struct):
    output_type: str = ""
    ename: str = ""


class _NotebookCell(Struct):
    cell_type: str
    source: str | list[str] = ""
    outputs: list[_Output] = []


class _Kernel(Struct):
    language: str = "python"


class _Metadata(Struct):
    kernelspec: _Kernel = msgspec.field(default_factory=_Kernel)


class _Notebook(Struct):
    cells: list[_NotebookCell]
    metadata: _Metadata = msgspec.field(default_factory=_Metadata)


def script_of_notebook(path: Path, text: str) -> Script:
    """Its cells run from top to bottom, whatever order they were last run in."""
    try:
        notebook = msgspec.json.decode(text, type=_Notebook)
    except (msgspec.DecodeError, RecursionError) as error:
        raise BadInput(
            f"{path} is not a notebook of format 4 in UTF-8: {error}.",
            "Open it in Jupyter, and save it again.",
        ) from error
    if not (language := notebook.metadata.kernelspec.language).lower().startswith("python"):
        raise BadInput(f"{path} is a notebook in {quoted(language)}.", "Name one in Python.")
    entries = [
        Entry(code, f"Cell {number}", raised=any(output.output_type == "error" for output in cell.outputs))
        for number, cell in enumerate(notebook.cells, 1)
        if cell.cell_type == "code" and (code := "".join(cell.source).replace("\r\n", "\n")).strip()
    ]
    script = script_of(entries)
    if not script.source.strip():
        raise BadInput(f"{path} has no code to run.", "Name the notebook that crashes.")
    taken = f"Took the {counted(len(entries), 'code cell')} of {path.name}, from top to bottom."
    return script._replace(notes=(taken, *script.notes))
