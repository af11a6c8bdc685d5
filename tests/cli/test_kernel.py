"""-k: system calls and wake-ups."""

import os
import re
from pathlib import Path

import pytest
from support import VIRTUAL_MACHINE, build, refusal, run

SCRIPT = """
    step() { echo "== $1"; shift; "$@" 2>&1; }
    as_user() { (cd user && HOME=$PWD XDG_CACHE_HOME=$PWD setpriv --reuid=1000 --regid=1000 --clear-groups sh -c "$*"); }
    cp prog /usr/bin
    cd "$(mktemp -d -p /tmp)" && chmod 755 . && install -d -o 1000 user
    step unmounted tracer record -k prog
    mount -t tracefs tracefs /sys/kernel/tracing
    step unreadable as_user tracer record -k prog
    mount -o remount,gid=1000,mode=750 /sys/kernel/tracing
    step paranoid as_user tracer record -k prog
    sysctl -q kernel.perf_event_paranoid=1
    step user as_user 'tracer record -k prog && tracer replay -f none -F await_bytes'
    step record tracer record -k -A open_absent prog
    step replay tracer replay -f none --no-sched-preempt
    step reader tracer replay -f none --no-sched-preempt -F await_bytes
    step times tracer replay -F await_bytes
    step report tracer report -f call
    step kernel tracer report -f call -F .@kernel --no-libcall
    step hidden tracer replay -f none -N .@kernel --no-sched -F await_bytes
    step explain tracer explain await_bytes
    step order tracer order
    step profile sh -c 'tracer record -k --mode=profile --no-libcall prog && tracer report -f call'
    mkfifo orders
    prog attached < orders &
    exec 3> orders
    sleep 1
    tracer record -k -p $! 2> log &
    until grep -q 'attached to' log; do sleep 1; done
    echo go >&3
    wait
    step attached tracer report -f call
"""


def test_k_says_what_it_needs(scenario):
    assert "with times" in refusal("record", "-k", "--clock=none", scenario)
    assert "-k records system calls" in refusal("record", "-K", "2", scenario)
    if not os.access("/sys/kernel/tracing/events/raw_syscalls", os.R_OK):
        assert re.search("-k cannot trace system calls: .*(mount|kernel)", refusal("record", "-k", scenario))
        assert not Path("tracer.data").exists()


@pytest.mark.skipif(not VIRTUAL_MACHINE, reason="it changes the kernel's settings, so only make test-vm runs it")
def test_in_a_virtual_machine():
    build("system_calls.c", "-pg", "-w", "-Wl,-z,now")
    _, *parts = re.split(r"^== (.*)\n", run("sh", "-c", SCRIPT, timeout=900).stdout, flags=re.M)
    steps = dict(zip(parts[::2], parts[1::2], strict=True))
    assert "mount -t tracefs" in steps["unmounted"]
    assert "remount,gid=1000,mode=750" in steps["unreadable"]
    assert "perf_event_paranoid=1" in steps["paranoid"]
    assert "cannot tell who wakes" in steps["user"] and "} = 5; /* sys_read */" in steps["user"]
    assert "cannot" not in steps["record"] and "lost" not in steps["record"]

    calls = re.sub(r"^ +", "", steps["replay"], flags=re.M)
    # libmcount's own system calls, as for the first call with values, are left out.
    assert re.search(r'open_absent\("/absent"\) \{\nopen\(\) \{\nsys_openat\(\) = -1 ENOENT;\n\} /\* open \*/\n\}', calls)
    assert "sys_rt_sigprocmask" not in calls.split("pthread_create")[0]
    # By itself, since the feeder's calls may come between these lines.
    assert re.search(r"linux:woken by feeder \[\d+\] \*/\n *\} = 5; /\* sys_read \*/", steps["reader"]), steps["reader"]
    assert re.search(r"linux:woken by an interrupt \*/\n\} = 0; /\* sys_clock_nanosleep \*/", calls)
    assert re.search(r"= -1 ERESTARTNOHAND; /\* sys_(pause|ppoll) \*/\non_alarm\(\) \{\ngetppid\(\) \{\nsys_getppid\(\) = \d+;\n"
                     r".*\n\} /\* on_alarm \*/\nsys_(rt_)?sigreturn\(\)( = -1 EINTR)?;\n\} /\* pause \*/", calls), calls
    assert 100 < float(re.search(r"([\d.]+) ms .* /\* sys_read \*/", steps["times"])[1]) < 1000
    for step in ("report", "kernel", "profile", "attached"):
        assert re.search(r" 1000  sys_getuid(32)?\n", steps[step]), step
    assert "main" not in steps["kernel"] and "sys_" not in steps["hidden"] and "woken" not in steps["hidden"]
    assert re.search(r"wake-up by thread \d+", steps["explain"])
    assert "spin" in steps["order"] and "sys_" not in steps["order"]
