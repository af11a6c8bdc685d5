"""The page of `tracer view`: its size, how soon it can be used, and how long it takes to write."""

import re
import time
from pathlib import Path

from harness import RECORD, TRACER, WORDS, build_calls, clang, compare, count_calls, figure, run_once, sh

VIEW = [TRACER, "view", "--no-open"]
COMPILE = ["-O2", "-c", WORDS]


def against_report(work: str) -> None:
    """Each takes many seconds, so it runs once."""
    report, view = compare([TRACER, "report"], VIEW, runs=1)
    figure(f"{work}, {count_calls() / 1e6:.0f}M calls: view against report", view.wall / report.wall, at_most=3,
           detail=f"{view.wall:.1f} s against {report.wall:.1f} s; {view.cpu / report.cpu:.1f}x in CPU time; "
                  f"{view.rss >> 20} MiB")


def bench_long_loop() -> None:
    build_calls("-pg")
    sh(*RECORD, "./calls", 62_500_000)
    against_report("calls.c")


def bench_long_build() -> None:
    sh(*RECORD, "sh", "-c", 'for _ in $(seq 10); do "$@"; done', "sh", clang(), *COMPILE)
    against_report("stock clang ten times")


def calls_starting(start: int, span: int) -> int:
    return len(re.findall(r"\| +[^ }/]", sh(TRACER, "replay", "--no-merge", "-r", f"{start}ns~{start + span}ns")))


def zoom_to_a_millisecond(page, work: str) -> None:
    """The first busy one after the middle of the run. The page must count the calls that replay prints."""
    start, span = page.value("trace.to") // 2, 1_000_000
    while (calls := calls_starting(start, span)) < 1000:
        start += span
    page.press("2")
    began = time.perf_counter()
    page.value("change(showingRange(...given))", start, span)
    page.settle()
    seconds = time.perf_counter() - began
    assert page.headings()[0].endswith(f" · {calls:,} calls"), (page.headings(), calls)
    figure(f"{work}: every call of a millisecond after", seconds, "s", at_most=1, detail=f"{calls:,} calls")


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
