"""Puts uftrace 0.13 on the PATH, since its options and layouts are the ones that tracer follows."""

import os
import shutil
import subprocess

from archive import CACHE, downloaded

ROOT = CACHE / "uftrace-0.13"
WRAPPER = """#!/bin/bash
root=${0%/bin/uftrace}
libraries=$root/usr/lib/x86_64-linux-gnu
LD_LIBRARY_PATH=$libraries:$libraries/uftrace${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} exec -a uftrace "$root/usr/bin/uftrace" "$@"
"""


def unpack_debian_12s():
    with downloaded("deb", "uftrace", "libcapstone4", suite="bookworm") as work:
        root = work / "root"
        for package in work.glob("*.deb"):
            subprocess.run(["dpkg-deb", "-x", package, root], check=True)
        # It looks in its installed directory first, where the system has another release's libmcount.
        program = root / "usr/bin/uftrace"
        program.write_bytes(program.read_bytes().replace(b"linux-gnu/uftrace\0", b"linux-gnu/nowhere\0"))
        (root / "bin").mkdir()
        (root / "bin/uftrace").write_text(WRAPPER)
        (root / "bin/uftrace").chmod(0o755)
        if not ROOT.exists():
            root.rename(ROOT)


def replace_a_newer_uftrace():
    if not shutil.which("uftrace") or " v0.13 " in subprocess.check_output(["uftrace", "--version"], text=True):
        return
    if not ROOT.exists():
        unpack_debian_12s()
    os.environ["PATH"] = f"{ROOT}/bin:{os.environ['PATH']}"
