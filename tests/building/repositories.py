"""Tiny real projects in real repositories. Their build backend is their own, so they need no index."""

import os
import subprocess

BACKEND = """
import pathlib, runpy, subprocess, zipfile

def build_wheel(folder, config_settings=None, metadata_directory=None):
    version = pathlib.Path("VERSION").read_text()
    files = {str(path): path.read_bytes() for path in pathlib.Path("tiny").glob("*.py")}
    if pathlib.Path("core.c").exists():
        flags = pathlib.Path("FLAGS").read_text().split()
        subprocess.run(["gcc", "-fPIC", "-c", "core.c"], check=True)
        subprocess.run(["gcc", "-shared", "core.o", "-o", "core.so", *flags], check=True)
        files["tiny/libcore.so"] = pathlib.Path("core.so").read_bytes()
    if pathlib.Path("tiny/generate.py").exists():
        files["tiny/state.py"] = runpy.run_path("tiny/generate.py")["TEXT"]
    about = f"tiny-{version}.dist-info"
    files[f"{about}/METADATA"] = f"Metadata-Version: 2.1\\nName: tiny\\nVersion: {version}\\n"
    files[f"{about}/WHEEL"] = "Wheel-Version: 1.0\\n"
    files[f"{about}/RECORD"] = "".join(f"{name},,\\n" for name in files)
    with zipfile.ZipFile(f"{folder}/tiny-{version}-py3-none-any.whl", "w") as wheel:
        for name, content in files.items():
            wheel.writestr(name, content)
"""
PROJECT = {
    "pyproject.toml": (
        '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
        '[project]\nname = "tiny"\ndynamic = ["version"]\n'
    ),
    "backend.py": BACKEND,
    "VERSION": "1.0",
    "tiny/__init__.py": "import os\nfrom tiny.state import BAD\ndef run():\n    if BAD: os.abort()\n",
    "tiny/state.py": "BAD = False",
}
BAD, GOOD = {"tiny/state.py": "BAD = True"}, {"tiny/state.py": "BAD = False"}
NATIVE = {
    "tiny/__init__.py": (
        "import ctypes, os\ncore = ctypes.CDLL(os.path.dirname(__file__) + '/libcore.so')\n"
        "def run():\n    core.run()\n"
    ),
    "core.c": "void run(void) {}\n",
    "FLAGS": "",
}
SEGFAULT = {"core.c": "void run(void) {\n    *(volatile int *)0 = 1;\n}\n"}
_DAY = "2025-03-01T12:00:00Z"
_VARIABLES = {
    **{
        f"GIT_{who}_{what}": text
        for who in ("AUTHOR", "COMMITTER")
        for what, text in (("NAME", "Ann"), ("EMAIL", "ann@example.org"), ("DATE", _DAY))
    },
    "GIT_CONFIG_GLOBAL": os.devnull,
}


class Repo:
    def __init__(self, path, files=PROJECT):
        self.path, self._count = path, 0
        path.mkdir()
        self.git("init", "-qb", "main")
        self.first = self.commit("Begin", files)

    def git(self, *arguments):
        command = ["git", "-c", "protocol.file.allow=always", *map(str, arguments)]
        done = subprocess.run(
            command, cwd=self.path, env=os.environ | _VARIABLES, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def write(self, files):
        for name, text in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(text)

    def commit(self, subject, files):
        self.write(files)
        self.git("add", "-A")
        self.git("commit", "-qm", subject, "--allow-empty")
        return self.git("rev-parse", "HEAD")

    def pages(self, count):
        """Commits that only add documentation."""
        for self._count in range(self._count + 1, self._count + count + 1):  # noqa: B020
            self.commit("Write a page", {f"docs/{self._count}.md": "Text."})

    def merge(self, branch):
        self.git("checkout", "-q", "main")
        self.git("merge", "-q", "--no-ff", "--no-edit", branch)
        return self.git("rev-parse", "HEAD")

    def release(self, version):
        """Gives the name and the content of its source archive."""
        self.commit(f"Release {version}", {"VERSION": version})
        self.git("tag", f"v{version}")
        archive = self.path.with_name(f"tiny-{version}.tar.gz")
        self.git("archive", f"--prefix=tiny-{version}/", "-o", archive, "HEAD")
        return archive.name, archive.read_bytes()


def snapshot(folder):
    """What shows any write below a folder. git touches an object that it would otherwise write anew."""
    paths = folder.rglob("*")
    return {
        path: path.stat().st_size if "objects" in path.parts else path.lstat().st_mtime_ns for path in paths
    }
