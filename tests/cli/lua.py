"""Lua from Debian's source package: a mid-sized real program for the optimisers."""

import os
import platform
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CACHE = Path(os.environ.get("LUA_DIR", Path.home() / ".cache/tracer/lua"))
SCRIPTS = Path(__file__).resolve().parents[1] / "programs" / "export"
# BOLT cannot rewrite a computed goto in a PIE. A fixed seed makes two runs take the same branches.
FLAGS = ["-O2", "-w", "-DLUA_USE_POSIX", "-DLUA_USE_JUMPTABLE=0", "-Dluai_makeseed(L)=1"]


def source_lines():
    """The source repositories that go with this system's Debian ones, however apt lists those."""
    line = "deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $(REPO_URI) $(RELEASE) main"
    lines = subprocess.check_output(["apt-get", "indextargets", "--no-release-info", "--format", line,
                                     "Identifier: Packages", "Component: main"], text=True)
    codename = platform.freedesktop_os_release()["VERSION_CODENAME"]
    return next(line for line in lines.splitlines() if line.endswith(f" {codename} main"))


def download():
    """With package lists of its own, so that it needs no root and leaves apt's settings alone."""
    CACHE.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE.parent) as name:
        work = Path(name)
        for folder in ("sources", "lists/partial", "lua"):
            (work / folder).mkdir(parents=True)
        (work / "sources/src.list").write_text(source_lines())
        apt = ["apt-get", "-qq", "-oDir::Etc::SourceList=/dev/null", f"-oDir::Etc::SourceParts={work}/sources",
               f"-oDir::State::Lists={work}/lists", f"-oDir::Cache={work}"]
        subprocess.run([*apt, "update"], check=True, capture_output=True)
        subprocess.run([*apt, "source", "--download-only", "lua5.4"], check=True, capture_output=True, cwd=work)
        subprocess.run(["tar", "xf", *work.glob("*.orig.tar.gz"), "-C", work / "lua", "--strip-components=1"], check=True)
        if not CACHE.exists():
            (work / "lua").rename(CACHE)


def build_lua(output, *flags, cc="clang-19"):
    if not CACHE.exists():
        download()
    sources = sorted(path for path in (CACHE / "src").glob("*.c") if path.name != "luac.c")
    with tempfile.TemporaryDirectory(dir=".") as work, ThreadPoolExecutor(os.cpu_count()) as pool:
        objects = [f"{work}/{source.stem}.o" for source in sources]
        commands = [[cc, *FLAGS, *flags, "-c", source, "-o", name] for source, name in zip(sources, objects)]
        list(pool.map(lambda command: subprocess.run(command, check=True), commands))
        subprocess.run([cc, "-w", *flags, *objects, "-lm", "-o", output], check=True)
    return Path(output).resolve()
