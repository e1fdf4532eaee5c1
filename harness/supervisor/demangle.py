"""Turns C++ and Rust symbols into the names that their authors wrote."""

import ctypes
import re
from functools import cache

_LONGEST_NAME = 1000  # templates can expand to megabytes
_RUST_HASH = re.compile(r"::h[0-9a-f]{16}\b.*")
_RUST_ESCAPES = {"SP": "@", "BP": "*", "RF": "&", "LT": "<", "GT": ">", "LP": "(", "RP": ")", "C": ","}


@cache
def _libstdcxx() -> ctypes.CDLL:
    library = ctypes.CDLL("libstdc++.so.6")
    library.__cxa_demangle.restype = ctypes.c_char_p
    return library


def demangle(symbol: bytes) -> str:
    symbol = symbol.partition(b"@")[0].partition(b".llvm.")[0]
    if symbol.startswith(b"_Z"):
        # The result is never freed: the process that reads stacks ends right afterwards.
        symbol = _libstdcxx().__cxa_demangle(symbol, None, None, None) or symbol
    name = symbol.decode(errors="backslashreplace")
    if _RUST_HASH.search(name):
        name = re.sub(r"(^|::)_\$", r"\1$", _RUST_HASH.sub("", name)).replace("..", "::")
        name = re.sub(r"\$(u[0-9a-f]{2,5}|[A-Z]{1,2})\$", _unescape, name)
    return name[:_LONGEST_NAME]


def _unescape(match: re.Match[str]) -> str:
    code = match[1]
    return chr(int(code[1:], 16)) if code.startswith("u") else _RUST_ESCAPES.get(code, match[0])
