"""The algorithms against LLVM's on the same input, and the page model against real links."""

import os
import random
from types import SimpleNamespace

import order_scores as scores
import pytest
from ordering import LLD, LLVM, evidence, layered_program, link, record
from support import build_text, refusal, run, tracer


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    top = tmp_path_factory.mktemp("layered")
    (top / "app.c").write_text(layered_program(seed=1))
    run("gcc", "-pg", "-ffunction-sections", "-falign-functions=16", "-c", "app.c", cwd=top)
    binary = link([top / "app.o"], top / "app", "-pg", *LLD)
    chance = random.Random(1)
    # Each once: the scores here count a sequence once, whatever its weight.
    masks = sorted({chance.getrandbits(12) & chance.getrandbits(12) | 1 for _ in range(10)})
    inputs = []
    for mask in masks:
        inputs += ["-d", top / f"{mask}.data"]
        tracer("record", *inputs[-2:], "--", binary, mask, env={**os.environ, "XDG_CACHE_HOME": str(top)})
    order = ["order", *inputs]
    tracer(*order, "--format=lld-callgraph", "-o", top / "graph")
    tracer(*order, "--format=temporal", "-o", top / "traces")
    return SimpleNamespace(top=top, binary=binary, order=order, inputs=inputs,
                           calls=scores.read_calls((top / "graph").read_text()),
                           sequences=scores.read_sequences((top / "traces").read_text()))


def linked(app, *flags):
    return scores.functions(link([app.top / "app.o"], "out", "-pg", *LLD, *flags))


def ours(app, algorithm):
    tracer(*app.order, "--algorithm", algorithm, "-o", "order")
    return linked(app, "-Wl,--symbol-ordering-file=order")


def by_lld(app, algorithm):
    return linked(app, f"-Wl,--call-graph-ordering-file={app.top}/graph",
                  f"-Wl,--call-graph-profile-sort={algorithm}")


def by_profdata(app):
    run(LLVM / "llvm-profdata", "order", app.top / "traces", "-o", "theirs")
    return linked(app, "-Wl,--symbol-ordering-file=theirs")


def mean_pages(app, layout):
    return sum(len({page for name in sequence for page in scores.pages_of(*layout[name])})
               for sequence in app.sequences) / len(app.sequences)


@pytest.mark.parametrize("algorithm, counterpart", [("c3", "hfsort"), ("cdsort", "cdsort")])
def test_call_graph_algorithms_keep_up_with_lld(app, algorithm, counterpart):
    theirs = scores.closeness(by_lld(app, counterpart), app.calls)
    assert scores.closeness(ours(app, algorithm), app.calls) >= 0.97 * theirs
    assert scores.closeness(linked(app), app.calls) < 0.8 * theirs


def test_bp_keeps_up_with_llvm_profdata(app):
    theirs = scores.fault_area(by_profdata(app), app.sequences)
    assert scores.fault_area(ours(app, "bp"), app.sequences) <= 1.03 * theirs
    assert scores.fault_area(linked(app), app.sequences) > 1.2 * theirs


def test_auto_touches_the_fewest_pages(app):
    rivals = [ours(app, "first"), by_lld(app, "cdsort"), by_profdata(app)]
    assert mean_pages(app, ours(app, "auto")) < min(mean_pages(app, rival) for rival in rivals)


@pytest.mark.parametrize("algorithm", ["auto", "first", "c3", "cdsort", "bp"])
def test_prediction_holds_and_inputs_commute(app, algorithm):
    result = tracer(*app.order, "--algorithm", algorithm)
    table = evidence(result.stderr)
    assert table["today"][0] == pytest.approx(mean_pages(app, scores.functions(app.binary)), abs=0.5)
    assert table["with this order"][0] == pytest.approx(mean_pages(app, ours(app, algorithm)), rel=0.05)
    assert table["packed minimum"][0] <= table["with this order"][0] < table["today"][0]
    assert evidence(tracer(*app.order, "--score", "order").stdout) == table
    backwards = [word for path in app.inputs[::-2] for word in ("-d", path)]
    assert tracer("order", *backwards, "--algorithm", algorithm).stdout == result.stdout


def test_first_calls_merge_over_threads_and_processes():
    record(build_text("""#include <pthread.h>
    #include <sys/wait.h>
    #include <unistd.h>
    void a(void) {} void b(void) {} void c(void) {} void d(void) {}
    void *thread(void *unused) { c(); d(); return 0; }
    int main(void) {
        pthread_t id;
        d();
        pthread_create(&id, 0, thread, 0);
        pthread_join(id, 0);
        if (!fork()) { b(); _exit(0); }
        wait(0);
        a();
    }""", "-pg"))
    for choice in ([], ["--algorithm=first"]):
        assert tracer("order", *choice).stdout.split() == ["main", "d", "thread", "c", "b", "a"]


def test_weight_lets_an_input_go_first():
    program = build_text("""void a1(void) {} void a2(void) {} void b1(void) {} void b2(void) {}
    int main(int argc, char **argv) { if (argc > 1) b1(), b2(); else a1(), a2(); }""", "-pg")
    a, b = record(program, data="a"), record(program, "b", data="b")
    first = ["order", "--algorithm=first"]
    assert tracer(*first, "-d", a, "-d", b).stdout.split() == ["main", "a1", "b1", "a2", "b2"]
    assert tracer(*first, "-d", a, "--weight=9", "-d", b).stdout.split() == ["main", "b1", "b2", "a1", "a2"]


def test_module_selects_a_library():
    library = build_text("void early(void) {} void late(void) {} void api(void) { late(); early(); }",
                         "-pg", "-shared", "-fPIC", output="libwork.so.1")
    record(build_text("void api(void); int main(void) { api(); }", "-pg", library))
    assert tracer("order", "--module", "prog").stdout.split() == ["main"]
    for choice in ([], ["--module", "libwork"], ["--module", library], ["--binary", library]):
        assert tracer("order", *choice).stdout.split() == ["api", "late", "early"]


def test_first_mode_has_no_call_graph():
    record(build_text("void a(void) {} void b(void) {} int main(void) { b(); a(); b(); }"), mode="first")
    assert [name for name in tracer("order").stdout.split() if len(name) == 1] == ["b", "a"]
    assert "--mode=profile" in refusal("order", "--algorithm=cdsort")
    assert "--mode=profile" in refusal("order", "--format=lld-callgraph")
