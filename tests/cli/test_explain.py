"""explain, record --locks, report --locks and the values of report --slowest."""

import re
import shlex
import signal
import time
from pathlib import Path

import pytest
from explaining import seconds, section
from ports import AARCH64, THUMB
from support import build, build_text, recording, refusal, run, tracer
from viewing import perfetto_packets


@pytest.fixture(scope="module")
def waits(tmp_path_factory):
    return build("locks/waits.c", "-O2", output=tmp_path_factory.mktemp("waits") / "waits")


def record_server(*options):
    """The thread that slept under the lock."""
    return tracer("record", "--locks", *options, "--", build("locks/server.c", "-O2"), events=True).stdout.strip()


def explanation(*arguments):
    return tracer("explain", *arguments).stdout


def rank_of(request):
    rows = tracer("report", "--slowest", "handle", "--top", 4000).stdout.splitlines()[2:]
    assert len(rows) == 4000
    return 1 + next(i for i, row in enumerate(rows) if row.endswith(f"  handle({request}) = 200"))


def test_the_request_that_slept_under_a_lock_and_one_that_it_held_up():
    sleeper = record_server("-A", "handle", "-R", "handle")
    # The waiters end after the sleeper, so any of the four may be the slowest.
    slowest = explanation("handle")
    assert "the slowest of 4,000 calls" in slowest and "handle(1777)" in slowest and "usleep" in slowest

    text = explanation("handle", "--nth", rank_of(1777))
    assert re.match(rf"handle\(1777\) = 200 took .* in thread {sleeper} \(worker\)", text)
    row, path = section(text, "The difference:")[:2]
    assert row.endswith("  usleep: 1 call, typically 0") and seconds(row) >= 0.399
    assert path.strip() == "in handle(1777) > store > flush_table"
    assert re.search(r"It held up other threads for .* for mutex table_lock", text)

    text = explanation("handle", "--nth", rank_of(1778))
    assert text.startswith("handle(1778) = 200 took")
    assert re.search(rf"It waited .* for mutex table_lock,\n.*\n  Thread {sleeper} \(worker\) held it .*\n"
                     r" +in serve > handle\(1777\) > store > pthread_mutex_unlock\n  Meanwhile it spent\n"
                     r" +.* in serve > handle\(1777\) > store > flush_table > usleep\n", text), text

    lock, holder = tracer("report", "--locks").stdout.splitlines()[2:4]
    assert lock.endswith("  mutex table_lock") and seconds(lock) > 0.2
    assert holder.endswith("  held by serve > handle > store > pthread_mutex_unlock")
    assert "handle(" not in tracer("report", "--slowest", "handle", "--no-args").stdout


@pytest.mark.parametrize("options", [["-t", "1ms"], ["--no-libcall"], ["-D", "2"], ["--no-event"], ["-e"]])
def test_filters_of_the_recording_keep_the_holder(options):
    sleeper = record_server(*options)
    texts = [tracer("explain", "handle", "--nth", nth, status=None).stdout for nth in range(1, 5)]
    assert any(f"Thread {sleeper} (" in text and "table_lock" in text for text in texts), texts


@pytest.mark.parametrize("scenario, awaited, deed, culprit", [
    ("mutex", r"for mutex account\+8,", "held it", "hold_account"),
    ("timeout", r"for mutex account\+8, and timed out,", "held it", "hold_account"),
    ("c11", "for mutex c11_lock,", "held it", "hold_c11"),
    ("read", "to read under rwlock index_lock,", "held it", "write_index"),
    ("write", "to write under rwlock index_lock,", "held it", "read_index"),
    ("condition", "for condition variable is_ready,", "signalled it", "signal_ready"),
    ("condition-mutex", "for condition variable is_ready,", "held mutex outer", "signal_and_keep_mutex"),
    ("semaphore", r"for semaphore 0x\w+,", "posted it", "post_ticket"),
    ("process", r"for semaphore 0x\w+,", "posted it", "main > post_ticket"),
    ("join", r"for thread \d+ to end,", "ended", "just_end"),
])
def test_each_kind_of_wait_names_who_ended_it(waits, scenario, awaited, deed, culprit):
    tracer("record", "--locks", "--", waits, scenario)
    [tid] = set(re.findall(r"\[ *(\d+)\]", tracer("replay", "-F", "dawdle").stdout))
    text = explanation("victim")
    assert re.search(rf"^It waited \S+ ms {awaited}\n.*\n  Thread {tid} \(waits\) {deed}", text, re.M), text
    assert f" in {culprit} > dawdle > usleep\n" in text


def test_a_chain_is_followed_to_its_end(waits):
    tracer("record", "--locks", "--", waits, "chain")
    assert re.search(r"for mutex outer,.*Thread (\d+) .*In turn, thread \1 waited \S+ ms for mutex inner,"
                     r".* in hold_inner > dawdle > usleep\n", explanation("victim"), re.S)


def test_a_deadlock_is_named(waits):
    tracer("record", "--locks", "--", waits, "deadlock", events=True)
    text = explanation("main")
    assert "had not returned" in text and "for mutex inner, and never went on" in text and "a deadlock" in text


def test_a_thread_that_waits_for_itself_holds_up_no_other():
    program = build_text("""#include <pthread.h>
        #include <unistd.h>
        pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
        int main(void) { pthread_mutex_lock(&lock); ualarm(200000, 0); pthread_mutex_lock(&lock); }""")
    tracer("record", "--locks", "--", program, events=True, status=128 + signal.SIGALRM)
    text = explanation("main")
    assert "a deadlock" in text and "held up" not in text


def test_a_fork_makes_no_second_call():
    program = build_text("""#include <sys/wait.h>
        #include <unistd.h>
        int main(void) { if (fork()) wait(0), usleep(10000); }""", "-pg")
    tracer("record", "--", program)
    text = explanation("main")
    assert "the slowest of 1 call and 1 continuation." in text and "typical" not in text


def test_throttled_calls_are_not_passed_over_in_silence():
    program = build_text("""volatile int sink;
        void request(int id) { for (int i = id == 90000 ? 9999999 : 1; i; i--) sink++; }
        int main(void) { for (int id = 0; id < 100000; id++) request(id); }""", "-pg")
    tracer("record", "--throttle", "--", program)
    timed, counted = (int(number.replace(",", "")) for number in re.search(
        r"of ([\d,]+) timed calls.*only counted ([\d,]+) more", explanation("request"), re.S).groups())
    assert timed + counted == 100000
    Path("empty.py").touch()
    for command in "report --slowest request", "explain", "script -S empty.py", "dump --format jsonl":
        assert "only counted" in tracer(*command.split()).stderr


def test_locks_inside_a_library_count():
    tracer("record", "--locks", "--", build("locks/queue.cc", "-O2"))
    text = explanation("consume")
    assert "for condition variable queue::is_filled" in text
    assert re.search(r"signalled it.*\n.* produce > std::condition_variable::notify_one", text), text
    assert "produce > fetch > usleep" in text
    assert not re.search(r"(\S+) > \[\1\]", tracer("report", "--locks").stdout)


def test_untraced_code_that_uses_a_lock_is_named(waits):
    tracer("record", "--locks", "--force", "--", waits, "mutex")
    assert "held by [hold_account] > pthread_mutex_unlock\n" in tracer("report", "--locks").stdout


def test_musls_locks_count():
    program = build("locks/server.c", "-O2", cc="musl-gcc")
    sleeper = tracer("record", "--locks", "--", program).stdout.strip()
    assert any(f"Thread {sleeper} (" in explanation("handle", "--nth", nth) for nth in range(1, 5))
    assert "held by serve > handle > store > pthread_mutex_unlock" in tracer("report", "--locks").stdout


def test_rusts_locks_count():
    Path("prog.rs").write_text("""
        use std::{sync::{Barrier, Mutex}, thread, time::Duration};
        static TABLE: Mutex<u32> = Mutex::new(0);
        fn hog(taken: &Barrier) {
            let _guard = TABLE.lock();
            taken.wait();
            taken.wait();
            thread::sleep(Duration::from_millis(150));
        }
        fn victim(taken: &Barrier) { taken.wait(); *TABLE.lock().unwrap() += 1; }
        fn main() {
            let taken = Barrier::new(2);
            thread::scope(|scope| { scope.spawn(|| hog(&taken)); taken.wait(); victim(&taken); });
        }""")
    run("rustc", "prog.rs")
    tracer("record", "--locks", "--", "./prog")
    assert re.search(r"for futex prog::TABLE.* woke it .*Meanwhile it spent.* prog::hog\s+> \S*sleep",
                     explanation("prog::victim"), re.S)


@pytest.mark.parametrize("port", [AARCH64, THUMB], ids=str)
def test_ports(port):
    program = port.build("locks/waits.c", "-O2", "-D_TIME_BITS=64", "-D_FILE_OFFSET_BITS=64")
    for scenario, words in [("chain", "In turn, thread"), ("timeout", "and timed out"), ("process", "posted it")]:
        port.record("--locks", "--", program, scenario)
        assert words in explanation("victim")


def test_the_overview_fits_a_screen_and_points_at_the_slow_request():
    record_server()
    text = explanation()
    assert len(text.splitlines()) <= 24
    assert any("serve" in line for line in section(text, "Where the CPU time went (tracer graph):"))
    assert re.search(r"  (handle|store), whose other 3,999 calls",
                     section(text, "Calls far slower than usual (tracer explain FUNC):")[0])
    assert "mutex table_lock" in section(text, "Contended locks (tracer report --locks):")[0]


def test_wakeups_are_flows_in_perfetto(waits):
    def flows(*options):
        tids, ends = {}, {}
        for packet in perfetto_packets(*options):
            sequence = packet["trusted_packet_sequence_id"][0]
            for clocks in packet.get("clock_snapshot", []):
                now = int(clocks["clocks"][0]["timestamp"][0])
            for thread in packet.get("track_descriptor", [{}])[0].get("thread", []):
                tids[sequence] = thread["tid"][0]
            for event in packet.get("track_event", []):
                now += int(packet["timestamp"][0])
                for flow in event.get("flow_ids", []) + event.get("terminating_flow_ids", []):
                    ends.setdefault(flow, []).append((now, "flow_ids" in event, tids[sequence], event["name"][0]))
        return {pair[0][3]: [end[1:3] for end in pair] for pair in map(sorted, ends.values()) if "mutex" in pair[0][3]}

    tracer("record", "--locks", "--", waits, "chain")
    first, second, third = (re.search(r"\[ *(\d+)\]", tracer("replay", "-F", name).stdout)[1]
                            for name in ("hold_inner", "hold_outer_for_inner", "victim"))
    assert flows() == {"wakes (mutex inner)": [(True, first), (False, second)],
                       "wakes (mutex outer)": [(True, second), (False, third)]}
    assert list(flows("--tid", f"{first},{second}")) == ["wakes (mutex inner)"]


def test_locks_behave_as_they_do_untraced():
    program = build("locks/corners.c", "-O2")
    assert tracer("record", "--locks", "--", program).stdout == run(program).stdout


def test_a_free_lock_makes_no_event():
    program = build_text("""#include <pthread.h>
        #include <semaphore.h>
        pthread_mutex_t m; pthread_rwlock_t r; pthread_cond_t c; sem_t s;
        int main(void) {
            pthread_mutex_lock(&m); pthread_cond_signal(&c); pthread_mutex_unlock(&m);
            pthread_rwlock_rdlock(&r); pthread_rwlock_unlock(&r);
            sem_post(&s); return sem_wait(&s);
        }""")
    tracer("record", "--", program)
    plain = tracer("replay", "-v", "-f", "none").stdout
    tracer("record", "--locks", "--", program)
    assert tracer("replay", "-v", "-f", "none").stdout == plain
    assert tracer("report", "--locks").stdout == "No thread waited for a mutex or an rwlock.\n"


def test_many_short_calls_account_for_a_difference():
    program = build_text("""volatile int sink;
        void probe(void) { for (int i = 0; i < 20000; i++) sink++; }
        void constant(void) { for (int i = 0; i < 20000; i++) sink++; }
        void lookup(int n) { while (n--) probe(); }
        void request(int id) { constant(); lookup(id == 13 ? 5000 : 2); }
        int main(void) { for (int id = 0; id < 21; id++) request(id); }""", "-pg")
    tracer("record", "-A", "request", "--", program)
    text = explanation("request")
    assert text.startswith("request(13) took")
    row, path = section(text, "The difference:")[:2]
    assert row.endswith("  probe: 5,000 calls, typically 2") and path.strip() == "in request(13) > lookup"
    assert "the 2nd slowest of 21 calls" in explanation("request", "--nth", 2)
    assert "probe: 5,040 calls" in section(explanation("main"), "Where the time went:")[0]


@pytest.mark.parametrize("options", [[], ["--clock=none"], ["--keep", "16M"], ["-d", "my trace"]])
def test_what_record_suggests_runs_and_fits_a_screen(scenario, options):
    advice = tracer("record", *options, "--", scenario, "exit", 0, 500).stderr.partition("next: tracer ")[2]
    assert 2 < len(tracer(*shlex.split(advice)).stdout.splitlines()) <= 24


def test_a_wait_for_the_recorder_is_tracings_time():
    program = build_text("""#include <stdio.h>
        void step(void) {}
        void burst(void) { for (int i = 0; i < 100000; i++) step(); }
        int main(void) { puts("waiting"); fflush(stdout); getchar(); burst(); }""", "-pg")
    with recording("--", program, events=True) as recorder:
        recorder.send_signal(signal.SIGSTOP)
        recorder.stdin.close()
        time.sleep(0.5)
        recorder.send_signal(signal.SIGCONT)
        assert recorder.wait(60) == 0
    row = next(line for line in explanation("burst").splitlines() if line.endswith("this call"))
    total, running, waiting, preempted, tracing = (row[at:at + 12].strip() for at in range(0, 60, 12))
    assert seconds(tracing) > 0.2 and seconds(running or "0 s") < 0.05 and not waiting, row


def test_mistakes(waits):
    assert "--mode=trace" in refusal("record", "--locks", "--mode=profile", "--", waits, "join")
    assert "--clock=none" in refusal("record", "--locks", "--clock=none", "--", waits, "join")
    assert not Path("tracer.data").exists()
    tracer("record", "--", waits, "timeout")
    assert "--locks" in refusal("report", "--locks")
    assert "only 1 call" in refusal("explain", "victim", "--nth", 2)
    assert "at least 1" in refusal("explain", "victim", "--nth", 0)
    assert "did you mean victim" in tracer("explain", "victm", status="failure").stderr
