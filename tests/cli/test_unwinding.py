"""Unwinders, shadow stacks and fault handlers in the code that tracer adds or moves."""

import os
import platform
import re
import resource
import struct
import subprocess
from pathlib import Path

import pytest
from attaching import attached
from crashes import frames, plain_start
from privileges import skip_unless_runs
from support import PROGRAMS, TRACER, build, build_text, check_hazards, run, tracer, unpatched

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the programs are for x86-64")
LIBGCC, LIBUNWIND, LLVM_LIBUNWIND = "libgcc_s.so.1", "libunwind.so.8", "libunwind.so.1"
PRSTATUS, PRSTATUS_RIP = struct.pack("III8s", 5, 336, 1, b"CORE"), 240  # a note's header, and an offset
MODES = ["--mode=trace", "--mode=first", "--mode=blocks"]


@pytest.fixture(scope="module")
def stepper(tmp_path_factory):
    return build("stepping/stepper.c", "-O2", "-shared", "-fPIC", "-Wl,-z,now",
                 output=tmp_path_factory.mktemp("stepper") / "libstepper.so")


def build_stepped(stepper, flags):
    return build("stepping/stepped.c", PROGRAMS / "stepping/tight.S", stepper, "-Wl,-z,now", *flags.split())


def counts_in(output):
    return {name: int(count) for name, count in re.findall(r"(\w+)=(\d+)", output)}


def step(stepper, flags, options, unwinder=LIBGCC, tunables=""):
    """What the stepper counted. No backtrace may be wrong, and the program's result must be right."""
    program = build_stepped(stepper, flags)
    result = tracer("record", "-U", ".@libstepper", *options.split(), program, unwinder,
                    env={**os.environ, "GLIBC_TUNABLES": tunables})
    counts = counts_in(result.stdout)
    assert counts["wrong"] == 0, result.stderr
    assert counts["areas"] > 100 and counts["libmcount"] > 100
    assert f"sum={counts['sum']}\n" in run(program, unwinder).stdout
    return counts


@pytest.mark.parametrize("flags, options, tunables", [
    ("-O2", "", ""),
    ("-Os -fno-plt -fcf-protection", "", ""),
    ("-O2 -pg", "-P .", ""),
    ("-O0 -pg -mfentry -no-pie", "-P .", ""),
    ("-O2 -finstrument-functions", "-P .", ""),
    ("-O2", "-A leaf|strtol@arg1 -R leaf|strtol@retval", ""),
    ("-O2", "--clock=mono", ""),
    ("-O2", "--throttle", ""),
    ("-O2", "--disable -T parses@trace_on", ""),
    ("-O2", "", "glibc.pthread.rseq=0"),
    ("-O2", "--mode=first", ""),
    ("-O2", "--mode=blocks", ""),
    ("-O0 -pg -fno-plt", "--mode=blocks", ""),
])
def test_every_instruction_unwinds_and_suits_a_shadow_stack(stepper, flags, options, tunables):
    counts = step(stepper, flags, options, tunables=tunables)
    assert counts["checked"] == counts["steps"] and counts["edited"] == 0
    if (flags, options) == ("-O2", ""):
        assert counts["islands"] and counts["slides"]
    if "blocks" in options:
        assert counts["islands"] and not unpatched()


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("unwinder", [LIBUNWIND, LLVM_LIBUNWIND], ids=["libunwind", "llvm"])
def test_unwinders_that_ask_for_program_headers_get_through_too(stepper, unwinder, mode):
    counts = step(stepper, "-O2", mode, unwinder)
    assert counts["checked"] == counts["steps"] if unwinder == LIBUNWIND else counts["checked"] > counts["areas"]
    assert counts["islands"] or mode == "--mode=first"
    assert counts["slides"] or mode != "--mode=trace"


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("unwinder", [LIBGCC, LIBUNWIND], ids=["libgcc", "libunwind"])
def test_an_attached_process_unwinds_at_every_instruction(stepper, unwinder, mode):
    """Only counted code corrects a return address, which no unwinder may get to see."""
    program = build_stepped(stepper, "-O2")
    with subprocess.Popen([program, "wait", unwinder], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "waiting\n"
        with attached(process.pid, mode, "-U", ".@libstepper"):
            counts = counts_in(process.communicate("\n", timeout=120)[0])
    assert counts["wrong"] == 0 and counts["checked"] == counts["steps"] and counts["areas"] > 100
    assert bool(counts["edited"]) == (mode == "--mode=blocks")
    assert f"sum={counts['sum']}\n" in run(program, unwinder).stdout


def test_a_process_with_a_shadow_stack_is_not_attached():
    """Few machines have one, so the process's status is covered with a file that says so."""
    skip_unless_runs("unshare", "-rm", "mount", "--bind", "/dev/null", "/proc/1/status", needs="a mount namespace")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        status = Path(f"/proc/{process.pid}/status")
        Path("status").write_text(status.read_text() + "x86_Thread_features:\tshstk \n")
        result = run("unshare", "-rm", "sh", "-c",
                     f"mount --bind status {status} && ! {TRACER} record -p {process.pid}")
    assert "it runs with a shadow stack" in result.stderr


@pytest.mark.parametrize("mode", MODES[1:])
def test_asynchronous_unwinding(mode):
    check_hazards("--hook=", "--libcall", f"--record={mode}", "signal_backtrace", "async_cancel", "fault_at_entry")


@pytest.mark.parametrize("mode", MODES)
def test_handler_sees_the_original_instruction_and_may_skip_or_retry_it(mode):
    program = build("stepping/moved_faults.c", "-O2")
    expected = run(program).stdout
    assert re.findall(r"^\w+ (\d+)$", expected, re.M) == ["1", "6", "7", "42"]
    assert tracer("record", mode, program).stdout == expected


def test_handlers_keep_their_identity_behind_libmcounts():
    program = build("stepping/handlers.c", "-O2")
    assert tracer("record", program).stdout.split() == ["third", "second", "first"] * 2 + ["first", "first", "300"]


@pytest.mark.parametrize("mode", MODES[:2])
@pytest.mark.parametrize("fault, place", [("load", "skips+0x2"), ("jump", "leaves_through+0x5")])
def test_crash_report_names_the_original_instruction(mode, fault, place):
    program = build("stepping/moved_faults.c", "-O2")
    text = tracer("record", mode, program, fault, status=139, preexec_fn=plain_start).stderr
    assert place in text and frames(text, "native stack")[:2] == [place.partition("+")[0], "main"]
    assert ("traced stack" in text) == (mode == "--mode=trace"), "first calls alone do not tell which are open"


@pytest.mark.parametrize("flags", ["-O2", "-O2 -pg"])
def test_stack_of_a_call_starts_at_its_function(flags):
    program = build_text("""
        #include <stdlib.h>
        __attribute__((noipa)) int inner(int x) { return x + 1; }
        __attribute__((noipa)) int outer(int x) { return inner(x) + rand(); }
        int main(void) { return outer(1) * 0; }""", *flags.split())
    tracer("record", "-T", "inner@stack", "-T", "rand@stack", program)
    names = " ".join(re.findall(r"/\* \[ [0-2]\] (\S+)", tracer("replay").stdout))
    assert re.fullmatch(r"inner outer main \S+ outer main", names)


@pytest.mark.parametrize("mode", MODES)
def test_core_dump_names_the_original_instruction(mode):
    def allow_core():
        resource.setrlimit(resource.RLIMIT_CORE, (resource.getrlimit(resource.RLIMIT_CORE)[1],) * 2)

    program = build("stepping/moved_faults.c", "-O2", "-no-pie")
    run("sh", "-c", f"{program} load; :", preexec_fn=allow_core)
    if not list(Path().glob("core*")):
        pytest.skip("needs core dumps in the working directory")

    def take_counter():
        core, = Path().glob("core*")
        image = core.read_bytes()
        core.unlink()
        return struct.unpack_from("Q", image, image.index(PRSTATUS) + len(PRSTATUS) + PRSTATUS_RIP)

    expected = take_counter()
    tracer("record", mode, program, "load", status=139, preexec_fn=allow_core)
    assert take_counter() == expected
