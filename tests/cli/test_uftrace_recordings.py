"""Each tool records the same run, and replays what it recorded."""

import re

import pytest
from support import build, build_text, refusal, run, tracer


def shape(replay):
    """Which lines have a duration, and their text."""
    return [(bool(time.strip()), text) for time, text in re.findall(r"^(.{11}) \[ *\d+\] \| (.*)", replay, re.M)]


def both_replays(program):
    tracer("record", program)
    run("uftrace", "record", "--no-event", program)
    return shape(tracer("replay").stdout), shape(run("uftrace", "replay").stdout)


def test_a_child_s_return_from_fork_takes_no_time():
    ours, theirs = both_replays(build_text("""
        #include <sys/wait.h>
        #include <unistd.h>
        int main() { if (fork()) wait(0); }""", "-pg"))
    assert ours.count((False, "  } /* fork */")) == theirs.count((False, "  } /* fork */")) == 1


def test_vfork_lasts_until_the_child_is_done():
    ours, theirs = both_replays(build_text("""
        #include <unistd.h>
        void work(void) {}
        int main() { if (!vfork()) { work(); _exit(0); } }""", "-pg"))
    ours.remove((False, "  _exit() {"))  # uftrace loses it
    assert ours == theirs and (True, "  work();") in ours


def test_a_function_named_after_vfork_is_not_taken_for_it():
    tracer("record", "-e", "--no-libcall", build_text("""
        #include <unistd.h>
        void work(void) {}
        void run_vforked(void) { if (!vfork()) _exit(0); work(); }
        int main() { run_vforked(); }""", "-pg"))
    assert "  run_vforked() {\n    work();\n" in tracer("replay", "-f", "none").stdout


@pytest.mark.parametrize("command", ["replay", "report", "graph", "dump"])
def test_a_run_with_no_calls_is_no_data(command):
    program = build_text("int main() {}")
    tracer("record", "--force", program)
    run("uftrace", "record", "--force", program)
    status = run("uftrace", command, status=255).returncode
    for trace in ("tracer.data", "uftrace.data"):
        assert tracer(command, "-d", trace, status=status).stdout == ""
        assert "holds no calls" in refusal(command, "-d", trace)


def test_live_mode_warns_of_a_run_with_no_calls_and_passes_on_its_status():
    result = tracer("live", "--force", build_text("int main() { return 3; }"), status=3)
    assert result.stdout == "" and "no calls were recorded" in result.stderr


def test_calls_that_uftrace_loses_are_there():
    build_text("__attribute__((constructor)) void early(void) {} __attribute__((destructor)) void late(void) {}",
               "-pg", "-shared", "-fPIC", name="library.c", output="library.so")
    program = build_text("#include <unistd.h>\nint main() { getpid(); }", "-pg", "-fno-plt", "-Wl,--no-as-needed",
                         "./library.so")
    for replay, has_them in zip(both_replays(program), (True, False)):
        calls = {text.strip() for _, text in replay}
        assert {name in calls for name in ("early();", "late();", "getpid();")} == {has_them}


def test_the_last_call_before_a_fatal_signal_is_there():
    program = build_text("#include <signal.h>\nint main() { raise(SIGTERM); }", "-pg")
    tracer("record", program, status=128 + 15)
    run("uftrace", "record", "--no-event", program, status=None)
    assert "raise() {" in tracer("replay").stdout and "raise" not in run("uftrace", "replay", status=None).stdout


def test_calls_out_of_an_opened_library_are_there():
    library = build_text("#include <unistd.h>\nvoid plugin_run(void) { getppid(); }", "-pg", "-shared", "-fPIC",
                         name="lib.c", output="lib.so")
    words = ("live", "--no-event", "--nest-libcall", "-F", "main", build("uftrace_data.c", "-pg"), "plugin", library)
    ours, theirs = tracer(*words).stdout, run("uftrace", *words).stdout
    assert "getppid();" in ours and "plugin_run" in theirs and "getppid" not in theirs


@pytest.mark.parametrize("place, events", [("main", False), ("main", True), ("thread", True)])
def test_an_estimated_last_call_lasts_until_the_end(place, events):
    program = build_text("""
        #include <pthread.h>
        #include <unistd.h>
        void *nap(void *unused) { usleep(50000); return unused; }
        int main(int argc, char **argv) {
            pthread_t thread;
            if (*argv[1] == 'm') return nap(0) != 0;
            pthread_create(&thread, 0, nap, 0);
            pthread_join(thread, 0);
        }""", "-pg")
    if "no scheduler events" in tracer("record", "-v", "-e", program, place, events=events).stderr:
        pytest.skip("perf_event_open is not allowed here")
    assert int(re.search(r"(\d+),usleep", tracer("report", "--times=measured", "--format=csv", "-f", "total").stdout)[1]) >= 50e6


def test_estimated_calls_do_not_outlast_an_exec():
    tracer("record", "-e", build_text("""
        #include <unistd.h>
        void after(void) {}
        int main(int argc, char **argv) { argc > 1 ? after() : execl(argv[0], argv[0], "again", NULL); }""", "-pg"),
           events=True)
    replay = tracer("replay", "--no-event", "-f", "none", "-F", "main").stdout
    assert replay == "main() {\n  execl();\n} /* main */\nmain() {\n  after();\n} /* main */\n"


def test_the_calls_that_pthread_exit_leaves_have_times():
    ours, theirs = both_replays(build_text("""
        #include <pthread.h>
        void leave(void) { pthread_exit(0); }
        void *work(void *unused) { leave(); return unused; }
        int main() { pthread_t thread; pthread_create(&thread, 0, work, 0); pthread_join(thread, 0); }""", "-pg"))
    assert (True, "  } /* leave */") in set(ours) - set(theirs)


@pytest.mark.parametrize("command", ["record", "live"])
def test_the_run_time_goes_to_stdout(command):
    words = (command, "--time", "--no-event", build_text("int main() {}", "-pg"))
    ours, theirs = (re.findall(r"\w+ time:", result.stdout) for result in (tracer(*words), run("uftrace", *words)))
    assert ours == theirs and len(ours) == 3


def test_calls_that_are_open_at_trace_on_count():
    program = build_text("void on() {} void leaf() {} void mid() { on(); leaf(); } int main() { leaf(); mid(); mid(); }", "-pg")
    switches, report = ["--disable", "-T", "on@trace_on"], ["report", "-f", "call", "-s", "func"]
    run("uftrace", "record", "--no-event", *switches, program)
    wanted = run("uftrace", *report).stdout
    assert "1  main" in wanted and tracer(*report, "-d", "uftrace.data").stdout == wanted
    for recording, reading in ((switches, []), ([], switches), (["--mode=profile", *switches], [])):
        tracer("record", *recording, program)
        assert tracer(*report, *reading).stdout == wanted
        assert re.findall(r"\((\d)\) (main|mid)", tracer("graph", *reading).stdout) == [("1", "main"), ("2", "mid")]
