"""record --mode=profile, and merge."""

import csv
import os
import signal
import subprocess
from pathlib import Path

from ordering import record
from support import TRACER, build_text, call_counts, refusal, tracer, wait_for

PROGRAM = """
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
volatile int sink;
#define KEPT __attribute__((noipa))
KEPT void leaf(void) { sink++; }
KEPT void jumper(void) { sink++; leaf(); }
KEPT void nest(int depth) { if (depth) nest(depth - 1); else usleep(20000); sink++; }
KEPT void *work(void *turns) { for (long i = 0; i < (long)turns; i++) jumper(); return 0; }
int main(int argc, char **argv)
{
	pthread_t thread;
	void *turns = (void *)atol(argv[1]);
	pthread_create(&thread, 0, work, turns);
	pthread_join(thread, 0);
	if (!fork())
		_exit(work(turns) != 0);
	wait(0);
	nest(3);
	if (argc > 2)
		pause();
	return 0;
}
"""


def program():
    return build_text(PROGRAM, "-O2", "-pg")


def size_of(directory):
    return sum(path.stat().st_size for path in Path(directory).iterdir())


def everything(data):
    return [tracer(*command, "-d", data).stdout for command in
            (["report", "--format=csv", "-f", "total,self,call,total-min,self-max"], ["order"],
             ["order", "--format=lld-callgraph"], ["order", "--format=temporal"])]


def test_profile_mode_agrees_with_a_full_trace():
    full, summed = record(program(), 1000), record("./prog", 1000, data="summed", mode="profile")
    assert call_counts("-d", summed) == call_counts("-d", full)
    assert call_counts("-d", summed)["leaf"] == 2000
    assert everything(summed)[1:] == everything(full)[1:]
    assert "jumper leaf 2000\n" in everything(summed)[2], "a tail call belongs to its real caller"
    assert "--mode=trace" in refusal("replay", "-d", summed)


def test_profile_times_are_nanoseconds_and_count_recursion_once():
    record(program(), 1, mode="profile")
    rows = csv.reader(tracer("report", "--times=measured", "--format=csv").stdout.splitlines()[1:])
    totals = {row[-1]: int(row[0]) for row in rows}
    assert 19_000_000 <= totals["usleep"] <= totals["nest"] <= totals["main"]


def test_size_depends_on_the_code_and_not_on_the_run():
    short = record(program(), 2_000_000, data="short", mode="profile")
    long = record("./prog", 20_000_000, data="long", mode="profile")
    assert call_counts("-d", long)["leaf"] == 40_000_000
    assert size_of(long) < size_of(short) + 200


def test_profile_is_readable_while_it_grows_and_after_a_kill():
    recorder = subprocess.Popen([TRACER, "record", "--mode=profile", "--", program(), "5", "pause"],
                                stderr=subprocess.DEVNULL, start_new_session=True)
    try:
        wait_for(lambda: " nest\n" in tracer("report", status=None).stdout)
    finally:
        os.killpg(recorder.pid, signal.SIGKILL)
        recorder.wait()
    assert call_counts()["leaf"] == 10 and tracer("report").stderr.count("warning") == 1
    tracer("merge", "tracer.data", "-o", "merged")
    assert "incomplete" in tracer("report", "-d", "merged").stderr


def test_merge_gives_the_same_in_any_grouping():
    a, b = record(program(), 1, data="a"), record("./prog", 10, data="b é", mode="profile")
    c = record("./prog", 100, data="c", mode="profile")
    tracer("merge", a, b, c, "-o", "flat")
    tracer("merge", "-o", "pair", c, b)
    tracer("merge", "pair", a, "-o", "pair")
    assert call_counts("-d", "flat")["leaf"] == 222
    assert everything("flat") == everything("pair")
    assert call_counts("-d", a, "-d", b, "-d", c) == call_counts("-d", "flat")


def test_merge_weighs_the_input_after_the_option():
    a, b = record(program(), 1, data="a"), record("./prog", 10, data="b")
    tracer("merge", a, "--weight", 100, b, a, "-o", "sum")
    assert call_counts("-d", "sum")["leaf"] == 2 + 2000 + 2
    assert "--weight" in refusal("merge", a, "-o", "sum", "--weight", 2)


def test_merge_loses_nothing_on_bad_input():
    a = record(program(), 1, data="a")
    tracer("merge", a, "-o", "sum")
    Path("notes").mkdir()
    Path("notes/mine").write_text("kept")
    refusal("merge", a)
    refusal("merge", a, "missing", "-o", "sum")
    refusal("merge", a, "-o", "notes")
    assert call_counts("-d", "sum")["leaf"] == 2 and os.listdir("notes") == ["mine"]
