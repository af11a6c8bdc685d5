"""Compares the counts of --mode=blocks with those of the instructions that really ran."""

import json
import re
from collections import Counter
from pathlib import Path

from optimisers import export
from support import build_text, run, tracer

RACE = {"work": 6, "on_third": 600_000, "on_even": 900_000, "on_odd": 900_000}  # the calls of blocks/threads.c


def functions_of(binary):
    """(start, end, name) of each function that has a size."""
    rows = re.findall(r"^(\w+) (\w+) [tT] (.*)", run("nm", "-S", binary).stdout, re.M)
    return [(int(start, 16), int(start, 16) + int(size, 16), name) for start, size, name in rows]


def exported_counts(binary, format_name):
    """The lines of an fdata file by their addresses, where all of those are in functions."""
    starts = {name: start for start, _, name in functions_of(binary)}
    export(format_name)
    counts = Counter()
    for words in map(str.split, Path("out").read_text().splitlines()):
        places = [(words[i].split("/")[0], words[i + 1]) for i in (1, 4) if i + 2 < len(words)]
        if places and all(name in starts for name, _ in places):
            counts[tuple(starts[name] + int(offset, 16) for name, offset in places)] += int(words[-1])
    return counts


def assert_instructions_are_those_stepped(binary, runs, except_for=()):
    """diff shows them, against a recording in which nothing of the same name ran."""
    other = build_text("void idle(void) {} int main(void) { idle(); }", name="idle.c", output="idle")
    tracer("record", "--mode=blocks", "-d", "other", "-P", "idle", other)
    rows = json.loads(tracer("diff", "--format=json", "other", "tracer.data").stdout)["functions"]
    counted = {row["name"]: row["cost"]["new"] for row in rows}
    expected = Counter()
    for start, end, name in functions_of(binary):
        expected[name.split(".")[0]] += sum(runs[address] for address in range(start, end))
    names = [name for name in expected if name not in except_for]
    assert expected["main"] and {name: counted.get(name, 0) for name in names} == {
        name: expected[name] for name in names}
