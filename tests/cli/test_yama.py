"""What an unprivileged user meets under each kernel.yama.ptrace_scope. Ubuntu's default is 1."""

import os
import re
import shutil
import signal
from pathlib import Path
from subprocess import CompletedProcess
from typing import Any

import pytest
from attaching import WINDOWS, attached, children_of, is_as_in_files, service, status_field
from privileges import NOBODY
from support import LEAF, TRACER, VIRTUAL_MACHINE, build, build_text, call_counts, run, wait_for

pytestmark = pytest.mark.skipif(not VIRTUAL_MACHINE, reason="it changes the kernel's settings, so only make test-vm runs it")
RECORD = [*NOBODY, TRACER, "record", "--cache-size=0"]


@pytest.fixture(scope="module", params=[1, 2, 3])
def scope(request: pytest.FixtureRequest) -> int:
    """The last holds until the next boot."""
    Path("/proc/sys/kernel/yama/ptrace_scope").write_text(str(request.param))
    return int(request.param)


@pytest.fixture(scope="module")
def built(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return Path(build("attach/service.c", "-O2", output=tmp_path_factory.mktemp("yama") / "service"))


@pytest.fixture(autouse=True)
def open_directory(own_directory: None, built: Path) -> None:
    """pytest's directories are closed to other users."""
    for directory in Path.cwd().parents[:3]:
        directory.chmod(0o755)
    os.chmod(".", 0o777)
    shutil.copy(built, ".")


def record(*arguments: object, **options: Any) -> "CompletedProcess[str]":
    result: CompletedProcess[str] = run(*RECORD, *arguments, **options)
    return result


def has_written_code(pid: int) -> bool:
    """Under scope 3 not even root may read its memory, but a page that was written is no longer its file's."""
    mappings = re.findall(r"^\S+ ..x. .*?^Anonymous: +(\d+)", Path(f"/proc/{pid}/smaps").read_text(), re.M | re.S)
    assert mappings
    return any(map(int, mappings))


def test_attaching_is_refused_and_the_remedy_works(scope: int) -> None:
    with service(*NOBODY, "./service") as server:
        def all_of_it() -> object:
            return (Path(f"/proc/{server.pid}/maps").read_text(), os.listdir(f"/proc/{server.pid}/fd"),
                    [status_field(server.pid, name) for name in ("SigCgt", "SigBlk", "TracerPid", "Threads")])

        before = all_of_it()
        message = record("-p", server.pid, status=1).stderr
        remedy = "start the program under tracer" if scope == 3 else "run tracer as root"
        assert re.fullmatch(rf".*Yama forbids ptrace.*kernel.yama.ptrace_scope is {scope}; {remedy}.*\n", message)
        assert all_of_it() == before and not has_written_code(server.pid) and os.listdir() == ["service"]
        if scope == 3:
            assert run(TRACER, "record", "-p", server.pid, status=1).stderr == message
            server.ask("call 1")
            record("./service", 3)
        else:
            with attached(server.pid):
                server.ask("call 3")
    assert call_counts()["request"] == 3


@pytest.mark.parametrize("launcher", ["", "env", "--keep-pid"])
def test_a_static_program(scope: int, launcher: str) -> None:
    build_text('int puts(const char *); void leaf(void) { puts("ran"); } int main(void) { leaf(); }', "-static")
    result = record("--exe", "prog", *launcher.split(), "./prog", status=None)
    if scope == 1:
        assert (result.returncode, result.stdout) == (0, "ran\n") and call_counts()["leaf"] == 1, result.stderr
        return
    remedy = "link it without -static" if scope == 3 else "run tracer as root"
    assert re.search(f"statically linked.*Yama.*ptrace_scope is {scope}; {remedy}", result.stderr), result.stderr
    assert result.stdout == ("ran\n" if launcher == "env" else "")
    if scope == 2:
        run(TRACER, "record", "./prog")
        assert call_counts()["leaf"] == 1


@pytest.mark.parametrize("launcher", ["", "--keep-pid"])
def test_windows_are_right_whether_the_hooks_come_out_or_not(scope: int, launcher: str) -> None:
    with service(*RECORD, "-v", "--logfile", "log", *WINDOWS, *launcher.split(), "./service") as server:
        pid = server.pid if launcher else children_of(server.pid)[-1]
        wait_for(lambda: re.search("to switch off|the hooks stay", Path("log").read_text()))
        if scope == 1:
            assert is_as_in_files(pid, Path("service").resolve()), Path("log").read_text()
        else:
            assert has_written_code(pid) and f"ptrace_scope is {scope}" in Path("log").read_text()
        server.ask("call 500")
        os.kill(pid, signal.SIGUSR1)
        server.ask("call 8")
    assert call_counts()["request"] == 8


def test_a_crash_shows_its_calls(scope: int) -> None:
    build_text(LEAF.replace("{}", "{ *(volatile int *)0 = 0; }"))
    result = record("./prog", status=None)
    assert result.returncode in (-signal.SIGSEGV, 128 + signal.SIGSEGV)
    assert re.search(r"leaf.*main", result.stderr, re.S), result.stderr
