"""libtracer, the Python module on it, and dump --format jsonl."""

import csv
import ctypes
import gc
import io
import json
import os
import random
import re
import sys
import threading
import warnings
from collections import Counter
from pathlib import Path

import numpy
import pytest
from scripting import BUILT, check_examples, environment_for, import_tracer
from support import TOP, TRACER, build, refusal, run, tracer

lib = import_tracer()
LIBRARY = BUILT / "lib/libtracer.so.0"
HEADER = (BUILT / "include/tracer.h").read_text()


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """`values` has every type and ending. `long` has many batches, in three threads."""
    directory = tmp_path_factory.mktemp("library")
    tracer("record", "-a", "-R", "fill@retval,arg1/s", "-d", directory / "values",
           build("typed_values.c", "-pg", output=directory / "prog"))
    calls = build(TOP / "tests/bench/calls.c", "-O2", "-pg", output=directory / "calls")
    tracer("record", "-d", directory / "long", "-A", "top@arg1", calls, 4000, 3)
    return directory


def rows_of(*options):
    def refuse(word):
        raise AssertionError(f"{word} is not JSON")
    return [json.loads(line, parse_constant=refuse)
            for line in tracer("dump", "--format", "jsonl", *options).stdout.splitlines()]


def damage(path):
    contents = bytearray(Path(path).read_bytes())
    contents[len(contents) // 2] ^= 1
    Path(path).write_bytes(contents)


def test_the_manuals_examples():
    environment = {**os.environ, **environment_for(BUILT), "PYTHONDONTWRITEBYTECODE": "1",
                   "PATH": f"{Path(TRACER).parent}:{Path(sys.executable).parent}:{os.environ['PATH']}"}
    check_examples(Path.cwd(), lambda line: run("sh", "-c", line, env=environment).stdout)


def test_the_library_exports_its_header_and_neither_prints_nor_exits():
    declared = set(re.findall(r"\b(tracer_\w+)\(", re.sub(r"/\*.*?\*/", "", HEADER, flags=re.S)))
    exported = set(re.findall(r" [^A] (\S+)", run("nm", "-D", "--defined-only", LIBRARY).stdout))
    assert exported == {f"{name}@@TRACER_0" for name in declared}
    imported = set(re.findall(r" U (\w+)", run("nm", "-D", LIBRARY).stdout))
    assert "calloc" in imported
    assert not imported & {"stdout", "stderr", "printf", "puts", "perror", "exit", "_exit", "_Exit", "sigaction", "signal"}
    for compiler in (["gcc", "-xc", "-std=c11"], ["g++", "-xc++", "-std=c++11"]):
        run(*compiler, "-Wall", "-Wextra", "-pedantic", "-Werror", "-fsyntax-only", BUILT / "include/tracer.h")


def test_the_modules_structs_and_enums_are_the_headers():
    checks = []
    for name in "Error Options Trace Function Thread Selection Batch Value".split():
        ours, theirs = getattr(lib._library, name), f"struct tracer_{name.lower()}"
        checks.append(f"sizeof({theirs}) == {ctypes.sizeof(ours)}")
        checks += [f"offsetof({theirs}, {field}) == {getattr(ours, field).offset}"
                   for field in (field.replace("number", "as_float") for field, _ in ours._fields_)]
    checks += [f"TRACER_{member.name} == {member.value}" for member in [*lib.Began, *lib.Ended]]
    checks += [f"TRACER_{name} == {getattr(lib._values, name)}"
               for name in "SIGNED UNSIGNED FLOAT CHAR STRING POINTER ENUM STRUCT".split()]
    checks += [f"TRACER_ERROR{re.sub('([A-Z])', lambda capital: '_' + capital[0], error.__name__[:-5]).upper()} == {kind}"
               for kind, error in lib._errors.BY_KIND.items()]
    run("gcc", "-xc", "-fsyntax-only", "-", input=HEADER + "".join(f'_Static_assert({check}, "");\n' for check in checks))


def test_values_have_their_types(made):
    calls = {call.name: call for call in lib.Trace(made / "values").select()}
    assert calls["integers"].args == (-5, 4000000000, -2**63, 2**64 - 1, -3, -2000000000)
    assert calls["floats"].args == (1.5, 0.1, 3.0, -numpy.inf)
    assert calls["texts"].args == ("x", '"q" \\ \n\033 é', "\udcff", 0)
    pointer, green, nameless = calls["named"].args
    assert (pointer.symbol, green, green.name, nameless, nameless.name) == ("table", 1, "GREEN", 7, None)
    assert (calls["large"].args, calls["large"].result, calls["named"].result) == ((), 4000000000, None)

    rows = {row["name"]: row for row in rows_of("-d", made / "values")}
    assert rows["integers"]["args"] == list(calls["integers"].args) and rows["large"]["result"] == 4000000000
    assert repr(rows["floats"]["args"]) == "[1.5, 0.1, 3.0, '-Infinity']"
    assert rows["texts"]["args"] == ["x", '"q" \\ \n\033 é', "\\xff", {"pointer": 0}]
    assert rows["named"]["args"] == [{"pointer": pointer, "symbol": "table"}, {"enum": 1, "name": "GREEN"}, {"enum": 7}]
    assert not any("args" in row or "result" in row for row in rows_of("-d", made / "values", "--no-args"))


def test_structs_cut_strings_outputs_and_errno(made):
    calls = {call.name: call for call in lib.Trace(made / "values").select()}
    shape, pointer = calls["shapes"].args
    assert (shape.type, shape["corner"].fields, shape["sides"].fields, shape["label"], shape.is_cut) == (
        "shape", {"x": -1, "y": 2.5}, {0: 3, 1: 4}, "kite", False)
    assert pointer.target.fields == shape.fields
    text, = calls["fill"].outputs
    assert calls["fill"].result == 7 and isinstance(text, lib.CutString) and text == "a" * 95
    assert (calls["open"].result, calls["open"].errno, calls["fill"].errno) == (-1, "ENOENT", None)

    rows = {row["name"]: row for row in rows_of("-d", made / "values")}
    by_value, by_pointer = rows["shapes"]["args"]
    assert by_value["struct"] == "shape" and by_pointer == {"pointer": pointer, "fields": by_value["fields"]}
    assert [by_value["fields"][name]["fields"] for name in ("corner", "sides")] == [{"x": -1, "y": 2.5}, [3, 4]]
    assert rows["fill"]["outputs"] == [{"string": text, "cut": True}] and rows["open"]["errno"] == "ENOENT"


def test_rows_say_how_calls_began_and_ended(made):
    trace = lib.Trace(made / "values")
    parent, child = ({call.name: call for call in trace.select(tids=[thread.tid])} for thread in trace.threads)
    assert [parent[name].ended for name in ("large", "jump", "quit")] == [
        lib.Ended.RETURNED, lib.Ended.UNWOUND, lib.Ended.UNFINISHED]
    assert [child[name].began for name in ("main", "quit")] == [lib.Began.INHERITED, lib.Began.CALLED]
    assert child["quit"].thread.parent_pid == parent["quit"].thread.pid and child["fork"].result == 0
    assert parent["fork"].function.is_library_call and parent["main"].function.module == str(made / "prog")
    assert trace.info("exit status") == "exited with code: 0" and trace.info("nothing") is None
    large = parent["large"]
    assert [(call.name, call.began.name, call.ended.name)
            for call in trace.select(from_ns=large.start_ns, to_ns=large.start_ns + large.total_ns)] == [
        ("large", "CALLED", "RETURNED"), ("main", "EARLIER", "UNFINISHED")]
    assert {(row["name"], row.get("began"), row.get("ended")) for row in rows_of("-d", made / "values")} > {
        ("large", None, None), ("jump", None, "unwound"), ("main", "inherited", "unfinished")}


def reported(*options, times="measured"):
    table = tracer("report", "--format", "csv", "-f", "self,call", "--times", times, *options).stdout
    return {name: (int(self_ns), int(calls)) for self_ns, calls, name in list(csv.reader(io.StringIO(table)))[1:]}


@pytest.mark.parametrize("seed", range(3))
def test_random_selections_agree_with_report_and_jsonl(scripted, seed):
    rng = random.Random(seed)
    tracer("record", scripted, "abcdefghz........" + "".join(rng.choices("abcdefghp......", k=200)), events=True)
    trace = lib.Trace()
    names = "ant bee cat dog eel fox gnu hen".split()
    for _ in range(10):
        choices = [("-F", "filter", rng.choice(names)), ("-N", "notrace", rng.choice(names)), ("-H", "hide", "^[a-c]..$"),
                   ("-C", "caller", rng.choice(names)), ("-D", "depth", rng.randint(1, 5)), ("-t", "min_ns", 500),
                   ("-Z", "min_size", 700), ("-T", "trigger", "bee@depth=2")]
        chosen = [choices[index] for index in sorted(rng.sample(range(len(choices)), rng.randint(0, 3)))]
        options = [word for option, _, value in chosen for word in (option, value)]
        selection = trace.select(**{keyword: value for _, keyword, value in chosen})
        calls = list(selection)
        self_ns, counts = Counter(), Counter(call.name for call in calls)
        for call in calls:
            self_ns[call.name] += call.self_ns
        assert {name: (self_ns[name], counts[name]) for name in counts} == reported(*options), options
        numbers = "id", "parent", "depth", "start_ns", "total_ns", "self_ns", "name"
        assert [[row[key] for key in numbers] for row in rows_of(*options)] == [
            [getattr(call, key) for key in numbers] for call in calls]
        table = list(selection.columns().calls())
        assert table == sorted(calls) and [call.id for call in table] == list(range(len(table)))
        for call in table:
            assert call.depth == (table[call.parent].depth + 1 if call.parent >= 0 else 0)
            assert call.parent < 0 or 0 <= call.start_ns - table[call.parent].start_ns <= table[call.parent].total_ns


@pytest.mark.parametrize("options, keywords", [
    (["--trace=off", "-T", "large@trace_on"], {"starts_off": True, "trigger": "large@trace_on"}),
    (["--no-libcall"], {"library_calls": False}), (["--match=glob", "-F", "*ts"], {"glob": True, "filter": "*ts"})])
def test_keywords_select_what_the_options_do(made, options, keywords):
    trace = lib.Trace(made / "values")
    calls = [(call.name, call.start_ns, call.self_ns) for call in trace.select(**keywords)]
    assert calls == [(row["name"], row["start_ns"], row["self_ns"]) for row in rows_of("-d", made / "values", *options)]
    assert 0 < len(calls) < trace.select().columns().count


def test_the_slowest_calls_are_the_librarys_longest_rows(made):
    calls = sorted(lib.Trace(made / "long").select(), key=lambda call: (-call.total_ns, call.start_ns))
    longest = [call for call in calls if call.name == "top"][:50]
    table = tracer("report", "-d", made / "long", "--slowest", "top", "--top", 50, "--format", "csv").stdout
    assert [(int(row[0]), int(row[1]), row[-1]) for row in list(csv.reader(io.StringIO(table)))[1:]] == [
        (call.total_ns, call.self_ns, f"top({call.args[0]})") for call in longest]


@pytest.mark.parametrize("options, keywords", [
    ([], {}), (["-F", "mid_b", "-H", "leaf_b"], {"filter": "mid_b", "hide": "leaf_b"})])
def test_own_times_add_up_to_reports(made, options, keywords):
    frame = lib.Trace(made / "long").select(**keywords).columns(own_times=True).to_pandas()
    sums = frame.assign(calls=frame["began"] == lib.Began.CALLED).groupby("name", observed=True)[["self_ns", "calls"]].sum()
    assert {name: tuple(row) for name, row in sums.iterrows()} == reported("-d", made / "long", *options, times="own")
    with pytest.raises(lib.NoTimesError):
        lib.Trace(TOP / "tests/traces/version-1").select().columns(own_times=True)


def test_columns_are_shared_with_numpy_and_pandas_and_outlive_the_trace(made):
    selection = lib.Trace(made / "long").select(filter="top")
    columns = selection.columns()
    arrays, frame = columns.to_numpy(), columns.to_pandas()
    assert all(numpy.shares_memory(frame[name].to_numpy(), numpy.asarray(column)) and
               numpy.shares_memory(arrays[name], numpy.asarray(column)) for name, column in columns.items())
    batches = [batch.to_numpy() for batch in selection.batches()]
    assert columns.call(-8).args == columns.call(4000 * 8 - 8).args != columns.call(0).args == (0,)
    del selection, columns
    gc.collect()
    assert len(batches) > 3 and frame["tid"].nunique() == 3
    assert {name: count for name, count in frame["name"].value_counts().items() if count} == {
        "leaf_a": 36000, "leaf_b": 24000, "mid_a": 12000, "mid_b": 12000, "top": 12000}
    order = numpy.concatenate([batch["id"] for batch in batches])
    for name, whole in arrays.items():
        assert numpy.array_equal(numpy.concatenate([batch[name] for batch in batches]), whole[order])


def test_a_table_of_millions_of_calls(made):
    tracer("record", made / "calls", 300_000)
    table = lib.Trace().select(filter="top").columns().to_numpy()
    assert numpy.array_equal(table["id"], numpy.arange(2_400_000))
    assert (table["depth"].reshape(-1, 8) == [0, 1, 2, 2, 1, 2, 2, 2]).all()
    assert table["self_ns"].sum() == table["total_ns"][::8].sum()
    # So long a trace is read by several threads where that can be, whose warnings count too.
    whole = tracer("report").stdout
    assert whole == run("taskset", "-c", min(os.sched_getaffinity(0)), TRACER, "report").stdout
    damage("tracer.data/events")
    assert whole != tracer("report").stdout == run("taskset", "-c", min(os.sched_getaffinity(0)), TRACER, "report").stdout
    with pytest.warns(lib.TraceWarning, match="damaged"):
        lib.Trace().select(depth=3, filter="mid_a").columns(own_times=True)


def test_selections_take_turns_and_may_be_abandoned(made):
    descriptors = len(os.listdir("/proc/self/fd"))
    trace = lib.Trace(made / "long")
    selections = [trace.select(filter="mid_a"), trace.select(notrace="mid_b", min_ns=1e0)]
    alone = [list(selection) for selection in selections]
    assert list(zip(*selections)) == list(zip(*alone))
    counts = []
    threads = [threading.Thread(target=lambda each=each: counts.append(each.columns().count)) for each in selections * 3]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(counts) == sorted(map(len, alone * 3))
    del trace, selections, threads, thread
    gc.collect()
    assert len(os.listdir("/proc/self/fd")) <= descriptors


def test_errors_have_types_and_no_advice_for_the_command_line(made, capfd):
    tracer("record", "--mode=profile", "-d", "sums", made / "calls", 1)
    tracer("record", "--clock=none", "-d", "timeless", made / "calls", 1)
    run("cp", "-r", "timeless", "newer")
    with open("newer/meta", "r+b") as meta:
        meta.seek(8)
        meta.write(b"\x63")
    for error, path, selection in [
            (lib.NoTraceError, "missing", {}), (lib.NoTraceError, ".", {}), (lib.TooNewError, "newer", {}),
            (lib.NoCallsError, "sums", {}), (lib.NoTimesError, "timeless", {"min_ns": 1}),
            (lib.InvalidError, made / "long", {"from_ns": 2, "to_ns": 1}), (lib.InvalidError, "timeless", {"depth": -1}),
            (lib.InvalidError, made / "long", {"min_ns": 0.5}),
            (lib.InvalidError, "timeless", {"trigger": "top@nonsense"}), (lib.InvalidError, "timeless", {"filter": []}),
            (lib.InvalidError, "timeless", {"tids": []}), (lib.InvalidError, "timeless\0", {})]:
        with pytest.raises(error) as caught:
            list(lib.Trace(path).select(**selection))
        assert not re.search(r" --?[a-z]|^-[FNCHL]", str(caught.value))
    assert capfd.readouterr() == ("", "")
    assert list(lib.Trace("timeless").select(notrace=[], hide=[])) == list(lib.Trace("timeless").select())
    assert "--mode=trace" in refusal("dump", "--format", "jsonl", "-d", "sums")
    assert {call.total_ns for call in lib.Trace("timeless").select()} == {0}
    assert "total_ns" not in rows_of("-d", "timeless")[0]


def test_damage_is_a_warning_or_if_strict_an_error(made):
    run("cp", "-r", made / "long", "tracer.data")
    damage("tracer.data/events")
    with pytest.warns(lib.TraceWarning, match="damaged") as caught:
        assert 0 < lib.Trace().select(filter="top").columns().count < 96000
    assert caught[0].filename == __file__
    with pytest.raises(lib.DamagedError):
        lib.Trace(strict=True).select().columns()
    with pytest.warns(lib.TraceWarning, match="did you mean top"):
        assert lib.Trace(made / "long").select(filter="tpo").columns().to_pandas().empty


@pytest.mark.parametrize("name", ["version-1", "version-1-processes", "uftrace-arm"])
def test_stored_traces_open(name):
    path = TOP / "tests/traces" / name
    with warnings.catch_warnings(action="ignore"):
        calls = Counter(call.name for call in lib.Trace(path).select() if call.began <= lib.Began.EARLIER)
    assert calls and calls == Counter({name: count for name, (_, count) in reported("-d", path).items()})
