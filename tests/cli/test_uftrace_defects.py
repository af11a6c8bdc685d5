"""Where tracer departs from Debian's uftrace: each test shows uftrace's wrong answer, and ours."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest
from support import TRACER, build, build_text, refusal, run, tracer
from viewing import terminal

EXECUTES = """
    #include <unistd.h>
    void after(void) { usleep(1000); }
    void launch(char *program) { for (volatile int i = 0; i < 5000000; i++); execl(program, program, "again", NULL); }
    int main(int argc, char **argv) { argc > 1 ? after() : launch(argv[0]); }"""


def both(*words):
    return tracer(*words, "-d", "uftrace.data").stdout, run("uftrace", *words).stdout


def record_with_events(*words):
    run("uftrace", "record", *words)
    if not list(Path("uftrace.data").glob("perf-cpu*.dat")):
        pytest.skip("perf events are not allowed here")


def test_stacks_after_exec():
    run("uftrace", "record", "--no-event", build_text(EXECUTES, "-pg"))
    assert "| main() {\n" * 2 == "".join(re.findall(r"\| *main.*\n", both("replay")[1]))
    ours, theirs = both("dump", "--flame-graph")
    # uftrace's own replay has both calls of main at the top, and launch ran for milliseconds.
    assert "main;launch;execl;main;after;usleep " in theirs and "main;launch " not in theirs
    assert "\nmain;after;usleep " in ours and re.search(r"^main;launch \d{3}", ours, re.M)
    ours, theirs = both("report")
    assert "launch" in ours and "launch" not in theirs


def test_totals_after_longjmp():
    run("uftrace", "record", "--no-event", build("jumps.c", "-pg"))
    ours, theirs = both("report")
    assert re.search(r"ms .* 1  outer", ours) and "outer" not in theirs
    ours, theirs = both("graph")
    assert re.search(r"ms : .*\(1\) main", ours) and re.search(r"^ +: .*\(1\) main", theirs, re.M)
    ours, theirs = both("replay", "--no-libcall")
    assert ours.endswith("| } /* main */\n") and "remaining functions" in theirs


@pytest.mark.parametrize("source, argument, options", [
    ("jumps.c", "", []), ("uftrace_data.c", "tasks", []), ("call_paths.c", "", ["-r", "1ms~"]),
    ("call_paths.c", "", ["-T", "slow@trace_off"])])
def test_chrome_events_pair_up(source, argument, options):
    run("uftrace", "record", "--no-event", build(source, "-pg"), *argument.split())

    def is_balanced(text):
        events = json.loads(text)["traceEvents"]
        begun, ended = (Counter(event["name"] for event in events if event["ph"] == phase) for phase in "BE")
        return begun == ended
    assert [is_balanced(text) for text in both("dump", "--chrome", *options)] == [True, False]


def test_plain_dump_takes_every_filter_and_value():
    run("uftrace", "record", "--no-event", build("call_paths.c", "-pg"))
    for options in (["-t", "10ms"], ["-C", "slow"], ["-Z", "1000"]):
        ours, theirs = both("dump", *options)
        assert "leaf" not in ours + both("replay", *options)[1] and "leaf" in theirs
    run("uftrace", "record", "--no-event", "-a", build("uftrace_data.c", "-pg"), "arguments")
    assert run("uftrace", "dump", status=None).returncode < 0
    assert "args[2] f64" in tracer("dump", "-d", "uftrace.data").stdout


def test_a_diff_filters_both_sides():
    for directory in ("uftrace.data", "other"):
        run("uftrace", "record", "--no-event", "-d", directory, build("call_paths.c", "-pg"))
    ours, theirs = both("report", "--diff", "other", "-F", "mid", "-f", "call")
    assert "+0   mid" in ours and "-1   mid" in theirs


def test_elapsed_times_suit_the_time_range():
    """The program sleeps before its first call, so that there is sure to be an event by then."""
    record_with_events("--no-libcall", build_text("""
        #include <unistd.h>
        __attribute__((constructor, no_instrument_function)) void early(void) { usleep(5000); }
        void nap(void) { usleep(1000); }
        int main() { for (volatile int i = 0; i < 100000; i++); nap(); }""", "-pg"))

    def ends(*options):
        return [text.splitlines()[-1] for text in both("replay", "-f", "elapsed", *options)]
    (ours, theirs), (ours_in_range, theirs_in_range) = ends(), ends("-r", "1us~")
    assert ours == ours_in_range == theirs_in_range != theirs


def test_a_hidden_event_leaves_a_call_on_one_line():
    run("uftrace", "record", "--no-event", build("call_paths.c", "-pg"))
    start = re.search(r"([\d.]+) \| +usleep", both("replay", "-f", "time")[1])[1]
    Path("uftrace.data/extern.dat").write_text(f"{float(start) + 0.001:.9f} message\n")
    assert ["usleep();" in text for text in both("replay", "--no-event")] == [True, False]


def test_samples_add_up_to_the_run():
    program = build_text("void tiny() {} int main() { for (int i = 0; i < 100000; i++) tiny(); }", "-pg")
    run("uftrace", "record", "--no-event", "--no-libcall", program)
    total_us = int(tracer("report", "--format", "csv").stdout.splitlines()[1].split(",")[0]) / 1000
    ours, theirs = (sum(map(int, re.findall(r" (\d+)$", text, re.M)))
                    for text in both("dump", "--flame-graph", "--sample-time", "1us"))
    assert total_us - 2 <= ours <= total_us and abs(theirs - total_us) > 2


def test_a_childs_calls_stay_below_their_callers():
    program = build_text("#include <unistd.h>\nvoid work() {} int main() { if (!fork()) work(); }", "-pg")
    run("uftrace", "record", "--no-event", program)
    callers = [re.search(r'"(\w+)" -> "work"', text)[1] for text in both("dump", "--graphviz")]
    assert callers == ["main", "prog"]


def test_overloads_inside_each_other_and_inline_functions():
    program = build_text("#include <unistd.h>\ninline void nap(int us) { usleep(us); } void nap() { nap(50000); }\n"
                         "int main() { nap(); }", "-pg", name="prog.cc")
    run("uftrace", "record", "--no-event", "--srcline", program)
    first_rows = [text.splitlines()[2].split()[-1] for text in both("report")]
    assert first_rows == ["main", "nap"]
    assert ["prog.cc:2" in text.splitlines()[-5] for text in both("replay", "--srcline", "-F", "main")] == [True, False]


def test_filters_reach_opened_libraries_and_the_task_report():
    library = build_text("void plugin_run(void) {}", "-pg", "-shared", "-fPIC", name="lib.c", output="lib.so")
    run("uftrace", "record", "--no-event", build("uftrace_data.c", "-pg"), "plugin", library)
    assert ["plugin_run()" in text for text in both("replay", "-N", "plugin_run")] == [False, True]
    whole, filtered = both("report", "--task"), both("report", "--task", "-N", "plugin")
    assert whole[0] != filtered[0] and whole[1] == filtered[1]


def test_a_diff_sorts_by_the_column_asked_for():
    for name, calls in (("uftrace.data", "one(); one(); two();"), ("other", "one(); two(); two();")):
        program = build_text(f"void one() {{}} void two() {{}} int main() {{ {calls} }}", "-pg")
        run("uftrace", "record", "--no-event", "-d", name, program)
    texts = both("report", "--diff", "other", "-s", "call", "--sort-column", "1")
    assert [text.index("two") < text.index("one") for text in texts] == [True, False]


def test_deltas_add_up_to_the_timestamps():
    run("uftrace", "record", "--no-event", build("call_paths.c", "-pg"))
    texts = both("replay", "-f", "delta", "-N", "mid")
    assert [bool(re.search(r" \d\d+\.\d+ ms \| +} /\* top", text)) for text in texts] == [True, False]


def test_calls_that_end_while_tracing_is_off():
    run("uftrace", "record", "--no-event", build("call_paths.c", "-pg"))
    assert ["main" in text for text in both("report", "-T", "slow@trace_off")] == [True, False]
    assert "retval" not in both("dump", "--chrome", "-T", "slow@trace_off")[0]


def test_calls_that_are_open_at_a_switch_or_at_the_start_of_a_range():
    run("uftrace", "record", "--no-event", build("call_paths.c", "-pg"))
    inside = re.search(r"([\d.]+) \| +usleep", both("replay", "-f", "time")[1])[1]
    switch, later = ("--disable", "-T", "slow@trace_on"), ("-r", f"{inside}~")
    for options in (switch, later):
        assert ["/* mid */" in text for text in both("replay", *options, "-H", "mid")] == [False, True]
    assert [" side\n" in text for text in both("graph", *switch)] == [True, False]
    assert [bool(re.search(r"s +1  mid", text)) and not re.search(r"^ {12}.* mid", text, re.M)
            for text in both("report", *later)] == [True, False]


@pytest.mark.parametrize("words", ["replay -D x", "replay stray", "report --task --avg-self", "graph --task main"])
def test_a_mistake_on_the_command_line_is_an_error(words):
    run("uftrace", "record", "--no-event", build_text("int main() {}", "-pg"))
    assert run("uftrace", *words.split()).stdout and refusal(*words.split(), "-d", "uftrace.data")


@pytest.mark.parametrize("options", ["-F leaf", "-t 1s", "-r 1ms~"])
def test_filters_leave_a_thread_s_lifetime_alone(options):
    run("uftrace", "record", "--no-event", build("call_paths.c", "-pg"))
    whole, filtered = (both("graph", "--task", "-f", "total-time", *words) for words in ([], options.split()))
    assert whole[0] == filtered[0] and whole[1] != filtered[1]


@pytest.mark.parametrize("options", ["-F leaf", "-N slow", "-D 1", "-C leaf", "-r ~5ms", "-t 1s"])
def test_a_hidden_wait_is_not_a_thread_s_own_time(options):
    record_with_events(build("call_paths.c", "-pg"))
    whole, filtered = (both("graph", "--task", *words) for words in ([], options.split()))
    assert filtered[0] == whole[0] == whole[1] != filtered[1]
    ours, theirs = both("graph", "--task", "--no-sched")
    assert ours == theirs != whole[0]


def test_the_count_of_matches_is_of_those_that_can_be_reached():
    run("uftrace", "record", "--no-event", build("call_paths.c", "-pg"))
    for tool, count in ((TRACER, 5), ("uftrace", 6)):
        with terminal(tool, "tui", columns=200) as session:
            session.wait("0%")
            session.press(*"/ l e a f Enter u".split())
            screen = session.wait("▶(1) mid", f"({count} match")
            assert screen.count(") leaf") == 5


def test_what_a_shared_name_says_of_its_size_and_library():
    run("uftrace", "record", "--no-event", build_text("""
        #include <new>
        void *operator new(std::size_t size, char) { return operator new(size); }
        void *operator new(std::size_t size, int) { return operator new(size); }
        int scale(double x) { return x * x * x + 2; }
        int scale(int x) { return x; }
        int main() { char room[8]; new (room) int; delete new int(scale(1.0)); return scale(0); }
        """, "-pg", name="prog.cc"))
    sizes = sorted(int(size, 16) for size in re.findall(r" (\w+) T _Z5scale", run("nm", "-S", "prog").stdout))
    assert [int(re.search(r"(\d+)  scale", text)[1]) for text in both("report", "-f", "size")] == sizes[::-1]
    ours, theirs = both("replay", "--libname")
    assert "operator new@libstdc++.so" in ours and "operator new@prog" in theirs


def test_chrome_s_json_is_valid_with_no_calls():
    run("uftrace", "record", "--no-event", build_text("int main() {}", "-pg"))
    ours, theirs = both("dump", "--chrome", "-t", "100s")
    assert {event["ph"] for event in json.loads(ours)["traceEvents"]} <= {"M"}
    with pytest.raises(json.JSONDecodeError):
        json.loads(theirs)


def test_another_thread_s_hidden_call_leaves_a_call_on_one_line():
    run("uftrace", "record", "--no-event", "--no-libcall", build_text("""
        #include <pthread.h>
        void *hidden(void *unused) { return unused; }
        void shown(void) { pthread_t thread; pthread_create(&thread, 0, hidden, 0); pthread_join(thread, 0); }
        int main() { shown(); }""", "-pg"))
    assert ["shown();" in text for text in both("replay", "-T", "hidden@depth=0")] == [True, False]


def test_the_task_report_counts_calls_that_never_return():
    run("uftrace", "record", "--no-event", build_text(
        "#include <stdlib.h>\nvoid last() {} void quit() { last(); exit(0); } int main() { quit(); }", "-pg"))
    ours, theirs = (int(text.splitlines()[2].split()[0]) for text in both("report", "--task", "-f", "func"))
    assert ours == both("replay")[1].count("()") != theirs


def test_sources_and_modules_that_uftrace_lacks():
    library = build_text("void plugin_run(void) {}", "-pg", "-shared", "-fPIC", name="lib.c", output="lib.so")
    run("uftrace", "record", "--no-event", "--srcline", build_text(f"""#include <dlfcn.h>
        #include <unistd.h>
        template <class T> T twice(T x) {{ return x + x; }}
        int main() {{ twice(1); ((void (*)())dlsym(dlopen("{library}", RTLD_NOW), "plugin_run"))(); fork(); }}""",
                                                                   "-pg", name="prog.cc"))
    ours, theirs = both("replay", "--srcline", "-f", "module")
    assert "twice(); /* prog.cc:3 */" in ours and "twice();\n" in theirs
    assert "lib.so |   plugin_run" in ours and "[unknown]" not in ours
    assert "[unknown] |   plugin_run" in theirs and "[unknown] | } /* main" in theirs


def test_a_full_diff_heads_its_columns_rightly():
    for directory in ("uftrace.data", "other"):
        run("uftrace", "record", "--no-event", "-d", directory, build_text("int main() {}", "-pg"))
    texts = both("report", "--diff", "other", "--diff-policy", "full", "-f", "self-max")
    assert [re.search(r"Self m..", text)[0] for text in texts] == ["Self max", "Self min"]


def test_a_pre_emption_moves_no_call():
    record_with_events("--no-libcall", build_text("""
        #define _GNU_SOURCE
        #include <pthread.h>
        #include <sched.h>
        volatile int turn;
        __attribute__((no_instrument_function)) void *rival(void *unused) {
            while (turn != 1);
            turn = 2;
            return unused;
        }
        void leaf(void) {}
        void spin(void) { for (turn = 1; turn != 2;); leaf(); }
        int main() {
            cpu_set_t one = {};
            pthread_t thread;
            CPU_SET(sched_getcpu(), &one);
            sched_setaffinity(0, sizeof(one), &one);
            pthread_create(&thread, 0, rival, 0);
            spin();
        }""", "-pg"))
    assert ['"spin" -> "leaf"' in text for text in both("dump", "--graphviz")] == [True, False]


def test_a_wait_has_no_size():
    record_with_events(build("call_paths.c", "-pg"))
    sizes = [re.search(r"(\d+)  linux:schedule\n", text)[1] for text in both("report", "-f", "size")]
    assert sizes[0] == "0" != sizes[1]


def test_tui_counts_recursion_once_and_keeps_a_back_trace_s_time():
    run("uftrace", "record", "--no-event", "--no-libcall", build_text(
        "void rec(int n) { if (n) rec(n - 1); } int main() { rec(2); }", "-pg"))
    calls, has_time = [], []
    for tool in (TRACER, "uftrace"):
        with terminal(tool, "tui", "-d", "uftrace.data") as session:
            session.wait("(1) rec")
            session.press("j", "j", "g")
            calls.append(re.search(r"= Call Graph =.*\n.*\((\d)\) rec", session.wait("for 'rec'", " graph: "))[1])
            session.press("G", "Home", "j", "g", "l", "v")
            has_time.append(bool(re.search(r"Back-trace.*\n.*s : .*main", session.wait("for 'main'", "curr:"))))
    assert calls == ["1", "3"] and has_time == [True, False]


def test_an_empty_struct_is_an_argument():
    program = build_text("struct E {}; struct B { long a, b, c; };\n"
                         "void take(E, B) {} int main() { take({}, {}); }", "-pg", name="prog.cc")
    words = ("live", "--no-event", "-A", "take", program)
    assert "take(E{}, B{a=0, b=0, c=0})" in tracer(*words).stdout and "E{}" not in run("uftrace", *words).stdout


def test_type_information_is_named_rightly():
    run("uftrace", "record", build_text("struct Box { virtual ~Box() {} } box; int main() {}", "-pg",
                                        name="prog.cc"))
    ours, theirs = both("info", "--symbols")
    size = len("3Box\0")
    assert f"__typeinfo_name__Box (size: {size})" in ours and f"__typeinfo__Box (size: {size})" in theirs


def test_an_enum_that_has_no_name():
    program = build("uftrace_data.c", "-pg")
    words = ("live", "--no-event", "-A", "mixed", program, "arguments")
    assert '"NULL", BLUE|GREEN|RED+0x3,' in run("uftrace", *words).stdout
    assert '"NULL", 9,' in tracer(*words).stdout


def test_a_range_that_starts_in_a_wait_keeps_its_nesting():
    program = build_text("#include <unistd.h>\nvoid nap(void) { usleep(300000); }\nint main() { nap(); }", "-pg")
    run("uftrace", "record", program)
    words = ["replay", "-d", "uftrace.data", "-f", "none", "-r", "200ms~"]
    assert re.search(r"^} /\* usleep", run("uftrace", *words).stdout, re.M)
    replay = tracer(*words).stdout
    assert re.search(r"^    } /\* usleep \*/\n(.*linux:.*\n)*  } /\* nap \*/$", replay, re.M)


def test_a_child_s_calls_before_exec_and_its_inherited_frames_stay():
    program = build_text("""
        #include <stdlib.h>
        #include <sys/wait.h>
        #include <unistd.h>
        void work(void) {}
        void spawn(int runs) {
            if (fork()) { wait(0); return; }
            work();
            if (runs) execl("/proc/self/exe", "again", "again", NULL);
            exit(0);
        }
        int main(int argc, char **argv) { if (argc == 1) { spawn(0); spawn(1); } }""", "-pg")
    tracer("record", program)
    run("uftrace", "record", "--no-event", program)
    assert "(1) work" in run("uftrace", "graph").stdout and "[0] exit" in run("uftrace", "replay").stdout
    assert "(2) work" in tracer("graph").stdout
    assert "[2] exit\n[1] spawn\n[0] main\n" in tracer("replay").stdout


def test_a_thread_that_waits_at_exit_and_a_function_with_a_cold_part_are_whole():
    program = build_text("""
        #include <pthread.h>
        #include <stdlib.h>
        #include <unistd.h>
        void *idle(void *unused) { pause(); return unused; }
        int main(int argc, char **argv) {
            pthread_t thread;
            if (pthread_create(&thread, NULL, idle, NULL)) abort();
            usleep(200000);
        }""", "-pg", "-O2")
    assert "main.cold" in run("nm", program).stdout
    theirs = run("uftrace", "-a", "--no-event", program).stdout
    assert "main() {" in theirs and "pause" not in theirs
    replay = tracer("live", "-a", program).stdout
    assert "main(1, 0x" in replay and "[1] pause\n[0] idle\n" in replay
