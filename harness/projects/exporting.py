"""One cell as a folder that Docker alone can build and run."""

import io
import math
import re
import shlex
import subprocess
import tarfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from hashlib import sha256
from pathlib import Path
from urllib.parse import quote

from jinja2 import Environment as Jinja
from jinja2 import FileSystemLoader, StrictUndefined
from msgspec.structs import replace

from harness.engines.engine import VARIABLES
from harness.environments import base, cargo, python_packages
from harness.environments.fetcher import Fetcher
from harness.environments.locks import CondaPackage, Lock, PythonPackage
from harness.environments.settings import tool_variables, uv_command
from harness.environments.tools import tool_lock
from harness.errors import BadInput, MachineFault
from harness.files import json_by_lines
from harness.progress import Progress
from harness.projects.folders import create_files
from harness.redaction import is_secret, scrubbed_fields, without_credentials
from harness.reports import markdown, phrases
from harness.running.preparation import PreparedEnvironment
from harness.running.runner import Conditions, Runner
from harness.spec.model import (
    BUILD_FOLDER,
    CASE_FOLDER,
    PREFIX,
    WORKING_FOLDER,
    Case,
    Environment,
    Project,
    Variant,
)
from harness.spec.plan import select_cell
from harness.spec.versions import unmet
from harness.text import counted, listed
from harness.verdicts.confidence import STEADY_ATTEMPTS, attempts_to_see
from harness.verdicts.identity import Fingerprint
from harness.verdicts.outcomes import deciding_stack
from harness.verdicts.results import RESULTS_FILE, Cell, read_results

_TEMPLATES = Path(__file__).with_name("exported")
# Well-known images with each glibc that an environment may name. The default one has python3 as well.
_BASES = {
    "2.17": "centos:7",
    "2.28": "python:3.11-slim-buster",
    "2.34": "almalinux:9",
    "2.39": "ubuntu:24.04",
}
_NOT_LIBRARIES = ("bash", "coreutils", "grep", "ncurses", "readline", "sed", "tzdata")
_MICROMAMBA = CondaPackage(
    name="micromamba",
    version="2.9.0",
    build="0",
    subdir="linux-64",
    file="micromamba-2.9.0-0.tar.bz2",
    sha256="8761c382127e6363bd9e0a2451aa3ef90d071a79133f736e2f759a3bf13040dd",
)


def export_case(
    project: Project,
    name: str,
    environments: Sequence[str],
    results: Path | None,
    out: Path | None,
    conditions: Conditions,
    progress: Progress,
) -> Path:
    """Exports a cell of the project, and gives its folder. No case is run."""
    case, environment = select_cell(project, name, environments)
    folder = out or Path(f"{case.name}-{case.variants[0].name}-{environment.name}")
    usual = project.root / "results" / RESULTS_FILE
    cells = read_results(results or usual).cells if results or usual.exists() else ()
    with Runner(conditions, progress, root=project.root, locks=project.locks) as runner:
        export_cell(runner, case, environment, cells, folder)
    return folder


def export_cell(
    runner: Runner, case: Case, environment: Environment, cells: Iterable[Cell], folder: Path
) -> None:
    """Writes the case's only variant, as the runner would run it, with its measurement if `cells` has one."""
    (variant,) = case.variants
    lock = runner.prepared(environment).lock()
    if lacking := unmet(variant.needs, lock.packages):
        raise BadInput(
            f"{environment.name} lacks {', '.join(lacking)}, so {case.name}/{variant.name} is skipped there.",
            "Name an environment in which the case runs.",
        )
    wanted = runner.fingerprint(case, variant, environment)
    cell = next((cell for cell in cells if _measures(cell, wanted)), None)
    texts = _texts(case, runner.conditions.applied_to(variant, environment), environment, lock, cell)
    files = {name: text.encode() for name, text in texts.items()}
    # Git keeps no empty folder, and the Dockerfile copies this one.
    files |= {f"case/{name}": content for name, content in (case.files or {".keep": b""}).items()}
    files |= _environment_files(runner.fetcher, runner.prepared(environment))
    create_files(folder, files, {f"case/{name}" for name in case.executables})


def _measures(cell: Cell, wanted: Fingerprint) -> bool:
    then = cell.provenance
    return bool(cell.outcome.is_evidence and then and then.case_hash and not then.differences(wanted))


def _texts(
    case: Case, variant: Variant, environment: Environment, lock: Lock, cell: Cell | None
) -> dict[str, str]:
    image = environment.base_image or _BASES.get(lock.glibc, _BASES[base.DEFAULT_GLIBC])
    if not re.fullmatch(r"[\w.:/@-]+", image):
        raise BadInput(f"{image!r} is not the name of an image.", "Correct base-image in matrix.yaml.")
    limits, packages = variant.limits, lock.packages
    run_options = f"--memory {limits.memory >> 20}m --shm-size {limits.shared_memory >> 20}m"
    run_options += f" --pids-limit {limits.processes}{'' if limits.network else ' --network none'}"
    secrets = [name for name, value in variant.variables.items() if is_secret(name, value)]
    run_options += "".join(f" --env {shlex.quote(name)}" for name in secrets)
    # Twice the attempts that miss the crash one time in twenty.
    needed = 2 * attempts_to_see(cell.bad / cell.total) if cell and cell.bad else 0
    stacks = filter(None, map(deciding_stack, cell.attempts if cell else ()))
    deciding = dict.fromkeys([*case.packages, "python", "rust"])
    values = {
        "case": case,
        "variant": variant,
        "lock": lock,
        "cell": cell,
        "base": image,
        "installer": "${BASE}" if image == _BASES[base.DEFAULT_GLIBC] else _BASES[base.DEFAULT_GLIBC],
        "conda_forge": _public_conda_forge(),
        "pypi_index": _public_index(),
        "command": _command(variant.command, lock.variables | variant.variables),
        "build_command": _command(case.build, lock.variables | environment.variables),
        "seconds": math.ceil(variant.timeout),
        "attempts": max(needed, STEADY_ATTEMPTS),
        "secrets": listed(secrets, len(secrets)),
        "run_options": run_options,
        "tag": case.name.lower(),
        "pins": listed([f"{n} {packages[n]}" for n in deciding if n in packages]) or environment.name,
        "measured": _measurement(cell) if cell else "",
        "in_child": any(not stack.first for stack in stacks),
    }
    jinja = Jinja(
        loader=FileSystemLoader(_TEMPLATES),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    jinja.filters["escape_markdown"] = markdown.escape
    jinja.globals.update(
        web_address=phrases.web_address,
        one_line=phrases.one_line,
        VARIABLES=VARIABLES,
        PREFIX=PREFIX,
        CASE_FOLDER=CASE_FOLDER,
        BUILD_FOLDER=BUILD_FOLDER,
        WORKING_FOLDER=WORKING_FOLDER,
        HOME=base.HOME,
        USER_ID=base.USER_ID,
    )
    names = ["Dockerfile", "README.md", "reproduce.sh", *(["build.sh"] if case.build else [])]
    return {name: jinja.get_template(f"{name}.jinja").render(values) for name in names}


def _command(words: tuple[str, ...], variables: Mapping[str, str]) -> str:
    """A secret variable is left out, and so comes from `docker run --env`."""
    settings = [f"{name}={value}" for name, value in variables.items() if not is_secret(name, value)]
    words = scrubbed_fields(words, variables)
    return shlex.join(["env", *settings, *words] if settings else words)


def _measurement(cell: Cell) -> str:
    assert cell.provenance is not None
    said = "; ".join(str(part) for part in (cell.signature, cell.exception) if part)
    machine = f"{cell.provenance.machine.cpu} with {counted(cell.provenance.machine.cores, 'core')}"
    ending = f" ({said})" if said else ""
    return f"{phrases.counts(cell.counts)}{ending}, on {cell.provenance.date[:10]}, on {machine}."


def _environment_files(fetcher: Fetcher, prepared: PreparedEnvironment) -> dict[str, bytes]:
    lock, wheels = prepared.lock(), []
    files = {"environment/install.py": (_TEMPLATES / "install.py").read_bytes()}
    with ExitStack() as holds:
        for package in lock.pypi:
            if file := _private_wheel(fetcher, prepared, package, holds):
                content = files[f"environment/{file.name}"] = file.read_bytes()
                pin = {"file": file.name, "url": quote(file.name), "sha256": sha256(content).hexdigest()}
                package = replace(package, **pin, size=len(content), built_with=(), recipe=None)
            wheels.append(package)
        if lock.crates:  # an old cargo cannot read today's registries, so the sources go along
            files["crates.tar.gz"] = packed(cargo.vendored(fetcher, lock, holds))
    system = [one for one in tool_lock("base").conda if wheels and one.name not in _NOT_LIBRARIES]
    pins = {"conda": lock.conda, "pypi": wheels, "crates": lock.crates, "libraries": lock.libraries}
    files["environment/lock.json"] = json_by_lines(
        {"site_packages": lock.site_packages, "installer": _MICROMAMBA, **pins, "system": system}
    )
    if wheels:
        files["requirements.txt"] = "".join(map(_requirement, wheels)).encode()
    return files


def _private_wheel(
    fetcher: Fetcher, prepared: PreparedEnvironment, package: PythonPackage, holds: ExitStack
) -> Path | None:
    """The file, if nobody else could fetch it: it is built here, is local, or needs a password or a query."""
    if not package.file.endswith(".whl"):
        compiler = python_packages.compiler_for(fetcher, prepared.lock(), prepared.isolated)
        return compiler.wheel(package, lambda: python_packages.source_of(fetcher, package), holds)
    addresses = {without_credentials(wheel.url): wheel.url for wheel in prepared.environment.wheels}
    address = addresses.get(package.url or "", package.url)
    if address and (address != package.url or not python_packages.is_remote(address)):
        return python_packages.fetch(fetcher, package, holds.enter_context(fetcher.store.scratch()), address)
    return None


def _requirement(package: PythonPackage) -> str:
    if package.url is None:
        wanted = f"{package.name}=={package.version}"
    elif python_packages.is_remote(package.url):
        wanted = f"{package.name} @ {package.url}"
    else:
        wanted = f"./environment/{package.file}"
    return f"{wanted} --hash=sha256:{package.sha256}\n"


def packed(folder: Path) -> bytes:
    def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
        mode = 0o755 if member.mode & 0o100 else 0o644
        # A deep copy would take along the whole archive so far, to which the member refers.
        return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, mode=mode, deep=False)

    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz", compresslevel=6) as archive:
        archive.add(folder, ".", filter=anonymous)
    return content.getvalue()


# The folder goes to other people, so it gets the libraries' own addresses and never the user's mirrors.


def _public_conda_forge() -> str:
    import rattler

    return str(rattler.Channel("conda-forge").base_url).rstrip("/")


def _public_index() -> str:
    command = uv_command("pip", "compile", "-", "--emit-index-url", "--no-config", "--offline", "--no-cache")
    answer = subprocess.run(command, input="", env=tool_variables(), capture_output=True, text=True)
    if not (found := re.search(r"^--index-url (\S+)", answer.stdout, re.MULTILINE)):
        raise MachineFault(f"uv does not run: {answer.stderr.strip()}", "Run `crashmatrix doctor`.")
    return found[1]
