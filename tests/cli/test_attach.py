"""record -p: attaching to a running process, and leaving it as it was."""

import os
import platform
import random
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from attaching import Recorder, attached, children_of, code_of, guard_of, service, status_field
from privileges import NOBODY, needs_root
from support import TRACER, VIRTUAL_MACHINE, build, build_text, call_counts, refusal, run, tracer, wait_for

IS_X86 = platform.machine() == "x86_64"
BLOCKS = [] if platform.machine().startswith("arm") else ["blocks"]
MODES = ["trace", "profile", "first", *BLOCKS]


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    home = tmp_path_factory.mktemp("attach")
    build("attach/service.c", "-O2", output=home / "service")
    build("attach/plugin.c", "-O2", "-shared", "-fPIC", output=home / "plugin.so")
    build("attach/sandbox.c", output=home / "sandbox")
    return home


@pytest.fixture
def programs(built, own_directory):
    """Copies in the current directory."""
    for path in built.iterdir():
        shutil.copy(path, ".")


@pytest.fixture
def public_programs(built, public):
    for path in built.iterdir():
        shutil.copy(path, ".")
    return public


@pytest.fixture
def server(programs):
    with service("./service") as started:
        yield started


def replayed(*arguments):
    """With each call that was open as one that begins."""
    text = tracer("replay", "-f", "none", "--no-event", *arguments).stdout
    return re.sub(r"\{ /\* (\w+) \(resumed\) \*/", r"\1() {", text)


def descriptors(pid):
    return sorted(os.listdir(f"/proc/{pid}/fd"))


def state_of(pid):
    """What a process may notice of a tracer that has gone."""
    return code_of(pid), descriptors(pid), [status_field(pid, name) for name in
                                            ("SigCgt", "SigBlk", "SigIgn", "TracerPid", "Threads")]


@pytest.mark.parametrize("mode", MODES)
def test_each_mode_counts_only_what_ran_meanwhile_and_leaves_no_trace(server, mode):
    before = state_of(server.pid)
    for count in (3000, 7):
        server.ask("call 11")
        with attached(server.pid, f"--mode={mode}"):
            server.ask(f"call {count}")
            assert code_of(server.pid) != before[0]
        if mode == "first":
            assert {"request", "parse"} <= set(tracer("order", "--algorithm", "first").stdout.split())
        else:
            assert call_counts()["parse"] == count
        assert state_of(server.pid) == before


OWN_FLAGS = {"x86_64": ["-O2 -pg -mfentry", "-O2 -no-pie -fno-plt -fcf-protection"],
             "aarch64": ["-O2 -no-pie -fno-plt -mbranch-protection=standard"]}


@pytest.mark.parametrize("flags", ["-O0", "-O2 -pg", "-O2 -finstrument-functions", "-O2 -fpatchable-function-entry=5",
                                   *OWN_FLAGS.get(platform.machine(), ["-O2 -marm"])])
def test_open_calls_are_named_but_not_counted(flags):
    with service(build("attach/service.c", *flags.split())) as server, attached(server.pid):
        server.ask("call 2")
    counts = call_counts()
    assert (counts["request"], counts["obey"], counts["serve"], counts["main"]) == (2, 1, 0, 0)
    assert re.search(r"^main\(\) \{.*\n  serve\(\) \{.*\n    read\(\).*\n(.*\n)*    obey\(\) \{", replayed(), re.M)


def test_a_thread_that_never_runs_shows_where_it_waits(server):
    server.ask("idler 0")
    with attached(server.pid):
        pass
    assert re.search(r"^wait_for_ever\(\) \{.*\n  pause\(\)", replayed(), re.M)


def test_a_thread_that_never_runs_has_waited_until_the_end(server):
    server.ask("idler 0")
    with attached(server.pid, "--duration", "300ms") as recorder:
        recorder.await_end()
    if "perf_event_open" in tracer("report").times_line:
        pytest.skip("perf_event_open is not allowed")
    assert re.search(r"^ *(\d{3}\.\d+ ms|\d+\.\d+  s) .*linux:schedule", tracer("replay", "-F", "wait_for_ever").stdout, re.M)


def test_later_threads_children_programs_and_libraries(server):
    with attached(server.pid) as recorder:
        server.ask(*["thread 10"] * 100, "fork 200", "exec 30", "plugin 4", "plugin 1", "jump 0")
    counts = call_counts()
    assert (counts["request"], counts["plugin_request"], counts["plugin_setup"]) == (1230, 5, 2)
    assert counts["jump_out"] == 1 and "warning" not in recorder.stderr
    assert len(tracer("report", "--task").stdout.splitlines()) >= 103


@pytest.mark.parametrize("clock", ["mono", "none"])
def test_later_threads_with_another_clock(server, clock):
    with attached(server.pid, f"--clock={clock}"):
        server.ask("thread 10", "call 1", "fork 2")
    assert call_counts()["request"] == 13


def test_a_child_that_outlives_the_recording_is_detached_too(server):
    before = code_of(server.pid)
    with attached(server.pid):
        server.ask("hand-over 0", "call 5")
    assert call_counts()["request"] == 5
    assert code_of(children_of(server.pid)[0]) == before == code_of(server.pid)


def test_it_is_followed_through_exec_and_can_be_attached_again(server):
    with attached(server.pid):
        server.ask("call 1", "become 0", "call 2")
    assert call_counts()["request"] == 3
    before = code_of(server.pid)
    with attached(server.pid):
        server.ask("call 4", "plugin 2")
    assert (call_counts()["request"], call_counts()["plugin_request"]) == (4, 2)
    assert code_of(server.pid) == before


def test_a_process_whose_main_thread_has_ended(server):
    server.ask("leave 0")
    with attached(server.pid):
        server.ask("call 6")
    assert call_counts()["request"] == 6


def test_several_processes(server):
    with service("./service") as other, attached(f"{server.pid},{other.pid}"):
        server.ask("call 1")
        other.ask("call 20")
    assert call_counts()["request"] == 21


def test_filters_arguments_and_live_mode(server):
    with attached(server.pid, "-F", "request", "-A", "parse@arg1/s,arg2", "-f", "none", "--no-libcall",
                  "--no-event", command="live") as recorder:
        server.ask("call 2")
    assert re.findall(r"parse\(.*\)", recorder.stdout) == ['parse("get", 0)', 'parse("get", 1)']
    assert "serve" not in recorder.stdout


def test_a_filter_may_name_a_call_that_is_open(server):
    with attached(server.pid, "-F", "serve", "-N", "request"):
        server.ask("call 2")
    assert call_counts()["obey"] == 1 and not {"main", "request"} & set(call_counts())


def test_each_recording_has_its_own_values(server):
    for options, shown in [(["-A", "parse@arg1/s"], 'parse("get")'), (["-A", "parse@arg2"], "parse(0)"),
                           ([], "parse()")]:
        with attached(server.pid, *options):
            server.ask("call 1")
        assert shown in replayed()


def test_throttled_and_plain_recordings_in_turn(server):
    for choice in ("--throttle", "--no-throttle", "--throttle"):
        with attached(server.pid, choice):
            server.ask("call 1000000", "thread 1000")
        assert call_counts()["parse"] == 1001000
        assert bool(re.search("^# throttled", tracer("info").stdout, re.M)) == (choice == "--throttle")


def test_the_flight_recorder(server):
    with attached(server.pid, "--snapshot", "slow_request@20ms") as recorder:
        server.ask("call 5", "slow 30")
        recorder.await_message("slow_request took")
    assert call_counts("-d", re.search(r"wrote (\S+): slow", recorder.stderr)[1])["request"] == 5


def test_threads_that_were_running_get_scheduler_events(server):
    server.ask("leave 0")
    with attached(server.pid):
        server.ask("slow 20")
    if "perf_event_open" in tracer("report").times_line:
        pytest.skip("perf_event_open is not allowed")
    assert re.search(r"usleep\(\) \{\n +/\* linux:schedule", tracer("replay", "-f", "none").stdout)


def test_threads_that_were_running_are_sampled(server):
    server.ask("leave 0")
    with attached(server.pid, "-U", "spin"):
        server.ask("spin 50000000")
    report = tracer("report")
    if "perf_event_open" in report.times_line:
        pytest.skip("perf_event_open is not allowed")
    assert "spin" in report.stdout


def test_a_contended_lock(server):
    with attached(server.pid, "--locks"):
        server.ask("contend 30")
    assert "big_lock" in tracer("report", "--locks").stdout


def test_it_ends_with_the_time_or_with_the_process(server):
    result = tracer("record", "-p", server.pid, "--duration", "50ms")
    assert f"attached to process {server.pid}" in result.stderr
    with attached(server.pid) as recorder:
        server.ask("call 9")
        server.end()
        recorder.await_end()
    assert call_counts()["request"] == 9


def test_a_crash_is_reported_and_still_kills(server):
    with attached(server.pid) as recorder:
        server.tell("crash 8")
        assert server.process.wait() == -signal.SIGSEGV
        recorder.await_end()
    assert re.search(r"crashed.*\n.*traced stack.*\n.*obey\n.*serve\n.*main", recorder.stderr)
    assert re.search(r"native stack.*\n.*obey.*\n.*serve.*\n.*main", recorder.stderr)


@pytest.mark.parametrize("is_deleted", [False, True])
def test_native_stacks(server, is_deleted):
    if is_deleted:
        os.remove("service")
    with attached(server.pid, "-T", "parse@stack"):
        server.ask("call 1")
    assert re.search(r"parse.*\brequest.*\bserve.*\bmain.*__libc_start_main", replayed("-F", "parse"), re.S)


def test_a_stopped_process_stays_stopped(server):
    server.process.send_signal(signal.SIGSTOP)
    wait_for(lambda: status_field(server.pid, "State") == "T")
    with attached(server.pid):
        wait_for(lambda: status_field(server.pid, "State") == "T")
        server.process.send_signal(signal.SIGCONT)
        server.ask("call 3")
    assert call_counts()["request"] == 3


@pytest.mark.parametrize("mode", ["trace", *BLOCKS])
def test_threads_at_the_worst_places(mode):
    with service(build("attach/stuck.c", "-O2", *["-mno-red-zone"] * IS_X86)) as stuck:
        with attached(stuck.pid, f"--mode={mode}"):
            stuck.ask("go on while attached")
        stuck.ask("go on once detached")
        with attached(stuck.pid, f"--mode={mode}"):
            pass
    if mode == "trace":
        # Each stands in a thunk now, or above one. ARM's glibc has no unwind rules for epoll_wait.
        assert platform.machine().startswith("arm") or "in_epoll" in replayed()
        assert {"in_malloc", "in_loader", "in_write", "in_handler", "on_signal", "in_patched_bytes",
                "in_moved_syscall", "send_pattern"} <= set(re.findall(r"\w+", replayed()))


CANCELLED = r"""
#include <pthread.h>
#include <unistd.h>
static int ends[2], is_clean;
static char bytes[1 << 20];
static void clean(int *unused) { is_clean = 1; }
static void *fill(void *unused) { __attribute__((cleanup(clean))) int held; write(ends[1], bytes, sizeof(bytes)); }
int main(void)
{
    pthread_t thread;
    pipe(ends), pthread_create(&thread, 0, fill, 0), read(ends[0], bytes, 1);
    write(1, "done\n", 5), read(0, bytes, 1);
    pthread_cancel(thread), pthread_join(thread, 0);
    return !is_clean;
}
"""


def test_a_write_that_spans_the_recording_can_be_cancelled():
    with service(build_text(CANCELLED, "-fexceptions")) as writer, attached(writer.pid):
        pass


UNLOADING = r"""
#include <dlfcn.h>
#include <link.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>
/* Half of the time it looks as it does in dlclose(), which unmaps a library before it unlists it. */
int main(void)
{
    struct link_map *plugin = dlopen("./plugin.so", RTLD_NOW);
    void *page = (void *)((long)plugin->l_ld & -getpagesize());
    write(1, "done\n", 5);
    while (!poll(&(struct pollfd){ 0, POLLIN }, 1, 1)) {
        _r_debug.r_state = RT_DELETE, mprotect(page, 1, PROT_NONE);
        usleep(1000);
        mprotect(page, 1, PROT_READ | PROT_WRITE), _r_debug.r_state = RT_CONSISTENT;
    }
    _exit(0);
}
"""


def test_a_first_attach_waits_for_a_library_that_is_being_unloaded(programs):
    program = build_text(UNLOADING, "-fPIC")
    for _ in range(5):
        with service(program) as unloader, attached(unloader.pid):
            pass


def test_ctrl_z_does_not_hold_the_process_up(server):
    # In a session of its own, the kernel would not stop the recorder anyway.
    with subprocess.Popen([TRACER, "record", "-p", str(server.pid)], stderr=subprocess.PIPE, text=True,
                          process_group=0) as recorder:
        try:
            Recorder(recorder).await_message("attached to ")
            for stop in (signal.SIGTSTP, signal.SIGTTOU):
                recorder.send_signal(stop)
            server.ask("call 100000")
            recorder.terminate()
            assert recorder.wait(60) == 0
        finally:
            recorder.kill()
    assert call_counts()["parse"] == 100000


def test_a_killed_recorder_is_detached_by_its_guard(server):
    before = state_of(server.pid)
    with attached(server.pid) as recorder:
        recorder.process.send_signal(signal.SIGSTOP)
        server.tell("call 1000000")
        os.killpg(recorder.process.pid, signal.SIGKILL)
        recorder.process.wait()
    server.await_answer()
    wait_for(lambda: state_of(server.pid) == before)


def test_the_next_recorder_clears_up_if_the_guard_was_killed_too(server):
    before = state_of(server.pid)
    with attached(server.pid) as recorder:
        os.kill(wait_for(lambda: guard_of(recorder.process)), signal.SIGKILL)
        recorder.process.kill()
        recorder.process.wait()
    server.ask("call 100000")
    with attached(server.pid):
        server.ask("call 2")
    assert call_counts()["request"] == 2 and state_of(server.pid) == before


@pytest.fixture(scope="session")
def busy_program(built):
    return build("attach/busy.cc", "-O2", output=built.parent / f"{built.name}-busy")


def cycle(pid, mode):
    result = tracer("record", "-p", pid, f"--mode={mode}", "--duration", "5ms", events=True)
    # An emulated recorder cannot always keep up with so many switches, and rightly says so.
    assert not [line for line in result.stderr.splitlines()
                if "warning" in line and not (VIRTUAL_MACHINE and "came too fast" in line)], result.stderr


def areas_below_program(pid):
    maps = Path(f"/proc/{pid}/maps").read_text()
    return maps[:maps.index(os.readlink(f"/proc/{pid}/exe"))].count("tracer-plan")


def memory_of(pid):
    """Its mappings, and the KiB that they hold."""
    return (len(Path(f"/proc/{pid}/maps").read_text().splitlines()),
            int(status_field(pid, "RssAnon")) + int(status_field(pid, "RssShmem")))


def test_a_library_among_large_mappings_gets_the_one_small_gap():
    """As on ARM, where a jump reaches no further than two threads' stacks."""
    library = build_text("int hemmed_in(int x) { return x + 1; }", "-shared", "-fPIC", name="lib.c", output="lib.so")
    program = build_text("""
        #include <dlfcn.h>
        #include <stdio.h>
        #include <sys/mman.h>
        #define MIB (1L << 20)
        static char *reserve(long size) { return mmap(0, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }
        int main(int argc, char **argv) {
            long side = (sizeof(long) == 8 ? 2048 : 32) * MIB;
            char *start = reserve(2 * side), *middle = start + side;
            for (int i = 0; i < 100000 && reserve(4096) > start; i++) /* so that the library finds no other place */
                ;
            munmap(middle, MIB / 4);
            int (*function)(int) = dlsym(dlopen(argv[1], RTLD_NOW), "hemmed_in");
            mmap(middle, ((long)function & -MIB / 16) - (long)middle, PROT_NONE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
            munmap(middle - 3 * MIB / 2, MIB / 4);
            munmap(start + 2 * side - 8 * MIB, 8 * MIB); /* out of reach, for whatever else is mapped */
            do
                function(1), puts("done"), fflush(stdout);
            while (getchar() != EOF);
        }""")
    with service(program, library) as waiter:
        with attached(waiter.pid) as recorder:
            waiter.ask("")
        assert "warning" not in recorder.stderr and call_counts()["hemmed_in"] == 1


@pytest.mark.parametrize("count", [12, pytest.param(1000, marks=pytest.mark.stress)])
def test_cycles_on_a_busy_program(programs, busy_program, count):
    with service(busy_program, 500) as busy:
        before = code_of(busy.pid)
        sizes, areas = [], []
        for number in range(count):
            cycle(busy.pid, MODES[number % len(MODES)])
            busy.ask("")
            sizes.append(memory_of(busy.pid))
            areas.append(areas_below_program(busy.pid))
            assert areas[-1] == areas[min(number, len(MODES) - 1)] > 0
        assert code_of(busy.pid) == before
    early, late = sizes[4:8 + count // 10], sizes[-4:]
    assert min(maps for maps, _ in late) <= max(maps for maps, _ in early) + 4
    assert min(size for _, size in late) <= max(size for _, size in early) + 1024


@pytest.mark.parametrize("count", [6, pytest.param(100, marks=pytest.mark.stress)])
def test_recorders_killed_at_random_moments(programs, busy_program, count):
    chance = random.Random(count)
    with service(busy_program, 500) as busy:
        before = code_of(busy.pid)
        for number in range(count):
            command = [TRACER, "record", "-p", str(busy.pid), f"--mode={MODES[number % len(MODES)]}", "--duration", "5ms"]
            if number < 4:
                start = time.monotonic()
                run(*command)
                span = time.monotonic() - start
            with subprocess.Popen(command, stderr=subprocess.DEVNULL) as recorder:
                time.sleep(chance.uniform(0, span))
                recorder.kill()
            busy.ask("")
            wait_for(lambda: status_field(busy.pid, "TracerPid") == "0" and code_of(busy.pid) == before)


def test_a_program_that_was_deleted_or_replaced(server):
    os.remove("service")
    shutil.copy("sandbox", "service")
    with attached(server.pid, "--locks", "-A", "pthread_create@arg3/p"):
        server.ask("call 4", "contend 30")
    assert call_counts()["request"] == 4
    assert "pthread_create(&take_lock)" in replayed() and "big_lock" in tracer("report", "--locks").stdout


def test_code_that_differs_from_its_file_is_left_alone(server):
    start = min(page for page, (name, _) in code_of(server.pid, "service").items() if "service" in name)
    with open(f"/proc/{server.pid}/mem", "r+b", buffering=0) as memory:
        os.pwrite(memory.fileno(), b"\xcc", start)  # _init, which has run
    with attached(server.pid) as recorder:
        server.ask("call 4")
    assert "differs from its file" in recorder.stderr


LAUNCHERS = {
    "user": NOBODY,
    "namespaces": ["unshare", "--mount", "--pid", "--ipc", "--net", "--fork", "--mount-proc"],
    "container": ["unshare", "--mount", "--pid", "--ipc", "--net", "--fork", "--mount-proc", "sh", "-c",
                  'mkdir own && mount -t tmpfs none own && cp service plugin.so own && cd own && exec "$@"', "sh",
                  *NOBODY],
    "user namespace": [*NOBODY, "unshare", "--user", "--map-root-user", "--net"],
    "filter": ["./sandbox", "kill-flock"],
    "no writable code": ["./sandbox", "mdwe"],
}


@needs_root
@pytest.mark.parametrize("place", LAUNCHERS)
def test_other_users_namespaces_and_sandboxes(public_programs, place):
    if run(*LAUNCHERS[place], "true", status=None).returncode:
        pytest.skip("this system cannot set that up")
    shutil.rmtree("own", ignore_errors=True)
    with service(*LAUNCHERS[place], "./service") as server:
        pid = (children_of(server.pid) or [server.pid])[0]
        server.ask("thread 0")  # glibc then catches a signal of its own
        before = state_of(pid)
        for _ in range(2):
            with attached(pid):
                server.ask("call 5", "thread 10", "fork 100", "plugin 3")
            counts = call_counts()
            assert (counts["request"], counts["serve"]) == (115, 0)
            assert counts["plugin_request"] == 3 or place == "no writable code"
            assert state_of(pid) == before


@needs_root
def test_threads_in_a_container_have_the_hosts_ids_and_scheduler_events(programs):
    if run(*LAUNCHERS["namespaces"], "true", status=None).returncode:
        pytest.skip("this system cannot set that up")
    with service(*LAUNCHERS["namespaces"], "./service") as server:
        pid = children_of(server.pid)[0]
        with attached(pid):
            server.ask("slow 20", "idler 0", "slow 50")
            tids = os.listdir(f"/proc/{pid}/task")
    tasks = tracer("report", "--task")
    assert len(tids) == 2 and all(re.search(rf" {tid} ", tasks.stdout) for tid in tids)
    if "perf_event_open" not in tracer("report").times_line:
        assert re.search(r"usleep\(\) \{\n +/\* linux:schedule", tracer("replay", "-f", "none").stdout)


@needs_root
def test_a_user_attaches_to_their_own_process(public_programs):
    os.chmod(".", 0o777)
    with service(*NOBODY, "./service") as server:
        run(*NOBODY, shutil.copy(TRACER, "."), "record", public_programs, "--cache-size=0", "-p", server.pid,
            "--duration", "10ms")
    assert "serve" in replayed()


def check_refusal(server, complaint, *arguments, launcher=()):
    def maps():
        return Path(f"/proc/{server.pid}/maps").read_text()

    before = maps()
    result = run(*launcher, "record", *arguments, "-p", server.pid, status=1) if launcher else None
    message = result.stderr if result else refusal("record", *arguments, "-p", server.pid)
    assert re.search(complaint, message) and maps() == before
    server.ask("call 1")


@pytest.mark.parametrize("launcher, complaint", [
    (["./sandbox", "kill-memfd"], r"seccomp filter .*; (allow|run tracer as root)"),
    (["strace", "-o", "/dev/null", "-D"], r"strace \(process \d+\) has it under ptrace; detach"),
])
def test_a_process_that_cannot_be_attached_is_untouched(programs, launcher, complaint):
    tracer("record", "./service", 3)
    with service(*launcher, "./service") as server:
        check_refusal(server, complaint)
    assert call_counts()["request"] == 3


@pytest.mark.parametrize("cc, flags, complaint", [("gcc", ["-static"], "statically linked"),
                                                  ("musl-gcc", [], "uses musl")])
def test_other_c_libraries_are_refused(cc, flags, complaint):
    with service(build("attach/service.c", *flags, cc=cc)) as server:
        check_refusal(server, complaint + ".*; start it under tracer")


@needs_root
def test_a_refusal_of_ptrace_names_its_cause(public_programs):
    os.chmod(".", 0o777)
    with service("./service") as server:
        check_refusal(server, "belongs to user 0; run tracer as root", public_programs,
                      launcher=[*NOBODY, shutil.copy(TRACER, ".")])
        check_refusal(server, "ptrace is forbidden.*SYS_PTRACE", launcher=["./sandbox", "deny-ptrace", TRACER])


@needs_root
def test_a_process_that_is_not_dumpable_takes_root(public_programs):
    os.chmod(".", 0o777)
    with service(*NOBODY, "./service") as server:
        server.ask("dumpable 0")
        check_refusal(server, "(not dumpable|Yama).*; run tracer as root", public_programs,
                      launcher=[*NOBODY, shutil.copy(TRACER, ".")])
        with attached(server.pid):
            server.ask("call 3")
    assert call_counts()["request"] == 3


def test_a_second_recorder_is_refused(server):
    with attached(server.pid):
        assert "another tracer is recording it" in refusal("record", "-d", "other", "-p", server.pid)
        server.ask("call 2")
    assert call_counts()["request"] == 2


@pytest.mark.parametrize("arguments, complaint", [
    (["-p", "4194304"], "no such process"),
    (["-p", "x"], "number of a process"),
    (["-p", "4194304", "--", "true"], "-p or a program"),
    (["--duration", "1s", "--", "true"], "--duration is for -p"),
    (["-p", "4194304", "--keep-pid"], "--keep-pid"),
])
def test_bad_options(arguments, complaint):
    assert complaint in refusal("record", *arguments)
