"""record --mode=blocks, against single-stepping and against llvm-bolt -instrument."""

import os
import platform
import re
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from block_counts import RACE, assert_instructions_are_those_stepped, exported_counts, functions_of
from optimisers import CLANG, LLVM, Steps, bolt_counts, build_layout, export, instrumented_profile, only, overlap
from support import (PROGRAMS, TRACER, build, build_text, call_counts, check_hazards, refusal, run, tracer, unpatched,
                     wait_for)

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="x86-64 programs")
SHAPES = PROGRAMS / "blocks" / "shapes.s"


def record(*command, **options):
    return tracer("record", "--mode=blocks", *command, **options)


def stepped(binary):
    """How often each instruction ran, and how often each was followed by each other."""
    Steps(binary)
    steps = memoryview(Path("steps").read_bytes()).cast("Q").tolist()
    return Counter(steps), Counter(zip(steps, steps[1:]))


def instructions(binary):
    listing = run("objdump", "-d", "--no-show-raw-insn", binary).stdout
    return {int(address, 16): text for address, text in re.findall(r"^ +([0-9a-f]+):\t(.*)", listing, re.M)}


@pytest.mark.parametrize("cc, flags", [
    ("gcc", "-O2"), ("gcc", "-O0 -fno-pie -no-pie"), ("gcc", "-Os -fcf-protection -fno-plt"),
    (CLANG, "-O2 -fno-pie -no-pie"), (CLANG, "-O2 -fbasic-block-address-map -fuse-ld=lld"),
])
def test_counts_equal_those_of_single_stepping(cc, flags):
    program = build("blocks/shapes.c", SHAPES, *flags.split(), cc=cc)
    assert record(program).stdout == run(program).stdout
    assert unpatched() == {"holds_data": "the program may read its bytes as data"}
    runs, successions = stepped(program)
    assert_instructions_are_those_stepped(program, runs, except_for=["holds_data"])
    code = instructions(program)
    spans = [(start, end) for start, end, name in functions_of(program) if name != "holds_data"]

    def is_counted(*addresses):
        return all(any(start <= address < end for start, end in spans) for address in addresses)

    jumps = {pair: count for pair, count in successions.items()
             if is_counted(*pair) and re.match("(notrack )?j|loop|call", code[pair[0]])}
    blocks = {address: count for (address,), count in exported_counts(program, "fdata-nolbr").items()
              if is_counted(address)}
    # BOLT does not see all the places that an indirect jump reaches, and gets the highest count.
    highest = Counter()
    for address in {*blocks, *(target for _, target in jumps)}:
        start = max(start for start in blocks if start <= address)
        highest[start] = max(highest[start], runs[address])
    assert len(blocks) > 40 and blocks == highest

    branches = exported_counts(program, "fdata")
    inexpressible = [range(start, end) for start, end, name in functions_of(program)
                     if name in ("computed_jump", "reads_own_address", "calls_at_its_start")]
    jumps = {pair: count for pair, count in jumps.items() if not any(pair[0] in span for span in inexpressible)}
    assert len(jumps) > 40 and jumps == {pair: branches[pair] for pair in jumps}


@pytest.mark.parametrize("cc, flags", [("gcc", "-pie"), (CLANG, "-fno-pie -no-pie")])
def test_edges_equal_those_of_bolts_instrumentation(cc, flags):
    program = build_layout(*flags.split(), cc=cc)
    reference = only("edge", bolt_counts(program, instrumented_profile(program)))
    record(program)
    export("fdata")
    edges = only("edge", bolt_counts(program, "out", "-stale-threshold=0"))
    assert len(reference) > 20 and overlap(edges, reference) > 0.99
    # BOLT does not instrument all of the start-up code.
    assert not [key for key in (edges - reference) + (reference - edges) if not re.search("^_init|tm_clones", key[0])]


def test_a_jump_table_ends_where_that_of_the_next_function_starts():
    """Read on from the first table, the second's offsets would lead to the middle of a block of `first`."""
    table = "lea 9f(%rip),%rcx; movslq (%rcx,%rdi,4),%rax; add %rcx,%rax; jmp *%rax"
    Path("tables.s").write_text(f"""
        .text; .globl main; .type main,@function; .type first,@function; .type second,@function
        main: xor %edi,%edi; call first; call second; xor %eax,%eax; ret; .size main,.-main
        first: and $1,%edi; {table}
        1: nopl (%rax); .rept 8; cltd; .endr; ret
        2: ret; .size first,.-first
        .section .rodata; 9: .long 1b-9b, 2b-9b; .rept 5; .long 2b-9b; .endr; .text
        second: and $1,%edi; {table}
        1: ret; .fill 40,1,0x90; .size second,.-second
        .section .rodata; 9: .long 1b-9b, 1b-9b
        .section .note.GNU-stack,"",@progbits\n""")
    program = build(Path("tables.s").resolve(), "-Wl,-q")
    record(program)
    export("fdata-nolbr")
    assert len(re.findall("^1 first/", Path("out").read_text(), re.M)) == 2


def test_a_block_of_the_address_map_has_its_own_count():
    """No branch shows that a block starts after a call that throws."""
    program = build_text("""
        volatile int effect;
        __attribute__((noinline)) void check(int i) { if (i) throw i; }
        int main(int count, char **) {
            try { check(count - 1); effect = 1; } catch (int) {}
        }""", "-O2", "-fbasic-block-address-map", name="prog.cc", cc=CLANG)

    def hot_blocks(*arguments):
        record(program, *arguments)
        export("propeller")
        return set(re.search(r"^f main\nc (.*)", Path("out").read_text(), re.M)[1].split())

    assert "1" in hot_blocks() and "1" not in hot_blocks("throw")


def test_an_unknown_address_map_is_passed_over():
    program = build("blocks/threads.c", "-O2", "-fbasic-block-address-map", cc=CLANG)
    headers = run(LLVM / "llvm-readelf", "-SW", program).stdout
    with open(program, "r+b") as file:
        file.seek(int(re.search(r"\.llvm_bb_addr_map +\S+ +\w+ (\w+)", headers)[1], 16))
        file.write(b"\x63")
    assert "version 99" in record(program).stderr
    assert call_counts() >= Counter(RACE)


def test_a_function_that_runs_in_place_is_not_cold():
    program = build("blocks/shapes.c", SHAPES, "-O2")
    record("-U", "^switches$", program)
    assert "left out 2 functions that ran without block counts" in export("fdata")
    calls = call_counts()
    assert (calls["holds_data"], calls["switches"], calls["rarely"]) == (16, 16, 4)


def test_threads_and_processes_of_a_build_lose_no_count():
    build("blocks/threads.c", "-O2")
    Path("Makefile").write_text("all: a b c\na b c:\n\t./prog\n")
    assert record("--exe", "prog", "make", "-j3").stderr.count("counting the blocks") == 1
    assert call_counts() >= Counter({name: 3 * count for name, count in RACE.items()})
    assert call_counts()["on_odd"] == 3 * RACE["on_odd"]


@pytest.mark.parametrize("way", ["fork", "clone", "timer", "fiber"])
def test_counting_turns_atomic_however_a_second_thread_comes(way):
    library = build("blocks/strangers.c", "-O2", "-DLIBRARY", "-fPIC", "-shared", output="libhidden.so")
    program = build("blocks/strangers.c", "-O2", library)
    assert record("-U", ".@libhidden", program, way).stdout == "alone atomic "
    assert call_counts()["turn"] == 8_000_000


def test_more_processes_than_lanes_lose_no_count():
    program = build_text("""
        #include <unistd.h>
        __attribute__((noipa)) void turn(void) {}
        int main(void) { usleep(100000); for (int i = 0; i < 1000000; i++) turn(); }""", "-O2")
    count = 4 * len(os.sched_getaffinity(0)) + 4
    record("--exe", "prog", "sh", "-c", f"{program} & " * count + "wait")
    assert call_counts()["turn"] == count * 1_000_000


def test_instructions_after_a_call_count_only_if_it_returns():
    program = build_text("""
        #include <setjmp.h>
        jmp_buf back;
        volatile int effect;
        __attribute__((noipa)) void may_leave(int i) { if (i % 3) longjmp(back, 1); }
        __attribute__((noipa)) void work(int i) { may_leave(i); effect = 1; effect = 2; }
        int main(void) { for (volatile int i = 0; i < 30; i++) { if (!setjmp(back)) work(i); } }""", "-O2")
    record(program)
    assert_instructions_are_those_stepped(program, stepped(program)[0])


def test_a_stripped_program_is_counted_by_its_unwind_table():
    program = build("blocks/threads.c", "-O2", "-s")
    record(program)
    assert sorted(call_counts().values())[-3:] == [600_000, 900_000, 900_000]


def test_counts_can_be_read_meanwhile_and_the_program_outlives_the_recorder():
    program = build("blocks/threads.c", "-O2")
    with subprocess.Popen([TRACER, "record", "--mode=blocks", program, "wait"], text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as recorder:
        assert recorder.stdout.readline() == "waiting\n"
        wait_for(lambda: re.search(r"900000 +on_odd", tracer("report", status=None).stdout))
        os.kill(recorder.pid, signal.SIGKILL)
        assert recorder.communicate("\n")[0] == "done\n"
    assert call_counts()["on_even"] == RACE["on_even"]


def test_labels_can_be_reached_by_a_retpoline():
    program = build("blocks/shapes.c", SHAPES, "-Os", "-mindirect-branch=thunk", "-mfunction-return=thunk")
    assert record(program).stdout == run(program).stdout
    assert "interprets" not in unpatched()


@pytest.mark.parametrize("thunk", ["thunk", "thunk-inline"])
def test_a_retpoline_reaches_the_labels_of_a_program_at_a_fixed_address(thunk):
    program = build_text(r"""
        __attribute__((noipa)) int by_table(const char *code)
        {
            static void *labels[] = { &&add, &&triple, &&skip, &&end };
            int sum = 0;
            skip: goto *labels[*code++];
            add: sum++; goto *labels[*code++];
            triple: sum *= 3; goto *labels[*code++];
            end: return sum;
        }
        __attribute__((noipa)) int by_constant(int sum)
        {
            void *volatile labels[] = { &&once, &&twice, &&end };
            goto *labels[sum];
            twice: sum++;
            once: sum++;
            end: return sum;
        }
        int main(void) { return by_table("\0\1\2\0\1\3") != 12 || by_constant(0) + by_constant(1) + by_constant(2) != 6; }
        """, "-Os", "-fno-pie", "-no-pie", "-fcf-protection=none", f"-mindirect-branch={thunk}")
    record(program)


def test_a_label_that_another_function_hands_on_has_a_springboard():
    """As LuaJIT hands those of its interpreter to the unwinder."""
    program = build_text(r"""
        #include <stdlib.h>
        void helper(void) {}
        __attribute__((visibility("hidden"))) void label(void);
        asm(".type interpreter,@function; interpreter: jmp *%rdi; .fill 8,1,0x90;"
            "label: push %rax; xor %eax,%eax; xor %edi,%edi; call helper; pop %rax; ret;"
            ".size interpreter,.-interpreter");
        int main(void) { atexit(label); }""")
    record(program)
    assert not unpatched() and call_counts()["helper"] == 1


def test_signals_may_come_at_any_instruction():
    program = build("blocks/shapes.c", SHAPES, "-O2")
    assert record(program, "repeat").stdout == run(program).stdout
    calls = call_counts()
    assert calls["on_alarm"] == 10_000 and calls["add_one"] == 216 * calls["run_shapes"]


def test_fault_handlers_see_the_original_code():
    program = build("blocks/faults.cc", "-O2", "-fnon-call-exceptions")
    expected = run(program).stdout
    assert expected.count("caught: 7") == 2 and "probed: -1" in expected
    assert record(program).stdout == expected
    assert not unpatched()


LIBRARY = """
    __attribute__((noinline)) int hot(volatile int x) { return x; }
    __attribute__((noinline)) int replaced(void) { return hot(0); }
    __attribute__((noinline)) int tail(int x) { return hot(x); }
    int work(void) { int sum = replaced(); for (int i = 0; i < 1000; i++) sum += hot(0); return sum + tail(0); }"""
USES_LIBRARY = """
    int work(void), hot(int), puts(const char *);
    __attribute__((noinline)) int replaced(void) { return puts("mine") < 0; }
    int main(void) { for (int i = 0; i < 7; i++) puts(""); return work() + hot(0); }"""


def call_edges():
    edges = re.findall(r'"(\w+)" -> "(\w+)" \[xlabel = "(\d+)"', tracer("dump", "--graphviz").stdout)
    return {(caller, callee): int(count) for caller, callee, count in edges
            if callee in ("hot", "replaced", "tail", "work", "puts")}


@pytest.mark.parametrize("cc, flags", [("gcc", ""), ("gcc", "-fno-plt"), ("gcc", "-fcf-protection -Wl,-z,ibtplt"),
                                       (CLANG, "-fsemantic-interposition -fuse-ld=lld")])
def test_calls_between_modules_have_their_callers(cc, flags):
    build_text(LIBRARY, "-O2", "-fPIC", "-shared", *flags.split(), name="lib.c", output="libhot.so", cc=cc)
    program = build_text(USES_LIBRARY, "-O0", *flags.split(), "./libhot.so", cc=cc)
    record(program)
    assert call_edges() == {("main", "puts"): 7, ("replaced", "puts"): 1, ("main", "work"): 1, ("main", "hot"): 1,
                            ("work", "replaced"): 1, ("work", "hot"): 1000, ("work", "tail"): 1, ("tail", "hot"): 1}
    assert call_counts() >= Counter(puts=8) and call_counts()["hot"] == 1002
    assert "work hot 1000" in tracer("order", "--module", "libhot", "--format", "lld-callgraph").stdout
    record("--no-libcall", program)
    assert "puts" not in call_counts() and call_edges()["work", "hot"] == 1000


def test_calls_of_mcount_are_left_out():
    program = build("blocks/threads.c", "-O2", "-pg")
    record(program)
    export("fdata")
    assert call_counts()["on_odd"] == RACE["on_odd"] and "mcount" not in Path("out").read_text()


@pytest.mark.parametrize("options", [
    ["--hook=", "--record=--mode=blocks"],
    pytest.param(["--hook=-fno-pie -no-pie -fPIC", "--opt=O0", "--record=--mode=blocks"], marks=pytest.mark.stress),
    pytest.param(["--hook=", f"--cc={CLANG}", "--record=--mode=blocks"], marks=pytest.mark.stress),
])
def test_hazards(options):
    check_hazards(*options)


def test_the_c_and_cxx_libraries_can_be_counted():
    program = build_text("""
        #include <cstdio>
        #include <map>
        #include <pthread.h>
        #include <string>
        #include <unistd.h>
        struct Noisy { ~Noisy() { puts("unwound"); } };
        void *waits(void *) { Noisy noisy; for (;;) pause(); }
        int main() {
            pthread_t thread;
            pthread_create(&thread, nullptr, waits, nullptr);
            try { std::map<std::string, int>().at(std::to_string(1.5)); }
            catch (std::exception &error) { puts(error.what()); }
            usleep(50000);
            pthread_cancel(thread);
            pthread_join(thread, nullptr);
        }""", "-O2", name="prog.cc")
    result = record("-P", ".", "-P", ".@libc.so", "-P", ".@libstdc++", "-P", ".@libgcc_s", program)
    assert result.stdout == "map::at\nunwound\n" and result.stderr.count("counting the blocks") == 4
    assert call_counts()["__cxa_throw"] == 1


@pytest.mark.parametrize("option", ["-Fmain", "-D3", "-t1us"])
def test_filters_are_refused(option):
    assert "-P and -U" in refusal("record", "--mode=blocks", option, "true")


def test_another_architecture_is_refused():
    program = build_text("int main(void) { return 0; }", cc="arm-linux-gnueabihf-gcc")
    message = refusal("record", "--mode=blocks", "--emulator", "qemu-arm", program)
    assert "only on x86-64 and AArch64" in message and "--mode=profile" in message
