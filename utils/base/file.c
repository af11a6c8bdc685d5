#include "utils/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "utils/base/text.h"

struct error *file_read_descriptor(int descriptor, uint64_t size_limit, byte_vec *out)
{
	struct stat status;
	uint64_t total = 0;
	ssize_t size = 1;

	if (fstat(descriptor, &status))
		return error_errno("cannot measure it");
	while (size && MAX(total, (uint64_t)status.st_size) <= size_limit) {
		VEC_RESERVE(out, out->count + (size_t)(64 * KIB));
		size = TEMP_FAILURE_RETRY(
			read(descriptor, out->items + out->count, out->capacity - out->count - 1));
		if (size < 0)
			return error_new("%s", strerror(errno));
		total += (size_t)size;
		out->count += (size_t)size;
		out->items[out->count] = 0;
	}
	if (size)
		return error_new("it is over the limit of %" PRIu64
				 " bytes; check that it is the right file",
				 size_limit);
	return NULL;
}

struct error *file_read(const char *path, uint64_t size_limit, byte_vec *out)
{
	int descriptor = open(path, O_RDONLY | O_CLOEXEC);

	if (descriptor < 0)
		return error_hint(error_errno("cannot open %s", path), "check the path");
	struct error *error = file_read_descriptor(descriptor, size_limit, out);

	close(descriptor);
	return error_wrap(error, "cannot read %s", path);
}

bool file_write_all(int descriptor, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = TEMP_FAILURE_RETRY(
			write(descriptor, (const char *)bytes + done, size - done));

		if (written < 0)
			return false;
		done += (size_t)written;
	}
	return true;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	(void)status, (void)type, (void)place;
	return remove(path);
}

struct error *file_remove_tree(const char *path)
{
	const int open_directories = 8;

	if (nftw(path, remove_entry, open_directories, FTW_DEPTH | FTW_PHYS))
		return error_errno("cannot remove %s", path);
	return NULL;
}

struct error *text_file_open(const char *path, uint64_t size_limit, struct text_file *file)
{
	static const char byte_order_mark[] = "\xef\xbb\xbf";

	*file = (struct text_file){ 0 };
	TRY(file_read(path, size_limit, &file->bytes));
	file->next = (char *)file->bytes.items;
	if (strlen(file->next) != file->bytes.count)
		return error_new(
			"%s holds NUL bytes, so it is binary or UTF-16; save it as UTF-8 text",
			path);
	if (text_starts_with(file->next, byte_order_mark))
		file->next += strlen(byte_order_mark);
	return NULL;
}

char *text_file_line(struct text_file *file)
{
	char *line = file->next;

	if (!*line)
		return NULL;
	char *end = line + strcspn(line, "\r\n");

	file->next = end + (text_starts_with(end, "\r\n") ? 2 : *end != '\0');
	file->line_number++;
	*end = '\0';
	return line;
}

void text_file_close(struct text_file *file)
{
	VEC_FREE(&file->bytes);
}

bool path_means_stdout(const char *path)
{
	return !path || !strcmp(path, "-");
}

struct error *output_open(const char *path, struct output *output)
{
	struct stat status;

	*output = (struct output){ .stream = stdout };
	if (path_means_stdout(path))
		return NULL;
	bool exists = !stat(path, &status);

	if (exists && !S_ISREG(status.st_mode)) {
		output->path = copy_string(path);
		output->stream = fopen(path, "we");
	} else {
		/* A link is followed, so that it stays a link. */
		output->path = realpath(path, NULL) ?: copy_string(path);
		output->temporary_path = format_string("%s.%d.tmp", output->path, getpid());
		output->stream = fopen(output->temporary_path, "wxe");
		if (exists && output->stream)
			fchmod(fileno(output->stream), status.st_mode & ACCESSPERMS);
	}
	if (!output->stream)
		return error_hint(error_errno("cannot write %s", path),
				  "choose another place with -o");
	return NULL;
}

struct error *output_commit(struct output *output)
{
	FILE *stream = TAKE(output->stream);
	bool failed = ferror(stream);

	failed |= (stream == stdout ? fflush(stream) : fclose(stream)) != 0;
	if (failed || (output->temporary_path && rename(output->temporary_path, output->path)))
		return error_hint(error_errno("cannot write %s", output->path ?: "the output"),
				  "free some space, or choose another place with -o");
	free(TAKE(output->temporary_path));
	return NULL;
}

void output_discard(struct output *output)
{
	if (output->stream && output->stream != stdout)
		fclose(output->stream);
	if (output->temporary_path)
		unlink(output->temporary_path);
	free(output->temporary_path);
	free(output->path);
	*output = (struct output){ 0 };
}
