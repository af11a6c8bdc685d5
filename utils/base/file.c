#include "utils/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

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

bool file_write_at(int descriptor, uint64_t offset, const void *bytes, size_t size)
{
	return lseek(descriptor, (off_t)offset, SEEK_SET) >= 0 &&
	       file_write_all(descriptor, bytes, size);
}

bool file_is_same(const char *one, const char *other)
{
	struct stat a, b;

	return !stat(one, &a) && !stat(other, &b) && file_status_is_same(&a, &b);
}
