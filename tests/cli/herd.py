"""herd7, which lists what a memory model allows. Only Debian unstable has it, so it comes with that one's libc."""

from archive import unstable


def command():
    root = unstable("herdtools7", "libc6", "libgmp10")
    loader = next(root.glob("usr/lib/*/ld-linux*"))
    return [loader, "--library-path", loader.parent, root / "usr/bin/herd7",
            "-set-libdir", root / "usr/share/herdtools7/herd"]
