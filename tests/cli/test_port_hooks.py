"""The hooks of AArch64 and ARM under signals and throttling, in both their ways of committing."""

import pytest
from ports import AARCH64, ARM, THUMB
from support import PROGRAMS, call_counts, tracer
from throttling import check_against_every_call, random_program, timed_calls

STAND_IN = [PROGRAMS / "ports/sequences.c", "-rdynamic", "-Wl,--wrap=sigaction"]
FIRST_ROUNDS = 8000  # as in disturbed.c
SIGNALS = 3000

each_kind = pytest.mark.parametrize("port, hook", [(AARCH64, "-pg"), (AARCH64, "-O2"), (THUMB, "-O2")], ids=str)


@each_kind
@pytest.mark.parametrize("way", ["restartable", "exclusive"])
@pytest.mark.parametrize("options", ["--throttle", pytest.param("--clock=none", marks=pytest.mark.stress)])
def test_a_signal_at_any_instruction_loses_no_call(port, hook, way, options, monkeypatch):
    stands_in = way == "restartable" and not port.is_native
    monkeypatch.setenv("GLIBC_TUNABLES", f"glibc.pthread.rseq={int(way == 'restartable')}")
    program = port.build("ports/disturbed.c", "-O2", hook, *STAND_IN * stands_in)
    result = tracer("record", *([] if port.is_native else ["--emulator", port.stepping_emulator]), "--no-libcall",
                    "-U", "^untraced_|^stand_in_", "-A", "timed@arg1", options, program, SIGNALS)
    rounds, signals, restarts = map(int, result.stdout.split())
    counts = call_counts("--no-event")
    assert [counts[name] for name in ("counted", "jumps", "leaf")] == [rounds + signals] * 3
    assert counts["timed"] == rounds - FIRST_ROUNDS
    assert (restarts > signals / 100) == stands_in
    if options == "--throttle":
        assert timed_calls() - counts["timed"] < 3 * (rounds + signals) / 2


CASES = ["nap", "jump", "throw", "fork", "fiber", "threads", "libc", "exit"]


@pytest.mark.parametrize("port, hook, case", [
    pytest.param(port, hook, case, id=f"{port}{hook}-{case}",
                 marks=[pytest.mark.stress] * (port == ARM or hook == "-pg" or case != "threads"))
    for port in (AARCH64, ARM, THUMB) for hook in ("-pg", "-O2") for case in CASES
])
def test_throttled_counts_are_those_of_every_call(port, hook, case):
    program = port.build("times/busy.cc", "-O2", hook)
    # An emulated library call may take too long to be throttled.
    most_timed = 0.6 if case == "libc" else 0.3
    assert check_against_every_call(*port.emulation, program, case, modes=["--throttle"]) < most_timed


@pytest.mark.parametrize("port", [AARCH64, THUMB], ids=str)
@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.stress) for n in range(1, 8))])
def test_random_programs(port, seed, tmp_path):
    source = tmp_path / "random.c"
    source.write_text(random_program(seed))
    program = port.build(source, "-O2", "-fno-builtin", *["-pg"] * (seed % 2),
                         *STAND_IN * (seed % 4 < 2 and not port.is_native))
    assert check_against_every_call(*port.emulation, program, modes=["--throttle"]) < 0.6


@pytest.mark.stress
@each_kind
def test_hazards(port, hook):
    port.check_hazards("O2", hook, "--libcall", "--record=--throttle")
