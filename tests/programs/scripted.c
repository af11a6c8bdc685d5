/*
 * Makes the calls that its argument spells: a letter from a to h calls a function, "." returns from
 * it, "p" calls getpid(), "z" sleeps for 2 ms, and "q" has the C library call back.
 */
#include <stdlib.h>
#include <unistd.h>

static const char *script;
static volatile int sink;

#define FUNCTIONS(X) X(ant, 0) X(bee, 1) X(cat, 0) X(dog, 1) X(eel, 0) X(fox, 1) X(gnu, 0) X(hen, 1)
#define DECLARE(name, is_large) void name(void);
#define LIST(name, is_large) name,

FUNCTIONS(DECLARE)
static void (*const functions[])(void) = { FUNCTIONS(LIST) };
int compare(const void *left, const void *right);

static inline __attribute__((always_inline)) void follow_script(void)
{
	for (char step; (step = *script) && (script++, step != '.');)
		if (step == 'p')
			sink = getpid();
		else if (step == 'z')
			usleep(2000);
		else if (step == 'q')
			qsort((int[]){ 0, 0 }, 2, sizeof(int), compare);
		else
			functions[step - 'a']();
}

/* A large function has over 1000 bytes, and any other under 500. */
#define DEFINE(name, is_large) \
	void name(void) \
	{ \
		follow_script(); \
		if (is_large) \
			__asm__ volatile(".rept 1000\n nop\n .endr"); \
	}

FUNCTIONS(DEFINE)

int compare(const void *left, const void *right)
{
	follow_script();
	return *(const int *)left - *(const int *)right;
}

int main(int argc, char **argv)
{
	script = argc > 1 ? argv[1] : "";
	follow_script();
	return 0;
}
