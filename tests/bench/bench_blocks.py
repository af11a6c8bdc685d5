"""record --mode=blocks: the way from a binary to its fdata, and how true the counts are."""

import shlex

from compiling import HELLO, compilation, relink
from harness import TRACER, WORDS, clang, compare, figure, run_once, sh
from lua import SCRIPTS, build_lua
from optimisers import bolt_counts, instrumented_profile, only, overlap


def bench_clang_to_fdata():
    clang()
    compiler = relink("clang", "-q")
    jobs = HELLO, ["-O2", WORDS]
    script = "\n".join(shlex.join(map(str, compilation(compiler, job))) for job in jobs)
    recording = run_once([TRACER, "record", "--mode=blocks", "--exe", compiler.name, "--", "sh", "-ec", script])
    export = run_once([TRACER, "export", "--format=fdata", "-o", "clang.fdata"])
    figure("clang to fdata for hello.c and words.cpp, empty cache: time", recording.wall + export.wall, "s",
           at_most=30, detail=f"record {recording.wall:.1f} s, export {export.wall:.1f} s")
    figure("clang to fdata for hello.c and words.cpp: largest process", max(recording.rss, export.rss) / 2**30,
           "GiB", at_most=2)


def bench_lua():
    command = [build_lua("lua", "-Wl,-q"), SCRIPTS / "training.lua", 2000]
    reference = only("edge", bolt_counts(command[0], instrumented_profile(*command)))
    plain, instrumented, counted = compare(command, ["./instrumented", *command[1:]],
                                           [TRACER, "record", "--mode=blocks", *command], runs=11)
    sh(TRACER, "export", "--format=fdata", "-o", "lua.fdata")
    edges = only("edge", bolt_counts(command[0], "lua.fdata"))
    # BOLT passes over the functions that it cannot rewrite, such as Lua's main loop.
    functions = {key[0] for key in reference}
    common = {key: count for key, count in edges.items() if key[0] in functions}
    figure("Lua: overlap of edge counts with llvm-bolt -instrument", 100 * overlap(common, reference), "%",
           at_least=95, detail=f"in the functions that it instruments; {overlap(edges, reference):.0%} over all")
    figure("Lua: slowdown under --mode=blocks, planning included", counted.cpu / plain.cpu,
           detail=f"llvm-bolt -instrument: {instrumented.cpu / plain.cpu:.1f}x, without its rewriting")
    figure("Lua: that against llvm-bolt -instrument", counted.cpu / instrumented.cpu, at_most=1)
