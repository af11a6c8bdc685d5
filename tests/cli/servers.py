"""Debian's servers, each on a Unix socket in the current directory."""

import os
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from privileges import NOBODY
from support import run, wait_for


def listens(path: object) -> bool:
    with socket.socket(socket.AF_UNIX) as client:
        return client.connect_ex(str(path)) == 0


@contextmanager
def serving(path: object, *command: object) -> Iterator["subprocess.Popen[bytes]"]:
    """Given once it listens at `path`."""
    with open("log", "a") as log, subprocess.Popen([str(word) for word in command], stdin=subprocess.DEVNULL,
                                                   stdout=log, stderr=log) as server:
        try:
            wait_for(lambda: listens(path))
            yield server
            assert server.poll() is None
        finally:
            server.terminate()
            server.wait(120)


def redis_command(path: str) -> list[str]:
    """Debian's redis-tools has the server, which goes by its name."""
    if not Path("redis-server").is_symlink():
        os.symlink("/usr/bin/redis-check-rdb", "redis-server")
    return ["./redis-server", "--port", "0", "--unixsocket", path, "--save", ""]


def redis_benchmark(path: str, requests: int, *options: object) -> list[str]:
    return ["redis-benchmark", "-s", path, "-t", "set", "-n", str(requests), "--csv", *map(str, options)]


def redis_pid(path: str) -> int:
    return int(run("redis-cli", "-s", path, "info", "server").stdout.split("process_id:")[1].split()[0])


def make_postgresql_cluster() -> tuple[Path, list[str], Path]:
    """Gives the folder of its programs, the prefix that runs one as its owner, and the parent of its `data`."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    as_user = NOBODY if os.geteuid() == 0 else []
    home = Path("home").resolve()
    home.mkdir()
    if as_user:
        os.chown(home, 65534, 65534)
    run(*as_user, programs / "initdb", "--no-sync", "-U", "tester", home / "data")
    return programs, as_user, home
