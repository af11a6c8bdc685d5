"""While tracing is off, the hooks are out or dormant."""

import os
import re
import signal
from pathlib import Path

import pytest
from attaching import WINDOWS, attached, children_of, code_of, is_as_in_files, service
from support import TRACER, build, call_counts, tracer, wait_for


def await_rest(pid, program):
    wait_for(lambda: is_as_in_files(pid, program))


@pytest.mark.parametrize("flags", ["-O2", "-O2 -pg", "-O2 -finstrument-functions"])
def test_windows_opened_by_a_signal(flags):
    program = build("attach/service.c", *flags.split())
    build("attach/plugin.c", *flags.split(), "-shared", "-fPIC", output="plugin.so")
    with service(TRACER, "record", *WINDOWS, "--", program) as server:
        pid = children_of(server.pid)[-1]
        for count in (3, 40):
            await_rest(pid, program)
            server.ask("call 500", "plugin 7", "thread 6")
            os.kill(pid, signal.SIGUSR1)
            server.ask(f"call {count}", "plugin 1")
            os.kill(pid, signal.SIGRTMIN)
            server.ask("call 500")
    assert (call_counts()["request"], call_counts()["plugin_request"]) == (43, 2)
    assert re.search(r"^ {4}obey\(\) \{", tracer("replay", "-f", "none", "--no-event").stdout, re.M)


@pytest.mark.parametrize("link", ["gcc -static", "gcc -static -pg", "musl-gcc -static", "musl-gcc"])
@pytest.mark.parametrize("mode", ["trace", "profile"])
def test_hooks_that_must_stay_are_dormant(link, mode):
    cc, *flags = link.split()
    program = build("attach/service.c", "-O2", *flags, cc=cc)
    build("attach/plugin.c", "-O2", "-shared", "-fPIC", output="plugin.so", cc=cc)
    plugin = [] if flags else ["plugin 1"]
    with service(TRACER, "record", "-v", "--logfile", "log", f"--mode={mode}", *WINDOWS, "-P", "plugin_.*@plugin", "-P", ".",
                 "--", program) as server:
        recorder, pid = server.pid, children_of(server.pid)[-1]
        for rests, count in enumerate((3, 40)):
            wait_for(lambda: Path("log").read_text().count("to switch off") > rests)  # noqa: B023
            # A live hook would fill its ring, and wait for the recorder.
            os.kill(recorder, signal.SIGSTOP)
            server.ask("call 1000000", "jump 0")
            os.kill(recorder, signal.SIGCONT)
            server.ask("thread 6", *plugin)
            os.kill(pid, signal.SIGUSR1)
            server.ask(f"call {count}", "thread 100", *plugin)
            if not rests:
                os.kill(pid, signal.SIGRTMIN)
        server.ask("exec 1000")
    assert (call_counts()["request"], call_counts()["plugin_request"]) == (1243, 2 * len(plugin))


def test_the_timer_rests_too_and_the_gap_is_not_counted_as_work():
    program = build("attach/service.c", "-O2")
    with service(TRACER, "record", *WINDOWS, "--", program) as server:
        pid = children_of(server.pid)[-1]
        for _ in range(2):
            await_rest(pid, program)
            server.ask("slow 400")
            os.kill(pid, signal.SIGUSR1)
            server.ask("slow 20", "spin 10000000")
            os.kill(pid, signal.SIGRTMIN)
    report = tracer("report", "--no-libcall", "-f", "total")
    if "perf_event_open" in report.times_line:
        pytest.skip("perf_event_open is not allowed")
    main = re.search(r"([\d.]+) +(\w+) +main$", report.stdout, re.M)
    assert main[2] == "ms" and float(main[1]) < 400
    assert len(re.findall(r"usleep\(\) \{\n +/\* linux:schedule", tracer("replay", "-f", "none").stdout)) == 2
    assert len(tracer("report", "--task").stdout.splitlines()) == 3


def test_children_that_start_while_it_is_off():
    program = build("attach/service.c", "-O2")
    with service(TRACER, "record", *WINDOWS, "--", program) as server:
        parent = children_of(server.pid)[-1]
        await_rest(parent, program)
        server.ask("hand-over 0", "become 0")
        child = children_of(parent)[0]
        await_rest(child, program)
        os.kill(child, signal.SIGUSR1)
        server.ask("call 8")
        assert not is_as_in_files(parent, program)
    assert call_counts()["request"] == 8


def test_after_finish():
    program = build("attach/service.c", "-O2")
    with service(TRACER, "record", "-T", "slow_request@finish", "--", program) as server:
        server.ask("call 5", "slow 0")
        await_rest(children_of(server.pid)[-1], program)
        server.ask("call 100")
    assert call_counts()["request"] == 5


def test_with_no_ptrace_the_hooks_stay_and_the_trace_is_right():
    program, sandbox = build("attach/service.c", "-O2"), build("attach/sandbox.c", output="sandbox")
    with service(sandbox, "deny-ptrace", TRACER, "record", *WINDOWS, "--", program) as server:
        pid = children_of(server.pid)[-1]
        server.ask("slow 150", "call 500")
        assert not is_as_in_files(pid, program)
        os.kill(pid, signal.SIGUSR1)
        server.ask("call 8")
    assert call_counts()["request"] == 8


def test_windows_in_an_attached_process():
    program = build("attach/service.c", "-O2")
    with service(program) as server:
        before = code_of(server.pid)
        with attached(server.pid, *WINDOWS):
            await_rest(server.pid, program)
            server.ask("call 500")
            server.process.send_signal(signal.SIGUSR1)
            server.ask("call 8")
        assert call_counts()["request"] == 8 and code_of(server.pid) == before
