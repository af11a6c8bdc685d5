"""Code that steps outside the ABI, or is entered where no branch shows, runs as it does untraced."""

import platform
import re
from pathlib import Path

import pytest
from support import build, build_text, call_counts, run, tracer

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="x86-64 programs")

MAIN = '#include <stdio.h>\nlong f(long); int main() { for (long i = 0; i < 4; i++) printf("%ld ", f(i)); }'
# The functions of each case, and what f(0) to f(3) give.
CASES = {
    "result in the flags": (
        {"g": "mov %rdi,%rax; cmp $2,%rdi; ret",
         "f": "push %rbx; call g; pop %rbx; setc %al; movzbl %al,%eax; ret"}, "1 1 0 0 "),
    "argument in the flags": (
        {"g": "setc %al; movzbl %al,%eax; ret", "f": "mov %rdi,%rax; cmp $2,%rdi; jmp g"}, "1 1 0 0 "),
    "argument in the flags of a call": (
        {"g": "setz %al; movzbl %al,%eax; ret", "f": "push %rbx; cmp $2,%rdi; call g; pop %rbx; ret"}, "0 0 1 0 "),
    "argument in the flags of a call by a pointer": (
        {"g": "setz %al; movzbl %al,%eax; ret",
         "f": "push %rbx; lea g(%rip),%rbx; cmp $2,%rdi; call *%rbx; pop %rbx; ret"}, "0 0 1 0 "),
    "flags that outlast a call": (
        {"g": "mov %rdi,%rcx; mov %rdi,%rdx; ret",
         "f": "push %rbx; cmp $2,%rdi; call g; setz %al; movzbl %al,%eax; pop %rbx; ret"}, "0 0 1 0 "),
    "argument in the red zone": ({"g": "mov -8(%rsp),%rax; ret", "f": "mov %rdi,-8(%rsp); jmp g"}, "0 1 2 3 "),
    "data behind a call": (
        {"f": "mov %rdi,%rdx; call 1f; .byte 1,0xc0,1,0xc0,1,0xc0,0xc3,0x90; 1: pop %rax; movzbl 3(%rax,%rdx),%eax; ret"},
        "192 1 192 195 "),
    "constant that looks like padding": (
        {"f": "movzbl 1f(%rip),%eax; add %rdi,%rax; ret; 1: .long 0x90909090", "h": "ret"}, "144 145 146 147 "),
    "jump into unrolled code": (
        {"f": "xor %eax,%eax; test %rdi,%rdi; jz 1f; lea 2f(%rip),%rcx; lea (%rcx,%rdi,2),%rcx; jmp *%rcx;"
              "1: inc %eax; 2: inc %eax; inc %eax; inc %eax; inc %eax; ret"}, "5 3 2 1 "),
    "label just past the entry's springboard": (
        {"f": "cmp $9,%dil; jne 1f; 2: mov $7,%al; 3: movzbl %al,%eax; ret; 1: xor %eax,%eax; lea 3b(%rip),%rcx;"
              "and $1,%edi; sub %rdi,%rcx; sub %rdi,%rcx; jmp *%rcx"}, "0 7 0 7 "),
}


def write_assembly(functions):
    text = "".join(f".globl {name}; .type {name},@function; {name}: .cfi_startproc\n{code}\n"
                   f".cfi_endproc; .size {name},.-{name}\n" for name, code in functions.items())
    Path("code.s").write_text(f'.p2align 4\n{text}.p2align 4\n.section .note.GNU-stack,"",@progbits\n')
    return Path("code.s").resolve()


@pytest.mark.parametrize("mode", ["trace", "first", "blocks"])
@pytest.mark.parametrize("case", CASES)
def test_assembly_gives_its_result(case, mode):
    functions, expected = CASES[case]
    program = build_text(MAIN, write_assembly(functions))
    assert run(program).stdout == expected
    assert tracer("record", "--mode", mode, program).stdout == expected
    assert mode == "first" or call_counts()["f"] == 4


def test_another_module_enters_at_an_exported_label():
    build(write_assembly({"g": "inc %edi; .globl f; f: lea 1(%rdi),%eax; ret"}), "-shared", output="libcode.so")
    program = build_text(MAIN, "-L.", "-lcode", "-Wl,-rpath,$ORIGIN")
    assert tracer("record", "-P", ".", "-P", ".@libcode", program).stdout == "1 2 3 4 "


@pytest.mark.parametrize("compiler, level", [("gcc", "-O0"), ("gcc", "-Os"), ("gcc", "-O2"), ("clang-19", "-O0")])
def test_split_stacks(compiler, level):
    program = build_text("""
        #include <stdio.h>
        __attribute__((noinline)) void use(char *room) { __asm__ volatile("" : : "r"(room) : "memory"); }
        __attribute__((noinline)) int down(int n)
        { char room[2000]; room[0] = 1; use(room); return n ? down(n - 1) + room[0] : 0; }
        int main(void) { printf("%d", down(200)); }""", "-fsplit-stack", level, cc=compiler)
    assert tracer("record", program).stdout == "200"
    assert call_counts()["use"] == 201


def test_the_exit_by_builtin_longjmp_is_called_estimated():
    program = build_text("""
        void *place[5];
        __attribute__((noipa)) void leaf(void) {}
        __attribute__((noipa)) void thrower(void) { __builtin_longjmp(place, 1); }
        int main(void) { if (!__builtin_setjmp(place)) thrower(); leaf(); }""", "-O2")
    tracer("record", program)
    assert "suspended" not in tracer("replay").stdout
    assert re.search(r"1  thrower$", tracer("report", "-f", "estimated").stdout, re.M)
