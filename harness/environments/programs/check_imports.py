"""Imports each module in a process of its own, inside an engine. It must run on Python 3.5.

It leaves /build/failures.json, and under /build/bytecode what Python would have written to the prefix.
Bytecode that compiled.json offers is not compiled again, and is listed in /build/reused.txt.
Bytecode that a package's own loader or compiler made is listed in /build/private.txt.
"""

import contextlib
import importlib
import json
import os
import re
import signal
import sys
from importlib.machinery import SourceFileLoader

PREFIX = "/env/"
read_file = SourceFileLoader.get_data
usual_compilers = (SourceFileLoader.source_to_code, compile)
with open(os.path.join(os.path.dirname(__file__), "compiled.json")) as offer:
    compiled = json.load(offer)


def redirected(path: str) -> str:
    return "/build/bytecode/" + path[len(PREFIX) :]


def compiles_as_usual(loader: SourceFileLoader) -> bool:
    return type(loader) is SourceFileLoader and (SourceFileLoader.source_to_code, compile) == usual_compilers


def note(listing: str, path: str) -> None:
    with open(listing, "ab") as file:
        file.write(os.fsencode(path[len(PREFIX) :]) + b"\n")


def get_data(loader: SourceFileLoader, path: str) -> bytes:
    if path.startswith(PREFIX) and os.path.exists(redirected(path)):
        return read_file(loader, redirected(path))
    if path in compiled and compiles_as_usual(loader) and not sys.dont_write_bytecode:
        note("/build/reused.txt", path)
        return read_file(loader, compiled[path])
    return read_file(loader, path)


def set_data(loader: SourceFileLoader, path: str, data: bytes, **options: int) -> None:
    if path.startswith(PREFIX):
        if not compiles_as_usual(loader):
            note("/build/private.txt", path)
        os.makedirs(os.path.dirname(redirected(path)), exist_ok=True)
        with open(redirected(path) + ".part", "wb") as file:
            file.write(data)
        os.rename(redirected(path) + ".part", redirected(path))


def try_import(module: str, after: "list[str]") -> None:
    signal.alarm(120)
    for other in after:
        with contextlib.suppress(BaseException):
            importlib.import_module(other)
    try:
        importlib.import_module(module)
    except BaseException as error:
        with open("failure.json", "w") as file:
            json.dump(described(module, error), file)


def described(module: str, error: BaseException) -> "dict[str, object]":
    """The fields of an ImportFailure. Packages often wrap the first error in advice of their own."""
    kind = type(error)
    home = "" if kind.__module__ == "builtins" else kind.__module__ + "."
    chain = [error]
    while len(chain) < 10 and (chain[-1].__cause__ or chain[-1].__context__):
        chain.append(chain[-1].__cause__ or chain[-1].__context__ or error)
    absent = [getattr(link, "name", None) for link in chain if str(link).startswith("No module named")]
    sonames = re.findall(r"([\w.+-]+): cannot open shared object file", " ".join(map(str, chain)))
    return {
        "module": module,
        "exception_type": home + kind.__qualname__,
        "message": str(error)[:4000].encode(errors="replace").decode(),
        "missing_module": next(filter(None, absent), None),
        "missing_soname": sonames[0] if sonames else None,
    }


def failure_of(module: str, after: "list[str]") -> object:
    if not os.fork():
        try_import(module, after)
        os._exit(0)
    os.wait()
    if not os.path.exists("failure.json"):
        return None
    with open("failure.json") as file:
        found = json.load(file)
    os.remove("failure.json")
    return found


setattr(SourceFileLoader, "get_data", get_data)  # noqa: B010
setattr(SourceFileLoader, "set_data", set_data)  # noqa: B010
del sys.path[0]
failures = []
for name in sys.argv[1:]:
    # An extension may count on a library that another package has loaded.
    others = [other for other in sys.argv[1:] if other != name]
    failure = failure_of(name, [])
    if failure and (not others or failure_of(name, others)):
        failures.append(failure)
with open("/build/failures.json", "w") as report:
    json.dump(failures, report)
