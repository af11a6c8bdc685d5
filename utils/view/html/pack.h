/*
 * The page's bulk data. A pack is a zlib stream of named columns, which page/data.js reads: for
 * each its name, a NUL, 'n' or 't', the number of items and of bytes, and then those bytes. Numbers
 * are LEB128, and each text ends in a newline.
 */
#pragma once

#include <jansson.h>

#include "utils/base/bytes.h"

#define PACK_COLUMNS 12

struct pack_column {
	const char *name;
	bool holds_text;
	size_t count;
	byte_vec bytes;
};

/* A zeroed one is empty. */
struct pack {
	struct pack_column columns[PACK_COLUMNS];
	size_t count;
};

struct pack_column *pack_numbers(struct pack *pack, const char *name);
struct pack_column *pack_texts(struct pack *pack, const char *name);

static inline void pack_put(struct pack_column *column, uint64_t number)
{
	bytes_commit(&column->bytes, put_uleb(bytes_reserve(&column->bytes, ULEB_ROOM), number));
	column->count++;
}

void pack_put_rounded(struct pack_column *column, double amount);
/* A text is UTF-8 with no newline. Past `limit` bytes it is cut, and ends in dots. */
void pack_put_cut(struct pack_column *column, const char *text, size_t length, size_t limit);
void pack_put_text(struct pack_column *column, const char *text);

/* Frees the columns, and gives the stream. */
byte_vec pack_finish(struct pack *pack);

/* The packs of one page, which its JSON names by their positions. */
struct pack_list {
	VEC(byte_vec) streams;
	uint64_t page_bytes; /* that they take as base64 */
};

/* Takes the stream, and gives its position. */
json_t *pack_list_add(struct pack_list *list, byte_vec stream);
void pack_list_truncate(struct pack_list *list, size_t count);
