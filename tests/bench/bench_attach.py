"""The pauses of attaching and detaching, and what a server pays while it is not being traced."""

import re
import signal
import statistics
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

from attaching import is_as_in_files
from harness import HERE, TRACER, clang, figure, sh
from servers import redis_benchmark, redis_command, redis_pid, serving
from support import run, wait_for

PURPOSES = ("attach", "detach")
DORMANT = "awaiting a trace_on function"


def pauses(pid: int) -> dict[str, float]:
    """In milliseconds, from before the first thread is stopped until the last is let go."""
    log = run(TRACER, "record", "-v", "-p", pid, "--duration", "20ms").stderr
    return {purpose: float(ms) for ms, purpose in re.findall(r"paused for ([\d.]+) ms to (\w+)", log)}


def show_pauses(what: str, runs: list[dict[str, float]], limit: float) -> None:
    for purpose in PURPOSES:
        times = [each[purpose] for each in runs]
        figure(f"{what}: pause to {purpose}", statistics.median(times), "ms", at_most=limit,
               detail=f"longest of {len(times)}: {max(times):.1f}")


def bench_pause_redis() -> None:
    with serving("socket", *redis_command("socket")) as server:
        with subprocess.Popen(redis_benchmark("socket", 10**9), stdout=subprocess.DEVNULL) as load:
            try:
                runs = [pauses(server.pid) for _ in range(9)]
            finally:
                load.kill()
    figure("Redis under load: pause to load libmcount, once", runs[0]["load"], "ms", at_most=20)
    show_pauses("Redis under load", runs, 20)


def bench_pause_clang() -> None:
    def attach_to_a_compiler() -> dict[str, float]:
        command = [clang(), "-O2", "-c", HERE / "words.cpp", "-o", "words.o"]
        with subprocess.Popen(command) as compiler:
            try:
                # It must not be done before its plan is.
                time.sleep(0.1)
                compiler.send_signal(signal.SIGSTOP)
                return pauses(compiler.pid)
            finally:
                compiler.kill()

    attach_to_a_compiler()
    show_pauses("stock clang, warm cache", [attach_to_a_compiler() for _ in range(3)], 200)


def cpu_seconds(pid: int) -> float:
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def bench_off() -> None:
    launchers: dict[str, list[str]] = {
        "untraced": [],
        "with --trace=off": ["--trace=off"],
        "between windows": ["--trace=off", "--signal", "SIGRTMIN@trace_on;SIGRTMIN+1@trace_off"],
        "after finish": ["-T", "setCommand@finish"],
        "after detaching": [],
        DORMANT: ["--trace=off", "-T", "debugCommand@trace_on"],
    }
    costs: dict[str, list[float]] = {name: [] for name in launchers}
    pids = {}
    with ExitStack() as servers:
        for number, (name, options) in enumerate(launchers.items()):
            path = f"socket{number}"
            recorder = [TRACER, "record", "-d", f"trace{number}", *options, "--"] if options else []
            servers.enter_context(serving(path, *recorder, *redis_command(path)))
            pid = pids[name] = redis_pid(path)
            if name == "between windows":
                wait_for(lambda pid=pid: is_as_in_files(pid, Path("/usr/bin/redis-check-rdb")))
                sh("kill", "-s", "RTMIN", pid)
            sh(*redis_benchmark(path, 1000))
            if name == "between windows":
                sh("kill", "-s", "RTMIN+1", pid)
            if name == "after detaching":
                pauses(pid)
            if name != DORMANT:
                wait_for(lambda pid=pid: is_as_in_files(pid, Path("/usr/bin/redis-check-rdb")))
        for _ in range(41):
            for number, (name, pid) in enumerate(pids.items()):
                start = cpu_seconds(pid)
                sh(*redis_benchmark(f"socket{number}", 60000, "-P", 16))
                costs[name].append(cpu_seconds(pid) - start)
    untraced = costs.pop("untraced")
    for name, times in costs.items():
        figure(f"Redis's CPU for 60,000 SETs {name}, against untraced",
               statistics.median(cost / peer for cost, peer in zip(times, untraced)), at_most=1.03,
               detail=f"{statistics.median(times):.3f} s against {statistics.median(untraced):.3f} s")
