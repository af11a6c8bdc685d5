"""Processes to attach to, and recorders that attach to them."""

import os
import re
import signal
import struct
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from support import TRACER

PATIENCE = int(os.environ.get("PATIENCE", 120))
SHT_DYNSYM = 11
WINDOWS = ["--trace=off", "--signal", "SIGUSR1@trace_on;SIGRTMIN@trace_off"]
PIPES: dict[str, Any] = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1)


@contextmanager
def deadline(process: "subprocess.Popen[str]") -> Iterator[None]:
    """Turns a hang into the end of the process's output."""
    timer = threading.Timer(PATIENCE, process.kill)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


class Service:
    """A program of tests/programs/attach, which answers each line with "done"."""

    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self.process = process
        self.pid = process.pid
        self.await_answer()

    def await_answer(self) -> None:
        assert self.process.stdout
        with deadline(self.process):
            answer = self.process.stdout.readline()
        assert answer == "done\n", answer or f"it ended with {self.process.wait()}"

    def tell(self, order: str) -> None:
        assert self.process.stdin
        self.process.stdin.write(order + "\n")

    def ask(self, *orders: str) -> None:
        for order in orders:
            self.tell(order)
            self.await_answer()

    def end(self) -> None:
        assert self.process.communicate(timeout=PATIENCE)[0] == ""
        assert self.process.returncode == 0


@contextmanager
def service(*command: object, **options: Any) -> Iterator[Service]:
    """Checks that it ends well, unless it has ended already."""
    with subprocess.Popen([str(word) for word in command], start_new_session=True, **PIPES,
                          **options) as process:
        try:
            started = Service(process)
            yield started
            if process.returncode is None:
                started.end()
        finally:
            with suppress(ProcessLookupError):
                if process.returncode is None:
                    os.killpg(process.pid, signal.SIGKILL)


class Recorder:
    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self.process = process
        self.stdout = self.stderr = ""

    def await_message(self, text: str) -> None:
        assert self.process.stderr
        with deadline(self.process):
            while text not in (line := self.process.stderr.readline()):
                assert line, self.stderr
                self.stderr += line
        self.stderr += line

    def await_end(self) -> None:
        assert self.process.stdout and self.process.stderr
        with deadline(self.process):
            self.stdout = self.process.stdout.read()
            self.stderr += self.process.stderr.read()
        assert self.process.wait() == 0, self.stderr


@contextmanager
def attached(pid: int | str, *arguments: object, command: str = "record",
             **options: Any) -> Iterator[Recorder]:
    """A recorder that has attached. It gets Ctrl-C at the end, unless it has ended already."""
    words = [TRACER, command, "-p", str(pid), *map(str, arguments)]
    with subprocess.Popen(words, stderr=subprocess.PIPE, start_new_session=True, **PIPES,
                          preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
                          **options) as process:
        try:
            recorder = Recorder(process)
            recorder.await_message("attached to ")
            yield recorder
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGINT)
                recorder.await_end()
        finally:
            process.kill()


@cache
def symbol_table_in(path: str) -> range:
    """Its offsets in a file of the C library, where the unwinders' two functions stay redirected."""
    if not re.search(r"/(libc\.so|ld-linux)[^/ ]*$", path):
        return range(0)
    stored = Path(path).read_bytes()
    header, section = ("<40xQ10xHH", "<4xI16xQQ") if stored[4] == 2 else ("<32xI10xHH", "<4xI8xII")
    first, step, count = struct.unpack_from(header, stored)
    sections = (struct.unpack_from(section, stored, first + number * step) for number in range(count))
    return next(range(start, start + size) for kind, start, size in sections if kind == SHT_DYNSYM)


def code_of(pid: int, named: str = "/") -> dict[int, tuple[str, bytes]]:
    """The file and the bytes of each executable page, but for those of tracer's own files."""
    pages = {}
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            span, permissions, offset, *_, path = line.split(maxsplit=5)
            if "x" in permissions and (named in path or path == "[vdso]") and \
                    not re.search("libmcount|tracer-plan|tracer/plans|plugin", path):
                start, end = (int(bound, 16) for bound in span.split("-"))
                table = symbol_table_in(path)
                for page in range(start, end, 4096):
                    at = page - start + int(offset, 16)
                    with suppress(OSError):
                        code = os.pread(memory.fileno(), 4096, page)
                        pages[page] = (f"{permissions} {path}",
                                       code[:max(table.start - at, 0)] + code[max(table.stop - at, 0):])
    return pages


def is_as_in_files(pid: int, program: Path) -> bool:
    """Whether the program's code in memory is that of its file."""
    stored, pages = program.read_bytes(), code_of(pid, str(program))
    own = [code for name, code in pages.values() if name.endswith(str(program))]
    return bool(own) and all(code in stored.ljust(len(stored) + 4096, b"\0") for code in own)


def status_field(pid: int, name: str) -> str:
    found = re.search(rf"^{name}:\s+(\S+)", Path(f"/proc/{pid}/status").read_text(), re.M)
    assert found
    return found[1]


def children_of(pid: int) -> list[int]:
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def guard_of(recorder: "subprocess.Popen[Any]") -> int:
    """0 until it has one."""
    return next((pid for pid in children_of(recorder.pid) if status_field(pid, "Name") == "detach-guard"), 0)
