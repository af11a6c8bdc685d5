"""The protocols between threads, checked against the memory models of AArch64 and ARMv7.

Emulation shows no reordering. Each file of tests/litmus mirrors a few instructions of two threads, and
names an outcome that must not happen. Beside herd7's own lines it has:

    P0=FILE FUNCTION..., ...    what that thread mirrors. Those must have its barriers and exclusives.
    Twin1=P0: OLD -> NEW        a weakening of that thread, under which the outcome must be possible.
"""

import re
from collections import Counter
from functools import cache
from pathlib import Path

import herd
import pytest
from ports import AARCH64, ARM
from support import TOP, run

LITMUS = TOP / "tests/litmus"
KERNEL = "(* kernel *)"
ORDERING = re.compile(r"\b(ldar|stlr|lda?x[rp]|stl?x[rp]|ldrex|strex|dmb\s+\w+)[bhd]?(?:eq)?\b")

each_port = pytest.mark.parametrize("port", [AARCH64, ARM], ids=str)


def litmus_files(port):
    paths = sorted((LITMUS / port.arch).glob("*.litmus"))
    assert paths
    return {path.stem: path.read_text() for path in paths}


def rows(text):
    """The lines of the two threads, each as its two cells."""
    return re.finditer(r"^ (.*)\|(.*);$", text, re.M)


def twins(text):
    for thread, old, new in re.findall(r"^Twin\d=P(\d): (.*) ->(.*)$", text, re.M):
        twin = text
        for row in reversed(list(rows(text))):
            start, end = row.span(int(thread) + 1)
            if (KERNEL in old) == (KERNEL in text[start:end]):
                twin = twin[:start] + text[start:end].replace(old, new) + twin[end:]
        yield f"P{thread}: {old}", twin


def can_fail(text):
    """Whether the model allows the outcome, or finds that a rule is broken."""
    Path("test.litmus").write_text(text)
    # That option skips the executions with other outcomes, and so the rules that those break.
    report = run(*herd.command(), *["-speedcheck", "true"] * ("=ifetch" not in text), "test.litmus")
    observation = re.search(r"^Observation \S+ (\w+)", report.stdout, re.M)
    assert observation, report.stderr
    return observation[1] != "Never" or "\nFlag violates" in report.stdout


@pytest.mark.stress  # herd7 comes from Debian unstable, which may change any day
@each_port
def test_each_holds_and_its_twins_fail(port):
    for name, text in litmus_files(port).items():
        assert not can_fail(text), name
        weakened = {change: can_fail(twin) for change, twin in twins(text)}
        assert weakened and all(weakened.values()), (name, weakened)


@cache
def disassembly(cc, source):
    run(cc, "-O2", "-fno-inline", "-D_GNU_SOURCE", "-mno-outline-atomics" if "aarch64" in cc else "-marm",
        f"-I{TOP}", f"-I{TOP}/arch/{cc.split('-')[0]}/guest", "-idirafter", "/usr/include", "-c", TOP / source,
        "-o", "source.o")
    return run(cc.replace("gcc", "objdump"), "-d", "--no-show-raw-insn", "source.o").stdout


def mirrored_code(port, sources):
    for source, *functions in map(str.split, sources.split(",")):
        for function in functions:
            # A global label inside a function starts a paragraph of its own.
            code = re.search(rf"<{function}(?:\.[\w.]+)?>:\n.*?(?=\n\n(?!\w+ <record_)|\Z)",
                             disassembly(port.cc, source), re.S)
            assert code, f"{source} has no {function}"
            yield code[0]


def orderings(code):
    return Counter(" ".join(word.split()) for word in ORDERING.findall(code.lower().replace("dmb st", "dmb ishst")))


@each_port
def test_each_mirrors_the_compiled_code(port):
    for name, text in litmus_files(port).items():
        for thread, sources in re.findall(r"^P(\d)=(.*)$", text, re.M):
            cells = [row[int(thread) + 1] for row in rows(text)]
            modelled = orderings("\n".join(cell for cell in cells if KERNEL not in cell))
            assert not modelled - orderings("\n".join(mirrored_code(port, sources))), f"{name}, P{thread}"
