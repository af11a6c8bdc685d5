"""The readers against uftrace's on the clang traces, and how they grow with a trace."""

import os
import pty
import re
import subprocess
import time
from pathlib import Path

from harness import (MIB, RECORD, TRACER, UFTRACE_RECORD, WORDS, Cost, build_calls, clang, compare, count_calls,
                     disk_bytes, figure, run_once, sh)

GOALS = {"report": 30, "graph": 30, "replay -D 3": 50, "replay -r": 50}


def speedup(work: str, ours: Cost, theirs: Cost, goal: float) -> None:
    figure(f"{work}, faster than uftrace", theirs.wall / ours.wall, at_least=goal,
           detail=f"{ours.wall * 1000:.0f} ms against {theirs.wall:.2f} s; "
                  f"{theirs.cpu / ours.cpu:.0f}x in CPU time")


def words_of(tool: str, command: str) -> list[str]:
    """A range is a millisecond from the middle of main() in the tool's own trace."""
    words = [tool, *command.split(), "--no-pager"]
    if "-r" not in words:
        return words
    outermost = sh(tool, "replay", "-D", 1, "-f", "duration")
    [(length, unit)] = re.findall(r"([\d.]+) +(m?s) \| main\(\);", outermost)
    middle = round(float(length) * (1 if unit == "ms" else 1000) / 2)
    words.insert(words.index("-r") + 1, f"{middle / 1000:.3f}s~{(middle + 1) / 1000:.3f}s")
    assert sh(*words).count("\n") > 1, "the range holds no calls"
    return words


def against_uftrace(trace: str, goals: dict[str, float]) -> dict[str, Cost]:
    """Gives uftrace's costs. Its commands take seconds, so each runs once."""
    theirs = {}
    for command, goal in goals.items():
        [ours] = compare(words_of(TRACER, command), runs=3)
        theirs[command] = run_once(words_of("uftrace", command))
        speedup(f"{trace}: {command}", ours, theirs[command], goal)
        figure(f"{trace}: {command}, memory", ours.rss / MIB, "MiB", at_most=200)
    return theirs


def seconds_to_first_screen(tool: str) -> float:
    """Until the TUI has drawn the graph's heading on a terminal."""
    ours, theirs = pty.openpty()
    start = time.perf_counter()
    with subprocess.Popen([tool, "tui"], stdin=theirs, stdout=theirs,
                          env={**os.environ, "TERM": "xterm"}) as tui:
        os.close(theirs)
        screen = b""
        while b"TOTAL TIME" not in screen:
            screen += os.read(ours, 65536)
        seconds = time.perf_counter() - start
        tui.kill()
    os.close(ours)
    return seconds


def bench_clang_pg() -> None:
    for record in (UFTRACE_RECORD, RECORD):
        sh(*record, clang("clang-pg"), "-fsyntax-only", WORDS)
    theirs = against_uftrace("clang-pg", {**GOALS, "replay": 10, "dump --chrome": 5})
    [converted] = compare([TRACER, "report", "-d", "uftrace.data"], runs=3)
    speedup("clang-pg: report of uftrace's own trace", converted, theirs["report"], 1)
    seconds = seconds_to_first_screen(TRACER)
    figure("clang-pg: opening tui, faster than uftrace", seconds_to_first_screen("uftrace") / seconds,
           at_least=5, detail=f"{seconds * 1000:.0f} ms")
    sh(TRACER, "dump", "--format", "perfetto", "-o", "trace.pb")
    figure("clang-pg: dump --format perfetto", Path("trace.pb").stat().st_size / count_calls(),
           "B/call", at_most=30)


def bench_stock_clang() -> None:
    for record in (UFTRACE_RECORD, RECORD):
        sh(*record, "-P", ".", clang(), "-O2", "-c", WORDS)
    against_uftrace("stock clang -O2", GOALS)


def record_calls(**arguments_by_directory: list[int]) -> None:
    build_calls("-pg")
    for directory, arguments in arguments_by_directory.items():
        sh(*RECORD, "-d", directory, "./calls", *arguments)


def read_each(command: str, *directories: str, runs: int = 7) -> list[Cost]:
    return compare(*([TRACER, *command.split(), "-d", name] for name in directories), runs=runs)


def bench_growth() -> None:
    record_calls(short=[250_000], long=[2_500_000])
    figure("trace of calls.c, 20M calls", disk_bytes("long") / 20e6, "B/call", at_most=2)
    for command in ("report", "report -f p99", "graph", "replay", "replay --fold", "replay -D 2",
                    "dump --chrome", "dump --flame-graph", "order", "info"):
        short, long = read_each(command, "short", "long")
        work = f"{command} at ten times the calls"
        figure(f"{work}, time", long.wall / short.wall, at_most=11)
        figure(f"{work}, memory", long.rss / short.rss, at_most=1.2)
    # A range this narrow times the search for it. The calls in a whole millisecond vary between runs.
    short, long = read_each("replay -r 20ms~20.01ms", "short", "long", runs=41)
    figure("replay -r at ten times the calls, time", long.wall / short.wall, at_most=1.1)
    figure("replay -r at ten times the calls, memory", long.rss / short.rss, at_most=1.2)


def bench_threads() -> None:
    record_calls(one=[256 * 5000], many=[5000, 256])
    for command in ("report", "replay"):
        one, many = read_each(command, "one", "many")
        figure(f"{command} of the same calls over 256 threads, time", many.wall / one.wall)
        figure(f"{command} of 256 threads, memory", many.rss / MIB, "MiB", at_most=200)
