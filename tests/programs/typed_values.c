/* A call for each type of value, and one for each way in which a call can begin and end. */
#include <fcntl.h>
#include <math.h>
#include <setjmp.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum colour { RED, GREEN };

struct shape {
	struct {
		int x;
		double y;
	} corner;
	short sides[2];
	const char *label;
};

int table;
static jmp_buf landing;

#define TAKES(name, ...) \
	void name(__VA_ARGS__) \
	{ \
	}

TAKES(integers, int a, unsigned b, long c, uint64_t d, short e, int f)
TAKES(floats, float a, double b, double c, double d)
TAKES(texts, char a, const char *b, const char *c, const char *d)
TAKES(named, void *a, enum colour b, enum colour c)

TAKES(shapes, struct shape a, const struct shape *b)

int fill(char *text, size_t length)
{
	memset(text, 'a', length);
	return 7;
}

unsigned large(void)
{
	return 4000000000U;
}

void jump(void)
{
	longjmp(landing, 1);
}

void quit(void)
{
	exit(0);
}

int main(void)
{
	struct shape shape = { { -1, 2.5 }, { 3, 4 }, "kite" };
	char text[200] = "";

	shapes(shape, &shape);
	fill(text, sizeof(text) - 1);
	open("/no/such/file", O_RDONLY);
	integers(-5, 4000000000U, INT64_MIN, UINT64_MAX, -3, -2000000000);
	floats(1.5F, 0.1, 3, -INFINITY);
	texts('x', "\"q\" \\ \n\033 \xc3\xa9", "\xff", NULL);
	named(&table, GREEN, (enum colour)7);
	large();
	if (!setjmp(landing))
		jump();
	if (!fork())
		quit();
	wait(NULL);
	quit();
}
