"""Own times against perf's of the untraced program, and what sampling and throttling cost."""

import csv
import re
import statistics
from collections import Counter

import real_builds
from harness import HERE, TRACER, WORDS, clang, compare, figure, sh
from lua import SCRIPTS, build_lua

DEFAULT_RATE = 2999
PERF_RUNS = 4
RECORDINGS = 3
TINY_CALLS = HERE.parent / "programs" / "times" / "tiny_calls.c"


def clang_command():
    return [clang(), "-O2", "-c", WORDS, "-o", "words.o"]


def perf_times(command, runs=PERF_RUNS, rate=10000):
    """Samples by function of the executable, over several untraced runs."""
    real_builds.install("linux-perf")
    samples = Counter()
    for _ in range(runs):
        sh("perf", "record", "-N", "-e", "task-clock:u", "-F", rate, "-o", "perf.data", *command)
        rows = sh("perf", "report", "-i", "perf.data", "--no-demangle", "-F", "sample,sym", "-q")
        samples.update({name: int(count) for count, name in re.findall(r"^ *(\d+) +\[\.\] (\S+)", rows, re.M)})
    return samples


def self_times(*options):
    rows = csv.reader(sh(TRACER, "report", "--demangle=no", "--format=csv", "-f", "self", *options).splitlines()[1:])
    return Counter({name: int(ns) for ns, name in rows})


def against_perf(title, command, goals, *modes):
    """Only the executable's own functions are ranked, since a library's depend on its debug files."""
    own = {line.split()[-1] for line in sh("nm", "--defined-only", command[0]).splitlines()}

    def top(times, count):
        return set([name for name, _ in times.most_common() if name in own][:count])

    truth = perf_times(command)
    [plain] = compare(command, runs=3)
    peers = [perf_times(command, 1, DEFAULT_RATE) for _ in range(RECORDINGS)]
    for count in goals:
        shared = [len(top(truth, count) & top(times, count)) for times in peers]
        figure(f"{title}: perf itself at tracer's rate, top {count}", statistics.median(shared), "names", detail=f"{shared}")
    for options in modes:
        work = " ".join([title, *options])
        reports = []
        for _ in range(RECORDINGS):
            sh(TRACER, "record", *options, "--", *command)
            reports.append(self_times())
        for count, goal in goals.items():
            shared = [len(top(truth, count) & top(times, count)) for times in reports]
            figure(f"{work}: names shared with perf's top {count}", statistics.median(shared), "names",
                   at_least=goal, detail=f"{shared}")
        total = statistics.median(sum(times.values()) for times in reports) / 1e9
        figure(f"{work}: self times against the untraced CPU time", total / plain.cpu, at_least=0.8, at_most=1.5,
               detail=f"{total:.2f} s against {plain.cpu:.2f} s")


def bench_clang():
    against_perf("clang words.cpp", clang_command(), {20: 17, 50: 40}, [], ["--mode=profile"],
                 ["--sample-rate=20000"])


def bench_lua():
    against_perf("Lua", [build_lua("lua"), SCRIPTS / "training.lua", 20000], {10: 8}, [], ["--mode=profile"])


def bench_sqlite():
    against_perf("SQLite", real_builds.sqlite(), {10: 8}, [], ["--mode=profile"])


def bench_tiny_calls():
    sh("gcc", "-O2", TINY_CALLS, "-o", "tiny_calls")
    heavy = 1e6 * statistics.median(float(sh("./tiny_calls").split()[-1]) for _ in range(5))
    for options in [], ["--sample-rate=0"], ["--mode=profile"]:
        sh(TRACER, "record", *options, "./tiny_calls")
        times = self_times()
        work = " ".join(["tiny_calls.c", *options])
        figure(f"{work}: heavy against untraced", times["heavy"] / heavy, at_least=0.8, at_most=1.2)
        figure(f"{work}: the rest against heavy", sum(times.values()) / times["heavy"] - 1, at_most=0.5)


def bench_throttle():
    command = clang_command()
    modes = ["--throttle"], ["--mode=profile"], []
    sh(TRACER, "record", "--", *command)
    plain, *traced = compare(command, *([TRACER, "record", *options, "--", *command] for options in modes))
    for options, cost in zip(modes, traced):
        figure(f"clang words.cpp {' '.join(options) or 'with every call'}: CPU time, with the recorder's",
               cost.cpu / plain.cpu, at_most=1.8 if options else None,
               detail=f"{cost.cpu:.2f} s against {plain.cpu:.2f} s; {cost.wall / plain.wall:.2f}x by the clock")


def bench_sampling():
    """On a program with no calls to speak of, where the timer is all the cost."""
    sh("gcc", "-O2", "-DTINY_CALLS=1", TINY_CALLS, "-o", "tiny_calls")
    times = {0: [], DEFAULT_RATE: []}
    for _ in range(15):
        for rate, runs in times.items():
            runs.append(float(sh(TRACER, "record", "--sample-rate", rate, "./tiny_calls").split()[-1]))
    without, sampled = map(statistics.median, times.values())
    figure("cost of sampling", 100 * (sampled / without - 1), "%", at_most=3,
           detail=f"{sampled:.1f} ms against {without:.1f} ms")
