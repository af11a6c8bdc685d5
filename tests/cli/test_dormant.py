"""Where the patches cannot come out while tracing is off, the hooks write nothing, and no window is the worse."""

import os
import re
import signal
from contextlib import contextmanager
from pathlib import Path

import pytest
from attaching import children_of, service
from ports import AARCH64, ARM, HOST, THUMB
from support import TRACER, build, build_text, call_counts, refusal, tracer, wait_for

BY_CALL = ["--trace=off", "-T", "spin@trace_on", "-T", "slow_request@trace_off"]
BY_SIGNAL = ["--trace=off", "--signal", "SIGUSR1@trace_on", "-T", "slow_request@trace_off"]


@contextmanager
def recorded(port, program, *options, launcher=()):
    with service(*launcher, TRACER, "record", "-v", "--logfile", "log", *port.emulation, *options, "--", program) as server:
        yield server


def call_unheard(server):
    """Live hooks would fill their ring several times over, and wait for the recorder."""
    os.kill(server.pid, signal.SIGSTOP)
    server.ask("call 30000")
    os.kill(server.pid, signal.SIGCONT)


def await_dormancy(times):
    wait_for(lambda: Path("log").read_text().count("the hooks are dormant") >= times)


def check_two_windows(server, open_window):
    for earlier, count in enumerate((3, 40)):
        await_dormancy(earlier)
        call_unheard(server)
        server.ask("thread 6", "jump 0", "fork 5")
        open_window()
        server.ask(f"call {count}", "thread 100", "slow 0")
    server.end()
    assert call_counts()["request"] == 243


@pytest.mark.parametrize("port, flags, options", [
    (HOST, "-O2", ""), (HOST, "-O2 -pg", "--mode=profile"), (HOST, "-O2 -finstrument-functions", ""),
    (HOST, "-O2 -static", ""), (HOST, "-O2", "-a"),
    (AARCH64, "-O2", ""), (THUMB, "-O2", "")] + [
    pytest.param(port, flags, options, marks=pytest.mark.stress) for port in (AARCH64, ARM, THUMB)
    for flags, options in [("-O2 -pg", ""), ("-O2 -finstrument-functions", ""), ("-O0", "-a")]], ids=str)
def test_windows_opened_by_a_function(port, flags, options):
    with recorded(port, port.build("attach/service.c", *flags.split()), *BY_CALL, *options.split()) as server:
        check_two_windows(server, lambda: server.ask("spin 0"))
    assert call_counts()["spin"] == 2


@pytest.mark.parametrize("port", [HOST, AARCH64], ids=str)
def test_windows_opened_by_a_signal_with_no_ptrace(port):
    launcher = [build("attach/sandbox.c", output="sandbox"), "deny-ptrace"] if port.is_native else []
    with recorded(port, port.build("attach/service.c", "-O2"), *BY_SIGNAL, launcher=launcher) as server:
        check_two_windows(server, lambda: os.kill(children_of(server.pid)[-1], signal.SIGUSR1))
    assert re.search(r"^ {4}obey\(\) \{", tracer("replay", "-f", "none", "--no-event").stdout, re.M)


@pytest.mark.parametrize("port", [HOST, THUMB], ids=str)
def test_after_finish_with_no_ptrace(port):
    launcher = [build("attach/sandbox.c", output="sandbox"), "deny-ptrace"] if port.is_native else []
    with recorded(port, port.build("attach/service.c", "-O2"), "-T", "spin@finish", launcher=launcher) as server:
        server.ask("call 5", "spin 0")
        await_dormancy(1)
        call_unheard(server)
    assert call_counts()["request"] == 5


@pytest.mark.parametrize("port, flags", [(HOST, "-O2"), (HOST, "-O2 -pg"), (HOST, "-O2 -finstrument-functions")] + [
    pytest.param(port, flags, marks=pytest.mark.stress) for port in (AARCH64, ARM, THUMB)
    for flags in ("-O2", "-O2 -pg", "-O2 -finstrument-functions")], ids=str)
def test_a_window_has_what_a_reader_selects_from_the_whole_trace(port, flags):
    program = port.build("attach/wandering.cc", *flags.split())
    window = ["--trace=off", "-T", "open_window@trace_on", "-T", "close_window@trace_off"]
    for step in 5, 77, 301, 555, 900:
        port.record("-d", "whole", program, step)
        port.record(*window, program, step)
        selected = tracer("replay", "-f", "none", "-d", "whole", *window).stdout
        assert selected.count("wander") >= 40
        assert call_counts() == call_counts("-d", "whole", *window)
        assert opening_lines(tracer("replay", "-f", "none").stdout) == opening_lines(selected)


def opening_lines(listing):
    return re.findall(r"^ *\w+\(\)", listing, re.M)


def test_another_thread_is_in_the_window_with_its_open_calls():
    program = build_text(r"""
    #include <pthread.h>
    #include <semaphore.h>
    sem_t ready, go;
    void leaf(void) {}
    void open_window(void) {}
    void inner(int waits) { if (waits) sem_post(&ready), sem_wait(&go); leaf(); }
    void *outer(void *unused) { inner(0); inner(0); inner(1); return unused; }
    int main(void)
    {
        pthread_t thread;
        pthread_create(&thread, NULL, outer, NULL);
        sem_wait(&ready);
        open_window();
        sem_post(&go);
        pthread_join(thread, NULL);
    }""")
    tracer("record", "--no-libcall", "--trace=off", "-T", "open_window@trace_on", program)
    assert call_counts() == dict.fromkeys(["main", "outer", "inner", "open_window", "leaf"], 1)
    assert "    leaf();\n  } /* inner */\n} /* outer */\n" in tracer("replay", "-f", "none").stdout


@pytest.mark.parametrize("way", ["fork", "exec"])
def test_calls_that_a_child_has_open_count_alike_in_both_modes(way):
    program, counts = build("attach/service.c", "-O2"), []
    for mode in "trace", "profile":
        tracer("record", f"--mode={mode}", "--trace=off", "-T", "parse@trace_on", program, input=f"{way} 3\n")
        counts.append(call_counts())
    assert counts[0] == counts[1] and counts[0]["parse"] == 3


def test_a_condition_is_tested_while_the_hooks_are_dormant():
    program = build("attach/service.c", "-O2")
    with recorded(HOST, program, "--trace=off", "-T", "spin@if:arg1==7,trace_on") as server:
        server.ask("spin 6", "call 10")
        await_dormancy(1)
        call_unheard(server)
        server.ask("spin 7", "call 3")
    assert call_counts()["request"] == 3


@pytest.mark.parametrize("options", [["--trace=off"], ["-T", "main@finish"], ["--signal", "USR1@trace_off"]])
def test_counting_blocks_is_never_off(options):
    assert "counts whole functions for the whole run" in refusal("record", "--mode=blocks", *options, "true")
