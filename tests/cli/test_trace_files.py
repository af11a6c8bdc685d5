"""What every reader does with a trace that is missing, foreign, newer or damaged; and `info`."""

import csv
import re
import shutil
from pathlib import Path

import pytest
from support import TOP, build, call_counts, refusal, run, tracer

READERS = ["replay", "report", "graph", "dump", "info", "order"]


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    directory = tmp_path_factory.mktemp("trace")
    program = build(TOP / "tests/bench/calls.c", "-O2", "-pg", output=directory / "calls")
    tracer("record", "-d", directory / "trace", "--no-event", program, 20_000, 2)
    return directory


@pytest.fixture
def trace(recorded):
    return Path(shutil.copytree(recorded / "trace", "tracer.data"))


def flip(path, offset):
    data = bytearray(path.read_bytes())
    data[offset] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize("command", READERS)
def test_what_is_no_trace_is_refused(command):
    assert "tracer.data" in refusal(command)
    Path("empty").mkdir()
    assert "empty is not a trace" in refusal(command, "-d", "empty")
    Path("empty/meta").write_text("something else altogether")
    assert "empty/meta" in refusal(command, "-d", "empty")


def test_a_newer_version_is_refused(trace):
    flip(trace / "meta", 9)
    assert "upgrade tracer" in refusal("replay")


@pytest.mark.parametrize("command", ["replay", "report", "graph", "dump", "order"])
def test_a_damaged_chunk_is_named_once(trace, command):
    flip(trace / "events", (trace / "events").stat().st_size // 2)
    assert tracer(command).stderr.count("tracer.data/events is damaged") == 1


def test_calls_after_a_damaged_chunk_are_kept_in_place(trace):
    whole = call_counts()["top"]
    flip(trace / "events", (trace / "events").stat().st_size // 2)
    assert whole - 2100 < call_counts()["top"] <= whole
    lines = tracer("replay", "-f", "none").stdout.splitlines()
    assert sum("LOST" in line for line in lines) == 1
    assert {line.index("top") for line in lines if "top() {" in line} == {2, 4}


@pytest.mark.parametrize("name", ["meta", "events"])
def test_a_cut_file_is_named_even_by_info(trace, name):
    (trace / name).write_bytes((trace / name).read_bytes()[:-5])
    result = tracer("info")
    assert f"tracer.data/{name}" in result.stderr and ": cut short or damaged" in result.stdout


def test_missing_events_are_named(trace):
    (trace / "events").unlink()
    assert "tracer.data/events" in tracer("report").stderr


def labels(text):
    return re.findall(r"^# (.{20}): ", text, re.M)


def test_info_has_every_line_of_uftraces_in_order(trace, recorded):
    run("uftrace", "record", recorded / "calls", 1)
    theirs, ours = run("uftrace", "info").stdout, tracer("info").stdout
    assert labels(ours) == labels(theirs)
    for label in ("cpu info", "number of cpus", "kernel version", "hostname", "distro", "exe image",
                  "build id", "exit status"):
        assert re.search(f"^# {label} .*\n", theirs, re.M)[0] in ours
    assert re.search(r"task list +: \d+\(calls\), \d+\(calls\)\n", ours)
    assert f": {sum(call_counts().values()):,}\n" in tracer("info", "--contents").stdout
    system = tracer("info", "--system").stdout
    assert ours.startswith(system.split("# perf_event_paranoid")[0]) and "kptr_restrict" in system and "task list" not in system


def test_info_lists_tasks(trace):
    rows = tracer("info", "--task").stdout.splitlines()[1:]
    assert len(rows) == 2
    assert re.fullmatch(r" +\d+\.\d{9}  FS     \[ *\d+\]  calls +0\.\d{3} MB", rows[0])


def test_info_lists_symbols_from_the_file_or_else_the_trace():
    program = build("uftrace_data.c", "-pg")
    tracer("record", program, "nothing")
    listing = tracer("info", "--symbols").stdout
    assert listing == tracer("info", "--symbols", program).stdout
    address, size = re.search(r"(\w+) (\w+) t recurse", run("nm", "-S", program).stdout).groups()
    normal, dynamic = listing.split("Dynamic symbols")
    assert f"] {int(address, 16):#x}: recurse (size: {int(size, 16)})" in normal and "usleep" in dynamic
    program.unlink()
    result = tracer("info", "--symbols")
    assert "leaf" in result.stdout and "recurse" not in result.stdout and "is gone" in result.stderr
    assert "--symbols" in refusal("info", "prog")


def test_a_stored_trace_of_version_1_still_reads():
    """It has compressed and partial-stack chunks, payloads, notes and a renamed task. Never remake it."""
    stored = ["-d", TOP / "tests/traces/version-1"]
    report = tracer("report", *stored, "--format", "csv")
    assert report.stderr == ""
    assert report.stdout.splitlines()[1:] == [
        "1085797,150,1,main",
        "1000100,100,1,puts",
        "1000000,1000000,1,linux:schedule",
        "85547,13047,1,app::parse",
        "72500,72500,1000,step",
        "4194,4194,700,descend",
    ]
    replay = tracer("replay", *stored, "-D", "2", "-f", "time", "--srcline", "--libname").stdout
    assert "5.000000000 | main() { /* example.c:1 */" in replay
    assert 'app::parse("text", -7) = 1;' in replay and "puts@libc.so.6()" in replay
    assert "100(example), 101(worker)" in tracer("info", *stored).stdout


def test_a_stored_index_of_version_1_is_still_used():
    """Call N of step starts N us into main, takes N ns and has a chunk to itself. Never remake it."""
    trace = Path(shutil.copytree(TOP / "tests/traces/version-1-indexed", "tracer.data"))
    # With the list of chunks damaged, only the index leads to the later ones.
    flip(trace / "meta", (trace / "meta").stat().st_size // 2)
    report = tracer("report", "--format", "csv")
    assert report.stderr == ""
    assert report.stdout.splitlines()[1:] == ["71000,68515,1,main", "2485,2485,70,step"]
    assert "133,133,2,step" in tracer("report", "--format", "csv", "-r", "65500ns~67500ns").stdout
    (trace / "index").unlink()
    assert "tracer.data/meta is damaged" in tracer("report").stderr


@pytest.mark.parametrize("name, rows", [
    ("profile", ["9674,9125,1,main", "549,549,9,step"]),
    ("blocks", ["9,step", "1,__do_global_dtors_aux", "1,_fini", "1,_init", "1,_start", "1,deregister_tm_clones",
                "1,frame_dummy", "1,main", "1,register_tm_clones"]),
])
def test_a_stored_profile_of_version_1_still_reads(name, rows):
    """Their tables have only the columns that every profile has. Never remake them."""
    report = tracer("report", "-d", TOP / f"tests/traces/version-1-{name}", "--format", "csv")
    assert report.stderr == ""
    assert report.stdout.splitlines()[1:] == rows


@pytest.mark.parametrize("name, wait, own", [("samples", 125736163, 1229182), ("own-profile", 133559577, 771286)])
def test_stored_samples_and_counts_of_version_1_still_read(name, wait, own):
    """Throttled runs of `busy nap`. Own times are estimates, which may yet improve. Never remake them."""
    report = tracer("report", "-d", TOP / f"tests/traces/version-1-{name}", "--format", "csv", "-f", "self,call,wait")
    rows = {row[3]: [*map(int, row[:3])] for row in csv.reader(report.stdout.splitlines()[1:])}
    assert report.stderr == ""
    assert [rows[function][1:] for function in ("outer", "leaf", "nap")] == [[300000, wait], [300000, 0], [6, wait]]
    assert sum(row[0] for row in rows.values()) == pytest.approx(own, rel=0.3)


def test_stored_early_notes_and_placements_of_version_1_still_read():
    """A program that forks, and runs itself again at another address. Never remake it."""
    replay = tracer("replay", "-d", TOP / "tests/traces/version-1-processes", "--event-full", "-f", "addr,time")
    assert replay.stderr == ""
    assert [" ".join(line.split()) for line in replay.stdout.splitlines()[1:8]] == [
        '14478.909538012 | /* linux:task-name (comm="example") */',
        "55e9f9755204 14478.916198892 | main() {",
        "55e9f97551f3 14478.916205813 | leaf();",
        "14478.916387606 | /* linux:task-new */",
        '14478.916898694 | /* linux:task-name (comm="example") */',
        "55d7281d8204 14478.919232154 | main() {",
        "55d7281d81f3 14478.919243675 | leaf();",
    ]
