"""Each command's output beside Debian's uftrace's: of one trace exactly, of two runs once masked."""

import os
import re
import shutil
from pathlib import Path

import pytest
from support import TRACER, build, build_text, call_counts, painted, refusal, run, tracer

RECORDINGS = {
    "paths": "--no-event --srcline call_paths",
    "again": "--no-event -N rec call_paths",
    "sources": "--srcline call_paths",
    "waits": "call_paths",
    "spawn": "call_paths spawn",
    "tasks": "--no-event uftrace_data tasks",
    "events": "uftrace_data tasks",
    "jumps": "--no-event jumps",
    "values": "--no-event -A mixed@arg1/i16,arg3/e:colour,arg5/c,arg6/p -R mixed@retval/x32 "
              "-A open -R open -A real@fparg1,fparg2/32 uftrace_data arguments",
    "counters": "--no-sched -T mixed@read=proc/statm -T real@read=page-fault uftrace_data arguments",
}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A directory with the programs, and uftrace's recordings of them as NAME.data."""
    directory = tmp_path_factory.mktemp("layouts")
    for name in ("call_paths", "uftrace_data", "jumps"):
        build(f"{name}.c", "-pg", output=directory / name)
    for name, words in RECORDINGS.items():
        run("uftrace", "record", "-d", f"{name}.data", *words.split(), cwd=directory)
    return directory


def unnamed(text):
    """In Chrome's format, uftrace's time of recording can be a second off the one that it stored."""
    text = re.sub(r'("recorded_time":"\w+ \w+ +\d+) [\d:]+', r"\1", text)
    return re.sub(r"\b(uftrace|tracer)\b", "NAME", text)


def masked(text):
    text = re.sub(r"[ \d]{3}\.\d{3} (us|ms| s)|\d+\.\d{9}| *\d+\.\d{3}(?=,)", "TIME", unnamed(text))
    text = re.sub(r"session: [0-9a-f]{16}", "session", text)
    return re.sub(r"(?<!args)\[ *\d+\]|(0x)?[0-9a-f]{12}\b|(?<=TIME) +\d+:|\d+\.dat|\"pid\":\d+", "ID", text)


def both(command, trace, *options):
    """What tracer and uftrace make of one trace."""
    words = (command, "-d", trace, *options)
    return unnamed(tracer(*words).stdout), unnamed(run("uftrace", *words).stdout)


def both_runs(*recording, read=("replay",)):
    """What each makes of its own recording."""
    tracer("record", "--no-event", *recording)
    run("uftrace", "record", "--no-event", *recording)
    return masked(tracer(*read).stdout), masked(run("uftrace", *read).stdout)


def require_events(trace):
    if not list(trace.glob("perf-cpu*.dat")):
        pytest.skip("perf events are not allowed here")


@pytest.mark.parametrize("case", [
    "paths dump", "paths dump -F mid", "paths dump -H top -D 3", "paths dump -r 1ms~",
    "paths dump -T mid@trace_off -T side@trace_on", "waits dump", "waits dump --no-event",
    "waits dump --no-sched", "jumps dump", "values dump", "counters dump",
    "paths dump --chrome", "paths dump --graphviz -D 3 -N rec",
    "jumps replay", "jumps replay --no-merge", "paths replay -f all", "paths replay -r 1ms~",
    "tasks replay -f +delta,elapsed,time", "waits replay -f +addr,module", "events replay -f tid,task",
    "waits replay --event-full", "paths replay --max-stack 2",
    "paths graph -f all", "paths graph -f total-time,address", "waits graph -f +addr",
    "paths graph slow", "paths graph nosuch", "paths graph -F side mid", "paths graph -t 10s",
    "tasks graph --task -f tid", "tasks graph --task -f none", "tasks graph --task -f total-time",
    "waits graph --no-sched -f +self", "waits report --no-sched -s func",
    "waits report --no-event -s func", "waits report --task -f total,tid,func",
    "paths graph -D 1 mid", "paths graph -D 2 rec", "paths graph -F top deep", "paths graph -H mid -N side deep",
    "paths graph --srcline --color=yes mid", "paths graph -C top rec", "tasks graph --task --tid 1",
    "paths replay -N main --no-libcall",
    "paths replay -r 1ms~ -f +tid", "paths replay -r 1ms~ -T main@backtrace", "paths replay --flat --libname --srcline",
    "paths replay --srcline --no-comment", "paths replay --srcline --color=on", "paths replay --color 0 -Z 0x1 -D 0x2",
    "paths replay --disable -T side@trace_on", "sources report -L call_paths.c@hide -s func",
    "paths report --srcline --color=true -s total_avg", "paths dump -T leaf@backtrace --format normal",
    "paths dump --chrome --flame-graph -T leaf@backtrace",
    "sources dump -L call_paths.c@hide", "paths replay -T leaf@backtrace -f none",
    "waits replay -H .", "waits replay -F slow -H slow -H usleep --no-merge",
    "paths info", "paths info --symbols",
])
def test_one_trace_reads_the_same(made, case):
    name, command, *options = case.split()
    ours, theirs = both(command, made / f"{name}.data", *options)
    assert ours == theirs and theirs


def test_dump_takes_v_and_lists_the_same(made):
    plain = tracer("dump", "-d", made / "paths.data").stdout
    assert tracer("dump", "-d", made / "paths.data", "-v").stdout == plain and "[entry] top(" in plain


@pytest.mark.parametrize("options", ["-t 100s", "-C usleep", "-t 1ms -C usleep"])
def test_a_thread_s_own_events_outlast_the_calls_around_them(options):
    program = build_text("""
        #include <pthread.h>
        #include <sys/prctl.h>
        #include <unistd.h>
        void rename_thread(void) { prctl(PR_SET_NAME, "worker"); }
        void *work(void *unused) { rename_thread(); usleep(2000); return unused; }
        int main(void) { pthread_t t; pthread_create(&t, 0, work, 0); return pthread_join(t, 0); }""", "-pg")
    run("uftrace", "record", program)
    require_events(Path("uftrace.data"))
    ours, theirs = both("replay", "uftrace.data", "--event-full", "--no-merge", *options.split())
    assert ours == theirs and '(comm="worker")' in ours and "rename_thread" not in ours
    tracer("record", *options.split(), program, events=True)
    assert '(comm="worker")' in tracer("replay", "--event-full").stdout


def test_details_of_a_c_plus_plus_program():
    program = build_text("""
        #include <cstdio>
        #include <ios>
        static std::ios_base::Init streams;
        struct Box { void *operator()(void *pointer) { return pointer; } };
        int main() { return Box()(nullptr) || !stdin; }""", "-pg", name="prog.cc")
    run("uftrace", "record", "--no-event", "-a", program)
    for words, sign in [("replay --no-args", "Box::operator()();"), ("dump", "retval p: (nil)"),
                        ("replay --libname", "Init::Init@libstdc++.so"), ("info --symbols", ": stdin (size: 8)")]:
        command, *options = words.split()
        ours, theirs = both(command, "uftrace.data", *options)
        assert ours == theirs and sign in ours


def test_dump_lists_each_thread_and_then_each_processor(made):
    require_events(made / "events.data")
    ours, theirs = (re.sub(r"\([0-9a-f]{12}\)", "", text) for text in both("dump", made / "events.data"))
    assert ours == theirs and "linux:task-new(200004)" in ours


@pytest.mark.parametrize("options", [[], ["-F", "work"]])
def test_dump_keeps_a_thread_together_across_exec(options):
    program = build_text("""
        #include <pthread.h>
        #include <unistd.h>
        void *work(void *unused) { return unused; }
        int main(int argc, char **argv) {
            pthread_t thread;
            if (argc > 1) return 0;
            pthread_create(&thread, 0, work, 0);
            pthread_join(thread, 0);
            execl(argv[0], argv[0], "again", NULL);
        }""", "-pg")
    ours, theirs = (text.split("\n\n")[1] for text in both_runs(program, read=["dump", *options]))
    assert ours == theirs and ours.count("reading") == 2
    ours, theirs = (masked(text) for text in both("dump", "uftrace.data", *options))
    assert ours == theirs


def test_threads_are_listed_as_they_were_made():
    program = build_text("""
        #include <pthread.h>
        #include <unistd.h>
        void work(void) {}
        __attribute__((no_instrument_function)) void *start(void *wait) { usleep((long)wait); work(); return 0; }
        int main(void) {
            pthread_t late, early;
            pthread_create(&late, 0, start, (void *)50000), pthread_create(&early, 0, start, 0);
            for (int i = 0; i < 40000; i++) work();
            return pthread_join(late, 0) || pthread_join(early, 0);
        }""", "-pg")
    run("uftrace", "record", "--no-event", "--no-libcall", program)
    for command in (["info"], ["dump", "-D", "1"], ["info", "--task"]):
        ours, theirs = both(command[0], "uftrace.data", *command[1:])
        assert ours == theirs


def test_the_default_sample_time_follows_the_whole_run(made):
    shutil.copytree(made / "paths.data", "copy")
    info = Path("copy/info")
    info.write_bytes(re.sub(rb"elapsed_time:[\d.]+", b"elapsed_time:11.0", info.read_bytes()))
    ours, theirs = both("dump", "copy", "--flame-graph")
    assert ours == theirs == both("dump", "copy", "--flame-graph", "--sample-time", "100us")[0]


@pytest.mark.parametrize("options", ["--no-libcall compare", "-D 1 Box::operator[]", "-H main Box::operator()"])
def test_backtraces_name_hidden_callers(options):
    program = build_text("""
        #include <stdlib.h>
        struct Box { int operator[](int) { return 0; } int operator()() { return (*this)[0]; } };
        int compare(const void *, const void *) { return Box()(); }
        int main() { int pair[2] = {}; qsort(pair, 2, sizeof(int), compare); }""", "-pg", name="prog.cc")
    run("uftrace", "record", "--no-event", program)
    ours = tracer("graph", "-d", "uftrace.data", *options.split())
    assert re.findall(r"\[\d\] (\w+)", ours.stdout)[:3] == ["main", "qsort", "compare"] and not ours.stderr
    assert ours.stdout == run("uftrace", "graph", *options.split()).stdout


def test_live_keeps_its_trace_with_record(made):
    words = ("live", "--no-event", "--record", "--report", "-f", "none", "-s", "func", made / "call_paths")
    assert unnamed(tracer(*words).stdout) == unnamed(run("uftrace", *words).stdout)
    assert call_counts() == call_counts("-d", "uftrace.data")


def test_of_two_equal_changes_the_gain_comes_first():
    for name, calls in (("a", "one(); one(); two();"), ("b", "one(); two(); two();")):
        program = build_text(f"void one() {{}} void two() {{}} int main() {{ {calls} }}", "-pg")
        run("uftrace", "record", "--no-event", "-d", name, program)
    ours, theirs = both("report", "a", "--diff", "b", "-f", "call", "-s", "call")
    assert ours == theirs and ours.index("two") < ours.index("one")


def test_a_child_shown_alone_is_not_indented(made):
    child = re.search(r"FORK .* pid=(\d+)", (made / "tasks.data/task.txt").read_text())[1]
    ours, theirs = both("replay", made / "tasks.data", "--tid", child)
    assert ours == theirs and "| } /* fork */" in ours


def test_chrome_events_of_all_threads_are_in_time_order():
    program = build_text("""
        #include <pthread.h>
        #include <unistd.h>
        void *work(void *unused) { for (int i = 0; i < 5; i++) usleep(1000); return unused; }
        int main(void) { pthread_t t; pthread_create(&t, 0, work, 0); work(0); return pthread_join(t, 0); }
        """, "-pg")
    run("uftrace", "record", "--no-event", "-T", "work@read=page-fault", program)
    ours, theirs = (re.sub(r'.*"ph":"M".*\n', "", text) for text in both("dump", "uftrace.data", "--chrome"))
    assert ours == theirs
    tracer("record", program)
    times = [float(time) for time in re.findall(r'"ts":(\d+\.\d+)', tracer("dump", "--chrome").stdout)]
    assert times == sorted(times) and len(times) > 20


def test_chrome_tells_of_a_new_name(made):
    require_events(made / "events.data")
    renames = [re.findall(r'"name":"prctl"},\n(.*"M".*)', text)
               for text in both("dump", made / "events.data", "--chrome", "--no-sched")]
    assert renames[0] == renames[1] and "worker" in renames[0][0]


@pytest.mark.parametrize("recording, read", [
    ("jumps", "replay"), ("jumps", "dump"), ("call_paths", "graph -f all"),
    ("call_paths", "dump --chrome"), ("-e call_paths", "replay -f none"),
    ("-A top -R top call_paths", "dump"), ("-A mixed@arg1,arg6/p -A open uftrace_data arguments", "dump"),
])
def test_two_runs_look_the_same(made, recording, read):
    words = [made / word if (made / word).is_file() else word for word in recording.split()]
    ours, theirs = (re.sub(r'.*(file header|version|recorded_time|command_line).*\n', "", text)
                    for text in both_runs(*words, read=read.split()))
    assert ours == theirs


def test_dump_header_of_our_own_trace(made):
    tracer("record", made / "call_paths")
    assert tracer("dump").stdout.startswith("tracer file header: version       = 1\n\nreading ")


def test_dump_names_the_type_of_an_enum():
    program = build_text("enum colour { RED, GREEN }; struct pair { long a, b, c; };\n"
                         "void paint(enum colour c, struct pair p) {}\n"
                         "int main(void) { paint(GREEN, (struct pair){ 0 }); }", "-pg")
    ours, theirs = (re.findall(r".*args.*", text)
                    for text in both_runs("-A", "paint", program, read=["dump"]))
    assert ours == theirs and "  args[0] enum colour: GREEN (1)" in ours


def test_version_and_run_time_have_uftraces_form(made):
    form = r"NAME v[\d.]+ \( x86_64 dwarf .*tui perf sched dynamic \)\n"
    for result in (tracer("--version"), run("uftrace", "--version")):
        assert re.fullmatch(form, unnamed(result.stdout))
    words = ("record", "--time", made / "jumps")
    ours, theirs = (re.findall(r".* time: .*", re.sub(r"\d", "0", result.stdout + result.stderr))
                    for result in (tracer(*words), run("uftrace", *words)))
    assert ours == theirs and len(ours) == 3


def test_info_of_our_own_trace(made):
    require_events(made / "events.data")
    tracer("record", made / "uftrace_data", "tasks", events=True)
    ours, theirs = tracer("info").stdout, run("uftrace", "info", "-d", made / "events.data").stdout
    assert re.sub(r": .*", "", ours) == re.sub(r": .*", "", theirs)
    names = [re.sub(r"\d", "", re.search("task list.*", text)[0]) for text in (ours, theirs)]
    assert names[0] == names[1] and "(worker)" in names[0]
    assert re.search(r"program version +: v\d", ours)


def test_symbols_of_a_cpp_program():
    program = build_text("#include <string>\nstruct Box { Box() {} virtual ~Box() {} } box;\n"
                         "int main() { return std::string(\"\").size(); }", "-pg", name="prog.cc")
    run("uftrace", "record", program)
    for mode in ("simple", "no"):
        ours, theirs = both("info", "uftrace.data", "--symbols", "--demangle", mode)
        assert ours.replace("info_name", "info") == theirs.replace("info_name", "info")
        assert ": box (size: 8)" in ours


def write_messages(trace, replay):
    """One before the first call, one after the last, and one just inside each call of deep."""
    times = [time for time, _ in re.findall(r"(\d+\.\d{9}) \| +(deep|usleep)\(", replay)]
    lines = ["0.000000001 early", "# a comment", "", *(f"{time}  in {n}" for n, time in enumerate(times)),
             "999999999.5 late"]

    def later(match):
        return f"{match[1]}.{int(match[2]) + 1:09}  in"

    Path(trace, "extern.dat").write_text(re.sub(r"(\d+)\.(\d+)  in", later, "\n".join(lines)) + "\n")


@pytest.mark.parametrize("options", ["", "-F side", "-D 2", "--no-event --no-merge", "--event-full"])
def test_external_messages(made, options):
    shutil.copytree(made / "paths.data", "copy")
    write_messages("copy", tracer("replay", "-d", "copy", "-f", "time").stdout)
    ours, theirs = both("replay", "copy", *options.split())
    assert ours == theirs
    assert ("external-data: in 2" in ours) == (options not in ("-D 2", "--no-event --no-merge"))
    tracer("record", made / "call_paths")
    write_messages("tracer.data", tracer("replay", "-f", "time").stdout)
    assert masked(tracer("replay", *options.split()).stdout) == masked(theirs)


def test_notes_and_messages_are_part_of_our_own_trace(made):
    both_runs(made / "jumps")
    for trace in ("tracer.data", "uftrace.data"):
        Path(trace, "note.txt").write_text("why\nand how\n")
    ours, theirs = (result.stdout.split("#\n")[-1] for result in (tracer("info"), run("uftrace", "info")))
    assert ours == theirs and "and how" in ours
    Path("tracer.data/extern.dat").write_text("1.5 \x1b[31m\nsoon text\n")
    result = tracer("replay", "--event-full")
    assert "external-data: \\x1b[31m" in result.stdout and "extern.dat:2" in result.stderr
    tracer("record", made / "jumps")
    assert Path("tracer.data.old/note.txt").exists()


@pytest.mark.parametrize("start, ending", [("", "\n"), ("\ufeff", "\r\n"), ("", "\r")])
def test_notes_and_messages_as_editors_save_them(made, start, ending):
    def save(name, *lines):
        Path("tracer.data", name).write_bytes((start + ending.join(lines)).encode())

    tracer("record", made / "jumps")
    save("note.txt", "why", "", "\tcaf\u00e9\t\x1b")
    assert run(TRACER, "info", text=False).stdout.endswith("=\nwhy\n\n\tcaf\u00e9\t\\x1b\n\n".encode())
    save("extern.dat", "1.5 first", "5m is no timestamp", "2\tlast")
    result = tracer("replay", "--event-full")
    assert re.findall(r"external-data: (.*) \*/", result.stdout) == ["first", "last"]
    assert "extern.dat:2" in result.stderr


@pytest.mark.parametrize("flags, options", [
    ("-pg", "-F mid"), ("-pg -no-pie", "-A top@arg1"), ("-pg -Wl,--build-id=none", "-N side"),
    ("-O0", "-P top -P mid")])
def test_recording_takes_symbols_from_sym_files(flags, options):
    program = build("call_paths.c", *flags.split())
    run("uftrace", "record", "--force", "-d", "symbols", program)
    run("strip", program)
    for _ in ("planned", "from the cache"):
        ours, theirs = both_runs("--with-syms", "symbols", *options.split(), program)
        assert ours == theirs and "mid() {" in ours
    table = Path("symbols/prog.sym")
    table.write_text(table.read_text().replace(" mid\n", " dim\n"))
    tracer("record", "--with-syms", "symbols", program)
    assert call_counts()["dim"] == 1


def test_a_sym_file_of_another_build_is_not_used():
    run("uftrace", "record", "-d", "symbols", build("jumps.c", "-pg"))
    result = tracer("record", "--with-syms", "symbols", build("call_paths.c", "-pg", "-s"))
    assert "another build" in result.stderr and "main" not in call_counts()


@pytest.mark.parametrize("command", ["replay", "report", "graph", "dump", "info"])
def test_a_command_takes_the_options_of_the_others(made, command):
    words = (made / "paths.data", "--force", "-P", "main", "--avg-self", "--sample-time", "1ms", "-l")
    ours, theirs = both(command, *words)
    assert ours == theirs
    assert "--force has no effect" in tracer(command, "-d", *words).stderr
    assert "unknown option" in refusal("order", "--force")


@pytest.mark.parametrize("command", ["replay", "report", "graph", "dump", "info"])
def test_status_without_a_trace(command):
    run("uftrace", command, status=255)
    tracer(command, status=255)


def test_a_threads_time_includes_its_exec(made):
    child = re.search(r"FORK .* pid=(\d+)", (made / "tasks.data/task.txt").read_text())[1]
    ours, theirs = (float(re.search(r"([\d.]+) ms", text)[1])
                    for text in both("report", made / "tasks.data", "--task", "--tid", child))
    assert ours == pytest.approx(theirs, rel=0.2)


@pytest.mark.parametrize("policy", ["compact", "percent", "full"])
def test_colours_of_a_diff(made, policy):
    for base, other in (("paths", "again"), ("again", "paths")):
        ours, theirs = both("report", made / f"{base}.data", "--diff", made / f"{other}.data", "-s", "func",
                            "--color=yes", "--diff-policy", policy)
        assert painted(ours) == painted(theirs)


MIGRANT = """
    #define _GNU_SOURCE
    #include <sched.h>
    #include <stdlib.h>
    #include <unistd.h>
    void move(int cpu) { cpu_set_t set; CPU_ZERO(&set); CPU_SET(cpu, &set); sched_setaffinity(0, sizeof set, &set); }
    void here(void) {}
    void there(void) {}
    void anywhere(void) {}
    int main(int argc, char **argv) {
        move(atoi(argv[1])); here(); anywhere();
        move(atoi(argv[2])); there(); anywhere();
    }"""


@pytest.mark.parametrize("recorder", ["tracer", "uftrace"])
def test_cpu_fields_follow_a_thread_that_moves(made, recorder):
    """uftrace 0.13 lacks the fields, so the program's own choice of processors is the measure."""
    require_events(made / "events.data")
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("it takes two processors")
    first, second = sorted(os.sched_getaffinity(0))[:2]
    words = ("record", "-d", "trace", build_text(MIGRANT, "-pg"), first, second)
    tracer(*words, events=True) if recorder == "tracer" else run("uftrace", *words)
    text = tracer("report", "-d", "trace", "-f", "cpu-count,cpu-mask,cpu-list", "-s", "cpu-mask",
                  "-F", "here$").stdout
    assert [line.split() for line in text.splitlines()[2:] if "linux:" not in line] == [
        ["2", hex(1 << first | 1 << second), f"{first}{'-' if second == first + 1 else ','}{second}", "anywhere"],
        ["1", hex(1 << second), str(second), "there"],
        ["1", hex(1 << first), str(first), "here"]]
    assert "--no-event" in refusal("report", "-d", made / "paths.data", "-f", "cpu-list")
    assert "cpu-count" in refusal("report", "-d", "trace", "--diff", "trace", "-f", "cpu-mask")


def test_tasks_begin_when_the_scheduler_first_saw_them(made):
    require_events(made / "events.data")
    data = ("-d", made / "events.data")
    ours, theirs = (re.findall(r"^ +(\d+\.\d{9}) ", result.stdout, re.M)
                    for result in (tracer("info", "--task", *data), run("uftrace", "info", "--task", *data)))
    assert ours == theirs and len(ours) > 1
    replay = tracer("replay", "--event-full", "--no-merge", "-f", "time", *data).stdout
    times = [float(time) for time in re.findall(r"^ +(\d+\.\d{9}) ", replay, re.M)]
    assert "linux:task-new" in replay and times and times == sorted(times)


def test_full_names_keep_the_standard_abbreviations():
    program = build_text("#include <iostream>\nint main() { std::cout << 1 << std::endl; }", "-pg", name="prog.cc")
    words = ["--no-event", "--demangle", "full", "-f", "none", "-F", "main", program]
    ours = tracer(*words).stdout
    assert ours == run("uftrace", *words).stdout and "  std::ostream::operator<<(int);" in ours
