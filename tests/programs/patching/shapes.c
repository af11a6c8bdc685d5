/* The library of app.c. */
#include <unistd.h>

int area(int side);

static __attribute__((noinline)) int square(int side)
{
	return side * side + (getpid() == 0);
}

int area(int side)
{
	return square(side) + 1;
}
