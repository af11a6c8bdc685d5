"""Puts uftrace 0.13 on the PATH, since its options and layouts are the ones that tracer follows."""

import os
import shutil
import subprocess

from archive import unpacked

WRAPPER = """#!/bin/bash
root=${0%/bin/uftrace}
libraries=$root/usr/lib/x86_64-linux-gnu
LD_LIBRARY_PATH=$libraries:$libraries/uftrace${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} exec -a uftrace "$root/usr/bin/uftrace" "$@"
"""


def add_wrapper(root):
    # It looks in its installed directory first, where the system has another release's libmcount.
    program = root / "usr/bin/uftrace"
    program.write_bytes(program.read_bytes().replace(b"linux-gnu/uftrace\0", b"linux-gnu/nowhere\0"))
    (root / "bin").mkdir()
    (root / "bin/uftrace").write_text(WRAPPER)
    (root / "bin/uftrace").chmod(0o755)


def replace_a_newer_uftrace():
    if not shutil.which("uftrace") or " v0.13 " in subprocess.check_output(["uftrace", "--version"], text=True):
        return
    root = unpacked("uftrace-0.13", "uftrace", "libcapstone4", suite="bookworm", finish=add_wrapper)
    os.environ["PATH"] = f"{root}/bin:{os.environ['PATH']}"
