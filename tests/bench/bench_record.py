"""What recording costs: whole commands, with everything on disk."""

from pathlib import Path

from harness import (HERE, MIB, RECORD, TRACER, UFTRACE_RECORD, WORDS, build_calls, clang, compare, counts, disk_bytes,
                     figure, remove_traces, run_once, sh, without_hooks)
from lua import SCRIPTS, build_lua

ROUNDS = 5_000_000
CALLS = 8 * ROUNDS


def per_call(seconds):
    return f"{seconds / CALLS * 1e9:.1f} ns a call"


def bench_calls():
    build_calls("-pg")
    sh("gcc", "-O2", HERE / "floor.c", "-o", "floor")
    sh("clang-19", "-O2", "-fxray-instrument", "-fxray-instruction-threshold=1", "-c", HERE / "calls.c")
    sh("clang++-19", "-O2", "-fxray-instrument", "calls.o", HERE / "xray_recorder.cpp", "-o", "calls-xray")
    floor, uftrace, xray, untimed, ours = compare(
        ["./floor", CALLS], [*UFTRACE_RECORD, "./calls", ROUNDS], ["./calls-xray", ROUNDS],
        [*RECORD, "--clock=none", "./calls", ROUNDS], [*RECORD, "./calls", ROUNDS], runs=3, before=remove_traces)
    assert sum(counts(TRACER).values()) == CALLS + 2
    figure("calls.c, 40M calls: faster than uftrace", uftrace.wall / ours.wall, at_least=5,
           detail=f"{per_call(ours.wall)}; uftrace {per_call(uftrace.wall)}")
    figure("calls.c: faster than XRay's flight recorder", xray.wall / ours.wall, at_least=5,
           detail=per_call(xray.wall))
    figure("calls.c: against two rdtsc", ours.wall / floor.wall, at_most=1.2, detail=per_call(floor.wall))
    figure("calls.c, --clock=none: against two rdtsc", untimed.wall / floor.wall, at_most=0.6,
           detail=per_call(untimed.wall))


def bench_threads():
    build_calls("-pg")
    one, *several = compare(*([*RECORD, "./calls", ROUNDS // threads, threads] for threads in (1, 2, 64)),
                            runs=3, before=remove_traces)
    for threads, cost in zip((2, 64), several):
        figure(f"calls.c, {threads} threads: CPU time per call against one thread's", cost.cpu / one.cpu,
               at_most=1.3, detail=f"{per_call(cost.cpu)}; one thread {per_call(one.cpu)}")


def bench_live_threads():
    sh("gcc", "-O2", "-pthread", HERE.parent / "programs/live_threads.c", "-o", "threads")
    command = ["./threads", 10_000]
    plain, ours = compare(command, [TRACER, "record", *command], before=remove_traces)
    assert counts(TRACER)["leaf"] == 10_000
    figure("10,000 live threads: against untraced", ours.wall / plain.wall, at_most=4,
           detail=f"untraced {plain.wall:.2f} s")


def bench_excluded():
    build_calls("-pg")
    build_calls(output="plain")
    hidden = "^(top|mid_|leaf_)"
    options = [["-H", hidden], ["-U", hidden], ["-Z", "1000"]]
    plain, *costs = compare(["./plain", 5 * ROUNDS], *([*RECORD, *o, "./calls", 5 * ROUNDS] for o in options),
                            before=remove_traces)
    for option, cost in zip(options, costs):
        figure(f"a function excluded with {option[0]}: over no instrumentation",
               (cost.wall - plain.wall) / (5 * CALLS) * 1e9, "ns", at_most=1)


def compare_values(work, command, *options, runs=7, at_least=None):
    uftrace, ours = compare([*UFTRACE_RECORD, "-a", *command], [*RECORD, "-a", *options, *command],
                            runs=runs, before=remove_traces)
    calls, size = sum(counts(TRACER).values()), disk_bytes("tracer.data")
    sh(*UFTRACE_RECORD, "-a", *command)
    figure(f"{work}: faster than uftrace", uftrace.wall / ours.wall, at_least=at_least,
           detail=f"{ours.wall / calls * 1e9:.0f} ns a call; uftrace {uftrace.wall / calls * 1e9:.0f}, "
                  f"with a trace {disk_bytes('uftrace.data') / size:.0f}x the size")


def bench_values():
    sh("gcc", "-O2", "-g", "-pg", "-pthread", HERE / "values.c", "-o", "values")
    for kind in ("numbers", "random numbers", "strings", "strings in a thread", "strings in a thread with no signals"):
        compare_values(f"values.c, {kind}", ["./values", kind, 2_000_000], runs=5, at_least=2)


def bench_lua_values():
    command = [build_lua("lua", "-g", "-pg", cc="gcc"), SCRIPTS / "training.lua", 1000]
    compare_values("Lua, with -a --max-fields=0", command, "--max-fields=0", runs=3, at_least=2)
    compare_values("Lua, with -a and so with fields, which uftrace lacks", command, runs=3)


def bench_start():
    Path("empty.c").write_text("int main(void) { return 0; }\n")
    sh("gcc", "-O2", "-pg", "empty.c", "-o", "empty")
    plain, ours = compare(["./empty"], [TRACER, "record", "./empty"], runs=41, before=remove_traces)
    figure("record of an empty program: over running it", (ours.wall - plain.wall) * 1e3, "ms", at_most=10)


def bench_memory():
    build_calls("-pg")
    short, long = (run_once([*RECORD, "./calls", rounds]) for rounds in (ROUNDS, 10 * ROUNDS))
    figure("recorder's memory, 40M calls", short.rss / MIB, "MiB", at_most=200)
    figure("recorder's memory at ten times the calls", long.rss / short.rss, at_most=1.2)


def bench_clang():
    command = [clang("clang-pg"), "-fsyntax-only", WORDS]
    plain, uftrace, ours = compare(without_hooks(command), [*UFTRACE_RECORD, *command],
                                   [*RECORD, *command], runs=7, before=remove_traces)
    figure("clang-pg -fsyntax-only words.cpp: against untraced", ours.wall / plain.wall, at_most=1.3,
           detail=f"uftrace {uftrace.wall / plain.wall:.2f}x; untraced {plain.wall:.2f} s")
    own = counts(TRACER)
    total = sum(own.values())
    figure("its trace, names included", disk_bytes("tracer.data") / total, "B/call", at_most=2,
           detail=f"{total} calls")
    theirs = []
    for _ in range(2):
        sh(*UFTRACE_RECORD, *command)
        theirs.append(counts("uftrace"))

    def differing(a, b):
        return sorted(name for name in a.keys() | b.keys() if a[name] != b[name])

    figure("functions whose call count differs from uftrace's", len(differing(own, theirs[0])), "",
           detail=f"of {len(own)}; between two runs of uftrace: {len(differing(*theirs))}")
    for name in differing(own, theirs[0])[:10]:
        print(f"    {own[name]} against {theirs[0][name]} and {theirs[1][name]}: {name[:100]}")
