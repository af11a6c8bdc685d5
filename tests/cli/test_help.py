"""Help, manual pages and completion, which all come from the option tables."""

import os
import re
import shlex
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from support import TOP, TRACER, refusal, run, tracer
from viewing import record_odd_names, record_paths, terminal

PACKAGE = TOP / "utils" / "package"


def commands():
    return tracer("help", "--list").stdout.split()


def options_in(text):
    return set(re.findall(r"^ +(?:-\w, )?(--[\w-]+)", text, re.M))


def complete(*words):
    kind, prefix, *lines = tracer("help", "--complete", "--", *words).stdout.splitlines()
    return kind, prefix, [line.split("\t")[0] for line in lines]


def test_help_manual_and_completion_agree():
    assert {"record", "graph", "view", "help"} <= set(commands())
    for command in commands():
        text = tracer("help", command).stdout
        assert text == tracer(command, "--help").stdout and "\nExamples:\n" in text
        listed = options_in(text)
        assert listed == set(complete(command, "--")[2])
        page = tracer("help", "--man", command).stdout
        complaints = run("mandoc", "-Tlint", "-Wwarning", input=page, status=None).stdout
        assert [line for line in complaints.splitlines() if "missing date" not in line] == []
        shown = re.sub(".\b", "", run("mandoc", "-Tascii", "-Owidth=200", input=page).stdout)
        assert listed == options_in(shown)
        assert all(line in shown for line in re.findall(r"^  (tracer .*)", text, re.M))


def test_examples_use_real_options():
    for command in commands():
        for line in re.findall(r"^  tracer (.*)", tracer("help", command).stdout, re.M):
            tracer("--help", *shlex.split(line.split(" | ")[0]))


def test_mistakes_get_a_suggestion():
    assert "did you mean graph" in refusal("help", "grpah")
    assert "tracer help" in refusal("help", "zzzzzz")
    assert "--flame-graph" in refusal("dump", "--flamegraph")


def test_completion_follows_the_line():
    record_paths("-d", "other")
    assert complete("rep") == ("words", "", ["replay", "report"])
    assert complete("--no-pager", "dump", "--format", "p")[2] == ["plain", "perfetto", "pprof"]
    assert complete("dump", "--format=s") == ("words", "--format=", ["svg"])
    assert complete("replay", "-F", "s") == ("words", "", [])
    assert complete("replay", "-dother", "-Fsi") == ("words", "-F", ["side"])
    assert complete("graph", "--data=other", "-D", "2", "ma")[2] == ["main"]
    assert complete("report", "-d", "")[0] == "directories"
    assert complete("view", "-o", "")[0] == "files"
    assert complete("record", "-t", "1ms", "")[0] == complete("./pr")[0] == "programs"
    assert complete("record", "./prog", "-")[0] == "files"


@contextmanager
def shell(name):
    """An interactive shell with tracer's completion, in which `show` prints its words."""
    Path("functions").mkdir()
    shutil.copy(PACKAGE / "completion.zsh", "functions/_tracer")
    setup = {
        "bash": f". /usr/share/bash-completion/bash_completion; . '{PACKAGE}/completion.bash'",
        "zsh": "fpath=($PWD/functions $fpath); autoload -U compinit; compinit -u -D; bindkey -e",
    }
    Path(".zshrc").write_text(f"""{setup[name]}
        PS1='ready> '; HISTFILE=; PATH='{Path(TRACER).parent}':$PATH
        show() {{ printf '[%s]' "$@"; echo; }}""")
    start = ["bash", "--rcfile", ".zshrc"] if name == "bash" else ["zsh", "-d"]
    with terminal("env", f"ZDOTDIR={os.getcwd()}", *start) as session:
        session.wait("ready>")
        yield session


@pytest.mark.parametrize("name", ["bash", "zsh"])
def test_completion_in_a_shell(name):
    record_odd_names()
    shutil.copytree("tracer.data", "my trace")
    with shell(name) as session:
        for typed, expected in [
                ("gra", "[graph]"),
                ("dump --flam", "[dump][--flame-graph]"),
                ("dump --format=perf", "[dump][--format=perfetto]"),
                ("graph -d my", "[graph][-d][my trace"),
                ("graph -d my\\ trace ns::B", "[graph][-d][my trace][ns::Box::get]"),
                ("replay -F \\$", "[replay][-F][$(touch made)]"),
                ("replay --filter=x", "[replay][--filter=x;y]")]:
            session.type(f"tracer {typed}\t\x01show \n")
            session.wait(f"[tracer]{expected}")
    assert not Path("made").exists()
