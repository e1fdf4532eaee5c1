"""Notebooks and bug reports. The scripts made of them are run, and what they print is compared."""

import json
import subprocess
import sys

import pytest

from harness.errors import BadInput
from harness.search.reproducers import read_reproducer


def output_of(reproducer, folder):
    (folder := folder / "work").mkdir()
    for name, content in reproducer.files.items():
        (folder / name).write_bytes(content)
    command = [sys.executable, "-uS", reproducer.file]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout.split()


def notebook(folder, *cells, failing=()):
    cells = [
        {
            "cell_type": "code",
            "source": cell.splitlines(True),
            "outputs": [{"output_type": "error"}] * (n in failing),
        }
        for n, cell in enumerate(cells)
    ]
    (folder / "n.ipynb").write_text(
        json.dumps({"cells": [{"cell_type": "markdown", "source": "Hi"}, *cells]})
    )
    return read_reproducer(folder / "n.ipynb")


def report(folder, text, selector=""):
    (folder / "issue.md").write_text(text)
    return read_reproducer(f"{folder}/issue.md{selector}")


def test_magics_become_python(tmp_path):
    read = notebook(
        tmp_path,
        "%pip install -q numpy==1.23.2 \\\n  'pandas<2'\n!{sys.executable} -m pip install six",
        "%conda install -y -c conda-forge scipy=1.9\n%matplotlib inline",
        "%%writefile mine.py\nvalue = 7",
        "%env MODE=fast\nimport os, mine\nos.getcwd?\nx = (mine.value\n   % 4)",
        "%time y = x + 1\nif y:\n    %load_ext autoreload\n    !echo {y}",
        "text = '''\n%kept\n'''\nprint(text)",
        "1 / 0",
        "%%timeit -n 1 -r 1\nlines = !echo $MODE\ndisplay(lines)",
        "async def later(): return 'late'\nawait later()",
        "x, y;",
        failing=[6],
    )
    expected = ["4", "%kept", "ZeroDivisionError('division", "by", "zero')", "['fast']", "'late'"]
    assert output_of(read, tmp_path) == expected
    assert read.dependencies == ("numpy==1.23.2", "pandas<2", "six", "scipy==1.9.*")
    assert read.modules == set()


@pytest.mark.parametrize("cells", [["%%cython\ncdef int x"], ["%pip install numpy"], []])
def test_a_notebook_that_would_run_without_its_code_is_refused(tmp_path, cells):
    with pytest.raises(BadInput):
        notebook(tmp_path, *cells)


RIGHT = "import math\nprint(math.floor(1.5))\n"
REPORTS = {
    "among output": '```\nTraceback (most recent call last):\n  File "a", line 1\n    f(x)\n```\n'
    f"```\n{RIGHT}```\n```\nnumpy==1.2\n```",
    "with its output": f"```python\n{RIGHT}Segmentation fault (core dumped)\n```",
    "with one word of output": f"~~~\n$ cat r.py\n{RIGHT}Killed\n~~~",
    "in a list": "1. Run:\n\n   ```py\n   import math\n   print(math.floor(1.5))\n   ```",
    "under details": f"<details>\n```python\n{RIGHT}```\n</details>",
    "never closed": f"```python\n{RIGHT}",
    "indented": "It dies:\n\n    import math\n    print math.floor(1.5)\nAny idea?",
    "bare": f"To Reproduce\n\n{RIGHT}\nExpected behavior\n\nNo crash.",
    "in HTML": "<pre>\nimport math\nprint(int(1 &lt; 2))\n</pre>",
    "in a cramped fence": "```import math\nprint(1)```\nThanks",
    "in a sentence": "Run `import math; print(1)` and it dies.",
    "a command": "```console\n$ python -c 'import math; print(1)'\nAborted\n```",
    "at the prompt": "```\n$ python\nPython 3.8\n>>> def f():\n...     return 1\n...\n>>> f()\n1\n>>> exit()",
    "at the prompt, unfenced": ">>> import math\n>>> math.floor(\n1.5)\nSegmentation fault",
    "in IPython": "```\nIn [1]: for x in [1]:\n   ...:     y = x\n   ...:\n\n"
    "In [2]: %time z = y\nWall time: 1 s\n\nIn [3]: z\nOut[3]: 1\n```",
    "in steps": "```\nx = [0]\n```\nthen\n```\nx.append(1)\n```\nand this crashes:\n```\nprint(x[1])\n```",
    "after what works": f"This works:\n```\nimport os\nprint(2)\n```\nbut this segfaults:\n```\n{RIGHT}```",
    "before a workaround": f"```\n{RIGHT}```\n### Workaround\nFor example:\n```\nimport os\nprint(2)\n```",
    "after its versions": f"```\n>>> import sys; print(sys.version)\n3.8\n```\n```\n{RIGHT}```",
    "after a piece of it": f"It crashes in\n```\nprint(table.sum())\n```\nWhole:\n```\n{RIGHT}```",
    "without its import": "```python\nprint(math.floor(1.5))\n```",
    "with files": "`d.csv`:\n```csv\n1\n```\n```python\n# tool.py\nshow = print\n```\n"
    "```python\nimport tool\ntool.show(open('d.csv').read())\n```",
}


@pytest.mark.parametrize("form", REPORTS)
def test_the_code_that_reproduces_is_taken(tmp_path, form):
    assert output_of(report(tmp_path, REPORTS[form]), tmp_path) == ["1"]


def test_it_says_which_block_it_took_and_takes_another_when_asked(tmp_path):
    text = f"### Example\n```\n{RIGHT}```\n```\nimport os\nprint(2)\n```\n```\n$ A=b python r.py\n```\n"
    read = report(tmp_path, text + "```\npip install six\n```\n```\nnumpy==1.23.2\nscipy==1.9.0\n```")
    assert "lines 3-4 of issue.md, under 'Example'" in read.notes[0]
    assert "issue.md::7" in read.notes[0]
    assert read.versions.pins == {"numpy": "1.23.2", "scipy": "1.9.0"}
    assert (read.dependencies, read.variant.variables) == (("six",), {"A": "b"})
    assert output_of(report(tmp_path, text, "::7"), tmp_path) == ["2"]


@pytest.mark.parametrize(
    "answer",
    [
        "```\n>>> print(np.__version__); print(sys.version)\n1.25.0\n3.11.0 (main)\n```",
        "```\nIn [2]: numpy.__version__\nOut[2]: '1.25.0'\n```",
        "### NumPy/Python version information:\n\n1.25.0 3.11.0 (main)",
        "### Python version\n\n3.11.0\n\n### NumPy Package Version:\n\n 1.25.0\n",
    ],
)
def test_a_version_that_answers_a_question_is_the_packages(tmp_path, answer):
    read = report(tmp_path, f"```\nimport numpy as np\nnp.ones(1)\n```\nIt worked in numpy 1.16.\n{answer}")
    assert read.versions.pins["numpy"] == "1.25.0"


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("It crashes.\n```\nnumpy 1.2\nSegmentation fault\n```", "no Python code"),
        ("import os\ndef f():\nos.abort()\nf()\nThanks", "does not parse, at line 3"),
        ("```\nimport os\nos.write(1,\nos.abort()\n```", "does not parse"),
    ],
)
def test_a_report_without_whole_code_is_refused(tmp_path, text, complaint):
    with pytest.raises(BadInput, match=complaint):
        report(tmp_path, text)


def test_a_reporters_secrets_are_neither_used_nor_shown(tmp_path):
    commands = "pip install git+https://me:hunter2@example.org/x\nHF_TOKEN=hf_hunter2hunter2 A=b python r.py"
    read = report(tmp_path, f"```\n{RIGHT}```\n```\n{commands}\n```")
    assert read.variant.variables == {"A": "b"}
    assert "hunter2" not in repr(read)
