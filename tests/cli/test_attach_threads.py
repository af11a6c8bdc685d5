"""What a thread keeps while record -p holds it: its system call, its signals and its registers."""

import os
import platform
import random
import re
import signal
import subprocess
import time

import pytest
from attaching import attached, children_of, code_of, guard_of, service, status_field
from ports import AARCH64, ARM
from support import TOP, TRACER, VIRTUAL_MACHINE, build, run, wait_for


@pytest.fixture(scope="module")
def interrupted(tmp_path_factory):
    return build("attach/interrupted.c", "-O2", output=tmp_path_factory.mktemp("interrupted") / "prog")


def await_state(pid, letter):
    wait_for(lambda: status_field(pid, "State") == letter)


@pytest.mark.parametrize("call", ["read", "epoll", "sleep", "write", "restarted"])
def test_a_signal_during_the_pause_interrupts_the_call(interrupted, call):
    with service(interrupted, "pause", call) as waiter:
        await_state(waiter.pid, "S")
        with attached(waiter.pid):
            if call == "restarted":
                waiter.tell("")
            waiter.await_answer()


@pytest.mark.parametrize("stack, call", [("own", "epoll"), ("alternate", "epoll"), ("alternate", "write")])
def test_a_result_that_a_handler_has_caused_stays(interrupted, stack, call):
    with service(interrupted, stack, call) as waiter:
        pid, = children_of(waiter.pid)
        await_state(pid, "S")
        os.kill(pid, signal.SIGIO)
        await_state(pid, "T")
        with attached(pid):
            os.kill(pid, signal.SIGCONT)
            waiter.await_answer()


def test_a_sleep_does_not_start_again(interrupted):
    with service(interrupted, "plain", "timed", stderr=subprocess.PIPE) as sleeper:
        await_state(sleeper.pid, "S")
        start = time.monotonic()
        with attached(sleeper.pid):
            pass
        await_state(sleeper.pid, "S")
        slept = time.monotonic() - start
        sleeper.process.send_signal(signal.SIGIO)
        sleeper.await_answer()
        # The kernel may add its slack of 50 us.
        assert float(sleeper.process.stderr.readline()) <= 1000 - slept + 0.001


def test_threads_that_make_no_system_call_keep_their_registers():
    with service(build("attach/spinning.c", "-O2")) as spinner:
        for _ in range(2):
            with attached(spinner.pid):
                spinner.ask("")
            spinner.ask("")


def test_a_call_goes_on_with_its_own_descriptor():
    with service(build("attach/alternating.c", "-O2")) as busy:
        for _ in range(5):
            with attached(busy.pid):
                busy.ask("")
            busy.ask("")


def is_borrowed(tid):
    return int(status_field(tid, "SigBlk"), 16) >> (signal.SIGUSR1 - 1) & 1


@pytest.mark.skipif(platform.machine() == "x86_64", reason="the unit tests have that, and the ports run none")
def test_threads_find_their_way_home_when_the_guard_dies_in_the_pause():
    chance, program = random.Random(1), build("attach/spinning.c", "-O2")
    for _ in range(2):
        with service(program) as spinner:
            before = code_of(spinner.pid)
            other = sorted(map(int, os.listdir(f"/proc/{spinner.pid}/task")))[1]
            # The first is borrowed to load libmcount, and the other only for an order.
            for tid in (spinner.pid, other):
                with subprocess.Popen([TRACER, "record", "-p", str(spinner.pid)], stderr=subprocess.DEVNULL) as recorder:
                    guard = wait_for(lambda: guard_of(recorder))  # noqa: B023
                    deadline = time.monotonic() + 20
                    while not is_borrowed(tid) and time.monotonic() < deadline:
                        pass
                    time.sleep(chance.uniform(0, 0.002))
                    os.kill(guard, signal.SIGKILL)
                    recorder.kill()
                spinner.ask("")
            with attached(spinner.pid):
                spinner.ask("")
            after = code_of(spinner.pid)
            assert all(after[page] == code for page, code in before.items() if "[vdso]" not in code[0])


@pytest.mark.skipif(bool(VIRTUAL_MACHINE), reason="it needs the cross-built libraries")
@pytest.mark.parametrize("port, word", [(AARCH64, 8), (ARM, 4)], ids=str)
def test_a_threads_state_fits_the_padding_of_glibcs_descriptor(port, word):
    table = run("readelf", "-sW", TOP / f"build/libmcount-{port.arch}-locks.so").stdout
    ends = {name: int(start, 16) + int(size) for start, size, name in re.findall(r": (\w+) +(\d+) TLS .* (\w+)$", table, re.M)}
    del ends["own_area"]  # glibc has its own
    assert "this_thread" in ends and max(ends.values()) <= 24 * word - 8
