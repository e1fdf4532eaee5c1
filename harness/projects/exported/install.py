"""Installs the files of lock.json into /env, each checked against its SHA-256. It needs only Python 3.6."""

import configparser
import hashlib
import html
import json
import os
import re
import subprocess
import sys
import tarfile
import tempfile
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit
from urllib.request import urlopen

HERE = Path(__file__).resolve().parent
PREFIX = Path("/env")
PYTHON = str(PREFIX / "bin/python")
SYSTEM = Path("/opt/system")
# Wheels may take these for granted, though a slim image has none of them.
GRAPHICAL = re.compile(rb"\0lib(GL|g(lib|object|thread)-2\.0|X11|Xext|Xrender|ICE|SM)\.so\.\d\0")
LOCK = json.loads((HERE / "lock.json").read_text("utf-8"))


def address(package: "dict[str, Any]") -> str:
    name = package["file"]
    if "subdir" in package:
        return "/".join([os.environ["CONDA_FORGE"].rstrip("/"), package["subdir"], name])
    if "url" in package:
        return urljoin(HERE.as_uri() + "/", str(package["url"]))
    with urlopen(f"{os.environ['PYPI_INDEX'].rstrip('/')}/{package['name']}/", timeout=60) as page:
        for link in re.findall(r"""href=["']([^"']+)""", page.read().decode()):
            if unquote(urlsplit(html.unescape(link)).path).split("/")[-1] == name:
                return str(urljoin(page.geturl(), html.unescape(link)))
    raise OSError("the index does not list it")


def fetch(package: "dict[str, Any]", folder: Path) -> Path:
    target: Path = folder / package["file"]
    for pause in (0, 1, 4):
        time.sleep(pause)
        digest = hashlib.sha256()
        try:
            with urlopen(address(package), timeout=60) as source, target.open("wb") as file:
                for chunk in iter(lambda: source.read(1 << 20), b""):
                    digest.update(chunk)
                    file.write(chunk)
        except OSError as error:
            problem = str(error)
        else:
            if digest.hexdigest() == package["sha256"]:
                return target
            problem = "its SHA-256 is not the one in lock.json"
    sys.exit(f"Cannot get {target.name}: {problem}")


def install_conda(installer: Path, files: "list[Path]", scratch: Path, prefix: Path) -> None:
    with tarfile.open(str(installer)) as archive:
        archive.extract("bin/micromamba", str(scratch))
    listing = scratch / "explicit.txt"
    listing.write_text("@EXPLICIT\n" + "".join(f"file://{file}\n" for file in files))
    (prefix / "conda-meta").mkdir(parents=True, exist_ok=True)
    (prefix / "conda-meta/history").touch()
    command = [
        f"{scratch}/bin/micromamba",
        "install",
        "--yes",
        "--quiet",
        "--no-rc",
        "--offline",
        "--always-copy",
    ]
    subprocess.run([*command, "-r", f"{scratch}/root", "-p", str(prefix), "-f", str(listing)], check=True)


def link_tools_and_libraries() -> None:
    for soname in LOCK["libraries"]:
        (PREFIX / "lib/added").mkdir(exist_ok=True)
        (PREFIX / "lib/added" / soname).symlink_to(f"../{soname}")
    for short, tool in (("cc", "gcc"), ("c++", "g++"), ("ar", "ar"), ("ld", "ld")):
        for program in PREFIX.glob(f"bin/x86_64-conda*-{tool}"):
            if not (PREFIX / "bin" / short).exists():
                (PREFIX / "bin" / short).symlink_to(program.name)


def install_wheel(wheel: Path) -> None:
    """Not with pip: today's rejects some old wheels' metadata, and an old one the tags of newer wheels."""
    site, programs = PREFIX / LOCK["site_packages"], PREFIX / "bin"
    places = {
        "purelib": site,
        "platlib": site,
        "scripts": programs,
        "data": PREFIX,
        "headers": PREFIX / "include",
    }
    entry_points = configparser.RawConfigParser(strict=False, delimiters="=")
    entry_points.optionxform = str  # type: ignore[assignment]
    with zipfile.ZipFile(str(wheel)) as archive:
        for member in (member for member in archive.infolist() if not member.is_dir()):
            data = re.fullmatch(r"[^/]+\.data/(\w+)/(.+)", member.filename)
            folder, member.filename = (places[data[1]], data[2]) if data else (site, member.filename)
            path = Path(archive.extract(member, str(folder)))
            if folder == programs:
                path.write_bytes(re.sub(rb"\A#!python\S*", b"#!" + PYTHON.encode(), path.read_bytes()))
            if folder == programs or member.external_attr >> 16 & 0o111:
                path.chmod(0o755)
            if re.fullmatch(r"[^/]+\.dist-info/entry_points\.txt", member.filename):
                entry_points.read_string(re.sub(r"(?m)^[ \t]+", "", path.read_text("utf-8")))
    programs.mkdir(exist_ok=True)
    if entry_points.has_section("console_scripts"):
        for name, entry in entry_points.items("console_scripts"):
            module, _, function = (part.strip() for part in entry.split("[")[0].partition(":"))
            source = f"import sys\nfrom {module} import {function.split('.')[0]}\nsys.exit({function}())\n"
            (programs / name).write_text(f"#!{PYTHON}\n{source}")
            (programs / name).chmod(0o755)


def main() -> None:
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(6) as pool:
        scratch = Path(name)
        conda, pypi = (
            pool.map(lambda package: fetch(package, scratch), packages)
            for packages in ([LOCK["installer"], *LOCK["conda"]], LOCK["pypi"])
        )
        installer, *files = conda
        PREFIX.mkdir(exist_ok=True)
        if files:
            install_conda(installer, files, scratch, PREFIX)
        link_tools_and_libraries()
        for wheel in pypi:
            install_wheel(wheel)
        SYSTEM.mkdir(parents=True)
        libraries = (file for file in (PREFIX / LOCK["site_packages"]).rglob("*.so*") if file.is_file())
        if LOCK["system"] and any(GRAPHICAL.search(file.read_bytes()) for file in libraries):
            install_conda(installer, [fetch(package, scratch) for package in LOCK["system"]], scratch, SYSTEM)


if __name__ == "__main__":
    main()
