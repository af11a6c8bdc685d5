"""The exports for a real program, against BOLT's instrumentation, perf2bolt and llvm-profgen."""

from collections import Counter

import pytest
from lua import SCRIPTS, build_lua
from optimisers import (CLANG, LAYOUT_FLAGS, Steps, bolt, bolt_counts, export, instrumented_profile, only, overlap,
                        sample_records, stale_functions)
from support import tracer

pytestmark = pytest.mark.stress
SCRIPT = SCRIPTS / "training.lua"


def assert_alike(held, reference, kinds=("edge", "call", "exec")):
    """Not equal: Lua hashes by address, and its start-up copies the program's name."""
    # BOLT's instrumentation passes over the functions that it cannot rewrite.
    counted = {key[0] for key in reference if key[1] == "edge"}
    held, reference = ({key: count for key, count in counts.items() if key[0] in counted} for counts in (held, reference))
    for kind in kinds:
        assert overlap(only(kind, held), only(kind, reference)) > 0.99, kind


def without_sites(counts):
    """A recording of calls cannot tell two tail calls of one function apart."""
    summed = Counter()
    for key, count in counts.items():
        summed[key[:3]] += count
    return summed


@pytest.mark.parametrize("cc", ["gcc", CLANG])
def test_bolt_holds_what_its_instrumentation_counts(cc):
    # A name as long as "./instrumented": it is on Lua's heap, whose size decides when the collector runs.
    lua = build_lua("plain_binary", "-Wl,-q", cc=cc)
    reference = bolt_counts(lua, instrumented_profile(lua, SCRIPT, 50))
    tracer("record", "--mode=blocks", "./plain_binary", SCRIPT, 50)
    for format_name, flags in ("fdata", []), ("bolt-yaml", ["-profile-ignore-hash"]):
        export(format_name)
        assert stale_functions(bolt(lua, "out", *flags)) < len(only("exec", reference)) / 100
        assert_alike(bolt_counts(lua, "out", *flags), reference)

    tracer("record", "--mode=profile", lua, SCRIPT, 50)
    export("fdata")
    held = bolt_counts(lua, "out", "-stale-threshold=0")
    assert_alike(without_sites(held), without_sites(reference), ("call", "exec"))

    tracer("record", "--mode=blocks", lua, SCRIPTS / "unseen.lua", 50)
    export("fdata")
    assert overlap(only("edge", bolt_counts(lua, "out")), only("edge", reference)) < 0.8


def test_translation_through_bat_is_as_good_as_perf2bolts():
    lua = build_lua("lua", "-Wl,-q")
    bolt(lua, instrumented_profile(lua, SCRIPTS / "unseen.lua", 5, output="training"), *LAYOUT_FLAGS,
         "-enable-bat", "-indirect-call-promotion=calls", output="bolted")
    reference = bolt_counts(lua, instrumented_profile(lua, SCRIPT, 1))
    translated = Steps("bolted", SCRIPT, 1).perf2bolt("translated")
    least = overlap(only("edge", bolt_counts(lua, translated)), only("edge", reference))

    tracer("record", "--mode=blocks", "./bolted", SCRIPT, 1)
    for format_name, original in ("fdata", []), ("fdata", ["--binary", lua]), ("bolt-yaml", []):
        export(format_name, *original)
        assert overlap(only("edge", bolt_counts(lua, "out")), only("edge", reference)) > min(least, 0.99) - 0.01


@pytest.mark.parametrize("format_name, flag", [("sample", "-fdebug-info-for-profiling"),
                                               ("probe", "-fpseudo-probe-for-profiling")])
def test_samples_agree_with_llvm_profgen(format_name, flag):
    lua = build_lua("lua", "-g", flag)
    tracer("record", "--mode=blocks", lua, SCRIPT, 1)
    export(format_name)
    records, reference = sample_records("out"), sample_records(Steps(lua, SCRIPT, 1).profgen())
    assert len(records.keys() ^ reference.keys()) < len(reference) / 100
    assert overlap(records, reference) > 0.99
