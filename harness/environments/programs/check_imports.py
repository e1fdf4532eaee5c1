"""Imports each module in a process of its own, inside an engine. It must run on Python 3.5.

It leaves /build/failures.json, and under /build/bytecode what Python would have written to the prefix.
"""

import importlib
import json
import os
import signal
import sys
from importlib.machinery import SourceFileLoader

PREFIX = "/env/"
read_file = SourceFileLoader.get_data


def redirected(path: str) -> str:
    return "/build/bytecode/" + path[len(PREFIX) :]


def get_data(loader: SourceFileLoader, path: str) -> bytes:
    is_ours = path.startswith(PREFIX) and os.path.exists(redirected(path))
    return read_file(loader, redirected(path) if is_ours else path)


def set_data(loader: SourceFileLoader, path: str, data: bytes, **options: int) -> None:
    if path.startswith(PREFIX):
        os.makedirs(os.path.dirname(redirected(path)), exist_ok=True)
        with open(redirected(path) + ".part", "wb") as file:
            file.write(data)
        os.rename(redirected(path) + ".part", redirected(path))


def try_import(module: str) -> None:
    signal.alarm(120)
    try:
        importlib.import_module(module)
    except BaseException as error:
        missing = getattr(error, "name", None) if "No module named" in str(error) else None
        with open("failure.json", "w") as file:
            json.dump(
                {"module": module, "error": type(error).__name__ + ": " + str(error), "missing": missing},
                file,
            )


setattr(SourceFileLoader, "get_data", get_data)  # noqa: B010
setattr(SourceFileLoader, "set_data", set_data)  # noqa: B010
del sys.path[0]
failures = []
for name in sys.argv[1:]:
    if not os.fork():
        try_import(name)
        os._exit(0)
    os.wait()
    if os.path.exists("failure.json"):
        with open("failure.json") as report:
            failures.append(json.load(report))
        os.remove("failure.json")
with open("/build/failures.json", "w") as report:
    json.dump(failures, report)
