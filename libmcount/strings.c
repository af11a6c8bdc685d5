/* The guest's own string functions: see guest.h. */
#include "libmcount/guest.h"

typedef uintptr_t __attribute__((aligned(1), may_alias)) any_word;

void *memcpy(void *to, const void *from, size_t size)
{
	size_t i = 0;

	for (; size - i >= sizeof(any_word); i += sizeof(any_word))
		*(any_word *)((char *)to + i) = *(const any_word *)((const char *)from + i);
	for (; i < size; i++)
		((char *)to)[i] = ((const char *)from)[i];
	return to;
}

void *memset(void *to, int byte, size_t size)
{
	for (size_t i = 0; i < size; i++)
		((char *)to)[i] = (char)byte;
	return to;
}

int memcmp(const void *a, const void *b, size_t size)
{
	for (const unsigned char *left = a, *right = b; size--; left++, right++) {
		if (*left != *right)
			return *left - *right;
	}
	return 0;
}

size_t strlen(const char *text)
{
	size_t length = 0;

	while (text[length])
		length++;
	return length;
}

const char *text_after(const char *text, const char *prefix)
{
	for (; *prefix; text++, prefix++) {
		if (*text != *prefix)
			return NULL;
	}
	return text;
}

bool text_equals(const char *a, const char *b)
{
	const char *rest = text_after(a, b);

	return rest && !*rest;
}

bool text_contains(const char *text, const char *part)
{
	while (*text && !text_after(text, part))
		text++;
	return *text;
}

char *put_text(char *to, const char *text)
{
	while ((*to = *text++))
		to++;
	return to;
}

char *put_decimal(char *to, uint32_t number)
{
	char digits[sizeof("4294967295")] = "", *first = digits + sizeof(digits) - 1;

	do
		*--first = (char)('0' + number % 10);
	while (number /= 10);
	return put_text(to, first);
}

uint32_t take_decimal(const char **text)
{
	uint32_t number = 0;

	for (; **text >= '0' && **text <= '9'; ++*text)
		number = number * 10 + (uint32_t)(**text - '0');
	*text += **text == ':';
	return number;
}
