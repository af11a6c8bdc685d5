"""Sums are of the program's own time on the CPU. The margins leave room for a busy machine."""

import csv
import os
import re
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
from privileges import NOBODY
from support import (MS, PROGRAMS, TOP, TRACER, VIRTUAL_MACHINE, build, build_text, column, recording, refusal, run,
                     tracer, wait_for)

MULTIPLY = "(?:imul|madd|mla)"
STORED = TOP / "tests/traces"
MODES = ["--mode=trace", "--throttle", "--mode=profile", "--mode=profile --no-throttle"]
LINES = (PROGRAMS / "times/lines.c").read_text().splitlines()


def line_of(remark):
    return 1 + next(i for i, line in enumerate(LINES) if line.endswith(remark))


def check_tiny_calls(stdout):
    """The program's own clock is true for heavy(), which makes no call."""
    times = column("self")
    heavy = float(stdout.split()[-1]) * MS
    assert times.most_common(1)[0][0] == "heavy"
    return times["heavy"] / heavy, (times.total() - times["heavy"]) / times["heavy"]


@pytest.fixture(scope="module")
def tiny_calls(tmp_path_factory):
    fewer = ["-DTINY_CALLS=300000"] if VIRTUAL_MACHINE else []  # an emulated hook takes a microsecond
    return build("times/tiny_calls.c", "-O2", *fewer, output=tmp_path_factory.mktemp("times") / "tiny_calls")


@pytest.mark.parametrize("mode", MODES)
def test_the_hooks_are_not_charged_to_the_program(tiny_calls, mode):
    heavy, rest = check_tiny_calls(tracer("record", *mode.split(), tiny_calls).stdout)
    assert 0.8 < heavy < 1.2 and rest < 0.5


def test_measured_times_are_the_clock_s_and_one_line_tells_the_difference(tiny_calls):
    tracer("record", tiny_calls)
    assert re.fullmatch(r"tracer: times are the program's own, on the CPU; tracing cost [\d.]+ m?s\n",
                        tracer("report").times_line)
    assert not tracer("report", "--times=measured").times_line
    assert column("total", "--times=measured")["chatty"] > 4 * column("total")["chatty"]
    assert "linux:schedule" not in tracer("report").stdout
    assert re.search(r"^# tracing cost +: [\d.]+ m?s", tracer("info").stdout, re.M)


def test_every_view_that_sums_agrees(tiny_calls):
    tracer("record", tiny_calls)
    own = column("total")["chatty"]
    graph = re.search(r"([\d.]+) ([um]s) : .*\(1\) chatty", tracer("graph").stdout)
    assert float(graph[1]) * {"us": 1e3, "ms": MS}[graph[2]] == pytest.approx(own, rel=0.01)
    flames = tracer("dump", "--flame-graph", "--sample-time=1us").stdout
    assert 1000 * sum(map(int, re.findall(r";chatty\S* (\d+)", flames))) == pytest.approx(own, rel=0.01)


def test_an_unprivileged_user_with_no_perf_events_gets_estimates(tiny_calls, monkeypatch):
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o777)
        monkeypatch.chdir(directory)
        for file in TRACER, tiny_calls, *(Path("/usr/lib/tracer") if VIRTUAL_MACHINE else TOP / "build").glob("libmcount-*.so"):
            shutil.copy(file, ".")
        nobody = NOBODY * (os.geteuid() == 0)
        result = run(*nobody, build("attach/sandbox.c"), "deny-perf", "./tracer", "record", "--libmcount-path=.",
                     "./tiny_calls", env={**os.environ, "XDG_CACHE_HOME": directory})
        heavy = float(result.stdout.split()[-1]) * MS
        cpu = 1000 * MS * sum(map(float, re.search(r"cpu time +: (\S+) / (\S+)", tracer("info").stdout).groups()))
        # Pre-emption goes unseen here, and is in both totals.
        assert column("total", "--times=measured")["chatty"] - column("total")["chatty"] > 0.2 * (cpu - heavy) > 0
        assert column("self")["heavy"] > 0.8 * heavy
        assert re.search("estimates.*perf_event_paranoid=2", tracer("report").times_line)


@pytest.mark.parametrize("mode", MODES[:3])
def test_waiting_is_shown_apart(mode):
    tracer("record", *mode.split(), build("times/renamed_while_waiting.c", "-O2"))
    assert column("self").total() < 50 * MS
    assert 990 * MS < column("wait")["sleeper"] == column("self-wait")["sleep"] < 1500 * MS
    assert re.search(r"waits took .*\bsleep\b", tracer("report").times_line)


def test_time_with_tracing_off_is_nobody_s():
    program = build_text("""#include <signal.h>
        #include <unistd.h>
        void request(void) { usleep(1000); }
        void serve(void) {
            for (int i = 0; i < 2; i++) {
                raise(SIGUSR1); request(); raise(SIGUSR2);
                usleep(100000);
                for (volatile int n = 0; n < 100000000; n++) continue;
            }
        }
        int main(void) { serve(); }""")
    tracer("record", "--trace=off", "--signal", "SIGUSR1@trace_on;SIGUSR2@trace_off", program)
    assert column("call")["request"] == 2
    assert column("self").total() < 20 * MS


def test_threads_with_no_traced_call_get_their_time():
    Path("data").write_bytes(os.urandom(1500000).hex().encode())
    tracer("record", "-P", "main", "xz", "-T2", "--block-size=1MiB", "-k", "data")
    times = column("self")
    assert sum(ns for name, ns in times.items() if "lzma" in name) > 0.8 * times.total() > 100 * MS


@pytest.mark.parametrize("mode", ["--mode=trace", "--mode=profile"])
def test_so_do_many_brief_ones(mode):
    tracer("record", mode, "-U", "work", build_text("""#include <pthread.h>
        void *work(void *unused) { for (volatile int i = 0; i < 1500000; i++) continue; return 0; }
        int main(void) {
            pthread_t thread;
            for (int i = 0; i < 150; i++) pthread_create(&thread, 0, work, 0), pthread_join(thread, 0);
        }"""))
    assert column("self").most_common(1)[0][0] == "work"


def test_code_with_no_hooks_gets_its_time_by_name_under_its_caller():
    tracer("record", "-U", "work", build("times/lines.c", "-O2"))
    times = column("self")
    assert times["work"] > 0.9 * times.total() and column("call")["work"] == 0
    assert column("total")["main"] >= times["work"]


def test_the_kernel_s_time_counts_for_the_call_that_entered_it():
    tracer("record", build_text("""#include <fcntl.h>
        #include <unistd.h>
        char buffer[1 << 16];
        int main(void) {
            for (int i = 0, fd = open("/dev/urandom", O_RDONLY); i < 500; i++) read(fd, buffer, sizeof(buffer));
        }"""))
    times = column("self")
    assert times["read"] > 0.9 * times.total() > 5 * MS


@pytest.mark.parametrize("mode", ["--mode=trace", "--mode=profile"])
def test_by_line_and_by_inlined_function(mode):
    tracer("record", mode, build("times/lines.c", "-O2"))
    shares = re.findall(r"([\d.]+)% +\S*lines.c:(\d+)  (\w+)", tracer("report", "--by", "line").stdout)
    assert [(int(line), name) for _, line, name in shares[:2]] == [
        (line_of("inlined loop"), "churn"), (line_of("own loop"), "work")]
    assert 60 < float(shares[0][0]) < 90
    assert re.findall(r"  (\w+)$", tracer("report", "--by", "inline").stdout, re.M)[1:3] == ["churn", "work"]


def test_annotate_shows_samples_and_exact_counts():
    program = build("times/lines.c", "-O2")
    tracer("record", program)
    source = tracer("annotate", "work").stdout
    assert 60 < float(re.search(rf"([\d.]+)% .* {line_of('// call')} .*// call", source)[1]) < 90
    assert re.search(rf"{MULTIPLY}.*\n.*% ", tracer("annotate", "--asm", "work").stdout)
    tracer("record", "--mode=blocks", "-d", "counts", program)
    both = tracer("annotate", "-d", "tracer.data", "-d", "counts", "work").stdout
    assert re.search(r"% .* 20,000,000 .*// own loop", both)
    assert re.search(rf" 60,000,000 .* {MULTIPLY}", tracer("annotate", "-d", "counts", "--asm", "work").stdout)


def test_annotate_says_what_it_lacks():
    program = build("times/lines.c", "-O2", "-g0")
    tracer("record", program)
    result = tracer("annotate", "work")
    assert re.search(MULTIPLY, result.stdout) and "build with -g" in result.stderr
    assert "did you mean work" in refusal("annotate", "wrok")
    tracer("record", "--sample-rate=0", program)
    assert "needs samples" in refusal("annotate") and "needs samples" in refusal("report", "--by", "line")


@pytest.mark.parametrize("body", [
    "1: dec %rdi; jne 1b; ret",
    "mov %rdi, %rcx; nop; nop; 1: dec %ecx; jne 1b; ret",
    "mov %rdi, %rcx; nop; nop; nop; nop; nop; nop; shr $2, %rcx; 1: loop 1b; ret",
    "shr $9, %rdi; mov %rdi, %rsi; 1: mov $110, %eax; syscall; dec %esi; jne 1b; ret",
])
def test_instructions_that_have_moved_into_a_thunk_keep_their_time(body):
    tracer("record", build_text(f"""
        __asm__(".type spin, @function; spin: {body}; .size spin, . - spin");
        void spin(long);
        int main(void) {{ spin(200000000); }}"""))
    assert column("self")["spin"] > 5 * MS and "tracing cost" not in tracer("report").times_line


@pytest.mark.parametrize("mode", ["--mode=trace", "--mode=profile"])
def test_calls_that_never_return_keep_their_time(mode):
    program = build_text("""#include <pthread.h>
        #include <sys/time.h>
        #include <unistd.h>
        void *idle(void *unused) { pause(); return 0; }
        void forever(void) { for (;;) continue; }
        int main(void) {
            pthread_t thread;
            pthread_create(&thread, 0, idle, 0);
            usleep(50000);
            setitimer(ITIMER_VIRTUAL, &(struct itimerval){ .it_value.tv_usec = 100000 }, 0);
            forever();
        }""")
    tracer("record", mode, program, status=128 + signal.SIGVTALRM)
    assert 70 * MS < column("self")["forever"] < 200 * MS
    assert column("wait")["idle"] > 70 * MS


def test_a_running_profile_has_the_time_of_a_call_that_goes_on():
    program = build_text("""#include <stdio.h>
        #include <unistd.h>
        void work(void) { for (volatile int i = 0; i < 400000000; i++) continue; read(0, &(char){ 0 }, 1); }
        int main(void) { puts("waiting"); fflush(stdout); work(); }""")
    with recording("--mode=profile", "--no-libcall", program):
        wait_for(lambda: re.search(r"\d\d\.\d+ ms  work|\d  s  work", tracer("report", "-f", "self", status=None).stdout))


def test_threads_have_their_own_times_too(tiny_calls):
    tracer("record", "--throttle", tiny_calls)
    _, row = csv.reader(tracer("report", "--task", "--format=csv", "-f", "self,func").stdout.splitlines())
    assert (int(row[0]), int(row[1])) == (column("self").total(), column("call").total())
    shown = re.search(r"([\d.]+) ms : tiny_calls", tracer("graph", "--task", "-f", "self").stdout)
    assert float(shown[1]) * MS == pytest.approx(int(row[0]), rel=0.001)


def test_own_and_measured_times_are_never_added_up():
    new, old = STORED / "version-1-samples", STORED / "version-1"
    measured = column("total", "-d", new, "-d", old, "--times=measured")
    assert column("total", "-d", new, "-d", old) == measured != column("total", "-d", new) + column("total", "-d", old)
    tracer("merge", new, old, "-o", "merged")
    assert column("total", "-d", "merged")["spin"] == measured["spin"]
    assert "was throttled" in tracer("report", "-d", "merged").stderr
    for command in ["graph", "-d", old], ["report", "--diff", old]:
        assert "has only measured times" in tracer(*command, "-d", new).stderr
    assert "has none" in refusal("annotate", "-d", new, "-d", old)


@pytest.mark.parametrize("calls, says", [(100, "since the last call that was dropped"), (0, "times are the clock's")])
def test_a_snapshot_that_has_dropped_samples_takes_no_wait_for_work(calls, says):
    """Events outweigh samples in the one program, and samples events in the other."""
    tracer("record", "--keep=16K", "--no-libcall", build_text(f"""#include <unistd.h>
        void tiny(void) {{}}
        int main(void) {{
            for (int i = 0; i < {4000 if calls else 16000}; i++) {{
                for (int n = 0; n < {calls}; n++) tiny();
                usleep(1);
            }}
        }}"""))
    report = tracer("report")
    assert says in report.times_line + report.stderr
    assert not calls or column("self")["main"] < 0.5 * column("wait")["main"]
