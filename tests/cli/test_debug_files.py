"""Types, lines and names that lie outside the program: dwz, split DWARF, MiniDebugInfo, debuginfod."""

import functools
import http.server
import lzma
import os
import re
import shutil
import socket
import threading
from pathlib import Path

import pytest
from support import call_counts, run, tracer

SHARED = """enum colour { RED, GREEN };
struct pair { double x, y; };
#define APART __attribute__((noinline))
int leaf(int number, const char *text, enum colour colour, struct pair pair, double real);
"""
LEAF = """#include "shared.h"
static inline __attribute__((always_inline)) int twice(int n) { if (n > 99) __builtin_trap(); return 2 * n; }
APART int leaf(int number, const char *text, enum colour colour, struct pair pair, double real)
{ return twice(number) + *text + colour + pair.y + real; }
"""
MAIN = """#include "shared.h"
static APART int hidden(volatile int *n) { return *n; }
int main(int argc, char **argv) { return leaf(hidden(&argc), "a", GREEN, (struct pair){ 1, 2 }, 0.5) != 102; }
"""
CALL = 'leaf(1, "a", GREEN, pair{x=1.000000, y=2.000000}, 0.500000) = 102;'
NOTICE = "cannot read all the debug information"


def build(*flags, cc="gcc"):
    """src/*.c into obj/*.o and bin/prog."""
    for directory in "src", "obj", "bin":
        Path(directory).mkdir(exist_ok=True)
    Path("src/shared.h").write_text(SHARED)
    for name, text in ("main", MAIN), ("leaf", LEAF):
        Path(f"src/{name}.c").write_text(text)
        run(cc, "-g", *flags, "-c", "-x", "c++" if "++" in cc else "c", f"src/{name}.c", "-o", f"obj/{name}.o")
    run(cc, "obj/main.o", "obj/leaf.o", "-Wl,--build-id", "-o", "bin/prog")
    return Path("bin/prog").resolve()


def record(program, *options):
    """The line of leaf and the messages, from a directory that holds nothing."""
    elsewhere = Path("../elsewhere")
    elsewhere.mkdir(exist_ok=True)
    result = tracer("live", "-a", "--srcline", "-F", "leaf", "-D1", "-f", "none", *options, program, cwd=elsewhere)
    return result.stdout.strip(), result.stderr


def check_values(program, *options):
    line, messages = record(program, *options)
    assert line == CALL + " /* src/leaf.c:3 */" and NOTICE not in messages


def check_notice(program, cause):
    line, messages = record(program)
    assert line.startswith("leaf();") and messages.count(NOTICE) == 1 and cause in messages


def share(program, *options):
    shutil.copy(program, "twin")
    run("dwz", *options, program, "twin")


@pytest.mark.parametrize("options", ["-m bin/common", "-m common -r"])
def test_dwz(options):
    program = build()
    share(program, *options.split())
    check_values(program)


@pytest.mark.parametrize("compression", ["none", "zlib"])
def test_dwz_that_shares_strings_alone(compression):
    program = Path("prog").resolve()
    run("gcc", "-g", "-x", "c", "-", "-o", program,
        input='int leaf(const char *text) { return *text; } int main(void) { return leaf("a") != 97; }')
    share(program, "-m", "common")
    run("objcopy", f"--compress-debug-sections={compression}", "common")
    assert ".debug_info" not in run("readelf", "-S", "common").stdout
    assert record(program)[0].startswith('leaf("a") = 97;')


def test_the_standard_form_of_dwz_is_not_misread():
    program = build()
    share(program, "-5", "-m", "common", "-r")
    check_notice(program, "without -5")


def test_a_missing_or_stale_file_of_dwz_gives_a_notice_and_no_values():
    program = build()
    share(program, "-m", "common", "-r")
    Path("syms").mkdir()
    shutil.move("common", "syms")
    check_notice(program, "../common")
    check_values(program, "--with-syms", Path("syms").resolve())
    shutil.move(program, "bin/first")
    share(build("-gdwarf-4", "-O1"), "-m", "common", "-r")
    check_notice(Path("bin/first").resolve(), "another build")


@pytest.mark.parametrize("cc, flags, packer", [
    ("gcc", "-gdwarf-4 -O2", "dwp"), ("gcc", "-gdwarf-4", "llvm-dwp-19"), ("gcc", "-gdwarf-5", "llvm-dwp-19"),
    ("clang-19", "-gdwarf-4 -O1", "llvm-dwp-19"), ("clang-19", "-gdwarf-5 -O1 -gz", "llvm-dwp-19")])
def test_a_package_of_split_dwarf(cc, flags, packer):
    program = build("-gsplit-dwarf", *flags.split(), cc=cc)
    run(packer, "obj/main.dwo", "obj/leaf.dwo", "-o", "bin/prog.dwp")
    shutil.rmtree("obj")
    check_values(program)
    run("objcopy", "--only-keep-debug", program, "bin/symbols")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=bin/symbols", program)
    check_values(program)
    Path("bin/prog.dwp").unlink()
    check_notice(program, "obj/main.dwo")


@pytest.mark.parametrize("cc", ["gcc", "clang-19"])
@pytest.mark.parametrize("prefix", [".", "/usr/src/project"])
def test_split_dwarf_with_its_directory_renamed(cc, prefix):
    line, messages = record(build("-gsplit-dwarf", f"-ffile-prefix-map={Path.cwd()}={prefix}", cc=cc))
    assert line.startswith(CALL) and "src/leaf.c:3" in line and NOTICE not in messages


def test_a_stale_dwo_is_not_used():
    shutil.move(build("-gsplit-dwarf"), "first")
    build("-gsplit-dwarf", "-O1", "-DRED=BLUE")
    check_notice(Path("first").resolve(), "another build")


@pytest.mark.parametrize("cc, version", [("g++", 4), ("g++", 5), ("clang++-19", 5)])
def test_split_type_units_are_read_from_a_dwo_and_never_guessed(cc, version):
    program = build("-gsplit-dwarf", "-fdebug-types-section", f"-gdwarf-{version}", cc=cc)
    check_values(program)
    run("llvm-dwp-19", "obj/main.dwo", "obj/leaf.dwo", "-o", "bin/prog.dwp")
    shutil.rmtree("obj")
    check_notice(program, "the types of leaf are missing")


def test_damaged_dwarf_gives_a_notice():
    program = build()
    Path("junk").write_bytes(b"\x40\0\0\0\x09\0" + bytes(62))
    run("objcopy", "--update-section", ".debug_info=junk", program)
    check_notice(program, "rebuild it")


def traced_names(program, *options):
    messages = tracer("record", "--no-libcall", *options, program).stderr
    return {name for name in call_counts() if not name.startswith("<")}, messages


def test_minidebuginfo_and_the_dynamic_symbols_name_the_functions_together():
    program = build()
    run("gcc", "obj/main.o", "obj/leaf.o", "-Wl,--export-dynamic-symbol=leaf", "-o", program)
    run("objcopy", "--only-keep-debug", program, "mini")
    run("objcopy", "-S", "-K", "main", "-K", "hidden", "mini")
    Path("mini.xz").write_bytes(lzma.compress(Path("mini").read_bytes()))
    run("objcopy", "-S", "--add-section", ".gnu_debugdata=mini.xz", program)
    for _ in ("planned", "from the cache"):
        assert traced_names(program)[0] == {"main", "hidden", "leaf"}
    assert tracer("order").stdout.split() == ["main", "hidden", "leaf"]
    os.truncate("mini.xz", 200)
    run("objcopy", "--update-section", ".gnu_debugdata=mini.xz", program)
    names, messages = traced_names(program)
    assert names == {"leaf"} and messages.count("cannot read .gnu_debugdata") == 1


@pytest.fixture
def server(monkeypatch):
    """Speaks debuginfod's protocol on loopback, from the directory `served`."""
    requests = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *arguments):
            requests.append(self.path)

    handler = functools.partial(Handler, directory=Path("served").resolve())
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as listener:
        listener.requests = requests
        threading.Thread(target=listener.serve_forever, args=(0.02,)).start()
        monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{listener.server_port}")
        monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(Path("fetched").resolve()))
        monkeypatch.setenv("no_proxy", "*")
        yield listener
        listener.shutdown()


def serve(path, contents=None):
    """Gives its path on the server."""
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", "--debug-dump=no-follow-links", path).stdout)[1]
    target = Path("served/buildid", build_id, "debuginfo")
    target.parent.mkdir(parents=True)
    shutil.copy(contents or path, target)
    return f"/buildid/{build_id}/debuginfo"


@pytest.mark.parametrize("stripping", ["--strip-all", "--strip-debug"])
def test_debuginfod_is_asked_only_for_what_is_traced(server, stripping):
    program = build()
    share(program, "-m", "common", "-M", "/nowhere/common")
    wanted = [serve(program), serve("common")]
    Path("common").unlink()
    run("strip", stripping, program)
    assert traced_names(program)[0] == {"main", "hidden", "leaf"}
    assert server.requests == wanted[: stripping == "--strip-all"]
    check_values(program)
    assert server.requests == wanted


def test_debuginfod_with_another_build_or_none_names_nothing(server, monkeypatch):
    shutil.move(build("-O1"), "other")
    program = build()
    run("strip", program)
    names, messages = traced_names(program)
    assert not names and "cannot fetch" not in messages and len(server.requests) == 1
    shutil.rmtree("fetched")
    serve(program, "other")
    assert not traced_names(program)[0] and len(server.requests) == 2
    shutil.rmtree("fetched")
    monkeypatch.delenv("DEBUGINFOD_URLS")
    assert not traced_names(program)[0] and len(server.requests) == 2


def test_a_debuginfod_that_is_down_gives_one_notice(server, monkeypatch):
    program = build()
    run("strip", program)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        assert traced_names(program, "-a")[1].count("check DEBUGINFOD_URLS") == 1


@pytest.mark.parametrize("flags, mode", [("-O0", "trace"), ("-pg", "profile")])
def test_an_earlier_trace_names_the_stripped_program(flags, mode):
    program = build(flags)
    named = {"main", "hidden", "leaf"}
    tracer("record", "--srcline", "--no-libcall", f"--mode={mode}", "-d", "earlier", program)
    run("strip", program)
    assert not traced_names(program)[0]
    assert set(call_counts("--with-syms", "earlier")) == named
    assert "leaf [src/leaf.c:3]" in tracer("report", "--srcline", "--with-syms", "earlier").stdout
    assert traced_names(program, "--with-syms", "earlier", "-N", "hidden")[0] == named - {"hidden"}
    # The trace that this recording replaces.
    assert traced_names(program, "--with-syms", "tracer.data")[0] == named
    run("strip", build("-O1"))
    names, messages = traced_names(program, "--with-syms", "earlier")
    assert not names and "another build" in messages
    assert "another build" in tracer("report", "--with-syms", "earlier").stderr


@pytest.mark.parametrize("mode", ["trace", "profile"])
def test_readers_say_once_how_to_name_the_hottest_functions(mode):
    program = build()
    tracer("record", f"--mode={mode}", "--no-libcall", "-d", "named", program)
    run("strip", program)
    tracer("record", f"--mode={mode}", "--no-libcall", program)
    for command in ["report"], ["report", "--diff", "tracer.data"], ["view", "--no-open"]:
        assert tracer(*command).stderr.count("the hottest functions of prog have no names") == 1
        assert "no names" not in tracer(*command, "--with-syms", "named").stderr


@pytest.mark.parametrize("cc", ["gcc", "clang-19"])
@pytest.mark.parametrize("flags", ["-gdwarf-4", "-gdwarf-5", "-gdwarf-4 -ffunction-sections", "-gdwarf-5 -ffunction-sections"])
def test_inlined_code_in_pieces_is_found_in_a_package(cc, flags):
    """A unit counts its ranges from its start, unless its functions have a section each."""
    Path("hot.c").write_text("""
        static inline int step(volatile int *p, int n) {
            if (__builtin_expect(n % 7 == 0, 0))
                return *p * *p + n / (*p + 3);
            return *p + n;
        }
        int hot(volatile int *p) { int sum = 0; for (int i = 0; i < *p; i++) sum += step(p, i); return sum; }""")
    Path("main.c").write_text("int hot(volatile int *); int main(void) { volatile int n = 99; return !hot(&n); }")

    def samples(*more):
        run(cc, "-O2", "-g", *flags.split(), *more, "-c", "main.c", "hot.c")
        run(cc, "main.o", "hot.o", "-o", "prog")
        if more:
            run("llvm-dwp-19", "main.dwo", "hot.dwo", "-o", "prog.dwp")
            run("rm", "main.dwo", "hot.dwo")
        tracer("record", "--mode=blocks", "./prog")
        tracer("export", "--format", "sample", "-o", "out")
        return Path("out").read_text()

    plain = samples()
    assert " step:" in plain and samples("-gsplit-dwarf") == plain
