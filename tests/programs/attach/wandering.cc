/* Calls at random in every way that a hook meets, and open_window() at the step that argv[1] names.
 */
#include <csetjmp>
#include <cstdlib>
#include <cstring>

#define APART extern "C" __attribute__((noinline))

static volatile long total;
static unsigned seed = 1;
static long steps, opening;
static const char *volatile word = "word";

APART long wander(long depth);

APART void open_window(void)
{
	total = total + 1;
}

APART void close_window(void)
{
	total = total + 2;
}

APART long by_tail_call(long depth)
{
	total = total + 1;
	return wander(depth);
}

APART long by_pointer(long depth)
{
	long (*volatile next)(long) = wander;

	return next(depth);
}

APART int compare(const void *depth, const void *)
{
	return (int)wander(*(const long *)depth) & 1;
}

APART void by_library(long depth)
{
	long both[] = { depth, depth };

	qsort(both, 2, sizeof(long), compare);
}

APART void jump(jmp_buf back, long depth)
{
	wander(depth);
	longjmp(back, 1);
}

APART void by_jump(long depth)
{
	jmp_buf back;

	if (!setjmp(back))
		jump(back, depth);
}

APART void fail(long depth)
{
	throw wander(depth);
}

APART void by_exception(long depth)
{
	try {
		fail(depth);
	} catch (long) {
		total = total + 1;
	}
}

APART long wander(long depth)
{
	if (++steps == opening)
		open_window();
	if (steps == opening + 40)
		close_window();
	for (int i = 0; depth && i < 2; i++) {
		seed = seed * 1103515245 + 12345;
		switch (seed >> 16 & 15) {
		case 0:
			by_jump(depth - 1);
			break;
		case 1:
			by_exception(depth - 1);
			break;
		case 2 ... 5:
			by_library(depth - 1);
			break;
		case 6 ... 9:
			total = by_pointer(depth - 1);
			break;
		default:
			total = by_tail_call(depth - 1) + (long)strlen(word);
		}
	}
	return total;
}

int main(int, char **argv)
{
	opening = strtol(argv[1], nullptr, 10);
	wander(9);
}
