"""Scheduler events: waiting is told from working."""

import re

import pytest
from ports import AARCH64, THUMB
from support import TRACER, build, build_text, call_counts, column, run, tracer, wait_for

WAIT = "linux:schedule"
PREEMPTED = "linux:schedule (pre-empted)"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    directory = tmp_path_factory.mktemp("built")
    path = build("waiting.c", "-pg", output=directory / "waiting")
    if "no scheduler events" in tracer("record", "-v", "-d", directory / "trace", path, events=True).stderr:
        pytest.skip("perf_event_open is not allowed here")
    return path


def record(*arguments):
    assert "warning" not in tracer("record", *arguments, events=True).stderr


def calls_at(event, *options):
    """The innermost call at each of these events, as its function and its line in the replay."""
    stacks, places = {}, []
    for line, (tid, text) in enumerate(re.findall(r"^ *\[ *(\d+)\] \| *(.*)$", tracer(
            "replay", "-f", "tid", "--no-merge", *options).stdout, re.M)):
        stack = stacks.setdefault(tid, [])
        if text.endswith("{"):
            stack.append((text.split("(")[0], line))
        elif text.startswith("}"):
            del stack[-1:]
        elif text in (f"/* {name} */" for name in event):
            places.append(stack[-1] if stack else (None, None))
    return places


def places_of(event, *options):
    return [function for function, _ in calls_at(event, *options)]


def places_of_waits():
    return places_of([WAIT, "linux:sched-out"])


def sleeps_that_waited():
    """On a busy machine one call may wait more than once, as for a page or for a lock of qemu's."""
    return len({line for function, line in calls_at([WAIT, "linux:sched-out"]) if function == "usleep"})


def self_times():
    return dict(column("self", "--times=measured"))


@pytest.mark.parametrize("options", ["", "--clock=mono", "--clock=boot", "-e", "-t 20ms", "--keep 1M",
                                     "-T nap@trace_on --disable"])
def test_a_sleep_is_not_self_time(program, options):
    record(*options.split(), program, "wnw")
    assert "usleep" in places_of_waits()
    assert self_times()[WAIT] > self_times()["usleep"]


@pytest.mark.parametrize("options, waits", [("", 2), ("-H nap", 2), ("-H nap -t 1us", 2), ("-H nap --event-full", 4)])
def test_replay_shows_the_waits_of_hidden_calls_but_not_those_between_calls(program, options, waits):
    build_text("""#include <unistd.h>
        void nap(void) { usleep(30000); }
        __attribute__((no_instrument_function))
        int main(void) { nap(); usleep(30000); nap(); usleep(30000); }""", "-pg")
    record("--no-libcall", "./prog")
    shown = tracer("replay", "--no-sched-preempt", *options.split()).stdout
    assert sum(float(ms) >= 29 for ms in re.findall(rf"([\d.]+) ms .* {WAIT} ", shown)) == waits


def test_threads_children_and_execs_are_followed(program):
    record(program, "tfnxn")
    assert sleeps_that_waited() == 4
    assert places_of(['linux:task-name (comm="sleeper")']) == ["pthread_setname_np"]
    assert places_of(["linux:task-exit"]) == ["exit"]


@pytest.mark.parametrize("options", ["", "--clock=mono", "-t 1ms"])
def test_each_thread_s_events_begin_with_its_birth(program, options):
    record(*options.split(), program, "tfx")
    first = {}
    for tid, time, text in re.findall(r"^ *\[ *(\d+)\] +([\d.]+) \| (.*)$",
                                      tracer("replay", "--event-full", "-f", "tid,time").stdout, re.M):
        first.setdefault(tid, (time, text))
    assert [text for _, text in first.values()] == ['/* linux:task-name (comm="waiting") */',
                                                    "/* linux:task-new */", "/* linux:task-new */"]
    born = re.findall(r"^ +([\d.]+) .*\[ *(\d+)\]", tracer("info", "--task").stdout, re.M)
    assert born == [(time, tid) for tid, (time, _) in first.items()]
    assert tracer("dump").stdout.count("linux:task-new") == 2
    assert "linux:task-new" not in tracer("replay").stdout


@pytest.mark.parametrize("naps, kept", [(300, range(300, 513)), (1500, range(1, 513))])
def test_waits_long_before_a_thread_s_first_call_are_kept_up_to_a_limit(program, naps, kept):
    late = build_text(f"""
        #include <unistd.h>
        void work(void) {{}}
        __attribute__((no_instrument_function)) int main() {{
            for (int i = 0; i < {naps}; i++) usleep(700000 / {naps});
            work();
        }}""", "-pg")
    record("--no-libcall", "--no-sched-preempt", late)
    before, _ = tracer("replay", "--event-full", "-f", "none").stdout.split("work()")
    assert before.count(WAIT) in kept
    assert "work()" in tracer("replay", "-r", "~1ms").stdout  # time still counts from the first call


def test_the_program_that_keeps_the_pid_is_followed(program):
    run(TRACER, "record", "--keep-pid", program, "n")
    wait_for(lambda: not tracer("replay").stderr)
    assert "usleep" in places_of_waits()


def test_many_switches_each_land_in_the_call_that_waited(program):
    record(program, "p")
    places = places_of([WAIT, "linux:sched-out", PREEMPTED, "linux:sched-out (pre-empted)"])
    assert places.count("read") + places.count("write") >= 3000
    assert places_of_waits().count("work") <= 10  # there, only the recorder can hold a thread up


@pytest.mark.parametrize("option, kept", [("-v", {WAIT, PREEMPTED, "name"}), ("--no-sched-preempt", {WAIT, "name"}),
                                          ("--no-sched", {"name"}), ("--no-event", set()), ("--clock=none", set())])
def test_options_leave_events_out(program, option, kept):
    record(option, program, "tc")
    names = {"name"} if "linux:task-name" in tracer("replay").stdout else set()
    assert names | {WAIT, PREEMPTED} & set(call_counts("--times=measured")) == kept


def test_waiting_for_the_recorder_s_answers_is_not_the_program_s(program):
    calls = "".join(f"int f{n}(int x) {{ return x; }} " for n in range(100))
    calls += f"int main() {{ {''.join(f'f{n}(1);' for n in range(100))} }}"
    record("-a", "--no-sched-preempt", build_text(calls, "-pg"))
    assert call_counts("--times=measured")[WAIT] < 50  # a thread may still fall asleep just as its answer comes


def test_a_wait_outside_any_call_is_no_row(program):
    record("--no-libcall", "-P", "work", build("waiting.c"), "wnw")
    assert "linux:sched" in tracer("replay", "--event-full").stdout
    assert call_counts("--no-sched-preempt") == {"work": 2}


def test_where_perf_events_are_forbidden_nothing_is_said(program):
    sandbox = build("attach/sandbox.c", output="sandbox")
    assert run(sandbox, "deny-perf", TRACER, "record", "--no-libcall", program, "n").stderr.count("\n") == 1
    assert call_counts() == {"main": 1, "nap": 1}


@pytest.mark.parametrize("port", [AARCH64, THUMB], ids=str)
@pytest.mark.parametrize("options", ["", "--clock=mono"])
def test_an_emulated_program_s_waits_are_seen_from_outside(program, port, options):
    record("--emulator", port.emulator, *options.split(), port.build("waiting.c", "-pg"), "wntf")
    assert sleeps_that_waited() == 3
    assert places_of(['linux:task-name (comm="sleeper")']) == ["pthread_setname_np"]
    assert self_times()[WAIT] > 3 * 30e6 > self_times()["usleep"]
