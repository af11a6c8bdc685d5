"""Compares throttled recordings with those of every call."""

import random
import re

from support import call_counts, tracer


def exported(directory):
    """The calls of every call site, and the order that they lead to."""
    return [tracer(*command, "-d", directory).stdout for command in (["export", "--format=fdata"], ["order"])]


def timed_calls(directory="tracer.data"):
    return len(re.findall(r"\(\)(?:;| \{)", tracer("replay", "-d", directory).stdout))


def check_against_every_call(*command, status=0, modes=("--throttle", "--mode=profile")):
    """Gives the share of the calls that a throttled trace has timed."""
    whole = tracer("record", "-d", "whole", "--mode=profile", "--no-throttle", *command, status=status)
    counts = call_counts("-d", "whole")
    for mode in modes:
        throttled = tracer("record", "-d", mode[2:], mode, *command, status=status)
        assert throttled.stdout == whole.stdout
        assert call_counts("-d", mode[2:]) == counts
        assert exported(mode[2:]) == exported("whole")
    return timed_calls("throttle") / counts.total()


def random_program(seed):
    """Direct, indirect and tail calls in every mixture, with recursion and calls of libc."""
    choose, count = random.Random(seed), 24
    lines = ["#include <stdlib.h>", "#include <string.h>", "static unsigned state = 1; char text[8] = \"12\";",
             "#define ROLL(n) ((state = state * 1664525 + 1013904223) >> 8) % (n)",
             *(f"__attribute__((noipa)) long f{n}(int depth);" for n in range(count)),
             f"long (*volatile table[])(int) = {{ {', '.join(f'f{n}' for n in range(count))} }};"]

    def call():
        return choose.choice([f"f{choose.randrange(count)}(depth - 1)"] * 4 +
                             [f"table[ROLL({count})](depth - 1)", "strlen(text)", "atol(text)"])

    for n in range(count):
        steps = [f"if (!(ROLL({choose.choice([1, 2, 3, 5000])}))) {choose.choice(['return', 'sum +='])} {call()};"
                 for _ in range(choose.randrange(4))]
        lines.append(f"long f{n}(int depth) {{ long sum = 0; if (depth <= 0) return 1; {' '.join(steps)} return sum; }}")
    lines.append(f"int main(void) {{ for (int i = 0; i < 400000; i++) table[i % {count}](6); }}")
    return "\n".join(lines)
