"""What the names in a native stack mean, and which parts of them survive a rebuild."""

import re
from functools import lru_cache

from harness.verdicts.observations import Frame

_OPERATOR = re.compile(r"operator ?(\(\)|<=>|<<=?|>>=?|->\*?|[<>]=?)")
_BRACKETED = re.compile(r"<[^<>]*>|\([^()]*\)|\[[^\[\]]*\]|\{[^{}]*\}")
_RUST_IMPL = re.compile(r"^<(?:&|mut |dyn )*([\w:]+)")
_CLONE = re.compile(r"\.(isra|cold|part|constprop|lto_priv|localalias|llvm|_omp_fn|omp_outlined|\d).*")
_GLIBC_ALIAS = re.compile(r"^__(GI_+)?")
_CYTHON_PREFIX = re.compile(r"^__pyx_(?:fuse_[\d_]+(?:__pyx_)?)?(?:pw|pf|f|gb)_(?=\d)")
# Inline namespaces, and those that hold one copy of a kernel for each kind of processor.
_BUILD_NAMESPACES = {"", "__cxx11", "__1", "_V2", "DEFAULT", "AVX", "AVX2", "AVX512"}
_PROCESSOR = re.compile(
    r"(_(s?sse|avx|evex|fma)[^_:]*(_(common|core|skx|unaligned|erms|rtm))*)+", re.IGNORECASE
)

_SYSTEM_MODULE = re.compile(
    r"lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|c\+\+(abi)?|unwind|[gi]?omp\d?|ffi)|ld(-linux.*)?|\[vdso\]"
)
_SYSTEM_FUNCTION = re.compile(r"(std|core|alloc|gnu_cxx)::.*|main|_start|ffi_call\w*")
# The parts of the interpreter that any call or any object passes through.
_INTERPRETER_ROUTINE = re.compile(
    r""".*[cC]all(?!back).* | fast_function\w* | _?Py_(X?(DEC|INC)REF|Dealloc|TYPE)
    | _?Py(Object|Mem)_(Debug)?(Raw)?(Malloc|Calloc|Realloc|Free) | pymalloc_\w+""",
    re.VERBOSE,
)
_EVALUATOR = re.compile(r"_?PyEval_EvalFrame\w*|_TAIL_CALL_\w+")
_COLLECTOR = re.compile(r"collect(_with_callback|_generations)?|gc_collect\w*|_?PyGC_Collect\w*")
_HEAP_WALKER = re.compile(
    r"_int_malloc|malloc_consolidate|pymalloc_alloc|_PyObject_Malloc|visit_(decref|reachable)"
    r"|_?PyObject_GC_(New\w*|Alloc|Malloc)"
)
_FINALIZER = re.compile(r"Py_Finalize(Ex)?")
# How libraries name their own ways to give up.
_GIVING_UP = re.compile(
    r"(?:\b|_)(fail(ed|ure)?|fatal|abort|panic|assert|throw|die)(?![a-z])"
    r"|(Fail(ed|ure)?|Fatal|Abort|Panic|Assert|Throw|Die)(?![a-z])|~\w*Log"
)
_PLUMBING = re.compile(
    r"""_*(
        raise | gsignal | abort | t?g?kill | pthread_kill\w* | restore_rt
        | assert(_perror)?_fail\w* | libc_(message\w*|fatal) | malloc_printerr | malloc_assert
        | fortify_fail\w* | (stack_)?chk_fail\w*
        | cxa_(re)?throw\w* | cxa_call_\w+ | cxa_pure_virtual | gxx_personality\w* | Unwind_\w+
        | clang_call_terminate | cxxabiv1::.* | gnu_cxx::__verbose_terminate_handler
        | std::(terminate | rethrow_exception | __throw_\w+ | __glibcxx_assert_fail)
        | Py_FatalError\w* | fatal_error\w* | PyObject_AssertFailed | faulthandler_(fatal_error|user)
        | PyMem_DebugCheckAddress
        | rust_(panic\w*|begin_unwind|start_panic|oom) | rustc::.* | panic_(abort|unwind)::.*
        | (std|core)::(panicking::(?!try|catch)\w+.* | process::abort | (\w+::)+abort_internal)
        | std::sys\w*::backtrace::__rust_end_short_backtrace | core::\w+::(unwrap|expect)_failed
    )""",
    re.VERBOSE,
)


@lru_cache(maxsize=4096)
def plain_function(name: str | None) -> str | None:
    """Without types, template arguments, lambdas, clone suffixes, or the numbers that generators add."""
    if not name:
        return None
    name = _OPERATOR.sub(lambda match: "operator" if match[1] == "()" else "operator_", name)
    if owner := _RUST_IMPL.match(name):
        name = f"{owner[1]}::{name.rpartition('>::')[2]}"
    replaced = 1
    while replaced:
        name, replaced = _BRACKETED.subn("", name)
    name = re.split(r"[<(\[{]", name)[0]  # a very long name is cut short
    name = re.sub(r" (const|volatile|&+)(?!\w)", "", name).strip().replace("operator ", "operator_")
    name = _CLONE.sub("", (name.split() or [""])[-1])
    parts = [part for part in name.split("::") if part not in _BUILD_NAMESPACES and "$_" not in part]
    while len(parts) > 1 and parts[-1] in ("operator", "_FUN"):
        parts.pop()
    name = _without_cython_numbers("::".join(parts))
    return _PROCESSOR.sub("", _GLIBC_ALIAS.sub("", name)) or None


def _without_cython_numbers(name: str) -> str:
    """Cython writes each scope after its length, and a function after its position in the file."""
    rest, is_cython = _CYTHON_PREFIX.subn("", name)
    if not is_cython:
        return name
    scope = ""
    while length := re.match(r"\d+", rest):
        end = length.end() + int(length[0])
        if rest[end : end + 1] != "_" or not rest[end + 1 :].strip("_"):
            break
        scope, rest = rest[length.end() : end], rest[end + 1 :]
    return f"{scope}.{rest.lstrip('0123456789')}".lstrip(".")


@lru_cache(maxsize=1024)
def plain_module(name: str | None) -> str:
    """Without its version, its interpreter's tag, or the hash that auditwheel adds."""
    stem = re.sub(r"(-[0-9a-f]{8,16})+$|-r?\d.*", "", (name or "").partition(".")[0])
    return "python" if re.fullmatch(r"(lib)?python\d*", stem) else stem


def _is(pattern: re.Pattern[str], frame: Frame) -> bool:
    return bool(pattern.fullmatch(plain_function(frame.function) or ""))


def is_system(frame: Frame) -> bool:
    """In a language's runtime or standard library, where the mistakes of callers surface."""
    return bool(_SYSTEM_MODULE.fullmatch(plain_module(frame.module))) or _is(_SYSTEM_FUNCTION, frame)


def is_copied_template(frame: Frame) -> bool:
    """Code of the C++ standard library that was compiled into another module."""
    is_foreign = not (_SYSTEM_MODULE.fullmatch(plain_module(frame.module)) or is_interpreter(frame))
    return bool(frame.module) and is_foreign and (plain_function(frame.function) or "").startswith("std::")


def is_interpreter(frame: Frame) -> bool:
    return plain_module(frame.module) in ("python", "_ctypes")


def is_routine(frame: Frame) -> bool:
    """The interpreter's machinery for calls and for memory, which changes with every Python."""
    return is_interpreter(frame) and (not frame.function or _is(_INTERPRETER_ROUTINE, frame))


def is_evaluator(frame: Frame) -> bool:
    return _is(_EVALUATOR, frame)


def is_collector(frame: Frame) -> bool:
    return is_interpreter(frame) and _is(_COLLECTOR, frame)


def walks_the_heap(frame: Frame) -> bool:
    """Allocator or collector code, even inlined, which trips over damage that was done anywhere."""
    return _is(_HEAP_WALKER, frame) or (frame.file or "").endswith("/obmalloc.c")


def sweeps_objects(frame: Frame) -> bool:
    """The interpreter's collection or shutdown, which visits objects that any code may have damaged."""
    return is_collector(frame) or _is(_FINALIZER, frame)


def is_plumbing(frame: Frame) -> bool:
    """Part of raising a signal, aborting, throwing or panicking."""
    return _is(_PLUMBING, frame)


def gives_up(frame: Frame) -> bool:
    """Whether a caller of abort looks like a library's one routine for all its failed checks."""
    name = (plain_function(frame.function) or "").rpartition("::")[2]
    return not is_interpreter(frame) and bool(_GIVING_UP.search(name))
