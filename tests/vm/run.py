"""Boots Debian's kernels under qemu, installs tracer's package, and runs the end-to-end tests there."""

import argparse
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from host_tools import commands_for, serve
from machines import MACHINES, TOP, Machine, build_package, fetch_kernel, fetch_system, output_of

GRACE_SECONDS = 300
# A kernel that is stuck for two minutes ends the run, and its console has any warning that came before.
KERNEL_OPTIONS = "loglevel=5 panic=-1 watchdog_thresh=60 softlockup_panic=1 mitigations=off cryptomgr.notests"


def write_initramfs(kernel: Path, settings: dict[str, object], work: Path) -> Path:
    tree = Path(shutil.copytree(kernel / "initramfs", work / "initramfs"))
    shutil.copy(TOP / "tests/vm/init.sh", tree / "init")
    (tree / "settings").write_text("".join(f"{name}={shlex.quote(str(value))}\n" for name, value in settings.items()))
    output_of("sh", "-c", "find . | cpio --quiet -o -H newc -R 0:0 > ../initrd", cwd=tree)
    return work / "initrd"


def qemu_command(machine: Machine, kernel: Path, initrd: Path, disk: Path, work: Path, tools: int) -> list[str]:
    def quoted(path: Path) -> str:
        return str(path).replace(",", ",,")

    return [
        f"qemu-system-{machine.arch}", *machine.qemu.split(), *machine.processors.split(), "-m", "2G",
        "-pidfile", f"{work}/pid",
        "-nodefaults", "-display", "none", "-nic", "none", "-no-reboot", "-serial", f"file:{work}/console",
        "-kernel", str(kernel / "vmlinuz"), "-initrd", str(initrd),
        "-append", f"console={machine.console} {KERNEL_OPTIONS}",
        "-drive", f"file={quoted(disk)},format=raw,if=virtio,snapshot=on",
        "-virtfs", f"local,path={quoted(TOP)},mount_tag=top,security_model=none,readonly=on,multidevs=remap",
        "-virtfs", f"local,path={quoted(work)},mount_tag=work,security_model=none",
        "-device", "virtio-serial-pci",
        "-chardev", "stdio,id=output", "-device", "virtserialport,chardev=output,name=output",
        "-chardev", f"socket,id=tools,fd={tools}", "-device", "virtserialport,chardev=tools,name=tools"]


def run_in(machine: Machine, package: Path, command: str, seconds: int) -> bool:
    kernel, system = fetch_kernel(machine), fetch_system(machine, package)
    ours, theirs = socket.socketpair()
    # At the end of its input, qemu would stop passing on the output too.
    silence, _ = os.pipe()
    with tempfile.TemporaryDirectory(prefix="tracer-vm-") as directory, theirs:
        work = Path(directory).resolve()
        (work / "tmp").mkdir()
        (work / "tmp").chmod(0o1777)
        work.chmod(0o755)  # some tests become another user
        shutil.copy(package, work / "tracer.deb")
        commands = commands_for(machine, system / "root", work)
        threading.Thread(target=serve, args=(ours, commands, work), daemon=True).start()
        initrd = write_initramfs(kernel, dict(machine=machine.name, top=TOP, work=work, tools=" ".join(commands),
                                              command=command), work)
        try:
            subprocess.run(qemu_command(machine, kernel, initrd, system / "disk", work, theirs.fileno()),
                           stdin=silence, pass_fds=[theirs.fileno()], timeout=seconds + GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            print(f"test-vm: {machine.name} ran out of time")
        if (work / "status").exists():
            return (work / "status").read_text() == "0\n"
        if (work / "console").exists():
            print(f"test-vm: {machine.name} did not finish. Its console:\n{(work / 'console').read_text('latin-1')}")
        return False


def main() -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it clears up
    parser = argparse.ArgumentParser(prog="make test-vm ARGS=", description=__doc__, allow_abbrev=False,
                                     epilog="Other words go to pytest, as in -k scheduler or test_exits.py.")
    parser.add_argument("--machine", action="append", choices=MACHINES, help="default: each in turn")
    parser.add_argument("--minutes", type=float, default=120, help="interrupt each machine's tests after so long")
    parser.add_argument("--run", metavar="COMMAND", help="a shell command to run instead of the tests")
    args, for_pytest = parser.parse_known_args()
    seconds = round(args.minutes * 60)
    # The other ways to capture need a deleted file, which a shared directory cannot keep.
    tests = f"cd {shlex.quote(str(TOP / 'tests/cli'))} && PYTHONPATH=../vm exec " + shlex.join(
        ["python3", "-B", "-m", "pytest", "-c", "../pytest.ini", "-p", "choice", "--capture=sys", *for_pytest])
    command = shlex.join(["timeout", "--foreground", "-s", "INT", str(seconds), "sh", "-c", args.run or tests])
    packages: dict[str, Path] = {}
    failed = []
    for machine in map(MACHINES.__getitem__, args.machine or MACHINES):
        if machine.triplet not in packages:
            packages[machine.triplet] = build_package(machine)
        if not run_in(machine, packages[machine.triplet], command, seconds):
            failed.append(machine.name)
    if failed:
        print(f"test-vm: failed on {', '.join(failed)}")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
