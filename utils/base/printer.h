/*
 * Text for outputs of millions of lines, where printf() would take most of the time. Reserve room,
 * fill it with the put_*() functions, which each return their end, and commit that end.
 */
#pragma once

#include <stdio.h>

#include "utils/base/vec.h"

#define COLOR_RESET "\033[0m"
#define COLOR_BOLD "\033[1m"
#define COLOR_RED "\033[91m"
#define COLOR_GREEN "\033[32m"
#define COLOR_YELLOW "\033[33m"
#define COLOR_BLUE "\033[94m"
#define COLOR_MAGENTA "\033[35m"
#define COLOR_CYAN "\033[36m"
#define COLOR_GRAY "\033[90m"

/* Room for what any put_*() of a number writes, if no wider `width` is asked for. */
#define NUMBER_ROOM 40
#define DURATION_WIDTH 10
#define TIMESTAMP_WIDTH 18

/* Set `stream`, and zero the rest. Flush it before writing to the stream in another way. */
struct printer {
	FILE *stream;
	VEC(char) buffer;
};

void printer_flush(struct printer *printer);
/* Flushes first. */
void printer_free(struct printer *printer);

void printer_make_room(struct printer *printer, size_t size);

static inline char *printer_reserve(struct printer *printer, size_t size)
{
	if (UNLIKELY(printer->buffer.capacity - printer->buffer.count <= size))
		printer_make_room(printer, size);
	return printer->buffer.items + printer->buffer.count;
}

static inline void printer_commit(struct printer *printer, const char *end)
{
	printer->buffer.count = end - printer->buffer.items;
}

static inline char *put_bytes(char *at, const void *bytes, size_t size)
{
	return mempcpy(at, bytes, size);
}

static inline char *put_string(char *at, const char *text)
{
	return put_bytes(at, text, strlen(text));
}

static inline char *put_spaces(char *at, size_t count)
{
	memset(at, ' ', count);
	return at + count;
}

/* These two fill up `width` with spaces in front. */
char *put_decimal(char *at, uint64_t number, unsigned width);
char *put_hex(char *at, uint64_t number, unsigned width);
/* As uftrace: "  1.999 ms". After the dot, " m" has seconds and " h" minutes. 0 is blank. */
char *put_duration(char *at, uint64_t ns, bool with_color);
/* Seconds with nine decimals. */
char *put_timestamp(char *at, uint64_t ns, unsigned width);

/* For printf(). */
struct number_text {
	char text[NUMBER_ROOM];
};

struct number_text duration_text(uint64_t ns, bool with_color);
/* For a sentence: not padded, and in no unit above seconds. */
struct number_text duration_phrase(uint64_t ns);
struct number_text timestamp_text(uint64_t ns);
