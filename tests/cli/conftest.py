import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
from oracle import replace_a_newer_uftrace

pytest.register_assert_rewrite("block_counts", "support", "throttling")
# No test may reach a server that the machine names.
os.environ.pop("DEBUGINFOD_URLS", None)


def pytest_configure():
    replace_a_newer_uftrace()
    # nohup and a shell's & ignore these, which children would inherit. A handler is not inherited.
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.fixture(autouse=True)
def own_directory(tmp_path, monkeypatch):
    """Each test gets an empty directory and an empty plan cache."""
    work = tmp_path / "work"
    work.mkdir()
    monkeypatch.chdir(work)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    # Python's readline sets these without os.environ's knowledge, and curses would obey them.
    os.unsetenv("LINES")
    os.unsetenv("COLUMNS")


@pytest.fixture(scope="session")
def scenario(tmp_path_factory):
    """tests/programs/scenario.c, built with -pg."""
    from support import build

    return build("scenario.c", "-O2", "-pg", output=tmp_path_factory.mktemp("built") / "scenario")


@pytest.fixture(scope="session")
def scripted(tmp_path_factory):
    """tests/programs/scripted.c, built with -pg."""
    from support import build

    return build("scripted.c", "-pg", "-O0", output=tmp_path_factory.mktemp("scripted") / "prog")


@pytest.fixture
def public(monkeypatch):
    """Works in a directory that every user can read. Gives the option for a libmcount there."""
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o755)
        monkeypatch.chdir(directory)
        for library in Path(__file__).parents[2].glob("build/libmcount-*.so"):
            shutil.copy(library, ".")
        mask = os.umask(0o022)
        yield f"--libmcount-path={directory}"
        os.umask(mask)
