"""replay and report against uftrace's, and how they grow with the trace."""

import os
from pathlib import Path

from harness import HERE, TRACER, UFTRACE_RECORD, clang, compare, figure, sh

MIB = 1 << 20


def against_uftrace(*words: str, at_least: float) -> None:
    ours, theirs = compare([TRACER, *words], ["uftrace", *words, "--no-pager"], runs=3)
    work = f"{' '.join(words)} of clang-pg"
    figure(f"{work}, faster than uftrace", theirs.wall / ours.wall, at_least=at_least,
           detail=f"{ours.wall * 1000:.0f} ms against {theirs.wall * 1000:.0f} ms")
    figure(f"{work}, memory", ours.rss / MIB, "MiB", at_most=200)


def bench_reading_clang() -> None:
    command = [clang("clang-pg"), "-fsyntax-only", HERE / "words.cpp"]
    sh(*UFTRACE_RECORD, *command)
    sh(TRACER, "record", "--no-libcall", "--no-event", *command)
    against_uftrace("report", at_least=30)
    against_uftrace("replay", "-D", "3", at_least=50)
    against_uftrace("replay", "-r", "500ms~501ms", at_least=50)
    against_uftrace("replay", at_least=10)


def bench_reading_growth() -> None:
    sh(os.environ.get("CC", "gcc"), "-O2", "-pg", "-pthread", HERE / "calls.c", "-o", "calls")
    for directory, rounds in (("short", 250_000), ("long", 2_500_000)):
        sh(TRACER, "record", "--no-libcall", "--no-event", "-d", directory, Path("calls").resolve(), rounds)
    for words in (["report"], ["report", "-f", "p99"], ["replay"], ["replay", "--fold"],
                  ["replay", "-r", "10ms~11ms"]):
        short, long = compare(*([TRACER, *words, "-d", name] for name in ("short", "long")), runs=3)
        work = f"{' '.join(words)} at ten times the calls"
        figure(f"{work}, time", long.wall / short.wall, at_most=1.5 if "-r" in words else 11)
        figure(f"{work}, memory", long.rss / short.rss, at_most=1.2)
