"""Function orders on a real clang, against first-call order, lld and llvm-profdata."""

import itertools
import random
import re
import shlex
import statistics
from pathlib import Path

import order_scores as scores
from compiling import HELLO, LLVM, SMALL_UNSEEN, TRAINING, UNSEEN, compilation, compile_times, evict, mean_ratio, relink
from harness import HERE, MIB, TRACER, WORDS, clang, figure, run_once, sh

RIVALS = ["plain first-call order", "tracer's first", "lld's cdsort", "llvm-profdata order"]


def train(compiler, mode, data):
    script = "\n".join(shlex.join(map(str, compilation(compiler, job))) for job in TRAINING)
    sh(TRACER, "record", "-d", data, f"--mode={mode}", "--exe", compiler.name, "--", "sh", "-ec", script)


def by_symbols(name, file):
    return relink(name, f"--symbol-ordering-file={Path(file).resolve()}")


def by_tracer(algorithm):
    sh(TRACER, "order", "--algorithm", algorithm, "-o", f"{algorithm}.txt")
    return by_symbols(algorithm, f"{algorithm}.txt")


def by_call_graph(algorithm):
    sh(TRACER, "order", "--format=lld-callgraph", "-o", "graph.txt")
    return relink(f"lld-{algorithm}", f"--call-graph-ordering-file={Path('graph.txt').resolve()}",
                  f"--call-graph-profile-sort={algorithm}")


def by_profdata():
    sh(TRACER, "order", "--format=temporal", "-o", "traces.txt")
    sh(LLVM / "bin/llvm-profdata", "order", "traces.txt", "-o", "profdata.txt")
    return by_symbols("profdata", "profdata.txt")


def by_plain_first_calls():
    """One process after another, the shortest first: the best that a one-off tracer does."""
    sequences = sorted(scores.read_sequences(Path("traces.txt").read_text()), key=len)
    Path("plain.txt").write_text("\n".join(dict.fromkeys(itertools.chain(*sequences))) + "\n")
    return by_symbols("plain", "plain.txt")


def peak_rss(compiler, job):
    run_once(compilation(compiler, job))
    return statistics.median(run_once(compilation(compiler, job)).rss for _ in range(3))


def executed_pages(compiler, jobs):
    counts = []
    for job in jobs:
        run_once(compilation(compiler, job), {"LD_PRELOAD": "./touched.so", "TOUCHED_PAGES": "count"})
        counts.append(int.from_bytes(Path("count").read_bytes(), "little"))
    return statistics.mean(counts)


def mean_process_pages(row, *options):
    return int(re.search(rf"{row} +(\d+)", sh(TRACER, "order", "--score", "auto.txt", *options))[1])


def memory_figures(builds):
    packing = "-z,pack-relative-relocs"
    builds = {**builds, "packed": relink("packed", packing),
              "both": relink("both", packing, f"--symbol-ordering-file={Path('auto.txt').resolve()}")}
    for binary in builds.values():
        evict(binary)
    for title, job, names, goal in [
            ("hello.c by the order alone", HELLO, ("unordered", "auto"), 50),
            ("hello.c by all the flags that order prints", HELLO, ("unordered", "both"), 50),
            ("hello.c by the order, if both have packed relocations", HELLO, ("packed", "both"), None),
            ("a small unseen C file by the order alone", SMALL_UNSEEN, ("unordered", "auto"), 35)]:
        before, after = (peak_rss(builds[name], job) for name in names)
        figure(f"peak RSS saved on {title}", 100 * (1 - after / before), "%", at_least=goal,
               detail=f"{before / MIB:.1f} to {after / MIB:.1f} MiB")


def time_figures(seconds):
    """The goal is that no rival is measurably faster, in rounds enough to have shown 3%."""
    for name in ["unordered", *RIVALS]:
        ratio, low, high = mean_ratio(seconds["auto"], seconds[name])
        figure(f"compile time on unseen sources, against {name}", 100 * ratio, "%",
               at_most=round(100 * min(ratio / low, 1.03), 1),
               detail=f"{100 * low:.1f} to {100 * high:.1f} in {len(seconds[name])} rounds")


def bench_clang():
    train(clang(), "profile", "tracer.data")
    profdata = by_profdata()
    builds = {"unordered": relink("unordered"), "auto": by_tracer("auto"),
              **dict(zip(RIVALS, [by_plain_first_calls(), by_tracer("first"), by_call_graph("cdsort"), profdata]))}
    memory_figures(builds)

    sh("gcc", "-O2", "-shared", "-fPIC", HERE / "touched_pages.c", "-o", "touched.so")
    pages = {name: executed_pages(binary, UNSEEN) for name, binary in builds.items()}
    for name in ["unordered", *RIVALS]:
        figure(f"text pages executed on unseen sources, against {name}", 100 * pages["auto"] / pages[name],
               "%", at_most=99.99, detail=f"{pages['auto']:.0f} against {pages[name]:.0f}")

    predicted = mean_process_pages("with this order")
    train(builds["auto"], "first", "relinked.data")
    traced = mean_process_pages("today", "-d", "relinked.data")
    executed = executed_pages(builds["auto"], TRAINING)
    for title, actual in [("that hold a function which ran", traced), ("executed", executed)]:
        figure(f"predicted pages, off those of the relinked clang {title}",
               100 * abs(predicted / actual - 1), "%", at_most=5, detail=f"{predicted} against {actual:.0f}")

    time_figures(compile_times(builds, rounds=30))


def bench_counterparts():
    train(clang(), "profile", "tracer.data")
    theirs = {"c3": by_call_graph("hfsort"), "cdsort": by_call_graph("cdsort"), "bp": by_profdata()}
    calls = scores.read_calls(Path("graph.txt").read_text())
    sequences = scores.read_sequences(Path("traces.txt").read_text())
    for algorithm, rival in theirs.items():
        layouts = [scores.functions(binary) for binary in (by_tracer(algorithm), rival)]
        if algorithm == "bp":
            ours, llvm = (scores.fault_area(layout, sequences) for layout in layouts)
            figure("bp: area under the page-fault curve, against LLVM's", 100 * ours / llvm, "%", at_most=103)
        else:
            ours, llvm = (scores.closeness(layout, calls) for layout in layouts)
            figure(f"{algorithm}: closeness of calls, against LLVM's", 100 * ours / llvm, "%", at_least=97)


def bench_relink():
    sh(TRACER, "record", "--", *compilation(clang("clang-pg"), ["-O2", WORDS]))
    sh(TRACER, "order", "--binary", clang(), "-o", "order.txt")
    addresses = {}
    for words in map(str.split, sh("nm", "-n", by_symbols("ordered", "order.txt")).splitlines()):
        if len(words) == 3:
            addresses.setdefault(words[2], []).append(int(words[0], 16))
    # Statics that share a name, or an object's one section of initialisers, move together.
    listed = [addresses[name][0] for name in Path("order.txt").read_text().split()
              if len(addresses[name]) == 1 and not name.startswith(("_GLOBAL__", "__cxx_global"))]
    rising = sum(a <= b for a, b in zip(listed, listed[1:]))
    figure("bin/clang relinked from a trace of clang-pg: in order under nm -n",
           100 * rising / (len(listed) - 1), "%", at_least=100, detail=f"{len(listed)} functions")


def branching_program(count):
    """Assembly for a tree of calls, each made if rand() says so, with shared leaves and hot loops."""
    chance = random.Random(count)
    first_leaf = (count + 3) // 4
    lines = ['.section .note.GNU-stack,"",@progbits', ".text", ".globl f0"]
    for index in range(count):
        lines += [".p2align 4", f".type f{index},@function", f"f{index}: .cfi_startproc", "push %rbx",
                  f".fill {8 + int(chance.lognormvariate(4.5, 1))}, 1, 0x90"]
        for child in range(4 * index + 1, min(4 * index + 5, count)):
            lines += [f"cmpb $235, choices+{child}(%rip)", "ja 1f", f"call f{child}", "1:"]
        for _ in range(8 if index < first_leaf else 0):
            leaf = first_leaf + int((count - first_leaf) * chance.random() ** 6)
            lines += [f"mov ${chance.choice([1, 1, 1, 5])}, %ebx", f"1: call f{leaf}", "dec %ebx", "jnz 1b"]
        lines += ["pop %rbx", "ret", ".cfi_endproc", f".size f{index}, .-f{index}"]
    return "\n".join(lines) + "\n"


def bench_scale():
    Path("main.c").write_text("""#include <stdlib.h>
        unsigned char choices[50000];
        void f0(void);
        int main(int argc, char **argv)
        {
            srand(atoi(argv[1]));
            for (int i = 0; i < 50000; i++)
                choices[i] = rand();
            f0();
        }""")
    costs = {}
    for count in (12500, 50000):
        Path("tree.s").write_text(branching_program(count))
        sh("gcc", "main.c", "tree.s", "-o", "tree")
        sh(TRACER, "record", "--mode=profile", "--exe", "tree", "--", "sh", "-c",
           "for i in $(seq 110); do ./tree $i; done")
        for algorithm in ("auto", "first", "c3", "cdsort", "bp"):
            costs[count, algorithm] = run_once([TRACER, "order", "--algorithm", algorithm, "-o", "order.txt"])
    ordered = len(Path("order.txt").read_text().split())
    for (count, algorithm), cost in costs.items():
        if count == 50000:
            figure(f"{algorithm}: ordering {ordered:,} functions from 110 processes", cost.wall, "s", at_most=10,
                   detail=f"{cost.cpu / costs[12500, algorithm].cpu:.1f}x the CPU time of a quarter as many")
    figure("the most memory that any of them took", max(cost.rss for cost in costs.values()) / MIB, "MiB",
           at_most=1024)
