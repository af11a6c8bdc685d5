"""Tracing a clang that has no hooks: start-up, overhead, --mode=first and whole builds."""

import os
import re
import shutil
from collections import Counter
from pathlib import Path

from harness import HERE, RECORD, TRACER, UFTRACE_RECORD, clang, compare, disk_bytes, figure, sh
from support import call_counts

SOURCE_COUNT = 110


def compile_command(source, output):
    return [clang(), "-O2", "-c", HERE / source, "-o", output]


def record(command, *options):
    return [*RECORD, *options, "--", *command]


def objects_differ(*names):
    return len({Path(name).read_bytes() for name in names}) - 1


def bench_start():
    traced = record(compile_command("hello.c", "traced.o"))
    [peer] = compare([*UFTRACE_RECORD, "-P", ".", *compile_command("hello.c", "peer.o")], runs=1)
    [cold] = compare(traced, runs=3, before=lambda: shutil.rmtree(os.environ["XDG_CACHE_HOME"], ignore_errors=True))
    warm, _ = compare(traced, compile_command("hello.c", "plain.o"), runs=9)
    patched, total = re.search(r"([\d,]+) of ([\d,]+) functions", sh(TRACER, "info")).groups()
    figure("clang: functions patched", 100 * int(patched.replace(",", "")) / int(total.replace(",", "")),
           "%", at_least=99, detail=f"{patched} of {total}")
    for name, cost, goal in [("empty cache", cold, 10), ("cache warm", warm, 100)]:
        figure(f"clang hello.c, {name}: faster than uftrace -P .", peer.wall / cost.wall, at_least=goal,
               detail=f"{cost.wall:.2f} s against {peer.wall:.1f} s")
    figure("clang hello.c: object differs from the untraced one", objects_differ("plain.o", "traced.o"),
           "files", at_most=0)


def bench_overhead():
    traced = record(compile_command("words.cpp", "traced.o"), "-d", "all.data")
    first = record(compile_command("words.cpp", "first.o"), "--mode=first", "-d", "first.data")
    sh(*traced)
    sh(*first)
    plain, every_call, first_calls = compare(compile_command("words.cpp", "plain.o"), traced, first)
    for name, cost, goal in [("every call", every_call, 2.8), ("--mode=first", first_calls, 1.15)]:
        figure(f"clang words.cpp, {name}: time against untraced", cost.wall / plain.wall, at_most=goal,
               detail=f"{cost.wall:.2f} s against {plain.wall:.2f} s")
    figure("clang words.cpp: objects that differ from the untraced one",
           objects_differ("plain.o", "traced.o", "first.o"), "files", at_most=0)

    sh(*UFTRACE_RECORD, "-P", ".", *compile_command("words.cpp", "peer.o"))
    [peer] = compare(["uftrace", "report", "--no-pager"], runs=1)
    [ours] = compare([TRACER, "report", "-d", "all.data"], runs=3)
    figure("clang words.cpp: report faster than uftrace's", peer.wall / ours.wall, at_least=20,
           detail=f"{ours.wall:.2f} s against {peer.wall:.1f} s")


def write_project():
    for index in range(SOURCE_COUNT):
        functions = [f"int sum{n}(const int *v, int count) {{ int s = {index}; "
                     f"while (count--) s = s * {n + 3} + v[count]; return printf(\"%d\", s); }}"
                     for n in range(1 + index % 5)]
        Path(f"unit{index}.c").write_text("\n".join(["#include <stdio.h>", *functions, ""]))
    objects = " ".join(f"unit{index}.o" for index in range(SOURCE_COUNT))
    Path("Makefile").write_text(f"all: {objects}\n%.o: %.c\n\t'{clang()}' -O2 -fno-temp-file -c $< -o $@\n")


def bench_whole_build():
    write_project()
    make = ["make", "-s", "-B", "-j2"]
    profile = ["--mode=profile", "--exe", "clang"]
    sh(*record([*make, "unit0.o"], *profile))
    plain, traced = compare(make, record(make, *profile), runs=3)
    work = f"make -j2 of {SOURCE_COUNT} files, --mode=profile"
    figure(f"{work}: time against untraced", traced.wall / plain.wall, at_most=1.8,
           detail=f"{traced.wall:.1f} s against {plain.wall:.1f} s")
    figure(f"{work}: on disk", disk_bytes("tracer.data") / 1e6, "MB", at_most=20)

    # clang hashes addresses, so its counts repeat only without address randomisation.
    steady = ["setarch", "-R", *make]
    sh(*record(steady, *profile))
    whole = call_counts()
    singles = Counter()
    for index in range(SOURCE_COUNT):
        sh(*record([*steady, f"unit{index}.o"], *profile))
        singles += call_counts()
    unequal = [name for name in whole | singles if whole[name] != singles[name]]
    figure(f"{work}: counts unlike the single runs' sum", len(unequal), "names", at_most=0,
           detail=f"of {len(whole)} {' '.join(unequal[:3])}")
