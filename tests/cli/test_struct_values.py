"""The bytes of structs that are passed or returned by value."""

import re
import struct

import pytest
from ports import PORTS
from support import build, refusal, run, tracer

PAIR = struct.pack("<ii", 1, 2)
MIXED = struct.pack("<dq", 1.5, 7)
POINT = struct.pack("<3f", 1, 2, 3)
BLOCK = struct.pack("<5q", 1, 2, 3, 4, 5)
CUT = b"(cut)"


def structs(text):
    """Those of the arguments and those of the results, each in order."""
    found = {"args": [], "retval": []}
    for role, rows in re.findall(r"^  (args|retval)\S* struct \w*:\n((?:\t.*\n)*)", text, re.M):
        found[role].append(bytes.fromhex(rows.replace("...", "")) + (CUT if "..." in rows else b""))
    return found["args"], found["retval"]


def check_bytes(last_results):
    (*whole, huge), results = structs(tracer("dump").stdout)
    assert whole == [PAIR, MIXED, POINT, BLOCK, b"ab\0", MIXED, POINT]
    assert huge.endswith(CUT) and huge.startswith(struct.pack("<24i", 1, 2, *[0] * 22))
    assert results == [POINT, b"ab\0", *last_results]


@pytest.mark.parametrize("cc", ["gcc", "clang-19"])
def test_bytes_come_from_registers_and_memory(cc):
    tracer("record", "--no-libcall", "-a", build("struct_values.c", "-pg", cc=cc))
    check_bytes([MIXED, BLOCK])


@pytest.mark.parametrize("port", PORTS, ids=str)
def test_bytes_on_the_other_architectures(port):
    port.build("struct_values.c", "-pg")
    port.record("--no-libcall", "-a", "./prog")
    check_bytes([MIXED if "aarch64" in str(port) else CUT, CUT])


def test_rows_are_laid_out_as_by_uftrace():
    def values(text):
        return re.findall(r"^(?:  args|\t).*", text, re.M)

    options = ["--no-libcall", "--no-event", "-A", "take@arg1/t8:pair,arg2/t40:block%stack+1",
               build("struct_values.c", "-pg")]
    run("uftrace", "record", *options)
    tracer("record", *options)
    theirs = run("uftrace", "dump").stdout
    assert structs(theirs)[0] == [PAIR, BLOCK]
    assert values(tracer("dump").stdout) == values(theirs)
    assert values(tracer("dump", "-d", "uftrace.data").stdout) == values(theirs)


def test_specs_name_registers_and_may_be_wrong():
    program = build("struct_values.c", "-pg")
    tracer("record", "-A", "take@arg2/t16:mixed%xmm0+rsi", "-R", "main@retval/t40", program)
    assert structs(tracer("dump").stdout) == ([MIXED], [CUT])
    assert "up to 4 registers" in refusal("record", "-A", "take@arg1/t40%rdi+rsi+rdx+rcx+r8", program)
