"""record --signal."""

import pytest
from support import build, call_counts, refusal, tracer

SWITCHES = ["--signal", "SIGUSR1@trace_on;usr2@traceoff", "--signal", "SIGRTMIN+1@finish"]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build("waiting.c", "-pg", output=tmp_path_factory.mktemp("built") / "waiting")


@pytest.mark.parametrize("start, steps, calls", [
    ("on", "w2ww1wwww", 5),
    ("off", "w1ww2wwww", 2),
    ("on", "w3ww1wwww", 1),
    ("off", "w1wwxwwww2w", 6),
    ("off", "1w2w" * 1000, 1000),
], ids=["off-on", "on-off", "finish", "exec", "storm"])
def test_signals_switch_tracing(program, start, steps, calls):
    tracer("record", "--no-libcall", "--trace", start, *SWITCHES, program, steps)
    assert call_counts()["work"] == calls


def test_a_profile_obeys_them_too(program):
    tracer("record", "--mode=profile", *SWITCHES, program, "w2ww1wwww")
    assert call_counts()["work"] == 5


@pytest.mark.parametrize("text, complaint", [
    ("SIGNOPE@finish", "no signal"), ("65@finish", "no signal"), ("SIGKILL@finish", "cannot switch"),
    ("11@finish", "cannot switch"), ("USR1", "one action"), ("USR1@depth=2", "one action")])
def test_bad_triggers(program, text, complaint):
    assert complaint in refusal("record", "--signal", text, program)


def test_they_need_a_clock(program):
    assert "--clock=none" in refusal("record", "--clock=none", *SWITCHES, program)
