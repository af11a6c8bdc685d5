"""What the page of tracer view holds, and its server, with no browser."""

import http.client
import json
import os
import random
import re
import socket
import stat
from collections import Counter
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from page import Embedded, serving, unpack
from support import build_text, refusal, run, tracer, wait_for
from viewing import QUIET, record_many_calls, record_paths, report


def view(*options):
    tracer("view", "--no-open", *options)
    return Embedded()


def record_varied_calls(*options, recorder=tracer):
    """160,000 calls of several depths and lengths in two threads, each `step` with its own number."""
    program = build_text("""
        #include <pthread.h>
        #include <unistd.h>
        static volatile int sink;
        void leaf(int n) { while (n--) sink = n; }
        void tree(int depth, int n) { leaf(n % 97); if (depth) tree(depth - 1, n * 7 + 1); }
        void step(int n) { tree(n % 5, n); if (n % 4000 == 1) usleep(3000); }
        void *work(void *steps) { for (int i = 0; i < (long)steps; i++) step(i); return 0; }
        int main(void) {
            pthread_t thread;
            pthread_create(&thread, 0, work, (void *)3000);
            work((void *)20000);
            return pthread_join(thread, 0);
        }""", "-pg")
    recorder("record", *QUIET, "-A", "step@arg1", *options, program)


def dumped_calls(*options):
    """By thread id, as Embedded.calls_of() gives them, but with times on the trace's own clock."""
    calls, stacks = {}, {}
    for event in json.loads(tracer("dump", "--chrome", *options).stdout, parse_float=str)["traceEvents"]:
        if event["ph"] in "BE":
            thread, time = event.get("tid", event["pid"]), int(event["ts"].replace(".", ""))
            stack = stacks.setdefault(thread, [])
            if event["ph"] == "B":
                stack.append((time, event["name"], event.get("args", {}).get("arguments", "()")[1:-1]))
            else:
                start, name, arguments = stack.pop()
                calls.setdefault(thread, []).append((start, time, len(stack), name, arguments))
    return calls


def expected_calls(page, *options):
    """By the page's positions of threads, and on its clock."""
    dumped, threads = dumped_calls(*options), page.json["threads"]
    origin = min(dumped[threads[0]["tid"]])[0] - page.calls_in(page.pack(threads[0]["longest"]))[0][-1][0]
    return [sorted((start - origin, end - origin, *rest) for start, end, *rest in dumped[thread["tid"]])
            for thread in threads]


def get(address, path="", **headers):
    url = urlsplit(address)
    connection = http.client.HTTPConnection(url.netloc, timeout=60)
    try:
        connection.request("GET", path if path.startswith("/") else url.path + path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read()
    finally:
        connection.close()


@pytest.mark.parametrize("options", [(), pytest.param(("-H", "work"), marks=pytest.mark.stress),
                                     pytest.param(("-T", "work@filter,if:arg1==20000"), marks=pytest.mark.stress)])
def test_the_file_and_the_server_have_every_call(options):
    record_varied_calls("-A", "work@arg1")
    page = view(*options)
    expected = expected_calls(page, *options)
    assert page.rows() == report(*options) and page.json["hasEveryCall"] and page.json["cutoff"] > 0
    for thread, calls in enumerate(expected):
        assert page.calls_of(thread) == calls
        listed, unlisted = page.calls_in(page.pack(page.json["threads"][thread]["longest"]))
        assert sorted(listed) == [call for call in calls if call[1] - call[0] >= page.json["cutoff"]]
        assert len(listed) + unlisted == len(calls)

    chance = random.Random(21)
    with serving("--no-open", *options) as address:
        served = Embedded(get(address)[1].decode())
        for _ in range(25):
            thread = chance.randrange(len(expected))
            start = chance.choice(expected[thread])[chance.randrange(2)]
            end = start + chance.choice((1, 1000, 200_000))
            status, body = get(address, f"calls?thread={thread}&from={start}&to={end}")
            listed, unlisted = served.calls_in(unpack(body))
            assert (status, unlisted) == (200, 0)
            assert sorted(listed) == [call for call in expected[thread] if call[0] < end and call[1] >= start and
                                      call[1] - call[0] < served.json["cutoff"]]

    slowest, spreads = page.pack(page.json["slowest"]), page.pack(page.json["spreads"])
    for function, name in enumerate(page.functions["name"]):
        durations = sorted((end - start for calls in expected for start, end, _, called, _ in calls if called == name),
                           reverse=True)
        assert [ns for owner, ns in zip(slowest["function"], slowest["duration"]) if owner == function] == durations[:5]
        buckets = {bucket: count for owner, bucket, count in
                   zip(spreads["function"], spreads["bucket"], spreads["count"]) if owner == function}
        shifts = (max(ns.bit_length() - 3, 0) for ns in durations)
        assert buckets == Counter(4 * shift + (ns >> shift) for ns, shift in zip(durations, shifts))


@pytest.mark.stress
def test_every_call_of_a_uftrace_recording():
    record_varied_calls(recorder=lambda *words: run("uftrace", *words))
    page = view()
    assert [page.calls_of(thread) for thread in (0, 1)] == expected_calls(page)


def test_a_full_file_loses_short_calls_but_no_totals():
    record_many_calls(100_000)
    result = tracer("view", "--no-open", "--max-size", "1M")
    page = Embedded()
    assert Path("tracer.html").stat().st_size <= 1 << 20 and page.rows() == report()
    assert not page.json["hasEveryCall"] and "lacks most calls under" in page.json["notes"][-1]
    assert view("--max-size", re.search(r"--max-size (\d+M)", result.stderr)[1]).json["hasEveryCall"]
    assert "needs more than --max-size" in tracer("view", "--no-open", "--max-size", "1K").stderr


def test_filters_apply_to_every_part():
    record_paths()
    options = ("-N", "slow", "-H", "deep")
    page = view(*options)
    assert page.rows() == report(*options) and len(page.calls_of(0)) == 13
    assert page.json["filters"] == "-N slow -H deep"


def stacks_of(page, graph):
    """Each frame's total by its path of names, the root left out."""
    frames, path, totals = page.pack(page.json[graph]), [], {}
    for function, depth, total in zip(frames["function"], frames["depth"], frames["total"]):
        path[depth:] = [page.functions["name"][function]]
        totals[tuple(path[1:])] = total
    return totals, frames


def test_bottom_up_is_the_flame_graph_reversed():
    record_paths(arguments=["spawn"])
    page = view("--times=measured")
    stacks, frames = stacks_of(page, "flame")
    expected = Counter()
    for stack, self in zip(stacks, frames["self"]):
        for length in range(len(stack) + 1):
            expected[stack[::-1][:length]] += self
    inverted = stacks_of(page, "bottomUp")[0]
    assert inverted.items() <= expected.items() and len(inverted) > 8
    assert all(total <= expected[path[:-1]] / 50 for path, total in expected.items()
               if path not in inverted and path[:-1] in inverted)
    assert {path[0]: total for path, total in inverted.items() if len(path) == 1} == {
        name: row.self for name, row in report("--times=measured").items() if row.self}


def test_every_function_has_a_frame_however_many_are_wider():
    tracer("record", *QUIET, build_text("""
        void rare(void) {}
        void right(int n);
        void left(int n) { if (n) { left(n - 1); right(n - 1); } }
        void right(int n) { if (n) { left(n - 1); right(n - 1); } }
        int main(void) { left(17); rare(); }""", "-pg"))
    stacks, frames = stacks_of(view("--times=measured"), "flame")
    assert ("main", "rare") in stacks and len(stacks) < 110_000
    assert sum(frames["self"]) + sum(frames["omitted"]) == frames["total"][0]


def test_server_answers_only_its_user():
    record_paths()
    with serving("--no-open") as address, serving("--no-open") as other:
        url = urlsplit(address)
        assert re.fullmatch(r"/[0-9a-f]{32}/", url.path) and url.path != urlsplit(other).path
        listening = [row.split()[1] for row in Path("/proc/net/tcp").read_text().splitlines()
                     if re.match(rf" *\d+: \w+:{url.port:04X} \S+ 0A ", row)]
        assert listening == [f"0100007F:{url.port:04X}"]
        assert Embedded(get(address)[1].decode()).rows() == report()
        for host in ("localhost:8080", f"127.0.0.1:{url.port}"):
            assert get(address, Host=host)[0] == 200
        for host in ("example.invalid", "localhost.example.invalid", "127.0.0.1:1@example.invalid", ""):
            assert get(address, Host=host)[0] == 403
        for path in ("/", url.path[:-2] + "/", urlsplit(other).path, "/calls?thread=0&from=0&to=9"):
            status, body = get(address, path)
            assert status == 403 and b"main" not in body
        for query in ("", "thread=1&from=0&to=9", "thread=0&from=9&to=9", "thread=0&from=x&to=9",
                      f"thread=0&from=0&to={2 ** 64 - 1}"):
            assert get(address, f"calls?{query}")[0] == 400
        assert get(address, "../tracer.data/meta")[0] == 404
        assert "in use" in refusal("view", "--serve", "--port", url.port)
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", url.port))
    assert not Path("tracer.html").exists()
    assert "--serve" in refusal("view", "--port", "8000") and "-o" in refusal("view", "--serve", "-o", "a.html")


def test_opens_a_browser_only_for_a_file(monkeypatch):
    record_paths()
    Path("browse").write_text('echo "$1" >> opened')
    monkeypatch.setenv("BROWSER", "sh ./browse")
    assert tracer("view", "-o", "-").stdout.startswith("<!DOCTYPE html>")
    tracer("view", "--no-open")
    assert "wrote a $b.html" in tracer("view", "-o", "a $b.html").stderr
    wait_for(lambda: Path("opened").exists() and Path("opened").read_text())
    assert Path("opened").read_text() == f"{Path('a $b.html').resolve()}\n"
    assert "--order" in refusal("view", "--binary", "prog")


def test_the_token_is_on_no_command_line():
    record_paths()
    Path("browse").write_text('echo "$1" >> opened')
    with serving(env={**os.environ, "BROWSER": "sh ./browse", "TMPDIR": os.getcwd()}) as address:
        signpost = Path(wait_for(lambda: Path("opened").exists() and Path("opened").read_text()).strip())
        assert address in signpost.read_text() and stat.S_IMODE(signpost.stat().st_mode) == 0o600
    assert not signpost.exists()
