"""record and live mode, as their users meet them."""

import os
import platform
import re
import shutil
import signal
import stat
from pathlib import Path

import pytest
from support import (TOP, TRACER, build, build_text, call_counts, recording, refusal, run, tracer,
                     wait_for)

CYCLES = pytest.param("cycles", marks=pytest.mark.skipif(platform.machine().startswith("arm"),
                                                         reason="tracer uses no cycle counter on 32-bit ARM"))
LIBRARY = "__attribute__((noinline)) int twice(int n) { return 2 * n; }"
USES_LIBRARY = """
int twice(int n);
__attribute__((noinline)) int local(int n) { return twice(n) + 1; }
int main(void) { int sum = 0; for (int i = 0; i < 5; i++) sum += local(i); return sum != 25; }
"""


def calls(*arguments):
    return tracer("replay", "-f", "none", "--no-event", *arguments).stdout


@pytest.mark.parametrize("libcall", [[], ["--no-libcall"]], ids=["libcall", "no-libcall"])
@pytest.mark.parametrize("pie", ["-fpie -pie", "-fno-pie -no-pie"])
@pytest.mark.parametrize("hook", ["-pg", "-pg -mfentry", "-finstrument-functions"])
@pytest.mark.parametrize("cc", ["gcc", "clang-19"])
def test_executable_and_library_are_traced_once_each(cc, hook, pie, libcall):
    flags = ["-O1", *hook.split()]
    build_text(LIBRARY, *flags, "-shared", "-fPIC", cc=cc, name="lib.c", output="libtwice.so")
    build_text(USES_LIBRARY, *flags, *pie.split(), "-L.", "-ltwice", "-Wl,-rpath,$ORIGIN", cc=cc)
    tracer("record", *libcall, "--", "./prog")
    assert calls("-F", "main") == "main() {\n" + "  local() {\n    twice();\n  } /* local */\n" * 5 + "} /* main */\n"
    assert not Path("gmon.out").exists()


def test_status_and_stdout_are_the_programs_and_the_summary_says_what_next(scenario):
    result = tracer("record", "--no-libcall", scenario, "exit", 42, 1500, status=42)
    assert result.stdout == "leaving\n"
    assert re.fullmatch(r"tracer: 1,50\d calls, [\d.]+ \w+ in tracer.data; next: tracer explain\n",
                        result.stderr)
    assert call_counts()["step"] == 1500


def test_summary_counts_the_calls_that_were_kept(scenario):
    result = tracer("record", "-F", "steps", "-d", "my trace", scenario, "exit", 0, 7)
    assert result.stderr.startswith("tracer: 8 calls, ")
    assert result.stderr.endswith("next: tracer explain -d 'my trace'\n")


def test_no_profiling_timer_runs():
    build_text("#include <sys/time.h>\nint main(void) { struct itimerval t; getitimer(ITIMER_PROF, &t);"
               " return t.it_interval.tv_usec != 0; }", "-pg")
    run("./prog", status=1)
    tracer("record", "./prog")


def test_previous_trace_is_kept(scenario):
    for count in (1, 2, 3):
        tracer("record", scenario, "exit", 0, count)
    assert call_counts()["step"] == 3
    assert call_counts("-d", "tracer.data.old")["step"] == 2


@pytest.mark.parametrize("occupied", ["tracer.data", "tracer.data.old"])
def test_other_directories_are_never_deleted(scenario, occupied):
    if occupied.endswith(".old"):
        tracer("record", scenario, "nothing")
    Path(occupied).mkdir()
    Path(occupied, "thesis.tex").write_text("years of work")
    assert occupied in refusal("record", scenario, "exit", 0)
    assert Path(occupied, "thesis.tex").read_text() == "years of work"


def test_mistake_costs_no_trace(scenario):
    tracer("record", scenario, "exit", 0, 5)
    assert "cannot find the program ./absent" in refusal("record", "./absent")
    assert call_counts()["step"] == 5


def test_programs_that_cannot_be_traced_are_refused(scenario):
    build("scenario.c", "-pg", "-static", "-s", output="static")
    assert "static" in refusal("record", "./static").replace("./static", "")
    shutil.copy(scenario, "privileged")
    os.chmod("privileged", 0o4755)
    tracer("record", "-d", "own", "./privileged", "exit", 0, 3)  # its owner gains nothing
    assert call_counts("-d", "own")["step"] == 3
    if os.getuid() == 0:
        os.chown("privileged", 65534, -1)
        os.chmod("privileged", 0o4755)
    assert "setuid" in refusal("record", "./privileged" if os.getuid() == 0 else "/usr/bin/passwd")
    Path("notes").write_text("text")
    assert "chmod +x" in refusal("record", "./notes")
    assert "no program" in refusal("record")
    assert not Path("tracer.data").exists()


@pytest.mark.parametrize("arguments, message", [
    (["record", "--no-libcal-"], "did you mean --no-libcall"),
    (["record", "--no-", "true"], "ambiguous"),
    (["replay", "-Y"], "unknown option -Y"),
    (["replay", "-D"], "needs a value"),
    (["replay", "-D", "deep"], "not a whole number"),
    (["replay", "--no-pager=1"], "takes no value"),
    (["record", "--clock=sundial", "true"], "choose one of"),
    (["record", "--clock=none", "-t", "1ms", "true"], "needs times"),
    (["recrod", "./prog"], "did you mean record"),
    (["replay", "-d", "absent"], "absent"),
    (["replay", "-d", "."], "trace"),
])
def test_bad_command_lines(arguments, message):
    assert message in refusal(*arguments)


def test_options_may_precede_the_command_and_end_at_the_program(scenario):
    tracer("-d", "replay", "--no-libc", "record", scenario, "exit", 0, 2, "-d", "other")
    assert call_counts("-d", "replay")["step"] == 2
    assert not Path("other").exists()


def test_program_is_found_in_the_current_directory(scenario):
    shutil.copy(scenario, "here")
    assert tracer("record", "here", "exit", 0).stdout == "leaving\n"


def test_paths_may_hold_spaces_and_any_utf8(scenario):
    home = Path("thé tool: 道具")
    (home / "build").mkdir(parents=True)
    shutil.copy(TRACER, home)
    for library in Path(TRACER).parent.glob("build/libmcount-*.so"):
        shutil.copy(library, home / "build")
    program = shutil.copy(scenario, home / "prögram 1")
    run(home / "tracer", "record", "-d", "trace é", program, "processes", 2, 3)
    assert call_counts("-d", "trace é")["nothing"] == 1


def test_missing_libmcount_is_explained(scenario):
    assert "libmcount-" in refusal("record", "--libmcount-path", ".", scenario)


def test_other_preloads_are_kept():
    build_text("int twice(int n) { return 7; }", "-shared", "-fPIC", name="a.c", output="other.so")
    build_text(LIBRARY, "-shared", "-fPIC", name="lib.c", output="libtwice.so")
    build_text("int twice(int); int main(void) { return twice(1); }", "-pg", "-L.", "-ltwice", "-Wl,-rpath,.")
    tracer("record", "./prog", env={**os.environ, "LD_PRELOAD": "./other.so"}, status=7)


@pytest.mark.parametrize("clock", ["auto", CYCLES, "mono", "mono_raw", "boot", "realtime"])
def test_every_clock_gives_real_durations(clock):
    build_text("#include <stdio.h>\n#include <time.h>\n#include <unistd.h>\n"
               "#define NOW ({ struct timespec t; clock_gettime(CLOCK_MONOTONIC, &t); t.tv_sec * 1000000000L + t.tv_nsec; })\n"
               "void nap(void) { usleep(30000); }\n"
               'int main(void) { long start = NOW; nap(); printf("%ld", NOW - start); }', "-pg")
    outer_ns = int(tracer("record", "--clock", clock, "./prog").stdout)
    row = re.search(r"^(\d+),.*,nap$", tracer("report", "--times=measured", "--format", "csv").stdout, re.M)
    assert 0.99 * 30e6 <= int(row[1]) <= 1.01 * outer_ns


@pytest.mark.parametrize("setting", [dict(), dict(GLIBC_TUNABLES="glibc.pthread.rseq=0")])
@pytest.mark.parametrize("clock", ["none", "mono", CYCLES])
def test_signals_inside_hooks_lose_no_call_with_any_clock(clock, setting):
    build(TOP / "tests/hazards/sig_timer.c", "-O2", "-pg")
    tracer("record", "--clock", clock, "./prog", env={**os.environ, **setting})
    counts = call_counts()
    assert (counts["mix"], counts["on_tick"], counts["count_tick"]) == (100000, 300, 300)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it steps by the trap flag")
def test_signal_at_any_step_of_a_childs_hook_loses_no_call():
    tracer("record", "--no-libcall", build("interrupted_hook.c", "-O0", "-pg"))
    assert call_counts() == {"main": 1, "split": 61, "target": 121, "interruption": 60}


def test_estimated_returns_leave_the_return_address_alone():
    build_text("void *inner(void) { return __builtin_return_address(1); }\n"
               "void *outer(void) { return inner(); }\n"
               "int main(void) { return (char *)outer() - (char *)main > 200u; }", "-pg", "-w")
    tracer("record", "-e", "--no-libcall", "./prog")
    assert re.findall(r"^ *\w+\(\)", calls(), re.M) == ["main()", "  outer()", "    inner()"]
    assert "estimated" in calls("-v")


def test_vfork_childs_calls_are_its_own():
    build(TOP / "tests/hazards/vfork_spawn.c", "-O1", "-pg")
    tracer("record", "./prog")
    tids = dict((name, tid) for tid, name in re.findall(r"\[ *(\d+)\] \| +(\w+)\(", tracer("replay").stdout))
    assert tids["by_vfork"] == tids["reap"] != tids["become"]


def test_forked_child_starts_inside_its_parents_calls(scenario):
    tracer("record", scenario, "processes", 1, 1)
    assert "    } /* fork */\n    steps() {\n      step();\n" in calls()


def test_threads_have_the_names_that_they_were_given(scenario):
    with recording(scenario, "threads", 2, 1) as recorder:
        wait_for(lambda: tracer("info", "--task").stdout.count("named") == 2)
        recorder.communicate("")


def test_trace_is_private(scenario):
    tracer("record", scenario, "nothing", umask=0)
    for path in [Path("tracer.data"), *Path("tracer.data").iterdir()]:
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0


def test_program_can_keep_the_pid_that_tracer_was_started_with(scenario):
    with recording("--keep-pid", scenario, "pause", 3, 4) as program:
        assert os.readlink(f"/proc/{program.pid}/exe") == str(scenario)
        assert Path(f"/proc/{program.pid}/task/{program.pid}/children").read_text() == ""
        assert "next: tracer explain" in program.communicate("\n")[1]
    assert call_counts()["step"] == 7
    tracer("record", "--keep-pid", scenario, "exit", 9, status=9)
    assert "cannot find" in refusal("record", "--keep-pid", "./absent")


def test_ignored_signals_stay_ignored(scenario):
    run("sh", "-c", 'trap "" HUP; exec "$@"', "sh", TRACER, "record", scenario, "raise", int(signal.SIGHUP))


def test_live_replays_a_failing_program_and_gives_its_status(scenario, tmp_path):
    result = tracer("-F", "main", "-D", "2", "--no-libcall", "--no-event", "-f", "none", "--", scenario,
                    "exit", 3, 2, status=3, env={**os.environ, "TMPDIR": os.getcwd()})
    assert result.stdout.startswith("leaving\nmain() {\n  leave() {\n")
    assert "step" not in result.stdout
    assert os.listdir() == []


def test_live_takes_an_empty_tmpdir_for_none():
    held = tracer("live", "--force", "sh", "-c", "readlink /proc/$PPID/fd/*; :", env={**os.environ, "TMPDIR": ""})
    assert any(path.startswith("/tmp/tracer-live-") for path in held.stdout.splitlines())


def test_live_cleans_up_when_its_reader_leaves(scenario):
    run("sh", "-c", '"$@" | head -n 3', "sh", TRACER, scenario, "exit", 0, 100000,
        env={**os.environ, "TMPDIR": os.getcwd()})
    assert os.listdir() == []


def test_live_can_report_and_keep_the_trace(scenario):
    text = tracer("live", "--report", "-d", "kept", scenario, "exit", 0, 2).stdout
    assert text.index("Total time") < text.index("DURATION")
    assert call_counts("-d", "kept")["step"] == 2


def test_hooks_that_run_with_no_recorder_harm_nothing():
    """As in a daemon's child that outlives the recording. errno is found through the thread's first word."""
    program = build_text("#include <errno.h>\nint main(void) { errno = 3; return errno; }", "-pg")
    library = next(Path(TRACER).parent.glob(f"build/libmcount-{platform.machine()}.so"))
    run(program, env={"LD_PRELOAD": str(library)}, status=3)
