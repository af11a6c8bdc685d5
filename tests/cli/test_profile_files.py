"""BOLT's fdata and YAML as inputs."""

import re
from pathlib import Path

import pytest
from optimisers import LLVM, bolt, bolt_counts, build_layout, export, instrumented_profile, only
from support import call_counts, refusal, run, tracer

FDATA = """0 [unknown] 0 1 main 0 0 1
1 main 12 1 work 0 0 1000
1 work 8 1 work 55 3 900
1 work 60 1 util/a.c/2 0 0 400
1 work 70 1 two\\ words 0 0 30
1 work 80 1 puts@PLT 0 0 5
"""
YAML = """---
header: { profile-version: 1, binary-name: p, profile-flags: [ lbr ], dfs-order: false, hash-func: xxh3 }
functions:
  - { name: work, fid: 1, hash: 0xAB, exec: 1000, nblocks: 4, blocks: [
      { bid: 0, insns: 2, hash: 0x10, exec: 1000, succ: [ { bid: 3, cnt: 600 } ] },
      { bid: 0, insns: 0, hash: 0x0, exec: 77, calls: [ { off: 0x2, fid: 2, cnt: 77 } ] },
      { bid: 3, insns: 1, hash: 0x13, calls: [ { off: 0x2, fid: 2, cnt: 500 } ] },
      { bid: 3, insns: 1, hash: 0x13, calls: [ { off: 0x2, fid: 2, cnt: 100 } ], succ: [ { bid: 2, cnt: 600 } ] } ] }
  - { name: 'leaf/1(*2)', fid: 2, hash: 0xCD, exec: 677, nblocks: 1 }
...
"""


def converted(text, format_name="fdata"):
    Path("input").write_bytes(text.encode())
    return tracer("export", "--format", format_name, "-d", "input").stdout


def test_fdata_passes_through():
    assert sorted(converted(FDATA).splitlines()) == sorted(FDATA.splitlines())
    assert call_counts("-d", "input") == {"main": 1, "work": 1000, "util": 400, "two words": 30, "puts@PLT": 5}


@pytest.mark.parametrize("spoil", [
    lambda text: text.replace("\n", "\r\n"),
    lambda text: "\ufeff" + text,
    lambda text: text.rstrip(),
    lambda text: text.replace("\n", " \n\n"),
    lambda text: text.replace(" 0 ", " \t0  "),
    lambda text: "# saved by hand\n" + text,
], ids=["crlf", "bom", "no final newline", "blank lines", "stray spaces", "comment"])
def test_files_as_people_save_them(spoil):
    assert converted(spoil(FDATA)) == converted(FDATA)
    if "\t" not in spoil(YAML):
        assert converted(spoil(YAML), "bolt-yaml") == converted(YAML, "bolt-yaml")


@pytest.mark.parametrize("markers", ["no_lbr\nboltedcollection\n", "boltedcollection\nno_lbr\n"])
def test_markers_in_either_order_are_repaired(markers):
    program = build_layout()
    Path("out").write_text(converted(markers + "1 work 0 30\n1 work 0 12\n", "fdata-nolbr"))
    assert bolt_counts(program, "out")["work", "exec"] == 42_000
    assert "fdata-nolbr" in refusal("export", "--format", "fdata", "-d", "input")


def test_the_sampled_event_is_kept():
    assert converted("no_lbr cycles:u:\n1 work 4 9\n", "fdata-nolbr") == "no_lbr cycles:u:\n1 work 4 9\n"


@pytest.mark.parametrize("text, line", [
    (FDATA + "1 work 8 1 work\n", 7),
    (FDATA + "\n1 work zz 1 work 55 0 1\n", 8),
    ("1 work 8 1 work 55 0 -1\n", 1),
    ("1 work 8 1 work 55 0 99999999999999999999\n", 1),
    ("9 work 8 1 work 55 0 1\n", 1),
    ("1 work ffffffff 1 work 55 0 1\n", 1),
    ("no_lbr\n" + FDATA, 2),
    (YAML.replace("cnt: 500", "cnt: many"), 7),
    (YAML.replace("exec: 677, ", ""), 9),
    (YAML.replace("bid: 2,", "bid: 4,"), 8),
    (YAML.replace("fid: 2, hash", "fid: 1, hash"), 9),
    (YAML.replace("version: 1", "version: 2"), 2),
    (YAML.replace("name: work,", "name: work, ]"), 4),
])
def test_a_malformed_line_is_reported_by_number(text, line):
    Path("input").write_text(text)
    assert f"input: line {line}: " in refusal("report", "-d", "input")


def test_no_cut_of_a_yaml_profile_is_read_as_whole():
    whole = converted(YAML, "bolt-yaml")
    lines = whole.splitlines(keepends=True)
    for count in range(1, len(lines)):
        Path("input").write_text("".join(lines[:count]))
        message = refusal("report", "-d", "input")
    assert "cut short" in message
    Path("input").write_text("".join(lines[:-1]) + whole)
    assert "cut short" in refusal("report", "-d", "input")


def test_fdata_that_stops_in_a_number_is_doubted():
    Path("input").write_text(FDATA[:FDATA.index("1000") + 2])
    assert "may be cut short" in tracer("report", "-d", "input").stderr


def test_a_cut_linker_script_is_refused():
    Path("script").write_text("SECTIONS\n{\n  .text.ordered :\n  {\n    *(.text.main)\n")
    assert "cut short" in refusal("order", "--verify", "script", "--binary", build_layout())


def test_control_characters_do_not_pass():
    assert converted("1 main 4 1 a\x1b[2Jb 0 0 5\n") == "1 main 4 0 [unknown] 0 0 5\n"


def test_an_empty_file_is_refused():
    Path("input").write_text("\n")
    assert "holds no counts" in refusal("report", "-d", "input")


def test_yaml_is_repaired():
    blocks = converted(YAML, "bolt-yaml").split("- name: 'work'")[1].split("- name")[0]
    assert re.findall(r"^      - bid: (\d+)\n.*\n +hash: (\w+)", blocks, re.M) == [("0", "0x10"), ("3", "0x13")]
    assert re.findall(r"(?:exec|cnt): (\d+)", blocks) == ["1000", "1000", "600", "600", "600"]
    assert call_counts("-d", "input") == {"work": 1000, "leaf": 677}
    assert "--binary" in refusal("export", "--format", "fdata", "-d", "input")


def test_yaml_of_two_builds_is_not_mixed():
    Path("first").write_text(YAML)
    Path("second").write_text(YAML.replace("0xAB", "0xAC"))
    assert "different builds of work" in refusal("export", "--format", "bolt-yaml", "-d", "first", "-d", "second")


def test_merging_equals_merge_fdata():
    program = build_layout()
    inputs = instrumented_profile(program, output="first"), instrumented_profile(program, "rare", output="second")
    Path("reference").write_text(run(LLVM / "merge-fdata", *inputs, inputs[1]).stdout)
    tracer("merge", "first", "--weight", "2", "second", "-o", "merged")
    export("fdata", "-d", "merged")
    assert bolt_counts(program, "out") == bolt_counts(program, "reference") != bolt_counts(program, "first")
    order = tracer("order", "-d", "first", "--binary", program).stdout.split()
    assert {"work", "leaf", "util"} <= set(order) and "rare" not in order


def test_conversions_keep_what_bolt_reads():
    program = build_layout()
    expected = bolt_counts(program, instrumented_profile(program))
    Path("held.yaml").rename("reference.yaml")
    for source, format_name, arguments, flags in [
        ("reference.yaml", "bolt-yaml", [], []),
        ("reference.yaml", "fdata", ["--binary", program], []),
        ("reference.fdata", "bolt-yaml", ["--binary", program], ["-profile-ignore-hash"]),
    ]:
        export(format_name, "-d", source, *arguments)
        held = bolt_counts(program, "out", "-stale-threshold=0", *flags)
        for kind in ("exec", "edge", "call"):
            assert only(kind, held) == only(kind, expected), (source, format_name)


def test_a_file_is_checked_against_the_code():
    profile = instrumented_profile(build_layout())
    revised = build_layout("-DREVISED", output="revised")
    assert "invalid (possibly stale)" in bolt(revised, profile)
    assert "functions changed: 1" in export("fdata", "-d", profile, "--binary", revised)
    assert "invalid" not in bolt(revised, "out")
