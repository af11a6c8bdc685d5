"""Readers on the largest traces, and how those that bench_reading.py leaves out grow with a trace."""

import os

from harness import HERE, TRACER, UFTRACE_RECORD, clang, compare, disk_bytes, figure, sh

MIB = 1 << 20
RECORD = [TRACER, "record", "--no-libcall", "--no-event"]


def build_calls() -> None:
    sh(os.environ.get("CC", "gcc"), "-O2", "-pg", "-pthread", HERE / "calls.c", "-o", "calls")


def against_uftrace(work: str, goals: dict[str, float]) -> None:
    for command, goal in goals.items():
        [ours] = compare([TRACER, *command.split()])
        # Once is enough for a command that takes most of a minute.
        [theirs] = compare(["uftrace", *command.split(), "--no-pager"], runs=1)
        figure(f"{command} of {work}, faster than uftrace", theirs.wall / ours.wall, at_least=goal,
               detail=f"{ours.wall:.3f} s and {ours.rss >> 20} MiB against {theirs.wall:.1f} s")


def bench_calls() -> None:
    build_calls()
    for record in (UFTRACE_RECORD, RECORD):
        sh(*record, "./calls", 5_000_000)
    figure("trace of calls.c, 40M calls", disk_bytes("tracer.data") / 40e6, "B/call", at_most=2)
    against_uftrace("calls.c", {"report": 30, "graph": 30, "replay -D 3": 50})


def bench_stock_clang() -> None:
    for record in (UFTRACE_RECORD, RECORD):
        sh(*record, "-P", ".", clang(), "-O2", "-c", HERE / "words.cpp")
    against_uftrace("stock clang -O2", {"report": 30, "graph": 30})


def bench_uftrace_data() -> None:
    sh(*UFTRACE_RECORD, clang("clang-pg"), "-fsyntax-only", HERE / "words.cpp")
    against_uftrace("clang-pg in uftrace's format", {"report -d uftrace.data": 1})


def bench_growth() -> None:
    build_calls()
    sh(*RECORD, "-d", "short", "./calls", 250_000)
    sh(*RECORD, "-d", "long", "./calls", 2_500_000)
    for command in ("graph", "dump --chrome", "dump --flame-graph", "order", "info", "replay -D 2"):
        short, long = compare(*([TRACER, *command.split(), "-d", name] for name in ("short", "long")), runs=3)
        figure(f"{command} at ten times the calls, time", long.wall / short.wall, at_most=11)
        figure(f"{command} at ten times the calls, memory", long.rss / short.rss, at_most=1.2)


def bench_threads() -> None:
    build_calls()
    sh(*RECORD, "-d", "one", "./calls", 256 * 5000)
    sh(*RECORD, "-d", "many", "./calls", 5000, 256)
    for command in ("report", "replay"):
        one, many = compare(*([TRACER, command, "-d", name] for name in ("one", "many")), runs=3)
        figure(f"{command} of the same calls over 256 threads, time", many.wall / one.wall)
        figure(f"{command} of 256 threads, memory", many.rss / MIB, "MiB", at_most=200)
