// Exceptions leave inlined bodies, and are caught in them and around them.
#include <unistd.h>

#define INLINED __attribute__((always_inline)) inline
#define APART __attribute__((noinline))

static volatile int turns;

APART void after()
{
	if (turns++ == 100)
		_exit(0);
}

INLINED void body()
{
	if (turns >= 0)
		throw 1;
}

INLINED void guard()
{
	try {
		body();
	} catch (int) {
	}
	after();
}

INLINED void passes_on()
{
	try {
		body();
	} catch (int) {
		throw;
	}
}

APART void thrower()
{
	throw 1;
}

INLINED void doomed()
{
	thrower();
}

APART int returns_from_handler()
{
	try {
		doomed();
	} catch (int) {
	}
	try {
		passes_on();
	} catch (int) {
		after();
		return 1;
	}
	return 0;
}

int main()
{
	guard();
	returns_from_handler();
	for (turns = 99;;) {
		try {
			body();
		} catch (int) {
		}
		after();
	}
}
