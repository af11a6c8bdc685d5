"""The code that linkers add between a call and its target is no function of the program."""

from pathlib import Path

import pytest
from ports import PORTS
from support import build_text, call_counts, run, tracer, unpatched


def test_molds_plt_entries_are_library_calls_alone():
    program = build_text("""#include <stdio.h>
        #include <stdlib.h>
        static int one(void) { return 1; }
        static void *resolve(void) { return one; }
        int chosen(void) __attribute__((ifunc("resolve")));
        void *volatile taken;
        int main(int count, char **words) { taken = getenv; puts(*words); getenv("A"); return chosen() - 1; }""",
                         "-fuse-ld=mold")
    assert "puts$plt" in run("nm", program).stdout and "getenv$pltgot" in run("nm", program).stdout
    tracer("record", program)
    assert call_counts() == {"main": 1, "puts": 1, "getenv": 1, "one": 1}
    assert tracer("order").stdout.split() == ["main", "one"]


@pytest.mark.parametrize("linker, mark", [("bfd", "_veneer"), ("lld", "Thunk_"), ("mold", "$thunk")])
@pytest.mark.parametrize("port", PORTS, ids=str)
def test_range_thunks_are_not_traced(port, linker, mark):
    gap = 130 << 20 if port.arch == "aarch64" else 33 << 20
    source = """#include <stdio.h>
        __attribute__((noinline, section(".far"))) int far(int x) { return x + puts("x"); }
        __attribute__((section(".near"))) int main(int count, char **words) { return far(count) < 0; }"""
    port_flags = f"-fuse-ld={linker}", "-no-pie", f"-Wl,--section-start=.near=0x1000000,--section-start=.far={0x1000000 + gap:#x}"
    Path("far.c").write_text(source)
    program = port.build(Path("far.c").resolve(), "-O1", *port_flags, compiler="clang-19")
    assert mark in run("readelf", "-sW", program).stdout
    port.record(program)
    # Code that is spread so widely is not all in reach of tracer's own thunks.
    assert set(call_counts()) - {"puts"} == {"main", "far"} - set(unpatched()) != set()
    assert not [name for name in unpatched() if mark in name or name.startswith("$")]
