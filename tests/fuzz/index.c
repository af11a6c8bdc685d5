/* The index of a trace, behind its checksums. The input alters its first page and its table. */
#include <fcntl.h>
#include <unistd.h>

#include "tests/fuzz/trace_support.h"
#include "utils/trace/format/directory.h"
#include "utils/trace/format/encoder.h"

static void write_chunks(struct trace_files *files)
{
	struct encoder encoders[TASKS] = { 0 };

	for (uint32_t chunk = 0; chunk < (TASKS + 1) * CHUNKS_PER_PAGE; chunk++) {
		uint32_t task = chunk % TASKS;
		const struct event events[] = { { 1000 + 10 * chunk, task, EVENT_ENTER, 0 },
						{ 1005 + 10 * chunk, task, EVENT_EXIT, 0 } };
		struct chunk_entry entry = { .task = task };
		AUTO_VEC byte_vec body = { 0 };

		/* Every third chunk leaves a frame open. */
		encoder_add(&encoders[task],
			    &(struct event_batch){ events, chunk % 3 ? 2 : 1, NULL }, 0, 2);
		encoder_seal(&encoders[task], &files->codec, &body, &entry);
		files_add_chunk(files, entry, body.items, body.count);
	}
	for (uint32_t task = 0; task < TASKS; task++)
		encoder_free(&encoders[task]);
}

/* The edits are pairs of a position and a byte, which goes in before it if `may_grow` and odd. */
static void alter_block(int fd, struct block_place place, struct cursor edits, bool may_grow)
{
	AUTO_VEC byte_vec body = { 0 };
	AUTO_VEC byte_vec block = { 0 };

	if (!block_read(fd, place, &body))
		abort();
	while (cursor_left(&edits)) {
		uint64_t position = cursor_uleb(&edits);
		size_t at = position / 2 % body.count;

		if (may_grow && position % 2) {
			VEC_PUSH(&body, 0);
			memmove(body.items + at + 1, body.items + at, body.count - at - 1);
		}
		body.items[at] = (uint8_t)cursor_fixed(&edits, 1);
	}
	block_put(&block, place, body.items, body.count);
	if (may_grow)
		bytes_put_fixed(&block, place.offset, sizeof(uint64_t));
	if (pwrite(fd, block.items, block.count, (off_t)place.offset) != (ssize_t)block.count)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct cursor in = cursor_of(bytes, size);
	uint32_t choices = (uint32_t)cursor_fixed(&in, 3);
	char *directory = new_directory();
	AUTO_FREE char *path = format_string("%s/" INDEX_FILE, directory);
	struct trace_files files;
	uint64_t written, table;

	files_open(&files, directory, open(directory, O_RDONLY | O_DIRECTORY));
	uint32_t id = files.id;

	write_catalog(&files);
	write_chunks(&files);
	error_free(files_close(&files, &written));
	int fd = open(path, O_RDWR);

	if (!read_exactly(fd, &table, sizeof(table), size_of_file(fd) - sizeof(table)))
		abort();
	alter_block(fd, (struct block_place){ id + 1, 0 }, take_piece(&in), false);
	alter_block(fd, (struct block_place){ id, le64toh(table) }, in, true);
	close(fd);
	read_and_remove(directory, choices);
	return 0;
}
