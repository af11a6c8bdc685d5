/*
 * A library that single-steps a function, by the trap flag. It keeps a shadow stack as the
 * processor would, and at each instruction compares an unwinder's backtrace with that.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/rseq.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>
#include <unwind.h>

#define TRAP_FLAG 0x100
#define LONGEST_INSTRUCTION 15
#define MAX_DEPTH 64

struct trace {
	uintptr_t frames[MAX_DEPTH];
	int count;
};

static __typeof__(&_Unwind_Backtrace) walk;
static __typeof__(&_Unwind_GetIP) get_address;
static bool is_late; /* it takes the rules of the byte before an interrupted instruction */
static struct trace roots; /* the callers of step_through() */
static struct {
	const uintptr_t *slot;
	uintptr_t pushed;
} shadow[MAX_DEPTH];
static int depth;
static bool has_called, has_started;
static sigjmp_buf gone_astray;
static char handler_stack[1 << 20];
static long steps, in_areas, in_libmcount, in_islands, in_slides, checked, wrong, edited;

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *data)
{
	struct trace *trace = data;

	if (trace->count == MAX_DEPTH || !get_address(context))
		return _URC_END_OF_STACK;
	trace->frames[trace->count++] = get_address(context);
	return _URC_NO_REASON;
}

static void on_fault(int number)
{
	siglongjmp(gone_astray, number);
}

static bool is_in_area(uintptr_t address)
{
	struct dl_find_object found;

	return _dl_find_object((void *)address, &found) ||
	       memcmp(found.dlfo_map_start, ELFMAG, SELFMAG) != 0;
}

/*
 * The frames are those of the shadow stack, and perhaps one more: that of the instruction which a
 * thunk stands for. If it is a call that has just been made, it takes the place of that call's.
 */
static bool is_right(const struct trace *trace, uintptr_t pc)
{
	int last = trace->count, first = 0;

	while (first < last && trace->frames[first++] != pc)
		;
	for (int i = roots.count; i-- > 1;) {
		if (last == first || trace->frames[--last] != roots.frames[i])
			return false;
	}
	bool has_spare = last - first == depth + 1, may_differ = !has_spare;

	if (last - first != depth && !has_spare)
		return false;
	for (int i = 0; i < depth; i++) {
		uintptr_t frame = trace->frames[--last], expected = *shadow[i].slot;

		if (frame != expected && has_spare) {
			has_spare = false;
			frame = trace->frames[--last];
		}
		if (frame == expected)
			continue;
		if (!may_differ || (expected - frame >= LONGEST_INSTRUCTION && pc != expected + 1))
			return false;
		may_differ = false;
	}
	return true;
}

static void show(uintptr_t address)
{
	Dl_info info;

	if (dladdr((void *)address, &info))
		fprintf(stderr, " %s+%#lx", basename(info.dli_fname),
			address - (uintptr_t)info.dli_fbase);
	else
		fprintf(stderr, " %#lx", address);
}

static void check_backtrace(uintptr_t pc)
{
	static struct trace trace;

	trace.count = 0;
	checked++;
	if (!sigsetjmp(gone_astray, 0))
		walk(add_frame, &trace);
	if (is_right(&trace, pc) || wrong++ >= 3)
		return;
	fprintf(stderr, "at");
	show(pc);
	fprintf(stderr, " (%016lx), %d deep:", __builtin_bswap64(*(uint64_t *)pc), depth);
	for (int i = 0; i < trace.count; i++)
		show(trace.frames[i]);
	fprintf(stderr, "\n");
}

/* Whether it is a module's, but has rules of tracer's. */
static bool is_described_anew(const uint8_t *code)
{
	struct dl_find_object here, module;

	if (is_in_area((uintptr_t)code))
		return false;
	_dl_find_object((void *)code, &here);
	_dl_find_object(here.dlfo_map_start, &module);
	return here.dlfo_eh_frame != module.dlfo_eh_frame;
}

/* Islands and slides are counted by the way into them, since a handler may be taken past. */
static void count_step(const uint8_t *code)
{
	struct dl_find_object here;

	steps++;
	if (is_in_area((uintptr_t)code)) {
		in_areas++;
		return;
	}
	_dl_find_object((void *)code, &here);
	in_libmcount += strstr(here.dlfo_link_map->l_name, "libmcount") != NULL;
	in_islands += *code == 0xeb && is_described_anew(code + 2 + (int8_t)code[1]);
	in_slides += *code == 0x54 && is_described_anew(code + 1);
}

static void follow_shadow_stack(const uint8_t *code, const uintptr_t *stack)
{
	static const uint8_t prefixes[] = { 0x66, 0x67, 0xf2, 0xf3, 0x3e, 0x64 };

	while (memchr(prefixes, *code, sizeof(prefixes)) || (*code & 0xf0) == 0x40)
		code++;
	has_called = *code == 0xe8 || (*code == 0xff && (code[1] & 0x38) == 0x10);
	if (*code == 0xc3 || *code == 0xc2) {
		edited += shadow[depth - 1].pushed != *stack;
		depth -= shadow[depth - 1].slot == stack;
	}
}

/* No trap would follow the call, and none must be blocked. */
static void make_system_call(ucontext_t *context)
{
	greg_t *registers = context->uc_mcontext.gregs;
	long result = 0;

	if (registers[REG_RAX] != SYS_rt_sigprocmask)
		result = syscall(registers[REG_RAX], registers[REG_RDI], registers[REG_RSI],
				 registers[REG_RDX], registers[REG_R10], registers[REG_R8],
				 registers[REG_R9]);
	else if (registers[REG_RDX])
		*(uint64_t *)registers[REG_RDX] = 0;
	registers[REG_RAX] = result == -1 ? -errno : result;
	registers[REG_RIP] += 2;
}

static bool may_be_jump(const uint8_t *code)
{
	return (*code & 0xf0) == 0x70 || (*code & 0xf0) == 0xe0 || memchr(code, 0xff, 2) ||
	       (*code == 0x0f && (code[1] & 0xf0) == 0x80);
}

/*
 * LLVM's unwinder goes wrong in any compiled code where the rules change, and so in the hooks too.
 * In added code it may do so only where it would untraced: after a pop of an epilogue.
 */
static bool suits_late_unwinder(const greg_t *before, const greg_t *registers)
{
	const uint8_t *last = (const uint8_t *)before[REG_RIP];

	if (is_in_area((uintptr_t)registers[REG_RIP]))
		return !is_in_area((uintptr_t)last) || (*last & 0xf8) != 0x58;
	return !may_be_jump(last) && registers[REG_RSP] == before[REG_RSP] &&
	       registers[REG_RBP] == before[REG_RBP];
}

static void on_trap(int number, siginfo_t *info, void *context)
{
	static greg_t before[NGREG];
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
	const uint8_t *code = (const uint8_t *)registers[REG_RIP];
	const uintptr_t *stack = (const uintptr_t *)registers[REG_RSP];

	if (has_called) {
		shadow[depth].slot = stack;
		shadow[depth++].pushed = *stack;
		has_started = true;
	}
	if (has_started && !depth) {
		registers[REG_EFL] &= ~TRAP_FLAG;
		return;
	}
	if (depth)
		count_step(code);
	if (depth && (!is_late || suits_late_unwinder(before, registers)))
		check_backtrace((uintptr_t)code);
	memcpy(before, registers, sizeof(before));
	follow_shadow_stack(code, stack);
	if (!memcmp(code, "\x0f\x05", 2)) {
		make_system_call(context);
		on_trap(number, info, context);
	}
}

/* A restartable sequence would never get past its first step. Its users must not notice. */
static void disarm_restarts(void)
{
	struct rseq *area = (void *)((char *)__builtin_thread_pointer() + __rseq_offset);

	if (__rseq_size && !syscall(SYS_rseq, area, __rseq_size < 32 ? 32 : __rseq_size,
				    RSEQ_FLAG_UNREGISTER, RSEQ_SIG))
		area->cpu_id = 0;
}

/* libunwind's takes a return address and an interrupted instruction at that address for the same.
 */
static void disable_cache(void *library)
{
	int (*set_policy)(void *space, int policy) = dlsym(library, "_ULx86_64_set_caching_policy");

	if (set_policy)
		set_policy(*(void **)dlsym(library, "_ULx86_64_local_addr_space"), 0);
}

/* As with glibc's handler for cancellation, libmcount then has no say before this one runs. */
static void set_handler_by_system_call(void)
{
	struct {
		void *handler;
		unsigned long rest[3];
	} action;

	syscall(SYS_rt_sigaction, SIGTRAP, NULL, &action, sizeof(long));
	action.handler = on_trap;
	syscall(SYS_rt_sigaction, SIGTRAP, &action, NULL, sizeof(long));
}

void step_through(void (*function)(void), const char *unwinder)
{
	void *library = dlopen(unwinder, RTLD_NOW);

	if (!library) {
		fprintf(stderr, "%s\n", dlerror());
		exit(1);
	}
	walk = dlsym(library, "_Unwind_Backtrace");
	get_address = dlsym(library, "_Unwind_GetIP");
	is_late = strstr(unwinder, "libunwind.so.1");
	disable_cache(library);
	walk(add_frame, &roots);
	while (roots.frames[1] != (uintptr_t)__builtin_return_address(0))
		memmove(roots.frames, roots.frames + 1, --roots.count * sizeof(*roots.frames));
	/* The traps go on where signals would be blocked, and there libmcount has a small stack. */
	sigaltstack(&(stack_t){ .ss_sp = handler_stack, .ss_size = sizeof(handler_stack) }, NULL);
	sigaction(
		SIGTRAP,
		&(struct sigaction){ .sa_sigaction = on_trap, .sa_flags = SA_SIGINFO | SA_ONSTACK },
		NULL);
	sigaction(SIGSEGV, &(struct sigaction){ .sa_handler = on_fault, .sa_flags = SA_NODEFER },
		  NULL);
	if (strstr(unwinder, "libgcc"))
		set_handler_by_system_call();
	disarm_restarts();
	__asm__ volatile("pushf; orl %0,(%%rsp); popf; nop" : : "i"(TRAP_FLAG) : "memory");
	function();
	printf("steps=%ld areas=%ld libmcount=%ld islands=%ld slides=%ld checked=%ld wrong=%ld edited=%ld\n",
	       steps, in_areas, in_libmcount, in_islands, in_slides, checked, wrong, edited);
}
