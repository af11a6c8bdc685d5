"""The addresses that readers show are uftrace's: of a function's hook, in the process that ran it."""

import re

import pytest
from ports import AARCH64, THUMB
from support import build_text, run, tracer

CALLS = """
    __attribute__((noinline)) int leaf(int x) { asm volatile("nop; nop; nop; nop; nop; nop"); return x + 1; }
    int main(int argc, char **argv) { return leaf(argc) - 2; }"""

# Each image prints where it has `leaf`, and the second is another program with the same names.
IMAGES = """
    #include <stdio.h>
    #include <sys/wait.h>
    #include <unistd.h>
    PADDING
    void leaf(void) { printf("%p\\n", (void *)leaf); fflush(stdout); }
    int main(int argc, char **argv) {
        if (!FORK()) { leaf(); _exit(0); }
        wait(0);
        if (argc > 1) execv(argv[1], argv + 1);
    }"""


@pytest.mark.parametrize("flags, options", [
    ("-pg", ""), ("-pg -mfentry", ""), ("-pg -mfentry -fcf-protection", ""), ("-finstrument-functions", ""),
    ("-pg -s", ""), ("-finstrument-functions -s", ""), ("-pg -mfentry -mnop-mcount -fno-pie", "-P main -P leaf"),
    ("-fpatchable-function-entry=5", "-P main -P leaf"), ("-O0", "-P main -P leaf"),
    ("-fcf-protection", "-P main -P leaf"),
])
def test_each_kind_of_hook_has_the_address_that_uftrace_gives_it(flags, options):
    words = ["record", "--no-event", *options.split(), build_text(CALLS, "-no-pie", *flags.split())]
    tracer(*words)
    run("uftrace", *words)
    for command in (["replay", "-f", "addr"], ["graph", "-f", "addr"]):
        ours, theirs = (re.sub(r"session: \w+", "", text)
                        for text in (tracer(*command).stdout, run("uftrace", *command).stdout))
        assert ours == theirs and "401" in ours


@pytest.mark.parametrize("port", [AARCH64, THUMB], ids=str)
def test_a_port_s_address_follows_the_call_of_the_hook(port):
    program = build_text(CALLS, "-pg", "-no-pie", cc=port.cc)
    port.record("--no-libcall", program)
    listing = run(port.cc.replace("gcc", "objdump"), "--disassemble=leaf", program).stdout
    after_hook = re.search(r"mcount.*\n +([0-9a-f]+):", listing)[1]
    assert f"{after_hook} |   leaf();" in tracer("replay", "-f", "addr").stdout


@pytest.mark.parametrize("recorder, fork", [("tracer", "fork"), ("tracer", "vfork"), ("uftrace", "fork")])
def test_each_process_image_has_its_own_addresses(recorder, fork):
    first, other = (build_text(IMAGES.replace("PADDING", padding), "-pg", "-mfentry", f"-DFORK={fork}",
                               name=f"{name}.c", output=name)
                    for name, padding in (("first", ""), ("other", 'asm(".text; .skip 4096");')))
    words = ["record", "--no-event", "--srcline", "-d", "trace", first, first, other]
    printed = (tracer(*words) if recorder == "tracer" else run("uftrace", *words)).stdout
    call = re.search(r":\t(.*)\tcall .*__fentry__", run("objdump", "--disassemble=leaf", first).stdout)[1]
    hooks = [f"{int(address, 16) + len(call.split()):x}" for address in printed.split()]
    assert len(set(hooks)) == 3

    def shown(pattern, *command):
        return re.findall(pattern, tracer(*command, "-d", "trace").stdout)

    assert shown(r"(\w+) \| +leaf\(", "replay", "-f", "addr") == hooks
    assert sorted(shown(r"entry\] leaf\((\w+)\)", "dump")) == sorted(hooks)
    assert shown(r"(\w+) :.* leaf", "graph", "-f", "addr") == hooks[::-1]
    assert shown(r"leaf \(0x(\w+)\)", "graph", "leaf") == hooks[::-1]
    assert shown(r"leaf \[.*?(\w+\.c):", "graph", "--srcline") == ["other.c", "first.c", "first.c"]


def test_a_function_with_no_symbol_keeps_one_name():
    """uftrace names it by an address that differs in each process."""
    program = build_text(IMAGES.replace("PADDING", ""), "-pg", "-s", "-DFORK=fork")
    run("uftrace", "record", "--no-event", "--no-libcall", program)
    assert tracer("replay", "-f", "none").stdout == run("uftrace", "replay", "-f", "none").stdout

    tracer("record", "--no-libcall", program, program)
    rows = re.findall(r"(\d+)  (<\w+>)", tracer("report", "-f", "call").stdout)
    assert [calls for calls, _ in rows] == ["2", "2"]
    for _, name in rows:
        tracer("record", "--no-libcall", "-A", f"{name}@arg1", program)
        assert re.search(rf"{name}\(-?\w+\)", tracer("replay").stdout)
    tracer("record", "--no-libcall", "--mode=profile", program)
    assert set(re.findall(r"<\w+>", tracer("report").stdout)) == {name for _, name in rows}


@pytest.mark.parametrize("command", [
    "graph add", "graph -f +addr,self add", "graph leaf", "report -C leaf", "report -C add -f self -s func", "report -C usleep",
    "report -C nap -t 1ms", "graph -C leaf -f +self", "replay -T leaf@backtrace -F top -f addr,module"])
def test_overloads_and_waits_read_as_in_uftrace(command):
    run("uftrace", "record", "--no-sched-preempt", build_text("""
        #include <unistd.h>
        void leaf() {}
        void nap() { usleep(3000); }
        void add(int) { leaf(); }
        void add(double) { leaf(); nap(); leaf(); }
        void top(int) { add(1); }
        void top(char) { add(1); }
        int main() { add(1); add(1.0); add(2); top(1); top('c'); nap(); usleep(2000); }""", "-pg", name="prog.cc"))
    assert tracer(*command.split()).stdout == run("uftrace", *command.split()).stdout != ""
