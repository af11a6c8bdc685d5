"""Runs the compilers and binutils that a virtual machine asks for through on_host.sh."""

import shutil
import socket
import subprocess
from collections.abc import Iterator
from pathlib import Path

from machines import Machine

GNU = "gcc g++ ar as ld nm objcopy objdump ranlib readelf size strip addr2line".split()


def commands_for(machine: Machine, root: Path, work: Path) -> dict[str, list[str]]:
    """The host's command for each of the guest's."""
    commands = {name: [f"{machine.triplet}-{tool}"] for tool in GNU for name in (tool, f"{machine.triplet}-{tool}")}
    # The header for probes suits any architecture, but Debian installs it for one.
    (work / "include/sys").mkdir(parents=True)
    for header in Path("/usr/include").glob("*/sys/sdt*.h"):
        shutil.copy(header, work / "include/sys")
    # mold does too, but a cross compiler does not look for it on PATH.
    (work / "linkers").mkdir()
    (work / "linkers/ld.mold").symlink_to("/usr/bin/mold")
    commands["gcc"] += ["-idirafter", f"{work}/include", f"-B{work}/linkers"]
    commands |= {"cc": commands["gcc"], "c++": commands["g++"]}
    commands |= {name: [name, f"--target={machine.triplet}"] for name in ("clang-19", "clang++-19")}
    commands |= {name: [f"{tool}-19"] for tool in ("llvm-bolt", "llvm-readobj") for name in (tool, f"{tool}-19")}
    # For so many seconds, while its clocks run on.
    commands["stop-machine"] = ["sh", "-c", 'read -r pid <"$0"; kill -STOP $pid; sleep "$1"; kill -CONT $pid', f"{work}/pid"]
    specs = next(root.glob("usr/lib/*-musl*/musl-gcc.specs")).read_text()
    (work / "musl.specs").write_text(specs.replace("/usr/", f"{root}/usr/"))
    shared = next(root.glob("lib/*-musl*/libc.so")).parent
    return commands | {"musl-gcc": [*commands["gcc"], f"-L{shared}", f"-specs={work}/musl.specs"]}


def words_from(guest: socket.socket) -> Iterator[bytes]:
    rest = b""
    while received := guest.recv(65536):
        *words, rest = (rest + received).split(b"\0")
        yield from words


def serve(guest: socket.socket, commands: dict[str, list[str]], work: Path) -> None:
    words = words_from(guest)
    for count in words:
        directory, tool, *arguments = [next(words) for _ in range(int(count))]
        with open(work / "stdin") as stdin, open(work / "stdout", "w") as stdout, open(work / "stderr", "w") as stderr:
            try:
                status = subprocess.call([*commands[tool.decode()], *arguments], cwd=directory,
                                         stdin=stdin, stdout=stdout, stderr=stderr)
            except OSError as error:
                status = 127
                print(f"on the host: {error}", file=stderr)
        guest.sendall(b"%d\n" % (status & 0xff))
