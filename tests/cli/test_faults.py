"""Deaths, full disks and stray writes: the program runs on, and what was recorded is kept."""

import ctypes
import os
import pty
import re
import resource
import select
import signal
from pathlib import Path

import pytest
from attaching import children_of
from crashes import FATAL, frames, plain_start
from ordering import LLD
from ports import HOST, PORTS
from privileges import skip_unless_runs
from support import (TRACER, build_text, call_counts, recording, run, shared_memory, shared_segments,
                     tracer, wait_for)


@pytest.mark.parametrize("number", FATAL, ids=lambda number: number.name)
def test_death_by_any_signal_loses_no_call(scenario, number):
    tracer("record", scenario, "raise", int(number), 40000, status=128 + number, preexec_fn=plain_start)
    assert call_counts()["step"] == 40000
    replay = tracer("replay", "-H", "step")
    assert "[2] raise\n[1] raise_signal\n[0] main\n" in replay.stdout
    assert replay.stderr == ""


def test_crash_shows_the_traced_and_the_native_stack(scenario):
    text = tracer("record", scenario, "fault", status=139, preexec_fn=plain_start).stderr
    assert "crashed: Segmentation fault" in text
    assert frames(text, "traced stack") == ["fault", "main"]
    assert frames(text, "native stack")[:3] == ["unhooked_store", "fault", "main"]


def test_stack_overflow_shows_the_innermost_traced_calls(scenario):
    text = tracer("record", scenario, "overflow", status=139, preexec_fn=plain_start).stderr
    assert set(frames(text, "traced stack")) == {"overflow"}
    assert " more\n" in text


@pytest.mark.parametrize("flags", [LLD, ["-falign-functions=4096"], ["-no-pie", "-fuse-ld=gold"],
                                   ["-falign-functions=4096", "-Wl,-z,noseparate-code"]],
                         ids=["lld", "images", "gold", "header"])
def test_native_stack_does_not_depend_on_how_the_code_is_mapped(flags):
    others = "".join(f"int f{n}(void) {{ return {n}; }}" for n in range(200))
    build_text(others + "_Noreturn void inner(void) { __builtin_abort(); } void outer(void) { inner(); }"
               "int main(void) { outer(); }", "-fomit-frame-pointer", *flags)
    text = tracer("record", "./prog", status=134, preexec_fn=plain_start).stderr
    assert "abort inner outer main" in " ".join(frames(text, "native stack"))


def limit_file_size():
    """Then the rings are System V segments."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 30, 1 << 30))


@pytest.mark.parametrize("limit", [None, limit_file_size])
def test_program_outlives_a_killed_recorder(scenario, limit):
    with recording(scenario, "pause", 50000, 3000000, preexec_fn=limit) as recorder:
        wait_for(lambda: call_counts()["step"] == 50000)
        assert shared_memory(recorder)[0] == 0o600
        assert shared_segments(recorder.pid) == (["600", "600"] if limit else [])
        recorder.kill()
        assert recorder.communicate("\n")[0] == "done\n"
    wait_for(lambda: not shared_segments(recorder.pid))
    result = tracer("report")
    assert "cut" in result.stderr and "tracer.data" in result.stderr
    assert call_counts()["step"] == 50000


def stop_until_the_ring_is_full(recorder):
    program = children_of(recorder.pid)[-1]
    recorder.send_signal(signal.SIGSTOP)
    recorder.stdin.write("\n")
    recorder.stdin.flush()
    wait_for(lambda: "futex" in Path(f"/proc/{program}/wchan").read_text())


def test_thread_that_waits_on_a_full_ring_learns_of_the_recorders_death(scenario):
    with recording(scenario, "pause", 1, 3000000) as recorder:
        stop_until_the_ring_is_full(recorder)
        recorder.kill()
        assert recorder.stdout.read() == "done\n"


def test_full_ring_makes_the_thread_wait_and_loses_nothing(scenario):
    with recording(scenario, "pause", 1, 300000) as recorder:
        stop_until_the_ring_is_full(recorder)
        recorder.send_signal(signal.SIGCONT)
        assert recorder.wait() == 0
    assert call_counts()["step"] == 300001


def assert_is_cut_short(result):
    assert result.stdout == "leaving\n"
    assert "cannot write" in result.stderr
    assert "cut" in tracer("report", "-d", "full/trace").stderr
    assert 0 < call_counts("-d", "full/trace")["step"] < 20000000


def test_file_size_limit_cuts_the_trace_but_not_the_program(scenario):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200000, 200000))

    os.mkdir("full")
    assert_is_cut_short(tracer("record", "-d", "full/trace", scenario, "exit", 5, 20000000, status=5,
                               preexec_fn=limit))


def test_full_disk_cuts_the_trace_but_not_the_program(scenario):
    skip_unless_runs("unshare", "-rm", "true", needs="a mount namespace")
    os.mkdir("small")
    script = 'mount -t tmpfs -o size=200k none small && "$@"; status=$?; cp -r small full; exit $status'
    assert_is_cut_short(run("unshare", "-rm", "sh", "-c", script, "sh", TRACER, "record", "-d", "small/trace",
                            scenario, "exit", 0, 20000000, status=1))


def test_threads_run_on_when_shared_memory_runs_out(scenario):
    skip_unless_runs("unshare", "-ri", "sh", "-c", "echo 2 > /proc/sys/kernel/shmmni", needs="an IPC namespace")
    result = run("unshare", "-ri", "sh", "-c", 'echo 2 > /proc/sys/kernel/shmmni && exec "$@"', "sh", TRACER,
                 "record", scenario, "threads", 100, 10, preexec_fn=limit_file_size)
    assert result.stdout == "waiting\nwaiting\n"
    assert "37 threads got no ring" in tracer("report").stderr
    assert call_counts()["step"] == 630


def read_until(terminal, word):
    text = b""
    while word not in text:
        text += os.read(terminal, 100)
    return text


def record_in_terminal(*command):
    """The pid of a recorder that leads a session, and its terminal, once the program is waiting."""
    child, terminal = pty.fork()
    if not child:
        plain_start()
        os.execv(TRACER, [TRACER, "record", *command])
    read_until(terminal, b"waiting")
    return child, terminal


def test_ctrl_c_reaches_the_program_once_and_ends_in_a_whole_trace(scenario):
    child, terminal = record_in_terminal(scenario, "interrupt", "1000")
    os.write(terminal, b"\x03")
    text = read_until(terminal, b"next:")
    assert os.waitpid(child, 0)[1] == 0
    os.close(terminal)
    assert b"1 interrupts" in text
    assert tracer("report").stderr == "" and call_counts()["step"] == 1000


def test_signal_to_the_recorder_alone_is_passed_on(scenario):
    with recording(scenario, "pause", 10, 10, preexec_fn=plain_start) as recorder:
        recorder.terminate()
        assert recorder.wait() == 128 + signal.SIGTERM
    assert tracer("report").stderr == "" and call_counts()["step"] == 10


def test_a_queued_signal_is_passed_on_with_its_sender_and_value():
    program = build_text(r"""
        #include <signal.h>
        #include <stdio.h>
        int main(void)
        {
            sigset_t all;
            siginfo_t info;
            sigfillset(&all);
            sigprocmask(SIG_BLOCK, &all, NULL);
            setbuf(stdout, NULL);
            puts("waiting");
            sigwaitinfo(&all, &info);
            printf("%d %d\n", info.si_pid, info.si_value.sival_int);
        }""")
    with recording(program, preexec_fn=plain_start) as recorder:
        assert ctypes.CDLL(None).sigqueue(recorder.pid, signal.SIGRTMIN, ctypes.c_void_p(42)) == 0
        assert recorder.stdout.readline() == f"{os.getpid()} 42\n"


COUNTS_SIGNALS = r"""
#include <signal.h>
#include <stdio.h>
#include <unistd.h>
int main(int argc, char **argv)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    if (argc > 1)
        setpgid(0, 0);
    setbuf(stdout, NULL);
    puts("waiting");
    for (int number = 0; number != SIGRTMAX;)
        printf("%d\n", number = sigwaitinfo(&all, NULL));
}"""


@pytest.mark.parametrize("own_group", [[], ["own-group"]], ids=["same-group", "own-group"])
def test_signal_to_the_group_or_to_the_recorder_arrives_once(own_group):
    program = build_text(COUNTS_SIGNALS, "-pg")
    with recording(program, *own_group, preexec_fn=plain_start) as recorder:
        relay_status = Path(f"/proc/{children_of(recorder.pid)[0]}/status")
        for number in signal.SIGTERM, signal.SIGINT, signal.SIGUSR1, signal.SIGRTMIN:
            for send in os.killpg, os.kill:
                send(recorder.pid, number)
                assert recorder.stdout.readline() == f"{number:d}\n"
                wait_for(lambda: "ShdPnd:\t" + "0" * 16 in relay_status.read_text())
                # A second copy would come before this.
                recorder.send_signal(signal.SIGRTMAX - 1)
                assert recorder.stdout.readline() == f"{signal.SIGRTMAX - 1}\n"
        recorder.send_signal(signal.SIGRTMAX)
        assert recorder.wait() == 0
    assert tracer("report").stderr == ""


def test_hangup_reaches_the_program_when_the_recorder_leads_the_session(scenario):
    child, terminal = record_in_terminal(scenario, "interrupt", "1")
    os.close(terminal)
    try:
        ended = wait_for(lambda: os.waitid(os.P_PID, child, os.WEXITED | os.WNOHANG | os.WNOWAIT))
    finally:
        os.killpg(child, signal.SIGKILL)
        os.waitpid(child, 0)
    assert ended.si_status == 128 + signal.SIGHUP


def test_descriptors_that_the_program_closes_are_closed():
    reader, writer = os.pipe()
    program = build_text(f'#include <unistd.h>\nint main(void) {{ char c; write(1, "waiting\\n", 8); close(1);'
                         f"close({writer}); return read(0, &c, 1); }}", "-pg")
    with recording(program, pass_fds=[writer]) as recorder:
        os.close(writer)
        for end in reader, recorder.stdout.fileno():
            assert select.select([end], [], [], 60)[0] and os.read(end, 1) == b""
        recorder.stdin.close()
        assert recorder.wait() == 0
    os.close(reader)


def test_lingering_daemon_can_be_left_behind(scenario):
    with recording(scenario, "linger", 10, 1000000, preexec_fn=plain_start) as recorder:
        assert "Ctrl-C ends the recording" in recorder.stderr.readline()
        recorder.send_signal(signal.SIGINT)
        assert recorder.wait() == 0
        assert recorder.communicate("\n")[0] == "done\n"
    assert "still ran" in tracer("report").stderr and call_counts()["step"] == 10


def test_growing_trace_can_be_read(scenario):
    with recording(scenario, "pause", 3, 4) as recorder:
        wait_for(lambda: re.search(r"\[3\] getc\w*\n\[2\] await_input", tracer("replay").stdout))
        assert call_counts()["step"] == 3
        recorder.communicate("\n")
    assert call_counts()["step"] == 7


@pytest.mark.parametrize("offset", [8, 128, 256], ids=["header", "tail", "cells"])
@pytest.mark.parametrize("seed", range(3))
def test_scribbling_on_the_ring_cannot_crash_the_recorder(scenario, seed, offset):
    result = tracer("record", scenario, "scribble", seed, offset)
    assert result.stdout == "done\n" and "next: tracer explain" in result.stderr
    assert call_counts()["step"] >= 80000
    tracer("replay", "-D", 3)


def test_names_cannot_drive_the_terminal():
    build_text(r'void evil(void) __asm__("\"e\033[2Jvil\""); void evil(void) { *(volatile int *)0 = 0; }'
               "int main(void) { evil(); }", "-pg")
    crash = tracer("record", "./prog", status=139, preexec_fn=plain_start).stderr
    for text in (crash, tracer("replay").stdout, tracer("report").stdout):
        assert "\033" not in text and "[2Jvil" in text


@pytest.mark.parametrize("port", [HOST, *PORTS], ids=str)
@pytest.mark.parametrize("hook", ["", "-pg", "-finstrument-functions"])
def test_a_memory_test_like_that_of_redis_survives(port, hook):
    result = port.record(port.build("memory_test.c", "-O2", "-rdynamic", "-Wl,-z,now", *hook.split()))
    assert result.stderr.count("warning") == 1 and "memory test" in result.stderr
    assert call_counts()["main"] == 1
