#include "utils/trace/format/files.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/trace/format/directory.h"

/* Each is small enough to be done with before a ring fills. */
#define RECORDS_PER_BLOCK (16 * KIB)
#define BYTES_PER_WRITE (32 * KIB)
/* Bounds what a full disk costs beyond the write that failed. */
#define BYTES_PER_COMMIT (256 * KIB)

static void fail(struct trace_files *files, const char *name)
{
	if (!files->error)
		files->error = error_errno("cannot write %s/%s", files->path, name);
}

static struct trace_file create_file(struct trace_files *files, const char *name)
{
	int fd = openat(files->directory, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC,
			S_IRUSR | S_IWUSR);

	if (fd < 0)
		fail(files, name);
	return (struct trace_file){ .name = name, .fd = fd };
}

static void write_pending(struct trace_files *files, struct trace_file *file)
{
	if (!files->error && !file_write_all(file->fd, file->pending.items, file->pending.count))
		fail(files, file->name);
	file->pending.count = 0;
}

static void close_file(struct trace_files *files, struct trace_file *file)
{
	if (file->fd >= 0 && close(file->fd))
		fail(files, file->name);
	VEC_FREE(&file->pending);
}

static void add_block(struct trace_files *files, struct trace_file *file, const void *body,
		      size_t size)
{
	if (size > BLOCK_SIZE_LIMIT) {
		errno = EFBIG;
		fail(files, file->name);
		return;
	}
	block_put(&file->pending, (struct block_place){ files->id + file->section, file->size },
		  body, size);
	file->size += BLOCK_HEADER_SIZE + size;
}

static void add_stream_block(struct trace_files *files, struct trace_file *file, const void *bytes,
			     size_t size)
{
	AUTO_VEC byte_vec body = { 0 };

	stream_put(&body, &files->codec, STREAM_REPEATS, bytes, size);
	add_block(files, file, body.items, size > BLOCK_SIZE_LIMIT ? size : body.count);
}

static void create_files(struct trace_files *files, const char *path, int directory, uint32_t id)
{
	*files =
		(struct trace_files){ .path = copy_string(path), .directory = directory, .id = id };
	files->meta = create_file(files, META_FILE);
	/* This lock dies with the recorder, so readers can tell a growing trace from a cut one. */
	flock(files->meta.fd, LOCK_EX);
	files->events = create_file(files, EVENTS_FILE);
	files->index = (struct trace_file){ .name = INDEX_FILE, .fd = -1 };
	files->indexer.id = id;
}

void files_open(struct trace_files *files, const char *path, int directory)
{
	create_files(files, path, directory, arc4random());
	struct meta_header header = { .version = htole32(TRACE_VERSION), .id = htole32(files->id) };

	memcpy(header.magic, TRACE_MAGIC, sizeof(header.magic));
	VEC_APPEND(&files->meta.pending, &header, sizeof(header));
	files->meta.size = sizeof(header);
	write_pending(files, &files->meta);
}

void files_open_copy(struct trace_files *files, const char *path, int directory,
		     struct trace_files *source)
{
	files_commit(source);
	create_files(files, path, directory, source->id);
	files->meta.size = source->meta.size;
	VEC_FOR_EACH (offset, &source->indexer.scope.meta_blocks)
		VEC_PUSH(&files->indexer.scope.meta_blocks, *offset);
	for (off_t copied = 0; (uint64_t)copied < source->meta.size && !files->error;) {
		if (sendfile(files->meta.fd, source->meta.fd, &copied, GIB) <= 0)
			fail(files, META_FILE);
	}
	/* A section is replaced by a new file, never rewritten, so a link is as good as a copy. */
	for (size_t i = 0; i < source->section_sizes.count; i++) {
		AUTO_FREE char *name = section_file_name(i);

		if (linkat(source->directory, name, directory, name, 0))
			fail(files, name);
	}
}

void files_records_added(struct trace_files *files)
{
	if (files->records.count >= RECORDS_PER_BLOCK)
		files_commit(files);
}

static void write_index(struct trace_files *files)
{
	if (!files->index.pending.count)
		return;
	if (files->index.fd < 0 && !files->error)
		files->index.fd = create_file(files, INDEX_FILE).fd;
	write_pending(files, &files->index);
}

static void list_chunk(struct trace_files *files, const struct chunk_entry *entry)
{
	size_t before = files->records.count;
	size_t record = record_begin(&files->records, RECORD_CHUNK);

	chunk_entry_put(&files->records, entry, &(struct chunk_entry){ 0 });
	record_end(&files->records, record);
	files->chunk_record_bytes += files->records.count - before;
	index_writer_add(&files->indexer, entry, &files->index.pending);
	if (files->index.pending.count >= BYTES_PER_WRITE)
		write_index(files);
}

void files_add_chunk(struct trace_files *files, struct chunk_entry entry, const void *body,
		     size_t size)
{
	entry.offset = files->events.size;
	entry.size = (uint32_t)(BLOCK_HEADER_SIZE + size);
	add_block(files, &files->events, body, size);
	list_chunk(files, &entry);
	/* Early commits come sooner, or a nearly full disk would leave nothing to read. */
	if (files->events.size - files->committed_events >=
	    MIN(MAX(files->committed_events, BYTES_PER_WRITE), BYTES_PER_COMMIT))
		files_commit(files);
	else if (files->events.pending.count >= BYTES_PER_WRITE)
		write_pending(files, &files->events);
	files_records_added(files);
}

void files_put_section(struct trace_files *files, size_t index, const void *bytes, size_t size)
{
	if (files->error)
		return;
	AUTO_FREE char *name = section_file_name(index);
	AUTO_FREE char *unfinished = format_string("%s" UNFINISHED_SUFFIX, name);
	struct trace_file file = create_file(files, unfinished);

	file.section = (uint32_t)index;
	add_stream_block(files, &file, bytes, size);
	write_pending(files, &file);
	close_file(files, &file);
	if (files->error)
		unlinkat(files->directory, unfinished, 0);
	else if (renameat(files->directory, unfinished, files->directory, name))
		fail(files, name);
	VEC_RESIZE(&files->section_sizes, MAX(files->section_sizes.count, index + 1));
	files->section_sizes.items[index] = file.size;
}

void files_commit(struct trace_files *files)
{
	write_pending(files, &files->events);
	files->committed_events = files->events.size;
	if (!files->records.count)
		return;
	if (files->records.count > files->chunk_record_bytes)
		VEC_PUSH(&files->indexer.scope.meta_blocks, files->meta.size);
	add_stream_block(files, &files->meta, files->records.items, files->records.count);
	files->records.count = files->chunk_record_bytes = 0;
	write_pending(files, &files->meta);
}

struct error *files_close(struct trace_files *files, uint64_t *size)
{
	record_end(&files->records, record_begin(&files->records, RECORD_END));
	files_commit(files);
	files->indexer.scope.meta_size = files->meta.size;
	files->indexer.scope.events_size = files->events.size;
	index_writer_finish(&files->indexer, &files->index.pending);
	write_index(files);
	*size = files->meta.size + files->events.size + files->indexer.size;
	VEC_FOR_EACH (section_size, &files->section_sizes)
		*size += *section_size;
	close_file(files, &files->index);
	close_file(files, &files->events);
	close_file(files, &files->meta);
	close(files->directory);
	index_writer_free(&files->indexer);
	VEC_FREE(&files->records);
	VEC_FREE(&files->section_sizes);
	codec_free(&files->codec);
	free(files->path);
	return files->error;
}
