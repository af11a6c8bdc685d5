"""The virtual machines, and what each boots from: a kernel, a disk and tracer's package."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "tracer" / "vm"
DRIVERS = ["virtio_pci", "virtio_blk", "virtio_console", "9pnet_virtio", "9p", "crc32c_generic", "ext4"]
# Beside those that tracer's package depends on.
PACKAGES = """base-files base-passwd bash coreutils dash diffutils dpkg findutils gdb grep gzip libasan8 libatomic1
    libc-bin libstdc++6 mawk mount musl-dev procps python3-pytest sed strace time util-linux xz-utils""".split()
ENVIRONMENT = {**os.environ, "PATH": os.environ["PATH"] + ":/usr/sbin:/sbin"}


@dataclass(frozen=True)
class Machine:
    name: str
    triplet: str
    arch: str
    kernel: str
    qemu: str
    console: str = "ttyAMA0"
    release: str = ""  # that has the kernel and the C library, if not this system's
    processors: str = "-accel tcg,thread=multi -smp 2"


# qemu's own algorithm for signing pointers is many times faster than the architecture's.
MACHINES = {machine.name: machine for machine in [
    Machine("arm64", "aarch64-linux-gnu", "aarch64", "linux-image-arm64", "-M virt -cpu cortex-a72"),
    Machine("arm64-max", "aarch64-linux-gnu", "aarch64", "linux-image-arm64-16k",
            "-M virt,gic-version=3 -cpu max,pauth-impdef=on", release="trixie"),
    Machine("armhf", "arm-linux-gnueabihf", "arm", "linux-image-armmp", "-M virt,highmem=off -cpu cortex-a15"),
    Machine("armhf-new", "arm-linux-gnueabihf", "arm", "linux-image-armmp", "-M virt,highmem=off -cpu cortex-a15",
            release="trixie"),
    Machine("amd64", "x86_64-linux-gnu", "x86_64", "linux-image-amd64", "-cpu max", console="ttyS0"),
]}
# Elsewhere the clock also runs while qemu translates code or waits for the host. Here an instruction takes 1 ns.
MACHINES |= {f"{name}-timed": replace(MACHINES[name], name=f"{name}-timed", processors="-icount shift=0 -smp 1")
             for name in ("arm64", "armhf")}


def output_of(*command: object, **options) -> str:
    options.setdefault("env", ENVIRONMENT)
    result = subprocess.run([str(word) for word in command], stdout=subprocess.PIPE, text=True, **options)
    if result.returncode != 0:
        sys.exit(f"{result.stdout}test-vm: {command[0]} failed")
    return result.stdout


def build_package(machine: Machine) -> Path:
    directory = Path("build/vm", machine.triplet).resolve()
    directory.mkdir(parents=True, exist_ok=True)
    print(f"== {machine.name}: building the package in {directory}", flush=True)
    # The outer make's settings are for another compiler.
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "MFLAGS"))}
    config = directory / "config.mk"
    if not config.exists():
        compiler = f"{'ccache ' if shutil.which('ccache') else ''}{machine.triplet}-gcc"
        output_of(TOP / "configure", f"--host={machine.triplet}", f"CC={compiler}", "CFLAGS=-O2 -g1",
                  cwd=directory, env=environment)
    emulator = f"qemu-{machine.arch} -L sysroot" if (directory / "sysroot").exists() else ""
    output_of("make", f"-j{os.environ.get('JOBS', 1)}", "deb", f"NATIVE_TRACER={emulator} ./tracer",
              cwd=directory, env=environment)
    return max(directory.glob("build/tracer_*.deb"), key=os.path.getmtime)


def cached(name: str, make) -> Path:
    """A directory that make() fills once. Only a whole one gets its name."""
    directory = CACHE / name
    if not directory.exists():
        print(f"== fetching {directory}", flush=True)
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as work:
            (Path(work) / "made").mkdir()
            make(Path(work) / "made", Path(work))
            (Path(work) / "made").rename(directory)
    return directory


def unpack(machine: Machine, work: Path, *packages: str) -> Path:
    """From the machine's release."""
    environment = dict(ENVIRONMENT)
    if machine.release:
        (work / "sources.list").write_text("deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] "
                                           f"http://deb.debian.org/debian {machine.release} main\n")
        (work / "apt.conf").write_text(f'Dir::Etc::SourceList "{work}/sources.list"; Dir::Etc::SourceParts "-";\n')
        environment["APT_CONFIG"] = str(work / "apt.conf")
    output_of(TOP / "arch/sysroot.sh", machine.triplet, work / "root", *packages, env=environment)
    return work / "root"


def fetch_kernel(machine: Machine) -> Path:
    """Holds `vmlinuz`, and in `initramfs` busybox and the drivers, numbered in the order to load them."""
    def make(directory: Path, work: Path) -> None:
        root = unpack(machine, work, machine.kernel, "busybox-static")
        image, = root.glob("boot/vmlinuz-*")
        version = image.name.removeprefix("vmlinuz-")
        shutil.copy(image, directory / "vmlinuz")
        drivers = directory / "initramfs/drivers"
        drivers.mkdir(parents=True)
        shutil.copy(next(root.glob("**/bin/busybox")), drivers.parent)
        output_of("depmod", "-b", root, version)
        needed = output_of("modprobe", "-C", "/dev/null", "-d", root, "-S", version, "--show-depends", "-a", *DRIVERS)
        for number, path in enumerate(dict.fromkeys(re.findall(r"^insmod (\S+)", needed, re.M))):
            shutil.copy(path, drivers / f"{number:02}-{Path(path).name}")

    return cached(f"{machine.release}-{machine.kernel}".lstrip("-"), make)


def fetch_system(machine: Machine, package: Path) -> Path:
    """Holds Debian's packages unpacked in `root`, and that as `disk`. None of their scripts has run."""
    depends = re.findall(r"(?:^|, )([^ ,\n]+)", output_of("dpkg-deb", "--field", package, "Depends"))
    packages = sorted({*PACKAGES, *depends})

    def make(directory: Path, work: Path) -> None:
        root = directory / "root"
        output_of(TOP / "arch/sysroot.sh", machine.triplet, root, *packages)
        if machine.release:
            libraries = unpack(machine, work, "libc6") / "usr/lib" / machine.triplet
            for library in libraries.glob("*.so.*"):
                shutil.copy(library, root / "lib" / machine.triplet)
        for table in ("passwd", "group"):
            shutil.copy(root / f"usr/share/base-passwd/{table}.master", root / "etc" / table)
        (root / "usr/bin/awk").symlink_to("mawk")
        # The guest's Python is this one's release, and would take a minute over it.
        subprocess.run([sys.executable, "-m", "compileall", "-qq", "-s", root, "-p", "/", *root.glob("usr/lib/python3*")])
        output_of("mke2fs", "-q", "-t", "ext4", "-O", "^has_journal", "-d", root, directory / "disk", "2G")

    contents = hashlib.sha256((" ".join(packages) + machine.release).encode()).hexdigest()[:8]
    return cached(f"{machine.triplet}-{contents}", make)
