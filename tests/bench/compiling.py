"""Links clang anew, and times it on sources that it was trained on and on others."""

import itertools
import math
import os
import random
import re
import statistics
from pathlib import Path

from harness import CLANG_DIR, HERE, WORDS, clang_make, run_once

TOP = HERE.parents[1]
LLVM = Path("/usr/lib/llvm-19")
INCLUDES = ["-w", "-D_GNU_SOURCE", f"-I{TOP}", f"-I{LLVM}/include"]
OPTION_PARSER = CLANG_DIR / "src/llvm/lib/Option"
HELLO = ["-O2", HERE / "hello.c"]
SMALL_UNSEEN = ["-O2", HERE / "calls.c"]
FLAGS = itertools.cycle([["-O2"], ["-O2", "-g"], ["-O0", "-g"], ["-O2"], ["-O3"], ["-O2"], ["-Os"]])
TRAINING = [HELLO, ["-O2", WORDS], ["-O0", "-g", WORDS],
            ["-O2", OPTION_PARSER / "Option.cpp"], ["-O2", "-g", TOP / "tests/programs/order/main.cc"],
            ["-O1", TOP / "tests/programs/order/left.c"],
            *([*next(FLAGS), TOP / f"utils/{name}.c"] for name in """
              base/bytes base/error base/file base/log base/map base/text base/units elf/file elf/symbols
              optimise/order/cdsort optimise/order/formats optimise/order/partition
              profile/match profile/merge trace/catalog
              trace/run_info""".split())]
UNSEEN = [SMALL_UNSEEN, ["-O2", HERE / "touched_pages.c"], ["-O2", TOP / "utils/profile/builder.c"],
          ["-O0", "-g", TOP / "utils/profile/store.c"], ["-O2", "-g", TOP / "utils/optimise/order/cluster.c"],
          ["-O2", OPTION_PARSER / "Arg.cpp"]]


def compilation(compiler, job):
    return [compiler, *INCLUDES, "-c", *job, "-o", "out.o"]


def relink(name, *flags):
    """clang finds its own headers from where it lies, hence bin/ and lib/."""
    Path("bin").mkdir(exist_ok=True)
    if not Path("lib").exists():
        Path("lib").symlink_to(CLANG_DIR / "lib")
    binary = Path("bin", re.sub(r"\W", "_", name)).resolve()
    clang_make("relink", f"OUT={binary}", "LDFLAGS=" + " ".join(f"-Wl,{flag}" for flag in flags))
    return binary


def evict(binary):
    """How a file entered the page cache decides how much a fault maps, so all enter by running."""
    with open(binary, "rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def compile_times(builds, rounds=9):
    """The seconds of each build in each round. Builds take turns on each source, in random order.

    Where a file's pages lie moves its time by a percent or so, so they are read anew now and then.
    """
    seconds = {name: [0.0] * rounds for name in builds}
    chance = random.Random(1)
    for turn in range(rounds):
        for binary in builds.values() if turn % 10 == 0 else ():
            evict(binary)
            for job in UNSEEN:
                run_once(compilation(binary, job))
        for job in UNSEEN:
            for name in chance.sample(list(builds), len(builds)):
                seconds[name][turn] += run_once(compilation(builds[name], job)).wall
    return seconds


def mean_ratio(ours, theirs):
    """The geometric mean of paired ratios, and the ends of its 99% interval by the bootstrap."""
    logs = [math.log(a / b) for a, b in zip(ours, theirs)]
    chance = random.Random(1)
    means = sorted(statistics.fmean(chance.choices(logs, k=len(logs))) for _ in range(2000))
    return [math.exp(value) for value in (statistics.fmean(logs), means[10], means[-11])]


def paired(ours, theirs):
    low, middle, high = statistics.quantiles([a / b for a, b in zip(ours, theirs)])
    return middle, f"quartiles {low:.3f} to {high:.3f} of {len(ours)} paired rounds"
