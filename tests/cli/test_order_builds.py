"""Carrying a profile to another build, and noticing an order that has gone stale."""

import re
from pathlib import Path

import pytest
from ordering import FIRST_CALLS, LLD, LLVM, compile_objects, evidence, link, obeys, record
from support import build_text, refusal, run, tracer

PROGRAM = """
void idle(void) {}
void cold(void) {}
void hot(void) {}
void warm(void) {}
int main(void) { warm(); for (int i = 0; i < 97; i++) hot(); cold(); }
"""


def test_stale_profile_is_refused_with_both_builds_named():
    record(build_text(PROGRAM, "-pg", "-Wl,--build-id=none", output="old"))
    renamed = build_text(PROGRAM, "-Dcold=chilly", output="mild")
    result = tracer("order", "--binary", renamed)
    assert result.stdout.split() == ["main", "warm", "hot"]
    assert "75.0% of functions" in result.stderr and "99.0% of calls" in result.stderr

    rotten = build_text(PROGRAM, "-Dhot=boiling", "-Wl,--build-id=0xabcdef01", output="new")
    message = refusal("order", "--binary", rotten, "-o", "order")
    assert re.search(r"3\.0% of the calls.*/old \(content hash \w+\).*/new \(build id abcdef01\)", message)
    assert not Path("order").exists()
    assert tracer("order", "--binary", rotten, "--min-match=3%").stdout.split() == ["main", "warm", "cold"]


def test_rebuilt_binary_is_not_used_silently():
    record(build_text(PROGRAM, "-pg", "-Wl,--build-id=none"))
    assert "changed" not in tracer("order").stderr
    build_text(PROGRAM, "-pg", "-Wl,--build-id=none", "-O1")
    result = tracer("order", "-o", "order")
    assert "has changed since it was traced" in result.stderr and "--binary" in result.stderr
    assert "--binary" in refusal("order", "--score", "order")


def test_recordings_of_two_builds_both_count():
    record(build_text(PROGRAM, "-pg"), data="old")
    record(build_text(PROGRAM.replace("cold(); }", "idle(); }"), "-pg"), data="new")
    assert set(tracer("order", "-d", "old", "-d", "new").stdout.split()) > {"idle", "cold"}


@pytest.mark.parametrize("traced_name, new_name", [
    ("hot.llvm.123", "hot.llvm.456"), ("hot.constprop.0", "hot"), ("hot", "hot.lto_priv.0"),
    ("_ZL3hotv.__uniq.1", "_ZL3hotv.__uniq.2"), ("hot", "_ZL3hotv.__uniq.2"),
    ("_ZN3app3hot17h0123456789abcdefE", "_ZN3app3hot17hfedcba9876543210E"),
    ("_RNvCs15kBYyAo9fc_3app3hot", "_RNvCsfzmRwcHGUWb_3app3hot")])
def test_stems_carry_over(traced_name, new_name):
    record(build_text(f'void hot(void) __asm__("{traced_name}");' + PROGRAM, "-pg", output="old"))
    result = tracer("order", "--binary", build_text(f'void hot(void) __asm__("{new_name}");' + PROGRAM))
    assert result.stdout.split() == ["main", "warm", new_name, "cold"] and "1 by stem" in result.stderr


def test_thinlto_hashes_change_with_pg():
    Path("lib.c").write_text("volatile int sink; static __attribute__((noinline)) void hidden(void)"
                             " { sink++; } void api(void) { hidden(); sink++; }")
    text = "void api(void); int main(void) { api(); }"
    flags = ["-O2", "-flto=thin", "lib.c", *LLD]
    record(build_text(text, *flags, "-pg", cc=str(LLVM / "clang"), output="traced"))
    release = build_text(text, *flags, cc=str(LLVM / "clang"))
    promoted = re.search(r"hidden\.llvm\.\d+", run("nm", release).stdout)[0]
    assert promoted not in run("nm", "traced").stdout
    assert tracer("order", "--binary", release).stdout.split() == ["main", promoted]


def test_static_of_another_file_is_not_taken_for_one_that_went():
    Path("other.c").write_text("static void util(void) {} void other(void) { util(); }")
    text = "static void stay(void) {} static void util(void) {} int main(void) { stay(); util(); }"
    record(build_text(text, "other.c", "-pg", output="old"))
    new = build_text(text, "other.c", output="same")
    assert "util/prog.c/1" in tracer("order", "--binary", new, "--format=bolt").stdout
    new = build_text(text.replace("util", "tool"), "other.c")
    assert tracer("order", "--binary", new, "--min-match=0").stdout.split() == ["main", "stay"]


def test_stripped_binary_takes_names_from_its_twin():
    program = build_text(PROGRAM, "-pg", "-Wl,--build-id=none")
    run("strip", program, "-o", "stripped")
    record(Path("stripped").resolve())
    assert "stripped" in refusal("order")
    assert tracer("order", "--binary", program).stdout.split() == ["main", "warm", "hot", "cold"]


EDITS = [lambda text: text.replace("\n", "\r\n"), lambda text: text.replace("\n", "\r"),
         lambda text: "\ufeff" + text.rstrip("\n"), lambda text: text + text,
         lambda text: "# start-up\n\n" + "".join(f" \t{line}  \n\n" for line in text.splitlines()),
         lambda text: text.replace("\n", "  # checked\n")]


@pytest.mark.parametrize("format, flags", [
    ("lld", [*LLD, "-Wl,--symbol-ordering-file=order"]), ("ld", ["-Wl,-T,order"]),
    ("gold", ["-fuse-ld=gold", "-Wl,--section-ordering-file=order"])])
def test_edited_files_read_like_clean_ones(format, flags):
    record(build_text(PROGRAM, "-pg", output="traced"))
    tracer("order", "--format", format, "-o", "order")
    binary = build_text(PROGRAM, "-ffunction-sections", *flags)

    def verdicts(file):
        return (tracer("order", "--score", file).stdout,
                tracer("order", "--verify", file, "--binary", binary).stdout)

    clean = verdicts("order")
    assert "in order: 100.0% (4 of 4)" in clean[1]
    for edit in EDITS:
        Path("edited").write_bytes(edit(Path("order").read_text()).encode())
        assert verdicts("edited") == clean


def test_score_fails_when_the_hot_names_have_rotted():
    record(build_text(PROGRAM, "-pg"))
    Path("order").write_text("main\nwarm\nhot_of_last_month\ncold\n")
    result = tracer("order", "--score", "order", status=1)
    assert "binary has: 75.0%" in result.stdout and "with this order" in evidence(result.stdout)
    assert "covers only 3.0%" in result.stderr
    tracer("order", "--score", "order", "--min-match", "0")
    for text, cause in [("# nothing\n", "names no function"), ("main hot 5\n", "not an order")]:
        Path("order").write_text(text)
        assert cause in refusal("order", "--score", "order")


@pytest.mark.parametrize("compile_flags, link_flags, reason", [
    (["-fno-function-sections"], [*LLD, "-Wl,--symbol-ordering-file=order"], "-ffunction-sections"),
    ([], LLD, "not given this file"), ([], ["-fuse-ld=gold"], "--format gold"),
    ([], ["-fuse-ld=bfd"], "--format ld"), ([], ["-fuse-ld=mold"], "pre-link"),
    ([], [*LLD, "-Wl,--symbol-ordering-file=order,-z,keep-text-section-prefix"], "keep-text-section-prefix"),
    (["-Dalpha=a", "-Domega=b", "-Dmarked_hot=c", "-Dmarked_cold=d", "-Dleft_entry=e"],
     [*LLD, "-Wl,--symbol-ordering-file=order"], "this build lacks")])
def test_verify_gives_the_likely_reason(compile_flags, link_flags, reason):
    Path("order").write_text("\n".join(FIRST_CALLS) + "\n")
    binary = link(compile_objects("obj", *compile_flags), "app", *link_flags)
    assert not obeys(binary, FIRST_CALLS)
    assert reason in refusal("order", "--verify", "order", "--binary", binary)
