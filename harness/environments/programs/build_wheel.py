"""Builds a wheel through PEP 517, inside an engine. It must run on Python 3.6.

It reads request.json beside itself. In the build folder it leaves `log`, and with it either the wheel and
`opened.json`, or `requires.json`: what the backend asks for besides the project's declared requirements.
"""

import fcntl
import hashlib
import importlib
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

REQUEST = json.loads(Path(__file__).with_name("request.json").read_text("utf-8"))
PREFIX, CACHE, OUTPUT = Path(sys.prefix), Path(REQUEST["cache"]), Path(REQUEST["output"])
# The same paths in every build, or nothing that was compiled before would be found again.
SOURCE, PROGRAMS = Path("/work/source"), Path("/work/bin")
JOBS = len(os.sched_getaffinity(0))
CYTHON_CACHE = CACHE / "cython" / REQUEST["toolchain"]
TARGET = "x86_64-conda-linux-gnu-"
COMPILERS = {"gcc": "gcc", "cc": "gcc", "g++": "g++", "c++": "g++", "gfortran": "gfortran"}

# conda's old Pythons name the host's libraries and linker. A newer compiler's warnings must not stop a build.
WRAPPER = """#!/bin/sh
link="-L{programs} -L{prefix}/lib -Wl,-rpath,{prefix}/lib -Wl,--allow-shlib-undefined"
[ $# -le 1 ] && case "$1" in -*|"") link= ;; esac
for word do
    shift
    case "$word" in
        -Werror|-Wl,--sysroot=/|{stripping}) continue ;;
        -c|-E|-S) link= ;;
    esac
    set -- "$@" "$word"
done
exec {compiler} "$@" -isystem {prefix}/include {flags} $link
"""


def unpack() -> "list[str]":
    """Gives the names of the files, each marked as never read."""
    with tarfile.open(REQUEST["archive"]) as archive:
        # The harness wrote the archive, and the container is all that it could harm.
        archive.extraction_filter = lambda member, path: member
        archive.extractall(str(SOURCE))
        times = {member.name: member.mtime for member in archive if member.isfile()}
    if REQUEST["tag"]:
        git = "git -c user.name=build -c user.email=build@localhost"
        steps = ("init -q", "add -Af", "commit -qm a", 'tag -am a "$0"', "commit -qm b --allow-empty")
        script = " && ".join(f"{git} {step}" for step in steps)
        subprocess.run(["sh", "-c", script, REQUEST["tag"]], cwd=str(SOURCE), check=True)
    # cargo tells by time what it has compiled before, so for it every file must be newer than its last build.
    newest, now = max(times.values()), time.time()
    for name, moment in times.items():
        os.utime(str(SOURCE / name), (0, now if REQUEST["has_rust"] else now - min(newest - moment, 10**8)))
    return list(times)


def opened(names: "list[str]") -> "dict[str, bool]":
    """For each file, whether the build read it. All count as read where access times are not kept."""
    read = {name: not (SOURCE / name).exists() or (SOURCE / name).stat().st_atime > 0 for name in names}
    return (
        read
        if any(read[name] for name in names if name.endswith((".py", ".toml")))
        else dict.fromkeys(names, True)
    )


def install_compilers() -> None:
    """Gives conda's tools their usual names, and sends every compiler through ccache with our flags."""
    PROGRAMS.mkdir()
    for tool in PREFIX.glob(f"bin/{TARGET}*"):
        name = tool.name[len(TARGET) :]
        if name not in COMPILERS and not (name == "strip" and REQUEST["keeps_symbols"]):
            (PROGRAMS / name).symlink_to(tool)
    scripts = {"strip": "#!/bin/sh\n"} if REQUEST["keeps_symbols"] else {}
    # Old libraries bring an old GCC's runtime, whose libasan.so would be linked in place of the compiler's.
    for runtime in sorted(PREFIX.glob("lib/libasan.so.*"))[-1:]:
        (PROGRAMS / "libasan.so").symlink_to(runtime)
    # Build scripts look for these under /usr/include alone.
    includes = [f"-idirafter {PREFIX}/include/{name}" for name in ("freetype2", "libxml2", "eigen3")]
    for name, real in COMPILERS.items():
        if (PREFIX / "bin" / (TARGET + real)).exists():
            launcher = "" if real == "gfortran" else REQUEST["ccache"]
            scripts[name] = scripts[TARGET + name] = WRAPPER.format(
                prefix=PREFIX,
                programs=PROGRAMS,
                stripping="-s|-Wl,-s|-Wl,-S|-Wl,--strip-*" if REQUEST["keeps_symbols"] else "-Werror",
                compiler=f"{launcher} {PREFIX}/bin/{TARGET}{real}",
                flags=" ".join([*includes, *REQUEST["flags"]]),
            )
    if (PREFIX / "bin" / "cython").exists():
        scripts["cython"] = f'#!/bin/sh\nexec {sys.executable} {__file__} cython "$@"\n'
    for name, script in scripts.items():
        (PROGRAMS / name).write_text(script)
        (PROGRAMS / name).chmod(0o755)


def set_variables() -> None:
    bytecode = CACHE / "bytecode" / REQUEST["toolchain"]
    bytecode.mkdir(parents=True, exist_ok=True)
    # The tools' bytecode is kept. That of the project's own scripts is not: they change under one name.
    with suppress(FileExistsError):
        (bytecode / "work").symlink_to("/var/tmp")
    jobs = ("NPY_NUM_BUILD_JOBS", "CMAKE_BUILD_PARALLEL_LEVEL", "MAX_JOBS", "MAX_CONCURRENCY")
    os.environ.update(dict.fromkeys(jobs, str(JOBS)))
    os.environ.update(
        PATH=f"{PROGRAMS}:{os.environ['PATH']}",
        PYTHONPYCACHEPREFIX=str(bytecode),
        PYTHONHASHSEED="0",  # generated code must not differ from one build to the next
        PYTHONUNBUFFERED="1",
        CC="gcc",
        CXX="g++",
        AR="ar",
        LDSHARED="gcc -shared -pthread",
        LDCXXSHARED="g++ -shared -pthread",
        PKG_CONFIG_PATH=f"{PREFIX}/lib/pkgconfig:{PREFIX}/share/pkgconfig",
        CMAKE_PREFIX_PATH=str(PREFIX),
        CCACHE_DIR=str(CACHE / "ccache"),
        CCACHE_TEMPDIR="/tmp",
        CCACHE_MAXSIZE="2G",
        CCACHE_COMPILERCHECK=f"string:{REQUEST['compilers']}",
        CCACHE_BASEDIR=str(SOURCE),
        CCACHE_NOHASHDIR="1",
        CCACHE_NOINODECACHE="1",
        CCACHE_SLOPPINESS="include_file_mtime,include_file_ctime,time_macros",
        CARGO_TARGET_DIR=str(CACHE / "cargo" / REQUEST["compilers"]),
        CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER="cc",
        GIT_AUTHOR_DATE="2020-01-01T00:00:00Z",
        GIT_COMMITTER_DATE="2020-01-01T00:00:00Z",
    )
    if REQUEST["keeps_symbols"]:
        os.environ.update(CARGO_PROFILE_RELEASE_DEBUG="1", CARGO_PROFILE_RELEASE_STRIP="false")
    if "-O0" in REQUEST["flags"]:
        os.environ.update(CARGO_PROFILE_RELEASE_OPT_LEVEL="0", CARGO_PROFILE_RELEASE_LTO="off")
    os.environ.update(REQUEST["variables"])


def compile_side_by_side() -> None:
    """setuptools compiles one file at a time. This spreads the files and the extensions over the cores."""
    importlib.import_module("setuptools")  # it may bring its own distutils
    compiler = importlib.import_module("distutils.ccompiler").CCompiler
    one_by_one = compiler.compile

    def compile_all(self: object, sources: Any, *arguments: Any, **keywords: Any) -> Any:
        with ThreadPoolExecutor(JOBS) as pool:
            made = pool.map(lambda source: one_by_one(self, [source], *arguments, **keywords), sources)
            return [name for names in made for name in names]

    compiler.compile = compile_all
    command = importlib.import_module("distutils.command.build_ext").build_ext
    in_turn = command.build_extensions

    def build_extensions(self: Any) -> None:
        # Not if two would write the same object file, or one links another.
        sources = [source for extension in self.extensions for source in extension.sources]
        linked = {library for extension in self.extensions for library in extension.libraries}
        names = {re.sub(r"^(.*\.)?(lib)?", "", extension.name) for extension in self.extensions}
        if (
            len(set(sources)) == len(sources)
            and linked.isdisjoint(names)
            and "numpy.distutils" not in sys.modules
        ):
            self.parallel = self.parallel or JOBS
        in_turn(self)

    command.build_extensions = build_extensions


def cache_cythonize() -> None:
    """Turns on Cython's own cache, for projects that call it from setup.py."""
    CYTHON_CACHE.mkdir(parents=True, exist_ok=True)
    importlib.import_module("Cython.Compiler.Main").default_options["cache"] = str(CYTHON_CACHE)


def run_cython(arguments: "list[str]") -> None:
    """The `cython` command, which has no cache before 3.1. Any declaration file counts as an input."""
    command = [str(PREFIX / "bin" / "cython"), *arguments]
    modules = [Path(word) for word in arguments if word.endswith((".pyx", ".py"))]
    texts = [file.read_bytes() for file in (*modules, *sorted(SOURCE.rglob("*.px[di]")))]
    if "-o" not in arguments or any(re.search(rb"(?m)^\s*include\s+(?!.*\.pxi)", text) for text in texts):
        os.execv(command[0], command)
    output = Path(arguments[arguments.index("-o") + 1])
    kept = CYTHON_CACHE / hashlib.sha256(repr((command, os.getcwd(), texts)).encode()).hexdigest()
    if not kept.exists():
        if subprocess.call(command):
            sys.exit(1)
        partial = kept.with_name(os.urandom(8).hex())
        partial.mkdir(parents=True)
        for name in (output.name, f"{output.name}.dep", f"{output.stem}.h", f"{output.stem}_api.h"):
            if output.with_name(name).exists():
                shutil.copyfile(str(output.with_name(name)), str(partial / name))
        with suppress(OSError):  # another build was quicker
            partial.rename(kept)
    for file in kept.iterdir():
        shutil.copyfile(str(file), str(output.with_name(file.name)))


def call_backend(hook: str) -> None:
    os.chdir(str(SOURCE / REQUEST["folder"]))
    sys.path[:1] = map(os.path.abspath, REQUEST["backend_path"])
    module, _, attribute = REQUEST["backend"].partition(":")
    backend: Any = importlib.import_module(module)
    for name in filter(None, attribute.split(".")):
        backend = getattr(backend, name)
    settings = {key: text.split("\n") if "\n" in text else text for key, text in REQUEST["settings"].items()}
    if hook == "requires":
        (OUTPUT / "requires.json").write_text(json.dumps(backend.get_requires_for_build_wheel(settings)))
        return
    if module.startswith("setuptools"):
        compile_side_by_side()
        if (PREFIX / "bin" / "cython").exists():
            cache_cythonize()
    backend.build_wheel("/work/wheel", settings or None)


def add_libraries(wheel: zipfile.ZipFile, data_folder: str) -> None:
    """Packs the toolchain's libraries that the wheel's code loads, so that it runs where they are not."""
    compiled = [wheel.extract(name, "/work/check") for name in wheel.namelist() if re.search(r"\.so\b", name)]
    libraries: dict[str, str] = {}
    for file in compiled:
        loader = ["/lib64/ld-linux-x86-64.so.2", "--library-path", str(PREFIX / "lib"), file]
        listing = subprocess.run(loader, stdout=subprocess.PIPE, env={"LD_TRACE_LOADED_OBJECTS": "1"})
        libraries.update(re.findall(rf"(\S+) => ({PREFIX}/\S+)", os.fsdecode(listing.stdout)))
    if compiled and "-fsanitize=address" in REQUEST["flags"]:
        libraries["libasan.so"] = str(PROGRAMS / "libasan.so")
    for name in sorted(set(libraries) - set(REQUEST["present"])):
        with open(libraries[name], "rb") as library:
            wheel.writestr(f"{data_folder}/data/lib/{name}", library.read())


def add_sources(wheel: zipfile.ZipFile, folder: str) -> None:
    """Packs the files that the debugging information names, generated ones too."""
    for file in sorted(SOURCE.rglob("*")) if REQUEST["packed_sources"] else ():
        if file.suffix in REQUEST["packed_sources"] and file.is_file():
            wheel.writestr(f"{folder}/{file.relative_to(SOURCE)}", file.read_bytes())


def main() -> None:
    os.umask(0)  # under Docker this is not the user who will clean the cache
    Path("/work/wheel").mkdir()
    set_variables()
    install_compilers()
    with (OUTPUT / "log").open("wb") as log, (CACHE / "cargo.lock").open("ab") as cargo_lock:
        if REQUEST["has_rust"]:  # builds of one project share cargo's folder, and its products have one name
            fcntl.flock(cargo_lock, fcntl.LOCK_EX)
        names = unpack()
        hook = [sys.executable, __file__]
        if subprocess.call([*hook, "build"], stdin=subprocess.DEVNULL, stdout=log, stderr=log):
            subprocess.call([*hook, "requires"], stdin=subprocess.DEVNULL)
            return
    (OUTPUT / "opened.json").write_text(json.dumps(opened(names)))
    for wheel in Path("/work/wheel").glob("*.whl"):
        with zipfile.ZipFile(str(wheel), "a") as archive:
            about = next(name for name in archive.namelist() if name.endswith(".dist-info/WHEEL"))
            add_libraries(archive, about.rpartition(".dist-info")[0] + ".data")
            add_sources(archive, about.partition("-")[0] + ".sources")
        shutil.move(str(wheel), str(OUTPUT))


if __name__ == "__main__":
    if sys.argv[1:2] == ["cython"]:
        run_cython(sys.argv[2:])
    elif sys.argv[1:]:
        call_backend(sys.argv[1])
    else:
        main()
