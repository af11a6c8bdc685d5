"""Exits are patched as entries are: which are exact, and what is said of the others."""

import platform
import random
import re
from pathlib import Path

import pytest
from support import MS, build_text, call_counts, column, run, tracer

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="x86-64 programs")

MASK = (1 << 32) - 1
# Each changes %eax as its function does, in from one to seven bytes.
STEPS = [("cdq", lambda x: x), ("inc %eax", lambda x: x + 1), ("add $3, %eax", lambda x: x + 3),
         ("imul $5, %eax, %eax", lambda x: x * 5), ("add seven(%rip), %eax", lambda x: x + 7),
         ("xor $0x12345, %eax", lambda x: x ^ 0x12345), ("ror %eax", lambda x: x >> 1 | x << 31),
         (".fill 130, 1, 0x99", lambda x: x)]
ENDINGS = ["return", "return", "return", "branch", "branch", "branch", "jump", "call", "tail", "conditional tail",
           "indirect tail", "table"]


def random_blocks(chance, index, count):
    """Each block is its steps, an ending, and what that leads to. Control only goes forward."""
    blocks = []
    size = chance.choice([1, 1, 2, 3, 5, 8])
    for number in range(size):
        ending = chance.choice(ENDINGS)
        is_last = number == size - 1
        if (is_last and ending not in ("tail", "indirect tail")) or (index == count - 1 and ending[-3:] in "allail"):
            ending = "return"
        if ending in ("branch", "jump", "table"):
            goal = [chance.randrange(number + 1, size) for _ in range(2)]
        else:
            goal = chance.randrange(min(index + 1, count - 1), min(index + 30, count))
        blocks.append((chance.choices(STEPS, weights=[9] * 7 + [1], k=chance.choice([0, 0, 1, 1, 2, 4])), ending, goal))
    return blocks


def assembly(chance, index, blocks):
    lines = [f".type f{index}, @function", f"f{index}: .cfi_startproc"] + ["endbr64"] * (chance.random() < 0.1)
    for number, (steps, ending, goal) in enumerate(blocks):
        label = f".L{index}_"
        lines += [f"{label}{number}:", *(text for text, _ in steps)]
        if ending == "table":
            lines += [f"mov %eax, %ecx; and $1, %ecx; lea {label}table{number}(%rip), %rdx",
                      "movslq (%rdx,%rcx,4), %rcx; add %rdx, %rcx; jmp *%rcx; .section .rodata; .p2align 2",
                      f"{label}table{number}:", *(f".long {label}{to} - {label}table{number}" for to in goal), ".text"]
        elif ending in ("branch", "jump"):
            lines += [f"{'test $1, %al; jnz' if ending == 'branch' else 'jmp'} {label}{goal[0]}"]
        else:
            lines += [{"return": "ret", "call": f"call f{goal}", "tail": f"jmp f{goal}",
                       "conditional tail": f"test $1, %al; jnz f{goal}",
                       "indirect tail": f"lea f{goal}(%rip), %rcx; jmp *%rcx"}[ending]]
    padding = f".fill {chance.choice([0, 0, 2, 7, 11])}, 1, {chance.choice(['0x90', '0xcc'])}"
    return [*lines, ".cfi_endproc", f".size f{index}, . - f{index}", padding]


def simulate(functions, index, value, depth, hooked, calls):
    """Gives %eax, and appends the depth and name of each hooked call."""
    if index in hooked:
        calls.append((depth, f"f{index}"))
        depth += 1
    number = 0
    while True:
        steps, ending, goal = functions[index][number]
        for _, change in steps:
            value = change(value) & MASK
        number += 1
        if ending == "return":
            return value
        if ending == "table":
            number = goal[value & 1]
        elif ending == "jump" or (ending == "branch" and value & 1):
            number = goal[0]
        elif ending != "branch" and (ending != "conditional tail" or value & 1):
            value = simulate(functions, goal, value, depth, hooked, calls)
            if ending != "call":
                return value


@pytest.mark.parametrize("seed", [*range(4), *(pytest.param(s, marks=pytest.mark.stress) for s in range(4, 60))])
def test_random_crowded_functions_run_and_nest_as_they_should(seed):
    """With odd seeds a third are not hooked, so calls also end at watched exits."""
    chance, count = random.Random(seed), 500
    functions = [random_blocks(chance, index, count) for index in range(count)]
    starts = [(chance.randrange(count), chance.getrandbits(32)) for _ in range(1500)]
    lines = [line for index, blocks in enumerate(functions) for line in assembly(chance, index, blocks)]
    lines += [".globl all", ".type all, @function", "all: xor %esi, %esi"]
    lines += [f"mov ${value}, %eax; call f{index}; add %eax, %esi" for index, value in starts]
    lines += ["mov %esi, %eax; ret", ".size all, . - all", ".data", "seven: .long 7",
              '.section .note.GNU-stack, "", @progbits', ""]
    Path("all.s").write_text("\n".join(lines))
    program = build_text('#include <stdio.h>\nint all(void); int main() { printf("%u", all()); }', "all.s")
    options = ["-P", "all", "-P", "^f[0-9]*[0-6]$"] if seed % 2 else []
    output = tracer("record", "--no-libcall", *options, program).stdout

    hooked = {int(name[1:]) for name in call_counts() if re.fullmatch(r"f\d+", name)}
    calls = []
    assert output == str(sum(simulate(functions, *start, 1, hooked, calls) for start in starts) & MASK)
    text = tracer("replay", "-v", "-f", "none", "-F", "all").stdout
    shown = [(len(indent) // 2, name) for indent, name in re.findall(r"^( *)(f\d+)\(\)", text, re.M)]
    assert [name for _, name in shown] == [name for _, name in calls]
    assert len(hooked) > count * (0.5 if seed % 2 else 0.75)
    assert all(found <= true for (found, _), (true, _) in zip(shown, calls)), "nesting was invented"
    assert text.count("estimated") < len(calls) / 5 and "suspended" not in text
    # A call is shown further out only when one of its callers has had an estimated exit.
    places = [match.start() for match in re.finditer(r"^ *f\d+\(\)", text, re.M)]
    for place, (found, _), (true, _) in zip(places, shown, calls):
        if true == 1:
            root = place
        assert found == true or "estimated" in text[root:place]


def total_ms():
    return {name: ns / MS for name, ns in column("total", "--times=measured").items()}


NAPS = """
    #include <unistd.h>
    #define KEEP __attribute__((noipa))
    KEEP void by_library(void) { usleep(30000); }
    KEEP void unhooked(void) { usleep(30000); __asm__ volatile("nop"); }
    KEEP void by_name(void) { unhooked(); }
    void (*volatile pointer)(void) = unhooked;
    KEEP void by_pointer(void) { pointer(); }
    int main(void) { by_library(); usleep(200000); by_name(); usleep(200000); by_pointer(); usleep(200000); }"""


@pytest.mark.parametrize("flags", ["", "-pg", "-fno-plt"])
@pytest.mark.parametrize("options", [[], ["--no-libcall"]], ids=["libcall", "no-libcall"])
def test_a_tail_call_into_unhooked_code_ends_when_that_returns(flags, options):
    program = build_text(NAPS, "-O2", *flags.split())
    assert len(re.findall(r"^\S+ <by_\w+>:\n(?:.+\n)*?.*\tjmp", run("objdump", "-d", program).stdout, re.M)) == 3
    tracer("record", *options, "-U", "unhooked", program)
    assert "estimated" not in tracer("replay", "-v").stdout
    assert all(total_ms()[name] >= 30 for name in ("by_library", "by_name", "by_pointer"))
    assert total_ms()["main"] - sum(total_ms()[name] for name in ("by_library", "by_name", "by_pointer")) >= 600


@pytest.mark.parametrize("mode", ["trace", "profile"])
def test_an_estimated_exit_invents_no_nesting_and_report_names_its_row(mode):
    program = build_text("""
        #include <time.h>
        #include <unistd.h>
        __attribute__((noipa)) void deeper(void) { char room[999]; read(0, room, 0); usleep(50000); }
        int main(void) { time(0); deeper(); }""")
    tracer("record", "--force", "--mode", mode, program)
    assert total_ms()["time"] < 50 <= total_ms()["usleep"]
    assert "the times of time rest on estimated exits" in tracer("report").stderr
    result = tracer("report", "-f", "call,estimated")
    assert set(re.findall(r"(\d+)  (\w+)$", result.stdout, re.M)) == {("0", "read"), ("1", "time"), ("0", "usleep")}
    assert result.stderr == ""


def test_data_that_looks_like_a_return_is_left_as_it_is():
    Path("table.s").write_text("""
        .globl sum; .type sum, @function
        sum: lea 1f(%rip), %rdx; mov (%rdx), %rax; add 8(%rdx), %rax; ret
        1: .byte 0x48, 0x89, 0xc3, 0x48, 0x89, 0xc3, 0xc3, 0x48, 0x01, 0xd0, 0x48, 0x01, 0xd0, 0xc3, 0xc3, 0xc3
        .size sum, . - sum; .section .note.GNU-stack, "", @progbits
        """)
    program = build_text('#include <stdio.h>\nlong sum(void); int main() { printf("%lx", sum()); }', "table.s")
    assert tracer("record", program).stdout == run(program).stdout
    assert call_counts()["sum"] == 1


def test_a_watched_library_keeps_its_name_among_the_mappings():
    program = build_text("""
        #include <stdio.h>
        int main(void) { FILE *maps = fopen("/proc/self/maps", "r"); for (int c; (c = getc(maps)) >= 0;) putchar(c); }""")

    def code_size(maps):
        return sum(int(end, 16) - int(start, 16) for start, end in re.findall(r"^(\w+)-(\w+) r-xp.*/libc\.", maps, re.M))

    assert code_size(tracer("record", "--nest-libcall", program).stdout) == code_size(run(program).stdout) > 0
