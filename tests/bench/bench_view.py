"""The page of `tracer view`: its size, how soon it can be used, and how long it takes to write."""

import os
import re
import time
from pathlib import Path

from harness import HERE, TRACER, clang, compare, figure, run_once, sh

RECORD = [TRACER, "record", "--no-libcall", "--no-event"]
VIEW = [TRACER, "view", "--no-open"]
COMPILE = ["-O2", "-c", HERE / "words.cpp"]


def count_calls() -> int:
    rows = sh(TRACER, "report", "--format", "csv", "-f", "call").splitlines()[1:]
    return sum(int(row.split(",")[0]) for row in rows)


def against_report(work: str, runs: int) -> None:
    report, view = compare([TRACER, "report"], VIEW, runs=runs)
    figure(f"{work}, {count_calls() / 1e6:.0f}M calls: view against report", view.wall / report.wall, at_most=3,
           detail=f"{view.wall:.1f} s against {report.wall:.1f} s; {view.cpu / report.cpu:.1f}x in CPU time; "
                  f"{view.rss >> 20} MiB")


def bench_long_loop() -> None:
    sh(os.environ.get("CC", "gcc"), "-O2", "-pg", "-pthread", HERE / "calls.c", "-o", "calls")
    sh(*RECORD, "./calls", 62_500_000)
    against_report("calls.c", runs=3)


def bench_long_build() -> None:
    sh(*RECORD, "sh", "-c", 'for _ in $(seq 10); do "$@"; done', "sh", clang(), *COMPILE)
    against_report("stock clang ten times", runs=1)


def zoom_to_a_millisecond(page, work: str) -> None:
    """From the middle of the run, where the page must count the calls that replay prints."""
    start = page.value("trace.to") // 2
    page.press("2")
    began = time.perf_counter()
    page.value("change(showingRange(given[0], 1e6))", start)
    page.settle()
    seconds = time.perf_counter() - began
    calls = len(re.findall(r'"ph":"B"', sh(TRACER, "dump", "--chrome", "-r", f"{start}ns~{start + 10 ** 6}ns")))
    open_before = len(re.findall(r'"ph":"B"', sh(TRACER, "dump", "--chrome", "-r", f"{start}ns~{start}ns")))
    shown = re.search(r"· ([\d,]+) calls$", page.headings()[0])
    assert shown and abs(int(shown[1].replace(",", "")) - (calls - open_before)) <= 1, (page.headings(), calls)
    figure(f"{work}: every call of a millisecond after", seconds, "s", at_most=1, detail=f"{shown[1]} calls")


def bench_page() -> None:
    from browser import start_chromium
    from page import WIDE, Page, serving

    sh(*RECORD, clang(), *COMPILE)
    with start_chromium() as browser:
        browser.resize(*WIDE)
        page = Page(browser)
        for name, options in (("tracer.html", []), ("whole.html", ["--max-size", "1G"])):
            cost = run_once([*VIEW, "-o", name, *options])
            work = " ".join(["stock clang -O2: view", *options])
            figure(f"{work}: size", Path(name).stat().st_size / 1e6, "MB", at_most=None if options else 20,
                   detail=f"{count_calls() / 1e6:.0f}M calls, written in {cost.wall:.1f} s")
            page.visit(Path(name).resolve().as_uri())
            assert page.boxes()
            figure(f"{work}: usable after", page.value("performance.now()") / 1000, "s",
                   at_most=None if options else 3)
        zoom_to_a_millisecond(page, work)
        with serving("--no-open") as address:
            page.visit(address)
            zoom_to_a_millisecond(page, "stock clang -O2: view --serve")
