"""What a thread keeps while record -p holds it: its system call, its signals and its registers."""

import os
import platform
import random
import re
import signal
import struct
import subprocess
import time
from pathlib import Path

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


@pytest.fixture(scope="module")
def waiting(tmp_path_factory):
    return build("attach/waiting.c", "-O2", "-U_TIME_BITS", output=tmp_path_factory.mktemp("waiting") / "prog")


def timed_wait(pid, call):
    """The timeout in seconds that the main thread sleeps with, and its stack pointer."""
    def arguments():
        words = Path(f"/proc/{pid}/syscall").read_text().split()[1:]
        return len(words) == 8 and status_field(pid, "State") == "S" and [int(word, 16) for word in words]

    words = wait_for(arguments)
    if "epoll" in call:
        return words[3] / 1000, words[6]
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        seconds, nanoseconds = struct.unpack("ll", os.pread(memory.fileno(), struct.calcsize("ll"), words[2]))
    return seconds + nanoseconds / 1e9, words[6]


@pytest.mark.parametrize("call", ["epoll", "epoll-signal", "signal"])
def test_a_timeout_does_not_start_again(waiting, call):
    if "se.exec_start" not in run("cat", "/proc/self/sched", status=None).stdout:
        pytest.skip("the kernel does not say when a thread last ran")
    start = time.monotonic()
    with service(waiting, call) as waiter:
        seen = [(1000, None)]
        for _ in range(2):
            await_state(waiter.pid, "S")
            time.sleep(0.2)  # far longer than a wait that may start again
            with attached(waiter.pid):
                pass
            seen.append(timed_wait(waiter.pid, call))
            assert 1000 - (time.monotonic() - start) <= seen[-1][0] < seen[-2][0]
        assert seen[1][1] == seen[2][1], "frames pile up"
        waiter.ask("")


def test_a_message_with_room_for_descriptors_comes_whole(waiting):
    with service(waiting, "message") as receiver:
        await_state(receiver.pid, "S")
        with attached(receiver.pid):
            pass
        receiver.ask("")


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
    for number in range(3):
        with service(program) as spinner:
            before = code_of(spinner.pid)
            other = sorted(map(int, os.listdir(f"/proc/{spinner.pid}/task")))[1]
            # The first is borrowed to load libmcount, and the other only for an order.
            for tid in (spinner.pid, other):
                with subprocess.Popen([TRACER, "record", "-p", str(spinner.pid)], stderr=subprocess.PIPE) as recorder:
                    guard = wait_for(lambda: guard_of(recorder))  # noqa: B023
                    deadline = time.monotonic() + 20
                    while not is_borrowed(tid) and time.monotonic() < deadline:
                        assert recorder.poll() is None, recorder.stderr.read()
                    # Once, just as the first part of libmcount has been mapped.
                    while number == 2 and "libmcount" not in Path(f"/proc/{spinner.pid}/maps").read_text():
                        assert recorder.poll() is None, recorder.stderr.read()
                    time.sleep(chance.uniform(0, 0.002) * (number < 2))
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
