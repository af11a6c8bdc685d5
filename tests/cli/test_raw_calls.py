"""System calls that a program makes by its own instructions, past libmcount's wrappers."""

import re
from collections import Counter

import pytest
from ports import AARCH64, HOST, PORTS
from support import build, call_counts, tracer, unpatched

WORK, CHILDREN = 5000, 8


def assert_each_task_has_its_calls():
    replay = tracer("replay", "-f", "tid", "-F", "leaf")
    assert replay.stderr == ""
    assert sorted(Counter(re.findall(r"(\d+)\] \| +leaf\(", replay.stdout)).values()) == [WORK] * CHILDREN + [2 * WORK]


def build_with_library(port):
    """The program has hooks, so the library that makes the calls is not patched."""
    library = port.build("raw_calls.c", "-DONLY_ROUTINES", "-shared", "-fPIC", output="libroutines.so")
    return port.build("raw_calls.c", "-DROUTINES_LIE_ELSEWHERE", "-O2", "-pg", library)


@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O2 -pg", "-O2 -static", "library"])
def test_filters_children_and_programs_are_seen(flags):
    program = build_with_library(HOST) if flags == "library" else build("raw_calls.c", *flags.split())
    for how in "filter", "strict":
        assert "its seccomp filter forbids" in tracer("record", program, how).stderr
    for how in "processes", "vfork", "threads":
        tracer("record", program, how)
        assert_each_task_has_its_calls()
    tracer("record", program, "exec")
    assert call_counts()["leaf"] == WORK


def test_a_child_of_vfork_is_not_taken_for_one_that_never_came():
    tracer("record", build("raw_calls.c", "-O2"), "failure")
    assert tracer("replay", "-N", "leaf").stdout.count("} /* vfork */") == 2
    assert len(re.findall(r"\[ *\d+\]", tracer("info", "--task").stdout)) == 2


@pytest.mark.parametrize("port", [HOST, AARCH64], ids=str)
def test_counted_code_has_the_hooks_too(port):
    program = port.build("raw_calls.c", "-O2")
    port.record("--mode=blocks", program, "threads")
    assert call_counts()["leaf"] == (CHILDREN + 2) * WORK and not unpatched()
    if port.is_native:
        port.record("--mode=blocks", program, "exec")
        assert call_counts()["leaf"] == WORK
        for how in "filter", "strict":
            port.record("--mode=blocks", program, how)
            assert call_counts()["leaf"] == WORK


@pytest.mark.parametrize("port", [HOST, *PORTS], ids=str)
def test_a_library_that_was_not_asked_for_is_not_broken(port):
    """Its threads may lack a stack or the C library's storage. qemu can start none of those."""
    program = build_with_library(port)
    for how in ["looping", "copying", *["pointers", "foreign", "spawn"] * port.is_native]:
        port.run(program, how)
        port.record("--no-libcall", program, how)
    if port.is_native:
        assert call_counts()["leaf"] == WORK


@pytest.mark.parametrize("port", [HOST, AARCH64], ids=str)
def test_counted_code_may_unmap_its_stack(port):
    port.record("--mode=blocks", port.build("raw_calls.c", "-O2"), "copying")


def test_a_library_is_left_alone_on_request():
    program = build_with_library(HOST)
    assert "seccomp" in tracer("record", "-H", ".", program, "strict").stderr
    assert tracer("record", "-U", ".@libroutines", program, "strict", status=None).returncode > 128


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
    port.record(build_with_library(port), "threads")
    assert_each_task_has_its_calls()
    program = port.build("raw_calls.c", "-O2")
    port.record("--mode=first", program, "threads")
    assert "leaf" in tracer("order").stdout.split()
    if port.is_native:
        for how in "filter", "strict":
            assert "its seccomp filter forbids" in port.record(program, how).stderr
        port.record(program, "exec")
        assert call_counts()["leaf"] == WORK
