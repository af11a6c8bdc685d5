"""Every kind of hook that a compiler leaves, and library calls through every kind of PLT."""

import platform
from pathlib import Path

import pytest
from shapes_app import LIBRARY_CALLS, OWN_CALLS, build_app, record
from support import build, build_text, run, tracer

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="x86-64 compiler flags")


@pytest.mark.parametrize("cc, flags", [
    ("gcc", "-pg"),
    ("gcc", "-pg -fno-pie -no-pie"),
    ("gcc", "-pg -mfentry -fcf-protection"),
    ("gcc", "-pg -fno-asynchronous-unwind-tables -fno-unwind-tables"),
    ("gcc", "-pg -mnop-mcount -fno-pie -no-pie"),
    ("gcc", "-pg -mnop-mcount -mfentry -mrecord-mcount -fno-pie -no-pie"),
    ("gcc", "-fpatchable-function-entry=5"),
    ("gcc", "-fpatchable-function-entry=7,2 -fcf-protection"),
    ("gcc", "-fpatchable-function-entry=2"),
    ("gcc", "-finstrument-functions"),
    ("gcc", "-finstrument-functions -pg"),
    ("clang-19", "-pg -fuse-ld=mold"),
    ("clang-19", "-pg -mfentry -fno-plt"),
    ("clang-19", "-fpatchable-function-entry=5 -fuse-ld=lld"),
    ("clang-19", "-fxray-instrument -fxray-instruction-threshold=1"),
])
def test_hooks_are_used_and_nothing_else_is_patched(cc, flags):
    counts, messages = record(build_app(flags, cc), "--no-libcall")
    assert counts == OWN_CALLS
    assert "no hooks" not in messages
    assert "} /* middle */" in tracer("replay", "--no-event").stdout


@pytest.mark.parametrize("cc, flags", [
    ("gcc", "-Wl,-z,lazy"),
    ("gcc", "-Wl,-z,now -fno-pie -no-pie"),
    ("gcc", "-fno-plt"),
    ("gcc", "-fcf-protection -Wl,-z,ibtplt"),
    ("gcc", "-fuse-ld=gold"),
    ("gcc", "-fuse-ld=mold"),
    ("clang-19", "-fuse-ld=lld"),
    ("clang-19", "-fuse-ld=lld -Wl,-z,retpolineplt"),
    ("clang-19", "-fuse-ld=lld -fcf-protection -Wl,-z,force-ibt"),
])
def test_library_calls(cc, flags):
    counts, _ = record(build_app(flags, cc), "--force")
    assert counts == LIBRARY_CALLS


def test_library_names_come_from_versions_or_from_the_defining_library():
    record(build_app(), "--force")
    text = tracer("replay", "--libname").stdout
    assert "printf@libc.so.6" in text and "area@libshapes.so" in text


def test_a_library_is_named_by_its_file_and_not_its_soname():
    build_text("#include <new>\nint main() { operator delete(operator new(1)); }", "-pg", name="prog.cc")
    tracer("record", "./prog")
    file = Path(run("g++", "-print-file-name=libstdc++.so.6").stdout.strip()).resolve()
    assert file.name != "libstdc++.so.6" and f"operator new@{file.name}()" in tracer("replay", "--libname").stdout


def test_nested_library_calls():
    program = build_app("-pg")
    assert record(program)[0] == OWN_CALLS | LIBRARY_CALLS
    assert record(program, "--nest-libcall")[0] == OWN_CALLS | LIBRARY_CALLS | {"getpid": 3}


def test_call_into_a_hooked_library_counts_once():
    counts, _ = record(build_app("-pg", library_flags="-pg"))
    assert counts == OWN_CALLS | LIBRARY_CALLS | {"square": 3}


def test_stripped_pg_program_keeps_its_calls():
    counts, _ = record(build_app("-pg -s"), "--no-libcall")
    assert sorted(counts.values()) == [1, 3, 6]
    assert all(name.startswith("<") for name in counts)


@pytest.mark.parametrize("flags", ["-pg", "-fpatchable-function-entry=5", ""])
def test_unpatch_takes_out_any_kind_of_hook(flags):
    counts, _ = record(build_app(flags), "--no-libcall", "-U", "leaf;area;square")
    assert counts == {"main": 1, "middle": 3}


@pytest.mark.parametrize("flags", ["-fpatchable-function-entry=5", "-pg -mnop-mcount -fno-pie -no-pie"])
def test_patch_option_chooses_among_dormant_hooks(flags):
    assert record(build_app(flags), "--no-libcall", "-P", "leaf")[0] == {"leaf": 6}


def test_patch_option_adds_to_live_hooks():
    counts, _ = record(build_app("-pg"), "--no-libcall", "-P", ".", "-P", "square@libshapes")
    assert counts == OWN_CALLS | {"square": 3, "atexit": 1}  # -pg start-up calls the last


@pytest.mark.parametrize("flags, options", [("-pg", ""), ("-fno-plt", "-P . -U unhooked_caller")])
def test_code_with_no_hook_sees_real_return_addresses(flags, options):
    build("patching/callers.c", "-O2", "-DLIBRARY", "-shared", "-fPIC", output="libcallers.so")
    program = build("patching/callers.c", "-O2", "-rdynamic", flags, "-L.", "-lcallers", "-Wl,-rpath,$ORIGIN")
    assert "complains_in_cold_part.cold" in run("nm", program).stdout
    assert run(program).stdout == "main\n" * 3
    counts, _ = record(program, *options.split())
    assert counts["library_caller"] == counts["jumps_to_unhooked"] == counts["complains_in_cold_part"] == 1


@pytest.mark.parametrize("cc, flags", [("clang-19", "-O0"), ("clang-19", "-O2"), ("gcc", "-O2"),
                                       ("clang-19", "-O2 -fno-plt -fcf-protection")])
def test_an_exception_ends_the_inlined_bodies_that_it_leaves(cc, flags):
    program = build("inlined_throws.cc", "-finstrument-functions", *flags.split(), cc=cc)
    replay = tracer("live", "--no-libcall", "--no-comment", "-f", "none", program).stdout
    assert "".join(replay.replace("()", "").split()).startswith(
        "main{guard{body;after;}returns_from_handler{doomed{thrower;}passes_on{body;}after;}body;after;body;after{")
