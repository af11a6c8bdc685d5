/* Has stepper.c step through each kind of code that tracer adds or moves. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

#define KEPT __attribute__((noinline))

void step_through(void (*function)(void), const char *unwinder);

/* In tight.S. */
long pops_at_a_target(long), slides(long), fills_red_zone(long), calls_densely(long),
	calls_pointers_densely(long), counts_down(long), leaves_if_odd(long), calls_at_once(long),
	passes_pointer(long);

static volatile long sum;

KEPT long leaf(long x)
{
	return x * 3 + sum;
}

static long (*volatile pointer)(long) = leaf;

KEPT long keeps_registers(long x)
{
	long first = leaf(x), second = pointer(first);

	return first * second + leaf(second) + x;
}

KEPT long has_a_frame(long x)
{
	volatile char bytes[x + 1];

	bytes[x] = 1;
	return leaf(bytes[x]) + 1;
}

KEPT long switches(long x)
{
	switch (x) {
	case 0:
		return leaf(x) + 1;
	case 1:
		return sum * 7;
	case 2:
		return keeps_registers(x);
	case 3:
		return pointer(x);
	case 4:
		return sum ^ 9;
	default:
		return 0;
	}
}

KEPT long parses(const char *text)
{
	return strtol(text, NULL, 10);
}

KEPT int compare(const void *a, const void *b)
{
	return strcmp(a, b);
}

/* It asks for nothing, by an instruction that a branch reaches too. */
KEPT long calls_the_kernel(long x)
{
	register long size __asm__("r10") = sizeof(long);
	long result = SYS_rt_sigprocmask;

	__asm__ volatile("test $1, %%dil; jnz 1f; xor %%edi, %%edi; 1: syscall"
			 : "+a"(result), "+D"(x)
			 : "S"(0L), "d"(0L), "r"(size)
			 : "rcx", "r11", "memory");
	return result + x;
}

KEPT void work(void)
{
	char words[][2] = { "2", "1" };

	for (long i = 0; i < 4; i++) {
		sum += switches(i) + has_a_frame(i) + pops_at_a_target(i) + slides(i);
		sum += fills_red_zone(i) + calls_densely(i) + calls_pointers_densely(i);
		sum += counts_down(i) + leaves_if_odd(i) + calls_at_once(i);
		sum += passes_pointer(i) + calls_the_kernel(i);
		sum %= 1000003;
	}
	qsort(words, 2, sizeof(*words), compare);
	sum += parses(words[0]);
}

int main(int argc, char **argv)
{
	if (argc > 2 && puts("waiting") && !fflush(stdout))
		getchar();
	step_through(work, argv[argc - 1]);
	printf("sum=%ld\n", sum);
}
