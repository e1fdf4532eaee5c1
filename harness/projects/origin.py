"""Where a new project gets crashmatrix from. Never an index: a package of that name there is not ours."""

import json
import re
from importlib.metadata import Distribution, distribution
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from urllib.parse import urlsplit

from wheel.wheelfile import WheelFile  # type: ignore[import-untyped]

import harness
from harness.errors import BadInput

_ADDRESS = re.compile(r"(git\+(https?|ssh|file)|https?|file)://\S+")


class Origin(NamedTuple):
    """Where a project installs crashmatrix from."""

    requirement: str  # a line for pip
    files: dict[str, bytes]  # what that needs inside the project

    @property
    def is_on_this_machine(self) -> bool:
        return bool(re.match(r"crashmatrix @ (git\+)?file:", self.requirement))


def named_origin(source: str) -> Origin:
    source = re.sub(r"^crashmatrix\s*@\s*", "", source.strip())
    if _ADDRESS.fullmatch(source):
        if re.match(r"[^/]*//[^/@]*:[^/@]*@|(git\+)?https?://[^/]*@", source):
            raise BadInput(
                "--source holds a password or a token, which would be committed with the project.",
                "Leave it out, and give it to git or pip in their own settings.",
            )
        return Origin(f"crashmatrix @ {source}", {})
    path = Path(source)
    if re.fullmatch(r"crashmatrix-[\w.+!-]+\.(whl|tar\.gz)", path.name) and path.is_file():
        return Origin(f"./vendor/{path.name}", {f"vendor/{path.name}": path.read_bytes()})
    if source and (path / "harness" / "projects").is_dir():
        return Origin(f"crashmatrix @ {path.resolve().as_uri()}", {})
    raise BadInput(
        f"{source!r} is no source of crashmatrix, and a package of that name on an index is somebody else's.",
        "Name a git+https:// address, a wheel or its address, or a checkout. Or leave --source out.",
    )


def own_origin() -> Origin:
    """The address that this copy was installed from, or, if others cannot reach that, the copy itself."""
    installed = distribution("crashmatrix")
    if address := public_address(json.loads(installed.read_text("direct_url.json") or "{}")):
        return Origin(f"crashmatrix @ {address}", {})
    name = f"crashmatrix-{installed.version}-py3-none-any.whl"
    return Origin(f"./vendor/{name}", {f"vendor/{name}": _wheel_of(installed, name)})


def public_address(record: dict[str, object]) -> str | None:
    """The address in an installer's direct_url.json (PEP 610), pinned to its commit or hash."""
    url = str(record.get("url", ""))
    if urlsplit(url).scheme not in ("http", "https", "ssh"):
        return None
    details = [f"subdirectory={record['subdirectory']}"] if record.get("subdirectory") else []
    match record:
        case {"vcs_info": {"vcs": vcs, "commit_id": commit}}:
            url = f"{vcs}+{url}@{commit}"
        case {"archive_info": {"hashes": {"sha256": sha256}}}:
            details.insert(0, f"sha256={sha256}")
    return f"{url}#{'&'.join(details)}" if details else url


def files_under(folder: Path) -> dict[str, bytes]:
    paths = (path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file())
    return {str(path): (folder / path).read_bytes() for path in paths if "__pycache__" not in path.parts}


def _wheel_of(installed: Distribution, name: str) -> bytes:
    """Packs the running copy of crashmatrix as a wheel with this file name."""
    with TemporaryDirectory() as folder:
        with WheelFile(path := Path(folder, name), "w") as wheel:
            for file, content in files_under(Path(harness.__file__).parent).items():
                wheel.writestr(f"harness/{file}", content)
            for file in ("METADATA", "WHEEL", "entry_points.txt"):
                wheel.writestr(f"{wheel.dist_info_path}/{file}", installed.read_text(file) or "")
        return path.read_bytes()
