"""What BOLT, Propeller and clang make of tracer's profiles. BOLT never instruments clang here: that
can exhaust the machine."""

import re
import statistics
from pathlib import Path

from compiling import HELLO, TRAINING, UNSEEN, compilation, compile_times, paired, relink
from harness import CLANG_DIR, TRACER, WORDS, clang, clang_make, compare, figure, sh
from lua import SCRIPTS, build_lua
from optimisers import LAYOUT_FLAGS, LLVM, block_ranges, bolt, clusters, stale_functions, symbols

WORDS_JOB = ["-O2", WORDS]


def objects_by(compiler):
    for job in UNSEEN:
        sh(*compilation(compiler, job))
        yield Path("out.o").read_bytes()


def share_of_same_objects(first, second):
    return 100 * statistics.mean(a == b for a, b in zip(list(objects_by(first)), objects_by(second)))


def speed_up(work, before, after, **goal):
    seconds = compile_times({"before": before, "after": after}, rounds=5)
    ratio, spread = paired(seconds["before"], seconds["after"])
    figure(work, ratio, detail=spread, **goal)


def bench_bolt():
    clang()
    compiler = relink("clang", "-q")
    for name, job in ("hello", HELLO), ("words", WORDS_JOB):
        sh(TRACER, "record", "--mode=blocks", "-d", name, *compilation(compiler, job))
    sh(TRACER, "export", "--format=fdata", "-d", "hello", "-d", "words", "-o", "clang.fdata")
    log = bolt(compiler, "clang.fdata", *LAYOUT_FLAGS, output="bin/bolted", timeout=None)

    profiled = int(re.search(r"(\d+) out of \d+ functions", log)[1])
    figure("clang: functions that BOLT calls stale or invalid", 100 * stale_functions(log) / profiled, "%",
           at_most=1, detail=f"{stale_functions(log)} of {profiled}")
    figure("BOLTed clang: the same objects", share_of_same_objects(compiler, "bin/bolted"), "%", at_least=100)
    speed_up("BOLTed clang: speed-up on unseen sources", compiler, "bin/bolted", at_least=1.2)


def front_end(name, codegen, *link_flags):
    """A PIE with no build id, whose lexer and parser are compiled with these flags."""
    binary = Path("bin", name).resolve()
    clang_make("bitcode")
    clang_make("front", f"OUT={binary}", f"OBJ={Path(name).resolve()}", f"CODEGEN={codegen}",
               "LDFLAGS=" + " ".join(["-Wl,--build-id=none", *link_flags]))
    return binary


def bench_propeller_clang():
    clang()
    Path("bin").mkdir()
    Path("lib").symlink_to(CLANG_DIR / "lib")
    compiler = front_end("mapped", "-fbasic-block-address-map")
    rules = [f"{index}.o:\n\t{' '.join(map(str, compilation(compiler, job)[:-1]))} $@\n" for index, job in enumerate(TRAINING)]
    Path("Makefile").write_text("all: " + " ".join(f"{index}.o" for index in range(len(rules))) + "\n" + "".join(rules))
    sh(TRACER, "record", "--mode=blocks", "--exe", compiler.name, "--", "make", "-j2")
    sh(TRACER, "export", "--format=propeller", "-o", "clusters.txt", "--symorder", "order.txt")
    optimised = front_end("propelled", f"-fbasic-block-address-map -fbasic-block-sections=list={Path.cwd()}/clusters.txt",
                          f"-Wl,--symbol-ordering-file={Path.cwd()}/order.txt")

    wanted, ranges = clusters("clusters.txt"), block_ranges(optimised)
    applied = [any(parts[0] == ids[0] for name in names.split() for parts in ranges.get(name, ()))
               for names, ids in wanted.items()]
    figure("Propeller on clang: clusters that clang applied", 100 * statistics.mean(applied), "%", at_least=99,
           detail=f"of {len(applied)}")
    places = {name: place for place, name in enumerate(symbols(optimised))}
    order = [places[name] for name in Path("order.txt").read_text().split() if name in places]
    figure("Propeller on clang: listed symbols that lld put after their forerunner",
           100 * statistics.mean(a < b for a, b in zip(order, order[1:])), "%", at_least=95, detail=f"of {len(order)}")
    figure("Propeller on clang: the same objects", share_of_same_objects(compiler, optimised), "%", at_least=100)
    speed_up("Propeller on clang: speed-up on unseen sources", compiler, optimised)


def train_lua(binary, format_name, *options):
    sh(TRACER, "record", "--mode=blocks", binary, SCRIPTS / "training.lua", 2000)
    sh(TRACER, "export", f"--format={format_name}", "-o", format_name, *options)
    return Path(format_name).resolve()


def lua_by_samples(format_name, flag):
    profile = train_lua(build_lua("traced", "-g", flag), format_name)
    return build_lua(f"lua-{format_name}", flag, f"-fprofile-sample-use={profile}")


def lua_by_propeller():
    flags = ["-g", "-ffunction-sections", "-fuse-ld=lld"]
    profile = train_lua(build_lua("traced", *flags, "-fbasic-block-address-map"), "propeller", "--symorder", "order")
    return build_lua("lua-propeller", *flags, f"-fbasic-block-sections=list={profile}", "-Wl,--symbol-ordering-file=order")


def lua_by_instrumentation():
    sh(build_lua("counting", f"-fprofile-generate={Path.cwd()}/raw"), SCRIPTS / "training.lua", 2000)
    sh(LLVM / "llvm-profdata", "merge", "raw", "-o", "lua.profdata")
    return build_lua("lua-pgo", f"-fprofile-use={Path.cwd()}/lua.profdata")


def bench_lua():
    builds = {
        "-O2": build_lua("lua"),
        "Propeller": lua_by_propeller(),
        "-fprofile-sample-use, lines": lua_by_samples("sample", "-fdebug-info-for-profiling"),
        "-fprofile-sample-use, probes": lua_by_samples("probe", "-fpseudo-probe-for-profiling"),
        "clang's instrumented PGO": lua_by_instrumentation(),
    }
    for script in ("training", "unseen"):
        commands = [[binary, SCRIPTS / f"{script}.lua", 6000] for binary in builds.values()]
        if len({sh(*command) for command in commands}) != 1:
            raise RuntimeError(f"the builds of Lua disagree on {script}.lua")
        plain, *costs = compare(*commands, runs=9)
        for name, cost in zip(list(builds)[1:], costs):
            figure(f"Lua, {script} script: speed-up by {name}", plain.cpu / cost.cpu, detail=f"spread {cost.spread:.0%}")
