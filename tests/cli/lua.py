"""Lua from Debian's source package: a mid-sized real program for the optimisers."""

import os
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import archive
from optimisers import CLANG

CACHE = Path(os.environ.get("LUA_DIR", archive.CACHE / "lua"))
SCRIPTS = Path(__file__).resolve().parents[1] / "programs" / "export"
# BOLT cannot rewrite a computed goto in a PIE. A fixed seed makes two runs take the same branches.
FLAGS = ["-O2", "-w", "-DLUA_USE_POSIX", "-DLUA_USE_JUMPTABLE=0", "-Dluai_makeseed(L)=1"]


def download():
    with archive.downloaded("deb-src", "lua5.4") as work:
        (work / "lua").mkdir()
        subprocess.run(["tar", "xf", *work.glob("*.orig.tar.gz"), "-C", work / "lua", "--strip-components=1"], check=True)
        if not CACHE.exists():
            shutil.move(work / "lua", CACHE)


def build_lua(output, *flags, cc=CLANG):
    if not CACHE.exists():
        download()
    sources = sorted(path for path in (CACHE / "src").glob("*.c") if path.name != "luac.c")
    with tempfile.TemporaryDirectory(dir=".") as work, ThreadPoolExecutor(os.cpu_count()) as pool:
        objects = [f"{work}/{source.stem}.o" for source in sources]
        commands = [[cc, *FLAGS, *flags, "-c", source, "-o", name] for source, name in zip(sources, objects)]
        list(pool.map(lambda command: subprocess.run(command, check=True), commands))
        subprocess.run([cc, "-w", *flags, *objects, "-lm", "-o", output], check=True)
    return Path(output).resolve()
