"""herd7, which lists what a memory model allows. Only Debian unstable has it, so it comes with that one's libc."""

import subprocess

from archive import CACHE, downloaded

ROOT = CACHE / "herdtools7"


def command():
    if not ROOT.exists():
        with downloaded("deb", "herdtools7", "libc6", "libgmp10", suite="unstable") as work:
            for package in work.glob("*.deb"):
                subprocess.run(["dpkg-deb", "-x", package, work / "root"], check=True)
            for program in (work / "root/usr/bin").iterdir():
                if program.name != "herd7":
                    program.unlink()
            if not ROOT.exists():
                (work / "root").rename(ROOT)
    loader = next(ROOT.glob("usr/lib/*/ld-linux*"))
    return [loader, "--library-path", loader.parent, ROOT / "usr/bin/herd7",
            "-set-libdir", ROOT / "usr/share/herdtools7/herd"]
