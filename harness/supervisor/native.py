"""Unwinds native stacks with elfutils' libdw, and finds their functions and source lines."""

import ctypes
import os
from ctypes import CFUNCTYPE, POINTER, byref, c_bool, c_char_p, c_int, c_uint, c_uint64, c_void_p
from functools import cache

from .channel import Message
from .demangle import demangle
from .linux import RIP, RSP, Registers

_MOST_FRAMES = 64
_MOST_HANDLER_FRAMES = 256

# Where user_regs_struct has the registers that DWARF numbers from 0.
_DWARF_ORDER = (10, 12, 11, 5, 13, 14, 4, RSP, 9, 8, 7, 6, 3, 2, 1, 0, RIP)
_DWARF_RSP = 7

_WordOut = POINTER(c_uint64)
_NextThread = CFUNCTYPE(c_int, c_void_p, c_void_p, POINTER(c_void_p))
_GetThread = CFUNCTYPE(c_bool, c_void_p, c_int, c_void_p, c_void_p)
_ReadWord = CFUNCTYPE(c_bool, c_void_p, c_uint64, c_void_p, c_void_p)
_SetRegisters = CFUNCTYPE(c_bool, c_void_p, c_void_p)
_OnFrame = CFUNCTYPE(c_int, c_void_p, c_void_p)
_FindDebugInfo = CFUNCTYPE(c_int)

_PROTOTYPES: Message = {
    "dwfl_begin": (c_void_p, [c_void_p]),
    "dwfl_linux_proc_report": (c_int, [c_void_p, c_int]),
    "dwfl_report_end": (c_int, [c_void_p, c_void_p, c_void_p]),
    "dwfl_attach_state": (c_bool, [c_void_p, c_void_p, c_int, c_void_p, c_void_p]),
    "dwfl_thread_state_registers": (c_bool, [c_void_p, c_int, c_uint, c_void_p]),
    "dwfl_getthread_frames": (c_int, [c_void_p, c_int, _OnFrame, c_void_p]),
    "dwfl_frame_pc": (c_bool, [c_void_p, _WordOut, POINTER(c_bool)]),
    "dwfl_frame_reg": (c_int, [c_void_p, c_uint, _WordOut]),
    "dwfl_addrmodule": (c_void_p, [c_void_p, c_uint64]),
    "dwfl_module_info": (c_char_p, [c_void_p, c_void_p, _WordOut, _WordOut, *[c_void_p] * 4]),
    "dwfl_module_addrinfo": (c_char_p, [c_void_p, c_uint64, _WordOut, *[c_void_p] * 4]),
    "dwfl_module_getsrc": (c_void_p, [c_void_p, c_uint64]),
    "dwfl_lineinfo": (c_char_p, [c_void_p, c_void_p, POINTER(c_int), *[c_void_p] * 3]),
}


def _load_libdw() -> ctypes.CDLL:
    library = ctypes.CDLL("libdw.so.1")
    for name, (result, arguments) in _PROTOTYPES.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library


def _table(*functions: object) -> "ctypes.Array[c_void_p]":
    """A C struct of function pointers, null past the given ones."""
    return (c_void_p * 8)(*(ctypes.cast(function, c_void_p) for function in functions))  # type: ignore[arg-type]


class Unwinder:
    """Reads the stacks of one stopped process. Given memory and registers, it needs no right to trace."""

    def __init__(self, tid: int, memory: int) -> None:
        self._tid, self._memory = tid, memory
        self._registers: Registers = []
        self._dw = dw = _load_libdw()
        # libdw keeps pointers to these. Separate debug files are never looked for.
        self._no_debug_info = _FindDebugInfo(lambda: -1)
        self._finders = _table(dw.dwfl_linux_proc_find_elf, self._no_debug_info)
        self._callbacks = (
            _NextThread(lambda *_: 0),
            _GetThread(lambda *_: True),
            _ReadWord(self._read_word),
            _SetRegisters(self._set_registers),
        )
        self._accessors = _table(*self._callbacks)
        self._dwfl = dw.dwfl_begin(self._finders)
        dw.dwfl_linux_proc_report(self._dwfl, tid)
        dw.dwfl_report_end(self._dwfl, None, None)
        dw.dwfl_attach_state(self._dwfl, None, tid, self._accessors, None)
        self._describe = cache(self._frame_at)

    def places(self, registers: Registers) -> list[tuple[int, int]]:
        """The instruction and stack pointer of each frame, innermost first."""
        return [(pc, sp) for pc, sp, _ in self._walk(registers, _MOST_HANDLER_FRAMES)]

    def frames(self, registers: Registers, refused_address: int | None) -> list[Message]:
        """The fields of `verdicts.observations.Frame`, with the address of each, innermost first."""
        addresses = []
        if refused_address == registers[RIP] and (caller := self._word(registers[RSP])):
            # A call through a bad pointer. No unwind table covers its target, but the caller is on top.
            addresses.append(registers[RIP])
            registers = registers.copy()
            registers[RIP], registers[RSP] = caller - 1, registers[RSP] + 8
        # A return address can lie past the end of the function that made the call.
        walked = self._walk(registers, _MOST_FRAMES - len(addresses))
        addresses += [pc if exact else pc - 1 for pc, _, exact in walked]
        return [self._describe(address) for address in addresses]

    def line_at(self, address: int) -> Message:
        """The file and line, where the module has DWARF. Of inlined code they are its own, not the call's."""
        row = self._dw.dwfl_module_getsrc(self._dw.dwfl_addrmodule(self._dwfl, address), address)
        line = c_int()
        file = self._dw.dwfl_lineinfo(row, None, byref(line), None, None, None)
        if not (file and line.value):
            return {}
        return {"file": os.path.normpath(file.decode(errors="backslashreplace")), "line": line.value}

    def _walk(self, registers: Registers, most: int) -> list[tuple[int, int, bool]]:
        found: list[tuple[int, int, bool]] = []

        def on_frame(frame: int, _: int) -> bool:
            pc, sp, exact = c_uint64(), c_uint64(), c_bool()
            if not self._dw.dwfl_frame_pc(frame, byref(pc), byref(exact)):
                return True
            self._dw.dwfl_frame_reg(frame, _DWARF_RSP, byref(sp))
            found.append((pc.value, sp.value, exact.value))
            return len(found) >= most

        self._registers = registers
        self._dw.dwfl_getthread_frames(self._dwfl, self._tid, _OnFrame(on_frame), None)
        return found or [(registers[RIP], registers[RSP], True)]

    def _frame_at(self, address: int) -> Message:
        module = self._dw.dwfl_addrmodule(self._dwfl, address)
        if not module:
            return {}
        start, end, into = c_uint64(), c_uint64(), c_uint64()
        path = self._dw.dwfl_module_info(module, None, byref(start), byref(end), None, None, None, None)
        # Code that was made at run time lies in no file, though shared memory goes by the name of one.
        if not start.value <= address < end.value or path.startswith(b"/dev/zero"):
            return {}
        symbol = (c_uint64 * 3)()  # Elf64_Sym, whose last word is the size
        name = self._dw.dwfl_module_addrinfo(module, address, byref(into), symbol, None, None, None)
        # In stripped code libdw offers the nearest label without a size, such as _init, however far away.
        named = name and (into.value < symbol[2] or into.value < 16)
        file = os.path.basename(path.decode(errors="backslashreplace")).removesuffix(" (deleted)")
        return {
            "function": demangle(name) if named else None,
            "module": "[vdso]" if file.startswith("[vdso") else file,
            "offset": address - start.value,
            "address": address,
        }

    def _word(self, address: int) -> int | None:
        try:
            return int.from_bytes(os.pread(self._memory, 8, address), "little")
        except (OSError, OverflowError):
            return None

    def _read_word(self, _dwfl: int, address: int, result: int, _argument: int) -> bool:
        word = self._word(address)
        c_uint64.from_address(result).value = word or 0
        return word is not None

    def _set_registers(self, thread: int, _argument: int) -> bool:
        values = (c_uint64 * len(_DWARF_ORDER))(*(self._registers[index] for index in _DWARF_ORDER))
        return bool(self._dw.dwfl_thread_state_registers(thread, 0, len(values), values))
