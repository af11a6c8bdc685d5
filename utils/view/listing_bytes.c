#include "utils/view/listing_bytes.h"

#include <inttypes.h>

#include "utils/view/listing_values.h"

#define ROW_BYTES 16
#define ROW_ROOM 80
#define THREAD_NAME_SIZE 16

/* Shows the bytes, and empties them. */
static void write_rows(struct hex_lines *lines)
{
	static const char digits[] = "0123456789abcdef";
	const byte_vec *bytes = &lines->bytes;

	for (size_t row = 0; row < bytes->count; row += ROW_BYTES) {
		char *at = printer_reserve(lines->out, ROW_ROOM);

		at += sprintf(at, " <%016" PRIx64 ">:", lines->offset + row);
		for (size_t i = row; i < MIN(row + ROW_BYTES, bytes->count); i++) {
			at = put_spaces(at, i - row == ROW_BYTES / 2 ? 2 : 1);
			*at++ = digits[bytes->items[i] >> 4];
			*at++ = digits[bytes->items[i] & 0xf];
		}
		printer_commit(lines->out, put_string(at, "\n"));
	}
	lines->offset += bytes->count;
	lines->bytes.count = 0;
}

void hex_lines_header(struct hex_lines *lines, const struct trace_header *header)
{
	byte_vec *bytes = &lines->bytes;

	VEC_APPEND(bytes, header->magic, HEADER_MAGIC_SIZE);
	bytes_put_fixed(bytes, header->version, 4);
	bytes_put_fixed(bytes, header->size, 2);
	bytes_put_fixed(bytes, 1, 1); /* little-endian */
	bytes_put_fixed(bytes, header->word_size / 4, 1);
	bytes_put_fixed(bytes, header->features, 8);
	bytes_put_fixed(bytes, header->info, 8);
	bytes_put_fixed(bytes, header->max_stack, 8);
	write_rows(lines);
}

void hex_lines_record(struct hex_lines *lines, struct uf_record record)
{
	uf_put_record(&lines->bytes, record);
	write_rows(lines);
}

void hex_lines_values(struct hex_lines *lines, struct payload values, uint8_t word_size)
{
	listing_store_values(values, word_size, &lines->bytes);
	VEC_RESIZE(&lines->bytes, ALIGN_UP(lines->bytes.count, 8));
	write_rows(lines);
}

void hex_lines_scheduler_record(struct hex_lines *lines, const struct scheduler_record *record)
{
	byte_vec *bytes = &lines->bytes;

	if (record->kind == NOTE_SCHED_IN || record->kind == NOTE_SCHED_OUT) {
		bytes_put_fixed(bytes, record->kind == NOTE_SCHED_OUT, 2);
	} else if (record->kind == NOTE_TASK_NAME) {
		size_t length = strnlen(record->name, THREAD_NAME_SIZE);

		bytes_put_fixed(bytes, (uint32_t)record->pid, 4);
		bytes_put_fixed(bytes, record->is_exec, 1);
		for (size_t i = 0; i < THREAD_NAME_SIZE; i++)
			VEC_PUSH(bytes, i < length ? (uint8_t)record->name[i] : 0);
		VEC_RESIZE(bytes, ALIGN_UP(bytes->count, 4));
	} else if (record->kind != NOTE_SCHED_PREEMPTED) {
		bytes_put_fixed(bytes, (uint32_t)record->pid, 4);
		bytes_put_fixed(bytes, (uint32_t)record->parent_pid, 4);
	}
	write_rows(lines);
}
