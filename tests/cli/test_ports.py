"""AArch64, ARM and Thumb programs, traced under qemu."""

import itertools
import platform
import re
import shutil
from pathlib import Path

import pytest
from ports import AARCH64, ARM, PORTS, SIGNED, SYSROOTS, THUMB, probe_flags
from shapes_app import LIBRARY_CALLS, OWN_CALLS, counts_past_startup
from support import PROGRAMS, TOP, TRACER, build, build_text, call_counts, check_hazards, refusal, run, tracer, unpatched

each_port = pytest.mark.parametrize("port", PORTS, ids=str)
each_arch = pytest.mark.parametrize("port", [AARCH64, THUMB], ids=str)


def build_app(port, flags="", compiler="gcc"):
    port.build("patching/shapes.c", "-O2", "-shared", "-fPIC", output="libshapes.so")
    return port.build("patching/app.c", "-O2", *flags.split(), "-L.", "-lshapes", "-Wl,-rpath,$ORIGIN",
                      compiler=compiler)


def record(port, *command):
    """The calls of a run whose output is the untraced one's."""
    program = next(i for i, word in enumerate(command) if isinstance(word, Path))
    assert port.record(*command).stdout == port.run(*command[program:]).stdout
    return counts_past_startup()


@each_port
@pytest.mark.parametrize("opt", [pytest.param("O0", marks=pytest.mark.stress), "O2"])
def test_hazards(port, opt):
    port.check_hazards(opt, f"-pg {SIGNED}" if (port, opt) == (AARCH64, "O2") else "-pg")


@pytest.mark.parametrize("port, opt", [
    pytest.param(port, opt, id=f"{port}-{opt}", marks=[pytest.mark.stress] * (opt == "O0" or port == ARM))
    for port, opt in itertools.product(PORTS, ["O0", "O2"])
])
def test_hazards_with_no_hooks(port, opt):
    port.check_hazards(opt, "", "--libcall")


@pytest.mark.stress
@pytest.mark.parametrize("port, hook", [
    (AARCH64, SIGNED),
    (AARCH64, "-pg -mbranch-protection=pac-ret+leaf+b-key"),
    (AARCH64, "-fno-plt"),
    *[(port, "-fpatchable-function-entry=2") for port in PORTS],
], ids=str)
def test_hazards_with_other_hooks(port, hook):
    port.check_hazards("O2", hook, "--libcall")


def test_exceptions_with_llvms_unwinder():
    AARCH64.check_hazards("O2", f"-pg {' '.join(AARCH64.llvms_unwinder())}", "--libcall", "exc_cleanup", "exc_threads")


@pytest.mark.parametrize("flags, options", [
    (f"-pg {SIGNED}", ""),
    ("-mbranch-protection=pac-ret+leaf+b-key -march=armv8.3-a", ""),
    (SIGNED, "-E test:.* -U leaf"),
    *[pytest.param("", options, marks=pytest.mark.stress)
      for options in ["", "--clock=mono", "--mode=first", "--auto-args"]],
])
def test_unwinding_works_from_every_instruction(flags, options):
    """A round has some 400 instructions. The linker gives the PLT no unwind rules, so there is none."""
    signals = 2000
    program = AARCH64.build("ports/interrupted.c", "-O2", "-fno-plt", "-fno-builtin", *flags.split(),
                            *probe_flags() if "-E" in options else [])
    result = tracer("record", "--emulator", AARCH64.stepping_emulator, *options.split(), program, signals)
    cut, rounds = map(int, result.stdout.split())
    assert cut == 0, result.stderr
    if "-E" in options:
        assert tracer("replay").stdout.count("/* test:") == 2 * rounds
    elif options != "--mode=first":
        expected = dict.fromkeys(["framed", "jumps", "leaf", "labs"], rounds) | {"count_signal": signals}
        assert expected.items() <= call_counts("--no-event").items()


@pytest.mark.stress
@each_port
def test_hazards_built_by_clang(port):
    hook = f"--target={port.triplet} {' '.join(port.flags)} -pg {SIGNED if port == AARCH64 else '-meabi gnu'}"
    check_hazards("--cc", "clang-19", "--emulator", port.emulator, f"--hook={hook}")


@pytest.mark.parametrize("port, compiler, flags", [
    *[(port, "gcc", flags) for port in PORTS for flags in
      ["-pg -fno-pie -no-pie", "-finstrument-functions", "-fpatchable-function-entry=3,1"]],
    (AARCH64, "gcc", f"-fpatchable-function-entry=2 {SIGNED}"),
    (AARCH64, "clang-19", f"-pg {SIGNED} -march=armv8.3-a"),
    (AARCH64, "clang-19", "-fpatchable-function-entry=2 -fuse-ld=lld"),
    (THUMB, "gcc", "-pg -fstack-clash-protection -Os"),
    *[(port, "clang-19", flags) for port in (ARM, THUMB) for flags in
      ["-pg -meabi gnu", "-pg -fuse-ld=lld -Wl,--unresolved-symbols=ignore-all,-z,dynamic-undefined-weak"]],
], ids=str)
def test_hooks(port, compiler, flags):
    port.record("--no-libcall", build_app(port, flags, compiler))
    assert call_counts("--no-event") == OWN_CALLS
    replay = tracer("replay", "-v").stdout
    assert "} /* middle */" in replay and "estimated" not in replay


@each_port
def test_excluded_hooks_do_nothing(port):
    counts = record(port, "--no-libcall", "-U", "leaf", build_app(port, "-pg"))
    assert counts == {"main": 1, "middle": 3}


@pytest.mark.parametrize("port, compiler, flags", [
    *[(port, "gcc", "-Wl,-z,lazy") for port in PORTS],
    *[(port, "clang-19", f"-fuse-ld={linker}") for port in (AARCH64, THUMB) for linker in ("lld", "mold")],
    (AARCH64, "gcc", "-fno-plt"),
    (THUMB, "gcc", "-Wl,--long-plt,-z,now"),
], ids=str)
def test_library_calls(port, compiler, flags):
    assert record(port, "--force", build_app(port, flags, compiler)) == LIBRARY_CALLS


@each_arch
def test_a_call_of_syscall_that_ends_the_program_is_not_given_an_exit(port):
    build_text("#include <sys/syscall.h>\n#include <unistd.h>\n"
               "int main(void) { syscall(SYS_close, -1); syscall(SYS_exit_group, 0); }", *port.flags, cc=port.cc)
    port.record("./prog")
    assert call_counts()["syscall"] == 2 and "estimated exits" not in tracer("report").stderr


@pytest.mark.parametrize("options, own_calls", [("--force --nest-libcall", {}), ("", OWN_CALLS | {"square": 3})])
def test_a_library_that_enforces_bti(options, own_calls):
    """Debian's start files have no landing pads, so only a library without them can."""
    program = build_app(AARCH64)
    AARCH64.build("patching/shapes.c", "-O2", "-shared", "-fPIC", SIGNED, "-nostartfiles", "-Wl,-z,force-bti",
                  output="libshapes.so")
    assert (LIBRARY_CALLS | own_calls).items() <= record(AARCH64, *options.split(), program).items()


@each_port
def test_a_program_and_its_library_are_patched(port):
    assert record(port, "--no-libcall", build_app(port)) == OWN_CALLS | {"area": 3, "square": 3}


@each_port
@pytest.mark.parametrize("options", ["", "--clock=mono", "--clock=none", "--estimate-return", "--mode=first"])
def test_registers_survive(port, options):
    program = port.build("ports/registers.c", "-O2", PROGRAMS / f"ports/registers_{port.arch}.S")
    result = port.record("--no-libcall", "-P", "^plain$", *options.split(), program)
    assert result.stdout == "0 lost\n"
    if options == "--mode=first":
        assert tracer("order").stdout.split() == ["plain", "profiled"]
    else:
        assert call_counts("--no-event") == {"plain": 10000, "profiled": 10000}
        assert ("estimated" in tracer("replay", "-v").stdout) == (options == "--estimate-return")


def build_prologues(port, *flags):
    source = PROGRAMS / f"ports/prologues_{port.arch}.S"
    program = port.build("ports/prologues.c", "-O1", source, *flags)
    return program, re.findall(r"^(?:FUNCTION|HELPER) (\w+)", source.read_text(), re.M)


LEFT_ALONE_IN_THUMB = {
    "has_no_room": "too small for a jump",
    "loops_around_a_call": "a branch leads into its first bytes",
    "is_entered_by_another": "a branch leads into its first bytes",
}


@each_port
@pytest.mark.parametrize("flags", ["", "-s -rdynamic"])
def test_hard_prologues(port, flags):
    program, names = build_prologues(port, *flags.split())
    counts = record(port, "--no-libcall", program, 14)
    left_alone = LEFT_ALONE_IN_THUMB if port == THUMB else {}
    assert {name: why for name, why in unpatched().items() if name in names} == left_alone
    helpers = {"helper", "in_the_other_set"}
    assert all(counts[name] > 14 for name in helpers & set(names))
    once_a_turn = set(names) - helpers - set(left_alone)
    assert {name: counts.get(name) for name in once_a_turn} == dict.fromkeys(once_a_turn, 14)


@pytest.mark.skipif(AARCH64.is_native and "paca" not in Path("/proc/cpuinfo").read_text().split(),
                    reason="the program needs pointer authentication, for retaa")
@pytest.mark.parametrize("flags", ["", "-s -rdynamic"])
def test_hard_exits(flags):
    source = PROGRAMS / "ports/exits_aarch64.S"
    program = AARCH64.build("ports/prologues.c", "-O1", source, *flags.split())
    record(AARCH64, "--no-libcall", program, 14)
    names = ["returns_with_key_a", "returns_with_key_b", *re.findall(r"^BEGIN (\w+)$", source.read_text(), re.M)]
    lines = tracer("replay", "-v", "--no-event", "-f", "none", "-F", "main").stdout.splitlines()
    assert [line.removesuffix(" /* estimated */") for line in lines] == [
        "main() {", *[f"  {name}();" for name in names for _ in range(14)], "} /* main */"]
    assert [line for line in lines if "estimated" in line] == ["  may_leave_for_unknown_code(); /* estimated */"] * 6


@each_port
def test_hard_prologues_in_first_mode(port):
    program, names = build_prologues(port)
    assert port.record("--mode=first", "--no-libcall", program, 500).stdout == port.run(program, 500).stdout
    left_alone = LEFT_ALONE_IN_THUMB if port == THUMB else {}
    assert set(tracer("order").stdout.split()) == {"main", *names} - set(left_alone)


@pytest.mark.parametrize("threads", [0, 1])
def test_first_mode_takes_its_jumps_out_on_aarch64(threads):
    """With a second thread, a branch may give way only to another, which then leads past the hook."""
    program = build_text(r"""
        #include <pthread.h>
        #include <stdio.h>
        #include <stdlib.h>
        __attribute__((noipa)) long leaf(long number) { return number + 1; }
        void *idle(void *unused) { return unused; }
        int main(int argc, char **argv) {
            const volatile int *code = (const int *)leaf;
            long sum = 0;
            if (atoi(argv[1]))
                pthread_create(&(pthread_t){ 0 }, NULL, idle, NULL);
            for (int i = 0; i < 5000; i++)
                sum = leaf(sum);
            int is_branch = (unsigned)*code >> 26 == 5;
            printf("%ld %d %x\n", sum, is_branch, code[is_branch ? *code << 6 >> 6 : 0]);
        }""", "-O2", cc=AARCH64.cc)
    assert AARCH64.record("--mode=first", program, threads).stdout == f"5000 {threads} 91000400\n"
    assert "leaf" in tracer("order").stdout.split()


@each_port
def test_first_mode_with_threads(port):
    program = port.build("patching/first_threads.c", "-O2", "-fpatchable-function-entry=2")
    assert port.record("--mode=first", "--no-libcall", program).stdout == port.run(program).stdout
    assert tracer("order").stdout.split() == ["main", "work", *[f"step{n}" for n in range(10, 50)]]


@each_port
def test_the_c_and_cpp_libraries_can_be_patched(port):
    program = port.build(TOP / "tests/hazards/exc_rethrow.cc", "-O2")
    counts = record(port, "-P", ".", "-P", ".@libc.so", "-P", ".@libstdc++", "-P", ".@libm.so", program)
    assert counts["main"] == 1 and counts["malloc"] > 0


def test_a_program_with_no_free_memory_in_reach_is_told_a_remedy():
    text = "char data[64 << 20]; int leaf(int i) { return data[i]; } int main(void) { return leaf(1); }"
    build_text(text, "-no-pie", cc=THUMB.cc)
    remedy = re.search(r"warning: \d+ functions of prog are not patched: .* 16 MiB.*(-Wl,\S+)", THUMB.record("./prog").stderr)
    build_text(text, "-no-pie", remedy[1], cc=THUMB.cc)
    assert "warning" not in THUMB.record("./prog").stderr and call_counts()["leaf"] == 1


@each_arch
def test_a_fiber_may_run_on_a_local_array(port):
    record(port, "--no-libcall", port.build("ports/fibers.c", "-pg"))
    assert tracer("replay", "-f", "none").stdout.split() == (
        "main() { fiber() { say(); } /* fiber */ say(); } /* main */".split())


@each_arch
def test_times_are_real(port):
    source = Path("nap.c")
    source.write_text("#include <unistd.h>\nint main(void) { return usleep(200000); }\n")
    port.record(port.build(source.resolve(), "-pg"))
    value, unit = re.search(r"([\d.]+) +(m?s) .*usleep", tracer("replay").stdout).groups()
    elapsed = re.search(r"elapsed.*?([\d.]+) +(m?s)", tracer("info").stdout).groups()
    assert 0.199 <= seconds(value, unit) <= seconds(*elapsed)


def seconds(value, unit):
    return float(value) / (1000 if unit == "ms" else 1)


@each_arch
def test_children_are_native_or_emulated_as_they_ask(port):
    source = Path("parent.c")
    source.write_text("#include <stdlib.h>\n"
                      "int main(int argc, char **argv) { return system(argv[1]) || clearenv() || system(argv[1]); }\n")
    command = f"/bin/echo native; /usr/bin/{port.emulator} {build_app(port, '-pg')}"
    result = port.record("--no-libcall", port.build(source.resolve(), "-pg", output="parent"), command)
    assert result.stdout.count("native") == 2 and "ld.so" not in result.stderr
    assert call_counts("--no-event") == {"main": 3, "middle": 6, "leaf": 12}


def test_the_emulators_own_words_are_kept():
    program = build_app(AARCH64, "-pg")
    Path("extra.c").write_text("int area(int side) { return 1000; }\n")
    extra = AARCH64.build(Path("extra.c").resolve(), "-shared", "-fPIC", output="extra.so")
    Path("a root").symlink_to(f"/usr/{AARCH64.triplet}")
    result = tracer("record", "--emulator", f"qemu-aarch64 -L 'a root' -E LD_PRELOAD={extra}", program)
    assert int(result.stdout.split()[0]) > 3000
    assert call_counts("--no-event")["middle"] == 3


@each_arch
@pytest.mark.skipif(platform.machine() != "x86_64", reason="both have to be foreign")
def test_refusals_say_what_to_run(port):
    program = build_app(port, "-pg")
    assert f"--emulator 'qemu-{port.arch} -L /usr/{port.triplet}'" in refusal("record", program)
    assert "make cross" in refusal("record", "--emulator", port.emulator, "--libmcount-path", ".", program)
    assert "qemu-user" in refusal("record", "--emulator", "qemu-missing", program)
    assert "plain command" in refusal("record", "--emulator", "qemu-arm | cat", program)
    Path("script").write_text("#!/bin/sh\n")
    Path("script").chmod(0o755)
    assert "script" in refusal("record", "--emulator", port.emulator, "./script")
    assert not Path("tracer.data").exists()


def test_arm_has_no_cycle_counter():
    assert "--clock=mono" in refusal("record", "--emulator", ARM.emulator, "--clock=cycles", build_app(ARM, "-pg"))


@pytest.mark.parametrize("port", [pytest.param(AARCH64, marks=pytest.mark.stress), THUMB], ids=str)
def test_the_whole_product_cross_builds_and_traces_cross_over(port):
    sysroot = SYSROOTS / port.triplet
    Path("out").mkdir()
    compiler = f"ccache {port.cc}" if shutil.which("ccache") else port.cc
    run(TOP / "configure", f"--host={port.triplet}", f"--sysroot={sysroot}", f"CC={compiler}", "CFLAGS=-O0",
        cwd="out", timeout=1800)
    run("make", "-C", "out", timeout=1800)
    foreign = [f"qemu-{port.arch}", "-L", sysroot, "out/tracer"]

    run(*foreign, "record", "-d", "foreign", "--emulator", port.emulator, build_app(port, "-pg"))
    assert OWN_CALLS.items() <= call_counts("-d", "foreign").items()
    tracer("record", "-d", "native", build("scenario.c", "-pg"), status=None)
    for trace, command in itertools.product(["foreign", "native"], ["replay", "report", "graph", "dump", "order"]):
        assert run(*foreign, command, "-d", trace).stdout == run(TRACER, command, "-d", trace).stdout != ""
