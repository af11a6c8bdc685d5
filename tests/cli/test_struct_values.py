"""The bytes of structs that are passed or returned by value."""

import re
import struct
from pathlib import Path

import pytest
from ports import PORTS
from support import build, build_text, refusal, run, tracer

PAIR = struct.pack("<ii", 1, 2)
MIXED = struct.pack("<dq", 1.5, 7)
POINT = struct.pack("<3f", 1, 2, 3)
REALS = struct.pack("<2fd", 1, 2, 3)
REALS_FIRST = struct.pack("<2dq", 1, 2, 3)
BLOCK = struct.pack("<5q", 1, 2, 3, 4, 5)
HUGE = struct.pack("<250i", 1, 2, *[0] * 247, 3)
NESTED = [struct.pack("<250i", *[0] * 248, *last) for last in ((0, 1), (2, 1))]
CUT = b"(cut)"


def structs(text):
    """Those of the arguments and those of the results, each in order."""
    found = {"args": [], "retval": []}
    for role, rows in re.findall(r"^  (args|retval)\S* struct \w*:\n((?:\t.*\n)*)", text, re.M):
        found[role].append(bytes.fromhex(rows.replace("...", "")) + (CUT if "..." in rows else b""))
    return found["args"], found["retval"]


def check_bytes():
    arguments, results = structs(tracer("dump").stdout)
    first_kilobyte = struct.pack("<256i", 1, *[0] * 254, 2)
    assert arguments == [PAIR, MIXED, POINT, BLOCK, b"ab\0", MIXED, POINT, HUGE, first_kilobyte + CUT,
                         REALS, REALS_FIRST]
    assert results == [POINT, b"ab\0", MIXED, BLOCK, *NESTED, REALS]
    reals, shown = "reals{narrow={1.000000, 2.000000}, wide=3.000000}", tracer("replay").stdout
    assert f"unequal({reals}, reals_first{{x=1.000000, y=2.000000, count=3}}, 4.000000) = {reals};" in shown
    assert 'behind(1, 2, 3, 4, 5, 6, vast{items={1, 0, 0, 0, 0, 0, 0, 0, ...}}, 7, "text");' in shown


@pytest.mark.parametrize("cc", ["gcc", "clang-19"])
def test_bytes_come_from_registers_and_memory(cc):
    tracer("record", "--no-libcall", "-a", build("struct_values.c", "-pg", cc=cc))
    check_bytes()


@pytest.mark.parametrize("port", PORTS, ids=str)
def test_bytes_on_the_other_architectures(port):
    port.build("struct_values.c", "-pg")
    port.record("--no-libcall", "-a", "./prog")
    check_bytes()
    port.record("--no-libcall", "-R", "large@retval/t40", "./prog")
    assert structs(tracer("dump").stdout) == ([], [BLOCK])


@pytest.mark.parametrize("port", PORTS[:2], ids=str)
def test_results_in_memory_after_calls_that_never_returned(port, tmp_path):
    source = tmp_path / "jumps.c"
    source.write_text("""#include <setjmp.h>
        struct block { long long items[5]; };
        jmp_buf landing;
        struct block dive(int level, int jumps) {
            struct block block = { { level } };
            if (level) block.items[1] = dive(level - 1, jumps).items[0];
            else if (jumps) longjmp(landing, 1);
            return block;
        }
        int main(void) { if (!setjmp(landing)) dive(3000, 1); dive(2000, 0); }""")
    port.record("--no-libcall", "-R", "dive", port.build(source, "-pg"))
    assert structs(tracer("dump").stdout)[1] == [struct.pack("<5q", n, max(n - 1, 0), 0, 0, 0) for n in range(2001)]


def test_rust_passes_large_values_by_address_and_may_split_small_ones():
    Path("prog.rs").write_text("""
        #![allow(unused)]
        #[repr(C)] #[derive(Clone, Copy)] pub struct Block([i64; 5]);
        fn take_block(block: Block, after: i32) {}
        fn take_option(option: Option<i64>, after: i32) {}
        fn take_slice(text: &str, after: i32) {}
        fn take_small(before: i32, option: Option<i32>, after: i32) {}
        #[no_mangle] pub extern "C" fn take_as_in_c(block: Block, after: i32) {}
        fn main() {
            let block = Block([1, 2, 3, 4, 5]);
            take_block(block, 7); take_option(Some(2), 7); take_slice("text", 7); take_small(7, Some(2), 8);
            take_as_in_c(block, 7);
        }""")
    run("rustc", "-g", "prog.rs")
    tracer("record", "--no-libcall", "-A", "take_.*", "./prog")
    assert re.findall(r"take_\w+(.*);", tracer("replay").stdout) == [
        "(Block{{1, 2, 3, 4, 5}}, 7)", "(Option{...}, 7)", '("text", 7)', "(7, Option{...})",
        "(Block{{1, 2, 3, 4, 5}}, 7)"]
    arguments = structs(tracer("dump").stdout)[0]
    assert arguments[:2] == [BLOCK, struct.pack("<2q", 1, 2)] and arguments[-1] == BLOCK


def test_rows_are_laid_out_as_by_uftrace():
    def values(text):
        return re.findall(r"^(?:  args|\t).*", text, re.M)

    options = ["--no-libcall", "--no-event", "-A", "take@arg1/t8:pair,arg2/t40:block%stack+1", "-A", "large",
               build("struct_values.c", "-pg")]
    run("uftrace", "record", *options)
    tracer("record", *options)
    theirs = run("uftrace", "dump").stdout
    assert structs(theirs)[0] == [PAIR, BLOCK, HUGE]
    assert values(tracer("dump").stdout) == values(theirs)
    assert values(tracer("dump", "-d", "uftrace.data").stdout) == values(theirs)


def test_specs_name_registers_and_may_be_wrong():
    program = build("struct_values.c", "-pg")
    tracer("record", "-A", "take@arg2/t16:mixed%xmm0+rsi", "-R", "main@retval/t40", program)
    assert structs(tracer("dump").stdout) == ([MIXED], [CUT])
    assert "up to 4 registers" in refusal("record", "-A", "take@arg1/t40%rdi+rsi+rdx+rcx+r8", program)


def check_numbers_beside(types, prelude, *flags, cc):
    """A class that is taken to travel the wrong way moves the parameters after it."""
    functions = "".join(f"void take{i}({name}, int, double) {{}} {name} give{i}(int, double) {{ return {{}}; }}\n"
                        for i, name in enumerate(types))
    calls = "".join(f"take{i}({{}}, 7, 2.5); give{i}(7, 2.5);" for i in range(len(types)))
    build_text(f"{prelude}\n{functions} int main() {{ {calls} }}", "-std=c++17", "-pg", "-mfentry", *flags,
               name="prog.cc", cc=cc)
    tracer("record", "--no-libcall", "-A", "^take|^give", "./prog")
    lines = re.findall(r"(?:take|give)\d\(.*", tracer("replay").stdout)
    assert len(lines) == 2 * len(types) and [line for line in lines if "7, 2.500000)" not in line] == []


@pytest.mark.parametrize("cc", ["gcc", "clang-19"])
def test_constructors_decide_whether_a_class_goes_by_reference(cc):
    check_numbers_beside(["std::optional<double>", "std::atomic<long>", "Extended", "Pinned", "Assigned", "Moved"], """
        #include <atomic>
        #include <optional>
        struct Extended { long a, b; Extended() = default; Extended(const Extended &, int) {} };
        struct Pinned { long a, b; Pinned() = default; Pinned(const Pinned &) = delete; };
        struct Assigned { long a, b; Assigned &operator=(Assigned &&) { return *this; } };
        struct Moved { long a, b; Moved() = default; Moved(const Moved &) = delete; Moved(Moved &&) = default; };
        """, cc=cc)


@pytest.mark.parametrize("cc", ["gcc", "clang-19"])
@pytest.mark.parametrize("port", PORTS[:2], ids=str)
def test_empty_classes_on_the_other_architectures(port, cc):
    Path("prog.cc").write_text("""
        struct Empty {}; struct Derived : Empty {}; struct Holder { Empty field; };
        struct Pinned { Pinned() {} Pinned(const Pinned &) {} };
        template <class T> void take(int, T, int, int, int, T, int) {}
        template <class T> void pass(T value) { take(1, value, 2, 3, 4, value, 5); }
        int main() { pass(Empty()), pass(Derived()), pass(Holder()), pass(Pinned()), pass([] {}); }""")
    port.build(Path("prog.cc").resolve(), compiler=cc)
    port.record("--no-libcall", "-A", "^take", "./prog")
    calls = re.findall(r"take\((.*)\)", tracer("replay").stdout)
    assert [re.findall(r"(?:^|, )(\d+)(?=,|$)", call) for call in calls] == [list("12345")] * 5


@pytest.mark.parametrize("flag", ["-g", "-gsplit-dwarf", "-fdebug-types-section"])
@pytest.mark.parametrize("cc", ["gcc", "clang-19"])
def test_classes_that_another_unit_describes(cc, flag):
    """clang describes a class only beside its constructor."""
    classes = """
        namespace flat { struct Point { Point(); double x, y; }; }
        namespace kept { struct Point { Point(); ~Point() {} double x, y; }; }
        struct Outer { struct Inner { Inner(); long a, b; } inner; };
        """
    Path("other.cc").write_text(classes + "flat::Point::Point() {} kept::Point::Point() {} Outer::Inner::Inner() {}")
    check_numbers_beside(["flat::Point", "kept::Point", "Outer", "Outer::Inner"], classes, flag, "other.cc", cc=cc)


@pytest.mark.parametrize("cc", ["gcc", "clang-19"])
def test_an_integer_of_128_bits_keeps_its_high_half(cc):
    Path("wide.c").write_text("""struct holder { int before; __int128 wide; };
        __int128 add(int small, __int128 wide) { return wide + small; }
        void hold(struct holder *holder) {}
        int main(void) { hold(&(struct holder){ 1, add(3, (__int128)-7 << 64) }); }""")
    replay = tracer("live", "-a", build(Path("wide.c").resolve(), cc=cc)).stdout
    assert "add(3, __int128{low=0, high=-7}) = __int128{low=3, high=-7};" in replay
    assert "low=3, high=-7}})" in replay
