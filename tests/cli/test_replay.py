"""replay: its layouts against uftrace's, and what it adds."""

import re
import subprocess
from pathlib import Path

import pytest
from support import TRACER, build, build_text, refusal, run, tracer, wait_for

THREADS = """
#include <pthread.h>
#include <semaphore.h>
sem_t started, released;
void inner(void) {}
void *worker(void *unused) { sem_post(&started); sem_wait(&released); inner(); return unused; }
int main(void) {
    pthread_t thread;
    pthread_create(&thread, 0, worker, 0);
    sem_wait(&started);
    inner();
    sem_post(&released);
    return pthread_join(thread, 0);
}
"""


def calls(*options):
    """The lines of a replay with no columns, joined by single spaces."""
    return " ".join(tracer("replay", "-f", "none", "--no-comment", *options).stdout.split())


def test_layouts_are_uftraces():
    program = build_text(THREADS, "-pg")
    run("uftrace", "record", "--no-event", "--srcline", "-R", "sem_post@retval", "-A",
        "pthread_join@arg2", program)
    for options in (
        [], ["-f", "none"], ["-f", "+time,elapsed,task,module"], ["-f", "tid"], ["--no-merge"],
        ["--no-comment"], ["--no-args"], ["--libname", "--no-merge"], ["--srcline"], ["--task-newline"],
        ["--column-view"], ["--column-view", "--column-offset", "3"], ["--no-merge", "-f", "delta"],
        ["-f", "none", "--task-newline"], ["-T", "inner@backtrace"], ["-L", "prog.c@hide", "--no-merge"],
        ["--color=yes", "--no-args", "-T", "inner@color=red"], ["--flat"], ["-r", "~9s"],
    ):  # fmt: skip
        wanted = run("uftrace", "replay", "--no-pager", *options).stdout
        assert tracer("replay", "-d", "uftrace.data", *options).stdout == wanted, options


def test_switches_act_on_every_thread():
    program = build_text(THREADS, "-pg")
    options = ["--no-libcall", "--disable", "-T", "worker@trace_on"]
    tracer("record", "--no-libcall", program)
    read = calls(*options)
    tracer("record", *options, program)
    assert read == calls() == "worker() { inner(); inner(); } }"


def test_libname(scripted):
    tracer("record", scripted, "p")
    assert "getpid@libc.so.6();" in calls("--libname")


def test_one_thread_by_its_id():
    tracer("record", "--no-libcall", build_text(THREADS, "-pg"))
    tid = re.search(r"(\d+)\] \| worker", tracer("replay").stdout)[1]
    assert calls("--tid", tid) == "worker() { inner(); }"
    assert "matches no thread" in tracer("replay", "--tid", "2147483647").stderr


def test_a_range_keeps_the_indentation(scripted):
    tracer("record", scripted, "ab.cd..e..")
    times = re.findall(r"(\d+\.\d{9}) \| +(?:dog|eel)", tracer("replay", "-f", "time").stdout)
    shown = tracer("replay", "-f", "none", "-r", "~".join(times)).stdout
    assert shown.startswith("      dog();\n    } /* cat */\n    eel() {\n")
    assert shown.endswith("\n[0] eel\n\n")
    assert "outside the trace" in tracer("replay", "-r", "1h~").stderr
    assert "ends before" in refusal("replay", "-r", "2ms~1ms")


def test_a_time_filter_takes_any_number_of_digits(scripted):
    """uftrace dies of -t 1000us."""
    tracer("record", "-t", "1000us", scripted, "az.")
    assert "ant() { usleep(); }" in calls("-t", "1000us") and calls("-t", "1000s") == ""


def test_a_trace_trigger_outlives_the_recorded_time_filter(scripted):
    """uftrace's readers apply the -t again, and hide the function."""
    tracer("record", "-t", "100s", "-T", "bee@trace", scripted, "ab..c.")
    assert calls() == "main() { ant() { bee(); } }"


def test_a_pattern_that_matches_nothing_selects_nothing(scripted):
    """uftrace records everything, and says nothing."""
    assert "-F atn matches no function; did you mean ant" in tracer("record", "-F", "atn", scripted, "a").stderr
    assert calls() == ""
    tracer("record", scripted, "a")
    result = tracer("replay", "-f", "none", "-F", "mian")
    assert result.stdout == "" and "did you mean main" in result.stderr


def test_finish_ends_the_trace_but_not_the_program(scripted):
    tracer("record", "--no-libcall", "-T", "cat@finish", scripted, "ab.c.d..")
    shown = tracer("replay", "-f", "none").stdout
    assert "dog" not in shown and shown.endswith("[2] cat\n[1] ant\n[0] main\n\n")


def test_live_mode_applies_each_trigger_once(scripted):
    shown = tracer("--no-event", "--color=yes", "-f", "none", "-T", "bee@filter,backtrace,color=red", scripted, "ab..").stdout
    assert shown == " \033[90m/* [ 0] main */\033[0m\n \033[90m/* [ 1] ant */\033[0m\n\033[91mbee\033[0m();\n"


@pytest.mark.parametrize("cc", ["gcc", "clang-19"])
def test_call_sites(cc):
    program = build_text("void leaf(void) {}\nint main(void) {\n  leaf();\n  leaf();\n}", "-pg", cc=cc)
    wanted = "leaf(); /* from prog.c:3 */ leaf(); /* from prog.c:4 */"
    tracer("record", program)
    assert calls("-F", "leaf@callsite") == wanted
    program.rename("moved")
    assert re.fullmatch(r"(leaf\(\); /\* from prog\+0x\w+ \*/ ?){2}", calls("-F", "leaf@callsite"))
    tracer("record", "-F", "leaf@callsite", "./moved")
    Path("moved").unlink()
    assert calls() == wanted and calls("--no-callsite") == "leaf(); leaf();"


def test_fold(scripted):
    tracer("record", "--no-libcall", scripted, "ab.b.b.." * 4 + "ab.b.." + "c." * 5000 + "d.c.")
    assert calls("--fold") == (
        "main() { ant() { /* 4 times */ bee(); /* 3 times */ } ant() { bee(); /* 2 times */ } "
        "cat(); /* 5000 times */ dog(); cat(); }"
    )


def test_folded_durations_are_sums(scripted):
    tracer("record", scripted, "az.az.az.")
    [total] = re.findall(r"^ +(\S+ +\S+) .*usleep", tracer("report", "--times=measured").stdout, re.M)
    assert re.search(rf"{total} .* usleep\(\);", tracer("replay", "--fold").stdout)


def test_follow_shows_calls_while_the_program_runs():
    program = build_text("#include <stdio.h>\nvoid before(void) {}\nvoid after(void) {}\n"
                         "void blocked(void) { getchar(); }\n"
                         "int main(void) { before(); blocked(); after(); }", "-pg")
    quiet = {"stderr": subprocess.DEVNULL}
    with subprocess.Popen([TRACER, "record", "--no-event", program], stdin=subprocess.PIPE, **quiet) as recorder:
        wait_for(lambda: "before" in tracer("replay", status=None).stdout)
        with open("out", "w") as out, subprocess.Popen([TRACER, "replay", "--follow"], stdout=out) as follower:
            try:
                wait_for(lambda: "blocked() {" in Path("out").read_text())
                assert "after" not in Path("out").read_text()
            finally:
                recorder.stdin.close()
    assert follower.returncode == 0
    assert re.search(r"after\(\);\n.*} /\* main \*/\n$", Path("out").read_text())


def test_estimated_exits_are_marked_on_request(scripted):
    tracer("record", "--no-libcall", "-e", scripted, "ab..c.")
    assert "estimated" not in tracer("replay").stdout
    shown = tracer("replay", "-f", "none", "-v").stdout
    assert "bee(); /* estimated */" in shown and "} /* ant (estimated) */" in shown


def test_a_forked_child_starts_inside_its_parents_calls():
    tracer("record", build_text("#include <stdlib.h>\n#include <unistd.h>\n#include <sys/wait.h>\n"
                      "void split(void) { if (fork()) wait(0); else exit(0); }\n"
                      "int main(void) { split(); }", "-pg"))
    shown = tracer("replay", "-f", "tid").stdout
    child = re.search(r"(\d+)\] \|     exit\(\) {", shown)[1]
    assert re.findall(rf"{child}\] \| (.*)", shown) == ["    } /* fork */", "    exit() {"]
    assert shown.endswith(f"task: {child}\n[2] exit\n[1] split\n[0] main\n\n")


@pytest.mark.parametrize("flags", [["-pie", "-fPIE"], ["-no-pie"]])
def test_symbols_from_another_directory(flags):
    Path("copies").mkdir()
    build("scripted.c", "-pg", *flags, output="copies/prog")
    run("uftrace", "record", "--no-event", "copies/prog", "a")
    run("strip", "-o", "prog", "copies/prog")
    tracer("record", "--no-libcall", "./prog", "ab..")
    assert "ant" not in calls()
    for directory in ("copies", "uftrace.data"):
        assert calls("--with-syms", directory, "-F", "ant") == "ant() { bee(); }"
    build("scripted.c", "-O1", output="copies/prog")
    assert "not of the build" in tracer("replay", "--with-syms", "copies").stderr
    assert "missing" in refusal("replay", "--with-syms", "missing")


@pytest.mark.parametrize("mode", ["trace", "profile"])
def test_readers_of_sums_take_symbols_from_another_directory_too(mode):
    Path("copies").mkdir()
    build("scripted.c", "-pg", output="copies/prog")
    run("strip", "-o", "prog", "copies/prog")
    tracer("record", f"--mode={mode}", "--no-libcall", "./prog", "ab..")
    assert "bee" not in tracer("report").stdout
    for command in ("report", "graph"):
        assert "bee" in tracer(command, "--with-syms", "copies").stdout
    tracer("merge", "--with-syms", "copies", "tracer.data", "-o", "named")
    assert "bee" in tracer("report", "-d", "named").stdout
    for command in (["order"], ["export", "--format", "fdata"]):
        assert "cannot look for symbols in missing" in refusal(*command, "--with-syms", "missing")


def test_output_file_and_bad_options(scripted):
    tracer("record", scripted, "a")
    assert tracer("replay", "-o", "out").stdout == ""
    assert Path("out").read_text() == tracer("replay").stdout
    assert "duration tid" in refusal("replay", "-f", "bad", "-o", "out")
    assert "ant" in Path("out").read_text()
    assert "give -d once" in refusal("replay", "-d", "tracer.data", "-d", "tracer.data")
    assert "count from 1" in refusal("replay", "-D", "0")
    assert "not a range" in refusal("replay", "-r", "1ms")
    assert "html" in refusal("replay", "--format", "html")
