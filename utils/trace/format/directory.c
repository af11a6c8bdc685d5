#include "utils/trace/format/directory.h"

#include <errno.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "utils/trace/format/format.h"

/* A file cut short within its magic counts, since a full disk leaves such files. */
static bool file_begins_with(int directory, const char *name, const char *magic, size_t at_least)
{
	char start[TRACE_MAGIC_SIZE];
	int fd = openat(directory, name, OPEN_TO_READ);

	if (fd < 0)
		return false;
	ssize_t size = pread(fd, start, sizeof(start), 0);

	close(fd);
	return size >= (ssize_t)at_least && !memcmp(start, magic, (size_t)size);
}

enum directory_kind directory_kind(int directory)
{
	if (file_begins_with(directory, META_FILE, TRACE_MAGIC, 0))
		return DIRECTORY_TRACE;
	if (file_begins_with(directory, UFTRACE_INFO_FILE, UFTRACE_MAGIC, sizeof(UFTRACE_MAGIC)))
		return DIRECTORY_UFTRACE;
	return DIRECTORY_OTHER;
}

enum directory_kind directory_kind_at(const char *path)
{
	int directory = open(path, OPEN_DIRECTORY);

	if (directory < 0)
		return DIRECTORY_OTHER;
	enum directory_kind kind = directory_kind(directory);

	close(directory);
	return kind;
}

bool meta_is_being_written(int meta)
{
	if (flock(meta, LOCK_SH | LOCK_NB))
		return errno == EWOULDBLOCK;
	flock(meta, LOCK_UN);
	return false;
}

char *section_file_name(size_t index)
{
	return format_string(SECTION_PREFIX "%zu", index);
}
