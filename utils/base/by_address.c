/* A radix sort that skips the digits on which all addresses agree, and a binary search. */
#include "utils/base/by_address.h"

#define DIGIT_BITS 11
#define DIGIT_VALUES (1U << DIGIT_BITS)

static uint64_t address_of(const void *items, size_t index, size_t item_size)
{
	uint64_t address;

	memcpy(&address, (const char *)items + index * item_size, sizeof(address));
	return address;
}

static void sort_by_digit(const char *from, char *to, size_t count, size_t item_size,
			  unsigned shift)
{
	size_t next[DIGIT_VALUES] = { 0 };
	size_t position = 0;

	for (size_t i = 0; i < count; i++)
		next[(address_of(from, i, item_size) >> shift) % DIGIT_VALUES]++;
	for (size_t digit = 0; digit < DIGIT_VALUES; digit++) {
		size_t run = next[digit];

		next[digit] = position;
		position += run;
	}
	for (size_t i = 0; i < count; i++) {
		size_t digit = (address_of(from, i, item_size) >> shift) % DIGIT_VALUES;
		char *place = to + next[digit]++ * item_size;

		/* Items are whole words, and a call of memcpy() for each costs more. */
		for (size_t at = 0; at < item_size; at += sizeof(uint64_t))
			memcpy(place + at, from + i * item_size + at, sizeof(uint64_t));
	}
}

void sort_by_address(void *items, size_t count, size_t item_size)
{
	uint64_t varying_bits = 0;
	bool is_sorted = true;

	for (size_t i = 1; i < count; i++) {
		uint64_t previous = address_of(items, i - 1, item_size);
		uint64_t address = address_of(items, i, item_size);

		varying_bits |= previous ^ address;
		is_sorted &= previous <= address;
	}
	if (is_sorted)
		return;

	AUTO_FREE char *spare = reallocate(NULL, count, item_size);
	char *from = items;
	char *to = spare;

	for (unsigned shift = 0; shift < 64; shift += DIGIT_BITS) {
		if ((varying_bits >> shift) % DIGIT_VALUES == 0)
			continue;
		sort_by_digit(from, to, count, item_size, shift);
		char *sorted = to;

		to = from;
		from = sorted;
	}
	if (from != items)
		memcpy(items, from, count * item_size);
}

size_t count_up_to_address(const void *items, size_t count, size_t item_size, uint64_t address)
{
	size_t low = 0;
	size_t high = count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (address_of(items, middle, item_size) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}
