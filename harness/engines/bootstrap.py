"""The supervisor's code comes down the pipe, so that images do not depend on the version of crashmatrix."""

import json
import marshal
import subprocess
from contextlib import ExitStack
from functools import cache
from pathlib import Path

from harness import supervisor
from harness.environments.base import supervisor_entry, supervisor_home, supervisor_python
from harness.environments.fetcher import Fetcher
from harness.files import digest_of

BOOTSTRAP = """\
import marshal, os, sys
from importlib.machinery import ModuleSpec
left, data = int(os.read(0, 12) or 0), b""
while len(data) < left:
    data += os.read(0, left - len(data)) or sys.exit(1)
modules = marshal.loads(data)
class Piped:
    def find_spec(name, *rest):
        return ModuleSpec(name, Piped, is_package="." not in name) if name in modules else None
    def create_module(spec):
        return None
    def exec_module(module):
        exec(modules[module.__name__], vars(module))
sys.meta_path.insert(0, Piped)
from supervisor.main import serve
serve()
"""
_COMPILE = """\
import json, marshal, sys
modules = {name: compile(source, name, "exec") for name, source in json.load(sys.stdin).items()}
sys.stdout.buffer.write(marshal.dumps(modules))
"""


@cache
def _sources() -> dict[str, str]:
    return {
        f"supervisor.{file.stem}".removesuffix(".__init__"): file.read_text(encoding="utf-8")
        for file in Path(supervisor.__file__).parent.glob("*.py")
    }


def _framed(modules: bytes) -> bytes:
    return b"%12d%b" % (len(modules), modules)


def supervisor_code(fetcher: Fetcher) -> bytes:
    """What BOOTSTRAP reads. The supervisor's own interpreter compiles it once, not in every container."""
    sources = _sources()
    name = f"supervisor-code-{digest_of(sources, supervisor_entry())[:24]}"
    if not (fetcher.store.has(name) or fetcher.store.has(supervisor_entry())):
        # A pulled image holds the only copy of that interpreter, and must run without conda-forge.
        return _framed(marshal.dumps(sources, 4))
    with ExitStack() as holds:

        def make(folder: Path) -> None:
            command = [*supervisor_python(supervisor_home(fetcher, holds)), "-c", _COMPILE]
            compiled = subprocess.check_output(command, input=json.dumps(sources).encode(), env={})
            (folder / "code").write_bytes(_framed(compiled))

        return (fetcher.store.get(name, make, holds) / "code").read_bytes()
