/* Probes where ARM and Thumb code has little room, or every register is in use. */
#include <stdio.h>
#include <sys/sdt.h>

#define KEEP __attribute__((noipa))
#define NAKED __attribute__((naked, noipa))

/* With the carry set, and the stack out of line. */
/* clang-format off */
NAKED int registers(void)
{
	__asm__("push {r4-r11, lr}\n"
		".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12\n mov r\\n, #\\n\n .endr\n"
		"mov lr, #13\n cmp r1, r0\n"
		STAP_PROBE_ASM(hard, registers, -4@ip -4@lr -4@r9 -4@r5)
		".irp n, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 14\n adcs r0, r0, r\\n\n .endr\n"
		"add r0, r0, #1\n pop {r4-r11, pc}");
}

NAKED void in_a_row(void)
{
	__asm__(STAP_PROBE_ASM(hard, one, ) STAP_PROBE_ASM(hard, two, ) STAP_PROBE_ASM(hard, three, )
		"bx lr");
}

NAKED void turns(int count)
{
	__asm__("1:\n" STAP_PROBE_ASM(hard, turn, -4@r0) "subs r0, r0, #1\n bne 1b\n bx lr");
}

/* It is a branch's target, and a load follows. */
NAKED int hemmed_in(const int *number)
{
	__asm__("push {r4, lr}\n mov r4, r0\n mov r1, r0\n mov r2, r0\n b 1f\n"
		"1:\n" STAP_PROBE_ASM(hard, hemmed_in, ) "ldr r0, [r4]\n pop {r4, pc}");
}
/* clang-format on */

KEEP void wide(long long in_pair, const long long *in_memory, double real, const char *text)
{
	STAP_PROBE5(hard, wide, in_pair, *in_memory, real, text, -7000000000LL);
}

int main(void)
{
	int sum = registers();

	wide(-5000000000, &(long long){ 6000000000 }, 1.5, "text");
	in_a_row();
	in_a_row();
	turns(2);
	printf("%d %d\n", sum, hemmed_in(&(int){ 7 }));
	return 0;
}
