"""Processes under another user id, root directory or namespace are traced, and no one else gets in."""

import os
import re
import shutil
import socket
from pathlib import Path

import pytest
from privileges import NOBODY, needs_root, skip_unless_runs
from support import LEAF, build, build_text, call_counts, recording, run, tracer

SERVE = "static void reply(void) {} void serve(void) { reply(); }"


def whole_counts():
    # The launchers are the system's, and their libraries may have no symbols.
    assert [line for line in tracer("report").stderr.splitlines() if "have no names" not in line] == []
    return call_counts()


@needs_root
@pytest.mark.parametrize("mode", ["trace", "blocks"])
def test_server_that_drops_root_keeps_its_threads_and_later_libraries(public, mode):
    library = build_text(SERVE, "-shared", "-fPIC", output="libserve.so")
    assert tracer("record", f"--mode={mode}", build("server.c"), 200, library).stdout == "served\n"
    counts = whole_counts()
    # Threads count blocks without a lock.
    assert counts["reply"] == 200 if mode == "trace" else counts["reply"] > 100


@needs_root
def test_library_in_a_chroot_is_not_taken_for_the_one_outside(public):
    outside = build_text("void decoy(void) {} void serve(void) { decoy(); }", "-shared", "-fPIC",
                         output="libserve.so")
    inside = Path(f"jail{outside}")
    inside.parent.mkdir(parents=True)
    build_text(SERVE, "-shared", "-fPIC", output=inside)
    result = tracer("record", build("server.c"), 70, outside, "jail")
    assert result.stdout == "served\n"
    counts = whole_counts()
    assert (counts["reply"], counts["decoy"]) == (70, 0)


@pytest.mark.parametrize("launcher", [pytest.param(NOBODY, marks=needs_root), ["unshare", "-ri"],
                                      ["unshare", "-rpf", "--mount-proc"],
                                      pytest.param(["unshare", "-in"], marks=needs_root)], ids=" ".join)
def test_program_started_under_another_identity_is_traced(public, launcher):
    build_text(LEAF)
    skip_unless_runs(*launcher, "./prog", needs="namespaces")
    tracer("record", public, "--", *launcher, "./prog")
    assert whole_counts()["leaf"] == 1


def make_jail(*files):
    for path in [*files, *re.findall(r"/\S+", run("ldd", "/bin/echo").stdout)]:
        Path(f"jail{path}").parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, f"jail{path}")


@needs_root
@pytest.mark.parametrize("launcher", [[], ["unshare", "-pf"]], ids=["chroot", "and pid namespace"])
def test_program_in_a_chroot_with_libmcount_is_traced(public, launcher):
    skip_unless_runs(*launcher, "true", needs="namespaces")
    make_jail(*Path.cwd().glob("libmcount-*.so"))
    build("live_threads.c", output="jail/inside")
    tracer("record", public, "--exe", "inside", "--", *launcher, "chroot", "jail", "/inside", 100)
    assert whole_counts()["leaf"] == 100


def test_program_on_a_mount_of_its_own_keeps_its_name():
    os.mkdir("hidden")
    build_text(LEAF)
    command = ["unshare", "-rmpf", "sh", "-c", "mount -t tmpfs none hidden && cp prog hidden/app && hidden/app"]
    skip_unless_runs(*command, needs="namespaces")
    assert "app has no hooks: patched" in tracer("record", "--", *command).stderr
    assert whole_counts()["leaf"] == 1


def assert_is_named(result, name, reason):
    assert "preloaded" not in result.stderr
    for text in result.stderr, tracer("report").stderr:
        assert re.search(f"{name} is not traced.*{reason}", text), text


@needs_root
@pytest.mark.parametrize("start", ['execl("/bin/echo", "echo", "ran", NULL)', 'system("echo ran")'],
                         ids=["exec", "system"])
@pytest.mark.parametrize("change", ["setuid(65534)", 'chroot("jail")'], ids=["user", "chroot"])
def test_program_that_cannot_read_libmcount_runs_quietly_and_is_named(public, change, start):
    os.mkdir("private", 0o700)
    for library in Path().glob("libmcount-*.so"):
        library.rename("private" / library)
    make_jail("/bin/sh", "/bin/echo")
    build_text(f"#include <stdlib.h>\n#include <unistd.h>\nint main(void) {{ return {change} || {start}; }}")
    result = tracer("record", f"{public}/private", "./prog")
    assert result.stdout == "ran\n"
    assert_is_named(result, "/bin/(sh|echo)", "cannot read libmcount")


@needs_root
def test_setuid_child_is_named(public):
    build_text(LEAF)
    os.chown("prog", 65534, -1)
    os.chmod("prog", 0o4755)
    assert_is_named(tracer("record", public, "--force", "env", "./prog"), "prog", "gains privileges")


def test_program_cut_off_by_its_namespaces_is_named():
    build_text(LEAF)
    skip_unless_runs("unshare", "-rn", "./prog", needs="namespaces")
    assert_is_named(tracer("record", "--force", "unshare", "-rn", "./prog"), "prog", "namespaces")


def test_process_outside_the_recording_is_turned_away(scenario):
    with recording(scenario, "pause", 1, 1) as recorder:
        files = {int(link.name): os.readlink(link) for link in Path(f"/proc/{recorder.pid}/fd").iterdir()}
        [(number, link)] = [item for item in files.items() if "tracer-session" in item[1]]
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as fd_socket:
            fd_socket.connect("\0" + link.removeprefix("/memfd:").split()[0])
            try:
                fd_socket.send(number.to_bytes(4, "little"))
                answer = socket.recv_fds(fd_socket, 4, 1)[:2]
            except ConnectionError:
                answer = (b"", [])
        assert answer == (b"", [])
        recorder.communicate("\n")
