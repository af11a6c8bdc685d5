"""System calls that a program makes by its own instructions, past libmcount's wrappers."""

import re
from collections import Counter

import pytest
from ports import PORTS
from support import build, call_counts, tracer

WORK = 5000


def assert_each_task_has_its_calls():
    replay = tracer("replay", "-f", "tid", "-F", "leaf")
    assert replay.stderr == ""
    assert sorted(Counter(re.findall(r"(\d+)\] \| +leaf\(", replay.stdout)).values()) == [WORK] * 3 + [2 * WORK]


@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O2 -pg", "-O2 -static"])
def test_filters_children_and_programs_are_seen(flags):
    program = build("raw_calls.c", *flags.split())
    for how in "filter", "strict":
        assert "its seccomp filter forbids" in tracer("record", program, how).stderr
    for how in "processes", "vfork", "threads":
        tracer("record", program, how)
        assert_each_task_has_its_calls()
    tracer("record", program, "exec")
    assert call_counts()["leaf"] == WORK


def test_a_hot_function_keeps_its_hook_in_first_mode():
    tracer("record", "--mode=first", build("raw_calls.c", "-O2"), "strict")


def test_a_bad_pointer_does_not_fault_once_signals_are_blocked():
    tracer("record", "-A", "leaf@arg1/s", build("raw_calls.c", "-O2"), "mask")
    assert re.findall(r'leaf\("(<?)', tracer("replay").stdout) == ["", "", "<"]


@pytest.mark.parametrize("port", PORTS, ids=str)
def test_on_the_ports(port):
    program = port.build("raw_calls.c", "-O2")
    port.record(program, "threads")
    assert_each_task_has_its_calls()
    port.record("--mode=first", program, "threads")
    assert "leaf" in tracer("order").stdout.split()
    if port.is_native:
        for how in "filter", "strict":
            assert "its seccomp filter forbids" in port.record(program, how).stderr
        port.record(program, "exec")
        assert call_counts()["leaf"] == WORK
