"""Propeller's clusters and sample profiles, each checked by what clang made of it."""

import re
from pathlib import Path

import pytest
from optimisers import (ADDRESS_MAP, CLANG, LINES, PROBES, SOURCES, STRICT, Annotated, Steps, advised_command,
                        block_ranges, build_layout, clusters, export, instrumented_profile, sample_records, symbols)
from ports import AARCH64, THUMB
from support import refusal, run, tracer


def test_clang_and_lld_apply_the_clusters_and_the_order():
    program = build_layout("-g", *ADDRESS_MAP)
    tracer("record", "--mode=blocks", program)
    command = advised_command(export("propeller", "--symorder", "order"))
    optimised = build_layout(*command[1:], "-fbasic-block-address-map", "-Wl,--fatal-warnings", output="optimised")
    run(optimised)

    wanted, ranges = clusters("out"), block_ranges(optimised)
    assert len(wanted["util"]) == 2 and "rare" not in wanted
    for name, lists in wanted.items():
        assert sorted(parts[0] for parts in ranges[name]) == sorted(lists)
    # The start-up code has no sections of its own to move.
    order = [name for name in Path("order").read_text().split() if name.removesuffix(".cold") in wanted]
    assert list(dict.fromkeys(name for name in symbols(optimised) if name in order)) == order
    cold_part = run("objdump", "-d", "--disassemble=work.cold", optimised).stdout
    assert "<rare>" in cold_part and "<leaf>" not in cold_part

    tracer("record", "--mode=blocks", program, "rare")
    export("propeller")
    cold_part = run("objdump", "-d", "--disassemble=work.cold", build_layout(*command[1:], output="wrong")).stdout
    assert "<leaf>" in cold_part and "<rare>" not in cold_part


def test_a_split_binary_gives_the_clusters_again():
    tracer("record", "--mode=blocks", build_layout("-g", *ADDRESS_MAP), "rare")
    export("propeller", output="first")
    tracer("record", "--mode=blocks", "./prog")
    export("propeller", output="direct")
    tracer("record", "--mode=blocks", build_layout("-g", *ADDRESS_MAP, "-fbasic-block-sections=list=first", output="split"))
    export("propeller", output="again")
    assert set(clusters("again")["work"][0]) == set(clusters("direct")["work"][0]) != set(clusters("first")["work"][0])


def test_the_compilers_own_analysis_in_the_map_changes_nothing():
    tracer("record", "--mode=blocks", build_layout("-g", *ADDRESS_MAP))
    export("propeller", output="plain")
    analysis = ("-mllvm", "-pgo-analysis-map=func-entry-count,bb-freq,br-prob")
    tracer("record", "--mode=blocks", build_layout("-g", *ADDRESS_MAP, *analysis))
    export("propeller")
    assert clusters("out") == clusters("plain") and "work" in clusters("out")


def test_namesakes_without_debug_information_get_no_clusters():
    tracer("record", "--mode=blocks", build_layout(*ADDRESS_MAP))
    assert "-funique-internal-linkage-names" in export("propeller")
    assert "util" not in clusters("out") and "work" in clusters("out")


def test_propeller_from_calls_is_only_an_order():
    tracer("record", build_layout(*ADDRESS_MAP))
    assert "--mode=blocks" in refusal("export", "--format", "propeller")
    command = advised_command(export("propeller", "--symorder", "order"))
    order = Path("order").read_text().split()
    linked = symbols(build_layout(*command[1:], "-Wl,--fatal-warnings", output="ordered"))
    assert list(dict.fromkeys(name for name in linked if name in order)) == order
    assert order != list(dict.fromkeys(name for name in symbols("prog") if name in order))
    assert not [name for name in linked if ".cold" in name or "__part" in name]


def test_an_unknown_address_map_is_refused_by_name():
    program = build_layout(*ADDRESS_MAP)
    profile = instrumented_profile(program)
    run("objcopy", "--dump-section", ".llvm_bb_addr_map=map", program, "unused")
    image, section = Path(program).read_bytes(), Path("map").read_bytes()
    Path("future").write_bytes(image.replace(section, b"\x09" + section[1:]))
    message = refusal("export", "--format", "propeller", "-d", profile, "--binary", "future")
    assert ".llvm_bb_addr_map has version 9" in message


@pytest.mark.parametrize("format_name, flag", [("propeller", "-fbasic-block-address-map"), ("sample", "-g"),
                                               ("sample-cs", "-g"), ("probe", "-fpseudo-probe-for-profiling")])
def test_an_empty_export_names_the_missing_flag(format_name, flag):
    tracer("record", "--mode=blocks", build_layout())
    assert f" {flag}" in refusal("export", "--format", format_name, "-o", "out")
    assert not Path("out").exists()


@pytest.mark.parametrize("mode", ["trace", "blocks"])
@pytest.mark.parametrize("format_name, flags", [("sample", LINES), ("probe", PROBES),
                                                ("sample-cs", LINES), ("sample-cs", PROBES)])
def test_clang_uses_the_counts(format_name, flags, mode):
    program = build_layout(*flags, "-Wl,--build-id=none")
    tracer("record", f"--mode={mode}", program)
    messages = export(format_name)
    consuming = [word for word in advised_command(messages)[2:] if "sample-use" not in word]
    assert ("not safe" in messages) == (mode == "trace")

    used = Annotated("out", *consuming, *STRICT)
    assert used.entries("work") in (100, 101) and used.entries("leaf") in (200, 201)
    assert used.share_that_calls_rare() < 0.02
    assert "Promote indirect call to often" in used.remarks

    tracer("record", f"--mode={mode}", program, "rare")
    export(format_name)
    assert Annotated("out", *consuming, *STRICT).share_that_calls_rare() > 0.98


@pytest.mark.parametrize("port, format_name, flags", [(AARCH64, "probe", PROBES), (THUMB, "sample", LINES)])
def test_samples_from_other_architectures(port, format_name, flags):
    port.record(port.build("export/layout.c", SOURCES / "other.c", "-O2", *flags, compiler=CLANG))
    lacks_targets = "no call targets" in export(format_name)
    used = Annotated("out", *flags, *STRICT)
    assert used.entries("work") in (100, 101)
    assert lacks_targets != ("Promote indirect call to often" in used.remarks)


@pytest.mark.parametrize("format_name, flags", [("sample", LINES), ("probe", PROBES)])
def test_samples_equal_those_of_llvm_profgen(format_name, flags):
    program = build_layout(*flags)
    tracer("record", "--mode=blocks", program)
    export(format_name)
    records = sample_records("out")
    assert records == sample_records(Steps(program).profgen())
    assert any("inlined" in key[1] and key[-1] == "leaf" for key in records)


@pytest.mark.parametrize("format_name, flags, advice", [("probe", PROBES[1:], "-g as well"),
                                                        ("sample", LINES[:1], LINES[1])])
def test_a_build_that_gives_a_poorer_profile_is_pointed_out(format_name, flags, advice):
    tracer("record", build_layout(*flags))
    assert re.search(f"warning: .*{advice}", export(format_name))
    assert Annotated("out", *flags).entries("work") in (100, 101)


def test_a_wrong_checksum_would_be_noticed():
    tracer("record", build_layout(*PROBES))
    export("probe")
    Path("wrong").write_text(re.sub(r"CFGChecksum: \d+", "CFGChecksum: 1", Path("out").read_text()))
    assert Annotated("out", *PROBES, *STRICT).entries("work") == 100
    assert Annotated("wrong", *PROBES, *STRICT).entries("work") == -1


def context_entries(path):
    headers = re.findall(r"^\[(.*)\]:\d+:(\d+)", Path(path).read_text(), re.M)
    return {re.sub(r":[\d.]+", "", context): int(entries) for context, entries in headers}


def test_contexts_tell_callers_apart():
    tracer("record", build_layout(*LINES))
    export("sample-cs")
    entries = context_entries("out")
    assert entries["main @ work @ inlined @ leaf"] == entries["main @ work @ jumper @ leaf"] == 100
    assert (entries["main @ work @ util"], entries["main @ other @ util"]) == (100, 7)
    assert (entries["main @ work @ often"], entries["main @ work @ seldom"]) == (90, 10)


def test_a_trace_shares_out_the_block_counts_of_another_recording():
    program = build_layout(*LINES)
    tracer("record", "-d", "calls", program)
    tracer("record", "-d", "blocks", "--mode=blocks", program)
    export("sample-cs", "-d", "calls", "-d", "blocks")
    bodies = {re.sub(r":[\d.]+", "", context): {int(count) for count in re.findall(r": (\d+)", body)}
              for context, body in re.findall(r"^\[(.*)\].*((?:\n .*)+)", Path("out").read_text(), re.M)}
    assert bodies["main @ work @ jumper @ leaf"] == {100} and max(bodies["main @ sift"]) == 200


def test_recursion_does_not_multiply_contexts():
    Path("fib.c").write_text("""volatile int sink;
        __attribute__((noinline)) void fib(int n) {
            if (n > 1) {
                fib(n - 1);
                fib(n - 2);
            }
            sink = n;
        }
        int main(void) {
            fib(20);
            return 0;
        }""")
    run(CLANG, "-O1", *LINES, "fib.c", "-o", "fib")
    tracer("record", "./fib")
    export("sample-cs")
    assert context_entries("out") == {"main": 1, "main @ fib": 1, "fib": 21890}


def test_probes_are_compared_by_checksum():
    tracer("record", "--mode=blocks", build_layout(*PROBES, "-Os"))
    assert "100.0% of calls" in export("probe", "--binary", build_layout(*PROBES, output="release"))
    assert len(set(re.findall(r"\.text +(\d+)", run("size", "-A", "prog", "release").stdout))) == 2

    assert "functions changed: 1" in export("probe", "--binary", build_layout(*PROBES, "-DREVISED", output="revised"))
    used = Annotated("out", *PROBES, "-DREVISED", "-mllvm", "-report-profile-staleness")
    assert used.entries("work") == 100 and ("sift", "entries") not in sample_records("out")
    assert re.search(r"\(0/\d+\) of functions' profile are invalid", used.remarks)

    rewritten = build_layout(*PROBES, "-DREWRITTEN", output="rewritten")
    assert "--min-match" in refusal("export", "--format", "probe", "--binary", rewritten)


@pytest.mark.parametrize("flags, fate", [(LINES, "kept at call level"), ((), "left out")])
def test_lines_of_another_revision(flags, fate):
    tracer("record", "--mode=blocks", build_layout(*LINES))
    assert f"changed: 1 ({fate})" in export("sample", "--binary", build_layout(*flags, "-DREVISED", output="revised"))
    records = sample_records("out")
    assert records["work", "entries"] == 100
    assert max((count for key, count in records.items() if key[0] == "sift"), default=0) == (1 if flags else 0)


def test_probes_of_another_llvm_are_refused():
    newer, older = build_layout(*PROBES), "./older"
    Path("comment").write_text("clang version 16.0.6\0")
    run("objcopy", "--update-section", ".comment=comment", newer, older)
    tracer("record", newer)
    assert "clang 16" in refusal("export", "--format", "probe", "--binary", older)
    tracer("record", "--mode=blocks", older)
    assert "clang 16" in refusal("export", "--format", "probe")
    Path(older).unlink()
    assert "clang 16" in refusal("export", "--format", "probe", "--binary", newer)
