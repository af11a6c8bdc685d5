"""`tracer optimize` on real programs, each verdict against a timing that owes it nothing."""

import shlex

import real_builds
from compiling import TRAINING, UNSEEN, compilation, compile_times, evict, mean_ratio, relink
from harness import TRACER, clang, figure, run_once, sh
from optimizing import verdict


def time_both(command, rounds=40):
    seconds = {command[0]: [], "./fast": []}
    for binary in seconds:
        evict(binary)
        run_once([binary, *command[1:]])
    for turn in range(rounds):
        for binary in sorted(seconds, reverse=turn % 2):
            seconds[binary].append(run_once([binary, *command[1:]]).wall)
    return mean_ratio(*seconds.values())


def report(title, output, independent, **goal):
    print(output, end="")
    _, speed, low, high = verdict(output)
    ratio, least, most = independent
    figure(f"{title}: speed-up, by optimize", speed, detail=f"{low} to {high}")
    figure(f"{title}: timed independently", ratio, detail=f"{least:.2f} to {most:.2f}", **goal)
    # optimize rounds its ends to 0.01.
    figure(f"{title}: gap between the two intervals", max(low - most - 0.005, least - high - 0.005, 0), at_most=0)


def as_built_and_with_relocations(name, build):
    for flags in [], ["-Wl,-q"]:
        command = build(*flags)
        report(" ".join([name, *flags]), sh(TRACER, "optimize", "-o", "fast", "--", *command), time_both(command))


def bench_sqlite():
    as_built_and_with_relocations("SQLite", real_builds.sqlite)


def bench_ninja():
    as_built_and_with_relocations("ninja", real_builds.ninja)


def bench_cargo():
    as_built_and_with_relocations("a Cargo program", real_builds.cargo)


def bench_clang():
    clang()
    compiler = relink("clang", "-q")
    work = [word for option, jobs in (("--train", TRAINING), ("--check", UNSEEN)) for job in jobs
            for word in (option, shlex.join(map(str, compilation(compiler, job))))]
    output = sh(TRACER, "optimize", "-o", "bin/fast", *work)
    seconds = compile_times({"before": compiler, "after": "bin/fast"}, rounds=10)
    report("clang, on unseen sources", output, mean_ratio(*seconds.values()), at_least=1.3)
