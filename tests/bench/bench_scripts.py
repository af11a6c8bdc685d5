"""How fast scripts read a trace, against uftrace's script command and against dump --chrome."""

import sys
from pathlib import Path

from harness import RECORD, TRACER, UFTRACE_RECORD, WORDS, build_calls, clang, compare, figure, sh

MODULE = {"PYTHONPATH": str(Path(TRACER).parent / "build/lib/python3/dist-packages")}
# From opening the trace to having used every call, without Python's own start.
TIMED = """
import itertools, time, numpy, pandas, tracer
def read():
    start = time.perf_counter()
    selection = tracer.Trace().select()
    count = {work}
    return time.perf_counter() - start, count
runs = [read() for _ in range(3)]
print(runs[0][0], *sorted(runs)[1])
"""
WAYS = {
    "columns(), as NumPy arrays": ('numpy.count_nonzero(selection.columns().to_numpy()["total_ns"] >= 0)', 20),
    "columns(), as a pandas table": ('selection.columns().to_pandas()["total_ns"].count()', 20),
    "batches(), as NumPy arrays": ('sum(numpy.count_nonzero(b.to_numpy()["total_ns"] >= 0) for b in selection.batches())', 20),
    "calls as objects": ("sum(call.total_ns >= 0 for call in itertools.islice(selection, 5_000_000))", None),
}
COUNTER = """
calls = 0
def uftrace_entry(ctx):
    global calls
    calls += 1
def uftrace_exit(ctx):
    pass
"""


def bench_python() -> None:
    sh(*RECORD, clang(), "-fsyntax-only", WORDS)
    counts = []
    for way, (work, goal) in WAYS.items():
        first, seconds, count = map(float, sh(sys.executable, "-B", "-c", TIMED.format(work=work), env=MODULE).split())
        counts.append(count)
        figure(f"stock clang: {way}", count / seconds / 1e6, "M/s", at_least=goal,
               detail=f"{count / 1e6:.1f}M calls; {count / first / 1e6:.0f}M/s in the first run")
    jsonl, chrome = compare(*([TRACER, "dump", "--format", name] for name in ("jsonl", "chrome")), runs=3)
    figure("stock clang: dump --format jsonl", max(counts) / jsonl.wall / 1e6, "M/s",
           detail=f"{jsonl.wall / chrome.wall:.2f}x the time of --chrome")


def bench_callbacks() -> None:
    build_calls("-pg")
    Path("count.py").write_text(COUNTER)
    for record in (UFTRACE_RECORD, RECORD):
        sh(*record, "./calls", 125_000)
    # The Python that uftrace embeds.
    path = {"PATH": str(Path(sys.executable).parent)}
    ours, theirs = compare(([TRACER, "script", "-S", "count.py"], path), ["uftrace", "script", "-S", "count.py"], runs=3)
    figure("script on 1M calls, faster than uftrace", theirs.wall / ours.wall,
           detail=f"{ours.wall:.2f} s against {theirs.wall:.2f} s")
