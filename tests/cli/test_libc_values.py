"""What -a knows of libc. Stand-ins with libc's names take any values without harm."""

import re
from pathlib import Path

import pytest
from ports import HOST, PORTS
from support import build_text, run, tracer

OPERATORS = ["_Znwm", "_Znam", "_ZdlPv", "_ZdaPv", "_ZdlPvm", "_ZnwmSt11align_val_t"]
# The program or the hooks need the real ones, or tracers treat them specially.
LEFT_OUT = r"jmp|context|mcount|fentry|cyg_prof|^__libc_start|cxa_finalize|atexit|monstartup|mcleanup"
# uftrace gets these wrong, and a test below has the right values.
WRONG = {"prctl", "inet_ntop", "fallocate", "atof", "strtod", "strtof"}
ENUM_VALUES = [*range(65), 100, *(1 << bit for bit in range(7, 22)), 0o644, 0o755, 0o4010000]


def stand_ins(names, values):
    """Calls each with each value, in every argument and as its result."""
    definitions = "".join(f'static long f{i}() __asm__("{name}"); static long f{i}() {{ return v; }}\n'
                          for i, name in enumerate(names))
    table = ", ".join(f"f{i}" for i in range(len(names)))
    return build_text(f"""static long v; char text[] = "text";\n{definitions}
        static long (*functions[])() = {{ {table} }}, values[] = {{ {", ".join(map(str, values))} }};
        int main(void) {{
            for (int f = 0; f < {len(names)}; f++)
                for (int i = 0; i < {len(values)}; i++)
                    v = values[i], functions[f](v, v, v, v, v, v, v, v);
        }}""", "-g0", "-pg", "-no-pie", "-w")


def both(program, command):
    """The output of uftrace and of tracer."""
    run("uftrace", "record", "-a", "--no-event", "--no-libcall", program)
    tracer("record", "-a", "--no-libcall", program)
    return run("uftrace", *command).stdout, tracer(*command).stdout


def values_by_function(listing):
    found = {}
    for name, rest in re.findall(r"\[(?:entry|exit )\] (.*)\(\w+\) depth: \d+\n((?:.*(?:length|  args|  retval).*\n)*)", listing):
        found.setdefault(name, []).extend(re.findall(r"^  .*", rest, re.M))
    return {name: values for name, values in found.items() if values}


def test_every_function_that_uftrace_knows_has_the_same_values():
    symbols = run("nm", "-D", "--defined-only", run("gcc", "-print-file-name=libc.so.6").stdout.strip()).stdout
    names = sorted({name for name in re.findall(r" [TWi] (\w+)", symbols) if not re.search(LEFT_OUT, name)})
    theirs, ours = map(values_by_function, both(stand_ins(names + OPERATORS, ["(long)text", 1]), ["dump"]))
    assert len(theirs) > 200

    def masked(values):  # An address is no constant; uftrace makes a sum of them for it.
        return [re.sub(r"(enum \w+:) .*\+0x\w+ |(enum \w+:) \d{4,} ", r"\1\2 ", value) for value in values]

    assert {name: masked(ours.get(name, [])) for name in theirs.keys() - WRONG} == {
        name: masked(theirs[name]) for name in theirs.keys() - WRONG}


def test_constants_have_the_names_that_uftrace_gives():
    names = ("accept4 access chmod clock_gettime dlopen epoll_ctl fcntl kill lseek madvise mmap open "
             "posix_fadvise posix_madvise prctl setlocale sigprocmask socket").split()
    theirs, ours = (re.findall(r"enum (\w+): (\S+) \((\d+)\)", listing)
                    for listing in both(stand_ins(names, ENUM_VALUES), ["dump"]))
    assert len(theirs) == len(ours)
    single = [(their, our) for their, our in zip(theirs, ours) if re.fullmatch(r"\D\w+", their[1])]
    assert len(single) > 250
    assert {(their[1], our[1]) for their, our in single if their != our} == {
        ("F_SEGSIG", "F_SETSIG"), ("LC_TYPE", "LC_CTYPE"), ("AF_TPIC", "AF_TIPC")}


CALLS = r"""
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>
char text[16], address[4] = { 1, 2, 3, 4 };
int main(void) {
    open("/absent", O_WRONLY | O_DIRECTORY | O_NOFOLLOW | O_SYNC);
    chmod("/absent", 0700);
    mmap64(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, -1, 1LL << 32);
    socket(AF_UNSPEC, SOCK_RAW | SOCK_CLOEXEC, 0);
    sigaction(40, NULL, NULL);
    prctl(PR_GET_NAME, text, 0, 0, 0);
    inet_ntop(AF_INET, address, text, sizeof(text));
    fallocate(-1, FALLOC_FL_KEEP_SIZE, 2, 3);
    return atof("1.5") + strtod("2.5", NULL) + strtof("3.5", NULL) != 7.5;
}
"""
CALLS_SHOWN = """open("/absent", O_SYNC|O_NOFOLLOW|O_DIRECTORY|O_WRONLY) = -1 ENOENT;
chmod("/absent", mod_700) = -1 ENOENT;
mmap64(0, 4096, PROT_WRITE|PROT_READ, MAP_SHARED, -1, 0x100000000) = ADDRESS EBADF;
socket(AF_UNSPEC, SOCK_CLOEXEC|SOCK_RAW, 0) = -1 EAFNOSUPPORT;
sigaction(40, 0, 0) = 0;
prctl(PR_GET_NAME, ADDRESS, 0, 0, 0) = 0;
inet_ntop(AF_INET, &address, &text, 16) = "1.2.3.4";
fallocate(-1, FALLOC_FL_KEEP_SIZE, 2, 3) = -1 EBADF;
atof("1.5") = 1.500000;
strtod("2.5", 0) = 2.500000;
strtof("3.5", 0) = 3.500000;
"""


@pytest.mark.parametrize("port", [HOST, *PORTS[:2]], ids=str)
def test_real_calls_where_uftrace_is_wrong(port):
    source = Path("calls.c").resolve()
    source.write_text(CALLS)
    port.record("-a", port.build(source, "-pg"))
    shown = tracer("replay", "-f", "none", "-F", "main", "-H", "main").stdout
    # The names under a 64-bit time_t, which is Debian 13's default on ARM.
    shown = re.sub(r"__(\w+)_time64|(open|fallocate)64", r"\1\2", shown)
    assert re.sub(r"0x(?!100000000\))\w+", "ADDRESS", shown) == CALLS_SHOWN


def test_uftrace_is_wrong_about_those():
    theirs = run("uftrace", "--no-event", "-a", "-f", "none", build_text(CALLS, "-pg")).stdout
    values = dict(re.findall(r"^ *(\w+)\((.*)\)", theirs, re.M))
    assert len(values["prctl"].split(", ")) == 9 and values["inet_ntop"].endswith('"prog", 16')
    assert "|" in values["chmod"] and "|" in values["sigaction"]


LOADS = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>
int main(int argc, char **argv) {
    void *library = dlopen(argv[1], RTLD_NOW), *again = dlmopen(LM_ID_BASE, argv[1], RTLD_NOW);
    int child = vfork();
    if (!child)
        _exit(0);
    waitpid(child, NULL, 0);
    printf("%p %d", library, child);
    return library != again || !dlsym(library, "plugin") || !dlsym(RTLD_DEFAULT, "abort") || !dlsym(RTLD_NEXT, "abort");
}
"""


@pytest.mark.parametrize("port, name, link", [
    (HOST, "./lib/plugin.so", "--enable-new-dtags"),
    (HOST, "plugin.so", "--disable-new-dtags"),
    (HOST, "plugin.so", "--enable-new-dtags"),
    (HOST, "$ORIGIN/lib/plugin.so", "--disable-new-dtags"),
    *((port, "plugin.so", "--disable-new-dtags") for port in PORTS[:2]),
], ids=str)
def test_results_of_the_loader_also_where_it_goes_by_its_caller(port, name, link):
    Path("lib").mkdir()
    Path("plugin.c").write_text("void plugin(void) {}")
    Path("loads.c").write_text(LOADS)
    port.build(Path("plugin.c").resolve(), "-shared", "-fPIC", output="lib/plugin.so")
    program = port.build(Path("loads.c").resolve(), "-pg", f"-Wl,{link},-rpath,$ORIGIN/lib")
    handle, child = port.record("-a", program, name).stdout.split()
    shown = tracer("replay", "-f", "none").stdout
    result = f" = {handle}"
    for line in [f'dlopen("{name}", RTLD_NOW){result};', f'dlmopen(0, "{name}", 2){result};',
                 f'dlsym({handle}, "plugin") = &plugin;', 'dlsym(0, "abort") = &abort;']:
        assert line in shown
    assert sorted(re.findall(r"(?:vfork\(\)|}) = (\d+);(?: /\* vfork|\n)", shown)) == ["0", child]


def test_the_loader_s_errors_name_the_same_files_as_untraced():
    program = build_text(r"""
        #define _GNU_SOURCE
        #include <dlfcn.h>
        #include <stdio.h>
        #define FAILS(call) puts(call ? "found" : dlerror())
        int main(void) {
            FAILS(dlsym(RTLD_DEFAULT, "absent"));
            FAILS(dlsym(RTLD_DEFAULT, "__vdso_clock_gettime"));
            FAILS(dlsym(RTLD_NEXT, "absent"));
            FAILS(dlvsym(RTLD_DEFAULT, "abort", "ABSENT"));
            FAILS(dlsym(dlopen("libm.so.6", RTLD_NOW), "absent"));
            FAILS(dlsym(RTLD_DEFAULT, "cbrt"));
            FAILS(dlopen("absent.so", RTLD_NOW));
        }""", "-pg")
    untraced = run(program).stdout
    assert tracer("record", "-a", "-R", "^dl@retval", program).stdout == untraced and "found\n" not in untraced


def test_the_names_that_glibcs_headers_substitute_have_the_values_of_the_plain_ones():
    plain = {"__isoc23_strtol": "strtol", "__isoc23_strtoull": "strtoull", "__isoc23_sscanf": "sscanf",
             "__isoc99_fscanf": "fscanf", "__open64_2": "open64", "__read_chk": "read",
             "fputs_unlocked": "fputs", "__xpg_basename": "basename", "__stat64_time64": "stat64"}
    tracer("record", "-a", "--no-libcall", stand_ins([*plain, *plain.values()], ["(long)text"]))
    values = values_by_function(tracer("dump").stdout)
    assert all(values[name] == values[same] for name, same in plain.items())
