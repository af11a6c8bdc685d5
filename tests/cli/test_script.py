"""tracer script, against what uftrace gives the same script."""

import ast
import os
import shlex
import sys
from pathlib import Path

import pytest
from support import TRACER, build, refusal, run, tracer

SHOWS_ALL = """
def uftrace_begin(ctx): print(("begin", {**ctx, "version": ctx["version"][0], "module": __name__}))
def uftrace_entry(ctx): print(("entry", ctx))
def uftrace_exit(ctx): print(("exit", ctx))
def uftrace_end(): print(("end", {}))
"""


@pytest.fixture(autouse=True)
def this_python(monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    directory = tmp_path_factory.mktemp("script")
    program = build("call_paths.c", "-pg", output=directory / "prog")
    run("uftrace", "record", "-A", "top@arg1,arg2/s", "-R", "top@retval", "-A", "rec@arg1", "-T", "mid@read=page-fault",
        program, cwd=directory)
    return directory


def script(text, *options, **keywords):
    Path("mine.py").write_text(text)
    return tracer("script", "-S", "mine.py", *options, **keywords)


def steps(result):
    return [ast.literal_eval(line) for line in result.stdout.splitlines()]


@pytest.mark.parametrize("addition, options", [
    ("", ""), ("", "-F mid -D 2"), ("", "-N side --no-libcall a b"), ("", "-t 1ms"), ("", "--no-args"),
    ("UFTRACE_FUNCS = ['^...$', 'leaf', 'dee']", ""), ("UFTRACE_FUNCS = ['s*']", "--match glob"),
])
def test_a_script_sees_what_it_sees_under_uftrace(made, addition, options):
    words = ["-d", made / "uftrace.data", *options.split()]
    ours = script(SHOWS_ALL + addition, *words).stdout
    assert ours == run("uftrace", "script", "-S", "mine.py", *words).stdout and "'duration'" in ours


def test_events_have_uftraces_names_and_text(made):
    ours = script('def uftrace_event(ctx): print({**ctx, "depth": 0})', "-d", made / "uftrace.data").stdout
    theirs = run("uftrace", "script", "-S", "mine.py", "-d", made / "uftrace.data").stdout
    assert "'read:page-fault', 'args': 'major=" in ours and "'diff:page-fault', 'args': 'major=+" in ours
    # uftrace drops some of the counters' events, and has the scheduler's from outside any call too.
    for kept in "read:page-fault", "linux:sched-out'":
        assert [line for line in ours.splitlines() if kept in line] == [line for line in theirs.splitlines() if kept in line]


def test_values_and_balanced_exits():
    tracer("record", "-a", "--no-libcall", build("typed_values.c", "-pg"))
    shown = script(SHOWS_ALL).stdout.replace("-inf", "'-inf'")
    entries, exits = ({ctx["name"]: ctx for step, ctx in map(ast.literal_eval, shown.splitlines()) if step == kind}
                      for kind in ("entry", "exit"))
    assert entries["integers"]["args"] == (-5, 4000000000, -2**63, 2**64 - 1, -3, -2000000000)
    assert entries["floats"]["args"] == (1.5, 0.1, 3.0, "-inf")
    assert entries["texts"]["args"] == ("x", '"q" \\ \n\033 é', "\\xff", "NULL")
    assert entries["named"]["args"][1:] == (1, 7) and exits["large"]["retval"] == 4000000000
    assert entries["shapes"]["args"][0] == "struct: shape{}"
    assert entries.keys() - exits.keys() == {"main", "quit"}


def test_threads_come_in_time_order(scripted, made):
    tracer("record", made / "prog", "spawn")
    seen = [ctx for _, ctx in steps(script(SHOWS_ALL))[1:-1]]
    assert len({ctx["tid"] for ctx in seen}) == 3
    assert seen == sorted(seen, key=lambda ctx: ctx["timestamp"])
    tracer("record", "--no-libcall", "-A", "ant@arg1", scripted, "a.b." * 2000)
    seen = [(ctx["name"], "args" in ctx) for step, ctx in steps(script(SHOWS_ALL)) if step == "entry"]
    assert seen == [("main", False), *[("ant", True), ("bee", False)] * 2000]


@pytest.mark.parametrize("command", ["record", "live", "script --record"])
def test_a_recording_takes_the_scripts_options(made, command):
    Path("mine.py").write_text("#\n# uftrace-option: -A top@arg1 -F top\n" + SHOWS_ALL)
    seen = steps(tracer(*command.split(), "-S", "mine.py", "-R", "top@retval", "-D", "1", made / "prog"))
    assert [(step, ctx.get("cmds"), ctx.get("args"), ctx.get("retval")) for step, ctx in seen] == [
        ("begin", (str(made / "prog"),), None, None), ("entry", None, (1,), None), ("exit", None, None, 3),
        ("end", None, None, None)]
    assert Path("tracer.data").exists() == (command != "live")


def test_failures_of_a_script_are_shown_and_give_its_status(made):
    trace = "-d", made / "uftrace.data"
    result = script('def uftrace_entry(ctx): print(ctx["args"][0])\ndef uftrace_end(): print("end")', *trace, status=1)
    assert result.stdout.split() == ["1", "2", "1", "0", "end"]
    assert result.stderr.count("KeyError") == 1 and "uftrace_entry failed" in result.stderr
    assert 'mine.py", line 1' in result.stderr and "<string>" not in result.stderr
    assert "SyntaxError" in script("def (", *trace, status=1).stderr
    assert script("import sys\ndef uftrace_entry(ctx): sys.exit(7)", *trace, status=7).stderr == ""
    script("import os\nos.kill(os.getpid(), 9)", *trace, status=137)
    Path("mine.py").write_text("def uftrace_entry(ctx): print('x' * 100000)")
    piped = run("sh", "-c", shlex.join(map(str, [TRACER, "script", "-S", "mine.py", *trace])) + " | head -c 3")
    assert (piped.stdout, piped.stderr) == ("xxx", "")


def test_a_script_has_its_own_directory_and_stdin_but_not_the_current_directory(made):
    Path("json.py").write_text("raise SystemExit(9)")
    Path("tools").mkdir()
    Path("tools/beside.py").write_text("word = 'beside'")
    Path("tools/mine.py").write_text("import beside\ndef uftrace_end(): print(beside.word, input())")
    assert tracer("script", "-S", "tools/mine.py", "-d", made / "uftrace.data", input="typed\n").stdout == "beside typed\n"
    assert sorted(os.listdir("tools")) == ["beside.py", "mine.py"]


def test_refusals(made):
    Path("mine.py").write_text("# uftrace-option: -F main stray\n")
    assert "-S" in refusal("script")
    assert "cannot read" in refusal("script", "-S", "missing.py")
    assert "Lua" in refusal("script", "-S", "mine.lua")
    assert "no option" in refusal("record", "-S", "mine.py", made / "prog")
    assert "python3" in refusal("script", "-S", "mine.py", "-d", made / "uftrace.data", env={"PATH": "/nowhere"})
