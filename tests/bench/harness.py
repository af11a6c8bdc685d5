"""What the benchmarks share. Each bench_*() function runs in an empty directory of its own."""

import os
import re
import shutil
import statistics
import subprocess
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
TRACER = os.environ.get("TRACER", str(HERE.parents[1] / "tracer"))
CLANG_DIR = Path(os.environ.get("CLANG_DIR", Path.home() / ".cache/tracer/clang"))
UFTRACE_RECORD = ["uftrace", "record", "--no-libcall", "--no-event"]
RECORD = [TRACER, "record", "--no-libcall", "--no-event"]
WORDS = HERE / "words.cpp"
MIB = 1 << 20
misses = []


@dataclass
class Cost:
    wall: float  # seconds
    cpu: float  # seconds, children included
    rss: int  # bytes, of the largest process
    spread: float = 0  # of the wall times, as a share of their median


def sh(*command, **options):
    """Run a command that must succeed, and give its stdout."""
    words = [str(word) for word in command]
    result = subprocess.run(words, capture_output=True, text=True, errors="replace", **options)
    if result.returncode:
        raise RuntimeError(f"{words} gave {result.returncode}: {result.stderr[-2000:]}")
    return result.stdout


def clang_make(*goals):
    sh("make", f"-j{os.cpu_count()}", "-f", HERE / "clang.mk", *goals, cwd=CLANG_DIR)


def clang(name="clang"):
    """bin/clang or bin/clang-pg, built on first use (about 1 and 10 CPU-minutes)."""
    path = CLANG_DIR / "bin" / name
    if not path.exists():
        CLANG_DIR.mkdir(parents=True, exist_ok=True)
        clang_make("packages")
        clang_make("pg" if name == "clang-pg" else "stock")
    return path


def run_once(command, env=None):
    # A child's peak memory starts at its parent's, so a parent smaller than Python measures it.
    words = ["/usr/bin/time", "-f", "%M", "-o", "memory.txt", *map(str, command)]
    with open("stderr.txt", "w+") as errors:
        start = time.perf_counter()
        child = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                                 stderr=errors, env={**os.environ, **(env or {})})
        _, status, usage = os.wait4(child.pid, 0)
        wall = time.perf_counter() - start
        child.returncode = status
    if status:
        raise RuntimeError(f"{words} failed: {Path('stderr.txt').read_text()[-2000:]}")
    return Cost(wall, usage.ru_utime + usage.ru_stime, int(Path("memory.txt").read_text()) * 1024)


def compare(*commands, runs=5, before=None):
    """The median cost of each command, over runs that take turns so that drift hits all alike.

    A command is a list of words, or a (words, extra environment) tuple. `before` is called,
    untimed, before each run.
    """
    samples = [[] for _ in commands]
    for _ in range(runs):
        for costs, command in zip(samples, commands):
            if before:
                before()
            costs.append(run_once(*command) if isinstance(command, tuple) else run_once(command))
    return [summarise(costs) for costs in samples]


def summarise(costs):
    walls = [cost.wall for cost in costs]
    wall = statistics.median(walls)
    return Cost(wall, statistics.median(cost.cpu for cost in costs),
                int(statistics.median(cost.rss for cost in costs)), (max(walls) - min(walls)) / wall)


def disk_bytes(directory):
    return sum(path.stat().st_size for path in Path(directory).rglob("*") if path.is_file())


def remove_traces():
    for path in Path().iterdir():
        if ".data" in path.name or path.name.startswith("xray-log"):
            shutil.rmtree(path) if path.is_dir() else path.unlink()


def build_calls(*flags, output="calls"):
    sh(os.environ.get("CC", "gcc"), "-O2", "-pthread", *flags, HERE / "calls.c", "-o", output)


def counts(tool):
    rows = sh(tool, "report", "--no-pager", "--demangle=no", "-f", "call")
    return Counter({name: int(calls) for calls, name in re.findall(r"^ +(\d+)  (.*)$", rows, re.M)})


def count_calls() -> int:
    rows = sh(TRACER, "report", "--format", "csv", "-f", "call").splitlines()[1:]
    return sum(int(row.split(",")[0]) for row in rows)


def without_hooks(command):
    """For compare(): a program that was built with -pg, with an mcount that does nothing."""
    Path("empty_mcount.c").write_text("void mcount(void) {}\nvoid __monstartup(void) {}\nvoid _mcleanup(void) {}\n")
    sh("gcc", "-O2", "-shared", "-fPIC", "empty_mcount.c", "-o", "empty_mcount.so")
    return command, {"LD_PRELOAD": "./empty_mcount.so"}


def figure(work, value, unit="x", at_least=None, at_most=None, detail=""):
    """Print one row of the table, with its goal if it has one."""
    goal, verdict = "", ""
    if at_least is not None or at_most is not None:
        goal = f">= {at_least:g}" if at_least is not None else f"<= {at_most:g}"
        if at_least is not None and at_most is not None:
            goal = f"{at_least:g} to {at_most:g}"
        met = (at_least is None or value >= at_least) and (at_most is None or value <= at_most)
        verdict = "ok" if met else "MISS"
        if not met:
            misses.append(work)
    print(f"{work:<72} {value:>10.2f} {unit:<6} {goal:<9} {verdict:<5} {detail}".rstrip(), flush=True)
