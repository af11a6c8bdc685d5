"""Directories recorded by Debian's uftrace read as they do in uftrace itself."""

import random
import re
import shutil
from pathlib import Path

import pytest
from ports import ARM, THUMB
from support import TOP, build, build_text, call_counts, refusal, run, tracer


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build("uftrace_data.c", "-pg", output=tmp_path_factory.mktemp("uftrace") / "prog")


def record(*words):
    run("uftrace", "record", "-d", "old", *words)


def assert_same(*command):
    ours = tracer(*command, "-d", "old")
    assert ours.stdout == run("uftrace", *command, "-d", "old").stdout
    assert ours.stderr == ""
    return ours.stdout


@pytest.mark.parametrize(
    "options, sample",
    [
        ("-a", "mixed(-1, \"a\\n\tb\", GREEN, pair{...}, '\\n', &global)"),
        ("-A mixed -R mixed -A open", 'open("missing", O_CLOEXEC|O_RDWR)'),
        ("-A mixed@arg2/s,arg1/i16,arg5/c -R mixed@retval/x32", "mixed(\"NULL\", -3392, '\\0')"),
        ("-a -A mixed@arg2/s -A mix.*@arg2/x,arg1/u8", 'mixed("NULL", 192)'),
        ("--match glob -A re?l@fparg1,fparg2/32", "real(1.500000, 2.500000)"),
        ("-A real@arg1/f32,arg2/f32,fparg1", "real(1.500000, 2.500000)"),
        ("-A real@arg1/f,arg1/c", "real(1.500000, '"),
        ("-T arguments@read=proc/statm -T real@read=page-fault", "/* diff:page-fault (major=+"),
    ],
)
def test_arguments_and_counters(program, options, sample):
    record("--no-sched", *options.split(), program, "arguments")
    assert sample in assert_same("replay")


@pytest.mark.parametrize("flags", [["-pg"], ["-pg", "-no-pie"], ["-finstrument-functions"]])
def test_report_and_order(flags):
    record("--no-event", build("uftrace_data.c", *flags), "arguments")
    ours, theirs = tracer("report", "-d", "old"), run("uftrace", "report", "-d", "old")
    assert sorted(ours.stdout.splitlines()) == sorted(theirs.stdout.splitlines())
    order = tracer("order", "-d", "old").stdout.split()
    assert order[:5] == ["main", "arguments", "mixed", "real", "leaf"]


def test_long_doubles_that_are_no_numbers():
    source = "long double same(long double x) { return x; } int main(void) { same(__builtin_nanl(\"\")); same(-1 / 0.L); }"
    record("--no-event", "-R", "same@retval/f80", build_text(source, "-pg"))
    assert re.findall(r"same\(\) = (.*);", assert_same("replay")) == ["nan", "-inf"]


# Debian's uftrace 0.13 for i386 and arm64, and 0.17 for armhf, recorded `uftrace_data.c arguments`;
# each `info` has the command.
# The libraries' files and uftrace's table of libc were taken out, and the paths shortened. The values are
# those of uftrace's own replay, which on both ARMs gets lost at a long double. On AArch64 it has also
# recorded something else for the first argument. The armhf program is Thumb code.
@pytest.mark.parametrize("arch, calls", [
    ("i386", ["mixed(-1, \"a\\n\tb\", 2, '\\n', &global) = 15;",
              f"mixed(0x30d40, \"{'x' * 95}...\", 6, 'q', 0) = 0x30dba;",
              "mixed(0xfffcf2c0, \"NULL\", 9, '\\0', 0x10) = 0xfffcf2cc;",
              "real(1.500000) = 0.750000;"]),
    ("aarch64", ["mixed(0x5500000edc, \"a\\n\tb\", GREEN, pair{...}, '\\n', &global) = 15;",
                 f"mixed(0x5500000f10, \"{'x' * 95}...\", BLUE|GREEN, pair{{...}}, 'q', 0) = 0x30dba;",
                 "mixed(0x5500000f40, \"NULL\", BLUE|GREEN|RED+0x3, pair{...}, '\\0', 0x10) = 0xfffcf2cc;",
                 "real() = 0.750000;"]),
    ("arm", ["memset();",
             "mixed(-1, \"a\\n\tb\", 0x2) = 15;",
             f"mixed(0x30d40, \"{'x' * 95}...\", 0x6) = 0x30dba;",
             "mixed(0xfffcf2c0, \"NULL\", 0x9) = 0xfffcf2cc;",
             "real(-3.250000) = 0.750000;"]),
], ids=["i386", "aarch64", "arm"])
def test_directories_from_other_architectures(arch, calls):
    stored = ["-d", TOP / f"tests/traces/uftrace-{arch}"]
    replay = tracer("replay", "-f", "none", "-F", "arguments", *stored)
    assert [line.strip() for line in replay.stdout.splitlines()[:len(calls) + 5]] == [
        "arguments() {", "memset();", *calls, "open();", "close();", "} /* arguments */"]
    assert replay.stderr == ""
    assert tracer("order", *stored).stdout.split() == ["main", "arguments", "mixed", "real", "leaf"]


def test_thumb_functions_start_at_even_addresses():
    stored = ["-d", TOP / "tests/traces/uftrace-arm"]
    assert "uftrace_data.c:45 */" in tracer("replay", "--srcline", "-F", "leaf", *stored).stdout
    assert "0x9d8: leaf (size: 18)" in tracer("info", "--symbols", *stored).stdout


@pytest.mark.parametrize("port", [ARM, THUMB], ids=str)
def test_recording_on_arm_with_a_sym_file(port):
    Path("syms").mkdir()

    def write_symbols(mask):
        """In the layout of tests/traces/uftrace-arm/prog.sym."""
        rows = re.findall(r": (\w+) +([1-9]\d*) FUNC +\w+ +\w+ +\d+ (\w+)$", listing, re.M)
        Path("syms/prog.sym").write_text(f"# build-id: {re.search(r'Build ID: (.*)', listing)[1]}\n" + "".join(
            f"{int(address, 16) & mask:016x} {int(size):08x} t {name}\n" for address, size, name in rows))

    for flags in ["-pg"], ["-O1", "-fno-inline"]:
        listing = run("readelf", "-snW", port.build("uftrace_data.c", *flags)).stdout
        port.record("./prog", "arguments")
        unstripped = call_counts()
        run(f"{port.triplet}-strip", "prog")
        write_symbols(~0)
        port.record("--with-syms", "syms", "./prog", "arguments")
        assert call_counts() == unstripped and unstripped["main"] == unstripped["arguments"] == 1
    write_symbols(~1)
    warnings = port.record("--with-syms", "syms", "./prog", "arguments").stderr
    assert ("does not tell Thumb code from ARM" in warnings) == (port is THUMB)


def test_threads_fork_and_exec(program):
    record("--no-event", program, "tasks")
    assert "|     } /* fork */" in assert_same("replay")
    assert "usleep@libc.so.6()" in tracer("replay", "-d", "old", "--libname").stdout
    assert "number of tasks     : 3" in assert_same("info")


def test_scheduler_events_and_names(program):
    Path("alias").symlink_to(program)
    record("--force", "/bin/sh", "-c", "./alias tasks; true")
    if not list(Path("old").glob("perf-cpu*.dat")):
        pytest.skip("perf events are not allowed here")
    assert re.search(r"\(sh\), \d+\(alias\), \d+\(worker\)", tracer("info", "-d", "old").stdout)
    assert '/* linux:task-name (comm="worker") */' in tracer("replay", "-d", "old").stdout
    assert call_counts("-d", "old")["linux:schedule"] >= 1


def test_saved_time_filter_and_note(program):
    record("--no-event", "-t", "500us", "-F", "worker", program, "tasks")
    Path("old/note.txt").write_text("first line\nsecond line\n")
    assert "usleep" in assert_same("replay")
    assert "second line" in assert_same("info")


def test_depth_past_ten_bits(program):
    record("--no-event", "--max-stack", "5000", "-D", "5000", program, "recurse")
    lines = tracer("replay", "-d", "old", "-f", "none").stdout.splitlines()
    assert "  " * 2501 + "recurse();" in lines and lines[-2:] == ["  leaf();", "} /* main */"]


def test_setjmp_returns_again_after_longjmp(program):
    record("--no-event", program, "jump")
    assert "|   } /* _setjmp */" in assert_same("replay")


def test_libraries_linked_and_opened(program):
    source = "static void inner(void) {} void plugin_run(void) { inner(); }"
    library = build_text(source, "-pg", "-shared", "-fPIC", name="lib.c", output="libplugin.so")
    record("--no-event", program, "plugin", library)
    assert "inner();" in assert_same("replay")
    record("--no-event", build_text("void plugin_run(); int main() { plugin_run(); }", "-pg", library))
    assert call_counts("-d", "old")["plugin_run"] == 1


def test_symbols_with_sizes_as_later_versions_write_them(program):
    record("--no-event", program, "arguments")
    before = tracer("replay", "-d", "old").stdout
    lines = [line for line in Path("old/prog.sym").read_text().splitlines() if line[0] != "#"]
    with open("old/prog.sym", "w") as symbols:
        for line, following in zip(lines, lines[1:]):
            size = int(following[:16], 16) - int(line[:16], 16)
            if line[17] != "?":
                print(f"{line[:16]} {size:08x}{line[16:]}", file=symbols)
    assert tracer("replay", "-d", "old").stdout == before


def test_a_cut_file_gives_its_start_and_a_warning(program):
    record("--no-event", program, "recurse")
    [data] = Path("old").glob("[0-9]*.dat")
    data.write_bytes(data.read_bytes()[:1000])
    result = tracer("replay", "-d", "old")
    assert "recurse() {" in result.stdout and f"{data} is damaged" in result.stderr


def test_damage_never_crashes(program):
    record("-a", program, "tasks")
    chance = random.Random(1)
    names = [p.name for p in sorted(Path("old").iterdir()) if not re.match("l(ib|d)", p.name)]
    for name in names * 3:
        shutil.rmtree("copy", ignore_errors=True)
        shutil.copytree("old", "copy", ignore=shutil.ignore_patterns("lib*"))
        data = bytearray(Path("copy", name).read_bytes())
        for _ in range(len(data) // 30):
            data[chance.randrange(len(data))] = chance.randrange(256)
        Path("copy", name).write_bytes(data)
        assert tracer("replay", "-d", "copy", status=None).returncode in (0, 1, 255)


def test_unfinished_and_foreign_versions_are_refused(program):
    record("--no-event", program, "nothing")
    info = Path("old/info").read_bytes()
    Path("old/info").write_bytes(info[:8] + b"\x09" + info[9:])
    assert "format version 4" in refusal("replay", "-d", "old")
    Path("old/info").unlink()
    assert "let uftrace finish" in refusal("replay", "-d", "old")


def test_a_symbol_file_that_is_cut_at_a_line_end_is_named():
    run("uftrace", "record", build("uftrace_data.c", "-pg"), "nothing")
    symbols = Path("uftrace.data/prog.sym")
    symbols.write_text("".join(symbols.read_text().splitlines(keepends=True)[:8]))
    assert "prog.sym is damaged or cut short" in tracer("report", "-d", "uftrace.data").stderr
