"""What a static link, or musl, changes in the cost of recording."""

from pathlib import Path

from harness import HERE, TRACER, compare, figure, sh

LINKS = {"static": ["gcc", "-static"], "static musl": ["musl-gcc", "-static"]}
CALLS = """
__attribute__((noipa)) int leaf(int n) { return n * 3 + 1; }
int main(void) { for (int i = 0; i < 20000000; i++) leaf(i); }"""


def costs(text, options, command):
    """Of recording the dynamic link, and then each of LINKS."""
    Path("prog.c").write_text(text)
    commands = []
    for index, compiler in enumerate([["gcc"], *LINKS.values()]):
        sh(*compiler, "-O2", "prog.c", "-o", f"prog{index}")
        commands.append([TRACER, "record", "--no-event", "--exe", f"prog{index}", *options, *command, f"./prog{index}"])
    return compare(*commands, runs=3)


def bench_calls():
    dynamic, *others = costs(CALLS, ["--mode=profile"], [])
    for name, cost in zip(LINKS, others):
        figure(f"20 million calls, {name}: time against a dynamic link", cost.wall / dynamic.wall,
               detail=f"{cost.wall:.2f} s against {dynamic.wall:.2f} s")


def bench_off():
    Path("prog.c").write_text(CALLS.replace("20000000", "200000000"))
    sh("gcc", "-static", "-O2", "prog.c", "-o", "prog")
    sh("gcc", "-O2", "prog.c", "-o", "dynamic")
    sh("gcc", HERE.parent / "programs/attach/sandbox.c", "-o", "sandbox")
    by_signal = [TRACER, "record", "--trace=off", "--signal", "USR1@trace_on"]
    commands = {
        "static, with tracing off": [*by_signal, "./prog"],
        "awaiting a trace_on function": [TRACER, "record", "--trace=off", "-T", "absent@trace_on", "./dynamic"],
        "off, with no ptrace": ["./sandbox", "deny-ptrace", *by_signal, "./dynamic"],
        "after finish, with no ptrace": ["./sandbox", "deny-ptrace", TRACER, "record", "-T", "main@finish", "./dynamic"],
    }
    plain, *others = compare(["./prog"], *commands.values(), runs=2)
    for name, off in zip(commands, others):
        figure(f"{name}: cost of a call", (off.wall - plain.wall) * 5, "ns",
               detail=f"{off.wall:.2f} s against {plain.wall:.2f} s")


def bench_children():
    dynamic, *others = costs("int main(void) {}", [], ["sh", "-c", "for n in $(seq 200); do $0; done"])
    for name, cost in zip(LINKS, others):
        figure(f"200 empty children of a script, {name}: time against a dynamic link", cost.wall / dynamic.wall,
               detail=f"{cost.wall * 5:.1f} ms each against {dynamic.wall * 5:.1f} ms")
