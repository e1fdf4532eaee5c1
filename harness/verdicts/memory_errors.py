"""Reads the invalid accesses that valgrind's memcheck or AddressSanitizer reported on an attempt's stderr."""

import re
from contextlib import suppress
from enum import StrEnum
from pathlib import PurePosixPath
from xml.etree import ElementTree

from msgspec import Struct

from harness.verdicts.observations import Attempt, Frame
from harness.verdicts.results import Cell

FOUND = 86  # the exit status of a command in which memcheck found an invalid access
_NULL_PAGES = 64 * 1024  # Linux maps nothing below this address, so a null pointer's fields lie there
# The options with which AddressSanitizer prints its frames as they are read here.
ASAN_FORMAT = "symbolize=1:stack_trace_format='#%n|%m|%o|%s|%l|%f'"

_MEMCHECK_BLOCK = re.compile(
    r"is (?P<place>[\d,]+ bytes (?P<side>\w+) a block of size [\d,]+) (?P<state>\w+)'d$"
)
_ASAN_REPORT = re.compile(r"ERROR: AddressSanitizer: (?:attempting )?(?P<name>[\w-]+)(?s:(?P<text>.*))")
_ASAN_FRAME = re.compile(r"^#\d+\|(.*?)\|(0x\w+)\|(.*?)\|(\d+)\|(.*)$", re.MULTILINE)
_ASAN_PLACE = re.compile(
    r"is located (\d+ bytes .*?(?:region|variable '.*?'))|('[^'\n]*').* <== Memory access"
)


class FaultKind(StrEnum):
    """What went wrong."""

    NULL_DEREFERENCE = "null-dereference"
    USE_AFTER_FREE = "use-after-free"
    DOUBLE_FREE = "double-free"
    INVALID_FREE = "invalid-free"  # of an address at which no block starts
    OVERFLOW = "overflow"  # an access before or after a buffer, on the heap or elsewhere
    STACK_OVERFLOW = "stack-overflow"  # the stack itself ran out
    DIVISION = "division"  # of integers, by zero or with a quotient that does not fit
    DEADLOCK = "deadlock"
    UNKNOWN = "unknown"


class InvalidAccess(Struct, frozen=True, kw_only=True):
    """One report of a checker. Its stacks are innermost first."""

    kind: FaultKind
    summary: str  # "invalid read of size 8, 0 bytes after a block of size 80"
    frames: tuple[Frame, ...]
    allocated: tuple[Frame, ...] = ()
    freed: tuple[Frame, ...] = ()
    is_read: bool = False
    starts_inside: bool = False  # a live block, as the mostly harmless accesses of vector code do


def is_near_null(address: int) -> bool:
    """Whether it is a small offset, either way, from a null pointer. -1 is rather a failed call's result."""
    return address < _NULL_PAGES or 1 < 2**64 - address < _NULL_PAGES


def first_invalid_access(cell: Cell) -> InvalidAccess | None:
    return next((access for attempt in cell.attempts for access in invalid_accesses(attempt)), None)


def invalid_accesses(attempt: Attempt) -> list[InvalidAccess]:
    """The reports in the order in which they came. They count only if the attempt ended as after one."""
    found = []
    if attempt.exit_status == FOUND or attempt.deaths:
        for text in re.findall(r"<error><unique>.*?</error>", attempt.stderr):
            with suppress(ElementTree.ParseError):  # it was cut with the middle of a long log
                found.append(_from_memcheck(ElementTree.fromstring(text)))
    if attempt.deaths and (report := _ASAN_REPORT.search(attempt.stderr)):
        found.append(_from_asan(report["name"], report["text"]))
    return found


def _from_memcheck(error: ElementTree.Element) -> InvalidAccess:
    is_free = error.findtext("kind") == "InvalidFree"
    what = "invalid free" if is_free else error.findtext("what", "").lower()
    if error.findtext("kind") == "InvalidJump":
        what = "jump to an invalid address"
    where, is_read = error.findtext("auxwhat", ""), error.findtext("kind") == "InvalidRead"
    frames, *of_block = (tuple(map(_memcheck_frame, stack)) for stack in error.findall("stack"))
    block = _MEMCHECK_BLOCK.search(where)
    if block is None:
        address = re.match(r"Address (0x\w+)", where)
        is_null = address and is_near_null(int(address[1], 16))
        kind = FaultKind.NULL_DEREFERENCE if is_null else FaultKind.UNKNOWN
        place = where.replace("not stack'd, malloc'd or (recently) free'd", "in no block and on no stack")
        summary = f"{what}: {place.replace('Address', 'address')}"
        kind = FaultKind.INVALID_FREE if is_free else kind
        return InvalidAccess(kind=kind, summary=summary, frames=frames, is_read=is_read)
    was_freed, inside = block["state"] == "free", block["side"] == "inside"
    if is_free:
        at_start = was_freed and inside and block["place"].startswith("0 ")
        kind = FaultKind.DOUBLE_FREE if at_start else FaultKind.INVALID_FREE
    elif was_freed:
        # Beside a freed block, the pointer may as well have strayed from a live one.
        kind = FaultKind.USE_AFTER_FREE if inside else FaultKind.UNKNOWN
    else:
        kind = FaultKind.OVERFLOW
    return InvalidAccess(
        kind=kind,
        summary=f"{what}, {block['place']}{' that was already freed' if was_freed else ''}",
        frames=frames,
        allocated=of_block[-1] if len(of_block) > was_freed else (),
        freed=of_block[0] if was_freed and of_block else (),
        is_read=is_read,
        starts_inside=inside and not (was_freed or is_free),
    )


def _memcheck_frame(frame: ElementTree.Element) -> Frame:
    module, file, line = map(frame.findtext, ("obj", "file", "line"))
    if module and "vgpreload" in module:  # memcheck's stand-in for a function of the C library
        return Frame(frame.findtext("fn"), "libc.so.6")
    return Frame(
        frame.findtext("fn"),
        module and PurePosixPath(module).name,
        file=file and str(PurePosixPath(frame.findtext("dir", ""), file)),
        line=int(line) if line else None,
    )


def _from_asan(name: str, text: str) -> InvalidAccess:
    def stack_after(heading: str) -> tuple[Frame, ...]:
        paragraph = text.partition(heading)[2].partition("\n\n")[0]
        return tuple(_asan_frame(*fields) for fields in _ASAN_FRAME.findall(paragraph))

    kind = FaultKind.UNKNOWN
    if name == "stack-overflow":
        kind = FaultKind.STACK_OVERFLOW
    elif name.endswith(("buffer-overflow", "buffer-underflow")):
        kind = FaultKind.OVERFLOW
    elif "use-after" in name and name != "use-after-poison":
        kind = FaultKind.USE_AFTER_FREE
    elif name in ("double-free", "free"):
        kind = FaultKind.DOUBLE_FREE if name == "double-free" else FaultKind.INVALID_FREE
    elif "address points to the zero page" in text:
        kind = FaultKind.NULL_DEREFERENCE
    access, place = re.search(r"^(READ|WRITE) of size \d+", text, re.MULTILINE), _ASAN_PLACE.search(text)
    parts = (name, access and access[0].lower(), place and (place[1] or f"beside the variable {place[2]}"))
    return InvalidAccess(
        kind=kind,
        summary=", ".join(filter(None, parts)),
        frames=stack_after("\n"),
        allocated=stack_after("allocated by thread"),
        freed=stack_after("freed by thread"),
        is_read=bool(access and access[1] == "READ"),
    )


def _asan_frame(module: str, offset: str, file: str, line: str, function: str) -> Frame:
    name = None if function == "<null>" else function
    if "libasan" in module:  # its stand-in for a function of the C library
        return Frame(name and name.removeprefix("__interceptor_"), "libc.so.6")
    source = (file, int(line)) if int(line) else (None, None)
    return Frame(name, PurePosixPath(module).name, int(offset, 16), *source)
