"""Reports which statements of an instrumented reproducer run, and its values as source code.

It runs in the environment under test, on Python 3.6 or later. Each report is one line on stderr, written at
once, since the process is about to die.
"""

import os
import time
from typing import Any

MARK = "\x1erecorded"
LONGEST = 1500  # characters of a value
MOST_ITEMS = 200
MOST_VISITS = 50  # of a place that is not on the crash's stack
MOST_SECONDS = 3
MOST_BYTES = 3000000

_write, _clock, _descriptor = os.write, time.process_time, os.dup(2)
_visits: "dict[int, int]" = {}
_spent = [0.0, 0]  # seconds and bytes


def ran(number: int, is_on_stack: bool) -> None:
    if _visit(number, is_on_stack):
        _report(number, "")


def value(number: int, is_on_stack: bool, result: object) -> object:
    if _visit(number, is_on_stack):
        began = _clock()
        try:
            source = _source_of(result)
        except Exception:
            source = "?"
        _spent[0] += _clock() - began
        _report(number, source if len(source) <= LONGEST else "?")
    return result


def _visit(number: int, is_on_stack: bool) -> bool:
    count = _visits[number] = _visits.get(number, 0) + 1
    has_room = _spent[0] < MOST_SECONDS and _spent[1] < MOST_BYTES
    return count == 1 or (has_room and (is_on_stack or count <= MOST_VISITS))


def _report(number: int, source: str) -> None:
    _spent[1] += _write(_descriptor, f"{MARK} {number} {source}\n".encode())


def _source_of(item: Any) -> str:
    """An expression for an equal value. It raises for those that have none."""
    kind = type(item)
    package, name = kind.__module__.partition(".")[0], kind.__name__
    if kind is float and item - item != 0:
        return f"float('{item}')"
    if item is None or kind in (bool, int, float, complex, range, slice) or package == "datetime":
        return repr(item)
    if kind in (str, bytes, bytearray):
        return repr(item[:LONGEST])
    if kind in (list, tuple, set, dict) and len(item) <= MOST_ITEMS:
        if kind is dict:
            return "{" + ", ".join(f"{_source_of(k)}: {_source_of(v)}" for k, v in item.items()) + "}"
        inner = "".join(_source_of(one) + ", " for one in item)
        return {"list": "[%s]", "tuple": "(%s)", "set": "{%s}" if item else "set(%s)"}[name] % inner
    if kind is type and item.__module__ in ("builtins", "numpy"):
        return f"{item.__module__}.{item.__name__}".replace("builtins.", "")
    return {"numpy": _of_numpy, "pandas": _of_pandas, "torch": _of_torch}[package](item, name)


def _items_of(array: Any) -> str:
    if array.size > MOST_ITEMS:
        raise ValueError
    return _source_of((array.astype(str) if array.dtype.kind in "mM" else array).tolist())


def _of_numpy(item: Any, name: str) -> str:
    if name.lower().endswith("dtype") or name.startswith("dtype"):
        if item.metadata or item.names:
            raise ValueError
        return f"numpy.dtype('{item}')"
    if name != "ndarray":
        return {(): f"numpy.{name}({_items_of(item)})"}[item.shape]
    if item.size == 0 or (item.size > 4 and item.dtype.kind in "biuf" and item.min() == item.max()):
        return (
            f"numpy.full({item.shape}, {_items_of(item.flat[0]) if item.size else 0}, dtype='{item.dtype}')"
        )
    return f"numpy.array({_items_of(item)}, dtype='{item.dtype}')"


def _of_pandas(item: Any, name: str) -> str:
    if name in ("Timestamp", "Timedelta"):
        return f"pandas.{name}('{item}')"
    if name.endswith("Index"):
        return f"pandas.Index({_items_of(item.values)}, dtype='{item.dtype}')"
    index = "" if type(item.index).__name__ == "RangeIndex" else f", index={_source_of(item.index)}"
    if name == "Series":
        return f"pandas.Series({_items_of(item.values)}{index}, dtype='{item.dtype}')"
    columns = ", ".join(f"{_source_of(key)}: {_items_of(item[key].values)}" for key in item.columns)
    return {"DataFrame": f"pandas.DataFrame({{{columns}}}{index})"}[name]


def _of_torch(item: Any, name: str) -> str:
    gradient = ", requires_grad=True" if item.requires_grad else ""
    return {"Tensor": f"torch.tensor({_items_of(item.detach().numpy())}, dtype={item.dtype}{gradient})"}[name]
