"""Each format through its real consumer: the exact order, and a wrong order as the control."""

import os
import re
from pathlib import Path
from types import SimpleNamespace

import order_scores as scores
import pytest
from ordering import FIRST_CALLS, LLD, LLVM, compile_objects, layout, link, obeys, record
from support import build_text, refusal, run, tracer


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    top = tmp_path_factory.mktemp("app")
    objects = compile_objects(top / "release")
    traced = link(compile_objects(top / "pg", "-pg"), top / "pg" / "app", "-pg")
    tracer("record", "-d", top / "data", "--", traced, env={**os.environ, "XDG_CACHE_HOME": str(top)})
    release = link(objects, top / "app", "-Wl,-q")
    return SimpleNamespace(objects=objects, release=release, data=top / "data",
                           order=["order", "-d", top / "data", "--binary", release])


def with_lld(app, file):
    return link(app.objects, "out", *LLD, f"-Wl,--symbol-ordering-file={file},--fatal-warnings")


def with_gold(app, file):
    return link(app.objects, "out", "-fuse-ld=gold", f"-Wl,--section-ordering-file={file}")


def with_ld(app, file):
    return link(app.objects, "out", "-fuse-ld=bfd", f"-Wl,-T,{file}")


def with_lld_script(app, file):
    return link(app.objects, "out", *LLD, f"-Wl,-T,{file}")


def with_mold(app, file):
    run("ld.bfd", "-r", "-T", file, *app.objects, "-o", "all.o")
    return link(["all.o"], "out", "-fuse-ld=mold")


def with_bolt(app, file):
    run(LLVM / "llvm-bolt", app.release, "-o", "out", "-reorder-functions=user", f"-function-order={file}")
    return Path("out").resolve()


CONSUMERS = [("lld", with_lld, "--symbol-ordering-file=order"),
             ("gold", with_gold, "--section-ordering-file=order"),
             ("ld", with_ld, "-Wl,-T,order"), ("ld", with_lld_script, "-Wl,-T,order"),
             ("ld", with_mold, "ld.bfd -r -T order"), ("bolt", with_bolt, "-function-order=order")]


def swapped(names):
    return [{"alpha": "omega", "omega": "alpha"}.get(name, name) for name in names]


@pytest.mark.parametrize("format, consume, flag", CONSUMERS)
def test_consumer_gives_the_exact_order(app, format, consume, flag):
    assert flag in tracer(*app.order, "--format", format, "-o", "order").stderr
    binary = consume(app, "order")
    assert obeys(binary, FIRST_CALLS), layout(binary)
    assert run(binary).stdout == run(app.release).stdout
    assert "in order: 100.0%" in tracer("order", "--verify", "order", "--binary", binary).stdout
    assert "calls that are listed: 100.0%" in tracer(*app.order, "--score", "order").stdout

    Path("wrong").write_text("".join(swapped(re.split("(alpha|omega)", Path("order").read_text()))))
    binary = consume(app, "wrong")
    assert obeys(binary, swapped(FIRST_CALLS)) and not obeys(binary, FIRST_CALLS)
    tracer("order", "--verify", "order", "--binary", binary, "--min-match", "95", status=1)


@pytest.mark.parametrize("format, consume", [("ld", with_ld), ("ld", with_mold), ("bolt", with_bolt)])
def test_only_the_static_that_ran_moves(app, format, consume):
    tracer(*app.order, "--format", format, "-o", "order")
    listing = run("nm", "-nS", consume(app, "order")).stdout
    sizes = [int(size, 16) for size in re.findall(r"^\S+ (\S+) t util$", listing, re.M)]
    after_entry = re.search(r" left_entry\n\S+ (\S+) t util\n\S+ \S+ [tT] alpha\n", listing)
    assert len(set(sizes)) == 2 and int(after_entry[1], 16) == min(sizes)


def test_call_graph_leaves_out_what_lld_would_confuse(app):
    result = tracer(*app.order, "--format", "lld-callgraph", "-o", "graph")
    calls = scores.read_calls(Path("graph").read_text())
    assert ("right_entry", "scaled.constprop.0", 1) in calls and ("main", "alpha", 1) in calls
    assert "util" not in Path("graph").read_text() and "cannot name 1 of" in result.stderr


def test_call_graph_of_a_chain_gives_the_exact_order():
    Path("chain.c").write_text("volatile int sink;\n" + "".join(
        f"__attribute__((noinline)) void {name}(void) {{ {callee} sink++; }}\n"
        for name, callee in [("c", ""), ("idle", ""), ("a", "c();"), ("b", "a();")]
    ) + "int main(void) { for (int i = 0; i < 50; i++) b(); }\n")
    objects = compile_objects("obj", "-pg", sources=[Path("chain.c").resolve()])
    record(link(objects, "chain", "-pg"))
    graph = tracer("order", "--format", "lld-callgraph").stdout
    assert sorted(graph.splitlines()) == ["a c 50", "b a 50", "main b 50"]
    for text, order in [(graph, "main b a c"), ("main c 50\nc b 50\nb a 50\n", "main c b a")]:
        Path("graph").write_text(text)
        assert obeys(link(objects, "out", *LLD, "-Wl,--call-graph-ordering-file=graph",
                          "-Wl,--call-graph-profile-sort=hfsort,--fatal-warnings"), order.split())


def test_temporal_traces_drive_llvm_profdata(app):
    def order_from(traces):
        run(LLVM / "llvm-profdata", "order", traces, "-o", "order")
        return [line for line in Path("order").read_text().splitlines() if not line.startswith("#")]

    assert "llvm-profdata order traces" in tracer(*app.order, "--format=temporal", "-o", "traces").stderr
    names = [name.replace("C2Ev", "C1Ev") for name in order_from("traces")]
    assert names == FIRST_CALLS and obeys(with_lld(app, "order"), FIRST_CALLS)
    Path("wrong").write_text("".join(swapped(re.split("(alpha|omega)", Path("traces").read_text()))))
    assert order_from("wrong")[1] == "alpha"


FOLDED = """
volatile int sink;
__attribute__((noinline)) void idle(void) { sink *= 3; }
__attribute__((noinline)) void last(void) { sink += 2; }
__attribute__((noinline)) void twin_idle(void) { sink++; }
__attribute__((noinline)) void twin_called(void) { sink++; }
int main(void) { twin_called(); last(); return 0; }
"""


@pytest.mark.parametrize("format, flags", [
    ("lld", [*LLD, "-Wl,--symbol-ordering-file=order"]),
    ("gold", ["-fuse-ld=gold", "-Wl,--section-ordering-file=order"])])
def test_folded_functions_move_under_either_name(format, flags):
    common = ["-O2", "-ffunction-sections", "-fno-ipa-icf", "-Wl,--icf=all"]
    record(build_text(FOLDED, "-O2", "-pg", "-fno-ipa-icf", output="traced"))
    tracer("order", "--binary", build_text(FOLDED, *common, *flags[:-1]), "--format", format, "-o", "order")
    names = layout(build_text(FOLDED, *common, *flags))
    start = names.index("main")
    assert sorted(names[start + 1:start + 3]) == ["twin_called", "twin_idle"] and names[start + 3] == "last"


def test_empty_function_lends_its_neighbour_no_name():
    text = """void empty(void) { __builtin_unreachable(); }
    static __attribute__((noinline)) int real(int n) { return n * n - 1; }
    int next(int n) { return real(n); }
    int main(int argc, char **argv) { return real(argc); }"""
    program = build_text(text, "-O1", "-fno-toplevel-reorder")
    addresses = {name: address for address, name in re.findall(r"(\w+) . (\w+)", run("nm", program).stdout)}
    assert addresses["empty"] == addresses["real"]
    record(program)
    for command in (["order"], ["order", "--format=lld-callgraph"], ["report"]):
        names = tracer(*command).stdout.split()
        assert "real" in names and "empty" not in names


def test_cold_part_stays_behind():
    text = """#include <stdlib.h>
    volatile int sink;
    __attribute__((noinline, cold)) void complain(void) { sink = 0; }
    __attribute__((noinline)) void last(void) { sink += 2; }
    __attribute__((noinline)) void split(void) { if (sink > 9) { complain(); abort(); } sink++; }
    int main(void) { split(); last(); return 0; }"""
    record(build_text(text, "-O2", "-pg", output="traced"))
    tracer("order", "--binary", build_text(text, "-O2", "-ffunction-sections"), "--format=ld", "-o", "order")
    binary = build_text(text, "-O2", "-ffunction-sections", "-Wl,-T,order")
    assert "split.cold" in layout(binary) and obeys(binary, ["main", "split", "last"])


@pytest.mark.parametrize("format, flags", [
    ("lld", [*LLD, "-Wl,--symbol-ordering-file=order"]), ("ld", ["-Wl,-T,order"]),
    ("gold", ["-fuse-ld=gold", "-Wl,--section-ordering-file=order"])])
def test_names_outside_ascii(format, flags):
    text = "void idle(void) {} void früh(void) {} void zwölf$(void) {} int main(void) { zwölf$(); früh(); }"
    record(build_text(text, "-pg"))
    tracer("order", "--format", format, "-o", "order")
    binary = build_text(text, "-ffunction-sections", *flags)
    assert obeys(binary, ["main", "zwölf$", "früh"])
    assert "(3 of 3)" in tracer("order", "--verify", "order", "--binary", binary).stdout


def test_bad_options_leave_the_old_output(app):
    Path("order").write_text("kept\n")
    assert "lld|" in refusal(*app.order, "--format", "coff", "-o", "order")
    assert "drop --algorithm" in refusal(*app.order, "--format=temporal", "--algorithm=c3", "-o", "order")
    assert "percentage" in refusal(*app.order, "--min-match", "120", "-o", "order")
    assert "app" in refusal(*app.order, "--module", "libnone", "-o", "order")
    refusal("order", "-d", "missing", "-o", "order")
    assert Path("order").read_text() == "kept\n" and os.listdir() == ["order"]
