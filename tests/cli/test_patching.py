"""Programs with no hooks: what is patched, what is left alone and why, and that they still work."""

import os
import platform
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from shapes_app import OWN_CALLS, build_app, record
from support import PROGRAMS, TRACER, build, build_text, call_counts, refusal, run, tracer, unpatched

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="x86-64 programs")

ALL_CALLS = OWN_CALLS | {"area": 3, "square": 3}
LEFT_ALONE = {
    "loops_past_a_call": "a branch leads into its first bytes",
    "tiny_before_a_wall": "too small for a jump",
    "switches_to_its_start": "a jump table, pointer or exception leads into its first bytes",
    "goes_to_a_label": "a jump table, pointer or exception leads into its first bytes",
    "has_early_landing_pad": "a jump table, pointer or exception leads into its first bytes",
    "splits.cold": "cold part of another function",
}


def cache_entries():
    return sorted(Path(os.environ["XDG_CACHE_HOME"]).glob("tracer/plans/*"))


def build_prologues(*flags):
    return build("patching/prologues.c", "-O1", PROGRAMS / "patching/prologues.S", *flags)


def prologue_calls(turns):
    names = re.findall(r"^FUNCTION (\w+)", (PROGRAMS / "patching/prologues.S").read_text(), re.M)
    counts = {name: turns for name in names if name not in LEFT_ALONE}
    return counts | {"main": 1, "lends_room": 3 * turns, "loads_relative": 2 * turns, "gives_return_address": 2 * turns}


@pytest.mark.parametrize("flags", ["", "-fno-pie -no-pie"])
def test_hard_prologues(flags):
    program = build_prologues(*flags.split())
    assert tracer("record", program, 6).stdout == run(program, 6).stdout
    counts = call_counts("--no-event")
    assert counts["labs"] == 6
    assert call_counts("--no-event", "--no-libcall") == prologue_calls(6)
    assert LEFT_ALONE.items() <= unpatched().items()


@pytest.mark.parametrize("mode", ["trace", "first"])
def test_hard_prologues_when_stripped(mode):
    program = build_prologues("-s")
    assert tracer("record", "--mode", mode, program, 5000).stdout == run(program, 5000).stdout
    assert list(unpatched().values()).count("cold part of another function") == 1


def test_hard_prologues_in_first_mode():
    program = build_prologues()
    result = tracer("record", "--mode=first", "--no-libcall", program, 5000)
    assert result.stdout == run(program, 5000).stdout
    assert set(tracer("order").stdout.split()) == set(prologue_calls(1))


def random_function(chance, index):
    """A function that takes a count in %edi, gives a sum in %eax and may loop to any early place."""
    steps = ["clc", "inc %eax", "add $3, %eax", "add seven(%rip), %eax", "lea 1000(%rax), %eax"]
    body = chance.choices(steps, k=chance.randrange(4))
    if chance.random() < 0.4:
        body.insert(chance.randrange(len(body) + 1), "1:")
        body += ["stc"] * chance.choice([0, 0, 140]) + ["dec %edi", "jg 1b"]
    if chance.random() < 0.2:
        body.insert(0, "endbr64")
    padding = f".fill {chance.choice([0, 0, 0, 2, 7])}, 1, {chance.choice(['0x90', '0xcc'])}"
    name = f"f{index}"
    return [f".type {name}, @function", f"{name}: .cfi_startproc", *body, "ret", ".cfi_endproc",
            f".size {name}, . - {name}", padding]


@pytest.mark.parametrize("seed", range(3))
def test_random_crowded_functions_are_counted_exactly_or_listed(seed):
    chance = random.Random(seed)
    wanted = {f"f{index}": chance.randrange(1, 4) for index in range(600)}
    lines = [line for index in range(len(wanted)) for line in random_function(chance, index)]
    lines += [".globl all", ".type all, @function", "all: mov $0, %eax"]
    lines += [f"mov $3, %edi; call {name}" for name, calls in wanted.items() for _ in range(calls)]
    lines += ["ret", ".size all, . - all", ".data", "seven: .long 7",
              '.section .note.GNU-stack, "", @progbits', ""]
    Path("all.s").write_text("\n".join(lines))
    program = build_text('#include <stdio.h>\nint all(void); int main() { printf("%d", all()); }', "all.s")
    counts, _ = record(program, "--no-libcall")
    listed = unpatched().keys() & wanted.keys()
    assert counts == {name: wanted[name] for name in wanted.keys() - listed} | {"main": 1, "all": 1}
    assert len(listed) < len(wanted) / 4


@pytest.mark.parametrize("cc, flags", [("gcc", ""), ("gcc", "-Os -fcf-protection"), ("clang-19", "-O0")])
def test_program_and_its_own_libraries_are_patched_unasked(cc, flags):
    counts, messages = record(build_app(flags, cc), "--no-libcall")
    assert counts == ALL_CALLS
    assert "prog has no hooks: patched 3 of 3 functions (100.0%)" in messages
    assert "libshapes.so has no hooks: patched 2 of 2" in messages
    assert "libc.so" not in messages
    assert "5 of 5 functions (100.0%)" in tracer("info").stdout


@pytest.mark.parametrize("options, names", [
    ("-P leaf", "leaf"),
    ("-P .", "main middle leaf"),
    ("-P .@libshapes", "area square"),
    ("-P . -U ^m", "leaf"),
    ("-U ^m -P .", "main middle leaf"),
    ("--match glob -P m*", "main middle"),
    ("-U leaf -U .@libshapes", "main middle"),
    ("-H middle", "main leaf area square"),
    ("-P . -Z 16", "main middle"),
])
def test_selection(options, names):
    counts, _ = record(build_app(), "--no-libcall", *options.split())
    assert counts == {name: ALL_CALLS[name] for name in names.split()}


@pytest.mark.parametrize("option", ["-H leaf", "-Z 16", "-L nothing.c"])
def test_hidden_functions_are_not_hooked_at_all(option):
    messages = tracer("record", "--no-libcall", *option.split(), build_app()).stderr
    patched = int(re.search(r"prog has no hooks: patched (\d)", messages + "prog has no hooks: patched 0")[1])
    assert patched == (0 if option.startswith("-L") else 2)


def test_pattern_that_matches_nothing_gets_near_names():
    _, messages = record(build_app(), "-P", "midle")
    assert re.search("-P.*midle.*middle", messages)


@pytest.mark.parametrize("route", ["debuglink", "directory", "build id"])
def test_names_come_from_separate_files(route):
    program = build_app()
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", program).stdout)[1]
    debug = {"debuglink": Path("prog.dbg"), "directory": Path("my syms/prog"),
             "build id": Path(f"my syms/.build-id/{build_id[:2]}/{build_id[2:]}.debug")}[route]
    debug.parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", program, debug)
    run("strip", program)
    assert "leaf" not in record(program, "--no-libcall")[0]
    if route == "debuglink":
        run("objcopy", "--add-gnu-debuglink=prog.dbg", program)
    options = [] if route == "debuglink" else ["--with-syms", "my syms"]
    assert record(program, "--no-libcall", *options)[0] == ALL_CALLS


def test_symbols_of_another_build_are_not_used():
    Path("syms").mkdir()
    shutil.move(build_app("-O0"), "syms/prog")
    assert "leaf" not in record(build_app("-s"), "--with-syms", "syms")[0]


@pytest.mark.parametrize("command", [
    ["/usr/bin/git", "--version"],
    ["/usr/bin/python3", "-Sc", "print(sorted(str(2 ** 200)))"],
])
def test_stripped_system_programs(command):
    result = tracer("record", "--no-libcall", *command)
    assert result.stdout == run(*command).stdout
    assert float(re.search(r"\(([\d.]+)%\)", result.stderr)[1]) >= 99
    assert len(call_counts()) > 30


@pytest.mark.parametrize("flags", [[], ["-Csymbol-mangling-version=v0"]])
def test_rust(flags):
    Path("demo.rs").write_text("""
        mod util { #[inline(never)] pub fn run(n: u32) -> u32 { assert!(n < 3); n + 1 } }
        fn main() {
            let results: Vec<_> = (0..4).map(|n| std::panic::catch_unwind(|| util::run(n)).ok()).collect();
            println!("{:?}", results);
        }""")
    run("rustc", "-O", *flags, "demo.rs")
    assert record(Path("demo").resolve())[0]["demo::util::run"] == 4


def test_go_runtime_is_left_alone():
    program = build_text('__attribute__((section(".go.buildinfo"), used)) char mark[4] = "Go";\n'
                         "int main(void) { return 0; }")
    assert "runtime of Go" in tracer("record", "--no-libcall", program).stderr
    assert "holds no calls" in refusal("report")
    assert "walks its own stack" in unpatched()["main"]


def test_large_system_library_is_named_with_its_option():
    messages = tracer("record", build_text("int main(void) {}", "-Wl,--no-as-needed", "-lLLVM-19")).stderr
    assert re.search(r"libLLVM\S* is a system library and is not patched; -P \. -P \.@libLLVM adds it", messages)


@pytest.mark.stress
def test_debians_clang():
    source = PROGRAMS / "patching/app.c"
    run("clang-19", "-O2", "-c", source, "-o", "plain.o")
    tracer("record", "-P", ".@libLLVM", "-P", ".@libclang-cpp", "clang-19", "-O2", "-c", source, "-o", "traced.o")
    assert Path("plain.o").read_bytes() == Path("traced.o").read_bytes()
    assert call_counts()["clang::ParseAST"] == 1


@pytest.mark.parametrize("flags", ["-O2", "-Os", "-O2 -pg"])
def test_first_mode_with_threads_and_a_trap_handler(flags):
    program = build("patching/first_threads.c", *flags.split())
    assert tracer("record", "--mode=first", "--no-libcall", program).stdout == run(program).stdout
    assert tracer("order").stdout.split() == ["main", "work", *(f"step{n}" for n in range(10, 50))]


def test_first_mode_restores_hot_code():
    program = build_text("""
        #include <stdio.h>
        __attribute__((noipa, aligned(16))) int hot(int n) { return n * n + 12345; }
        int main(void) {
            for (int i = 0; i < 5000; i++) hot(i);
            printf("%x", *(volatile unsigned *)hot);
        }""", "-O2")
    untouched = run(program).stdout
    assert tracer("record", program).stdout != untouched
    assert tracer("record", "--mode=first", program).stdout == untouched


def test_first_mode_in_a_large_program_that_protects_its_code():
    names = [f"f{index}" for index in range(9000)]
    Path("many.s").write_text("".join(
        f".globl {name}; .type {name}, @function; .p2align 4; {name}: mov $1, %eax; ret; .size {name}, 6\n"
        for name in names) + '.section .note.GNU-stack, "", @progbits\n')
    program = build_text("""
        #include <stdio.h>
        #include <sys/mman.h>
        int f4000(void), f8000(void);
        int main(void) {
            for (int i = 0; i < 300; i++) f4000();
            mprotect((void *)((long)f8000 & -4096), 4096, PROT_READ | PROT_EXEC);
            for (int i = 0; i < 300; i++) f8000();
            printf("%x %x", *(unsigned *)f4000, *(unsigned *)f8000);
        }""", "many.s")
    assert tracer("record", "--mode=first", "--no-libcall", program).stdout == run(program).stdout
    assert tracer("order").stdout.split() == ["main", "f4000", "f8000"]


@pytest.mark.parametrize("name", ["prog", "alias++", "^al.*s"])
def test_exe_takes_programs_by_either_name_and_leaves_the_rest(name):
    Path("alias++").symlink_to(build_app())
    build_text("int other(void) { return 0; } int main(void) { return other(); }", "-pg", output="hooked")
    tracer("record", "--no-libcall", "--exe", name, "sh", "-c", "./alias++ && ./hooked && ./alias++ | cat")
    assert call_counts("--no-event") == {name: 2 * calls for name, calls in ALL_CALLS.items()}


def test_exe_that_matches_nothing_is_reported():
    assert "--exe porg matches no program" in tracer("record", "--exe", "porg", build_app()).stderr


def test_system_programs_that_a_patched_one_starts_are_not_patched():
    build_app()
    messages = tracer("record", "env", "sh", "-c", "./prog").stderr
    assert re.findall(r"(\S+) has no hooks", messages) == ["env", "prog", "libshapes.so"]


def test_refusals():
    Path("script.py").write_text("#!/usr/bin/python3\n")
    Path("script.py").chmod(0o755)
    assert "--force" in refusal("record", "./script.py")
    assert "static" in refusal("record", build_text("int main(void) {}", "-static", "-s"))
    assert "not a directory" in refusal("record", "--with-syms", "missing", "true")


def build_wide():
    """Its patches touch so many pages that it gets images."""
    functions = "".join(f"__attribute__((aligned(4096))) int f{n}(void) {{ return {n}; }}\n" for n in range(200))
    return build_text(functions + '#include <stdio.h>\nint main(void) { printf("%d", f7() + f199()); }')


WIDE_CALLS = {"main": 1, "f7": 1, "f199": 1}


def record_wide(program, *options):
    """Whether the plan came from the cache."""
    counts, messages = record(program, "-v", "--no-libcall", *options)
    assert counts == WIDE_CALLS
    return "found in the cache" in messages


def test_cache_serves_a_copy_but_not_an_edited_program():
    program = build_wide()
    assert not record_wide(program)
    assert [entry.suffix for entry in cache_entries()] == [".plan", ".sites"]
    assert record_wide(shutil.copy(program, "./copy"))
    program.write_bytes(program.read_bytes().replace(b"\xb8\xc7\0\0\0", b"\xb8\xc8\0\0\0"))
    assert run(program).stdout == "207"
    assert not record_wide(program)


@pytest.mark.parametrize("damage", [lambda old: old[: len(old) // 2], lambda old: bytes(len(old)), lambda old: b""])
def test_damaged_cache_is_made_again(damage):
    program = build_wide()
    record_wide(program)
    for entry in cache_entries():
        entry.write_bytes(damage(entry.read_bytes()))
    left_by_a_killed_writer = cache_entries()[0].with_name("abcdef.partial")
    left_by_a_killed_writer.write_text("half")
    assert not record_wide(program)
    assert record_wide(program)
    assert not left_by_a_killed_writer.exists()


def test_a_few_patches_are_kept_too_but_do_not_run_from_the_cache():
    program = build_text('#include <stdlib.h>\nint main(void) { return system("! grep tracer/plans /proc/$PPID/maps"); }')
    inodes = []
    for _ in range(2):
        tracer("record", program)
        assert call_counts()["main"] == 1
        inodes.append({entry.stat().st_ino for entry in cache_entries() if entry.suffix == ".patches"})
    assert inodes[0] and inodes[0] <= inodes[1]


def test_cache_is_bounded_or_absent(monkeypatch):
    program = build_wide()
    record_wide(program, "--cache-size", "0")
    assert not cache_entries()
    for name in ["f1", "f2", "f3"]:
        record_wide(program, "--cache-size", "1500K", "-U", name)
        assert 0 < sum(entry.stat().st_size for entry in cache_entries()) <= 1500 * 1024
    cache_entries()[0].parent.chmod(0o777)
    assert not record_wide(program, "-U", "f3")
    monkeypatch.setenv("XDG_CACHE_HOME", "/dev/null/nowhere")
    assert not record_wide(program)


def test_recorders_share_an_empty_cache():
    program = build_wide()
    commands = [[TRACER, "record", "--no-libcall", "-d", f"trace{n}", program] for n in range(4)]
    for recorder in [subprocess.Popen(command, stdout=subprocess.PIPE) for command in commands]:
        assert recorder.communicate()[0] == b"206"
    assert all(call_counts("--no-event", "-d", f"trace{n}") == WIDE_CALLS for n in range(4))
    assert len(cache_entries()) == 2


def test_sanitizer_runtime_is_left_alone():
    counts, _ = record(build_app("-fsanitize=address", "clang-19"), "--no-libcall")
    assert ALL_CALLS.items() <= counts.items()
    assert not [name for name in counts if "san::" in name or "sanitizer" in name]
