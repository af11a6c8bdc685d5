/* Runs restartable sequences that lie where hooks would go, and then prints their code. */
#include <stdint.h>
#include <stdio.h>

extern const struct descriptor {
	uint64_t version, start, size, abort;
} __start___rseq_cs[], __stop___rseq_cs[];

void at_entry(long *word), before_return(long *word), with_exit(long *word), lends(long *word);

/* The instruction at 0 arms the sequence from 1 to 2, which aborts to 3. */
#ifdef __arm__
#define WIDE ".long "
#define END_WIDE ", 0\n"
#else
#define WIDE ".quad "
#define END_WIDE "\n"
#endif
#define FUNCTION(name, before, arming, sequence, after) \
	__asm__(".text; .p2align 4; .globl " #name "; .type " #name ", %function\n" #name \
		":\n" before "\n0:" arming "\n1:" sequence "\n2:" after "\n3:" RETURN "\n" \
		".size " #name ", . - " #name "\n" \
		".pushsection __rseq_cs, \"aw\"; .balign 32\n" WIDE "1b - 0b" END_WIDE WIDE \
		"1b" END_WIDE WIDE "2b - 1b" END_WIDE WIDE "3b" END_WIDE ".popsection")

#if defined __x86_64__
#define RETURN "ret"
FUNCTION(at_entry, "xor %eax,%eax", "mov %rax,(%rdi)", "mov (%rdi),%rax; mov %rax,(%rdi)", RETURN);
FUNCTION(before_return, "mov $1,%eax", "mov %rax,(%rdi)", "inc %rax; mov %rax,-8(%rsp)", RETURN);
FUNCTION(with_exit, "mov $1,%eax", "mov %rax,(%rdi)", "test %eax,%eax; jz leaf; mov %rax,(%rdi)",
	 "mov $1,%eax; ret");
FUNCTION(lends, "push %rdi; mov $1,%eax", "mov %rax,(%rdi)", ".rept 9; inc %rax; .endr",
	 "pop %rdi; call leaf; ret");
#elif defined __aarch64__
#define RETURN "ret"
FUNCTION(at_entry, "", "str xzr, [x0]", "ldr x1, [x0]; str x1, [x0]", RETURN);
FUNCTION(before_return, "nop", "str xzr, [x0]", "cbnz x0, 2f; ret; str x1, [x0]", RETURN);
FUNCTION(with_exit, "nop", "str xzr, [x0]", "cbz x0, leaf; str x1, [x0]", RETURN);
FUNCTION(lends, "4: mov x1, #1", "str xzr, [x0]", "cbz x0, 4b; str x1, [x0]", RETURN);
#else
#define RETURN "bx lr"
__asm__(".syntax unified");
#ifdef __thumb__
__asm__(".thumb");
#endif
FUNCTION(at_entry, "", "str r1, [r0]", "ldr r1, [r0]; str r1, [r0]", RETURN);
FUNCTION(before_return, "push {r4, lr}; mov r1, r0", "str r1, [r0]", "mov r1, r0; str r4, [sp]",
	 "pop {r4, pc}");
FUNCTION(with_exit, "mov r1, r0; mov r1, r0", "str r1, [r0]", "cmp r0, #0; beq leaf; str r1, [r0]",
	 "mov r1, r0; bx lr");
FUNCTION(lends, "push {r4, lr}; mov r1, r0", "str r1, [r0]", ".rept 9; mov r1, r0; .endr",
	 "bl leaf; pop {r4, pc}");
#endif

__attribute__((noipa)) void leaf(void)
{
}

int main(void)
{
	long word = 0;

	at_entry(&word);
	before_return(&word);
	with_exit(&word);
	lends(&word);
	for (const struct descriptor *each = __start___rseq_cs; each < __stop___rseq_cs; each++) {
		/* In the place of its version, it has the size of the instruction that arms it. */
		const uint8_t *start = (const uint8_t *)(uintptr_t)each->start;

		for (const uint8_t *at = start - each->version; at < start + each->size; at++)
			printf("%02x", *at);
		puts("");
	}
	return 0;
}
