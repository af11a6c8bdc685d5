"""tracer tui, through a real terminal."""

import re
from pathlib import Path

import pytest
from support import TRACER, build, refusal, run, wait_for
from viewing import ODD_NAMES, record_odd_names, record_paths, record_recursion, terminal


def names(screen):
    return re.findall(r"\(\d+\) (\w+)", screen)


def comparable(session, flags):
    """Without the tool's name and a box's last corner, which uftrace omits."""
    screen = re.sub(r"uftrace(?!\.data)", "tracer", session.tmux("capture-pane", flags)).replace("┘", "")
    screen = re.sub(r"(tracer version: ).*\)", r"\1", screen)
    return re.sub(r"^(.*(?:tracer|session).*?) +(│|\d+%)$", r"\1 \2", screen, flags=re.M)


# Each step is some keys, and a text that uftrace shows only once it has taken them all.
TOURS = {
    "folding": ([], [("j j Enter", "├▶(1) top"), ("e", "(1) slow"), ("c", "└▶(1) mid"), ("n C", "└▶(1) rec"),
                     ("p", "└▶(1) side"),
                     ("Home E End", "100%"), ("u", "▶(1) rec"), ("Home C l", "├▶(1) top"),
                     ("l l", "├▶(1) deep"), ("p", "└▶(1) mid")]),
    "function": ([], [("End g", "for 'leaf'"), ("j j j Enter", "(1) main"), ("Home j E", "(1) mid"),
                      ("R j g", "for 'top'"), ("End r", "report:")]),
    "report": ([], [("R", "*TOTAL TIME"), ("s", "*SELF TIME"), ("s", "*CALL"), ("s", "*TOTAL TIME"),
                    ("f j Space j Space j Space", "[ x ] TOTAL MAX"), ("Enter s", "*TOTAL AVG"),
                    ("f Space q s", "*TOTAL MIN")]),
    "boxes": ([], [("h", "Help:"), ("x f", "graph mode"), ("f / d x BSpace e", "  de "),
                   ("Enter", "3 match"), ("> > > >", " 54%"), ("<", " 50%"), ("Escape k", "[line:")]),
    "siblings": ([], [("v j j j n", "curr: 5 "), ("u u E l l", "last: 11 "), ("E l", "├▶(1) deep"), ("r", "report:"),
                      ("n n", "curr: 5 "), ("G R", "curr: 0 ")]),
    "titles": (["-f", "all"], [("v g r End g j n", "curr: 3 "), ("p", "├▶(1) leaf"), ("Enter", "last: 3 "),
                               ("u e", "last: 15 "), ("C", "last: 3 ")]),
    "info": ([], [("I", "system information"), ("End", "100%")]),
    "star": (["--report", "-s", "func"], [("s", "*SELF TIME"), ("f Space Enter", "*CALL")]),
    "no columns": (["--report", "-f", "none"], [("End", "100%")]),
    "bare": (["-f", "none"], [("j j g", "for 'top'")]),
    "all columns": (["--report", "-f", "total,total-min,total-max,self,self-avg,call", "-s", "total"],
                    [("j s", "*TOTAL MIN")]),
}


def follow(options, steps, rows=40):
    with (terminal("uftrace", "tui", *options, columns=200, rows=rows) as theirs,
          terminal(TRACER, "tui", *options, columns=200, rows=rows) as ours):
        theirs.wait("0%")
        ours.wait("0%")
        flags = "-pe"
        for keys, sign in [("", "0%"), *steps]:
            flags = "-p" if "/" in keys else flags  # colours count until ours underlines a match
            for session in (theirs, ours) if keys else ():
                session.press(*keys.split())
            theirs.wait(sign)
            try:
                wait_for(lambda flags=flags: comparable(ours, flags) == comparable(theirs, flags))
            except AssertionError:
                assert comparable(ours, flags) == comparable(theirs, flags), keys


@pytest.mark.parametrize("tour", TOURS)
def test_screens_are_uftraces(tour):
    run("uftrace", "record", "--no-libcall", "--no-event", "--srcline", build("call_paths.c", "-pg"))
    follow(*TOURS[tour])


def test_scrolling_is_uftraces():
    run("uftrace", "record", "--no-event", "--srcline", build("call_paths.c", "-pg"))
    follow([], [("v NPage", "curr: 7 "), ("NPage", "curr: 16 "), ("z", "top: 13 "), ("End PPage", "curr: 20 "),
                ("PPage", "curr: 11 "), ("z", "top: 6 "), ("Home / l e a f Enter", "curr: 7 "), ("> v", "6 match"),
                ("k", "[line:")], rows=10)


def test_centring_near_the_end_is_uftraces(scripted):
    run("uftrace", "record", "--no-event", "--srcline", scripted,
        "ab.c.d.e..bc.d.e.fa.b.c...cd.e.f.gh.a.bc.d....dabcdefgh.........e.fa.b.c.d..g.h.")
    follow([], [("v" + " j" * 39, "curr: 61 "), ("z", "top: 49 "), ("End k z", "curr: 67 ")], rows=20)


def test_session_list_is_uftraces():
    run("uftrace", "record", "--no-event", "--srcline", build("call_paths.c", "-pg"), "spawn")
    follow([], [("j Enter", "FUNCTION"), ("S", "Key "), ("j", "session(s)"), ("j j Enter", "Help:")])


def test_a_session_is_entered_at_the_top_with_its_folds():
    run("uftrace", "record", "--no-event", "--srcline", build("call_paths.c", "-pg"), "spawn")
    follow([], [("v j Enter j j j j Enter", "├▶(1) top"), ("S", "Key "), ("Enter", "curr: 0 "), ("j j", "curr: 3 "),
                ("S k Enter S", "Key "), ("j Enter", "├▶(1) top")])


def test_graph_folds_and_moves():
    record_paths()
    with terminal(TRACER, "tui") as session:
        screen = session.wait("TOTAL TIME : FUNCTION", "tracer graph: session")
        assert " :  ├─(1) top\n" in screen and " :  │  └─(1) mid\n" in screen
        session.press("Down", "j", "Enter")
        screen = session.wait("├▶(1) top", "source location is not available", without="slow")
        assert names(screen)[:4] == ["prog", "main", "top", "side"]
        session.press("Home", "C")
        session.wait(":▶(1) main", without="top")
        session.press("E", "End")
        assert len(names(session.wait("100%", "slow"))) == 17
        session.press("q")
        session.wait("status 0")


def test_search_looks_behind_and_in_folds_when_it_must():
    record_paths()
    with terminal(TRACER, "tui") as session:
        session.wait("tracer graph")
        session.press("C", "/", "d", "e", "e", "Enter")
        session.wait('searching "dee"  (2 match', "(1) side")
        session.press("End", "/", "m", "a", "Enter", "v")
        session.wait("curr: 1 ")
        session.press("v", "/", "z", "Enter")
        session.wait("(0 match")


def test_the_count_of_matches_follows_the_search_and_the_view():
    record_paths()
    with terminal(TRACER, "tui") as session:
        session.wait("tracer graph")
        for keys, count in [("/ l e a f Enter", 6), ("u", 5), ("R", 1), ("/ e Enter", 4), ("G u E", 12)]:
            session.press(*keys.split())
            session.wait(f"({count} match")


def test_function_and_info_views():
    record_paths()
    with terminal(TRACER, "tui") as session:
        session.wait("tracer graph")
        session.press("R", "/", "d", "e", "e", "Enter", "Enter", "j", "E")
        callers, callees = session.wait("Back-trace", "(1) top").split("= Call Graph")
        assert names(callers) == ["deep", "mid", "top", "main", "deep", "side", "main"]
        assert names(callees) == ["deep", "leaf"]
        session.press("Escape")
        session.wait(without="searching")
        session.press("I")
        session.wait("# system information", "exe image", "tracer version: v")
        session.press("G")
        session.wait("(1) prog")


def test_boxes_scroll_in_a_low_window():
    record_paths()
    with terminal(TRACER, "tui", "--report", rows=10) as session:
        session.wait("tracer report")
        session.press("h", *["Down"] * 25)
        session.wait("Quit", without="Help:")
        session.press("x", "f", *["j"] * 12, "Space")
        session.wait("[ x ] SIZE")


def test_options_choose_the_first_view():
    record_paths("--mode=profile")
    with terminal(TRACER, "tui", "--report", "-f", "call", "-s", "func") as session:
        screen = session.wait("*CALL  FUNCTION", "tracer report")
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
        session.wait("call_paths.c [line:")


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
        session.wait('searching "関"  (1 match')
        session.press("g")
        session.wait("for 'naïve 関数'")


def test_deep_tree():
    record_recursion(200_000)
    with terminal(TRACER, "tui", "-F", "start") as session:
        session.wait("tracer graph")
        session.press("End", "g")
        session.wait("Back-trace", "(1) bottom")
        session.press("j", "E", "End", "k", "k", "g")
        session.wait("for 'start'")


def test_needs_a_terminal():
    record_paths()
    assert "needs a terminal" in refusal("tui")
    with terminal("env", "TERM=no-such-kind", TRACER, "tui") as session:
        session.wait("set TERM", "status 1")
