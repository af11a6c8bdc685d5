"""tracer tui, through a real terminal."""

import re
from pathlib import Path

from support import TRACER, build, refusal, run, wait_for
from viewing import ODD_NAMES, record_odd_names, record_paths, record_recursion, terminal


def names(screen):
    return re.findall(r"\(\d+\) (\w+)", screen)


def test_graph_folds_and_moves():
    record_paths()
    with terminal(TRACER, "tui") as session:
        screen = session.wait("TOTAL TIME : FUNCTION", "tracer graph")
        assert " :  ├─(1) top\n" in screen and " :  │  └─(1) mid\n" in screen
        session.press("Down", "j", "Enter")
        assert names(session.wait("├▶(1) top", without="slow"))[:4] == ["prog", "main", "top", "side"]
        session.press("Down")
        session.wait("tracer graph: side")
        session.press("p", "l", "l")
        session.wait("tracer graph: slow")
        session.press("u", "u", "n", "c")
        session.wait("tracer graph: side", "├▶(1) deep", "└▶(1) rec")
        session.press("Home", "C")
        session.wait("(1) main ▶", without="top")
        session.press("E", "End")
        assert len(names(session.wait("100%", "tracer graph: leaf"))) == 17
        session.press("q")
        session.wait("status 0")


def test_search_opens_folds_and_goes_round():
    record_paths()
    with terminal(TRACER, "tui") as session:
        session.wait("tracer graph")
        session.press("C", "v", "/", "d", "x", "BSpace", "e", "Enter")
        session.wait("row 7 of")
        session.press("N")
        session.wait("(1) side", without="row 7 of")
        session.press("P")
        session.wait("row 7 of")
        session.press("/", "z", "Enter")
        session.wait("nothing here matches 'z'")


def test_report_function_and_info_views():
    record_paths()
    with terminal(TRACER, "tui") as session:
        session.wait("tracer graph")
        session.press("R")
        session.wait("*TOTAL TIME   SELF TIME        CALL  FUNCTION", "tracer report: main")
        session.press("s")
        session.wait("*SELF TIME")
        session.press("s")
        assert re.search(r" 6  leaf\n.* 3  rec\n", session.wait("*CALL", "tracer report: leaf"))
        session.press("Down", "Down", "g")
        callers, callees = session.wait("Back-trace", "(2) leaf").split("Call Graph")
        assert names(callers) == ["deep", "mid", "top", "main", "side", "main"]
        assert names(callees) == ["deep", "leaf"]
        session.press("Down", "r")
        session.wait("tracer report: mid")
        session.press("f", "Down", "Space", "Down", "Down", "Down", "Space", "Enter")
        session.wait("TOTAL MAX       *CALL", without="SELF TIME")
        session.press("I")
        session.wait("# system information", "exe image")
        session.press("h")
        session.wait("Fold or unfold")
        session.press("x", "G")
        session.wait("(1) prog")


def test_options_choose_the_first_view():
    record_paths("--mode=profile")
    with terminal(TRACER, "tui", "--report", "-f", "call", "-s", "func") as session:
        screen = session.wait("CALL *FUNCTION", "tracer report")
        assert re.findall(r"\d  (\w+)$", screen, re.M) == [
            "deep", "leaf", "main", "mid", "rec", "side", "slow", "top"]
        session.press("I")
        session.wait("exe image")


def test_sessions_and_ascii():
    record_paths(arguments=["spawn"])
    with terminal(TRACER, "tui", locale="C", rows=70) as session:
        session.wait("session #1", "session #2")
        session.press("Enter")
        session.wait("`-(1) worker")
        session.press("S", "Down", "Enter")
        session.wait("+-(1) top", without="worker")


def test_editor_opens_at_the_function(monkeypatch):
    run("uftrace", "record", "--no-libcall", "--srcline", build("call_paths.c", "-pg"))
    monkeypatch.setenv("VISUAL", "sh ./edit")
    Path("edit").write_text('echo "$@" > opened.new; mv opened.new opened')
    with terminal(TRACER, "tui") as session:
        session.wait("tracer graph")
        session.press("O")
        session.wait("no source line")
        session.press("Down", "O")
        wait_for(Path("opened").exists)
        line, path = Path("opened").read_text().strip().split(" ", 1)
        assert "int main(" in Path(path).read_text().splitlines()[int(line) - 1]
        session.wait("tracer graph: main")


def test_odd_names_and_a_changing_window():
    record_odd_names()
    with terminal(TRACER, "tui") as session:
        session.wait(*ODD_NAMES.values())
        session.tmux("resize-window", "-x", 5, "-y", 2)
        session.press("NPage", "Right", "z")
        session.tmux("resize-window", "-x", 80, "-y", 10)
        session.press("Left", "/")
        session.type("関")
        session.press("Enter")
        session.wait("tracer graph: naïve 関数")


def test_deep_tree():
    record_recursion(200_000)
    with terminal(TRACER, "tui", "-F", "start") as session:
        session.wait("tracer graph")
        session.press("End", "g")
        session.wait("Back-trace", "(1) bottom")


def test_needs_a_terminal():
    record_paths()
    assert "needs a terminal" in refusal("tui")
    with terminal("env", "TERM=no-such-kind", TRACER, "tui") as session:
        session.wait("set TERM", "status 1")
