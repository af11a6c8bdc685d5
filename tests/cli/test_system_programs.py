"""What is patched unasked when the program is itself the system's."""

import os
import re

from privileges import skip_unless_runs
from support import TRACER, build_text, call_counts, run, tracer

HOME = "/usr/local/lib"


def record_installed(*command):
    """Records with the directory `installed` in the place of one of the system's."""
    skip_unless_runs("unshare", "-rm", "true", needs="a mount namespace")
    return run("unshare", "-rm", "sh", "-c", f'mount --bind installed {HOME} && exec "$@"', "sh",
               TRACER, "record", "--no-event", *command).stderr


def test_libraries_are_patched_but_not_the_runtimes():
    command = ["/usr/bin/xz", "-c", __file__]
    assert tracer("record", *command, text=False).stdout == run(*command, text=False).stdout
    assert call_counts()["lzma_block_header_encode"] == 1
    modules = re.findall(r"^# (\S+): patched", tracer("info", "--unpatched").stdout, re.M)
    assert [re.sub(r".*/|\.so.*", "", module) for module in modules] == ["xz", "liblzma"]


def test_launcher_has_its_own_server_patched():
    os.mkdir("installed")
    build_text("char big[1 << 20] = {1}; void serve(void) {} int main(void) { serve(); }", output="installed/server")
    build_text(f'int system(const char *); int main(void) {{ return system("{HOME}/server"); }}',
               output="installed/control")
    assert "--exe" not in record_installed(f"{HOME}/control")
    assert call_counts()["serve"] == 1


def test_launcher_of_another_package_gets_advice_that_works():
    command = ["/usr/bin/env", "/usr/bin/git", "--version"]
    assert "--exe git traces it" in tracer("record", *command).stderr
    assert "git has no hooks: patched" in tracer("record", "--exe", "git", *command).stderr


def test_a_thin_program_behind_a_wrapper_gets_that_advice_too():
    assert os.path.getsize("/usr/bin/lzmainfo") < os.path.getsize("/usr/bin/env")
    assert "--exe lzmainfo traces it" in tracer("record", "/usr/bin/env", "/usr/bin/lzmainfo", "--version").stderr


def test_no_option_is_advised_that_would_be_refused():
    os.mkdir("installed")
    build_text('void JVM_FillInStackTrace(void) { __asm__(".skip 5000000, 0x90"); }', "-shared", "-fPIC",
               "-Wl,-soname,libjvm.so", output="installed/libjvm.so")
    build_text("int main(void) {}", "-Wl,--no-as-needed", "installed/libjvm.so", f"-Wl,-rpath,{HOME}")
    messages = record_installed("./prog")
    assert "libjvm.so is a system library and cannot be patched" in messages and "-P" not in messages
