"""In Debian's servers, an attached recorder counts as many requests as the client has made."""

import socket
from pathlib import Path

import pytest
from attaching import attached, children_of, code_of
from servers import make_postgresql_cluster, redis_benchmark, redis_command, serving
from support import call_counts, run, wait_for

pytestmark = [pytest.mark.stress, pytest.mark.parametrize("mode", ["trace", "blocks"])]

NGINX_CONFIGURATION = """
daemon off; worker_processes 2; pid nginx.pid; error_log stderr;
events {}
http {
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    server { listen unix:socket; return 200 "hello"; }
}
"""


def test_redis(mode):
    with serving("socket", *redis_command("socket")) as server:
        before = code_of(server.pid)
        for requests in (3000, 500):
            run(*redis_benchmark("socket", 700, "-c", 1))
            with attached(server.pid, f"--mode={mode}"):
                run(*redis_benchmark("socket", requests, "-c", 1))
            assert call_counts()["setCommand"] == requests
        assert code_of(server.pid) == before


def get_pages(count):
    for _ in range(count):
        with socket.socket(socket.AF_UNIX) as client, client.makefile("rb") as answer:
            client.connect("socket")
            client.sendall(b"GET / HTTP/1.0\r\n\r\n")
            assert answer.read().endswith(b"hello")


def test_nginx_with_its_workers(public, mode):
    Path("nginx.conf").write_text(NGINX_CONFIGURATION)
    with serving("socket", "/usr/sbin/nginx", "-p", Path.cwd(), "-c", "nginx.conf", "-e", "stderr") as server:
        pids = [server.pid, *wait_for(lambda: len(children_of(server.pid)) == 2 and children_of(server.pid))]
        get_pages(20)
        before = [code_of(pid) for pid in pids]
        with attached(",".join(map(str, pids)), f"--mode={mode}"):
            get_pages(400)
        get_pages(20)
        assert call_counts()["ngx_http_process_request"] == 400
        assert [code_of(pid) for pid in pids] == before


def test_postgresql_with_the_backends_that_it_starts(public, mode):
    programs, as_user, home = make_postgresql_cluster()
    client = [programs / "psql", "-h", home, "-p", 5432, "-U", "tester", "-At", "postgres"]
    with serving(home / ".s.PGSQL.5432", *as_user, programs / "postgres", "-D", home / "data", "-k", home,
                 "-p", 5432, "-c", "listen_addresses=") as server:
        wait_for(lambda: run(*client, "-c", "select 1", status=None).returncode == 0)
        before = code_of(server.pid)
        with attached(server.pid, f"--mode={mode}"):
            for _ in range(3):
                assert run(*client, input="select 6 * 7;\n" * 50).stdout == "42\n" * 50
        assert run(*client, "-c", "select 1").stdout == "1\n"
        assert call_counts()["PortalRun"] == 150
        assert code_of(server.pid) == before
