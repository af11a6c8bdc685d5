/* Functions whose arguments and results exercise the formats and the calling conventions. */
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __clang__
#define TRACED __attribute__((noinline, used))
#else
#define TRACED __attribute__((noipa))
#endif
#define USE(value) __asm__ volatile("" : : "m"(value) : "memory")

enum color { RED, GREEN = 2, BLUE = 4 };
struct pair {
	long x, y;
};
struct mixed {
	double weight;
	int count;
};
struct point {
	float x, y, z;
};
struct block {
	long words[6];
};

int counter;

TRACED int scalars(char letter, unsigned char byte, short negative, unsigned large, bool flag)
{
	return letter + byte + negative + (int)(large % 7) + flag;
}

TRACED enum color paint(enum color one, enum color both, enum color neither)
{
	return (one + both + neither) & BLUE;
}

TRACED const char *texts(const char *plain, const char *null, const char *bad, const char *edge)
{
	USE(null);
	USE(bad);
	USE(edge);
	return plain + 1;
}

TRACED int *pointers(int *variable, enum color (*function)(enum color, enum color, enum color))
{
	USE(function);
	return variable;
}

TRACED float floats(float a, double b, float c, int n, long double d, int m)
{
	return (float)(a + b + c + n + d + m);
}

TRACED long double third(long double x)
{
	return -x / 4;
}

TRACED long long many(int a, long long b, int c, int d, int e, int f, int g, int h, int i,
		      long long j)
{
	return a + b + c + d + e + f + g + h + i + j;
}

TRACED double spill(double a, double b, double c, double d, double e, double f, double g, double h,
		    double i, float j)
{
	return a + b + c + d + e + f + g + h + i + j;
}

TRACED struct block structs(int a, struct pair pair, struct mixed mixed, double b,
			    struct point point, float c, struct block block, int d)
{
	block.words[0] = a + pair.x + pair.y + mixed.count +
			 (long)(b + mixed.weight + point.x + point.y + point.z + c) + d;
	return block;
}

TRACED long inner(long n)
{
	USE(n);
	return n * 2;
}

TRACED long outer(long n)
{
	return inner(n + 1);
}

TRACED int compare(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

TRACED void touch(void)
{
	size_t size = (size_t)8 << 20;

	memset(mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0), 1, size);
	USE(size);
}

int main(void)
{
	long page = sysconf(_SC_PAGESIZE);
	char *edge = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
	int numbers[] = { 2, 1 };
	double sum = 0;

	memset(edge, 'e', page);
	mprotect(edge + page, page, PROT_NONE);
	sum += scalars('q', 200, -2, 4000000000U, true);
	sum += paint(GREEN, GREEN | BLUE, 9);
	sum += *texts("a\nb", NULL, edge + page, edge + page - 3);
	sum += *texts(edge, "", "", "");
	sum += *pointers(&counter, paint);
	sum += floats(1.5F, 2.5, 3.5F, 4, 5.25L, 6);
	sum += (double)third(5);
	sum += (double)many(1, 2, 3, 4, 5, 6, 7, 8, 9, -10);
	sum += spill(1, 2, 3, 4, 5, 6, 7, 8, 9, 10);
	sum += (double)structs(1, (struct pair){ 0 }, (struct mixed){ 0 }, 2, (struct point){ 0 },
			       3, (struct block){ 0 }, 4)
		       .words[0];
	for (long n = 1; n <= 3; n++)
		sum += (double)outer(n);
	sum += open("/absent", O_WRONLY | O_APPEND);
	signal(SIGUSR1, SIG_IGN);
	qsort(numbers, 2, sizeof(*numbers), compare);
	touch();
	return sum != 564.5;
}
