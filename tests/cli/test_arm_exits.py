"""Exits of ARM and Thumb functions, and unwinding from the code that hooks them."""

import re

import pytest
from ports import ARM, THUMB, probe_flags
from support import PROGRAMS, TOP, call_counts, run, tracer

each_set = pytest.mark.parametrize("port", [ARM, THUMB], ids=str)


@each_set
@pytest.mark.parametrize("flags", ["", "-s -rdynamic"])
def test_hard_exits(port, flags):
    source = PROGRAMS / "ports/exits_arm.S"
    program = port.build("ports/prologues.c", "-O1", source, *flags.split())
    names = re.findall(r"^FUNCTION (\w+)", source.read_text(), re.M)
    assert port.record("--no-libcall", program, 14).stdout == port.run(program, 14).stdout
    assert {name: call_counts()[name] for name in names} == dict.fromkeys(names, 14)
    replay = tracer("replay", "-v", "-f", "none").stdout
    assert not re.search("estimated|unwound", replay)
    assert re.findall(r"^  (\w+)\(", replay, re.M) == [name for name in names for _ in range(14)]


@pytest.mark.parametrize("port, unwinder, names", [
    pytest.param(port, unwinder, names, marks=[pytest.mark.stress] * ((port, unwinder) != (THUMB, "gcc")))
    for port in (ARM, THUMB) for unwinder in ("gcc", "llvm") for names in ("enter|exit|watched_exit|depart", "probe")
], ids=str)
def test_every_instruction_of_a_hook_unwinds(port, unwinder, names):
    """With one instruction to a block, qemu delivers signals between any two."""
    symbols = run("nm", "-S", TOP / "build/libmcount-arm.so").stdout
    hooks = [(int(start, 16), int(size, 16)) for start, size in
             re.findall(rf"^(\w+) (\w+) t thunk_(?:{names})$", symbols, re.M)]
    program = port.build("ports/unwinds_arm.c", "-O2", "-funwind-tables", "-fno-builtin",
                         *(port.llvms_unwinder() if unwinder == "llvm" else []),
                         *(probe_flags() if names == "probe" else []))
    result = tracer("record", "--emulator", port.stepping_emulator, "--clock=none", "--no-libcall",
                    *(["-E", "test:.*", "-P", "work"] if names == "probe" else []),
                    "-U", "on_timer", "-U", "visit", program, min(hooks)[0], sum(max(hooks)))
    places = dict(line.split() for line in sorted(result.stdout.splitlines(), reverse=True))
    assert len(places) > (20 if names == "probe" else 200)
    assert [place for place, outcome in places.items() if outcome != "whole"] == []


@each_set
@pytest.mark.parametrize("hook", ["", "-pg"])
def test_exceptions_with_llvms_unwinder(port, hook):
    run(port.cc, *port.flags, "-O2", *hook.split(), PROGRAMS / "ports/throws.cc", *port.llvms_unwinder(), "-o", "prog")
    assert port.record("--no-libcall", "./prog").stdout == "6 3\n"
    calls = re.findall(r"^( *)(\w+)\(", tracer("replay", "-f", "none").stdout, re.M)
    assert [(len(indent) // 2, name) for indent, name in calls] == [
        (0, "main"), *[(1, "catcher"), (2, "rethrower"), (3, "thrower"), (4, "tidy")] * 3]
