"""record --mode=blocks on AArch64: against qemu's log of each instruction, and with each consumer."""

import re
from collections import Counter
from pathlib import Path

import pytest
from block_counts import RACE, assert_instructions_are_those_stepped, exported_counts, functions_of
from lua import SCRIPTS, build_lua
from optimisers import (ADDRESS_MAP, CLANG, LAYOUT_FLAGS, LINES, PROBES, STRICT, Annotated, advised_command,
                        block_ranges, bolt, bolt_counts, build_layout, clusters, export, only, stale_functions)
from ports import AARCH64, SIGNED
from support import PROGRAMS, call_counts, run, tracer, unpatched

TARGET = f"--target={AARCH64.triplet}"
SHAPES = PROGRAMS / "blocks" / "shapes_aarch64.s"


def record(*command: object) -> str:
    return AARCH64.record("--mode=blocks", *command).stdout


def executed(program: object) -> list[int]:
    """The address of each instruction that a program with a fixed place runs, or 0 for a library's."""
    run(*AARCH64.stepping_emulator.split(), "-d", "exec,nochain", "-D", "log", program)
    addresses = re.findall(r"^Trace .*?\[\w+/(\w+)/", Path("log").read_text(), re.M)
    return [address if address < 2**24 else 0 for address in (int(word, 16) for word in addresses)]


@pytest.mark.parametrize("compiler, flags", [("gcc", "-O2"), (CLANG, f"-Os {SIGNED}")])
def test_counts_equal_those_of_qemus_log(compiler: str, flags: str) -> None:
    program = AARCH64.build("blocks/shapes.c", SHAPES, "-no-pie", "-fno-pie", *flags.split(), compiler=compiler)
    assert record(program) == AARCH64.run(program).stdout
    assert unpatched() == {"holds_data": "an instruction of it cannot run elsewhere"}
    steps = executed(program)
    assert_instructions_are_those_stepped(program, Counter(steps), except_for=["holds_data"])

    listing = run(f"{AARCH64.triplet}-objdump", "-d", "--no-show-raw-insn", program).stdout
    branches = {int(at, 16) for at in re.findall(r"^ +(\w+):\t(?:b|bl|blr|br|b\.\w+|[ct]bn?z)\t", listing, re.M)}
    # The last calls __gmon_start__, which only libmcount defines.
    inexpressible = "holds_data", "computed_jump", "reads_own_address", "call_weak_fn"
    spans = [range(start, end) for start, end, name in functions_of(program) if name not in inexpressible]
    jumps = {pair: count for pair, count in Counter(zip(steps, steps[1:])).items()
             if pair[0] in branches and all(any(address in span for span in spans) for address in pair)}
    exported = exported_counts(program, "fdata")
    assert len(jumps) > 40 and jumps == {pair: exported[pair] for pair in jumps}


@pytest.mark.parametrize("flags", ["", "-pg", "-s"])
def test_threads_and_processes_lose_no_count(flags: str) -> None:
    record(AARCH64.build("blocks/threads.c", "-O2", *flags.split()))
    calls = call_counts()
    assert sorted(calls.values())[-3:] == [600_000, 900_000, 900_000] and "_mcount" not in calls
    assert flags == "-s" or calls >= Counter(RACE)


@pytest.mark.parametrize("unwinder", ["libgcc", pytest.param("llvm", marks=pytest.mark.stress)])
def test_unwinding_works_from_every_instruction(unwinder: str) -> None:
    flags = AARCH64.llvms_unwinder() if unwinder == "llvm" else [SIGNED]
    program = AARCH64.build("ports/interrupted.c", "-O2", "-fno-plt", "-fno-builtin", *flags)
    result = tracer("record", "--mode=blocks", "--emulator", AARCH64.stepping_emulator, program, 2000)
    cut, rounds = map(int, result.stdout.split())
    # LLVM's takes the rules of the instruction before, and so cuts some walks short untraced too.
    assert cut <= (1000 if unwinder == "llvm" else 0), result.stderr
    assert call_counts() >= Counter(count_signal=2000) and call_counts()["leaf"] == rounds


def test_exceptions_and_cancellation() -> None:
    AARCH64.check_hazards("O2", SIGNED, "--record=--mode=blocks", "async_cancel", "exc_cleanup", "fault_at_entry")


@pytest.mark.stress
@pytest.mark.parametrize("opt", ["O0", "O2"])
def test_hazards(opt: str) -> None:
    AARCH64.check_hazards(opt, "", "--record=--mode=blocks")


@pytest.mark.parametrize("cc, flags", [(AARCH64.cc, []), (CLANG, [TARGET, "-fuse-ld=lld"])])
def test_bolt_uses_the_counts(cc: str, flags: list[str]) -> None:
    program = build_layout(*flags, cc=cc)
    record(program)
    export("fdata")
    held = bolt_counts(program, "out", "-stale-threshold=0")
    assert held["work", "exec"] == 100 and held["leaf", "exec"] == 200 and ("rare", "exec") not in held
    assert {count for key, count in only("edge", held).items() if key[0] == "work"} >= {100}
    assert stale_functions(bolt(program, "out", *LAYOUT_FLAGS, output="bolted")) == 0
    AARCH64.run("./bolted")
    assert "work.cold" in run("nm", "bolted").stdout


def test_clang_and_lld_apply_propellers_clusters() -> None:
    record(build_layout(TARGET, "-g", *ADDRESS_MAP))
    messages = export("propeller", "--symorder", "order")
    command = advised_command(messages)
    optimised = build_layout(TARGET, *command[1:], "-fbasic-block-address-map", output="optimised")
    AARCH64.run(optimised)
    # The hot part ends in new blocks, for the branches that may not reach the cold one.
    (wanted,), ((hot, _),) = clusters("out")["work"], block_ranges(optimised)["work"]
    assert len(wanted) > 1 and hot[:len(wanted)] == wanted
    assert "util" not in clusters("out") and "-funique-internal-linkage-names" in messages
    cold_part = run(f"{AARCH64.triplet}-objdump", "-d", "--disassemble=work.cold", optimised).stdout
    assert "<rare>" in cold_part and "<leaf>" not in cold_part


@pytest.mark.parametrize("format_name, flags", [("sample", LINES), ("probe", PROBES)])
def test_clang_uses_the_sample_profile(format_name: str, flags: tuple[str, ...]) -> None:
    program = build_layout(TARGET, *flags)
    for arguments, least, most in ([], 0, 0.02), (["rare"], 0.98, 1):
        record(program, *arguments)
        consuming = [word for word in advised_command(export(format_name))[2:] if "sample-use" not in word]
        used = Annotated("out", TARGET, *consuming, *STRICT)
        assert used.entries("work") in (100, 101) and least <= used.share_that_calls_rare() <= most


@pytest.mark.stress
def test_lua_through_bolt() -> None:
    command = [build_lua("lua", TARGET, "-fuse-ld=lld", "-Wl,-q"), SCRIPTS / "training.lua", 20]
    expected = AARCH64.run(*command).stdout
    assert record(*command) == expected and not unpatched()
    export("fdata")
    log = bolt("lua", "out", *LAYOUT_FLAGS, output="bolted")
    profiled = re.search(r"(\d+) out of \d+ functions in the binary", log)
    assert stale_functions(log) == 0 and profiled and int(profiled[1]) > 250
    assert AARCH64.run("./bolted", *command[1:]).stdout == expected
