"""Source lines, from recording to reading."""

import re

import pytest
from support import PROGRAMS, build, run, tracer

WORK_LINE = (PROGRAMS / "waiting.c").read_text().splitlines().index("static void work(void)") + 1


def places(text):
    return re.findall(r"(\w+)\(\).* /\* \S*waiting\.c:(\d+) \*/", text)


@pytest.mark.parametrize("flags", [["-pg"], ["-finstrument-functions"], []], ids=str)
def test_they_are_kept_when_asked_for_and_outlive_the_program(flags):
    program = build("waiting.c", *flags)
    tracer("record", "-d", "without", program, "w")
    tracer("record", "--srcline", program, "w")
    program.unlink()
    assert ("work", str(WORK_LINE)) in places(tracer("replay", "--srcline").stdout)
    for command in ("report", "graph"):
        assert f"waiting.c:{WORK_LINE}" in tracer(command, "--srcline").stdout
    assert "record with --srcline" in tracer("replay", "-d", "without", "--srcline").stderr


def test_live_shows_what_uftrace_does():
    words = ["--srcline", "--no-event", build("waiting.c", "-pg"), "wn"]
    assert places(tracer(*words).stdout) == places(run("uftrace", *words).stdout) != []
    assert f"waiting.c:{WORK_LINE}]" in tracer("--report", *words).stdout
