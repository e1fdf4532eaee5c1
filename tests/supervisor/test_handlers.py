"""A process that ends inside a crash signal's handler has crashed. One that comes out of it has not."""

import shutil
import subprocess

import pytest

from harness.engines.session import pack_files
from harness.spec.model import Environment, Limits
from harness.verdicts.outcomes import outcome_of

SOURCE = r"""
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
static sigjmp_buf back;
static volatile int noticed;
static volatile char *page;
static void fault(void) { *(volatile int *)8 = 1; }
static void handle(void (*handler)(int), int flags) {
    sigaltstack(&(stack_t){.ss_sp = malloc(1 << 16), .ss_size = 1 << 16}, 0);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, 0);
}
static void jump(int number) { siglongjmp(back, 1); }
static void unprotect(int number) { mprotect((void *)page, 4096, PROT_WRITE); }
static void notify(int number) { noticed = 1; pause(); }
static void *report(void *unused) { while (!noticed) usleep(1000); usleep(50000); _exit(1); }
static void *barrier(void *unused) { for (;;) { mprotect((void *)page, 4096, 0); *page = 1; noticed = 1; } }
static void deep_exit(void) { volatile char untouched[1 << 15]; _exit(untouched[0] * 0 + 3); }
static void start(void *(*work)(void *)) { pthread_t thread; pthread_create(&thread, 0, work, 0); }
void no_tables(int number);
__asm__(".text; no_tables: xor %ebp, %ebp; push $0; mov $231, %eax; mov $2, %edi; syscall");

void quick_exit_(void) { handle(_exit, 0); fault(); }
void clean_exit(void) { handle(exit, SA_NODEFER); fault(); }
void as_go_does(void) { handle(no_tables, SA_ONSTACK); fault(); }
void in_a_child(void) { if (!fork()) quick_exit_(); }
void another_thread_reports(void) { handle(notify, 0); start(report); fault(); }
void jumps_out(void) { handle(jump, 0); if (!sigsetjmp(back, 0)) fault(); deep_exit(); }
void jumps_off_its_stack(void) { handle(jump, SA_ONSTACK); if (!sigsetjmp(back, 1)) fault(); }
void as_collectors_do(void) {
    page = mmap(0, 4096, 0, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    handle(unprotect, 0);
    start(barrier);
    while (!noticed) usleep(1000);
    _exit(3);
}
"""
LINE_OF_THE_FAULT = 1 + SOURCE[: SOURCE.index("void fault")].count("\n")


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    if not shutil.which("cc"):
        pytest.skip("no C compiler")
    folder = tmp_path_factory.mktemp("handlers")
    (folder / "handlers.c").write_text(SOURCE)
    # Linked to no libc, it asks for no version of one that the base may lack.
    flags = ["-g", "-shared", "-fPIC", "-nostdlib", "-fno-stack-protector"]
    subprocess.run(["cc", *flags, "handlers.c", "-o", "handlers.so"], cwd=folder, check=True)
    return pack_files({"handlers.so": (folder / "handlers.so").read_bytes()})


@pytest.fixture
def call(runner, library):
    def run(function):
        root = runner.prepared(Environment(name="python-3.12", python="3.12")).root()
        command = ["python", "-c", f"import ctypes; ctypes.CDLL('/case/handlers.so').{function}()"]
        return runner.sessions.use(root, Limits(), lambda session: session.attempt(library, command, {}, 10))[
            0
        ]

    return run


@pytest.mark.parametrize(
    "function", ["quick_exit_", "clean_exit", "as_go_does", "in_a_child", "another_thread_reports"]
)
def test_ending_in_the_handler_is_a_crash_at_the_faulting_line(call, function):
    seen = call(function)
    (death,) = seen.deaths
    top = death.stack.frames[0]
    assert (outcome_of(seen), death.in_handler, death.address) == ("segfault", True, 8)
    assert (top.function, top.file.rpartition("/")[2], top.line) == ("fault", "handlers.c", LINE_OF_THE_FAULT)
    if death.stack.first:  # after a fork that Python knows nothing of, its thread cannot be found
        assert [frame.function for frame in death.stack.python] == ["<module>"]


@pytest.mark.parametrize(
    ("function", "status"), [("jumps_out", 3), ("jumps_off_its_stack", 0), ("as_collectors_do", 3)]
)
def test_a_fault_that_is_survived_is_none(call, function, status):
    seen = call(function)
    assert (seen.deaths, seen.exit_status) == ((), status)
