"""What the tests of `tracer order` share."""

import random
import re
from pathlib import Path

from support import PROGRAMS, run, tracer

LLVM = Path("/usr/lib/llvm-19/bin")
LLD = [f"-B{LLVM}", "-fuse-ld=lld"]
SOURCES = [PROGRAMS / "order" / name for name in ("main.cc", "right.c", "left.c")]
# Under gcc -O2, in the order of their first calls.
FIRST_CALLS = ["main", "omega", "marked_cold", "right_entry", "scaled.constprop.0", "_ZN6WidgetC1Ev",
               "marked_hot", "left_entry", "util", "alpha"]


def compile_objects(directory, *flags, sources=SOURCES, cc="gcc"):
    Path(directory).mkdir()
    run(cc, "-O2", "-ffunction-sections", *flags, "-c", *sources, cwd=directory)
    return [Path(directory, Path(source).stem + ".o").resolve() for source in sources]


def link(objects, output, *flags, cc="gcc"):
    run(cc, *objects, *flags, "-o", output)
    return Path(output).resolve()


def record(program, *arguments, data="tracer.data", mode="trace"):
    tracer("record", "-d", data, f"--mode={mode}", "--", program, *arguments)
    return Path(data).resolve()


def layout(binary, without=("_ZN6WidgetC2Ev",)):
    """The names of the functions by address, with namesakes side by side counted once."""
    names = re.findall(r"^\S+ [tTW] (\S+)$", run("nm", "-n", binary).stdout, re.M)
    names = [name for name in names if name not in without]
    return [name for name, previous in zip(names, [None, *names]) if name != previous]


def obeys(binary, order):
    """Whether exactly these functions lie side by side, in this order."""
    names = layout(binary)
    return any(names[start:start + len(order)] == order for start in range(len(names)))


def evidence(text):
    """{row: [pages and windows of the mean process, then of all]}"""
    rows = re.findall(r"^  (today|with this order|packed minimum)((?: +\d+){4})$", text, re.M)
    return {name: [int(word) for word in figures.split()] for name, figures in rows}


def layered_program(seed, count=480, features=12):
    """C source with a random call graph. Its argument is a mask of the features to run."""
    chance = random.Random(seed)
    bodies = []
    for index in range(count):
        size = int(chance.lognormvariate(5, 0.9))
        layer = index * 4 // count
        body = f'__asm__ volatile(".fill {size // 2}, 1, 0x90");'
        for _ in range(chance.randint(1, 3) if layer < 3 else 0):
            callee = chance.randrange((layer + 1) * count // 4, count)
            body += f" for (volatile int i = 0; i < {chance.choice([1, 1, 2, 3, 12])}; i++) f{callee}();"
        bodies.append(f'void f{index}(void) {{ {body} __asm__ volatile(".fill {size // 2}, 1, 0x90"); }}')
    chance.shuffle(bodies)
    roots = "".join(f"if (mask >> {chance.randrange(features)} & 1) f{index}();\n"
                    for index in range(count // 4))
    return "\n".join(["#include <stdlib.h>", *(f"void f{index}(void);" for index in range(count)), *bodies,
                      f"int main(int argc, char **argv) {{ int mask = atoi(argv[1]);\n{roots}}}\n"])
