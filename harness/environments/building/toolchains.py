"""Choosing compilers, libraries and crates as of a source's date, and laying them out for a build."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from datetime import UTC, date, datetime
from pathlib import PurePosixPath

from harness.environments import cargo, conda
from harness.environments.building.needs import Needs
from harness.environments.building.sources import Source, is_aside
from harness.environments.cache.records import DAY, remembered
from harness.environments.fetcher import Fetcher
from harness.environments.layers import Layer
from harness.environments.locks import CondaPackage, Crate, Lock, Recipe
from harness.environments.settings import conda_forge_mirror
from harness.spec.model import PREFIX, BuildOptions, Flavour
from harness.spec.versions import parse_version

_CCACHE_FOLDER = "opt/ccache"
CCACHE = f"{PREFIX}/{_CCACHE_FOLDER}/bin/ccache"
# What is compiled against the oldest glibc runs on every base.
_COMPILERS = {
    "c": ("gcc_impl_linux-64", "gxx_impl_linux-64", "sysroot_linux-64=2.17"),
    "fortran": ("gfortran_impl_linux-64",),
    "rust": ("rust",),
}
_FIRST_COMPILERS = date(2021, 7, 1)  # GCC 9: conda-forge has few before it, and it builds older code too
# An older AddressSanitizer crashes by itself under the address randomization of today's kernels.
_FIRST_SANITIZER = date(2025, 1, 1)
_WITHOUT_CRYPT = date(2024, 1, 1)  # by then, conda-forge's glibc had lost crypt.h


def recipe_for(
    fetcher: Fetcher, source: Source, needs: Needs, options: BuildOptions, flavour: Flavour, lock: Lock
) -> Recipe:
    """Dates are rounded, so that neighbouring releases share one download and one compiler cache."""
    quarter = date(source.day.year + (source.day.month > 9), (source.day.month + 2) // 3 % 4 * 3 + 1, 1)
    # Projects follow Rust within weeks. They take a year to follow GCC, whose new releases refuse old code.
    day = max(quarter if "rust" in needs.compilers else source.day.replace(month=1, day=1), _FIRST_COMPILERS)
    # An environment that has a compiler of its own builds with that.
    lacking = [
        kind
        for kind in sorted(needs.compilers)
        if _COMPILERS[kind][0] not in {one.name for one in lock.conda}
    ]
    compilers = [spec for kind in lacking for spec in _COMPILERS[kind]]
    if flavour == "asan" and "c" in lacking and day < _FIRST_SANITIZER:
        day, compilers = _FIRST_SANITIZER, ["gcc_impl_linux-64=13", *compilers[1:]]
    if (
        "c" in lacking
        and day >= _WITHOUT_CRYPT
        and lock.python
        and parse_version(lock.python.version).minor < 9
    ):
        compilers.append("libxcrypt")  # these Pythons include crypt.h
    compiler_names = {conda.spec_name(spec) for specs in _COMPILERS.values() for spec in specs}
    own_compilers = [spec for spec in options.conda if conda.spec_name(spec) in compiler_names]
    own_libraries = [spec for spec in options.conda if spec not in own_compilers]
    tag = (source.tag or "0.0.0") if needs.versioned_by_git and not source.text("PKG-INFO") else None
    libraries = [*sorted(needs.conda), *(["git"] if tag else [])]
    return Recipe(
        conda=_solved(fetcher, _replaced(compilers, own_compilers), day, lock.glibc),
        libraries=_solved(fetcher, _replaced(libraries, own_libraries), quarter, lock.glibc),
        crates=_crates(fetcher, source) if "rust" in needs.compilers else (),
        flavour=flavour,
        flags=tuple(sorted(needs.flags)),
        variables=needs.variables | options.variables,
        settings=needs.settings | options.settings,
        tag=tag,
    )


def toolchain_layers(fetcher: Fetcher, recipe: Recipe, lock: Lock, holds: ExitStack) -> list[Layer]:
    """The environment's own packages come first, so the wheel is built against what it will run with."""
    groups = filter(None, (lock.conda, recipe.libraries, recipe.conda))
    layers = [Layer(conda.installed(fetcher, packages, holds) / "root") for packages in groups]
    if recipe.conda:
        # It changes no output, so it is not locked. It lies apart, with its own libraries.
        ccache = conda.installed(fetcher, _solved(fetcher, ["ccache"], None, "2.17"), holds)
        layers.append(Layer(ccache / "root", _CCACHE_FOLDER))
    if recipe.crates:
        layers.append(Layer(cargo.vendored(fetcher, Lock(crates=recipe.crates), holds), "cargo"))
    return layers


def _replaced(specs: Iterable[str], chosen: Iterable[str]) -> list[str]:
    return list({conda.spec_name(spec): spec for spec in (*specs, *chosen)}.values())


def _solved(fetcher: Fetcher, specs: Sequence[str], day: date | None, glibc: str) -> tuple[CondaPackage, ...]:
    if not specs:
        return ()
    cut_off = datetime(day.year, day.month, day.day, tzinfo=UTC) if day else None
    question = ("toolchain", conda_forge_mirror(), specs, cut_off, glibc)
    return remembered(
        fetcher.store,
        question,
        tuple[CondaPackage, ...],
        30 * DAY,
        lambda: tuple(conda.solve(fetcher, specs, cut_off, glibc)[0]),
    )


def _crates(fetcher: Fetcher, source: Source) -> tuple[Crate, ...]:
    """Those of the project's Cargo.lock, or without one those that its manifests allowed in its day."""
    own = [PurePosixPath(path) for path in source.files if not is_aside(path)]
    own.sort(key=lambda path: (not path.is_relative_to(source.folder), len(path.parts)))
    if lock := next((path for path in own if path.name == "Cargo.lock"), None):
        return cargo.crates_in(source.files[str(lock)].content.decode())
    manifests = {str(path): source.files[str(path)].content for path in own if path.name == "Cargo.toml"}
    if not manifests:
        return ()
    day = datetime.combine(source.day, datetime.max.time(), UTC)
    return cargo.resolve_project(
        fetcher, manifests, [path for path in source.files if path.endswith(".rs")], day
    )
