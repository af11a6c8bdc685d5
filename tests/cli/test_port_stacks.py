"""Native stacks of AArch64, ARM and Thumb programs, traced under qemu."""

import re

import pytest
from crashes import frames, plain_start
from ports import AARCH64, ARM, PORTS, THUMB
from support import build_text, tracer

# For each argument of ports/stacks.c. libc's own frames are left open.
WAYS = {
    "qsort": "target compare .*qsort.* sorts main .*__libc_start_main _start",
    "large": "target grows keeps_floats large main .*__libc_start_main _start",
    "signal": "target handler .* raise raises main .*__libc_start_main _start",
    "info": "target handler .* raise raises main .*__libc_start_main _start",
    "thread": r"target compare .*qsort.* sorts thread( <\w+>){1,2}",
    "recursion": "target" + " recurses" * 127,
}


def stack_at(function, port, *arguments):
    assert "warning" not in port.record("-T", f"{function}@stack", *arguments).stderr
    return " ".join(re.findall(r"/\* \[ *\d+\] (\S+) \*/", tracer("replay", "-f", "none").stdout))


@pytest.mark.parametrize("port, compiler, flags", [
    *[(port, "gcc", flags) for port in PORTS for flags in ["-O2 -pg", "-O0 -fno-pie -no-pie"]],
    (AARCH64, "gcc", "-O2 -g0 -pg -mbranch-protection=standard"),
    (AARCH64, "gcc", "-O2 -mbranch-protection=pac-ret+leaf+b-key"),
    (AARCH64, "clang-19", "-O2 -fuse-ld=lld"),
    (ARM, "gcc", "-O2 -g0 -funwind-tables"),
    (THUMB, "gcc", "-O0 -g0 -funwind-tables"),
    (THUMB, "clang-19", "-O2 -g0 -funwind-tables -fuse-ld=lld"),
], ids=str)
def test_stack_trigger(port, compiler, flags):
    program = port.build("ports/stacks.c", *flags.split(), compiler=compiler)
    for way, expected in WAYS.items():
        assert re.fullmatch(expected, stack_at("target", port, program, way)), way


@pytest.mark.parametrize("port", PORTS, ids=str)
def test_untraced_callers_of_a_library_call(port):
    program = port.build("ports/stacks.c", "-O2")
    assert " sorts main " in stack_at("qsort", port, "--force", program, "qsort")


@pytest.mark.parametrize("port", PORTS, ids=str)
def test_frames_with_destructors_in_a_large_program(port):
    """They name a personality routine. So much patched code is mapped from the cache, header and all."""
    others = "".join(f'int f{n}() {{ asm(".rept 1024; nop; .endr"); return {n}; }}' for n in range(300))
    build_text(others + "struct Guard { ~Guard(); }; Guard::~Guard() {} void inner() { f1(); }"
               "void (*call)() = inner; void outer() { Guard guard; call(); } int main() { outer(); }",
               *port.flags, "-g0", "-funwind-tables", cc=port.cc, name="prog.cc")
    assert stack_at("f1", port, "./prog").startswith("f1 inner outer main ")


def test_the_stack_ends_at_arm_code_with_no_tables():
    program = THUMB.build("ports/stacks.c", "-O2", "-g0")
    assert stack_at("target", THUMB, program, "large") == "target grows"


@pytest.mark.parametrize("port", PORTS, ids=str)
@pytest.mark.parametrize("flags", ["-pg", "-g0 -funwind-tables"])
def test_a_crash_shows_the_native_stack(port, flags):
    program = port.build("ports/stacks.c", "-O2", *flags.split())
    report = port.record(program, "large!", status=139, preexec_fn=plain_start).stderr
    assert frames(report, "native stack")[:5] == ["target", "grows", "keeps_floats", "large", "main"]
