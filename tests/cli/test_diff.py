"""tracer diff: causes, the limit and its noise, --flow, and the formats."""

import json
import re
import shutil
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pytest
from optimisers import CLANG
from support import PROGRAMS, build, build_text, refusal, run, tracer

SOURCE = PROGRAMS / "regressing.c"
SVG = "{http://www.w3.org/2000/svg}"


def line_of(comment: str) -> str:
    lines = SOURCE.read_text().splitlines()
    return f"regressing.c:{1 + next(i for i, line in enumerate(lines) if f'/* {comment} */' in line)}"


def record(name: str, mode: str, *arguments: object, program: str = "./prog", **options: Any) -> None:
    tracer("record", f"--mode={mode}", "-d", name, program, *arguments, **options)


def result(*arguments: object, **options: Any) -> Any:
    return json.loads(tracer("diff", "--format=json", *arguments, **options).stdout)


@pytest.mark.parametrize("mode", ["trace", "profile", "blocks"])
def test_an_extra_call_is_blamed_on_its_caller_after_a_rebuild(mode: str) -> None:
    for name, flags in ("old", []), ("new", ["-DEXTRA"]):
        # The padding before a loop runs too, and must not depend on the size of the functions before.
        build(SOURCE, "-O1", "-falign-functions=64", *flags)
        record(name, mode, 1000, 256, 0)
    found = result("old", "new", "--fail-above", "2%", status=1)
    assert found["failed"] and found["metric"] == ("instructions" if mode == "blocks" else "calls")
    assert found["functions"][0]["name"] == "leaf"
    (cause,) = found["causes"]
    assert cause["name"] == "compare" and cause["code_changed"] and cause["callers"][0] == "main"
    assert cause["blame"] == found["total"]["new"] - found["total"]["old"] and cause["leads_to"] == ["weigh", "leaf"]
    (callee,) = cause["callees"]
    assert callee["calls"] == {"old": 1000, "new": 2000, "noise": 0}
    assert [Path(site["place"]["source"]).name for site in callee["sites"]] == [line_of("usual"), line_of("extra")]
    assert "the main cause is compare" in tracer("diff", "old", "new", "--fail-above=2%", status=1).stderr
    assert not result("new", "old", "--fail-above=0")["failed"]
    assert not result("old", "new", "--fail-above=90%")["failed"]


def test_one_build_parts_at_a_branch_or_a_loop() -> None:
    build(SOURCE, "-O1")
    for name, arguments in dict(old=(256, 0), twice=(256, 1), crowded=(2, 0)).items():
        record(name, "blocks", 1000, *arguments)
    text = tracer("diff", "old", "twice").stdout
    assert re.search(rf"1\. check: .*\n   the branch at {line_of('parting')} goes to {line_of('second check')}: "
                     rf"0 of 1,000 -> 1,000 of 1,000 times\n   calls of weigh: 1,000 -> 2,000 .*, "
                     rf"now 1,000 at {line_of('second check')}\n", text), text
    (cause,) = result("old", "crowded")["causes"]
    assert cause["name"] == "insert" and cause["branch"]["from"]["source"].endswith(line_of("chain"))
    Path("prog").unlink()
    assert re.search(r"the branch at check\+0x\w+ goes", tracer("diff", "old", "twice").stdout)


def test_baselines_give_the_noise() -> None:
    build(SOURCE, "-O1")
    for keys in 980, 1000, 1020, 990, 1010, 1040, 1200:
        record(str(keys), "profile", keys, 256, 0)
    bases = [f"--base={keys}" for keys in (980, 1000, 1020, 990, 1010)]
    assert result("1000", "1040", "--fail-above=2%", status=1)["failed"]
    quiet = result(*bases, "1040", "--fail-above=2%")
    # Seven calls a key; t is 4.604 for four degrees of freedom.
    assert quiet["total"]["noise"] == pytest.approx(7 * 4.604 * 250**0.5 * 1.2**0.5, rel=1e-3)
    assert quiet["baselines"] == 5 and quiet["causes"] == quiet["functions"] == []
    assert "noise is wider than the limit" in tracer("diff", *bases, "1040", "--fail-above=2%").stderr
    assert result(*bases, "1200", "--fail-above=2%", status=1)["causes"][0]["name"] == "main"


def test_the_suffixes_of_thinlto_make_no_difference() -> None:
    api = "__attribute__((noinline)) static int helper(int x) { return x * x; } int api(int x) { return helper(x); }"
    Path("main.c").write_text("int api(int); int main(int c, char **v) { volatile int s; "
                              "for (int i = 0; i < 4321; i++) s = api(i + c); }")
    symbols = set()
    for name in "old", "new":
        build_text(f"{api} int unused_{name}(void) {{ return 7; }}", "main.c", "-O2", "-flto=thin", "-fuse-ld=lld",
                   cc=CLANG)
        symbols |= set(re.findall(r"helper\.llvm\.\d+", run("nm", "prog").stdout))
        record(name, "trace")
    assert len(symbols) == 2
    assert result("old", "new")["functions"] == []
    assert result("--flow", "old", "new")["divergence"] is None
    assert re.search(r"^ +\+0   helper$", tracer("report", "-d", "old", "--diff", "new", "-f", "call").stdout, re.M)


def test_clones_and_cold_parts_of_a_global_function_share_its_row() -> None:
    text = """volatile int sink;
        __attribute__((cold, noinline)) void rare(void) { sink++; }
        __attribute__((noinline)) void work(int n, int step) {
            for (int i = 0; i < n; i++) { sink += step; if (sink & 8) rare(), sink += 8; } }
        int main(int n, char **v) { for (int i = 0; i < 99; i++) work(99, 1), work(n, n); }"""
    for name, flags in ("old", ["-O1"]), ("new", ["-O3"]):
        build_text(text, *flags)
        record(name, "blocks")
    symbols = run("nm", "prog").stdout
    assert " work.constprop.0\n" in symbols and " work.cold\n" in symbols
    assert [row["name"] for row in result("old", "new")["functions"] if "work" in row["name"]] == ["work"]


def test_stripped_builds_pair_by_their_code() -> None:
    for name, flags in ("old", []), ("new", ["-DEXTRA"]):
        build(SOURCE, "-O1", "-s", *flags)
        record(name, "blocks", 1000, 256, 0)
    leaf = result("old", "new")["functions"][0]
    assert leaf["symbol"] == "" and (leaf["calls"]["old"], leaf["calls"]["new"]) == (2000, 3000)


def test_any_two_modes_compare_by_what_both_have() -> None:
    build(SOURCE, "-O1")
    for mode in "trace", "blocks", "first":
        record(mode, mode, 100, 256, 0, *([5] if mode == "first" else []))
    both = result("trace", "blocks")
    assert both["metric"] == "calls" and not {"leaf", "weigh", "insert"} & {row["name"] for row in both["functions"]}
    ran = result("trace", "first")
    assert ran["metric"] == "functions"
    assert {row["name"]: row["cost"]["new"] for row in ran["functions"]}["work"] == 1
    assert "--mode=blocks" in refusal("diff", "--metric=instructions", "trace", "blocks")
    assert "blocks has not measured time" in refusal("diff", "--metric=time", "trace", "blocks")


def test_time_is_blamed_on_who_waits() -> None:
    build_text("""#include <stdlib.h>
        #include <unistd.h>
        void nap(void) { usleep(20000); }
        void lazy(int naps) { while (naps--) nap(); }
        int main(int argc, char **argv) { nap(); lazy(atoi(argv[1])); }""")
    record("old", "trace", 1)
    record("new", "trace", 20)
    found = result("--metric=time", "--times=measured", "old", "new")
    assert found["causes"][0]["name"] == "lazy" and found["total"]["new"] > 20 * 20e6


def test_own_time_is_blamed_on_who_computes_and_not_on_who_waits() -> None:
    build_text("""#include <stdlib.h>
        #include <unistd.h>
        void spin(void) { for (volatile int i = 0; i < 2000000; i++); }
        void busy(int turns) { while (turns--) spin(); }
        void lazy(int naps) { usleep(10000 * naps); }
        int main(int argc, char **argv) { spin(); busy(atoi(argv[1])); lazy(atoi(argv[1])); }""")
    for name, amount in ("old", 1), ("new", 30):
        record(name, "trace", amount, events=True)
    causes = [cause["name"] for cause in result("--metric=time", "old", "new")["causes"]]
    assert causes[0] == "busy" and "lazy" not in causes


def test_a_run_that_did_less_work_cannot_pass() -> None:
    build(SOURCE, "-O1")
    record("old", "trace", 1000, 256, 0)
    record("failed", "trace", 10, 256, 0, env={"FAIL": "1"}, status=None)
    assert "ended differently" in tracer("diff", "--fail-above=2%", "old", "failed", status=2).stderr
    assert "ended differently" in tracer("diff", "old", "failed").stderr
    shutil.copytree("old", "cut")
    Path("cut/meta").write_bytes(Path("cut/meta").read_bytes()[:-20])
    assert "cut is incomplete" in tracer("diff", "--fail-above=2%", "old", "cut", status=2).stderr
    tracer("diff", "--fail-above=2%", "old", "missing", status=2)
    assert "as in 2%" in tracer("diff", "--fail-above=0.02", "old", "old", status=2).stderr
    assert "OLD NEW" in refusal("diff", "old")
    assert "only to --flow" in refusal("diff", "-F", "leaf", "old", "old")


@pytest.mark.parametrize("option", ["-N step", "-U step", "-D 1", "--no-libcall"])
def test_what_a_filter_left_out_is_no_saving(option: str) -> None:
    build_text("void step(void) {} int main(void) { step(); }")
    record("old", "trace")
    tracer("record", *option.split(), "-d", "new", "./prog")
    assert f"old (none) and new ({option})" in tracer("diff", "--fail-above=2%", "old", "new", status=2).stderr
    tracer("record", *option.split(), "-R", "main@retval", "-d", "old", "./prog")
    tracer("diff", "--fail-above=2%", "old", "new")


def test_recordings_that_lack_calls_are_not_compared() -> None:
    build_text("void step(void) {} int main(void) { for (int i = 0; i < 200000; i++) step(); }", "-pg")
    record("whole", "trace")
    tracer("record", "--keep=4K", "-d", "last", "./prog")
    for pair in ("last", "whole"), ("whole", "last"), ("last", "last"):
        for option in "--fail-above=2%", "--flow":
            assert "without --keep" in tracer("diff", option, *pair, status=2).stderr
    tracer("record", "--throttle", "-d", "throttled", "./prog")
    assert "without --throttle" in tracer("diff", "--flow", "whole", "throttled", status=2).stderr
    assert "No function differs" in tracer("diff", "--fail-above=0%", "whole", "throttled").stdout


def test_a_function_that_is_not_counted_is_no_saving() -> None:
    build(SOURCE, "-O1")
    build(SOURCE, "-O1", "-Wl,--build-id=md5", output="prog2")
    for directory, program in ("all", "./prog"), ("some", "./prog2"):
        tracer("record", "--mode=blocks", "-U", "leaf@prog2", "-d", directory, program, 1000, 256, 0)
    record("unfiltered", "blocks", 1000, 256, 0)
    assert "the filters differ" in tracer("diff", "--fail-above=2%", "unfiltered", "some", status=2).stderr
    for pair in ("all", "some"), ("some", "all"):
        assert "leaf ran in some, but" in tracer("diff", "--fail-above=2%", *pair, status=2).stderr


def test_flow_finds_the_first_call_that_differs() -> None:
    build(SOURCE, "-O1")
    for name, twice in ("old", 0), ("new", 1):
        record(name, "trace", 10, 256, twice)
    text = tracer("diff", "--flow", "--no-libcall", "old", "new").stdout
    assert "diverge after 8 calls, in main > check\n" in text and f"calls weigh at {line_of('second check')}\n" in text
    assert re.search(r"\n- +} /\* check \*/\n(- .*\n)+\+ +weigh\(\) {\n\+ +leaf\(\);\n", text), text
    assert "same calls" in tracer("diff", "--flow", "-N", "check", "old", "new").stdout


def test_flow_pairs_threads_by_their_calls_and_looks_far() -> None:
    build(SOURCE, "-O1")
    record("old", "trace", 1, 256, 0, 7, 40000, 9)
    record("new", "trace", 1, 256, 0, 9, 7, 40001)
    found = result("--flow", "old", "new")
    assert (found["threads"], found["differing_threads"]) == (4, 1)
    place = found["divergence"]
    assert (place["common_calls"], place["stack"]) == (1 + 3 * 40000, ["work"])
    assert place["old"]["steps"] == [{"exit": "work"}] and place["new"]["steps"][0] == {"enter": "compare"}


@pytest.mark.parametrize("mode", ["trace", "blocks"])
def test_the_flame_graph_colours_what_changed(mode: str) -> None:
    build(SOURCE, "-O1")
    record("old", mode, 1000, 256, 1)
    record("new", mode, 1000, 256, 0, 500)
    tracer("diff", "--metric=calls", "--format=svg", "-o", "diff.svg", "old", "new")
    frames = [(group.findtext(f"{SVG}title", ""), group[1].get("fill", ""))
              for group in ElementTree.parse("diff.svg").iter(f"{SVG}g")]
    leaves = {title.split("own: ")[1]: fill for title, fill in frames if title.startswith("leaf ")}
    if mode == "trace":
        assert leaves["+0)"] == "#e8e8e8" and leaves["-1,000)"] == "#5050ff" and leaves["+500)"].startswith("#ff")
    else:
        assert list(leaves) == ["-500)"]


def test_names_stay_text() -> None:
    name = "a|`b`<img src=x>"
    build_text(f"""void odd(void) __asm__("\\"{name}\\""); void odd(void) {{}}
        int main(int argc, char **argv) {{ while (argc--) odd(); }}""")
    record("old", "trace")
    record("new", "trace", "more")
    assert result("old", "new")["functions"][0]["name"] == name
    assert "| 1 | 2 | +1 | +100.00% | `` a\\|`b`<img src=x> `` |\n" in tracer(
        "diff", "--format=markdown", "old", "new").stdout
    picture = ElementTree.fromstring(tracer("diff", "--format=svg", "old", "new").stdout)
    assert any((title.text or "").startswith(name) for title in picture.iter(f"{SVG}title"))
