"""Profiles for BOLT. It accepts a profile that matches nothing, so each test asks what it used."""

import re
import shutil
from pathlib import Path

import pytest
from optimisers import (CLANG, LAYOUT_FLAGS, LLVM, SOURCES, Steps, advised_command, bolt, bolt_arcs, bolt_counts,
                        build_layout, export, instrumented_profile, only, stale_functions, symbols)
from ports import AARCH64, PORTS
from support import refusal, run, tracer

ARCS = {("main", "work"): 100, ("main", "other"): 7, ("main", "sift"): 1, ("other", "util"): 7,
        ("work", "util"): 100, ("work", "leaf"): 100, ("work", "often"): 90, ("work", "seldom"): 10,
        ("work", "jumper"): 100, ("jumper", "leaf"): 100}


def own(counts):
    """Without the start-up code, which tracer does not hook, and the C library."""
    names = {name for arc in ARCS for name in arc} | {"catcher", "chooser"}
    return {key: count for key, count in counts.items() if re.sub("/.*", "", key[0]) in names}


def own_arcs(*arguments):
    return {arc: weight for arc, weight in own(bolt_arcs(*arguments)).items() if "mcount" not in arc[1]}


def record_blocks(program, *arguments):
    tracer("record", "--mode=blocks", program, *arguments)


@pytest.mark.parametrize("cc, hook, mode", [("gcc", ["-pg"], "trace"), (CLANG, [], "profile")])
def test_calls_are_credited_to_the_instructions_that_bolt_counts(cc, hook, mode):
    program = build_layout(*hook, cc=cc)
    tracer("record", f"--mode={mode}", program)
    messages = export("fdata")

    reference = bolt_counts(program, instrumented_profile(program))
    held = bolt_counts(program, "out", "-stale-threshold=0")
    assert own(only("call", held)) == own(only("call", reference))
    assert own(only("exec", held)) == own(only("exec", reference))
    assert own_arcs(program, "out") == ARCS
    assert "-split-functions" in messages and "not safe" in messages
    assert "-split-functions" not in advised_command(messages)

    shifted = re.sub(r"^(1 \S+ )(\w+)", lambda at: f"{at[1]}{int(at[2], 16) + 1:x}", Path("out").read_text(), flags=re.M)
    Path("wrong").write_text(shifted)
    assert own_arcs(program, "wrong") == {}


def branch_targets(port, program):
    """Where objdump says each call or jump leads, by function and offset. None if indirect."""
    targets = {}
    for line in run(f"{port.triplet}-objdump", "-d", "--no-show-raw-insn", program).stdout.splitlines():
        if label := re.match(r"(\w+) <(.*)>:", line):
            start, function = int(label[1], 16), label[2]
        elif branch := re.match(r" +(\w+):\tb(?:l[xr]?|\.[nw])?\t\w+(?: <(\w+)>)?$", line):
            targets[function, int(branch[1], 16) - start] = branch[2]
    return targets


@pytest.mark.parametrize("port", PORTS, ids=str)
def test_calls_on_other_architectures(port):
    def build_for_port(*flags, **options):
        return port.build("export/layout.c", SOURCES / "other.c", "-O2", "-Wl,-q", *flags, **options)

    program = build_for_port()
    port.record(program)
    export("fdata")
    targets, arcs = branch_targets(port, program), {}
    for caller, offset, callee, count in re.findall(r"^1 (\w+) (\w+) 1 (\w+)\S* 0 0 (\d+)", Path("out").read_text(), re.M):
        if (caller, callee) in ARCS:
            assert targets[caller, int(offset, 16)] == (None if callee in ("often", "seldom") else callee)
            arcs[caller, callee] = int(count)
    assert arcs == ARCS
    if port is AARCH64:
        assert own_arcs(program, "out", "-stale-threshold=0") == ARCS
    assert "functions changed: 1 (" in export("fdata", "--binary", build_for_port("-DREVISED", output="revised"))


def test_statics_of_one_name_keep_their_counts():
    program = build_layout("-pg", cc="gcc")
    tracer("record", program)
    export("fdata")
    assert {"util/layout.c/1", "util/other.c/1"} <= set(Path("out").read_text().split())
    held = bolt_counts(program, "out")
    assert (held["util/1", "exec"], held["util/2", "exec"]) == (100, 7)


def test_a_tail_call_from_an_untraced_function_is_its_own():
    program = build_layout()
    tracer("record", "-P", ".", "-U", "jumper", program)
    export("fdata")
    assert own_arcs(program, "out") == ARCS


@pytest.mark.parametrize("format_name", ["fdata", "bolt-yaml"])
@pytest.mark.parametrize("cc", ["gcc", CLANG])
def test_block_counts_equal_those_of_bolts_instrumentation(cc, format_name):
    program = build_layout(cc=cc)
    record_blocks(program)
    command = advised_command(export(format_name))
    flags = [word for word in command if word == "-profile-ignore-hash"]

    reference = own(bolt_counts(program, instrumented_profile(program)))
    held = own(bolt_counts(program, "out", "-stale-threshold=0", *flags))
    wrong = own(bolt_counts(program, instrumented_profile(program, "rare", output="wrong")))
    for kind in ("edge", "call", "exec"):
        assert only(kind, held) == only(kind, reference) != only(kind, wrong)

    run(LLVM / command[0], *command[1:])
    run("./prog.bolt")
    assert "work.cold.0" in symbols("prog.bolt")


def test_landing_pads_and_jump_tables_are_counted():
    run(LLVM / "clang++", "-O2", "-Wl,-q", SOURCES / "throws.cc", "-o", "prog")
    record_blocks("./prog")
    export("fdata")
    held = bolt_counts("prog", "out", "-stale-threshold=0")
    reference = bolt_counts("prog", instrumented_profile("prog"))
    assert own(only("edge", held)) == own(only("edge", reference))
    assert sorted(count for key, count in only("block", held).items() if key[0] == "catcher") == [25, 100]


def block_runs(program, profile, function):
    listing = bolt(program, profile, "-print-cfg", f"-print-only={function}")
    return [int(count) for count in re.findall(r"^  Exec Count : (\d+)", listing, re.M)]


def test_nolbr_gives_each_block_its_count():
    program = build_layout()
    record_blocks(program)
    export("fdata-nolbr")
    reference = instrumented_profile(program)
    for function in ("work", "sift"):
        expected = [count * 1000 for count in block_runs(program, reference, function)]
        assert 0 in expected and block_runs(program, "out", function) == expected
    export("fdata-nolbr", "-d", instrumented_profile(program, "rare", output="wrong"))
    assert block_runs(program, "out", "sift") != expected


def test_nolbr_from_calls_counts_the_blocks_that_call():
    program = build_layout()
    tracer("record", program)
    assert "not safe" in export("fdata-nolbr")
    assert bolt_arcs(program, "out")["main", "work"] == 100_000


def test_yaml_carries_a_pg_call_graph_to_the_release():
    tracer("record", build_layout("-pg"))
    release = build_layout(output="release")
    assert "stale" in refusal("export", "--format", "fdata", "--binary", release)
    export("bolt-yaml", "--binary", release)

    text = Path("out").read_text()
    assert set(re.findall(r"(?:hash|nblocks|off): (\w+)", text)) == {"0x0", "0"}
    assert own_arcs(release, "out") == ARCS
    bolt(release, "out", *LAYOUT_FLAGS, output="optimised")
    assert not [name for name in symbols("optimised") if ".cold" in name]

    Path("wrong").write_text(text.replace("name: '", "name: 'no_"))
    assert own_arcs(release, "wrong") == {}


def bolted_layout():
    """A binary with cold parts that then run, and a promoted indirect call."""
    program = build_layout()
    training = instrumented_profile(program, "rare", output="training")
    log = bolt(program, training, *LAYOUT_FLAGS, "-enable-bat", "-indirect-call-promotion=calls",
               output="bolted")
    assert re.search(r"ICP percentage of indirect callsites that are optimized = 100", log)
    assert "work.cold.0" in symbols("bolted")
    return program


@pytest.mark.parametrize("original", [[], ["--binary", "prog"]])
def test_a_bolted_binary_gives_a_profile_for_its_original(original):
    program = bolted_layout()
    record_blocks("./bolted")
    export("fdata", *original)
    assert Path("out").read_text().startswith("boltedcollection\n")
    held = own(bolt_counts(program, "out", "-stale-threshold=0"))
    assert held == own(bolt_counts(program, instrumented_profile(program)))
    assert held != own(bolt_counts(program, "training"))


def test_calls_in_a_bolted_binary_translate_as_perf2bolt_does():
    program = bolted_layout()
    tracer("record", "./bolted")
    export("fdata")
    reference = bolt_counts(program, Steps("bolted").perf2bolt())
    assert own(only("call", bolt_counts(program, "out"))) == own(only("call", reference))
    assert own_arcs(program, "out") == ARCS


def hashes(path):
    """The hashes of each function and its blocks."""
    bodies = Path(path).read_text().split("- name:")[1:]
    return {body.split()[0].strip("'"): {int(word, 16) for word in re.findall(r"hash: +(\w+)", body)} for body in bodies}


def hottest_edge(function, counts):
    return max((count for key, count in only("edge", counts).items() if key[0] == function), default=0)


def test_yaml_from_bat_has_real_hashes_and_survives_an_edit():
    program = bolted_layout()
    record_blocks("./bolted")
    assert "-infer-stale-profile" in advised_command(export("bolt-yaml"))
    held = own(bolt_counts(program, "out", "-stale-threshold=0"))
    assert own(only("edge", held)) == own(only("edge", bolt_counts(program, instrumented_profile(program))))
    assert hashes("out")["work"] >= hashes("held.yaml")["work"]
    for body in Path("out").read_text().split("- name:")[1:]:
        ids = re.findall(r"^      - bid: (\d+)", body, re.M)
        assert len(ids) == len(set(ids))

    revised = build_layout("-DREVISED", output="revised")
    assert stale_functions(bolt(revised, "out")) >= 1
    assert hottest_edge("sift", bolt_counts(revised, "out", "-infer-stale-profile")) >= 175
    Path("wrong").write_text(re.sub(r"hash: 0x\w+", "hash: 0x0", Path("out").read_text()))
    assert hottest_edge("sift", bolt_counts(revised, "wrong", "-infer-stale-profile")) < 10


@pytest.mark.parametrize("hook", ["-pg", "-fpatchable-function-entry=5"])
def test_a_bolted_binary_with_hooks_can_be_traced(hook):
    program = build_layout(hook)
    bolt(program, instrumented_profile(program, "rare"), *LAYOUT_FLAGS, "-enable-bat", output="bolted")
    tracer("record", "-P", ".", "./bolted")
    export("fdata")
    assert own_arcs(program, "out") == ARCS


def test_a_shared_library_is_chosen_by_module():
    run("gcc", "-O2", "-shared", "-fPIC", "-Wl,-q", SOURCES / "other.c", "-o", "libother.so")
    run("gcc", "-O2", "-Wl,-q", SOURCES / "layout.c", "./libother.so", "-o", "prog")
    for mode in ("trace", "blocks"):
        tracer("record", f"--mode={mode}", "./prog")
        export("fdata", "--module", "libother")
        assert own_arcs("libother.so", "out", "-stale-threshold=0") == {("other", "util"): 7}
        export("fdata")
        assert re.search(r"^1 main \w+ 1 other@PLT 0 0 7$", Path("out").read_text(), re.M)


def test_a_bolted_binary_without_the_note_is_refused():
    program = build_layout()
    bolt(program, instrumented_profile(program), *LAYOUT_FLAGS, output="bolted")
    tracer("record", "./bolted")
    assert "-enable-bat" in refusal("export", "--format", "fdata")
    tracer("record", program)
    assert "BOLT's output" in refusal("export", "--format", "fdata", "--binary", "bolted")


@pytest.mark.parametrize("in_place", [False, True])
def test_another_revision_keeps_only_unchanged_functions(in_place):
    program = build_layout("-Wl,--build-id=none")
    record_blocks(program)
    revised = build_layout("-Wl,--build-id=none", "-DREVISED", output="prog" if in_place else "revised")
    messages = export("fdata", "--binary", revised)
    assert "functions changed: 1 (left out)" in messages

    held = own(bolt_counts(revised, "out", "-stale-threshold=0"))
    reference = own(bolt_counts(revised, instrumented_profile(revised)))
    assert held == {key: count for key, count in reference.items() if "sift" not in key}

    export("bolt-yaml", "--binary", revised)
    assert own_arcs(revised, "out", "-profile-ignore-hash") == ARCS
    assert stale_functions(bolt(revised, "out", "-profile-ignore-hash")) == 1
    if in_place:
        assert "--binary" in refusal("export", "--format", "fdata")


def test_a_stale_profile_stops_the_export_and_spares_the_output():
    record_blocks(build_layout())
    rewritten = build_layout("-DREWRITTEN", output="rewritten")
    Path("out").write_text("earlier")
    message = refusal("export", "--format", "fdata", "--binary", rewritten, "-o", "out")
    assert "--min-match is 80%" in message and "prog" in message and "rewritten" in message
    assert Path("out").read_text() == "earlier"
    export("fdata", "--binary", rewritten, "--min-match", "40")
    assert stale_functions(bolt(rewritten, "out")) == 0


def test_after_a_rebuild_in_place_calls_go_by_name():
    tracer("record", build_layout())
    program = build_layout("-DREVISED")
    assert "bolt-yaml" in refusal("export", "--format", "fdata", "--binary", program)
    export("bolt-yaml", "--binary", program)
    assert own_arcs(program, "out") == ARCS


def test_the_traced_binary_may_move():
    program = build_layout("-pg")
    tracer("record", program)
    shutil.move(program, "a new place")
    command = advised_command(export("fdata", "--binary", "a new place", output="it's out"))
    run(LLVM / command[0], *command[1:])
    assert own_arcs("a new place", "it's out") == ARCS


def test_what_cannot_be_exported_is_explained():
    program = build_layout()
    tracer("record", "--mode=first", program)
    assert "--mode=profile" in refusal("export", "--format", "fdata")
    assert "--format" in refusal("export")
    assert "--symorder" in refusal("export", "--format", "fdata", "--symorder", "order")
