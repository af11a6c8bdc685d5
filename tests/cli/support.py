"""What the end-to-end tests share. Every test runs in an empty directory of its own."""

import csv
import os
import re
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
PROGRAMS = TOP / "tests" / "programs"
TRACER = os.environ.get("TRACER", str(TOP / "tracer"))
# Which of the machines of `make test-vm` this is, if any.
VIRTUAL_MACHINE = os.environ.get("TRACER_VM")
MS = 1e6
LEAF = "void leaf(void) {} int main(void) { leaf(); }"
TIMES_LINE = re.compile(r"^tracer: (times are the program's own|short functions' times are estimates).*\n", re.M)


def run(*command, status=0, **options):
    """Run a command and check its exit status: a number, "failure", or None for any."""
    options.setdefault("timeout", 300)
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    if options.setdefault("text", True):
        options.setdefault("errors", "backslashreplace")
    result = subprocess.run([str(word) for word in command], capture_output=True, **options)
    expected = result.returncode > 0 if status == "failure" else status in (None, result.returncode)
    assert expected, f"{command} gave {result.returncode}, not {status}:\n{result.stderr[-3000:]}"
    return result


def tracer(*arguments, events=False, **options):
    """Recordings leave out scheduler events, which differ from run to run, unless `events` is set.

    So does the line that explains a view's times, which moves from stderr to `times_line`.
    """
    if not events and arguments[:1] in (("record",), ("live",)):
        arguments = (arguments[0], "--no-event", *arguments[1:])
    result = run(TRACER, *arguments, **options)
    line = TIMES_LINE.search(result.stderr if options.get("text", True) else result.stderr.decode("latin-1"))
    result.times_line = line[0] if line else ""
    if line:
        result.stderr = result.stderr[:line.start()] + result.stderr[line.end():]
    return result


def refusal(*arguments, **options):
    """The one line, with a cause and a remedy, that tracer fails with."""
    result = tracer(*arguments, status="failure", **options)
    assert result.stderr.count("\n") == 1 and "; " in result.stderr, result.stderr
    return result.stderr


def build(source, *flags, cc="gcc", output="prog"):
    """Compile a file of tests/programs, or any other by its absolute path."""
    source = PROGRAMS / source
    if source.suffix in (".cc", ".cpp"):
        cc = cc.replace("gcc", "g++").replace("clang", "clang++")
    run(cc, "-g", "-pthread", source, *flags, "-o", output)
    return Path(output).resolve()


def build_text(text, *flags, name="prog.c", **options):
    Path(name).write_text(text)
    return build(Path(name).resolve(), *flags, **options)


def call_counts(*arguments):
    """Calls by function name, from report."""
    rows = tracer("report", "-f", "call", *arguments).stdout
    # On a slow machine any code may get a row, with samples and no calls.
    return +Counter({name: int(calls) for calls, name in re.findall(r"^ +(\d+)  (.*)$", rows, re.M)})


def column(field, *options):
    """That field of report by function name. Times are in nanoseconds."""
    rows = csv.reader(tracer("report", "--format=csv", "-f", field, *options).stdout.splitlines()[1:])
    return Counter({name: int(ns or 0) for ns, name in rows})


def unpatched():
    """The reasons that info gives, by function."""
    rows = re.findall(r"^ +[0-9a-f]+ +\d+  (\S+)  \((.*)\)$", tracer("info", "--unpatched").stdout, re.M)
    return dict(rows)


def check_hazards(*arguments):
    result = run(sys.executable, "-B", TOP / "tests/hazards/run.py", TRACER, "--timeout", 120, *arguments,
                 status=None, timeout=1800)
    assert result.returncode == 0, result.stdout + result.stderr


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return value


@contextmanager
def recording(*arguments, events=False, **options):
    """A running `tracer record`, given once its program has printed that it is waiting."""
    pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    command = [TRACER, "record", *([] if events else ["--no-event"]), *map(str, arguments)]
    with subprocess.Popen(command, start_new_session=True, **pipes, **options) as recorder:
        try:
            assert recorder.stdout.readline() == "waiting\n"
            yield recorder
        finally:
            recorder.kill()


def shared_memory(recorder):
    """The permissions of the file that holds a recorder's rings, and its resident bytes."""
    for link in Path(f"/proc/{recorder.pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            if "tracer-session" in os.readlink(link):
                return link.stat().st_mode & 0o777, link.stat().st_blocks * 512


def shared_segments(creator):
    """The permissions of each System V segment that a process made."""
    header, *rows = (line.split() for line in Path("/proc/sysvipc/shm").read_text().splitlines())
    segments = (dict(zip(header, row)) for row in rows)
    return [segment["perms"][-3:] for segment in segments if int(segment["cpid"]) == creator]


def painted(text):
    """Each visible character with its colour."""
    parts = re.split(r"\033\[(\d+)m", "\033[0m" + text)
    return [(color, glyph) for color, part in zip(parts[1::2], parts[2::2]) for glyph in part
            if not glyph.isspace()]
