"""What a version list says: line by line (`Mention`), and all told (`VersionList`)."""

from enum import IntEnum
from typing import Literal

from msgspec import Struct

from harness.redaction import without_credentials

# "elsewhere" is a checkout or a local build, which need not be the index's package of that name.
Provider = Literal["pypi", "conda", "conda-only", "crate", "elsewhere"]

_SHOWN_LENGTH = 160


class Trust(IntEnum):
    """Which line wins when one report gives two versions of a package."""

    SHADOWED = 0  # collect_env's [conda] lines, which may describe files that pip has since replaced
    LISTED = 1
    IMPORTED = 2  # what the running program said of itself


class Unusable(Struct, frozen=True):
    """A line that looks like a package, but gave no version."""

    line: int
    text: str  # shortened, and safe to print
    why: str
    file: str | None = None  # set where the line is in an included file

    def __str__(self) -> str:
        place = f"{self.file}, line {self.line}" if self.file else f"line {self.line}"
        return f"{place}: {self.text}  ({self.why})"


class TextLine(Struct, frozen=True):
    """A line of a version list, numbered from 1."""

    number: int
    text: str
    file: str | None = None  # set where the line is in an included file

    def saying(self, text: str) -> "TextLine":
        """The same place, with the text that should be shown for it."""
        return TextLine(self.number, text, self.file)

    def unusable(self, why: str) -> Unusable:
        text = without_credentials(self.text[:2000])
        text = "".join(letter if letter.isprintable() else "?" for letter in " ".join(text.split()))
        shown = text if len(text) <= _SHOWN_LENGTH else text[:_SHOWN_LENGTH] + "..."
        return Unusable(self.number, shown, why, self.file)


class Mention(Struct, frozen=True, kw_only=True):
    """One package on one line."""

    name: str
    line: TextLine
    version: str | None = None
    specifier: str = ""  # where there is no exact version
    origin: Provider = "pypi"
    marker: str | None = None
    group: str = ""  # the extra, dependency group or pixi environment that asks for it
    trust: Trust = Trust.LISTED
    constraint: bool = False  # from a `-c` file: it holds a package's version, but does not ask for it


class Include(Struct, frozen=True):
    """A `-r` or `-c` line."""

    line: TextLine
    target: str
    constraint: bool


Item = Mention | Unusable | Include


class VersionList(Struct, frozen=True, kw_only=True):
    """Names are normalized as on PyPI, and versions have no local tag."""

    source: str = ""  # where it was read, for messages
    pins: dict[str, str] = {}  # Python packages, and `python`, whose version may be only "3.8"
    unpinned: dict[str, str] = {}  # name -> specifier set; "" allows any version
    alternatives: dict[str, tuple[str, ...]] = {}  # those of `unpinned` that have several exact versions
    by_group: frozenset[str] = frozenset()  # those of `alternatives` whose version a group or extra selects
    elsewhere: tuple[str, ...] = ()  # installed from a checkout or a local build; in neither of the above
    from_conda: frozenset[str] = frozenset()  # those of `pins` and `unpinned` that conda provides
    conda_only: dict[str, str] = {}  # conda's libraries and tools (libgcc, mkl); "" where unpinned
    crates: dict[str, tuple[str, ...]] = {}  # from a Cargo.lock
    free_threaded: bool = False  # its Python is a build without the GIL
    unusable: tuple[Unusable, ...] = ()
