"""The hooks' restartable sequences hold all the code that leads to their commits."""

import re
import struct
from pathlib import Path

import pytest
from support import TOP, run

PORTS = [("x86_64", "x86_64-linux-gnu", 0x53053053), ("aarch64", "aarch64-linux-gnu", 0xd428bc00),
         ("arm", "arm-linux-gnueabihf", 0xe7f5def3)]
DESCRIPTOR = struct.Struct("<QQQQ")  # struct rseq_cs: version and flags, start, size, abort
BRANCH = re.compile(r"^ *(\w+):\t(?:j\w+|b(?:\.?\w\w)?|[ct]bn?z)\s[^<\n]*?(\w+) <(.*)>", re.M)


@pytest.mark.parametrize("arch, triplet, signature", PORTS)
def test_no_branch_leads_into_a_sequence(arch, triplet, signature):
    """A signal that comes outside one disarms it, and the handler's events would then be overwritten."""
    library = TOP / f"build/libmcount-{arch}.so"
    code = run(f"{triplet}-objdump", "-d", "--no-show-raw-insn", library).stdout
    run(f"{triplet}-objcopy", "-O", "binary", "-j", ".data.rel.ro", library, "data")
    data, image = Path("data").read_bytes(), library.read_bytes()
    sequences = [range(start, start + size) for _, start, size, abort in
                 DESCRIPTOR.iter_unpack(data[:len(data) // DESCRIPTOR.size * DESCRIPTOR.size])
                 if image[abort - 4:abort] == struct.pack("<I", signature)]
    branches = [(int(source, 16), int(target, 16), name) for source, target, name in BRANCH.findall(code)]
    assert any(name.startswith("throttled_enter") and source in each for source, _, name in branches for each in sequences)
    assert not [name for source, target, name in branches for each in sequences if target in each and source not in each]
