"""Seeded random signatures: the compiler places each value, and `-a` has to find it."""

import random
import re
from dataclasses import dataclass
from pathlib import Path

import pytest
from ports import AARCH64, ARM
from support import build, tracer

FUNCTIONS = 150
PRELUDE = r"""
#include <stdio.h>
#include <string.h>
typedef float floats2 __attribute__((vector_size(8)));
typedef int ints2 __attribute__((vector_size(8)));
typedef float floats4 __attribute__((vector_size(16)));
#ifdef __x86_64__
#define USED(x) _Generic(x, long double: 10, _Complex long double: 10, default: sizeof(x))
typedef __float128 quad;
#else
#define USED(x) sizeof(x)
typedef long double quad;
#endif
#define MARK(x) memset(&(x), 0xff, USED(x))
/* Fills a value, and prints its bytes, with dots for the padding that has no mark in the mask. */
static void fill(void *value, const void *mask, size_t size, int seed) {
    for (size_t i = 0; i < size; i++) {
        ((char *)value)[i] = 1 + (seed * 7 + i * 13) % 100;
        printf(((const unsigned char *)mask)[i] == 0xff ? "%02x" : "..", ((char *)value)[i]);
    }
    puts("");
}
"""
INTEGERS = ["signed char", "short", "int", "long", "long long"]
FLOATS = ["float", "double", "long double", "quad"]
OTHERS = ["floats2", "ints2", "floats4", "_Complex float", "_Complex double", "_Complex long double", "_Complex int"]


@dataclass
class Aggregate:
    name: str
    marks: list  # statements that set the bits of `@` that are no padding
    definition: str = ""


def random_member(rng, name, leaves, earlier):
    """Its declaration and its marks."""
    kind = rng.random()
    if kind < 0.1:
        return f"{rng.choice(['int', 'long long'])} {name} : {rng.choice([3, 8, 16, 24])};", [f"@.{name} = -1;"]
    if kind < 0.25 and earlier:
        inner = rng.choice(earlier)
        return f"{inner.name} {name};", [mark.replace("@", f"@.{name}") for mark in inner.marks]
    leaf = rng.choice(leaves)
    if kind < 0.4:
        count = rng.randint(1, 3)
        return f"{leaf} {name}[{count}];", [f"MARK(@.{name}[{i}]);" for i in range(count)]
    return f"{leaf} {name}{' __attribute__((aligned(16)))' * (kind > 0.96)};", [f"MARK(@.{name});"]


def random_aggregates(rng):
    made = [Aggregate(name, ["MARK(@);"]) for name in OTHERS]
    for number in range(120):
        leaves = rng.choice([INTEGERS + FLOATS + OTHERS, INTEGERS + FLOATS[:2], [rng.choice(FLOATS + OTHERS)]])
        members = [random_member(rng, f"m{i}", leaves, made) for i in range(rng.choice([1, 1, 2, 2, 3, 4]))]
        name = f"{rng.choice(['struct'] * 4 + ['union'])} s{number}"
        attribute = rng.choice([""] * 10 + ["aligned(16)", "aligned(32)", "packed"])
        # DWARF does not say what is packed, so only a member that is out of line shows it.
        if attribute == "packed":
            name = f"struct s{number}"
            members[:0] = [("char p0; int p1;", ["MARK(@.p0); MARK(@.p1);"])]
        definition = f"{name} {{ {' '.join(text for text, _ in members)} }} __attribute__(({attribute}));"
        made.append(Aggregate(name, [mark for _, marks in members for mark in marks], definition))
    return made


def write_program(seed):
    """Gives each function's result and parameters: a number as it is shown, or an aggregate's index."""
    rng = random.Random(seed)
    aggregates = random_aggregates(rng)
    text, main, signatures = [PRELUDE], [], []

    def random_value():
        kind, number = rng.random(), rng.randint(1, 99)
        if kind < 0.35:
            index = rng.randrange(len(aggregates))
            return aggregates[index].name, f"v{index}", index
        if kind < 0.7:
            return rng.choice(INTEGERS), str(number), str(number)
        return rng.choice(FLOATS), f"{number}.5", f"{number}.500000"

    for index, aggregate in enumerate(aggregates):
        text.append(f"{aggregate.definition} {aggregate.name} v{index}, mask{index};")
        main += [mark.replace("@", f"mask{index}") for mark in aggregate.marks]
        main.append(f"fill(&v{index}, &mask{index}, sizeof(v{index}), {index});")
    for number in range(FUNCTIONS):
        result, *values = (random_value() for _ in range(rng.choice([3, 5, 9, 18])))
        parameters = ", ".join(f"{value[0]} p{i}" for i, value in enumerate(values))
        text.append(f"{result[0]} f{number}({parameters}) {{ return {result[1]}; }}")
        main.append(f"f{number}({', '.join(value[1] for value in values)});")
        signatures.append([value[2] for value in (*values, result)])
    Path("prog.c").write_text("\n".join([*text, "int main(void) {", *main, "}"]))
    return signatures


def matches(shown, pattern):
    """Padding at the end may be in no register, and so be left out."""
    return re.match(pattern.rstrip(".").replace(".", "[0-9a-f]"), shown)


def check(signatures, patterns):
    lines = re.findall(r"^f\d+\((.*)\) = (.*);$", tracer("replay", "-f", "none").stdout, re.M)
    listed = re.findall(r"^  (?:args|retval)\S* struct .*:\n((?:\t.*\n)*)", tracer("dump").stdout, re.M)
    structs = iter(re.sub(r"\s", "", rows) for rows in listed)
    wrong = []
    for number, (expected, (arguments, result)) in enumerate(zip(signatures, lines, strict=True)):
        for place, (value, shown) in enumerate(zip(expected, [*arguments.split(", "), result], strict=True)):
            is_struct = shown.endswith("}")
            shown = next(structs) if is_struct else shown
            if isinstance(value, int) and is_struct:
                is_right = matches(shown, patterns[value])
            else:
                is_right = shown == value
            if not is_right:
                wrong.append(f"f{number}, value {place}: {shown}")
    assert len(signatures) == FUNCTIONS and not wrong


RECORD = ["--no-libcall", "-F", "^f[0-9]", "-a", "--max-fields=0", "./prog"]
FLAGS = ["-w", "-Wno-psabi", "-pg"]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("cc", ["gcc", "clang-19"])
def test_on_x86_64(cc, seed):
    signatures = write_program(seed)
    build(Path("prog.c").resolve(), *FLAGS, "-mfentry", cc=cc)
    check(signatures, tracer("record", *RECORD).stdout.splitlines())


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("port", [AARCH64, ARM], ids=str)
def test_on_the_other_architectures(port, seed):
    signatures = write_program(seed)
    port.build(Path("prog.c").resolve(), *FLAGS)
    check(signatures, port.record(*RECORD).stdout.splitlines())
