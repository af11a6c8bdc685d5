"""uftrace's command line: every option is taken or refused by name, and option files work."""

import re
from pathlib import Path

import pytest
from support import build, call_counts, refusal, run, tracer

REFUSED = {"agent", "host", "kernel-depth", "kernel-full", "kernel-only", "port", "run-cmd", "watch"}
COMMANDS = ["live", "record", "replay", "report", "graph", "dump", "info", "tui", "script"]


def test_every_option_of_uftrace_is_known():
    usage = run("uftrace", "--help", "--no-pager").stdout
    options = re.findall(r"^  (?:-(\w),? +|    )--([\w-]+)", usage, re.M)
    assert len(options) > 80
    helps = "".join(tracer(command, "--help").stdout for command in COMMANDS)
    for letter, name in options:
        if re.search(rf"{f'-{letter}, ' if letter else ''}--{name}\s", helps):
            continue
        for spelling in [f"--{name}", f"-{letter}"][: 1 + bool(letter)]:
            message = tracer("record", spelling, "1", "--help", status=None).stderr
            assert "unknown" not in message and "ambiguous" not in message
            assert (f"--{name}: " in message and "not supported" in message) == (name in REFUSED), name


def test_the_schedulers_events_may_be_asked_for_by_name():
    program = build("waiting.c", "-pg")
    tracer("record", program, "n", events=True)
    has_events = "linux:schedule" in call_counts()
    for events in "linux:schedule", "linux:*", "linux:sched-in;linux:task-exit":
        tracer("record", "--no-event", "-E", events, program, "n")
        assert ("linux:schedule" in call_counts()) == has_events
    assert "--list-event" in refusal("record", "-E", "linux:schedule;linux:other", program)


def test_switches_may_be_spelt_with_hyphens(scripted):
    switches = ["--disable", "-T", "bee@trace-on", "-T", "cat@trace-off", "--no-libcall", "-f", "none"]
    with_hyphens = tracer("live", *switches, scripted, "a.b.c.a.").stdout
    assert with_hyphens == tracer("live", *(word.replace("e-o", "e_o") for word in switches), scripted, "a.b.c.a.").stdout
    assert with_hyphens == "  bee();\n"


@pytest.mark.parametrize("command", COMMANDS)
def test_general_options_go_before_or_after_any_command(command):
    general = ["--no-pager", "--no-event", "--libmcount-path=.", "--color", "no", "--demangle", "no"]
    for words in ([*general, command], [command, *general]):
        assert tracer(*words, "--help").stdout.startswith(f"Usage: tracer {command} ")


@pytest.fixture(scope="module")
def abbreviations():
    """Each word that uftrace takes for an option: (word, the option, whether it has a value)."""
    def complaint(word):
        return run("uftrace", "info", word, status=None).stderr

    # An empty name is a prefix of all, so getopt lists them, but for an alias.
    names = [*re.findall(r"'--([\w-]+)'", complaint("--=")), "library-path"]
    assert len(names) > 90
    found = []
    for name in names:
        has_value = "requires an argument" in complaint(f"--{name}")
        for prefix in (name[:length] for length in range(1, len(name) + 1)):
            if prefix == name or sum(other.startswith(prefix) for other in names) == 1:
                found.append((prefix, name, has_value))
    assert {("ou", "output-fields", True), ("sy", "symbols", False), ("b", "buffer", True)} < set(found)
    return found


@pytest.mark.parametrize("command", COMMANDS)
def test_abbreviations_mean_what_they_mean_to_uftrace(abbreviations, command):
    own = set(re.findall(r"--([\w-]+)", tracer(command, "--help").stdout)) & {"keep", "output"}
    for prefix, name, has_value in abbreviations:
        # The complaint about a missing or a surplus value names the option in full.
        message = refusal(command, f"--{prefix}" if has_value else f"--{prefix}=1")
        assert f" --{prefix if prefix in own else name} " in message.replace(f"option --{prefix} needs", "")


def test_abbreviations_may_precede_the_command(abbreviations):
    values = {"color": "no", "clock": "mono", "demangle": "no", "diff-policy": "abs", "format": "normal",
              "match": "glob", "opt-file": "/dev/null", "signal": "SIGUSR1@finish", "script": "/dev/null", "sort": "self",
              "time-range": "1ms~", "with-syms": "."}
    words = [word for prefix, name, has_value in abbreviations
             if name not in REFUSED | {"version"} and prefix != "keep"
             for word in [f"--{prefix}", values.get(name, "1")][: 1 + has_value]]
    for command in COMMANDS:
        assert tracer(*words, command).stdout.startswith(f"Usage: tracer {command} ")


def test_uftrace_settles_no_abbreviation_of_a_command_that_it_lacks():
    assert "ambiguous" in refusal("order", "--b", "prog")


def test_commands_that_only_uftrace_has():
    assert "not supported" in refusal("recv")


def test_an_option_file_may_hold_the_command_and_the_program():
    build("scripted.c", "-pg")
    Path("options").write_bytes(
        "\ufeff# saved on Windows\r\nrecord\t-d 'my trace'  # where\r\n\r\n"
        " --no-libcall\u00a0-D 1 --no-event\r\n./prog ab...\r\n".encode())
    tracer("--opt-file", "options", "-D", "2")
    assert call_counts("-d", "my trace") == {"main": 1, "ant": 1}
    assert call_counts("--opt-file=options") == {"main": 1}
    tracer("record", "--opt-file", "options", "-D", "2", "./prog", "c")
    assert call_counts("-d", "my trace") == {"main": 1, "cat": 1}


def test_bad_option_files():
    assert "missing" in tracer("replay", "--opt-file", "missing", status="failure").stderr
    Path("open").write_text("-D 1\n-F 'main\n")
    assert "open:2" in refusal("replay", "--opt-file", "open")
    Path("loop").write_text("--opt-file loop")
    assert "another option file" in refusal("replay", "--opt-file", "loop")


def test_a_log_file_takes_warnings_but_not_the_failure():
    tracer("record", build("scripted.c", "-pg"))
    assert tracer("replay", "--logfile", "log", "-F", "nothing").stderr == ""
    assert "matches no function" in Path("log").read_text()
    refusal("replay", "--logfile", "log", "-d", "missing")


def test_a_program_on_the_path_comes_before_one_in_the_current_directory():
    build("waiting.c", "-pg", output="test")
    words = ["--no-event", "-f", "none", "-F", "work", "-D", "1", "test", "w"]
    assert "work" not in tracer(*words, status=None).stdout
    assert tracer(*words[:-2], "./test", "w").stdout == run("uftrace", *words).stdout == "work();\n"
    Path("true").mkdir()
    tracer("record", "true")
