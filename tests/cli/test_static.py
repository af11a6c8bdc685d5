"""Static programs, and those that use musl."""

import os
import shutil
import signal
from pathlib import Path

import pytest
from support import LEAF, TOP, build_text, call_counts, check_hazards, refusal, run, tracer

LINKS = {
    "static": ("gcc", "-static"),
    "static-pie": ("gcc", "-static-pie"),
    "relr": ("gcc", "-static-pie", "-Wl,-z,pack-relative-relocs"),
    "lld": ("clang-19", "-static", "-fuse-ld=lld"),
    "mold": ("gcc", "-static", "-fuse-ld=mold"),
    "musl-static": ("musl-gcc", "-static"),
    "musl": ("musl-gcc",),
}
IS_ARM = os.uname().machine.startswith("arm")
if IS_ARM:
    # glibc has no start-up code for such a program there, and gcc does not name musl's.
    LINKS["static-pie"] = ("musl-gcc", "-nostartfiles", "-l:rcrt1.o", "-l:crti.o", "-l:crtn.o",
                           "-Wl,-static,-pie,--no-dynamic-linker,-z,text")
    del LINKS["relr"]

# It prints what loading libmcount could have disturbed.
OWN_STATE = r"""
#define _GNU_SOURCE
#include <ctype.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>
static const char word[] = "word";
__thread const char *pointer = word;
__thread _Alignas(128) char aligned[3] = "ab";
__thread int zero;
void leaf(void) { zero++; }
void *work(void *unused)
{
    for (int i = 0; i < 100; i++)
        leaf();
    printf("%s %s %d %d %c\n", pointer, aligned, (int)((long)aligned % 128), zero, toupper(*pointer));
    return unused;
}
__attribute__((constructor)) void early(void) { leaf(); }
int main(void)
{
    const ElfW(Phdr) *headers = (const void *)getauxval(AT_PHDR);
    char line[256] = "";
    pthread_t thread;
    work(NULL);
    pthread_create(&thread, NULL, work, NULL);
    pthread_join(thread, NULL);
    for (unsigned i = 0; i < getauxval(AT_PHNUM); i++)
        printf("%x %lx %lx\n", headers[i].p_type, (long)headers[i].p_vaddr, (long)headers[i].p_memsz);
    printf("%d %d %s\n", dup(0), readlink("/proc/self/exe", line, sizeof(line)) > 0, line);
    for (FILE *status = fopen("/proc/self/status", "r"); fgets(line, sizeof(line), status);)
        if (strstr(line, "TracerPid") || strstr(line, "SigBlk"))
            fputs(line, stdout);
}"""

# It starts the rest of its command line in the way that the first word names.
STARTER = r"""
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
static void *from_thread(void *words) { execv(*(char **)words, words); return NULL; }
int main(int argc, char **argv)
{
    char *none[] = { NULL }, *way = argv[1], **words = argv + 2;
    pthread_t thread;
    pid_t child = 0;
    int status;
    if (!strcmp(way, "system"))
        return system(*words);
    if (!strcmp(way, "spawn"))
        posix_spawnp(&child, *words, NULL, NULL, words, none);
    if (!strcmp(way, "vfork") && !(child = vfork()))
        _exit(execve(*words, words, none));
    if (!strcmp(way, "descriptor"))
        fexecve(open(*words, O_RDONLY), words, none);
    if (!strcmp(way, "thread"))
        pthread_create(&thread, NULL, from_thread, words), pthread_join(thread, NULL);
    if (!strcmp(way, "failing")) {
        int busy = open(*words, O_WRONLY);
        execv(*words, words);
        posix_spawn(&child, *words, NULL, NULL, words, none);
        close(busy);
        return system("grep TracerPid /proc/$PPID/status");
    }
    return waitpid(child, &status, 0) != child || status;
}"""


def link(text, way, *flags, **options):
    cc, *link_flags = LINKS[way]
    return build_text(text, *link_flags, *["-funwind-tables"] * IS_ARM, *flags, cc=cc, **options)


def assert_has_no_gaps():
    assert "has gaps" not in tracer("info").stdout


@pytest.mark.parametrize("way, hook", [(way, "-O0") for way in LINKS] + [
    ("static", "-pg"), ("lld", "-pg -meabi gnu" if IS_ARM else "-pg"), ("static", "-finstrument-functions"),
    ("musl-static", "-fpatchable-function-entry=5")])
def test_program_is_traced_and_sees_no_change(way, hook):
    program = link(OWN_STATE, way, *hook.split())
    traced = tracer("record", "--no-libcall", program).stdout
    assert not Path("gmon.out").exists()
    assert traced == run(program).stdout
    assert call_counts() == {"main": 1, "early": 1, "work": 2, "leaf": 201}
    assert_has_no_gaps()


@pytest.mark.parametrize("way", ["static", "musl-static", "musl"])
def test_calls_of_the_c_library_are_shown_but_not_its_insides(way):
    text = '#include <stdio.h>\nint show(int n) { return printf("%d\\n", n); } int main(void) { return !show(1); }'
    tracer("record", link(text, way, "-O2", "-fno-inline"))
    assert call_counts() == {"main": 1, "show": 1, "printf": 1}
    if way != "musl":
        tracer("record", "-P", ".", "-P", "vfprintf.*", "./prog")
        assert sum("vfprintf" in name for name in call_counts()) == 1


def test_arguments_and_results():
    program = link('int size(const char *text) { return 7; } int main(void) { size("abc"); }', "musl-static")
    tracer("record", "-a", program)
    assert 'size("abc") = 7;' in tracer("replay").stdout


@pytest.mark.parametrize("mode", ["profile", "first", *["blocks"] * (not IS_ARM)])
def test_other_modes(mode):
    link(STARTER, "static", output="starter")
    link(OWN_STATE, "static-pie")
    tracer("record", f"--mode={mode}", "./starter", "spawn", "./prog")
    if mode == "first":
        assert {"early", "leaf", "work"} <= set(tracer("order").stdout.split())
    else:
        assert call_counts()["leaf"] == 201


def test_cpp_library_is_left_alone():
    text = """#include <iostream>
    #include <stdexcept>
    void fail() { throw std::runtime_error("caught"); }
    int main() { try { fail(); } catch (const std::exception &error) { std::cout << error.what(); } }"""
    assert tracer("record", "--no-libcall", link(text, "static", name="prog.cc")).stdout == "caught"
    assert set(call_counts()) - {"_GLOBAL__sub_I_fail", "__static_initialization_and_destruction_0"} == {"main", "fail"}


def test_rust():
    Path("prog.rs").write_text("""
    #[inline(never)] fn fail(n: usize) { if n > 0 { panic!("planned") } }
    fn main() { println!("{}", std::thread::spawn(|| fail(std::env::args().count())).join().is_err()); }""")
    run("rustc", "-C", "target-feature=+crt-static", "prog.rs")
    assert tracer("record", "./prog").stdout == "true\n"
    counts = call_counts()
    assert counts["prog::fail"] == counts["prog::main"] == 1 and "_int_malloc" not in counts


@pytest.mark.parametrize("parent", ["dynamic", "static", "musl-static", "musl"])
def test_static_child_is_traced_however_it_is_started(parent):
    if parent == "dynamic":
        build_text(STARTER, output="starter")
    else:
        link(STARTER, parent, output="starter")
    link(LEAF, "static")
    for way in "system", "spawn", "vfork", "descriptor", "thread":
        tracer("record", "--exe", "prog", "./starter", way, "./prog")
        assert call_counts()["leaf"] == 1, way
        assert_has_no_gaps()
    assert tracer("record", "./starter", "failing", "./prog").stdout == "TracerPid:\t0\n"


def test_children_of_a_script_run_side_by_side():
    link(LEAF, "musl-static")
    tracer("record", "--exe", "prog", "sh", "-c", "for n in $(seq 20); do ./prog & done; wait")
    assert call_counts()["leaf"] == 20


@pytest.mark.parametrize("launcher", [[], ["env"], ["--keep-pid"]])
def test_static_interpreter_of_a_script(launcher):
    link(LEAF, "static")
    Path("script").write_text("#! ./prog\n")
    os.chmod("script", 0o755)
    tracer("record", "--exe", "prog", *launcher, "./script")
    assert call_counts()["leaf"] == 1


def test_stripped_program_needs_its_symbols():
    link(LEAF, "static")
    os.mkdir("symbols")
    shutil.copy("prog", "symbols")
    run("strip", "prog")
    assert "statically linked and stripped" in refusal("record", "./prog")
    tracer("record", "--with-syms", "symbols", "./prog")
    assert call_counts()["leaf"] == 1


@pytest.mark.parametrize("way", ["static", "static-pie", "musl-static", "musl"])
def test_crash_is_reported(way):
    link("void fall(void) { *(volatile int *)0 = 0; } int main(void) { fall(); }", way)
    result = tracer("record", "./prog", status=None)
    assert result.returncode in (-signal.SIGSEGV, 128 + signal.SIGSEGV)
    native = result.stderr.partition("ative stack")[2]
    assert "fall" in native and "main" in native


@pytest.mark.parametrize("way", ["musl-static", "musl"])
def test_detached_threads_of_musl_unmap_their_own_storage(way):
    link(r"""
    #include <pthread.h>
    #include <semaphore.h>
    static sem_t done;
    void leaf(void) {}
    void *work(void *unused) { leaf(); pthread_detach(pthread_self()); sem_post(&done); return unused; }
    int main(void)
    {
        pthread_t thread;
        sem_init(&done, 0, 8);
        for (int i = 0; i < 2008; i++)
            sem_wait(&done), i < 2000 && pthread_create(&thread, NULL, work, NULL);
    }""", way)
    tracer("record", "--mode=profile", "./prog")
    assert call_counts()["leaf"] == 2000


def test_musl_program_may_register_for_restartable_sequences():
    link(r"""
    #include <sys/syscall.h>
    #include <unistd.h>
    static _Alignas(32) char area[32];
    void leaf(void) {}
    int main(void) { int failure = syscall(SYS_rseq, area, sizeof(area), 0, 0); leaf(); return failure; }""",
         "musl-static")
    tracer("record", "./prog")
    assert call_counts()["leaf"] == 1


def test_library_that_a_musl_program_opens_is_traced():
    link("void leaf(void) {}", "musl", "-shared", "-fPIC", output="plugin.so")
    link("""#include <dlfcn.h>
        int main(void) { ((void (*)(void))dlsym(dlopen("./plugin.so", RTLD_NOW), "leaf"))(); }""", "musl")
    tracer("record", "-P", ".@plugin.so", "./prog")
    assert call_counts()["leaf"] == 1


def test_backtrace_leads_through_a_wrapper_and_a_handler():
    link(r"""
    #define _GNU_SOURCE
    #include <link.h>
    #include <signal.h>
    #include <unwind.h>
    static int found;
    int main(void);
    static _Unwind_Reason_Code look(struct _Unwind_Context *frame, void *unused)
    {
        found |= _Unwind_GetIP(frame) - (unsigned long)main < 64;
        return _URC_NO_REASON;
    }
    static void on_signal(int number) { _Unwind_Backtrace(look, 0); }
    static int visit(struct dl_phdr_info *info, size_t size, void *unused) { return !raise(SIGUSR1); }
    int main(void) { signal(SIGUSR1, on_signal); dl_iterate_phdr(visit, 0); return !found; }""", "static")
    run("./prog")
    tracer("record", "./prog")


def test_library_that_a_static_program_opens_is_named():
    build_text("void leaf(void) {}", "-shared", "-fPIC", output="plugin.so")
    link('#include <dlfcn.h>\nint main(void) { return !dlopen("./plugin.so", RTLD_NOW); }', "static")
    assert "plugin.so is not traced: a statically linked program opened it" in tracer("record", "./prog").stderr


def test_child_of_a_debugger_runs_and_is_named():
    link(LEAF, "static")
    build_text(r"""
    #include <sys/ptrace.h>
    #include <sys/wait.h>
    #include <unistd.h>
    int main(int argc, char **argv)
    {
        int status, child = fork();
        if (!child)
            ptrace(PTRACE_TRACEME), _exit(execv(argv[1], argv + 1));
        while (wait(&status) > 0 && WIFSTOPPED(status))
            ptrace(PTRACE_CONT, child, 0, 0);
        return status;
    }""", output="debugger")
    assert "tracer needs ptrace" in tracer("record", "./debugger", "./prog").stderr


def test_wrappers_stay_while_tracing_is_off():
    link(r"""
    #include <signal.h>
    #include <unistd.h>
    void leaf(void) {}
    int main(int argc, char **argv)
    {
        if (argc > 1) {
            usleep(400000);
            execl(argv[0], argv[0], NULL);
        }
        raise(SIGUSR1);
        leaf();
    }""", "musl-static")
    tracer("record", "--trace=off", "--signal", "SIGUSR1@trace_on", "./prog", "again")
    assert call_counts()["leaf"] == 1


def test_locks_are_refused():
    assert "--locks cannot see its locks" in refusal("record", "--locks", link(LEAF, "static"))


@pytest.mark.skipif(IS_ARM, reason="its compiled code has rules only for the bodies of functions")
@pytest.mark.parametrize("way, mode", [("static", "profile"), ("static-pie", "profile"), ("static", "blocks")])
def test_backtraces_lead_out_of_hooks_and_thunks(way, mode):
    link(r"""
    #define _GNU_SOURCE
    #include <signal.h>
    #include <sys/time.h>
    #include <ucontext.h>
    #include <unwind.h>
    extern char __executable_start[], etext[];
    static volatile int alarms, foreign, lost;
    int main(void);
    static _Unwind_Reason_Code unhooked_look(struct _Unwind_Context *frame, void *found)
    {
        *(int *)found |= _Unwind_GetRegionStart(frame) == (unsigned long)main;
        return _URC_NO_REASON;
    }
    static void unhooked_alarm(int number, siginfo_t *info, void *context)
    {
#ifdef __aarch64__
        char *place = (char *)((ucontext_t *)context)->uc_mcontext.pc;
#else
        char *place = (char *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
#endif
        int found = 0;
        _Unwind_Backtrace(unhooked_look, &found);
        foreign += place < __executable_start || place > etext;
        lost |= !found;
        alarms++;
    }
    __attribute__((noipa)) int leaf(int n) { return n * 3; }
    __attribute__((noipa)) int outer(int n) { return leaf(n) + leaf(n + 1); }
    int main(void)
    {
        sigaction(SIGALRM, &(struct sigaction){ .sa_sigaction = unhooked_alarm, .sa_flags = SA_SIGINFO }, NULL);
        for (int delay = 20; foreign < 1000;) {
            int seen = alarms;
            setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = delay }, NULL);
            delay += 10 * (alarms != seen); // on a slow machine it rings before the call returns
            for (unsigned i = 0; alarms == seen; i++)
                outer(i);
        }
        signal(SIGALRM, SIG_IGN);
        return lost;
    }""", way, "-O2")
    tracer("record", f"--mode={mode}", "--no-libcall", "-U", "unhooked.*", "./prog", timeout=60)


def hazards(*families):
    return [path.stem for path in (TOP / "tests/hazards").glob("[a-z]*.c*") if path.stem.startswith(families)]


def test_hazards():
    check_hazards("--hook=-static", "--libcall")


@pytest.mark.stress
@pytest.mark.parametrize("cc, hook, record", [
    ("gcc", "-static -pg", ""), ("gcc", "-static", "--mode=blocks"), ("gcc", "-static-pie", "--auto-args"),
    ("clang-19", "-static -fuse-ld=lld", "--no-libcall")])
def test_hazards_in_other_settings(cc, hook, record):
    # With the flags of exc_static, g++ makes a static-pie program that crashes untraced.
    names = set(hazards("")) - {"exc_static"}
    check_hazards("--cc", cc, f"--hook={hook}", f"--record={record}", "--libcall", *sorted(names))


@pytest.mark.stress
@pytest.mark.parametrize("hook", ["", "-static"])
def test_hazards_with_musl(hook):
    names = hazards("async_", "clone_", "die_", "exec_", "fork_", "jmp_", "sig_", "spawn_", "threads_", "vfork_")
    check_hazards("--cc", "musl-gcc", f"--hook={hook}", "--libcall", *names)
