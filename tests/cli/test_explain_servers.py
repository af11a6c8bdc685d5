"""explain finds the blocker in Debian's memcached and PostgreSQL, on sockets of their own."""

import re
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest
from explaining import seconds
from servers import make_postgresql_cluster
from support import TRACER, check_hazards, run, tracer, wait_for

pytestmark = pytest.mark.stress


def test_hazards_run_as_ever_with_locks():
    check_hazards("--record=--locks")


@contextmanager
def serving(*arguments):
    with open("log", "w") as log, subprocess.Popen([TRACER, "record", "--locks", *map(str, arguments)],
                                                   stdin=subprocess.DEVNULL, stdout=log, stderr=log) as recorder:
        try:
            yield
        finally:
            recorder.terminate()
            recorder.wait(120)


@contextmanager
def memcached_client():
    with socket.socket(socket.AF_UNIX) as client:
        wait_for(lambda: client.connect_ex("socket") == 0)
        with client.makefile("rwb") as stream:
            def ask(request, last_line):
                stream.write(request)
                stream.flush()
                while (line := stream.readline()) != last_line:
                    assert line
            yield ask


def test_memcached_blocks_a_set_behind_a_cachedump():
    """The dump formats up to 2 MB of keys while it holds the lock of their list."""
    def store(ask, key):
        ask(b"set k%d 0 0 1\r\nx\r\n" % key, b"STORED\r\n")

    with serving("--", "memcached", "-s", Path("socket").resolve(), "-u", "root", "-t", 2, "-o", "no_lru_maintainer"), \
            memcached_client() as setter, memcached_client() as dumper, ThreadPoolExecutor() as pool:
        setter(b"".join(b"set k%d 0 0 1 noreply\r\nx\r\n" % key for key in range(40000)) + b"mn\r\n", b"MN\r\n")
        dumps = pool.submit(lambda: [dumper(b"stats cachedump 1 0\r\n", b"END\r\n") for _ in range(10)])
        while not dumps.done():
            store(setter, 1)
        dumps.result()
    lock, holder = tracer("report", "--locks").stdout.splitlines()[2:4]
    # Debian's memcached is stripped. The dump is the function that calls snprintf() most.
    assert re.search(r"mutex (memcached\+0x|lru_locks)", lock) and seconds(holder) > seconds(lock) / 2
    dump = re.search(r"(\S+) > pthread_mutex_unlock$", holder)[1]
    texts = [tracer("explain", "pthread_mutex_lock", "--nth", nth).stdout for nth in (1, 2, 3)]
    assert any(re.search(rf"Thread \d+ \(.*\) held it.*Meanwhile it spent.*{dump}\s+> \w*snprintf", text, re.S)
               for text in texts), texts


def test_postgresql_blocks_a_commit_behind_commit_delay(public):
    """The first to commit sleeps under WALWriteLock, and the others wait on their semaphores."""
    programs, as_user, home = make_postgresql_cluster()
    server = ["-h", home, "-p", "5432", "-U", "tester"]
    Path("insert.sql").write_text("insert into t values (1);\n")
    with serving(public, "-P", ".@postgres", "--", *as_user, programs / "postgres", "-D", home / "data", "-k", home,
                 "-p", "5432", "-c", "listen_addresses=", "-c", "commit_delay=100000", "-c", "commit_siblings=0"):
        wait_for(lambda: run(programs / "pg_isready", *server, status=None).returncode == 0)
        run(programs / "psql", *server, "-c", "create table t (n int)", "postgres")
        run(programs / "pgbench", *server, "-n", "-c", 4, "-t", 5, "-f", "insert.sql", "postgres")
    # On a busy machine the others come late, so the five that sleep may be the slowest.
    texts = [tracer("explain", "XLogFlush", "--nth", nth).stdout for nth in range(1, 9)]
    assert any(re.search(r"for semaphore .*LWLockAcquireOrWait.*Thread \d+ \(postgres\) posted it.*LWLockRelease"
                         r".*Meanwhile it spent\n +\S+ ms waiting in .*XLogFlush\s+> pg_usleep", text, re.S)
               for text in texts), texts
