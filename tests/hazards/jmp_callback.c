// longjmp out of a callback of libc, and then calls that come back through libc from further down.
// calls: main=1 sort=3 descend=12 give_up=3 search=3 match=3
// edges: main>sort=3 main>search=3 descend>descend=9
#include "hazard.h"
#include <search.h>
#include <setjmp.h>

static jmp_buf escape;

TRACED void give_up(void)
{
	longjmp(escape, 1);
}

TRACED void descend(int levels)
{
	if (levels > 1)
		descend(levels - 1);
	else if (levels == 1)
		give_up();
	SAY("not reached\n");
}

TRACED int compare(const void *a, const void *b)
{
	descend(4);
	return a < b;
}

TRACED int match(const void *a, const void *b)
{
	return *(const int *)a != *(const int *)b;
}

TRACED void sort(void)
{
	qsort((int[]){ 2, 1 }, 2, sizeof(int), compare);
}

TRACED int search(int key)
{
	return lfind(&key, &key, &(size_t){ 1 }, sizeof key, match) != NULL;
}

int main(void)
{
	for (volatile int round = 0; round < 3; round++) {
		if (setjmp(escape) == 0)
			sort();
		SAY("%d\n", search(round));
	}
}
