"""Nothing that tracer writes destroys, litters or gives away anything."""

import os
import resource
import shutil
import signal
import stat
import subprocess
from pathlib import Path

import pytest
from support import TRACER, build_text, call_counts, refusal, run, tracer


def size_limit(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def snapshot():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def steps(directory="tracer.data"):
    return call_counts("-d", directory)["step"]


@pytest.fixture
def app(scenario):
    """With a trace of 2 steps, and an older one of 1."""
    shutil.copy(scenario, "app")
    for count in (1, 2):
        tracer("record", "./app", "exit", 0, count)
    return "./app"


def test_recordings_that_never_start_change_nothing(app):
    Path("script").write_text("#!/missing\n")
    os.chmod("script", 0o755)
    build_text("void f(void) {}", "-shared", output="libgone.so")
    build_text("void f(void); int main(void) { f(); }", "./libgone.so", output="needy")
    os.unlink("libgone.so")
    shutil.copytree("tracer.data", "copy")
    before = snapshot()
    tracer("record", "--force", "./script", status="failure")
    for options in ([], ["--keep", "1M"], ["--mode=blocks"]):
        assert "tracer.data still holds the earlier trace" in tracer("record", *options, "./needy", status=127).stderr
    for command in (["env", "./missing"], ["nice", "env", "./needy"], ["timeout", 60, "./script"], ["sh", "-c", "typo"],
                    ["--keep", "1M", "env", "sh", "-c", "cd . && sh -c ./needy"]):
        assert "tracer.data still holds the earlier trace" in tracer("record", *command, status=127).stderr
    assert "File too large" in refusal("record", app, "exit", 0, 3, preexec_fn=size_limit(0))
    assert "File too large" in refusal("merge", "copy", "-o", "tracer.data", preexec_fn=size_limit(20))
    assert snapshot() == before


@pytest.mark.parametrize("command, status", [(["env", "./app", "exit", 127, 3], 127), (["env", "--version"], 0),
                                             (["sh", "-c", "./app exit 0 3; typo"], 127), (["sh", "-c", ":"], 0),
                                             (["sh", "-c", "echo mine >tracer.data/note.txt; typo"], 127)])
def test_a_launcher_that_does_its_work_is_recorded(app, command, status):
    tracer("record", *command, status=status)
    assert steps("tracer.data.old") == 2
    assert sorted(os.listdir()) == ["app", "tracer.data", "tracer.data.old"]


@pytest.mark.parametrize("options, limit", [
    (["-F", "absent"], None),
    (["--mode=profile", "--exe", "absent"], None),
    (["--mode=blocks", "--exe", "absent"], None),
    ([], size_limit(100)),
])
def test_recordings_that_hold_nothing_never_push_out_the_last_good_one(app, options, limit):
    last_good = os.stat("tracer.data")
    for _ in range(3):
        tracer("record", *options, app, "exit", 0, 3, status=None, preexec_fn=limit)
    # A recorder may reach the limit before its program has loaded, and then moves nothing.
    if limit and os.path.samestat(last_good, os.stat("tracer.data")):
        assert (steps(), steps("tracer.data.old")) == (2, 1)
    else:
        assert steps("tracer.data.old") == 2
    tracer("record", app, "exit", 0, 4)
    assert (steps(), steps("tracer.data.old")) == (4, 2)
    assert sorted(os.listdir()) == ["app", "tracer.data", "tracer.data.old"]


@pytest.mark.parametrize("mode", ["trace", "profile", "first", "blocks"])
@pytest.mark.parametrize("is_merged", [False, True])
def test_every_sort_of_trace_is_worth_keeping(app, mode, is_merged):
    tracer("record", f"--mode={mode}", "-d", "part" if is_merged else "tracer.data", app, "exit", 0, 3)
    if is_merged:
        tracer("merge", "part", "-o", "tracer.data")
    meta = Path("tracer.data/meta").read_bytes()
    tracer("record", app, "exit", 0, 4)
    assert Path("tracer.data.old/meta").read_bytes() == meta


def test_the_new_trace_is_in_place_when_the_program_starts(app):
    tracer("record", "--force", "sh", "-c", "echo mine >tracer.data/note.txt")
    assert Path("tracer.data/note.txt").exists() and steps("tracer.data.old") == 2


@pytest.mark.parametrize("name", ["note.txt", "extern.dat"])
def test_notes_outlive_their_traces_turn(app, name):
    Path("tracer.data", name).write_text("1.5 mine\n")
    tracer("record", app, "exit", 0, 3)
    assert "kept as" in tracer("record", app, "exit", 0, 4).stderr
    assert Path("tracer.data.old.1", name).read_text() == "1.5 mine\n"
    assert [steps(f"tracer.data{end}") for end in ("", ".old", ".old.1")] == [4, 3, 2]


def test_files_that_only_resemble_a_traces_are_never_deleted(app):
    shutil.copytree("tracer.data", "tracer.data.old/snapshot-1-saved")
    run("uftrace", "record", "-d", "theirs", app, "exit", 0, 1)
    Path("theirs/results.dat").write_text("mine")
    shutil.copytree("tracer.data", "ours")
    Path("ours/section-1.txt").write_text("mine")
    Path("site").mkdir()
    Path("site/meta").touch()
    Path("site/index").write_text("mine")
    before = snapshot()
    for directory in ("tracer.data", "theirs", "ours", "site"):
        assert "not part of a trace" in refusal("record", "-d", directory, app, "exit", 0, 1)
    assert snapshot() == before
    os.unlink("theirs/results.dat")
    tracer("record", "-d", "theirs", app, "exit", 0, 1)


def test_no_output_replaces_an_input(app):
    tracer("order", "-o", "order.txt")
    tracer("export", "--format", "fdata", "-o", "app.fdata")
    Path("options").write_text("-D 3\n")
    os.symlink("tracer.data/events", "link")
    before = snapshot()
    for command in ("order -o app", "report -o app", "export --format fdata -o ./app",
                    "info --symbols app -o app", "replay --logfile app", "replay --logfile tracer.data/meta",
                    "report -o tracer.data/meta", "replay -o link", "dump -o tracer.data/index",
                    "info -o tracer.data/meta", "graph -o tracer.data/events", "view -o tracer.data/meta",
                    "report --diff tracer.data.old -o tracer.data.old/meta",
                    "order --score order.txt -o order.txt", "view --order order.txt -o order.txt",
                    "order --verify order.txt --binary app -o order.txt",
                    "export --format fdata-nolbr -d app.fdata -o app.fdata",
                    "export --format propeller -o same --symorder ./same",
                    "export --format propeller -o tracer.data/meta --symorder other",
                    "replay --opt-file options -o options",
                    "merge tracer.data.old -o tracer.data",
                    "merge tracer.data -o tracer.data/snapshot-1"):
        tracer(*command.split(), status=1)
        assert snapshot() == before, command
    tracer("order", "-o", "order.txt")


NO_UNNAMED_FILES = """
#define _GNU_SOURCE
#include <errno.h>
#include <linux/fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>
int open64(const char *path, int flags, int mode) {
    return flags & __O_TMPFILE ? errno = EOPNOTSUPP, -1 : syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}
"""


@pytest.mark.parametrize("number, as_on_nfs", [(signal.SIGKILL, False), (signal.SIGTERM, True),
                                               (signal.SIGINT, True), (signal.SIGXCPU, True)])
def test_a_signal_leaves_no_temporary_file(number, as_on_nfs):
    environment = dict(os.environ)
    if as_on_nfs:
        environment["LD_PRELOAD"] = str(build_text(NO_UNNAMED_FILES, "-shared", "-fPIC", output="nfs.so"))
    os.mkfifo("input")
    Path("out").write_text("earlier")
    before = os.listdir()

    def prepare():
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    with subprocess.Popen([TRACER, "order", "-d", "input", "-o", "out"], env=environment, preexec_fn=prepare) as child:
        with open("input", "w"):
            assert Path(f"out.{child.pid}.tmp").exists() == as_on_nfs
            child.send_signal(number)
            assert child.wait() == -number
    assert os.listdir() == before and Path("out").read_text() == "earlier"


def test_the_size_limit_is_an_error_that_leaves_nothing(app):
    before = snapshot()
    assert "File too large" in refusal("view", "--no-open", preexec_fn=size_limit(1000))
    assert snapshot() == before


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1])
def test_a_signal_leaves_no_live_trace(scenario, number):
    command = [TRACER, "--no-event", scenario, "exit", "0", "20000"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env={**os.environ, "TMPDIR": os.getcwd()}) as child:
        while b"step" not in child.stdout.readline():
            assert child.poll() is None
        assert os.listdir()
        child.send_signal(number)
        assert child.wait() == -number and not os.listdir()


def mode_of(*command):
    tracer(*command, "-o", "out", preexec_fn=lambda: os.umask(0o022))
    return stat.S_IMODE(os.stat("out").st_mode)


def test_outputs_are_no_more_readable_than_their_trace(app):
    assert mode_of("order") == mode_of("export", "--format", "fdata") == 0o644
    for command in (["view", "--no-open"], ["dump"], ["dump", "--format", "perfetto"], ["replay"], ["info"]):
        os.chmod("out", 0o644)
        assert mode_of(*command) == 0o600
    for change, expected in (("chmod 755 tracer.data", 0o600), ("chmod -R g+r tracer.data", 0o640),
                             ("chmod -R a+r tracer.data", 0o644), ("chmod 700 tracer.data", 0o600)):
        run(*change.split())
        os.unlink("out")
        assert mode_of("view", "--no-open") == expected
