"""`tracer optimize`, with the real BOLT and the real linkers."""

import json
import os
import shutil
import signal
import statistics
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from optimisers import LLVM, Steps, symbols
from optimizing import counted, table, verdict
from privileges import NOBODY, skip_unless_runs
from support import PROGRAMS, TOP, TRACER, build, build_text, refusal, run, wait_for

SOURCES = PROGRAMS / "optimize"
MAIN, WORK = SOURCES / "main.c", SOURCES / "work.c"
CC = "gcc -O2 -fno-toplevel-reorder -ffunction-sections"


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    directory = tmp_path_factory.mktemp("optimize")
    run(*CC.split(), "-fPIC", "-c", MAIN, WORK, cwd=directory)
    run("gcc", "main.o", "work.o", "-Wl,-q", "-o", "app", cwd=directory)
    build("attach/sandbox.c", output=directory / "sandbox")
    return directory


@pytest.fixture(autouse=True)
def app(built, own_directory, tmp_path, monkeypatch):
    """Each test has ./app and its objects, and must leave nothing in TMPDIR."""
    for name in "app", "main.o", "work.o":
        shutil.copy(built / name, name)
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.setenv("ORIGINAL_SIZE", str(os.path.getsize("app")))
    yield
    assert os.listdir(tmp_path / "tmp") == []


@pytest.fixture(params=["mounted", "mirrored"])
def launcher(request, built):
    if request.param == "mirrored":
        return [built / "sandbox", "deny-unshare"]
    skip_unless_runs("unshare", "-rm", "true", needs="mount namespaces")
    return []


def optimize(*arguments, launcher=(), runs=8, **options):
    return run(*launcher, TRACER, "optimize", "--runs", runs, "-o", "fast", *arguments, **options)


def failure(*arguments, **options):
    before = set(os.listdir())
    message = optimize(*arguments, status=1, **options).stderr.splitlines()[-1]
    assert not [name for name in set(os.listdir()) - before if name.startswith(("fast", "app"))]
    return message


def state(path):
    status = os.stat(path)
    return Path(path).read_bytes(), status.st_ino, status.st_mtime_ns, status.st_mode


def is_bolted(path):
    return ".note.bolt_info" in run("readelf", "-SW", path).stdout


def script(name, text):
    Path(name).write_text(f"#!/bin/sh\n{text}\n")
    os.chmod(name, 0o755)
    return f"./{name}"


def taken_branches(binary):
    """By single-stepping: the jumps and calls whose both ends are in the binary's own functions."""
    steps = Steps(binary)
    listing = run("objdump", "-d", "--no-show-raw-insn", binary).stdout
    jumps = {int(line.split(":")[0], 16) for line in listing.splitlines()
             if "\t" in line and line.split("\t")[1].startswith(("j", "call")) and "@" not in line}
    return sum(count for (source, _), count in steps.branches.items() if source in jumps)


def assert_peak_is_its_own(output, program):
    """Nothing of tracer's own size shows in the program's."""
    kib = statistics.median(int(run("/usr/bin/time", "-f", "%M", program).stderr) for _ in range(7))
    amount, unit = table(output)["peak memory"][0].split()
    assert float(amount) * {"KiB": 1, "MiB": 1024}[unit] == pytest.approx(kib, abs=400)


def test_peak_memory_of_the_smallest_program():
    program = build_text("int main(void) {}")
    assert_peak_is_its_own(optimize("--relink", "gcc prog.c {flags} -o prog", program).stdout, program)


def test_one_command_writes_a_binary_that_takes_fewer_branches():
    before, files = state("app"), set(os.listdir())
    result = optimize("--", "./app")
    assert "`./app` will run many times" in result.stderr.splitlines()[0]
    assert state("app") == before and set(os.listdir()) == files | {"fast"}
    assert is_bolted("fast") and run("./fast").stdout.split()[1] == run("./app").stdout.split()[1]
    assert list(table(result.stdout)) == ["time", "CPU time", "peak memory", "page faults", "code pages",
                                          "taken branches"]
    old, new = counted(result.stdout, "taken branches")
    assert old >= 2 * 99900 and 99900 <= new < 101000
    old, new = counted(result.stdout, "code pages")
    assert new < old
    assert_peak_is_its_own(result.stdout, "./app")
    assert "BOLT's output already" in run(TRACER, "optimize", "-o", "faster", "./fast", status=1).stderr


@pytest.mark.stress
def test_taken_branches_are_those_of_single_stepping():
    run("gcc", "-O2", "-DROUNDS=2000", MAIN, "work.o", "-Wl,-q", "-o", "app")
    counts = counted(optimize("./app").stdout, "taken branches")
    assert counts == pytest.approx((taken_branches("app"), taken_branches("fast")), abs=10)


@pytest.mark.parametrize("arguments, how", [
    ("stdout", "line 2 of stdout is 'is new: 1' instead of 'is new: 0'"),
    ("stderr", "line 1 of stderr is 'is new: 1' instead of 'is new: 0'"),
    ("status", "ends with exit status 1 instead of exit status 0"),
    ("crash", "ends with signal 11"),
    ("file deep/er/result", "the file deep/er/result has other contents"),
    ("file ../result", "the file ../result has other contents"),
    ("no-file", "the file result was not written")])
def test_a_binary_that_differs_is_not_written(arguments, how):
    os.makedirs("deep/er")
    Path("fast").write_text("earlier")
    message = failure("./app", *arguments.split())
    assert "differs from the original" in message and how in message
    assert Path("fast").read_text() == "earlier"


def test_a_binary_that_hangs_is_stopped_and_not_written():
    assert "the new binary seems to hang" in failure("--train", "./app hang | cat")


def test_files_in_new_directories_and_the_training_are_compared_too():
    message = failure("--train", "rm -rf out && mkdir -p out/x && ./app file out/x/result", "--check", "./app")
    assert "out/x/result has other contents" in message


def test_an_original_that_differs_from_itself():
    assert "the original differs from itself" in failure("./app", "pid")
    result = optimize("--check", "./app noise", "./app", "pid")
    assert "of stderr is" in result.stderr and "the file log has" in result.stderr
    assert "exit status, stdout, 1 written file." in result.stdout


def test_an_original_that_differs_only_later_is_blamed_and_not_the_new_binary():
    command = "./app; echo >> .count; test $(wc -l < .count) -lt 5"
    assert "the original differs from itself" in failure("--train", command)


def test_prepare_resets_the_state():
    command = "./app && mkdir made"
    assert "--prepare" in failure("--train", command)
    assert "no output to compare" in optimize("--prepare", "rm -rf made", "--train", f"({command}) > /dev/null").stdout
    assert "`false` failed" in failure("--prepare", "false", "./app")


def test_training_and_checks_reach_the_new_binary(launcher, monkeypatch):
    os.makedirs("tree/bin")
    os.makedirs("tree/share")
    Path("tree/share/data").touch()
    shutil.move("app", "tree/bin/app")
    Path("tree/bin/nickname").symlink_to("app")
    monkeypatch.setenv("PATH", os.path.abspath("tree/bin"), prepend=":")
    result = optimize("--train", "tree/bin/app", "--train", "app neighbour", "--check", "nickname neighbour | cat",
                      "--check", "'tree/bin/app' neighbour", "--save", "profile", launcher=launcher)
    assert "0 0 2\n" in [line[-6:] for line in Path("profile").read_text().splitlines(True) if " 1 work 0 " in line]
    assert 2 * 99900 <= counted(result.stdout, "taken branches")[1] < 2 * 101000
    for check in "nickname stdout", "tree/bin/app stdout", script("suite", "app stdout"):
        assert "differs from the original" in failure("--check", check, "app", launcher=launcher)


def test_a_check_that_misses_the_binary_proves_nothing(launcher):
    assert "proves nothing" in failure("--check", "true", "./app", launcher=launcher)
    hidden = failure("--check", script("suite", "./app stdout"), "./app", launcher=launcher)
    assert ("proves nothing" if launcher else "differs from the original") in hidden


@pytest.mark.skipif(os.geteuid() != 0, reason="the other tests ran without privileges")
def test_without_privileges():
    with tempfile.TemporaryDirectory(dir="/tmp") as directory:
        for file in "app", TRACER, *TOP.glob("build/libmcount-*.so"):
            shutil.copy(file, directory)
        os.chown(directory, 65534, 65534)
        run(*NOBODY, "env", f"TMPDIR={directory}",
            f"XDG_CACHE_HOME={directory}", "./tracer", "optimize", "--libmcount-path=.", "--runs=8", "-o", "fast",
            "--check", "./app; id -u >&2", "./app", cwd=directory)
        assert os.stat(f"{directory}/fast").st_uid == 65534


@pytest.mark.parametrize("linking", ["-L. -lwork -Wl,-rpath,$ORIGIN", "./libwork.so"])
def test_the_library_that_did_the_work(linking, launcher):
    run("gcc", "-shared", "work.o", "-Wl,-q", "-o", "libwork.so")
    run("gcc", "main.o", "-Wl,-q", *linking.split(), "-o", "app")
    result = optimize("./app", launcher=launcher)
    assert "libwork.so did" in result.stderr and "the place of the library" in result.stderr
    old, new = counted(result.stdout, "taken branches")
    assert new < 0.6 * old
    expected = run("./app").stdout
    shutil.copy("fast", "libwork.so")
    assert is_bolted("libwork.so") and run("./app").stdout == expected


def test_module_names_another():
    run("gcc", "-shared", "work.o", "-Wl,-q", "-o", "libwork.so")
    run("gcc", "main.o", "-Wl,-q", "./libwork.so", "-o", "app")
    optimize("--module", "app", "./app")
    assert "main" in symbols("fast")
    optimize("--module", "./libwork.so", "--train", "./app")
    assert "work" in symbols("fast")


@pytest.mark.parametrize("kind", ["pipe", "file"])
def test_every_run_gets_the_input(kind, tmp_path, monkeypatch):
    monkeypatch.setenv("INPUT_LOG", str(tmp_path / "log"))
    text = "x" * 100000 + "\n"
    Path("input").write_text(text)
    with open("input") as file:
        optimize("./app", "input", **({"input": text} if kind == "pipe" else {"stdin": file}))
    lines = (tmp_path / "log").read_text().splitlines(True)
    assert set(lines) == {text} and len(lines) == 2 + 1 + 2 + 2 * (1 + 8) + 2


def test_a_pipe_that_never_ends_is_not_waited_for():
    reading, writing = os.pipe()
    optimize("./app", stdin=reading, timeout=120)
    os.close(reading)
    os.close(writing)


def test_without_relocations_blocks_are_still_reordered():
    # The new order has one more jump, and BOLT leaves a function alone that outgrows its padding.
    build_text("__attribute__((aligned(256))) void next(void) {}", "-c", output="next.o")
    run("gcc", "main.o", "work.o", "next.o", "-o", "app")
    result = optimize("./app")
    old, new = counted(result.stdout, "taken branches")
    assert new < 0.6 * old and "link it with -Wl,-q" in result.stderr


@pytest.mark.parametrize("claimed", [19, 99])
def test_functions_that_bolt_cannot_rewrite_are_skipped(claimed):
    """Foreseen for a BOLT that is known to fail, and otherwise read from its error."""
    build(SOURCES / "threaded_code.c", "-O2", "-fPIE", "-pie", "-Wl,-q", output="app")
    bolt = script("bolt", f'[ "$1" = --version ] && echo LLVM version {claimed} && exit\nexec llvm-bolt-19 "$@"')
    messages = optimize("--bolt", bolt, "./app").stderr
    assert "skipped interpret," in messages and ("running it again" in messages) == (claimed == 99)
    assert run("./fast").stdout == "10\n"
    address = next(line.split()[0] for line in run("nm", "fast").stdout.splitlines() if line.endswith(" main"))
    assert "threaded_code.c" in run("addr2line", "-e", "fast", address).stdout


@pytest.mark.parametrize("flags", ["-fPIE -pie", "-fno-pie -no-pie"])
def test_offsets_between_labels_stay_true(flags):
    build(SOURCES / "label_offsets.c", "-O2", *flags.split(), "-Wl,-q", output="app")
    assert "skipped interpret," in optimize("./app").stderr
    assert run("./fast").stdout == "10\n"


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_packed_relocations_lead_to_the_new_code(linker):
    program = build_text("""#include <stdio.h>
        int one(void) { return 1; }
        int (*table[2000])(void) = { [0 ... 1999] = one };
        int main(void) { for (int i = 0; i < 2000; i++) if (table[i] != one || table[i]() != 1) return puts("bad"); }""",
                         f"-B{LLVM}", f"-fuse-ld={linker}", "-fPIE", "-pie", "-Wl,-q,-z,pack-relative-relocs")
    assert "RELR" in run("readelf", "-d", program).stdout
    optimize(program)
    assert run("./fast").stdout == "" and is_bolted("fast")
    run(TRACER, "record", "--mode=blocks", program)
    assert "BOLT damages" in run(TRACER, "export", "--format=fdata").stderr


def test_a_static_program():
    run("gcc", "-static", "main.o", "work.o", "-Wl,-q", "-o", "app")
    old, new = counted(optimize("./app").stdout, "taken branches")
    assert new < 0.6 * old and is_bolted("fast")
    # What BOLT has split off the program's functions is not taken for the C library's.
    for binary in "app", "fast":
        run(TRACER, "record", "--mode=blocks", "-d", f"{binary}.data", f"./{binary}", *["untrained"] * 100)
    rows = json.loads(run(TRACER, "diff", "--format=json", "app.data", "fast.data").stdout)["functions"]
    assert [row["name"] for row in rows if abs(row["cost"]["new"] - row["cost"]["old"]) > 3000] in ([], ["work"])


def test_exceptions_that_no_run_throws_still_work_in_a_static_program():
    Path("throws.cc").write_text("""__attribute__((noipa)) void check(int n) { if (n > 1) throw n; }
        int main(int n, char **) { try { for (int i = 0; i < 1000; i++) check(n); } catch (int) { return 7; } }""")
    run("g++", "-O2", "-c", "throws.cc")
    for flags in "-Wl,-q", "-Wl,--eh-frame-hdr":
        run("g++", "-static", "throws.o", flags, "-o", "app")
        assert "link it with -Wl,-q,--eh-frame-hdr" in failure("./app")
    run("g++", "-static", "throws.o", "-Wl,-q,--eh-frame-hdr", "-o", "app")
    optimize("./app")
    run("./fast", "throw", status=7)


def test_counts_of_different_work_are_marked():
    rule = f"gcc -DROUNDS=900000 {MAIN} work.o {{flags}} -o app"
    assert optimize("--relink", rule, "--train", "./app > /dev/null").stdout.count("not comparable") == 2


def test_a_script_leads_to_the_program_that_it_starts():
    optimize(script("wrapper", 'exec "$@"'), "./app")
    assert is_bolted("fast") and "work" in symbols("fast")


def test_the_newest_versioned_bolt_is_found():
    os.mkdir("tools")
    assert "install it" in failure("./app", env={**os.environ, "PATH": "tools"})
    script("tools/llvm-bolt-9", "echo LLVM version 9.0.0")
    Path("tools/llvm-bolt-19").symlink_to(LLVM / "llvm-bolt")
    optimize("./app", env={**os.environ, "PATH": "tools"})
    assert is_bolted("fast")
    messages = optimize("--bolt-option=-no-such-flag", "./app", status=1).stderr
    assert "Unknown command line argument '-no-such-flag'" in messages and "BOLT 19 failed" in messages


def assert_is_ordered(binary):
    names = [name for name in symbols(binary) if name in ("main", "work", "second", "third", "unused_a")]
    assert names == ["main", "work", "second", "third", "unused_a"]


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_relink_through_make(linker):
    Path("Makefile").write_text(f"app: main.o work.o\n\tgcc -B{LLVM} -fuse-ld={linker} $^ $(LDFLAGS) -o $@\n")
    run("make", "-B", "app")
    before, files = state("app"), set(os.listdir())
    result = optimize("--relink", "make LDFLAGS={flags}", "--save", "order", "./app")
    assert state("app") == before and set(os.listdir()) == files | {"fast", "order"}
    assert_is_ordered("fast")
    old, new = counted(result.stdout, "code pages")
    assert new < old

    os.unlink("app")
    run("make", "LDFLAGS=" + result.stderr.split("in your own build, add ")[1].splitlines()[0])
    assert_is_ordered("app")


@pytest.mark.parametrize("command", ["gcc -O2 {flags} -flto -fno-inline SOURCES -o app",
                                     "./app && gcc main.o work.o {flags} -o {output}",
                                     "sh -c 'gcc main.o work.o {flags} -o fast'"])
def test_relink_commands(command):
    command = command.replace("SOURCES", f"{MAIN} {WORK}")
    if "-flto" in command:
        run("sh", "-c", command.replace("{flags}", ""))
    before = state("app")
    optimize("--relink", command, "./app")
    assert state("app") == before
    assert_is_ordered("fast")


def test_many_relocations_are_packed_where_that_costs_nothing():
    for needs_new_glibc in False, True:
        Path("big.c").write_text("#include <stdlib.h>\nint x, *table[20000] = { [0 ... 19999] = &x };\n"
                                 f"int main(void) {{ return {'arc4random_uniform(1)' if needs_new_glibc else 0}; }}")
        command = "gcc -fPIE -pie -ffunction-sections big.c {flags} -o app"
        run("sh", "-c", command.replace("{flags}", ""))
        messages = optimize("--relink", command, "./app").stderr
        assert ("RELR" in run("readelf", "-d", "fast").stdout) == needs_new_glibc
        assert ("would save each process 468.8 KiB" in messages) != needs_new_glibc
    run(TRACER, "record", "--mode=first", "./app")
    assert "pack-relative-relocs saves each process of app another 468.8 KiB\n" in run(TRACER, "order").stderr


def test_relink_through_cargo():
    os.mkdir("src")
    Path("src/main.rs").write_text('fn main() { println!("{:?}", std::env::args().skip(1).collect::<Vec<_>>()); }')
    Path("Cargo.toml").write_text('[package]\nname = "app"\nversion = "0.1.0"\n')
    run("cargo", "build", "--offline", "--release")
    result = optimize("--relink", "RUSTFLAGS={flags} cargo build --offline --release", "target/release/app", "x")
    old, new = counted(result.stdout, "code pages")
    assert new < old / 2 and run("./fast", "y").stdout == '["y"]\n'


@pytest.mark.parametrize("command, said", [
    ("echo {flags}; gcc main.o work.o -o app", "did not follow the order"),
    ("echo {flags} > app; false", "the build failed"),
    ("echo {flags}", "did not make")])
def test_a_bad_build_leaves_the_original(command, said):
    before = state("app")
    assert said in failure("--relink", command, "./app")
    assert state("app") == before


@pytest.mark.parametrize("ending", ["mkdir -p build/bin && gcc main.o work.o {flags} -o build/bin/app", "false {flags}"])
def test_a_build_that_cleans_its_directory_does_not_lose_the_original(ending):
    os.makedirs("build/bin")
    os.rename("app", "build/bin/app")
    contents, _, *rest = state("build/bin/app")
    optimize("--relink", f"rm -rf build; {ending}", "build/bin/app", status=int("false" in ending))
    assert state("build/bin/app")[0] == contents and list(state("build/bin/app")[2:]) == rest
    assert os.listdir("build/bin") == ["app"]


@pytest.mark.parametrize("old, new, words", [(100, 0, "Faster"), (0, 100, "Slower")])
def test_the_verdict_follows_the_time(old, new, words):
    run("gcc", f"-DDELAY_MS={old}", "-ffunction-sections", MAIN, "work.o", "-o", "app")
    output = optimize("--relink", f"gcc -DDELAY_MS={new} {MAIN} work.o {{flags}} -o app", "./app", runs=16).stdout
    said, speed, low, high = verdict(output)
    assert said == words and low <= speed <= high and (low > 1 if old else high < 1)


def heed_signals():
    for number in signal.SIGHUP, signal.SIGINT:
        signal.signal(number, signal.SIG_DFL)


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.parametrize("stage, number", [("first run", signal.SIGINT), ("recording", signal.SIGTERM),
                                           ("bolt", signal.SIGHUP), ("build", signal.SIGINT),
                                           ("build", signal.SIGKILL), ("timing", signal.SIGINT)])
def test_an_interruption_leaves_nothing_behind(stage, number, tmp_path):
    mark = tmp_path / "pid"
    hang = f"{{ sleep 600 & echo $! > {mark}.new; mv {mark}.new {mark}; wait; }}"
    nth = {"first run": 1, "recording": 3, "timing": 9}.get(stage)
    arguments = {
        "bolt": ["--bolt", script("bolt", f'[ "$1" = --version ] && echo LLVM version 19 || {hang}'), "./app"],
        "build": ["--relink", f"echo {{flags}} | tee fast > app; {hang}", "./app"],
    }.get(stage, ["--train", f"./app; echo >> {tmp_path}/n; [ $(wc -l < {tmp_path}/n) != {nth} ] || {hang}"])
    before, files = state("app"), set(os.listdir())
    with subprocess.Popen([TRACER, "optimize", "-o", "fast", *arguments], stdin=subprocess.DEVNULL,
                          stderr=subprocess.PIPE, preexec_fn=heed_signals) as process:
        try:
            wait_for(mark.exists)
        finally:
            process.send_signal(number)
        assert process.wait() == -number
        if number == signal.SIGKILL:
            process.communicate()
        assert state("app") == before and set(os.listdir()) == files and os.listdir(tmp_path / "tmp") == []
        assert not is_alive(int(mark.read_text()))


def test_progress_shows_on_a_terminal():
    ours, theirs = os.openpty()
    subprocess.run([TRACER, "optimize", "--runs=8", "-o", "fast", "./app"], stdin=subprocess.DEVNULL, stderr=theirs,
                   check=True, timeout=300)
    os.close(theirs)
    shown = b""
    with open(ours, "rb", buffering=0) as terminal, suppress(OSError):
        while more := terminal.read(4096):
            shown += more
    assert b"running BOLT: 0 s" in shown and b"round 8 of 8\r\033[K" in shown


def test_mistakes_are_refused_before_anything_runs():
    Path("input").write_text("precious")
    Path("link").symlink_to("app")
    for arguments, said in [
            ("./app", "-o"), ("-o fast", "nothing to train on"), ("-o app ./app", "another name"),
            ("-o link ./app", "another name"), ("-o input ./app input", "names input"), ("-o . ./app", "not a file"),
            ("-o none/fast ./app", "cannot write"), ("-o fast --save fast ./app", "one file"),
            ("-o fast --save main.o ./app", "ELF"), ("-o fast --runs 3 ./app", "8 to 500"),
            ("-o fast --relink make ./app", "{flags}"), ("-o fast ./none", "cannot find"),
            ("-o fast --bolt true ./app", "as BOLT does")]:
        assert said in refusal("optimize", *arguments.split())
    assert Path("input").read_text() == "precious"


def test_what_cannot_be_optimised():
    assert "give a command that works" in failure("--train", "./none")
    run("aarch64-linux-gnu-gcc", MAIN, WORK, "-o", "foreign")
    assert "another architecture" in refusal("optimize", "-o", "fast", "./foreign")
    assert "of your own" in failure("--train", "true")
    shutil.copy("app", "fast")
    assert "the commands run fast" in failure("--train", script("suite", "./fast"))
    run("strip", "app")
    assert "is stripped" in failure("./app") and "is stripped" in failure("--relink", "make {flags}", "./app")
