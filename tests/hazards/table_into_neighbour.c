// Hand-written code jumps through a relative table into another function's first bytes.
// needs: sse2
// calls: main=1
#include "hazard.h"

long from_zero(long), from_300(long);

__asm__(".text\n"
	".p2align 4\n.globl from_zero\n.type from_zero, @function\n"
	"from_zero: xor %eax, %eax\n"
	".Lshared: add %rdi, %rax; add $11, %rax; ret\n"
	".size from_zero, . - from_zero\n"
	".p2align 4\n.globl from_300\n.type from_300, @function\n"
	"from_300: mov $300, %eax; lea .Ltable(%rip), %rcx\n"
	"movslq (%rcx), %rdx; add %rcx, %rdx; jmp *%rdx\n"
	".size from_300, . - from_300\n"
	".section .rodata\n.p2align 2\n.Ltable: .long .Lshared - .Ltable\n.text\n");

int main(void)
{
	CHECK(from_zero(1) == 12);
	CHECK(from_300(1) == 312);
}
