"""AArch64's guarded control stack, which checks every return. Debian unstable's qemu and glibc have it."""

import pytest
from archive import unstable
from ports import AARCH64
from support import TOP, build_text, call_counts, check_hazards, run, tracer

pytestmark = pytest.mark.stress

STATUS = """#include <sys/prctl.h>
int main(void) { unsigned long status = 0; prctl(74, &status, 0, 0, 0); return !(status & 1); }"""
# These fail untraced too: one has Debian 12's libgcc, and the other throws from a signal's handler.
UNFIT = {"exc_static", "fault_at_entry"}


@pytest.fixture(scope="module")
def emulator():
    libraries = unstable("libc6", "libgcc-s1", "libstdc++6", architecture="arm64")
    return (f"{unstable('qemu-user')}/usr/bin/qemu-aarch64 -cpu max,pauth-impdef=on -L {libraries}"
            " -E GLIBC_TUNABLES=glibc.cpu.aarch64_gcs=3")


def test_it_stays_on(emulator):
    program = build_text(STATUS, cc=AARCH64.cc)
    run(*AARCH64.emulator.split(), program, status=1)
    tracer("record", "--emulator", emulator, program)
    assert call_counts()["prctl"] == 1


@pytest.mark.parametrize("options", ["", "--throttle", "--mode=first", "--mode=blocks"])
def test_hazards(emulator, options):
    names = {path.stem for path in (TOP / "tests/hazards").iterdir() if path.suffix in (".c", ".cc")} - UNFIT
    check_hazards("--cc", AARCH64.cc, "--emulator", emulator, "--hook=", f"--record={options}",
                  *["--libcall"] * ("--mode" not in options), *sorted(names))
