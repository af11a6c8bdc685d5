#include "utils/view/html/pack.h"

#include <assert.h>
#include <math.h>
#include <zlib.h>

/* Higher levels take three times as long for a tenth less. */
#define ZLIB_LEVEL 2
#define BYTES_AROUND_A_PACK 100

struct pack_column *pack_numbers(struct pack *pack, const char *name)
{
	assert(pack->count < PACK_COLUMNS);
	pack->columns[pack->count].name = name;
	return &pack->columns[pack->count++];
}

struct pack_column *pack_texts(struct pack *pack, const char *name)
{
	struct pack_column *column = pack_numbers(pack, name);
	column->holds_text = true;
	return column;
}

void pack_put_rounded(struct pack_column *column, double amount)
{
	pack_put(column, (uint64_t)fmin(fmax(round(amount), 0), 0x1p62));
}

void pack_put_cut(struct pack_column *column, const char *text, size_t length, size_t limit)
{
	bool is_cut = length > limit;
	while (is_cut && limit && (text[limit] & 0xc0) == 0x80)
		limit--;
	VEC_APPEND(&column->bytes, text, MIN(length, limit));
	VEC_APPEND(&column->bytes, "...", is_cut ? 3 : 0);
	VEC_PUSH(&column->bytes, '\n');
	column->count++;
}

void pack_put_text(struct pack_column *column, const char *text)
{
	pack_put_cut(column, text, strlen(text), SIZE_MAX);
}

byte_vec pack_finish(struct pack *pack)
{
	AUTO_VEC byte_vec plain = { 0 };
	for (struct pack_column *column = pack->columns; column < pack->columns + pack->count;
	     column++) {
		bytes_put_string(&plain, column->name);
		VEC_PUSH(&plain, column->holds_text ? 't' : 'n');
		bytes_put_uleb(&plain, column->count);
		bytes_put_uleb(&plain, column->bytes.count);
		VEC_APPEND(&plain, column->bytes.items, column->bytes.count);
		VEC_FREE(&column->bytes);
	}
	uLongf size = compressBound(plain.count);
	uint8_t *stream = reallocate(NULL, size, 1);
	/* With that much room, only memory can run out. */
	if (compress2(stream, &size, plain.items, plain.count, ZLIB_LEVEL) != Z_OK)
		abort();
	return (byte_vec){ reallocate(stream, size, 1), size, size };
}

static uint64_t page_bytes(byte_vec stream)
{
	return stream.count / 3 * 4 + BYTES_AROUND_A_PACK;
}

json_t *pack_list_add(struct pack_list *list, byte_vec stream)
{
	VEC_PUSH(&list->streams, stream);
	list->page_bytes += page_bytes(stream);
	return json_integer((json_int_t)list->streams.count - 1);
}

void pack_list_truncate(struct pack_list *list, size_t count)
{
	while (list->streams.count > count) {
		byte_vec stream = VEC_POP(&list->streams);
		list->page_bytes -= page_bytes(stream);
		VEC_FREE(&stream);
	}
}
