// A loop of tail calls takes no stack, however long it runs, and so must its trace.
// needs: tail-calls
// flags: -O2 -foptimize-sibling-calls
// view: report
// calls: main=1 ping=300000 pong=300000 show=1
#include "hazard.h"

long pong(long left, long sum);

TRACED long ping(long left, long sum)
{
	EFFECT();
	return pong(left, sum + left);
}
TRACED long pong(long left, long sum)
{
	EFFECT();
	return left > 1 ? ping(left - 1, sum % 1000) : sum;
}
TRACED void show(long value)
{
	SAY("%ld\n", value);
}

int main(void)
{
	show(ping(300000, 0));
}
