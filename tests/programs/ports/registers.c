/*
 * Checks that registers reach a function, and come back from it, as they were. The first call takes
 * the slow path, and so do those that find the ring's limit. registers_ARCH.S has the other half.
 */
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { ROUNDS = 10000, FLAGS_MASK = 0xf, FLAGS_SHIFT = 28 };

#ifdef __aarch64__
enum { GENERAL_COUNT = 30, VECTOR_SIZE = 512, FIRST_SCRATCH = 9, LAST_SCRATCH = 17 };
#else
enum { GENERAL_COUNT = 13, VECTOR_SIZE = 256, FIRST_SCRATCH = 12, LAST_SCRATCH = 12 };
#endif

struct registers {
	_Alignas(16) unsigned char vectors[VECTOR_SIZE];
	uintptr_t general[GENERAL_COUNT];
	uintptr_t flags;
};

struct registers passed, received, returned, got_back;

void call_plain(void);
void call_profiled(void);

static void fill(struct registers *registers, uint32_t *seed)
{
	for (size_t i = 0; i < sizeof(*registers) / sizeof(*seed); i++) {
		*seed = *seed * 1664525 + 1013904223;
		memcpy((char *)registers + i * sizeof(*seed), seed, sizeof(*seed));
	}
	registers->flags &= (uintptr_t)FLAGS_MASK << FLAGS_SHIFT;
}

/* A function that calls mcount may lose the scratch registers and the flags, traced or not. */
static int count_lost(const struct registers *sent, const struct registers *seen, int keeps_all)
{
	int lost = memcmp(sent->vectors, seen->vectors, VECTOR_SIZE) != 0;

	for (int i = 0; i < GENERAL_COUNT; i++) {
		if (keeps_all || i < FIRST_SCRATCH || i > LAST_SCRATCH)
			lost += sent->general[i] != seen->general[i];
	}
	return lost + (keeps_all && ((sent->flags ^ seen->flags) >> FLAGS_SHIFT & FLAGS_MASK));
}

int main(void)
{
	uint32_t seed = 1;
	int lost = 0;

	for (int round = 0; round < 2 * ROUNDS; round++) {
		fill(&passed, &seed);
		fill(&returned, &seed);
		if (round < ROUNDS)
			call_plain();
		else
			call_profiled();
		lost += count_lost(&passed, &received, round < ROUNDS) +
			count_lost(&returned, &got_back, round < ROUNDS);
	}
	printf("%d lost\n", lost);
	return 0;
}
