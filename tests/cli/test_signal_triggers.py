"""record --signal."""

import signal

import pytest
from ports import PORTS
from support import build, build_text, call_counts, recording, refusal, tracer

SWITCHES = ["--signal", "SIGUSR1@trace_on;usr2@traceoff", "--signal", "SIGRTMIN+1@finish"]
# The state at the start, the steps for waiting.c, and the calls of work() that are recorded.
CASES = {
    "off-on": ("on", "w2ww1wwww", 5),
    "on-off": ("off", "w1ww2wwww", 2),
    "finish": ("on", "w3ww1wwww", 1),
    "exec": ("off", "w1wwxwwww2w", 6),
    "storm": ("off", "1w2w" * 1000, 1000),
}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build("waiting.c", "-pg", output=tmp_path_factory.mktemp("built") / "waiting")


@pytest.mark.parametrize("start, steps, calls", CASES.values(), ids=CASES)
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


@pytest.mark.parametrize("port", PORTS, ids=str)
def test_on_the_other_architectures(port):
    program = port.build("waiting.c", "-pg")
    for start, steps, calls in [case for name, case in CASES.items() if name != "exec"]:
        port.record("--no-libcall", "--trace", start, *SWITCHES, program, steps)
        assert call_counts()["work"] == calls, steps


@pytest.mark.parametrize("port", PORTS, ids=str)
def test_a_signal_from_outside_reaches_an_emulated_program(port):
    program = build_text("""
        #include <signal.h>
        #include <unistd.h>
        void work(void) {}
        int main(void) {
            sigset_t usr1, none;
            sigemptyset(&usr1), sigemptyset(&none), sigaddset(&usr1, SIGUSR1);
            sigprocmask(SIG_BLOCK, &usr1, 0);
            work(), write(1, "waiting\\n", 8), sigsuspend(&none), work(), work();
        }""", *port.flags, "-pg", cc=port.cc)
    with recording("--emulator", port.emulator, "--trace=off", *SWITCHES, program) as recorder:
        recorder.send_signal(signal.SIGUSR1)
        assert recorder.wait(60) == 0
    assert call_counts()["work"] == 2
