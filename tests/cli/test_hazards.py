"""The programs of tests/hazards, which are hard to trace, in every setting."""

import itertools

import pytest
from support import check_hazards

TIMING_DEPENDENT = ["sig_timer", "sig_jumps_out", "stack_overflow", "daemon", "threads_short", "thread_exit",
                    "exc_threads", "fiber_migrates", "fiber_by_turns", "clone_shared_memory",
                    "fork_raw", "fork_tree", "fork_during_dlsym",
                    "vfork_spawn", "die_sigkill"]
EVERY_RUN = [("gcc", "O2", "-pg", True), ("clang-19", "O0", "-pg -mfentry", False)]
SETTINGS = [
    pytest.param(*setting, marks=[] if setting in EVERY_RUN else [pytest.mark.stress])
    for setting in itertools.product(["gcc", "clang-19"], ["O0", "O2"], ["-pg", "-pg -mfentry"], [False, True])
]


@pytest.mark.parametrize("cc, opt, hook, libcall", SETTINGS)
def test_hazards(cc, opt, hook, libcall):
    check_hazards("--cc", cc, "--opt", opt, f"--hook={hook}", *["--libcall"] * libcall)


@pytest.mark.parametrize("record", ["", "--clock=mono"])
def test_tiny_stack_of_a_program_with_no_hooks(record):
    check_hazards("--libcall", "--hook=", f"--record={record}", "fiber_tiny_stack")


@pytest.mark.parametrize("unwinder", ["libunwind.so.8", "libunwind.so.1"], ids=["libunwind", "llvm"])
def test_exceptions_with_other_unwinders(unwinder):
    check_hazards("--libcall", f"--hook=-pg -mfentry -Wl,--no-as-needed -l:{unwinder}",
          "exc_cleanup", "exc_threads")


@pytest.mark.stress
@pytest.mark.parametrize("record", ["--nest-libcall", "--clock=mono", "--auto-args"])
def test_hazards_with_other_options(record):
    check_hazards("--libcall", f"--record={record}")


@pytest.mark.stress
@pytest.mark.parametrize("name", TIMING_DEPENDENT)
def test_timing_dependent_hazards_twenty_times(name):
    check_hazards("--libcall", *[name] * 20)
