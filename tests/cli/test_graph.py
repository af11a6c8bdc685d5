"""tracer graph, against uftrace's on uftrace's own recordings and on ours."""

import re

import pytest
from support import build, build_text, refusal, run, tracer
from viewing import ODD_NAMES, QUIET, record_odd_names, record_paths, record_recursion

TREE = """\
(1) prog
(1) main
 +-(1) top
 |  +-(1) leaf
 |  | 
 |  +-(1) mid
 |     +-(1) deep
 |     | (1) leaf
 |     | 
 |     +-(1) slow
 | 
 +-(1) side
    +-(1) deep
    | (1) leaf
    | 
    +-(1) rec
       +-(1) rec
       |  +-(1) rec
       |  | (1) leaf
       |  | 
       |  +-(1) leaf
       | 
       +-(1) leaf

"""


def tree(*options):
    return tracer("graph", "-f", "none", *options).stdout.split("GRAPH ==========\n", 1)[1]


def without_ids(text):
    return re.sub(r"session: [0-9a-f]{16}|0x[0-9a-f]+", "ID", text)


def test_calls_merge_by_path():
    record_paths()
    assert tree() == TREE


def test_times_and_layout_are_uftraces():
    run("uftrace", "record", "--no-event", "--srcline", build("call_paths.c", "-pg"))
    for options in ([], ["deep"], ["rec"], ["-f", "+self"], ["-f", "none"], ["--srcline"],
                    ["-D", "2", "-f", "total,self"], ["-N", "mid", "-f", "+self"],
                    ["-F", "side"], ["-t", "10ms"], ["--no-libcall"]):
        ours = tracer("graph", "-d", "uftrace.data", *options).stdout
        assert without_ids(ours) == without_ids(run("uftrace", "graph", *options).stdout), options


def test_exec_starts_a_tree_and_fork_does_not():
    record_paths(arguments=["spawn"])
    after_exec, first = tracer("graph", "-f", "none").stdout.split("# Function Call Graph")[1:]
    assert after_exec.endswith(TREE)
    assert " +-(1) main\n" in first and " +-(1) worker\n" in first
    assert " |  +-(1) deep\n |    (1) leaf\n" in first


def test_task_graph():
    record_paths(arguments=["spawn"])
    lines = tracer("graph", "--task").stdout.splitlines()
    assert lines[1] == "# TOTAL TIME   SELF TIME     TID     TASK NAME"
    assert [line.split(" : ")[1] for line in lines[2:-1]] == [
        "prog", " +-prog", " |    ", " +----prog"]


def test_several_inputs_merge_with_their_weights():
    record_paths("-d", "one")
    record_paths("-d", "two")
    merged = tree("-d", "one", "--weight", "3", "-d", "two")
    assert merged == TREE.replace("(1)", "(4)").replace("(4) prog", "(1) prog")


def test_extremes_of_merged_calls():
    record_paths()
    row = tracer("graph", "leaf", "-f", "total,total-avg,total-max,total-min,call").stdout
    total, mean, most, least = (
        float(number) * {"us": 1, "ms": 1000}[unit]
        for number, unit in re.findall(r"([\d.]+) ([um]s)", row.splitlines()[-2]))
    assert row.endswith("6 : (6) leaf\n\n")
    assert least <= mean <= most < total and mean == pytest.approx(total / 6, rel=0.01)


def test_profile_lists_each_functions_callees_once():
    record_paths("--mode=profile")
    listed = tree()
    assert listed.count("deep") == 2 and listed.count("leaf") == 3 and "(3) leaf" in listed
    callers = re.findall(r"hit (\d+).*\n   \[0\] (\w+)", tracer("graph", "leaf").stdout)
    assert sorted(callers) == [("1", "top"), ("2", "deep"), ("3", "rec")]
    assert "--mode=trace" in refusal("graph", "-D", "2")


def test_depth_is_no_limit():
    record_recursion(400_000)
    assert tree("-F", "start").count("\n") == 400_005
    assert "[400002] bottom" in tracer("graph", "bottom").stdout


def test_a_tree_that_several_threads_print():
    tracer("record", "--no-libcall", build_text("""
        void right(int levels);
        void left(int levels) { if (levels) { left(levels - 1); right(levels - 1); } }
        void right(int levels) { if (levels) { left(levels - 1); right(levels - 1); } }
        int main(void) { left(17); }""", "-pg"))
    below = []
    for _ in range(17):
        below = [" +-(1) left", *(" | " + line for line in below), " | ", " +-(1) right", *("   " + line for line in below)]
    is_right = tree("--times=measured").splitlines() == ["(1) prog", "(1) main", "(1) left", *below, ""]
    assert is_right  # pytest would take minutes to show how they differ


def test_odd_names_are_shown_and_found():
    record_odd_names()
    assert re.findall(r"\+-\(1\) (.*)", tree()) == list(ODD_NAMES.values())
    assert tree("\x1b[31m") == "(1) \\x1b[31m\n\n"


def test_refusals():
    tracer("record", *QUIET, build("call_paths.c", "-pg"))
    assert "did you mean leaf" in tracer("graph", "laef").stderr
    assert "self" in refusal("graph", "-f", "slef")
    assert "one function" in refusal("graph", "main", "top")
    assert "--task" in refusal("graph", "--task", "main")
