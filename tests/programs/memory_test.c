// Ends as Redis's crash report does: it cancels its threads, and then overwrites anonymous memory.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TRACED __attribute__((noipa))
#define MAPPINGS 256
#define CHUNK 4096

TRACED void copy(volatile char *to, const volatile char *from)
{
	for (int i = 0; i < CHUNK; i += sizeof(long))
		*(volatile long *)(to + i) = *(const volatile long *)(from + i);
}

static void test_chunk(char *chunk, const char *pattern)
{
	_Alignas(long) char saved[CHUNK];

	copy(saved, chunk);
	copy(chunk, pattern);
	copy(chunk, saved);
}

/* Redis spares no mapping, and so dies if the kernel meets its rseq area overwritten. */
TRACED int memtest_test_linux_anonymous_maps(void)
{
	unsigned long starts[MAPPINGS], ends[MAPPINGS], own = (unsigned long)pthread_self();
	FILE *maps = fopen("/proc/self/maps", "r");
	_Alignas(long) char line[CHUNK];
	int count = 0;

	while (count < MAPPINGS && fgets(line, sizeof(line), maps)) {
		char *dash;

		starts[count] = strtoul(line, &dash, 16);
		ends[count] = strtoul(dash + 1, NULL, 16);
		if (strstr(line, " rw-p ") && strstr(line, " 00:00 ") && !strstr(line, "stack") &&
		    (own < starts[count] || own >= ends[count]))
			count++;
	}
	memset(line, 0xa5, CHUNK);
	for (int i = 0; i < count; i++) {
		for (unsigned long at = starts[i]; at < ends[i]; at += CHUNK)
			test_chunk((char *)at, line);
	}
	return count;
}

static void *nothing(void *unused)
{
	return unused;
}

int main(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, nothing, NULL);
	pthread_cancel(thread);
	pthread_join(thread, NULL);
	_exit(!memtest_test_linux_anonymous_maps());
}
