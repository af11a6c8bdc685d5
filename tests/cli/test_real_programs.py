"""Debian's programs give the same output and status traced and untraced, in every mode."""

import os
import re
import shlex
import socket
import subprocess
from pathlib import Path

import pytest
from real_programs import ENVIRONMENT, FILES, PROGRAMS, RECORD_OPTIONS
from servers import redis_command
from support import TRACER, call_counts, run, tracer, wait_for

MODES = ["trace", "profile", "first", "blocks"]
EVERY_RUN = [("luajit", "trace"), ("tsan", "trace"), ("lsan", "trace")]
CASES = [pytest.param(name, mode, marks=[] if (name, mode) in EVERY_RUN else [pytest.mark.stress])
         for name in PROGRAMS for mode in MODES]


def split_messages(stderr):
    """The program's and tracer's. The program's last line may have no end."""
    return re.sub(rb"tracer: .*\n", b"", stderr), b"".join(re.findall(rb"tracer: .*\n", stderr)).decode()


@pytest.mark.parametrize("name, mode", CASES)
def test_same_as_untraced(name, mode):
    status, command, *preparations = PROGRAMS[name]
    environment = {**ENVIRONMENT, "HOME": os.getcwd(), "XDG_CACHE_HOME": os.environ["XDG_CACHE_HOME"]}
    for file, text in FILES.items():
        Path(file).write_text(text)
    for preparation in preparations:
        run(*shlex.split(preparation), env=environment)
    options = dict(env=environment, status=status, text=False)
    untraced = run(*shlex.split(command), **options)
    traced = tracer("record", f"--mode={mode}", *RECORD_OPTIONS.get(name, []), "--", *shlex.split(command), **options)
    stderr, messages = split_messages(traced.stderr)
    assert (traced.stdout, stderr) == (untraced.stdout, untraced.stderr)
    assert re.search(r"^# state +: whole$", tracer("info").stdout, re.M), messages
    if not re.search(r"tracer: [1-9][\d,]* calls", messages):
        assert "is left alone" in messages, messages
    elif mode != "first":
        assert "warning" not in tracer("report").stderr


def test_php_fibers_neither_pile_up_nor_repeat():
    tracer("record", "--", "php", "-n", "-r", """
        for ($i = 0; $i < 5; $i++) ($fibers[] = new Fiber(function() { for (;;) Fiber::suspend(); }))->start();
        for ($i = 0; $i < 100; $i++) $fibers[$i % 5]->resume();""")
    resumed = re.findall(r"\| ( *)\{ /\* jump_fcontext \(resumed\)", tracer("replay").stdout)
    # Each fiber is resumed once more, to be destroyed.
    assert len(resumed) == 105 and len(set(resumed[:100])) == 1


def crash_redis(*launcher):
    """The log of a server that is told to crash."""
    command = [*launcher, *redis_command("socket"), "--enable-debug-command", "yes"]
    with open("log", "w") as log, socket.socket(socket.AF_UNIX) as client, \
            subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log) as server:
        try:
            wait_for(lambda: client.connect_ex("socket") == 0)
            client.sendall(b"DEBUG SEGFAULT\r\n")
            status = server.wait(120)
        finally:
            server.terminate()
    os.unlink("socket")
    return status, Path("log").read_text(errors="replace")


@pytest.mark.stress
@pytest.mark.parametrize("mode", MODES)
def test_redis_reports_its_own_crash(mode):
    def story(log):
        stack = log.partition("Backtrace:\n")[2].partition("\n\n")[0]
        return (re.findall(r"^(?:-{6}|===) .*|Fast memory test \w+", log, re.M),
                re.findall(r"\((\w+\+0x\w+)\)", stack))

    def whole_report(*launcher):
        # Its memory test overwrites glibc's rseq area, so it dies if it is preempted just then, untraced too.
        for _ in range(3):
            status, log = crash_redis(*launcher)
            if "Fast memory test " in log:
                break
        return status, log

    _, untraced = whole_report()
    status, traced = whole_report(TRACER, "record", f"--mode={mode}", "--")
    assert "Fast memory test PASSED" in untraced and story(traced) == story(untraced)
    assert status in (-11, 128 + 11)
    assert mode == "first" or call_counts()["debugCommand"] == 1
