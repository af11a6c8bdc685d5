"""On AArch64 and ARM, a fault in a moved instruction shows at its own address."""

import re

import pytest
from ports import AARCH64, HOST, PORTS, THUMB
from support import build_text, call_counts


@pytest.mark.parametrize("port, mode", [*((port, "trace") for port in PORTS), (AARCH64, "blocks")], ids=str)
def test_handler_sees_the_original_instruction_and_may_skip_or_retry_it(port, mode):
    program = port.build("ports/moved_faults_arm.c", "-O2")
    expected = port.run(program).stdout
    results = dict(re.findall(r"^(\w+) (\d+)$", expected, re.M))
    assert list(results.values()) == ["1", "6", "7", "8", "42"]
    assert port.record(f"--mode={mode}", program).stdout == expected
    assert dict.fromkeys(results, 1).items() <= call_counts().items()


@pytest.mark.parametrize("port, place", [(AARCH64, "retries+0"), (THUMB, "retries+0x2")], ids=str)
def test_crash_report_names_the_original_instruction(port, place):
    text = port.record(port.build("ports/moved_faults_arm.c", "-O2"), "crash", status=139).stderr
    assert re.search(r"native stack.*\n.*#0 +(\S+)", text)[1] == place


@pytest.mark.parametrize("port", [HOST, AARCH64, THUMB], ids=str)
def test_handler_runs_before_libmcount_has_heard_that_a_library_is_gone(port):
    """As when a signal comes inside dlclose(), or libc unloads a module of iconv's."""
    program = build_text("""
        #include <dlfcn.h>
        #include <signal.h>
        static void handle(int number) {}
        int main(void) {
            int (*close_unseen)(void *) = dlsym(dlopen("libc.so.6", RTLD_NOW), "dlclose");
            signal(SIGUSR1, handle);
            return close_unseen(dlopen("libresolv.so.2", RTLD_NOW)) || raise(SIGUSR1);
        }""", *port.flags, cc=port.cc)
    port.record(program)
    assert call_counts()["handle"] == 1
