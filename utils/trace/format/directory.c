#include "utils/trace/format/directory.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/trace/format/format.h"
#include "utils/trace/trace.h"

#define CHOOSE_ANOTHER "move it away, or name another directory with -d"

static const char *const our_files[] = {
	META_FILE, EVENTS_FILE,	  INDEX_FILE, (SECTION_PREFIX "[0-9]*"),
	NOTE_FILE, EXTERNAL_FILE, NULL,
};

static const char *const uftrace_files[] = {
	UFTRACE_INFO_FILE, "task.txt", "events.txt", "default.opts", "kernel_header", "kallsyms",
	"*.dat",	   "*.sym",    "*.dbg",	     "sid-*.map",    NOTE_FILE,	      NULL,
};

DEFINE_AUTO(closedir, DIR *)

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

static DIR *open_listing(const char *path)
{
	int fd = open(path, OPEN_DIRECTORY | O_NOFOLLOW);

	return fd < 0 ? NULL : fdopendir(fd);
}

static const char *next_name(DIR *listing)
{
	for (const struct dirent *entry; (entry = readdir(listing));) {
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			return entry->d_name;
	}
	return NULL;
}

static bool is_snapshot(const char *name)
{
	return !fnmatch(SNAPSHOT_PREFIX "[0-9]*", name, 0);
}

static bool is_trace_file(int directory, enum directory_kind kind, const char *name)
{
	struct stat status;

	if (kind == DIRECTORY_OTHER || fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) ||
	    !S_ISREG(status.st_mode))
		return false;
	for (const char *const *pattern = kind == DIRECTORY_TRACE ? our_files : uftrace_files;
	     *pattern; pattern++) {
		if (!fnmatch(*pattern, name, 0))
			return true;
	}
	return false;
}

static bool is_being_recorded(int directory)
{
	int meta = openat(directory, META_FILE, OPEN_TO_READ);

	if (meta < 0)
		return false;
	bool busy = meta_is_being_written(meta);

	close(meta);
	return busy;
}

/* Succeeds if the directory is missing, empty, or holds a finished trace and nothing else. */
/* NOLINTNEXTLINE(misc-no-recursion): into snapshots */
static struct error *check_disposable(const char *path, bool *holds_trace)
{
	AUTO(closedir) DIR *listing = open_listing(path);

	*holds_trace = false;
	if (!listing)
		return errno == ENOENT ? NULL : error_errno("cannot use %s", path);
	enum directory_kind kind = directory_kind(dirfd(listing));

	if (kind == DIRECTORY_TRACE && is_being_recorded(dirfd(listing)))
		return error_new("another tracer is recording into %s", path);
	for (const char *name; (name = next_name(listing));) {
		if (kind == DIRECTORY_TRACE && is_snapshot(name)) {
			AUTO_FREE char *snapshot = format_string("%s/%s", path, name);

			TRY(check_disposable(snapshot, holds_trace));
		} else if (!is_trace_file(dirfd(listing), kind, name)) {
			return error_new("%s holds %s, which is not part of a trace", path, name);
		}
	}
	*holds_trace = kind != DIRECTORY_OTHER;
	return NULL;
}

static struct error *keep_as_old(const char *path)
{
	AUTO_FREE char *old = format_string("%s.old", path);
	bool holds_trace;

	TRY(error_wrap(check_disposable(old, &holds_trace), "cannot keep the earlier trace"));
	if (holds_trace)
		TRY(file_remove_tree(old));
	if (rename(path, old))
		return error_errno("cannot rename %s to %s", path, old);
	return NULL;
}

struct error *directory_prepare(const char *path, int *out)
{
	/* A link to a directory stays a link to the newest trace. */
	AUTO_FREE char *resolved = realpath(path, NULL);
	const char *target = resolved ? resolved : path;
	bool holds_trace;

	TRY(error_hint(check_disposable(target, &holds_trace), CHOOSE_ANOTHER));
	if (holds_trace)
		TRY(error_hint(keep_as_old(target), CHOOSE_ANOTHER));
	if ((mkdir(target, S_IRWXU) && errno != EEXIST) ||
	    (*out = open(target, OPEN_DIRECTORY)) < 0)
		return error_hint(error_errno("cannot create %s", path),
				  "name another directory with -d");
	return NULL;
}
