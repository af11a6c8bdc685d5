/* Structs by value and behind pointers, for -a and for specs that go by names. */
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

/* So that no call is dropped or specialised. */
#define KEEP __attribute__((weak))

enum verb { GET, PUT };

struct header {
	long id;
	enum verb verb;
};

struct request {
	struct header header;
	const char *path;
	char tag[4];
	int level : 5;
	unsigned is_urgent : 1;
	short sizes[3];
	struct request *next;
	union {
		int number;
		char *text;
	} body;
};

struct point {
	float x, y;
	int weight;
};

struct device {
	int unit;
	volatile int status;
};

struct edge {
	long first, second;
};

static struct request last = { { 2, PUT }, "/last", "abcd", -3, 1, { 4, 5, 6 }, NULL, { 9 } };

KEEP struct request *serve(struct request *req, int count)
{
	return req == &last || count ? NULL : req->next;
}

KEEP struct point shift(int before, struct point point, double by)
{
	return (struct point){ point.x + (float)by, point.y, point.weight + before };
}

KEEP int fetch(struct header *out, size_t *length, char *buffer, int flags)
{
	*out = (struct header){ 1234567, PUT };
	*length = strlen(strcpy(buffer, "fetched"));
	return flags;
}

KEEP void touch(struct device *device, volatile struct header *registers, struct edge *edge)
{
	__asm__ volatile("" : : "r"(device), "r"(registers), "r"(edge));
}

int main(void)
{
	struct request first = {
		{ 1234567, GET }, "/first", "ab", 7, 0, { 1, 2, 3 }, &last, { 8 }
	};
	char *pages =
		mmap(NULL, 0x20000, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct header header = { 0 };
	char buffer[16] = "";
	size_t length = 0;

	serve(&first, 0);
	serve(&last, 1);
	serve(NULL, 2);
	serve((void *)16, 3);
	shift(1, (struct point){ 1.5F, 2.5F, 3 }, 1);
	fetch(&header, &length, buffer, 0);
	mprotect(pages + 0x10000, 0x10000, PROT_NONE);
	touch(&(struct device){ 1, 2 }, &header, (void *)(pages + 0x10000 - sizeof(long)));
	return 0;
}
