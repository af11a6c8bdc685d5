#include "utils/trace/format/index.h"

#include <endian.h>
#include <unistd.h>

#include "utils/trace/format/directory.h"

struct index_writer_task {
	struct chunk_list list; /* emptied of each page that is written */
	byte_vec directory;
};

/* The checksum tells the pages of a task apart, and their entries name the task. */
static struct block_place place_of_page(uint32_t id, uint64_t page, uint64_t offset)
{
	return (struct block_place){ id + 1 + (uint32_t)page, offset };
}

static void put_block(struct index_writer *writer, struct block_place place, const byte_vec *body,
		      byte_vec *out)
{
	block_put(out, place, body->items, body->count);
	writer->size += BLOCK_HEADER_SIZE + body->count;
}

static void put_page(struct index_writer *writer, struct index_writer_task *task, byte_vec *out)
{
	uint64_t page = task->directory.count / sizeof(uint64_t);

	bytes_put_fixed(&task->directory, writer->size, sizeof(uint64_t));
	put_block(writer, place_of_page(writer->id, page, writer->size), &task->list.packed, out);
	chunk_list_free(&task->list);
}

void index_writer_add(struct index_writer *writer, const struct chunk_entry *entry, byte_vec *out)
{
	VEC_RESIZE(&writer->tasks, MAX(writer->tasks.count, entry->task + (size_t)1));
	struct index_writer_task *task = &writer->tasks.items[entry->task];

	chunk_list_add(&task->list, entry);
	if (task->list.totals.chunks % CHUNKS_PER_PAGE == 0)
		put_page(writer, task, out);
}

static void put_scope(byte_vec *table, const struct index_scope *scope)
{
	uint64_t previous = 0;

	bytes_put_uleb(table, scope->meta_size);
	bytes_put_uleb(table, scope->events_size);
	bytes_put_uleb(table, scope->meta_blocks.count);
	VEC_FOR_EACH (offset, &scope->meta_blocks) {
		bytes_put_uleb(table, *offset - previous);
		previous = *offset;
	}
}

static void take_scope(struct cursor *table, struct index_scope *scope)
{
	uint64_t offset = 0;

	scope->meta_size = cursor_uleb(table);
	scope->events_size = cursor_uleb(table);
	for (uint64_t left = cursor_uleb(table); left && !table->failed; left--)
		VEC_PUSH(&scope->meta_blocks, offset += cursor_uleb(table));
}

static void put_task(byte_vec *table, const struct index_task *task)
{
	bytes_put_uleb(table, task->totals.flags);
	bytes_put_uleb(table, task->totals.chunks);
	bytes_put_uleb(table, task->totals.events);
	bytes_put_uleb(table, task->totals.calls);
	bytes_put_uleb(table, task->totals.bytes);
	bytes_put_uleb(table, task->totals.first_ticks);
	bytes_put_uleb(table, task->totals.last_ticks - task->totals.first_ticks);
	bytes_put_uleb(table, task->directory);
}

static struct index_task take_task(struct cursor *table)
{
	struct index_task task = { .totals.flags = cursor_uleb(table) };

	task.totals.chunks = cursor_uleb(table);
	task.totals.events = cursor_uleb(table);
	task.totals.calls = cursor_uleb(table);
	task.totals.bytes = cursor_uleb(table);
	task.totals.first_ticks = cursor_uleb(table);
	table->failed |= __builtin_add_overflow(task.totals.first_ticks, cursor_uleb(table),
						&task.totals.last_ticks);
	task.directory = cursor_uleb(table);
	return task;
}

void index_writer_finish(struct index_writer *writer, byte_vec *out)
{
	AUTO_VEC byte_vec table = { 0 };

	if (!writer->size)
		return;
	put_scope(&table, &writer->scope);
	bytes_put_uleb(&table, writer->tasks.count);
	VEC_FOR_EACH (task, &writer->tasks) {
		if (task->list.packed.count)
			put_page(writer, task, out);
		put_task(&table, &(struct index_task){ task->list.totals, writer->size });
		VEC_APPEND(out, task->directory.items, task->directory.count);
		writer->size += task->directory.count;
	}
	uint64_t table_offset = writer->size;

	put_block(writer, (struct block_place){ writer->id, table_offset }, &table, out);
	bytes_put_fixed(out, table_offset, sizeof(uint64_t));
	writer->size += sizeof(uint64_t);
}

void index_writer_free(struct index_writer *writer)
{
	VEC_FOR_EACH (task, &writer->tasks) {
		chunk_list_free(&task->list);
		VEC_FREE(&task->directory);
	}
	VEC_FREE(&writer->tasks);
	VEC_FREE(&writer->scope.meta_blocks);
}

/* Reads the offset that is stored at `at`. The checksum of the block there vouches for it. */
static bool read_offset(const struct index *index, uint64_t at, uint64_t *offset)
{
	if (!read_exactly(index->fd, offset, sizeof(*offset), at))
		return false;
	*offset = le64toh(*offset);
	return true;
}

static bool read_table(struct index *index)
{
	struct block_place place = { .id = index->id };

	if (!read_offset(index, size_of_file(index->fd) - sizeof(uint64_t), &place.offset) ||
	    !block_read(index->fd, place, &index->block))
		return false;
	struct cursor table = cursor_of(index->block.items, index->block.count);

	take_scope(&table, &index->scope);
	for (uint64_t left = cursor_uleb(&table); left && !table.failed; left--)
		VEC_PUSH(&index->tasks, take_task(&table));
	return !table.failed;
}

struct index *index_open(int directory, uint32_t id, uint64_t meta_size)
{
	int fd = openat(directory, INDEX_FILE, OPEN_TO_READ);

	if (fd < 0)
		return NULL;
	struct index *index = NEW(struct index);

	*index = (struct index){ .fd = fd, .id = id };
	if (read_table(index) && index->scope.meta_size == meta_size)
		return index;
	index_close(index);
	return NULL;
}

void index_close(struct index *index)
{
	close(index->fd);
	VEC_FREE(&index->scope.meta_blocks);
	VEC_FREE(&index->tasks);
	VEC_FREE(&index->block);
	free(index);
}

bool index_read_page(struct index *index, uint32_t task, uint64_t position, struct chunk_page *page)
{
	const struct index_task *listed = &index->tasks.items[task];
	uint64_t number = position / CHUNKS_PER_PAGE;
	uint64_t offset;

	return read_offset(index, listed->directory + number * sizeof(offset), &offset) &&
	       block_read(index->fd, place_of_page(index->id, number, offset), &index->block) &&
	       chunk_page_take(cursor_of(index->block.items, index->block.count), position,
			       listed->totals.chunks, page) &&
	       page->entries[0].task == task;
}
