"""What libmcount cannot enter runs as it would untraced, and is named."""

import os
import re
from pathlib import Path

import pytest
from support import LEAF, TOP, build, build_text, call_counts, refusal, run, tracer

# It meets several of libmcount's wrappers, and starts the rest of its command line.
STARTER = r"""
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int main(int argc, char **argv)
{
    jmp_buf place;
    signal(SIGSEGV, SIG_DFL);
    if (!setjmp(place))
        longjmp(place, 1);
    return system("echo ran") || (argc > 1 && execv(argv[1], argv + 1));
}"""


def assert_is_named(result, text):
    assert text in result.stderr and "preloaded" not in result.stderr
    for reader in ["report"], ["replay"], ["graph"], ["dump", "--chrome"]:
        assert text in tracer(*reader).stderr
    assert "has gaps" in tracer("info").stdout


@pytest.mark.parametrize("launcher", [[], ["sh", "-c", '"$@"; :', "sh"], ["./static"]],
                         ids=["alone", "script", "static parent"])
def test_musl_program_runs_and_its_children_are_traced(launcher):
    build_text(STARTER, cc="musl-gcc", output="musl")
    build_text(STARTER, "-static", output="static")
    build_text(LEAF, "-pg")
    result = tracer("record", "--force", "--", "env", *launcher, "./musl", "./prog")
    assert result.stdout == run(*launcher, "./musl", "./prog").stdout
    assert call_counts()["leaf"] == 1


def test_libmcount_asks_nothing_of_the_loader_that_any_libc_lacks():
    for library in TOP.glob("build/libmcount-*.so"):
        text = run("readelf", "-W", "--dynamic", "--dyn-syms", library).stdout
        rows = [line.split() for line in text.splitlines()]
        assert "NEEDED" not in text and "@" not in text
        assert {row[-1] for row in rows if "GLOBAL" in row and "UND" in row} <= {"environ", "__errno_location", "raise"}


@pytest.mark.parametrize("command", [["sh", "-c", "./static ./prog; :"], ["env", "PATH=/absent:.", "static", "./prog"],
                                     ["env", "./script"], ["make", "-s"]], ids=lambda words: words[-1])
def test_stripped_static_child_is_named_and_its_children_are_traced(command):
    build_text(STARTER.replace("argv[1], argv + 1", '"./prog", argv'), "-static-pie", "-s", output="static")
    build_text(LEAF, "-pg")
    Path("script").write_text("#! ./static\n")
    os.chmod("script", 0o755)
    Path("Makefile").write_text("all:; ./static ./prog\n")
    assert_is_named(tracer("record", "--force", "--", *command), "static is not traced: it is statically linked")
    assert call_counts()["leaf"] == 1


def test_static_child_that_exe_leaves_out_is_no_gap():
    build_text(STARTER, "-static", "-s", output="static")
    build_text(LEAF)
    tracer("record", "--exe", "prog", "env", "./static", "./prog")
    assert tracer("report").stderr == "" and call_counts()["leaf"] == 1


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="needs x86-64")
def test_32_bit_child_hears_nothing_of_libmcount():
    Path("exit.s").write_text(".globl _start\n_start: mov $1, %eax; mov $7, %ebx; int $0x80\n")
    run("gcc", "-m32", "-nostdlib", "-pie", "exit.s", "-o", "narrow")
    if run("env", "./narrow", status=None).returncode != 7:
        pytest.skip("the kernel runs no 32-bit programs")
    assert_is_named(tracer("record", "--force", "env", "./narrow", status=7), "narrow is not traced")


@pytest.mark.parametrize("rest", ['dlsym(library, "work"); _exit(0)', "dlclose(library); _exit(0)", ""])
def test_library_in_another_namespace_is_named(rest):
    build_text("void work(void) {}", "-shared", "-fPIC", output="libapart.so")
    build_text("#define _GNU_SOURCE\n#include <dlfcn.h>\n#include <unistd.h>\n"
               f'int main(void) {{ void *library = dlmopen(LM_ID_NEWLM, "./libapart.so", RTLD_NOW); {rest}; }}')
    assert_is_named(tracer("record", "./prog"), "libapart.so is not traced")


@pytest.mark.parametrize("name", ["pidfd_spawn", "pidfd_spawnp"])
def test_pidfd_spawn_is_followed(name):
    """A library of the test's own has the function, since glibc got it only in 2.39."""
    parameters = "int *child, const char *path, void *actions, void *attributes, char **argv, char **envp"
    build_text(f'#define _GNU_SOURCE\n#include <dlfcn.h>\nint fork(void); int {name}({parameters})'
               '{ int (*execve)(const char *, char **, char **) = dlsym(RTLD_NEXT, "execve");'
               "return fork() ? 0 : execve(path, argv, envp); }", "-shared", "-fPIC", output="libspawn.so")
    build_text(LEAF, "-pg", output="child")
    build_text(f'int {name}({parameters}); int main(int argc, char **argv)'
               f'{{ return {name}(&argc, "./child", 0, 0, argv, (char *[]){{ 0 }}); }}', "./libspawn.so")
    tracer("record", "./prog")
    assert call_counts()["leaf"] == 1


def test_execve_by_its_number_is_followed():
    build_text(LEAF, "-pg", output="child")
    build_text("#include <sys/syscall.h>\n#include <unistd.h>\n"
               'int main(int argc, char **argv) { syscall(SYS_execve, "./child", argv, argv + argc); }')
    tracer("record", "./prog")
    assert call_counts()["leaf"] == 1


def test_ldd_does_not_list_libmcount():
    listing = tracer("record", "--force", "ldd", "/bin/sh").stdout
    assert "libc.so" in listing and "libmcount" not in listing


def confine(*arguments):
    """Records tests/programs/confined.c, which must run as it does untraced."""
    program = build("confined.c", "-O2")
    result = tracer("record", program, *arguments)
    assert result.stdout == run(program, *arguments).stdout == "done\n"
    return result


@pytest.mark.parametrize("how", ["prctl", "syscall", "threads", "strict"])
def test_tracing_stops_where_a_seccomp_filter_forbids_what_it_needs(how):
    assert_is_named(confine(how, "few"), "prog is traced only in part: its seccomp filter")
    assert call_counts()["main"] == 1


@pytest.mark.parametrize("how, allowed", [("prctl", "masks"), ("syscall", "most"), ("threads", "most"),
                                          ("exec", "most"), ("failing", "few")])
def test_tracing_goes_on_where_a_seccomp_filter_allows_that(how, allowed):
    confine(how, allowed)
    assert tracer("report").stderr == ""
    assert call_counts()["leaf"] == 200000 * (2 if how == "threads" else 1)


def test_program_started_under_a_tight_seccomp_filter_is_named():
    assert_is_named(confine("exec", "no masks"), "prog is not traced, nor what it starts: its seccomp filter")


@pytest.mark.parametrize("flags", [[], ["-static"]])
def test_a_script_s_program_is_patched_or_under_force_named(flags):
    build_text("void leaf(void) {} int main(void) { leaf(); }", *flags)
    Path("script").write_text("#!/bin/sh\n./prog\n./prog\n")
    os.chmod("script", 0o755)
    tracer("record", "./script")
    assert call_counts()["leaf"] == 2 and tracer("report").stderr == ""
    assert_is_named(tracer("record", "--force", "./script"), "prog is not traced: it has no hooks")


def test_a_musl_launcher_s_child_is_patched():
    build_text(STARTER, cc="musl-gcc", output="musl")
    build_text(LEAF)
    tracer("record", "./musl", "./prog")
    assert call_counts()["leaf"] == 1


def test_a_program_that_is_started_through_the_loader_is_named():
    loader = re.search(r"interpreter: (.*)\]", run("readelf", "-l", build_text(LEAF)).stdout)[1]
    assert "name the program that it is to run" in refusal("record", loader, "./prog")
    assert_is_named(tracer("record", "env", loader, "./prog"), "prog is not traced: it was started through the loader")
