// Throws through destructors and a rethrow. It needs no header of either C++ library.
#include <stdio.h>

#define TRACED __attribute__((noipa))

static int destroyed;

extern "C" {
TRACED void tidy(void)
{
	destroyed++;
}

struct Guard {
	~Guard()
	{
		tidy();
	}
};

TRACED void thrower(int value)
{
	Guard guard;

	throw value;
}

TRACED void rethrower(int value)
{
	try {
		thrower(value);
	} catch (...) {
		throw;
	}
}

TRACED int catcher(int value)
{
	try {
		rethrower(value);
	} catch (int caught) {
		return caught;
	}
	return 0;
}
}

int main()
{
	int sum = 0;

	for (int i = 1; i <= 3; i++)
		sum += catcher(i);
	printf("%d %d\n", sum, destroyed);
}
