// Makes system calls by its own instructions, which no wrapper sees. The argument says which.
#define _GNU_SOURCE
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

// Any call with three arguments, whose number comes in a register.
long raw_call(long a, long b, long c, long number);
// A clone whose child runs `function` on `stack`, and exits with its result.
long raw_clone(long flags, void *stack, int (*function)(void));
// The same, but the number's register first holds another constant, as a compiler may have it.
long reusing_clone(long flags, void *stack, int (*function)(void));
// The same, but it jumps to an instruction that another call shares.
long jumping_clone(long flags, void *stack, int (*function)(void));
// The same, straight after a conditional branch: one that is taken, that is not, and either.
long branching_clone(long flags, void *stack, int (*function)(void));
long passing_clone(long flags, void *stack, int (*function)(void));
long forking_clone(long flags, void *stack, int (*function)(void));
// The same, after an instruction that has a condition.
long selecting_clone(long flags, void *stack, int (*function)(void));
// Each is all set for an execve, and then its branch goes the other way.
void skipped_exec(const char *path, char **words, char **environment);
void untaken_exec(const char *path, char **words, char **environment);
// A clone straight after the stack has grown, where a port can have that.
long pushing_clone(long flags, void *stack, int (*function)(void));
// The same as raw_clone(), with a thread pointer.
long foreign_clone(long flags, void *stack, int (*function)(void), void *pointer);
// Each moves its stack to the memory, unmaps that, and ends the process: in a loop, or by a
// register.
void looping_exit(char *memory, long size);
void copying_exit(char *memory, long size);

#define TEXT(words) #words
#define NUMBER(name) TEXT(name)
#if defined(__thumb__)
#define MODE ".syntax unified; .thumb; .thumb_func;"
#elif defined(__arm__)
#define MODE ".syntax unified; .arm;"
#else
#define MODE ""
#endif
#define ROUTINE(name, body) \
	__asm__(".pushsection .text; .p2align 4;" MODE ".globl " #name "; .type " #name \
		", %function\n" #name ":\n" body "\n.size " #name ", . - " #name "; .popsection")

// clang-format off
#ifndef ROUTINES_LIE_ELSEWHERE
#if defined(__x86_64__)
ROUTINE(raw_call, "mov %rcx, %rax; syscall; ret");
#define CLONE(setting) "mov %rdx, %r9;" setting "; syscall; test %eax, %eax; jz 1f; ret;" \
		       "1: call *%r9; mov %eax, %edi; mov $" NUMBER(SYS_exit) ", %eax; syscall; hlt"
ROUTINE(raw_clone, CLONE("mov $" NUMBER(SYS_clone) ", %eax"));
ROUTINE(reusing_clone, CLONE("mov $" NUMBER(SYS_clone) ", %ecx; mov $5, %eax; mov %rcx, %rax"));
ROUTINE(jumping_clone, CLONE("mov $" NUMBER(SYS_getpid) ", %eax; test %rdi, %rdi; jz 2f;"
			     "mov $" NUMBER(SYS_clone) ", %eax; jmp 3f; 2: xor %esi, %esi; 3:"));
#define READY(call) "mov $" NUMBER(call) ", %eax; test %rdi, %rdi;"
ROUTINE(branching_clone, CLONE(READY(SYS_clone) "jnz 3f; mov $" NUMBER(SYS_getpid) ", %eax; 3:"));
ROUTINE(passing_clone, CLONE(READY(SYS_clone) "jz 1f"));
ROUTINE(forking_clone, CLONE(READY(SYS_clone) "jnz 3f; syscall; ret; 3:"));
ROUTINE(selecting_clone, CLONE(READY(SYS_clone) "cmovz %edi, %eax"));
ROUTINE(skipped_exec, READY(SYS_execve) "jnz 1f; syscall; 1: ret");
ROUTINE(untaken_exec, READY(SYS_execve) "jz 1f; ret; 1: syscall; ret");
ROUTINE(pushing_clone, CLONE("mov $" NUMBER(SYS_clone) ", %eax"));
ROUTINE(foreign_clone, CLONE("mov %rcx, %r8; mov $" NUMBER(SYS_clone) ", %eax"));
#define UNMAP "lea 4096(%rdi), %rsp; mov $" NUMBER(SYS_munmap) ", %eax; syscall; xor %edi, %edi;"
ROUTINE(looping_exit, UNMAP "mov $" NUMBER(SYS_exit_group) ", %eax; 1: syscall; jmp 1b");
ROUTINE(copying_exit, "mov $" NUMBER(SYS_exit_group) ", %ebx;" UNMAP "mov %ebx, %eax; syscall; hlt");
#elif defined(__aarch64__)
ROUTINE(raw_call, "mov x8, x3; svc 0; ret");
#define CLONE(setting) "mov x9, x2;" setting "; svc 0; cbz x0, 1f; ret;" \
		       "1: blr x9; mov x8, " NUMBER(SYS_exit) "; svc 0; brk 0"
ROUTINE(raw_clone, CLONE("mov x8, " NUMBER(SYS_clone)));
ROUTINE(reusing_clone, CLONE("mov x3, " NUMBER(SYS_clone) "; mov x8, 5; mov x8, x3"));
ROUTINE(jumping_clone, CLONE("cbz x0, 2f; mov x8, " NUMBER(SYS_clone) "; b 3f;"
			     "2: mov x8, " NUMBER(SYS_getpid) "; 3:"));
#define READY(call) "mov x8, " NUMBER(call) "; cmp x0, 0;"
ROUTINE(branching_clone, CLONE(READY(SYS_clone) "b.ne 3f; mov x8, " NUMBER(SYS_getpid) "; 3:"));
ROUTINE(passing_clone, CLONE(READY(SYS_clone) "cbz x0, 1f"));
ROUTINE(forking_clone, CLONE(READY(SYS_clone) "b.ne 3f; svc 0; ret; 3:"));
ROUTINE(selecting_clone, CLONE(READY(SYS_clone) "csel x8, x8, xzr, ne"));
ROUTINE(skipped_exec, READY(SYS_execve) "b.ne 1f; svc 0; 1: ret");
ROUTINE(untaken_exec, READY(SYS_execve) "cbz x0, 1f; ret; 1: svc 0; ret");
ROUTINE(pushing_clone, "mov x9, x2; mov x8, " NUMBER(SYS_clone) "; sub sp, sp, 16; svc 0; cbz x0, 1f;"
		       "add sp, sp, 16; ret; 1: blr x9; mov x8, " NUMBER(SYS_exit) "; svc 0; brk 0");
ROUTINE(foreign_clone, CLONE("mov x8, " NUMBER(SYS_clone)));
#define UNMAP "add sp, x0, 4096; mov x8, " NUMBER(SYS_munmap) "; svc 0; mov x0, 0;"
ROUTINE(looping_exit, UNMAP "mov x8, " NUMBER(SYS_exit_group) "; 1: svc 0; b 1b");
ROUTINE(copying_exit, "mov x3, " NUMBER(SYS_exit_group) ";" UNMAP "mov x8, x3; svc 0; brk 0");
#else
ROUTINE(raw_call, "push {r7, lr}; mov r7, r3; svc 0; pop {r7, pc}");
#define CLONE(setting) "push {r7, lr};" setting "; svc 0; cmp r0, #0; beq 1f; pop {r7, pc};" \
		       "1: blx r2; movs r7, #" NUMBER(SYS_exit) "; svc 0; udf 0"
ROUTINE(raw_clone, CLONE("movs r7, #" NUMBER(SYS_clone)));
ROUTINE(reusing_clone, CLONE("movs r3, #" NUMBER(SYS_clone) "; mov r7, #5; mov r7, r3"));
ROUTINE(jumping_clone, CLONE("cmp r0, #0; beq 2f; movs r7, #" NUMBER(SYS_clone) "; b 3f;"
			     "2: movs r7, #" NUMBER(SYS_getpid) "; 3:"));
#define READY(call) "movs r7, #" NUMBER(call) "; cmp r0, #0;"
ROUTINE(branching_clone, CLONE(READY(SYS_clone) "bne 3f; movs r7, #" NUMBER(SYS_getpid) "; 3:"));
ROUTINE(passing_clone, CLONE(READY(SYS_clone) "beq 1f"));
ROUTINE(forking_clone, CLONE(READY(SYS_clone) "bne 3f; svc 0; pop {r7, pc}; 3:"));
ROUTINE(selecting_clone, CLONE(READY(SYS_clone) "it eq; moveq r7, #" NUMBER(SYS_getpid)));
ROUTINE(skipped_exec, "push {r7, lr};" READY(SYS_execve) "bne 1f; svc 0; 1: pop {r7, pc}");
ROUTINE(untaken_exec, "push {r7, lr};" READY(SYS_execve) "beq 1f; pop {r7, pc}; 1: svc 0; pop {r7, pc}");
ROUTINE(pushing_clone, CLONE("movs r7, #" NUMBER(SYS_clone)));
ROUTINE(foreign_clone, CLONE("movs r7, #" NUMBER(SYS_clone)));
#define UNMAP "add r2, r0, #4096; mov sp, r2; movs r7, #" NUMBER(SYS_munmap) "; svc 0; movs r0, #0;"
ROUTINE(looping_exit, UNMAP "movs r7, #" NUMBER(SYS_exit_group) "; 1: svc 0; b 1b");
ROUTINE(copying_exit, "movs r3, #" NUMBER(SYS_exit_group) ";" UNMAP "mov r7, r3; svc 0; udf 0");
#endif
#endif
// clang-format on

#ifndef ONLY_ROUTINES

#define TRACED __attribute__((noipa))
#define ALLOW(call) \
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), \
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

static __typeof__(raw_clone) *const clones[] = { raw_clone,	  reusing_clone, jumping_clone,
						 branching_clone, passing_clone, forking_clone,
						 selecting_clone, pushing_clone };
#define CHILDREN (int)(sizeof(clones) / sizeof(*clones))
static char stacks[CHILDREN][64 * 1024] __attribute__((aligned(16)));
static _Atomic int finished;

TRACED void leaf(const char *text)
{
}

TRACED int work(void)
{
	for (int i = 0; i < 5000; i++)
		leaf("");
	return 0;
}

TRACED int child(void)
{
	work();
	return !++finished;
}

/* As a compiler uses such an instruction: every other register stays live across it. */
static int confine(double live)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		ALLOW(SYS_exit_group),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
	};
	struct sock_fprog filter = { sizeof(rules) / sizeof(*rules), rules };
	long result = SYS_seccomp;

#ifdef __x86_64__
	register double kept __asm__("xmm0") = live;

	__asm__ volatile("syscall"
			 : "+a"(result), "+x"(kept)
			 : "D"(SECCOMP_SET_MODE_FILTER), "S"(0), "d"(&filter)
			 : "rcx", "r11", "memory");
	result |= kept != live;
#else
	result = raw_call(SECCOMP_SET_MODE_FILTER, 0, (long)&filter, result);
#endif
	return result;
}

static int share(long flags)
{
	for (int i = 0; i < CHILDREN; i++) {
		if (clones[i](CLONE_VM | flags, stacks + i + 1, child) < 0)
			return 1;
	}
	work();
	while (finished < CHILDREN)
		sched_yield();
	while (wait(NULL) > 0)
		;
	return work();
}

/* The clone fails, so nothing comes of the child that was foreseen. */
static int vfork_after_failed_clone(void)
{
	if (raw_clone(CLONE_VM | CLONE_THREAD, stacks + 1, child) >= 0)
		return 1;
	if (!vfork())
		_exit(work());
	return wait(NULL) < 0 || work();
}

/* Memory with nothing usable for a long way on either side. */
static char *map_alone(long size)
{
	const long margin = 1 << 20;
	char *start = mmap(NULL, 2 * margin + size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	mprotect(start + margin, size, PROT_READ | PROT_WRITE);
	return start + margin;
}

#define UNTRACED __attribute__((no_instrument_function, no_stack_protector))

UNTRACED static int ask_for_mask(void)
{
	raw_call(SIG_BLOCK, 0, 0, SYS_rt_sigprocmask);
	return 0;
}

static char *working[] = { "/proc/self/exe", "work", NULL };

UNTRACED static int become_worker(void)
{
	return raw_call((long)working[0], (long)working, (long)&working[2], SYS_execve);
}

static int await_child(long started)
{
	int status;

	return started < 0 || wait(&status) < 0 || status;
}

static int pass_bad_pointers(char **words)
{
	char *bad = map_alone(0), *has_bad[] = { "A=1", bad, NULL };
	char **environments[] = { (char **)bad, has_bad };
	int wrong = 0;

	for (int i = 0; i < 2; i++) {
		char *path = i ? bad : NULL;

		wrong |= raw_call((long)path, (long)words, 0, SYS_execve) != -EFAULT;
		wrong |= raw_call((long)"/bin/false", (long)words, (long)environments[i],
				  SYS_execve) != -EFAULT;
		wrong |= execve("/bin/false", words, environments[i]) != -1 || errno != EFAULT;
	}
	return wrong;
}

/* A page that has been read once is read with plain loads, unless the fault could not be caught. */
static int pass_unmapped_string(void)
{
	char *page = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	unsigned long long all = -1;

	leaf(page);
	leaf(page);
#ifdef __x86_64__
	long result = SYS_rt_sigprocmask;
	register long size __asm__("r10") = sizeof(all);

	__asm__ volatile("syscall"
			 : "+a"(result)
			 : "D"(SIG_BLOCK), "S"(&all), "d"(0), "r"(size)
			 : "rcx", "r11", "memory");
#endif
	munmap(page, 4096);
	leaf(page);
	return 0;
}

int main(int argc, char **argv)
{
	/* So often that --mode=first would take its jump out. */
	for (int i = 0; i < 40000 && !strcmp(argv[1], "strict"); i++)
		raw_call(0, 0, 0, SYS_getpid);
	if (raw_call(0x2000, 64, 0, SYS_clone3) >= 0)
		return 1;
	skipped_exec("/bin/false", argv, argv + argc);
	untaken_exec("/bin/false", argv, argv + argc);
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	if (!strcmp(argv[1], "filter"))
		_exit(confine(argc * 1.5) || work());
	if (!strcmp(argv[1], "strict"))
		raw_call(raw_call(PR_SET_SECCOMP, SECCOMP_MODE_STRICT, 0, SYS_prctl) || work(), 0,
			 0, SYS_exit);
	if (!strcmp(argv[1], "processes"))
		return share(SIGCHLD);
	if (!strcmp(argv[1], "vfork"))
		return share(CLONE_VFORK | SIGCHLD);
	if (!strcmp(argv[1], "threads"))
		return share(CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM);
	if (!strcmp(argv[1], "failure"))
		return vfork_after_failed_clone();
	if (!strcmp(argv[1], "looping"))
		looping_exit(map_alone(1 << 16), 1 << 16);
	if (!strcmp(argv[1], "copying"))
		copying_exit(map_alone(1 << 16), 1 << 16);
	if (!strcmp(argv[1], "foreign"))
		return await_child(foreign_clone(CLONE_VM | CLONE_SETTLS | SIGCHLD, stacks + 1,
						 ask_for_mask, map_alone(0)));
	if (!strcmp(argv[1], "spawn"))
		return await_child(raw_clone(CLONE_VM | CLONE_VFORK | SIGCHLD,
					     map_alone(1 << 16) + 1024, become_worker));
	if (!strcmp(argv[1], "pointers"))
		return pass_bad_pointers(argv);
	if (!strcmp(argv[1], "mask"))
		return pass_unmapped_string();
	if (!strcmp(argv[1], "exec")) {
		char *words[] = { argv[0], "work", NULL };

		return raw_call((long)"/missing", (long)words, 0, SYS_execve) != -2 ||
		       raw_call((long)argv[0], (long)words, (long)&words[2], SYS_execve);
	}
	return work();
}
#endif
