"""The instruction sets that the tests reach through cross compilers and qemu, unless they are this machine's."""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from archive import CACHE
from support import TOP, build, check_hazards, run, tracer

SYSROOTS = CACHE / "sysroots"
SIGNED = "-mbranch-protection=standard"


@dataclass
class Port:
    name: str
    arch: str
    triplet: str
    flags: tuple = ()

    def __str__(self):
        return self.name

    @property
    def cc(self):
        return f"{self.triplet}-gcc" if self.triplet else "gcc"

    @property
    def is_native(self):
        return os.uname().machine.startswith(self.arch)

    @property
    def emulator(self):
        if self.is_native:
            return ""
        # qemu's own algorithm for signing pointers is many times faster than the architecture's.
        cpu = " -cpu max,pauth-impdef=on" if self.arch == "aarch64" else ""
        return f"qemu-{self.arch}{cpu} -L /usr/{self.triplet}"

    @property
    def emulation(self):
        """The options that record needs for it."""
        return [] if self.is_native else ["--emulator", self.emulator]

    @property
    def stepping_emulator(self):
        """Lets a signal interrupt any instruction. qemu 8.1 renamed the option."""
        is_new = "-one-insn-per-tb" in run(f"qemu-{self.arch}", "-h").stdout
        return f"{self.emulator} {'-one-insn-per-tb' if is_new else '-singlestep'}"

    def build(self, source, *flags, compiler="gcc", **options):
        if compiler == "gcc":
            return build(source, *self.flags, *flags, cc=self.cc, **options)
        return build(source, f"--target={self.triplet}", *self.flags, *flags, cc=compiler, **options)

    def run(self, *command):
        return run(*self.emulator.split(), *command)

    def record(self, *arguments, **options):
        return tracer("record", *self.emulation, *arguments, **options)

    def check_hazards(self, opt, hook, *more):
        check_hazards("--cc", self.cc, "--emulator", self.emulator, "--opt", opt,
                      f"--hook={' '.join(self.flags)} {hook}", *more)

    def link_flags_for(self, folder, package, *names):
        """For those libraries of a Debian package, which is fetched on first use."""
        root = SYSROOTS / f"{self.triplet}-{folder}"
        if not root.exists():
            run("sh", TOP / "arch/sysroot.sh", self.triplet, root, package)
        libraries = [next(root.rglob(f"{name}.so.1.0")).resolve() for name in names]
        return ["-Wl,--no-as-needed", *map(str, libraries), f"-Wl,-rpath,{libraries[0].parent}"]

    def llvms_unwinder(self):
        """The flags that link with it. On ARM, libstdc++ works only with gcc's, so libc++abi comes too."""
        if self.arch == "arm":
            return self.link_flags_for("llvm-runtime", "libc++abi1-19", "libc++abi", "libunwind")
        return self.link_flags_for("llvm-unwinder", "libunwind-19", "libunwind")


def probe_flags():
    """The header for probes suits any architecture, but Debian installs it for one. This makes a copy to include."""
    Path("sys").mkdir(exist_ok=True)
    for header in re.findall(r"\S*/sdt\S*\.h", run("gcc", "-M", "-xc", "-", input="#include <sys/sdt.h>").stdout):
        shutil.copy(header, "sys")
    return ["-I.", "-DPROBES"]


HOST = Port("host", "", "")
AARCH64 = Port("aarch64", "aarch64", "aarch64-linux-gnu")
ARM = Port("arm", "arm", "arm-linux-gnueabihf", ("-marm",))
THUMB = Port("thumb", "arm", "arm-linux-gnueabihf", ("-mthumb",))
PORTS = [AARCH64, ARM, THUMB]
