"""graph, dump and tui against uftrace's, and the size and loading time of view's page."""

import os
import pty
import statistics
import subprocess
import sys
import time
from pathlib import Path

from harness import HERE, TRACER, UFTRACE_RECORD, clang, compare, figure, run_once, sh

WORDS = HERE / "words.cpp"


def seconds_to_first_screen(*command):
    """Until the TUI has drawn the graph's heading on a terminal."""
    ours, theirs = pty.openpty()
    start = time.perf_counter()
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, env={**os.environ, "TERM": "xterm"}) as tui:
        os.close(theirs)
        screen = b""
        while b"TOTAL TIME" not in screen:
            screen += os.read(ours, 65536)
        seconds = time.perf_counter() - start
        tui.kill()
    os.close(ours)
    return seconds


def count_calls():
    rows = sh(TRACER, "report", "--format", "csv", "-f", "call").splitlines()[1:]
    return sum(int(row.split(",")[0]) for row in rows)


def bench_clang_pg():
    work = [clang("clang-pg"), "-fsyntax-only", WORDS]
    sh(*UFTRACE_RECORD, *work)
    sh(TRACER, "record", *UFTRACE_RECORD[2:], "--", *work)
    for words, goal in ((["graph"], 30), (["dump", "--chrome"], 5)):
        ours, theirs = compare([TRACER, *words], ["uftrace", *words], runs=3)
        figure(f"clang-pg: {' '.join(words)}, faster than uftrace", theirs.wall / ours.wall,
               at_least=goal, detail=f"{ours.wall:.3f} s, {ours.rss >> 20} MiB")
    ours, theirs = (statistics.median(seconds_to_first_screen(tool, "tui") for _ in range(3))
                    for tool in (TRACER, "uftrace"))
    figure("clang-pg: opening tui, faster than uftrace", theirs / ours, at_least=5,
           detail=f"{ours:.3f} s")
    sh(TRACER, "dump", "--format", "perfetto", "-o", "trace.pb")
    figure("clang-pg: dump --format perfetto, a call", Path("trace.pb").stat().st_size / count_calls(),
           "bytes", at_most=30)


def bench_view_of_stock_clang():
    sys.path.append(str(HERE.parent / "cli"))
    from browser import start_browser

    sh(TRACER, "record", *UFTRACE_RECORD[2:], "--", clang(), "-O2", "-c", WORDS)
    cost = run_once([TRACER, "view", "--no-open"])
    page = Path("tracer.html").resolve()
    figure("stock clang -O2: size of view's page", page.stat().st_size / 1e6, "MB", at_most=20,
           detail=f"{count_calls() / 1e6:.0f}M calls, written in {cost.wall:.1f} s")
    with start_browser() as browser:
        browser.get(page.as_uri())
        seconds = browser.execute_async_script("""
            const [done] = arguments;
            const isLabelled = () => document.querySelector(".d3-flame-graph-label")?.textContent;
            const afterPaint = () => setTimeout(() => done(performance.now() / 1000));
            const look = () => requestAnimationFrame(isLabelled() ? afterPaint : look);
            look();""")
    figure("stock clang -O2: view's page is usable after", seconds, "s", at_most=3)
