"""tracer dump: each format through the program that consumes it, with report's totals."""

import json
import re
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support import TRACER, build, build_text, refusal, run, tracer
from viewing import (ODD_NAMES, Row, perfetto_packets, record_many_calls, record_odd_names, record_paths,
                     record_recursion, report, terminal)

SVG = "{http://www.w3.org/2000/svg}"


def dump(name, *options):
    return tracer("dump", "--format", name, *options).stdout


def totals_of(events):
    """Rows as report's, from (thread, nanoseconds, name) for an entry and a name of None to leave."""
    total, self, calls, stacks = Counter(), Counter(), Counter(), {}
    for thread, time, name in events:
        stack = stacks.setdefault(thread, [])
        if name is not None:
            stack.append((name, time))
            calls[name] += 1
            continue
        name, start = stack.pop()
        self[name] += time - start
        if stack:
            self[stack[-1][0]] -= time - start
        if all(name != outer for outer, _ in stack):
            total[name] += time - start
    assert not any(stacks.values())
    return {name: Row(total[name], self[name], calls[name]) for name in calls}


def chrome_events(*options):
    return json.loads(dump("chrome", *options), parse_float=str)["traceEvents"]


def chrome_totals():
    return totals_of((event.get("tid", event["pid"]), int(event["ts"].replace(".", "")),
                      event["name"] if event["ph"] == "B" else None)
                     for event in chrome_events() if event["ph"] in "BE")


def perfetto_slices(*options):
    """(tid, nanoseconds, name or None, annotations), following each sequence's state."""
    tids, sequences = {}, {}
    for packet in perfetto_packets(*options):
        state = sequences.setdefault(packet["trusted_packet_sequence_id"][0], {})
        for defaults in packet.get("trace_packet_defaults", []):
            assert packet["sequence_flags"] == ["1"]
            state["track"] = defaults["track_event_defaults"][0]["track_uuid"][0]
            clock, = (clock for clock in packet["clock_snapshot"][0]["clocks"]
                      if clock["clock_id"] == defaults["timestamp_clock_id"])
            assert clock["is_incremental"] == ["true"]
            state["time"] = int(clock["timestamp"][0])
        for track in packet.get("track_descriptor", []):
            for thread in track.get("thread", []):
                tids[track["uuid"][0]] = int(thread["tid"][0])
        for table, entries in packet.get("interned_data", [{}])[0].items():
            state.update({(table, entry["iid"][0]): entry["name"][0] for entry in entries})
        for event in packet.get("track_event", []):
            state["time"] += int(packet["timestamp"][0])
            if event["type"] != ["TYPE_INSTANT"]:
                begins = event["type"] == ["TYPE_SLICE_BEGIN"]
                yield (tids[state["track"]], state["time"],
                       state["event_names", event["name_iid"][0]] if begins else None,
                       {state["debug_annotation_names", note["name_iid"][0]]: note["string_value"][0]
                        for note in event.get("debug_annotations", [])})


def perfetto_totals():
    return totals_of(event[:3] for event in perfetto_slices())


def pprof_totals(*options):
    tracer("dump", "--format", "pprof", "-o", "profile.pb.gz", *options)

    def top(*choice):
        text = run("go", "tool", "pprof", "-top", "-nodefraction=0", *choice, "profile.pb.gz").stdout
        rows = re.findall(r"^ *(\d+)(?:ns)? +\S+% +\S+% +(\d+)(?:ns)? +\S+%  (.*)$", text, re.M)
        return {name: (int(cumulative), int(flat)) for flat, cumulative, name in rows}
    calls = top("-sample_index=calls")
    return {name: Row(*times, calls.get(name, (0, 0))[1]) for name, times in top("-unit=ns").items()}


def callgrind_times(*options):
    tracer("dump", "--format", "callgrind", "-o", "callgrind.out", *options)

    def costs(inclusive):
        result = run("callgrind_annotate", "--threshold=100", "--auto=no", "--show-percs=no",
                     f"--inclusive={inclusive}", "callgrind.out")
        assert not result.stderr
        rows = re.findall(r"^ *([\d,]+)  [^:\n]*:(?!\[)(.*) \[/.*\]$", result.stdout, re.M)
        return {name: int(cost.replace(",", "")) for cost, name in rows}
    self = costs("no")
    return {name: (total, self.get(name, 0)) for name, total in costs("yes").items()}


def svg_frames():
    picture = ElementTree.fromstring(dump("svg"))
    return [(*re.fullmatch(r"(.*) \((\d+) ns, .*", frame.find(SVG + "title").text).groups(),
             float(frame.find(SVG + "rect").get("width"))) for frame in picture.iter(SVG + "g")]


def graphviz_edges(*options):
    graph = json.loads(run("dot", "-Tjson", input=dump("graphviz", *options)).stdout)
    names = [next(step["text"] for step in node["_ldraw_"] if "text" in step)
             for node in graph["objects"]]
    return sorted((names[edge["tail"]], names[edge["head"]], int(edge["xlabel"]))
                  for edge in graph["edges"])


@pytest.mark.parametrize("record", [
    lambda: record_paths(quiet=()), record_odd_names], ids=["waiting", "odd names"])
def test_totals_are_reports(record):
    record()
    assert chrome_totals() == perfetto_totals() == report("--times=measured")
    expected = report()
    assert pprof_totals() == expected
    assert callgrind_times() == {name: row[:2] for name, row in expected.items()}
    folded = Counter()
    for stack, time in re.findall(r"(.*) (\d+)", dump("flame-graph", "--sample-time", "1ns")):
        folded[stack.split(";")[-1]] += int(time)
    assert folded == {name.replace(";", ":"): row.self for name, row in expected.items()}


@pytest.mark.parametrize("options", [[], ["-F", "side"], ["-t", "10ms"]])
def test_totals_over_threads_and_processes(options):
    record_paths(arguments=["spawn"])
    assert pprof_totals(*options) == report(*options)


def test_hidden_calls_are_nobodys_self_time():
    record_paths()
    options = ("-N", "slow", "-H", "deep")
    assert callgrind_times(*options) == {name: row[:2] for name, row in report(*options).items()}
    profile = pprof_totals(*options)
    assert profile.pop("[filtered out]").self >= report()["slow"].total
    assert profile == report(*options)


def test_deep_recursion_is_folded_and_keeps_its_totals():
    record_recursion(200_000)
    assert pprof_totals() == report()
    result = tracer("dump", "--flame-graph", "--sample-time", "1ns")
    assert "folded" in result.stderr and len(result.stdout) < 4_000_000
    assert re.search(r";bottom \d+$", result.stdout, re.M)


def test_layouts_are_uftraces():
    run("uftrace", "record", "--no-event", build("call_paths.c", "-pg"))

    def both(*options):
        return (tracer("dump", "-d", "uftrace.data", *options).stdout,
                run("uftrace", "dump", *options).stdout)
    for options in (["--flame-graph"], ["--flame-graph", "--sample-time", "100ns"]):
        ours, theirs = both(*options)
        assert ours == theirs
    ours, theirs = (re.sub(r"\([0-9a-f]+\)", "", text.split("\n\n")[1]) for text in both())
    assert ours == theirs
    ours, theirs = (text.split('"version"')[0] for text in both("--chrome"))
    assert ours == theirs


def test_mermaid_lines_are_uftraces():
    program = build_text("""
        #include <pthread.h>
        struct Box { bool operator<(Box) { return true; } int operator*() { return 0; } ~Box() {} };
        void *__work__(void *unused) { return Box() < Box() ? unused : 0; }
        int main() { pthread_t t; pthread_create(&t, 0, __work__, 0); pthread_join(t, 0); return *Box(); }
        """, "-pg", name="prog.cc")
    run("uftrace", "record", "--no-event", program)
    ours, theirs = (re.findall(r"^ +\d+_\d+\[.*", text, re.M) for text in
                    (dump("mermaid", "-d", "uftrace.data"), run("uftrace", "dump", "--mermaid").stdout))
    assert ours == theirs and any("Box::operator<" in line for line in ours)


def test_arguments_stay_text():
    run("uftrace", "record", "--no-event", "-A", "top@arg1,arg2/s", "-R", "top@retval",
        build("call_paths.c", "-pg", output="back\\slash"))
    expected = [{"arguments": r'(1, "back\\slash \"quoted\"")'}, {"retval": "3"}]
    assert [event["args"] for event in chrome_events()
            if event["ph"] in "BE" and "args" in event] == expected
    assert [event[3] for event in perfetto_slices() if event[3]] == expected
    assert not any(event[3] for event in perfetto_slices("--no-args"))
    assert '  args[1] str: back\\slash "quoted"\n' in dump("plain")
    assert "args[" not in dump("plain", "--no-args")


def test_chrome_names_a_thread_within_its_process():
    record_paths(arguments=["spawn"])
    events = chrome_events()
    worker = next(event for event in events if event["name"] == "worker")
    assert worker["tid"] != worker["pid"]
    assert [(event["name"], event["pid"]) for event in events
            if event["ph"] == "M" and event.get("tid") == worker["tid"]] == [
                ("thread_name", worker["pid"])]
    assert {event[0] for event in perfetto_slices()} == {
        event.get("tid", event["pid"]) for event in events}


def test_chrome_gives_an_instant_of_the_main_thread_a_tid():
    """Perfetto drops one that has none."""
    record_paths("-T", "main@stack")
    instants = [event for event in chrome_events() if event["ph"] == "i"]
    assert instants and all(event["tid"] == event["pid"] for event in instants)


def test_perfetto_is_small_and_fits_a_budget():
    record_many_calls(2000)
    calls = sum(row.calls for row in report().values())
    everything = tracer("dump", "--format", "perfetto", text=False).stdout
    assert len(everything) < 30 * calls
    exact = tracer("dump", "--format", "perfetto", "--max-size", len(everything), text=False)
    assert exact.stdout == everything and not exact.stderr

    kept = totals_of(event[:3] for event in perfetto_slices("--max-size", "40K"))
    assert 20_000 < Path("trace.pb").stat().st_size <= 40 * 1024
    assert kept["main"].total == report("--times=measured")["main"].total
    assert "raise --max-size" in refusal("dump", "--format", "perfetto", "--max-size", "20")


@pytest.mark.parametrize("mode", ["trace", "profile"])
def test_call_graph_has_each_edge_once(mode):
    record_paths("--mode", mode)
    assert graphviz_edges() == [
        ("deep", "leaf", 2), ("main", "side", 1), ("main", "top", 1), ("mid", "deep", 1),
        ("mid", "slow", 1), ("prog", "main", 1), ("rec", "leaf", 3), ("rec", "rec", 2),
        ("side", "deep", 1), ("side", "rec", 1), ("top", "leaf", 1), ("top", "mid", 1)]
    assert callgrind_times() == {name: row[:2] for name, row in report().items()}


def test_names_stay_text_in_pictures():
    record_odd_names()
    shown = sorted(ODD_NAMES.values())
    assert [callee for caller, callee, _ in graphviz_edges() if caller == "main"] == shown

    expected = report()
    (_, whole, full_width), *frames = svg_frames()
    assert {name: int(time) for name, time, _ in frames} == {
        name: row.total for name, row in expected.items()}
    for _, time, width in frames:
        assert width == pytest.approx(full_width * int(time) / int(whole), abs=0.01)

    labels = re.findall(r'\| 2_\d+\["([^"]*)"\];', dump("mermaid"))
    assert not re.search(r"<[a-z/!]|&\w", "\n".join(labels))
    assert sorted(re.sub(r"#(\d+);", lambda code: chr(int(code[1])), label)
                  for label in labels) == shown


def test_without_a_clock_stacks_count_calls():
    record_paths("--clock=none")
    assert "main;side;rec;rec;rec;leaf 1\n" in dump("flame-graph")
    for name in ("chrome", "perfetto", "callgrind", "svg"):
        assert "--clock" in refusal("dump", "--format", name)


def test_refusals_keep_the_old_file():
    record_paths("--mode=profile")
    Path("out").write_text("old")
    assert "--mode" in refusal("dump", "--chrome", "-o", "out")
    assert "--mode" in refusal("dump", "--format", "svg", "-o", "out")
    assert "perfetto" in refusal("dump", "--max-size", "1M", "-o", "out")
    assert "perfetto" in refusal("dump", "--format", "perfeto", "-o", "out")
    assert "-d once" in refusal("dump", "--graphviz", "-d", "tracer.data", "-d", "tracer.data")
    assert Path("out").read_text() == "old"


@pytest.mark.parametrize("name", ["perfetto", "pprof"])
def test_binary_formats_never_reach_a_terminal(name):
    record_paths()
    with terminal(TRACER, "dump", "--format", name) as session:
        session.wait("name a file with -o", "status 1")
    assert "space" in tracer("dump", "--format", name, "-o", "/dev/full", status=1).stderr
