/*
 * A fiber with arguments on the stack, whose own stack is the last local of the function that made
 * it.
 */
#include <stdio.h>
#include <ucontext.h>

#define TRACED __attribute__((noinline))

static ucontext_t home, away;

TRACED static void say(int number)
{
	printf("%d\n", number);
}

TRACED static void fiber(int a, int b, int c, int d, int e, int f, int g, int h)
{
	say(a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h);
}

int main(void)
{
	char stack[65536];

	getcontext(&away);
	away.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	away.uc_link = &home;
	makecontext(&away, (void (*)(void))fiber, 8, 1, 2, 3, 4, 5, 6, 7, 8);
	swapcontext(&home, &away);
	say((int)away.uc_stack.ss_size);
	return 0;
}
