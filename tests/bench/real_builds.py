"""SQLite, ninja and a Cargo program from Debian's sources, each with some work for it.

Each function links the program here with the given flags, from objects that stay in the cache, and
gives its command.
"""

import os
import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import archive
from harness import HERE, sh

REGISTRY = Path("/usr/share/cargo/registry")


def install(package):
    if "\nInst " in sh("apt-get", "install", "--simulate", "--no-upgrade", "--no-install-recommends", package):
        sh(*([] if os.geteuid() == 0 else ["sudo"]), "apt-get", "install", "-y", "--no-install-recommends", package)


def objects_of(package, compile_in):
    cache = archive.CACHE / f"{package}-objects"
    if not cache.exists():
        with archive.downloaded("deb-src", package) as work:
            (work / "source").mkdir()
            (work / "objects").mkdir()
            sh("tar", "xf", *work.glob("*.orig.tar.*"), "-C", work / "source", "--strip-components=1")
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                list(pool.map(lambda command: sh(*command, "-O2", "-w", "-c", cwd=work / "objects"),
                              compile_in(work / "source")))
            shutil.move(work / "objects", cache)
    return sorted(cache.glob("*.o"))


def compile_sqlite(source):
    install("tcl")
    sh("sh", "-c", "./configure && make sqlite3.c shell.c", cwd=source)
    return [["gcc", source / name] for name in ("sqlite3.c", "shell.c")]


def sqlite(*flags):
    sh("gcc", *objects_of("sqlite3", compile_sqlite), "-lm", *flags, "-o", "sqlite3")
    return ["./sqlite3", ":memory:", f".read {HERE / 'queries.sql'}"]


def compile_ninja(source):
    others = ("_test", "test.cc", "bench", "win32", "browse", ".in.")
    return [["g++", "-DNDEBUG", path] for path in sorted(source.glob("src/*.cc"))
            if not any(word in path.name for word in others)]


def ninja(*flags):
    sh("g++", *objects_of("ninja-build", compile_ninja), *flags, "-o", "ninja")
    chance = random.Random(1)
    lines = ["rule cc", "  command = cc $flags -c $in -o $out", "rule stamp", "  command = touch $out"]
    for index in range(12000):
        headers = " ".join(f"gen/h{chance.randrange(12000)}.h" for _ in range(8))
        lines += [f"build gen/h{index}.h gen/s{index}.c: stamp",
                  f"build obj/d{index % 50}/../o{index}.o: cc gen/s{index}.c | {headers}",
                  f"  flags = -DUNIT={index} -O2"]
    Path("build.ninja").write_text("\n".join(lines) + "\n")
    return ["./ninja", "-n"]


def cargo(*flags):
    install("librust-regex+default-dev")
    project = archive.CACHE / "matcher"
    (project / "src").mkdir(parents=True, exist_ok=True)
    shutil.copy2(HERE / "matcher.rs", project / "src/main.rs")
    (project / "Cargo.toml").write_text('[package]\nname = "matcher"\nversion = "0.1.0"\n[dependencies]\nregex = "1"\n')
    sh("cargo", "rustc", "--offline", "--release", "--config", 'source.crates-io.replace-with="debian"',
       "--config", f'source.debian.directory="{REGISTRY}"', "--", *(f"-Clink-arg={flag}" for flag in flags), cwd=project)
    shutil.copy(project / "target/release/matcher", "matcher")
    return ["./matcher", *sorted(HERE.parents[1].glob("utils/trace/**/*.c"))]
