#pragma once

#include <stdint.h>
#include <string.h>

/* As mempcpy(), but for a short run with no call and no loop, which cost more than the copy. */
static inline uint8_t *put_few_bytes(uint8_t *to, const uint8_t *from, size_t size)
{
	if (size > 64) {
		__asm__("" : "+r"(size)); /* or a known bound makes it a slow `rep movs` */
		memcpy(to, from, size);
	} else if (size > 32) {
		memcpy(to, from, 32);
		memcpy(to + size - 32, from + size - 32, 32);
	} else if (size >= 16) {
		memcpy(to, from, 16);
		memcpy(to + size - 16, from + size - 16, 16);
	} else if (size >= 8) {
		memcpy(to, from, 8);
		memcpy(to + size - 8, from + size - 8, 8);
	} else if (size >= 4) {
		memcpy(to, from, 4);
		memcpy(to + size - 4, from + size - 4, 4);
	} else if (size) {
		to[0] = from[0];
		to[size / 2] = from[size / 2];
		to[size - 1] = from[size - 1];
	}
	return to + size;
}
