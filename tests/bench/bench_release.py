"""Recording against the last release, which is built from its commit on first use."""

import os
import shutil
from pathlib import Path

from bench_patching import compile_command
from bench_record import ROUNDS
from harness import HERE, TRACER, WORDS, build_calls, clang, compare, counts, figure, remove_traces, sh, without_hooks

RELEASE = "9f78370"


def released_tracer():
    folder = Path.home() / ".cache/tracer" / f"release-{RELEASE}"
    if not (folder / "tracer").exists():
        folder.mkdir(parents=True, exist_ok=True)
        sh("git", "-C", HERE.parents[1], "archive", "-o", folder / "source.tar", RELEASE)
        for command in (["tar", "xf", "source.tar"], ["./configure"], ["make", f"-j{os.cpu_count()}"]):
            sh(*command, cwd=folder)
    return folder / "tracer"


def both(command):
    return [[tool, "record", "--no-libcall", "--no-event", "--", *command] for tool in (released_tracer(), TRACER)]


def unsampled(command):
    """As the release records, which takes no samples."""
    return [TRACER, "record", "--no-libcall", "--no-event", "--sample-rate=0", "--", *command]


def time_added(work, plain, command, runs):
    for traced in both(command):
        sh(*traced)
    untraced, old, new, bare = compare(plain, *both(command), unsampled(command), runs=runs, before=remove_traces)
    calls = sum(counts(TRACER).values())
    old_ns, new_ns = ((cost.wall - untraced.wall) / calls * 1e9 for cost in (old, new))
    figure(f"{work}: time added to a call, against the release", new_ns / old_ns, at_most=0.7,
           detail=f"{new_ns:.0f} ns against {old_ns:.0f}; {new.wall / untraced.wall:.2f}x untraced")
    figure("  with no samples", (bare.wall - untraced.wall) / (old.wall - untraced.wall))


def bench_stock_clang():
    command = compile_command("words.cpp", "words.o")
    time_added("clang words.cpp", command, command, runs=7)
    sh(TRACER, "record", "--no-event", "--", *command)
    rows = [line.split(",")[:2] for line in sh(TRACER, "report", "--format=csv", "-f", "call,estimated").splitlines()]
    calls, estimated = (sum(map(int, column)) for column in zip(*rows[1:]))
    figure("clang words.cpp, with library calls: exact exits", 100 - 100 * estimated / calls, "%", at_least=99.5)


def bench_clang_pg():
    command = [clang("clang-pg"), "-fsyntax-only", WORDS]
    time_added("clang-pg words.cpp", without_hooks(command), command, runs=21)


def bench_calls():
    build_calls("-pg")
    command = ["./calls", ROUNDS]
    old, new, bare = compare(*both(command), unsampled(command), runs=9, before=remove_traces)
    figure("calls.c: time against the release", new.wall / old.wall, at_most=1)
    figure("  with no samples", bare.wall / old.wall)


def bench_start():
    commands = both(compile_command("hello.c", "hello.o"))
    cold = compare(*commands, runs=7, before=lambda: shutil.rmtree(os.environ["XDG_CACHE_HOME"], ignore_errors=True))
    warm = compare(*commands, runs=41)
    for name, (old, new) in [("empty cache", cold), ("cache warm", warm)]:
        figure(f"clang hello.c, {name}: time against the release", new.wall / old.wall, at_most=1,
               detail=f"{new.wall:.3f} s against {old.wall:.3f} s")
