"""The stacks here are shortened from real crashes, innermost frame first."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from harness.spec.outcomes import Outcome
from harness.verdicts.observations import Attempt, Death, Frame, Hang, PythonFrame, Stack
from harness.verdicts.results import Cell
from harness.verdicts.signatures import same_crash, signature, telling_frames
from harness.verdicts.symbols import plain_function, plain_module


def within(module, *functions):
    return [Frame(function, module) for function in functions]


def cell(frames, outcome="segfault", python=(), state=None):
    calls = tuple(PythonFrame(function, file, 1) for function, file in python)
    stack = Stack(pid=2, frames=tuple(frames), python=calls)
    signed = signature(Outcome(outcome), stack, state)
    names = {"case": "c", "variant": "v", "environment": "e", "packages": {}}
    seen = (
        {"hang": Hang(state=state, stacks=(stack,))}
        if state
        else {"deaths": (Death(signal="", stack=stack),)}
    )
    names |= {"attempts": (Attempt(seconds=1, traced=True, **seen),), "frames": stack.frames}
    return Cell(**names, outcome=Outcome(outcome), signature=signed and str(signed))


def likeness(a, b):
    assert same_crash(a, b) == same_crash(b, a)
    return same_crash(a, b)


PYTHON = within("python3.8", "cfunction_vectorcall_O", "_PyEval_EvalFrameDefault", "Py_RunMain")
ABORT = within("libc.so.6", None, "raise", "abort")
TERMINATE = ABORT + within("libstdc++.so.6.0.30", None, "std::terminate()", "__cxa_throw")
HDF5 = within("libhdf5-18d08926.so.10", "H5T_convert", "H5T__conv_struct_opt", "H5Tconvert") + PYTHON
CONVOLUTION = [
    *within("libgomp-a34b3233.so.1", None, "GOMP_parallel"),
    *within("libtorch_cpu.so", "dnnl::jit_avx512_common_convolution_fwd_t<(dnnl_data_type_t)3>::run() const"),
    *within("libtorch_cpu.so", "dnnl_primitive_execute"),
    *PYTHON,
]
THREAD_POOL = [
    Frame(None, "libc.so.6"),
    *within("libtorch_cpu.so", "pthreadpool_destroy", "at::set_num_threads(int)"),
    *PYTHON,
]
SCRIPT = ("<module>", "/case/crash.py")
PACKAGE = "/env/lib/python3.8/site-packages/package/module.py"


@pytest.mark.parametrize(
    ("name", "plain"),
    [
        ("take_gil.cold", "take_gil"),
        ("ns::f(int) [clone .isra.0] [clone .cold]", "ns::f"),
        ("std::vector<int> ns::Box<std::pair<int, void (*)(int)> >::open<3>(int) const &", "ns::Box::open"),
        ("at::(anonymous namespace)::AVX2::f[abi:cxx11]()::{lambda(int)#2}::operator()(int) const", "at::f"),
        ("ns::f()::$_3::operator()() const", "ns::f"),
        ("bool ns::operator< <int>(A, A)", "ns::operator_"),
        ("ns::f<cut<short", "ns::f"),
        ("<ndarray::Array<A> as core::ops::Drop>::drop::{{closure}}", "ndarray::Array::drop"),
        ("__pyx_pw_4h5py_3h5d_9DatasetID_3write", "DatasetID.write"),
        ("__pyx_fuse_1__pyx_pw_4h5py_3h5d_9DatasetID_17write", "DatasetID.write"),
        ("__memmove_avx_unaligned_erms", "memmove"),
        ("DOUBLE_add_AVX512_SKX", "DOUBLE_add"),
    ],
)
def test_what_a_rebuild_changes_is_dropped_from_functions(name, plain):
    assert plain_function(name) == plain


@pytest.mark.parametrize(
    ("name", "plain"),
    [
        ("libgomp-a34b3233.so.1", "libgomp"),
        ("libopenblasp-r0-09e95953.3.13.so", "libopenblasp"),
        ("_conv.cpython-36m-x86_64-linux-gnu.so", "_conv"),
        ("libc-2.28.so", "libc"),
        ("libpython3.6m.so.1.0", "python"),
    ],
)
def test_what_a_rebuild_changes_is_dropped_from_modules(name, plain):
    assert plain_module(name) == plain


@pytest.mark.parametrize(
    "plumbing",
    [
        ABORT,
        TERMINATE,
        TERMINATE + within("libc10.so", "c10::detail::torchCheckFail(char const*)"),
        ABORT + within("libc.so.6", "__libc_message", "malloc_printerr"),
        ABORT + within("libc.so.6", None, "__assert_fail"),
        ABORT + within("python3.8", "fatal_error", "Py_FatalError"),
        ABORT + within("app", "std::sys::unix::abort_internal", "rust_panic", "core::panicking::panic_fmt"),
    ],
)
def test_plumbing_is_ignored(plumbing):
    culprit = within("libx.so", "parse") + PYTHON
    assert telling_frames(plumbing + culprit) == tuple(culprit)
    assert cell(plumbing + culprit, "abort").signature == "abort in parse"
    other = cell(plumbing + within("libx.so", "render") + PYTHON, "abort")
    assert likeness(cell(plumbing + culprit, "abort"), other) == "different"


def test_two_segfaults_in_one_library_differ():
    assert cell(CONVOLUTION).signature == "segfault in dnnl::jit_convolution_fwd_t::run"
    assert cell(THREAD_POOL).signature == "segfault in pthreadpool_destroy"
    assert likeness(cell(CONVOLUTION), cell(THREAD_POOL)) == "different"


def test_stripping_and_a_bogus_top_leave_the_same_crash():
    named = within("python3.6", "PyObject_GetAttr.cold") + within("_conv.cpython-36m.so", "ndarray2vlen")
    stripped = within("_conv.cpython-37m.so", None)
    bogus = (
        [Frame(), *stripped],
        within("libc.so.6", "main_arena") + stripped,
        within("libc.so.6", "main_arena"),
    )
    assert {likeness(cell(named + HDF5), cell(top + HDF5)) for top in (stripped, *bogus)} == {"same"}


@pytest.mark.parametrize(
    ("ours", "theirs", "expected"),
    [
        ("inner outer entry", "outer entry", "same"),
        ("inner outer entry", "inner entry", "same"),
        ("kernel old_loop old_entry", "kernel new_entry", "same"),
        ("remainder loop entry", "divide loop entry", "unknown"),
        ("release a b c d e f", "release g h i j k l", "unknown"),
        ("parse main", "render main", "different"),
    ],
)
def test_callers_are_weighed(ours, theirs, expected):
    assert likeness(*(cell(within("libx.so", *names.split())) for names in (ours, theirs))) == expected


def test_wholly_stripped_code_is_told_by_its_python_caller():
    def stripped(module, *callers):
        return cell(within(module, None, None) + PYTHON, python=[(name, PACKAGE) for name in callers])

    assert stripped("a.so", "calc").signature == "segfault in a, from calc()"
    assert likeness(stripped("a.so", "calc"), stripped("a.abi3.so", "calc")) == "same"
    assert likeness(stripped("a.so", "calc"), stripped("a.so", "other")) == "unknown"
    assert likeness(stripped("a.so"), stripped("a.so")) == "unknown"
    catalogued = replace(stripped("a.so", "calc"), attempts=())
    assert likeness(catalogued, stripped("a.so", "calc")) == "same"
    assert likeness(catalogued, stripped("a.so", "other")) == "unknown"


@pytest.mark.parametrize("other", [within("b.so", None), within("b.so", None, "entry"), THREAD_POOL])
def test_stripped_frames_never_prove_that_two_crashes_differ(other):
    stripped = cell(within("a.so", None, None) + PYTHON, python=[("calc", PACKAGE)])
    assert likeness(stripped, cell(other + PYTHON, python=[("other", PACKAGE)])) == "unknown"


def test_a_crash_in_the_collector_is_not_blamed_on_who_allocated():
    collector = within("python3.8", "visit_decref", "dict_traverse", "collect", "_PyObject_GC_Alloc")
    first, second = (cell(collector + within("libx.so", caller)) for caller in ("a", "b"))
    assert (first.signature, likeness(first, second)) == ("segfault in visit_decref", "same")
    assert likeness(first, cell(THREAD_POOL)) == "unknown"


@pytest.mark.parametrize(
    "late", ["_PyObject_GC_New new_weakref", "set_traverse collect", "dict_dealloc Py_FinalizeEx"]
)
def test_damage_that_the_interpreter_comes_upon_differs_from_nothing(late):
    assert likeness(cell(within("python3.9", *late.split())), cell(THREAD_POOL)) == "unknown"


def test_an_overflow_is_the_same_wherever_it_ends():
    cycle = within("libx.so", "walk", "visit") * 40
    first, second = cell(cycle[:64]), cell((within("libx.so", "leaf") + cycle[1:])[:64])
    assert first.signature == second.signature == "segfault in recursion of visit, walk"
    assert (likeness(first, second), likeness(first, cell(THREAD_POOL))) == ("same", "different")


def test_samples_of_a_busy_loop_agree():
    def sample(top, step, entry="solve"):
        python = [(step, PACKAGE), (entry, PACKAGE), SCRIPT]
        return cell(within("libx.so", top) + PYTHON, "hang", python, "busy")

    assert sample("a", "step4").signature == "busy hang in solve()"
    assert likeness(sample("a", "step4"), sample("b", "step6")) == "same"
    assert likeness(sample("a", "step4"), sample("b", "step6", "other")) == "unknown"


def test_outcomes_are_weighed():
    assert likeness(cell(THREAD_POOL), cell(ABORT + THREAD_POOL, "abort")) == "same"
    assert likeness(cell(CONVOLUTION), cell(CONVOLUTION, "hang", state="blocked")) == "unknown"
    assert likeness(cell(THREAD_POOL), cell([], "hang", state="blocked")) == "different"
    assert likeness(cell(THREAD_POOL), cell([], "pass")) == "unknown"


@pytest.mark.parametrize("frames", [[], [Frame()], ABORT, within("libc.so.6", None)])
def test_nothing_telling_is_no_signature(frames):
    assert cell(frames).signature is None
    assert likeness(cell(frames), cell(frames)) == likeness(cell(frames), cell(THREAD_POOL)) == "unknown"


odd_frames = st.builds(Frame, st.none() | st.text("ab<>(): ._3"), st.sampled_from([None, "a.so", "libc.so"]))
stacks = st.lists(odd_frames | st.sampled_from(TERMINATE + HDF5 + CONVOLUTION), max_size=8)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(stacks, stacks)
def test_comparing_is_symmetric_and_nothing_differs_from_itself(ours, theirs):
    assert likeness(cell(ours), cell(ours)) != "different"
    if likeness(cell(ours), cell(theirs)) == "different":
        assert cell(ours).signature != cell(theirs).signature


def test_hangs_in_one_stuck_thread_pool_are_not_called_different():
    def waiting_under(function):
        frames = [Frame(None, "libgomp-a34b3233.so.1.0.0"), *within(f"{function}.so", function), *PYTHON]
        return cell(frames, "hang", state="blocked")

    assert likeness(waiting_under("init_bounds"), waiting_under("iterate")) == "unknown"


def test_a_wild_jump_is_placed_by_the_library_that_holds_the_template():
    below = [
        Frame("__pthread_once_slow", "libpthread.so.0"),
        Frame("void std::call_once<void (&)()>(std::once_flag&, void (&)())", "libtorch.so"),
        Frame("_PyImport_FindSharedFuncptr", "python3.7"),
        *PYTHON,
    ]
    nowhere, stripped = cell([Frame(), *below]), cell([Frame(None, "libtorch.so"), *below])
    assert nowhere.signature == stripped.signature == "segfault in libtorch"
    assert likeness(nowhere, stripped) != "different"


@pytest.mark.parametrize("other", [HDF5, THREAD_POOL])
def test_a_damaged_heap_says_nothing_of_which_crash_it_is(other):
    death = Death(signal="SIGABRT", stack=Stack(pid=2))
    attempt = Attempt(seconds=1, traced=True, deaths=(death,), stderr="double free or corruption (out)\n")
    damaged = replace(cell(ABORT + HDF5, "abort"), attempts=(attempt,))
    assert likeness(damaged, cell(other)) == "unknown"
