"""Many threads, processes and calls are recorded with exact counts."""

from pathlib import Path

import pytest
from support import build, build_text, call_counts, recording, shared_memory, tracer, wait_for

MIB = 1 << 20


def sizes(quick, full):
    return [quick, pytest.param(full, marks=pytest.mark.stress)]


def memory(recorder):
    status = Path(f"/proc/{recorder.pid}/status").read_text()
    own = int(status.partition("RssAnon:")[2].split()[0]) * 1024
    return own, shared_memory(recorder)[1]


@pytest.mark.parametrize("count", sizes(150, 1000))
def test_live_threads_cost_a_mebibyte_each_until_they_end(scenario, count):
    with recording(scenario, "threads", count, 60000) as recorder:
        wait_for(lambda: call_counts()["step"] == count * 60000)
        assert sum(memory(recorder)) < count * MIB
        recorder.stdin.write("\n")
        recorder.stdin.flush()
        assert recorder.stdout.readline() == "waiting\n"
        wait_for(lambda: memory(recorder)[1] < 2 * MIB and memory(recorder)[0] < 24 * MIB)
        assert recorder.communicate("")[0] == "" and recorder.returncode == 0
    assert call_counts()["worker"] == count


@pytest.mark.parametrize("count", sizes(1000, 10000))
@pytest.mark.parametrize("options", [[], ["-a"]], ids=["plain", "values"])
def test_threads_that_are_all_alive_at_once(count, options):
    tracer("record", *options, build("live_threads.c", "-O2"), count, events=True, timeout=60)
    counts = call_counts()
    assert (counts["run"], counts["leaf"], counts["pthread_barrier_wait"]) == (count, count, 2 * count)
    assert tracer("report").stderr == ""


@pytest.mark.parametrize("count", sizes(300, 10000))
def test_short_processes(scenario, count):
    tracer("record", scenario, "processes", count, 10)
    counts = call_counts()
    assert (counts["step"], counts["nothing"], counts["main"]) == (10 * count, count // 2, count // 2 + 1)
    assert tracer("report").stderr == ""


@pytest.mark.parametrize("count", sizes(5 * 10**6, 10**9))
def test_many_calls(scenario, count):
    tracer("record", scenario, "exit", 0, count, timeout=1200)
    assert call_counts()["step"] == count


@pytest.mark.stress
def test_a_million_call_sites_have_exact_exits():
    functions = "".join(f"void f{i}(void) {{}}\n" for i in range(1500))
    table = ",".join(f"f{i}" for i in range(1500))
    build_text(f"{functions}void (*all[])(void) = {{{table}}};\n"
               f"int main(void) {{ for (int i = 0; i < 1500; i++) {{ {'all[i]();' * 600} }} }}", "-pg")
    assert "warning" not in tracer("record", "--no-libcall", "./prog").stderr
    assert tracer("report").stderr == ""
    counts = call_counts()
    assert all(counts[f"f{i}"] == 600 for i in range(1500))
