"""record --keep and --snapshot."""

import re
import signal
import subprocess
from pathlib import Path

import pytest
from support import TRACER, build, call_counts, refusal, tracer, wait_for


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    return build("flight_server.c", "-pg", output=tmp_path_factory.mktemp("flight") / "server")


def snapshots():
    return sorted(path.name for path in Path("tracer.data").glob("snapshot-*"))


def reason(number):
    info = tracer("info", "-d", f"tracer.data/snapshot-{number}").stdout
    return re.search(r"^# snapshot +: (.*)", info, re.M)[1]


def main_thread(directory):
    tid = re.search(r"task list +: (\d+)", tracer("info", "-d", directory).stdout)[1]
    return tracer("replay", "-d", directory, "-f", "none", "--tid", tid).stdout.splitlines()


def test_keeps_the_newest_calls_under_their_stack(server):
    result = tracer("record", "--keep", "32K", "--no-libcall", server, input="b" * 40)
    assert result.stdout == "b" * 40 and snapshots() == ["snapshot-1"]
    assert 8_000 < Path("tracer.data/snapshot-1/events").stat().st_size <= 32 * 1024
    assert Path("tracer.data/events").stat().st_size == 0
    lines = main_thread("tracer.data/snapshot-1")
    assert lines[:3] == ["main() {", "  serve() {", "    handle() {"]
    end = lines.index("} /* main */")
    assert lines[end - 3 : end] == ["      last_step();", "    } /* handle */", "  } /* serve */"]
    counts = call_counts()
    assert 1000 < counts["step"] < 4_000_000 and not counts["first_steps"] and counts["idle"] == 1
    assert "older calls were dropped" in tracer("report").stderr


def test_a_run_that_fits_is_whole(server):
    tracer("record", "--keep", "16M", server, input="bb")
    assert call_counts()["step"] == 200_001 and tracer("report").stderr == ""
    assert reason(1) == "the program exited with code: 0"


def test_sigusr2_writes_a_snapshot_and_the_program_goes_on(server):
    command = [TRACER, "record", "--keep", "64K", "--no-libcall", server]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as recorder:
        for number in (1, 2):
            recorder.stdin.write(b"n")
            assert recorder.stdout.read(1) == b"n"
            if number == 1:
                assert "send SIGUSR2" in refusal("replay")
            recorder.send_signal(signal.SIGUSR2)
            wait_for(Path(f"tracer.data/snapshot-{number}").exists)
            assert call_counts("-d", f"tracer.data/snapshot-{number}")["handle"] == number
        recorder.stdin.close()
    assert recorder.returncode == 0 and len(snapshots()) == 3 and reason(2) == "SIGUSR2"
    assert "snapshot-3" in tracer("replay").stderr


def test_each_slow_call_gets_a_snapshot_up_to_the_limit(server):
    result = tracer("record", "--snapshot", "hand.*@300ms", "--snapshot-limit", "2", server, input="nsnss")
    assert len(snapshots()) == 3 and "--snapshot-limit" in result.stderr
    assert re.fullmatch(r"handle took [\d.]+ +m?s", reason(1))
    slow = tracer("replay", "-d", "tracer.data/snapshot-1", "-t", "300ms").stdout
    assert "} /* handle */" in slow and "usleep" in slow


def test_a_crash_is_saved_with_its_open_calls(server):
    tracer("record", "--keep", "16K", "--no-libcall", server, input="bbbc", status=128 + signal.SIGSEGV)
    assert "Segmentation fault" in reason(1)
    assert "[3] crash\n[2] handle\n[1] serve\n[0] main\n" in tracer("replay").stdout


def test_a_crashed_child_is_saved_while_the_server_goes_on(server):
    tracer("record", "--keep", "16K", server, input="ks")
    assert len(snapshots()) == 2 and re.fullmatch(r"process \d+ crashed: Segmentation fault", reason(1))
    assert call_counts("-d", "tracer.data/snapshot-1")["crash"] == 1


def test_an_earlier_flight_recording_is_kept_then_replaced(server):
    for _ in range(3):
        tracer("record", "--keep", "16K", server)
    assert Path("tracer.data.old/snapshot-1/meta").exists()


def test_a_mistyped_function_gets_near_names(server):
    assert "handle" in tracer("record", "--snapshot", "handel@1s", server, input="n").stderr


@pytest.mark.parametrize(
    "options, remedy",
    [
        ("--keep 0", "at least 4"),
        ("--keep lots", "--keep"),
        ("--snapshot handle", "handle@10ms"),
        ("--snapshot handle@soon", "--snapshot handle@soon"),
        ("--keep 1M --mode=profile", "--mode=profile"),
        ("--snapshot handle@1s --clock=none", "--clock=none"),
        ("--snapshot-limit 3", "add --keep"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(server, options, remedy):
    assert remedy in refusal("record", *options.split(), server)
    assert not Path("tracer.data").exists()
