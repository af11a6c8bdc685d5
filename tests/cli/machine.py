"""A virtual machine with Debian's kernel, for what must not be switched on outside one."""

import os
import re
import shutil
from pathlib import Path

from support import TRACER, run

CACHE = Path.home() / ".cache/tracer/kernel"
INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc; mount -t sysfs sysfs /sys; mount -t devtmpfs dev /dev
export PATH=/bin:/tracer HOME=/tmp
cd /tmp
step() { echo "== $1"; shift; "$@" 2>&1; }
as_user() { su user -c "cd /home; PATH=$PATH; $*"; }
( %s ) | cat > /dev/ttyS1
poweroff -f
"""


def kernel() -> Path:
    """Unpacked and not installed, which would have this machine boot it."""
    if not any(CACHE.glob("boot/vmlinuz-*")):
        CACHE.mkdir(parents=True, exist_ok=True)
        package = re.findall(r"Depends: (linux-image\S+)", run("apt-cache", "depends", "linux-image-cloud-amd64").stdout)
        run("apt-get", "download", package[0])
        run("sh", "-c", 'dpkg-deb --fsys-tarfile linux-image*.deb | tar x -C "$0" ./boot', CACHE)
    return max(CACHE.glob("boot/vmlinuz-*"))


def place(file: str | Path, path: str | Path) -> None:
    target = Path(f"root/{path}")
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(file, target)


def run_in_machine(script: str, *programs: Path) -> dict[str, str]:
    """Gives the output of each `step NAME COMMAND...` of the script. The programs are in /bin."""
    for directory in ("proc", "sys", "dev", "tmp", "home", "etc"):
        Path("root", directory).mkdir(parents=True)
    os.chmod("root/home", 0o777)
    Path("root/etc/passwd").write_text("root:x:0:0::/:/bin/sh\nuser:x:1000:1000::/home:/bin/sh\n")
    Path("root/etc/group").write_text("root:x:0:\nuser:x:1000:\n")
    place(TRACER, "tracer/tracer")
    place(Path(TRACER).parent / "build/libmcount-x86_64.so", "tracer/build/libmcount-x86_64.so")
    run("strip", "--strip-debug", "root/tracer/tracer")
    for program in (Path("/bin/busybox"), *programs):
        place(program, f"bin/{program.name}")
    libraries = run("ldd", TRACER, *programs).stdout + " ".join(
        re.findall(r"\S+/lib(?:capstone|gcc_s)\.so\.\d+$", run("/sbin/ldconfig", "-p").stdout, re.M))
    for library in set(re.findall(r"(?<!\S)/\S*\.so[.\d]*", libraries)):
        place(library, library)
    Path("root/init").write_text(INIT % script)
    os.chmod("root/init", 0o755)
    run("sh", "-c", "cd root && find . | cpio -o -H newc -R 0:0 > ../initramfs")
    run("qemu-system-x86_64", "-smp", 2, "-m", 768, "-nodefaults", "-nographic", "-no-reboot", "-nic", "none",
        "-kernel", kernel(), "-initrd", "initramfs", "-append", "console=ttyS0 quiet panic=-1 mitigations=off",
        "-serial", "file:console", "-serial", "file:output", timeout=300)
    _, *parts = re.split(r"^== (.*)\n", Path("output").read_text(), flags=re.M)
    assert parts, Path("console").read_text()
    return dict(zip(parts[::2], parts[1::2], strict=True))
