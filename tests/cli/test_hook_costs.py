"""What the hooks must not spend, counted in faults and system calls since times vary."""

from support import build_text, tracer


def test_first_calls_take_few_page_faults():
    functions = "".join(f"void f{number}(void) {{}}" for number in range(100))
    calls = "".join(f"f{number}();" for number in range(100))
    program = build_text(f"""
        #include <stdio.h>
        #include <sys/resource.h>
        {functions}
        long faults(void) {{ struct rusage usage; getrusage(RUSAGE_SELF, &usage); return usage.ru_minflt; }}
        int main() {{ long before = faults(); {calls} printf("%ld", faults() - before); }}""", "-pg")
    assert int(tracer("record", program).stdout) < 30


def test_numbers_are_recorded_with_no_system_call():
    program = build_text("""
        #include <linux/filter.h>
        #include <linux/seccomp.h>
        #include <sys/prctl.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        void nothing(void) {}
        double half(int number, void *pointer) { return number / 2.0; }
        struct sock_filter only_exit[] = {
            BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_exit, 0, 1),
            BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW), BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS) };
        int main() {
            prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
            for (int i = 0; i < 100; i++) {
                nothing();
                half(i, &nothing);
                if (!i && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, only_exit }))
                    return 1;
            }
            syscall(SYS_exit, 0);
        }""", "-pg")
    tracer("record", "-a", "--no-libcall", program)
    assert "half(99, &nothing) = 49.500000;" in tracer("replay").stdout


def test_strings_are_recorded_with_no_system_call_among_threads_and_handlers():
    program = build_text("""
        #include <dlfcn.h>
        #include <linux/filter.h>
        #include <linux/seccomp.h>
        #include <pthread.h>
        #include <signal.h>
        #include <string.h>
        #include <sys/prctl.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        struct request { int id; const char *path; };
        const char *serve(struct request *request) { return request->path + 1; }
        struct sock_filter only_exit[] = {
            BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_exit_group, 0, 1),
            BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW), BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS) };
        int (*real_prctl)(int, ...);
        void *work(void *path) {
            struct request request = { 0, path };
            for (long failed = 0; !failed; request.id++) {
                serve(&request);
                if (request.id == 99)
                    _exit(0);
                if (request.id == 1) /* behind libmcount's back */
                    failed = real_prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, only_exit });
            }
            _exit(1);
        }
        int main() {
            pthread_t thread;
            struct sigaction action = { .sa_handler = _exit };
            sigfillset(&action.sa_mask);
            sigaction(SIGSEGV, &action, 0), sigaction(SIGUSR1, &action, 0);
            prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
            real_prctl = dlsym(dlopen("libc.so.6", RTLD_NOW), "prctl");
            pthread_create(&thread, 0, work, strdup("/path"));
            pause();
        }""", "-pg")
    tracer("record", "-a", "--no-libcall", program)
    assert '{id=99, path="/path"}) = "path";' in tracer("replay").stdout
