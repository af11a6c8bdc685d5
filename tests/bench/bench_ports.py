"""Guest instructions that tracing adds to a call. Times under qemu mean nothing."""

import re
import subprocess
from functools import partial
from pathlib import Path

from harness import HERE, TRACER, figure, sh

CALLS_PER_ROUND = 8
# Their difference fills one grant of the ring, so the slow path has its share.
ROUNDS = (16, 16 + 512)
# qemu and valgrind have no restartable sequences. With this the hooks take the path that they do under a kernel.
STAND_IN = [HERE.parent / "programs/ports/sequences.c", "-rdynamic", "-Wl,--wrap=sigaction"]
PORTS = [
    ("AArch64", "aarch64", "aarch64-linux-gnu", [], 80),
    ("ARM", "arm", "arm-linux-gnueabihf", ["-marm"], 100),
    ("Thumb", "arm", "arm-linux-gnueabihf", ["-mthumb"], 100),
]


def clock_address(arch, loader_log):
    """Where libmcount's clock_read() was loaded."""
    library = Path(TRACER).parent / f"build/libmcount-{arch}.so"
    offset = re.search(r"^(\w+) t clock_read$", sh("nm", library), re.M)[1]
    base = re.search(r"libmcount\S* \[0\];  generating link map\n.*base: (\w+)", loader_log)[1]
    return int(base, 16) + int(offset, 16)


def count_instructions(arch, triplet, options, rounds):
    """All that a run executes outside clock_read(), which the AArch64 fast path does not call."""
    emulator = f"qemu-{arch} -L /usr/{triplet} -singlestep -d exec,nochain -D log -E LD_DEBUG=files"
    result = subprocess.run([TRACER, "record", "--no-libcall", *options, "--emulator", emulator, "./calls",
                             str(rounds)], capture_output=True, text=True, check=True)
    clock = clock_address(arch, result.stderr)
    count, previous, clock_return = 0, 0, None
    with open("log") as log:
        for line in log:
            address = int(line.split("/")[1], 16)
            if clock_return is None and address == clock:
                clock_return = previous + 4
            elif address == clock_return:
                clock_return = None
            count += clock_return is None
            previous = address
    return count


def count_under_valgrind(options, rounds):
    result = subprocess.run([TRACER, "record", "--no-libcall", "--clock=cycles", "--exe", "calls", *options,
                             "valgrind", "--tool=lackey", "./calls", str(rounds)],
                            capture_output=True, text=True, check=True)
    return int(re.search(r"guest instrs: +([\d,]+)", result.stderr)[1].replace(",", ""))


def added_to_a_call(count, cc, *flags):
    """Against the same program with no function hooked."""
    sh(cc, "-O2", "-pthread", *flags, HERE / "calls.c", "-o", "calls")
    traced, untraced = (count(options, ROUNDS[1]) - count(options, ROUNDS[0]) for options in ([], ["-U", "."]))
    return (traced - untraced) / ((ROUNDS[1] - ROUNDS[0]) * CALLS_PER_ROUND)


def bench_instructions_per_call():
    for name, arch, triplet, flags, limit in PORTS:
        for kind, more, goal in [("-pg", ["-pg", *STAND_IN], limit), ("patched", STAND_IN, None),
                                 ("-pg with exclusive stores", ["-pg"], None)]:
            figure(f"{name}, {kind}: instructions added to a call, apart from any clock call",
                   added_to_a_call(partial(count_instructions, arch, triplet), f"{triplet}-gcc", *flags, *more),
                   unit="instr", at_most=goal)


def bench_x86_64():
    for kind, hook, goal in [("-pg", ["-pg"], 50), ("patched", [], None)]:
        figure(f"x86-64, {kind}: instructions added to a call, apart from its two rdtsc",
               added_to_a_call(count_under_valgrind, "gcc", *hook, *STAND_IN) - 2, unit="instr", at_most=goal)
