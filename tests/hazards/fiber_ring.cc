// Fibers on stacks above main's frames switch straight to each other, and throw after resuming.
// needs: landing-pads
// calls: main=1 body=3 round_trip=12 pass=12 fail=12 recover=12 finish=1
// edges: round_trip>pass=12 main>finish=1
#include "hazard.h"
#include <ucontext.h>

enum { FIBERS = 3, STACK_SIZE = 128 * 1024 };
static ucontext_t home, fibers[FIBERS];

TRACED void pass(int id)
{
	swapcontext(&fibers[id], &fibers[(id + 1) % FIBERS]);
}
TRACED void fail(int id)
{
	throw id;
}
TRACED void recover(int id)
{
	SAY("fiber %d\n", id);
}
TRACED void finish()
{
	SAY("done\n");
}

TRACED void round_trip(int id)
{
	pass(id);
	fail(id);
}

TRACED void body(int id)
{
	for (int round = 0; round < 4; round++) {
		try {
			round_trip(id);
		} catch (int caught) {
			recover(caught);
		}
	}
}

int main()
{
	char stacks[FIBERS][STACK_SIZE];
	for (int id = 0; id < FIBERS; id++) {
		getcontext(&fibers[id]);
		fibers[id].uc_stack.ss_sp = stacks[id];
		fibers[id].uc_stack.ss_size = STACK_SIZE;
		fibers[id].uc_link = id + 1 < FIBERS ? &fibers[id + 1] : &home;
		makecontext(&fibers[id], reinterpret_cast<void (*)()>(body), 1, id);
	}
	swapcontext(&home, &fibers[0]);
	finish();
}
