"""--throttle times few calls, and counts every one exactly."""

import re
from pathlib import Path

import pytest
from lua import SCRIPTS, build_lua
from support import TOP, build, build_text, call_counts, check_hazards, recording, refusal, tracer, wait_for
from throttling import check_against_every_call, exported, random_program

ROUNDS = 300000  # as in busy.cc
HOOKS = {"patched": [], "pg": ["-pg"], "fentry": ["-pg", "-mfentry"]}
PLUGIN = """__attribute__((noipa)) static int NAME(int x) { return x + 1; }
void work(int rounds) { for (int i = 0; i < rounds; i++) NAME(i); }"""


@pytest.fixture(scope="module", params=HOOKS)
def busy(request, tmp_path_factory):
    return build("times/busy.cc", "-O2", *HOOKS[request.param], output=tmp_path_factory.mktemp("busy") / "busy")


@pytest.mark.parametrize("case", ["plain", "nap", "jump", "throw", "fork", "fiber", "threads", "libc"])
def test_counts_and_exports_are_those_of_every_call(busy, case):
    assert check_against_every_call(busy, case) < 0.3


@pytest.mark.parametrize("case, status", [("exit", 0), ("crash", 139)])
def test_a_program_that_ends_inside_counted_calls(busy, case, status):
    assert check_against_every_call(busy, case, status=status) < 0.3


def test_a_crash_report_names_the_counted_callers(busy):
    report = tracer("record", "--throttle", busy, "crash", status=139).stderr
    assert re.search(r"crash\b.*inner\b.*outer\b.*spin\b", report, re.S)


def test_libraries_that_take_turns_at_one_address(busy):
    plugins = [build_text(PLUGIN.replace("NAME", name), "-O2", "-pg", "-shared", "-fPIC", output=f"{name}.so")
               for name in ("first", "other")]
    assert check_against_every_call(busy, "reload", *plugins, *plugins) < 0.3
    assert call_counts("-d", "throttle")["other"] == 2 * ROUNDS


@pytest.mark.parametrize("mode", ["--throttle", "--mode=profile"])
def test_signal_handlers_that_interrupt_counted_calls(busy, mode):
    handled = int(tracer("record", mode, busy, "signals").stdout)
    counts = call_counts()
    assert counts["on_alarm"] == handled
    assert counts["outer"] == counts["inner"] == counts["leaf"] == counts["spin"] * ROUNDS + handled
    assert counts["passing"] == counts["last"] == counts["pass"] * ROUNDS


def test_a_timed_call_keeps_its_counted_callers(busy):
    tracer("record", "--throttle", "--no-libcall", busy, "nap")
    replay = tracer("replay", "-f", "none", "-C", "nap").stdout
    assert len(re.findall(r"    outer\(\) \{\n      inner\(\) \{\n        nap\(\)", replay)) == 6
    assert "throttled: later calls are counted, but not shown" in tracer("replay").stdout


def test_each_reader_has_every_call_or_says_that_it_lacks_some():
    stored = ["-d", TOP / "tests/traces/version-1-samples"]
    for command in (["report"], ["graph"], ["graph", "-H", "outer"], ["graph", "-H", "inner"], ["dump", "--graphviz"]):
        result = tracer(*command, *stored)
        assert len(re.findall(rf"\b{ROUNDS}\b", result.stdout)) == 3 - ("-H" in command) and not result.stderr
    assert re.search(r"# calls +: 900,0", tracer("info", *stored).stdout)
    for command in ("replay -F leaf", "dump", "dump --chrome", "dump --format=perfetto -o out", "dump --format=jsonl",
                    "explain leaf", "report --slowest leaf", "report -f p99", "report -f self-stdv", "report -F inner"):
        assert "only counted" in tracer(*command.split(), *stored).stderr, command
    assert "was throttled" in refusal("diff", "--flow", stored[1], stored[1])
    assert "save about" not in tracer("report", "--advise", *stored).stdout


def test_a_table_of_counters_that_grows_loses_no_call():
    names = [f"f{n}" for n in range(700)]
    program = build_text("".join(f"void {name}(int i) {{ if (i % 97 == 96) getpid(); }}\n" for name in names) +
                         f"int main(void) {{ for (int i = 0; i < 1000; i++) {{ {'(i); '.join(names)}(i); }} }}",
                         "-include", "unistd.h")
    assert check_against_every_call(program) < 0.5


@pytest.mark.parametrize("clock", [[], ["--clock=mono"]], ids=["default", "mono"])
def test_a_process_that_inherits_counters_keeps_its_order_of_first_calls(clock):
    """Each run calls the functions in an order of its own, after the recorder has had its say."""
    names = [f"f{n}" for n in range(401)]
    program = build_text("".join(f"void {name}(void) {{}}\n" for name in names) + f"""
        void idle(void) {{}}
        void (*const table[])(void) = {{ {', '.join(names)} }};
        void passing(int i) {{ table[i](); }}
        int main(int, char **argv) {{
            for (int i = 0; i < 100000; i++) idle();
            for (int i = 0; i < 401 * atoi(argv[2]); i++) passing(i * atoi(argv[1]) % 401);
        }}""", "-O2", "-fno-inline", "-fno-ipa-icf", "-fno-ipa-pure-const", "-fno-ipa-modref", "-include", "stdlib.h")
    script = f"{program} 1 1000; {program} 7 1; {program} 7 2; {program} 7 1; {program} 100 1"
    for directory, options in ("whole", ["--no-throttle"]), ("counted", []):
        tracer("record", "-d", directory, "--mode=profile", *options, *clock, "--exe", program.name, "sh", "-c", script)
    assert call_counts("-d", "counted") == call_counts("-d", "whole")
    assert call_counts("-d", "counted")["f400"] == 1005
    assert exported("counted") == exported("whole")
    assert tracer("order", "--algorithm=first", "-d", "counted").stdout == \
        tracer("order", "--algorithm=first", "-d", "whole").stdout


def test_the_time_of_a_counted_function_goes_to_each_of_its_callers():
    """On the ARM ports, a leaf's return address is in a register and not on the stack.

    Each step waits for the last, so no call's time depends on which branches the processor foresees.
    """
    program = build_text("""#define KEPT __attribute__((noipa))
        KEPT long leaf(long x) { for (int i = 0; i < 200; i++) x = x * x + 1; return x; }
        KEPT long often(long x) { return leaf(leaf(leaf(x))) + 1; }
        KEPT long seldom(long x) { return leaf(x) + 1; }
        int main(void) { for (long i = 0, x = 0; i < 400000; i++) x = seldom(often(x)); }""", "-O2", "-fwrapv")
    if "no samples" in tracer("record", "--throttle", program).stderr:
        pytest.skip("perf_event_open is forbidden")
    stacks = dict(map(str.split, tracer("dump", "--flame-graph", "--sample-time=1us").stdout.splitlines()))
    often, seldom = (int(next(time for stack, time in stacks.items() if stack.endswith(f"main;{caller};leaf")))
                     for caller in ("often", "seldom"))
    assert 1.5 < often / seldom < 6


@pytest.mark.parametrize("seed", [*range(3), *(pytest.param(n, marks=pytest.mark.stress) for n in range(3, 60))])
def test_random_programs(seed):
    program = build_text(random_program(seed), "-O2", "-fno-builtin", *list(HOOKS.values())[seed % 3])
    assert check_against_every_call(program) < 0.6


@pytest.mark.stress
def test_lua():
    assert check_against_every_call(build_lua("lua"), SCRIPTS / "training.lua", 300) < 0.3


def test_hazards():
    check_hazards("--libcall", "--hook=", "--record=--throttle", "sig_timer", "sig_jumps_out", "stack_overflow",
                  "fork_tree", "vfork_spawn", "fiber_migrates")


@pytest.mark.stress
@pytest.mark.parametrize("hook", ["", "-pg"])
def test_all_hazards(hook):
    check_hazards("--libcall", f"--hook={hook}", "--record=--mode=profile")


def test_a_running_profile_has_the_counts_so_far():
    program = build_text("""#include <stdio.h>
        void leaf(void) {}
        int main(void) { for (int i = 0; i < 500000; i++) leaf(); puts("waiting"); fflush(stdout); getchar(); }""")
    with recording("--mode=profile", program):
        wait_for(lambda: "499" in (rows := tracer("report", "-f", "call", status=None).stdout) or "500000" in rows)
        assert 499000 <= call_counts()["leaf"] <= 500000


@pytest.mark.parametrize("options", ["-D 3", "-t 1us", "-F outer", "--clock=none", "-e", "--mode=first",
                                     "--keep=1M", "--snapshot=main@1ms"])
def test_options_that_need_every_call_are_refused(options):
    assert "--throttle cannot be used here" in refusal("record", "--throttle", *options.split(), "true")
    assert not Path("tracer.data").exists()


def test_a_profile_with_a_filter_is_not_throttled(busy):
    tracer("record", "--mode=profile", "--no-libcall", "-D", "3", busy, "plain")
    counts = call_counts()
    assert counts["outer"] == ROUNDS and "inner" not in counts


def test_record_suggests_it_where_tracing_cost_more_than_the_program():
    program = build("times/tiny_calls.c", "-O2", "-DTINY_CALLS=20000000", "-DHEAVY_STEPS=1")
    assert "--throttle would" in tracer("record", program).stderr
    assert "--throttle would" not in tracer("record", "--throttle", program).stderr
    assert call_counts()["tiny"] == 20000000
