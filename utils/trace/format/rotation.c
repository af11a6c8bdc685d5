#include "utils/trace/format/rotation.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/base/inputs.h"
#include "utils/base/leftovers.h"
#include "utils/base/log.h"
#include "utils/trace/format/directory.h"
#include "utils/trace/format/format.h"
#include "utils/trace/trace.h"

#define CHOOSE_ANOTHER "move it away, or name another directory with -d"
#define NUMBER "+([0-9])"
#define NUMBERED(prefix) prefix NUMBER "?(" UNFINISHED_SUFFIX ")"

/* Patterns for FNM_EXTMATCH. */
#define OUR_FILES "@(" META_FILE "|" EVENTS_FILE "|" INDEX_FILE "|" NUMBERED(SECTION_PREFIX) ")"
#define UFTRACE_FILES \
	"@(" UFTRACE_INFO_FILE "|task.txt|events.txt|default.opts|kernel_header|kallsyms|" \
	"?(perf-cpu|kernel-cpu)" NUMBER ".dat|*.sym|*.dbg|sid-+([0-9a-f]).map)"
#define USERS_FILES "@(" NOTE_FILE "|" EXTERNAL_FILE ")"

struct contents {
	bool has_trace;
	bool has_notes; /* which the user wrote */
};

DEFINE_AUTO(closedir, DIR *)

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

static bool matches(const char *pattern, const char *name)
{
	return !fnmatch(pattern, name, FNM_EXTMATCH);
}

/* -1 unless it is a regular file. */
static off_t size_of(int directory, const char *name)
{
	struct stat status;

	if (fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) || !S_ISREG(status.st_mode))
		return -1;
	return status.st_size;
}

static bool is_trace_file(int directory, enum directory_kind kind, const char *name)
{
	off_t size = size_of(directory, name);

	if (size < 0 || kind == DIRECTORY_OTHER)
		return false;
	if (kind == DIRECTORY_UFTRACE)
		return matches(UFTRACE_FILES, name);
	/* An empty meta proves little, and a recorder that left one has written nothing else. */
	return matches(OUR_FILES, name) && (!size || size_of(directory, META_FILE) > 0);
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
static struct error *examine(const char *path, struct contents *contents)
{
	AUTO(closedir) DIR *listing = open_listing(path);

	if (!listing)
		return errno == ENOENT ? NULL : error_errno("cannot use %s", path);
	enum directory_kind kind = directory_kind(dirfd(listing));

	if (kind == DIRECTORY_TRACE && is_being_recorded(dirfd(listing)))
		return error_new("another tracer is recording into %s", path);
	for (const char *name; (name = next_name(listing));) {
		if (kind == DIRECTORY_TRACE && matches(NUMBERED(SNAPSHOT_PREFIX), name)) {
			AUTO_FREE char *snapshot = format_string("%s/%s", path, name);

			TRY(examine(snapshot, contents));
		} else if (kind != DIRECTORY_OTHER && matches(USERS_FILES, name)) {
			contents->has_notes = true;
		} else if (!is_trace_file(dirfd(listing), kind, name)) {
			return error_new("%s holds %s, which is not part of a trace", path, name);
		}
	}
	contents->has_trace |= kind != DIRECTORY_OTHER;
	return NULL;
}

static char *old_path(const char *path)
{
	return format_string("%s.old", path);
}

static struct error *examine_both(const char *path, struct contents *earlier,
				  struct contents *oldest)
{
	AUTO_FREE char *old = old_path(path);

	TRY(examine(path, earlier));
	if (!earlier->has_trace)
		return NULL;
	return error_wrap(examine(old, oldest), "cannot keep the earlier trace");
}

struct error *rotation_spare_inputs(const char *path)
{
	AUTO_FREE char *resolved = realpath(path, NULL) ?: copy_string(path);
	AUTO_FREE char *old = old_path(resolved);

	return error_hint(inputs_spare(is_trace_directory(path) ? old : path),
			  "name another directory for the result");
}

struct error *rotation_begin(const char *path, struct rotation *rotation, int *directory)
{
	struct contents earlier = { 0 }, oldest = { 0 };
	bool is_made;

	/* A link to a directory stays a link to the newest trace. */
	*rotation = (struct rotation){ .path = realpath(path, NULL) ?: copy_string(path) };
	TRY(error_hint(examine_both(rotation->path, &earlier, &oldest), CHOOSE_ANOTHER));
	if (earlier.has_trace) {
		AUTO_FREE char *staging = format_string("%s.new-XXXXXX", rotation->path);

		is_made = mkdtemp(staging);
		if (is_made)
			leftover_add(rotation->staging = TAKE(staging));
	} else {
		is_made = !mkdir(rotation->path, S_IRWXU) || errno == EEXIST;
	}
	if (!is_made ||
	    (*directory = open(rotation->staging ?: rotation->path, OPEN_DIRECTORY)) < 0)
		return error_hint(error_errno("cannot create %s", path),
				  "name another directory with -d");
	return NULL;
}

static struct error *move(struct rotation *rotation, const char *from, const char *to)
{
	if (rename(from, to))
		return error_errno("cannot rename %s to %s", from, to);
	VEC_PUSH(&rotation->moves, copy_string(from));
	VEC_PUSH(&rotation->moves, copy_string(to));
	return NULL;
}

static struct error *set_aside(struct rotation *rotation, const char *old)
{
	for (unsigned number = 1;; number++) {
		AUTO_FREE char *aside = format_string("%s.%u", old, number);

		if (mkdir(aside, S_IRWXU) && errno == EEXIST)
			continue;
		TRY(move(rotation, old, aside));
		log_notice("%s holds notes of yours, so it is kept as %s", old, aside);
		return NULL;
	}
}

static struct error *discard(struct rotation *rotation, const char *path)
{
	AUTO_FREE char *place = format_string("%s.gone-XXXXXX", rotation->path);

	/* On a full disk, it makes room at once. */
	if (!mkdtemp(place))
		return file_remove_tree(path);
	leftover_add(rotation->discarded = TAKE(place));
	return move(rotation, path, rotation->discarded);
}

static struct error *vacate(struct rotation *rotation)
{
	const char *path = rotation->path;
	AUTO_FREE char *old = old_path(path);
	struct contents earlier = { 0 }, oldest = { 0 };

	TRY(examine_both(path, &earlier, &oldest));
	if (!earlier.has_trace)
		return NULL;
	if (oldest.has_trace && !earlier.has_notes && trace_holds_nothing(path))
		return discard(rotation, path);
	if (oldest.has_trace)
		TRY(oldest.has_notes ? set_aside(rotation, old) : discard(rotation, old));
	return move(rotation, path, old);
}

struct error *rotation_finish(struct rotation *rotation)
{
	AUTO_FREE char *staging = TAKE(rotation->staging);

	if (!staging)
		return NULL;
	leftover_forget(staging);
	struct error *error = vacate(rotation) ?: move(rotation, staging, rotation->path);

	if (error)
		rotation_settle(rotation);
	return error_hint(error, "the new trace is in %s", staging);
}

static void remove_leftover(char *path)
{
	if (path) {
		log_and_free(file_remove_tree(path));
		leftover_forget(path);
	}
	free(path);
}

void rotation_settle(struct rotation *rotation)
{
	remove_leftover(TAKE(rotation->discarded));
	text_vec_free(&rotation->moves);
}

static bool has_notes(const char *path)
{
	AUTO(closedir) DIR *listing = open_listing(path);

	for (const char *name; listing && (name = next_name(listing));) {
		if (matches(USERS_FILES, name))
			return true;
	}
	return false;
}

void rotation_undo(struct rotation *rotation)
{
	if (!rotation->moves.count || has_notes(rotation->path))
		return;
	while (rotation->moves.count) {
		AUTO_FREE char *to = VEC_POP(&rotation->moves);
		AUTO_FREE char *from = VEC_POP(&rotation->moves);

		if (rename(to, from))
			log_and_free(error_errno("cannot rename %s back to %s", to, from));
		else if (!strcmp(to, rotation->path))
			leftover_add(rotation->staging = TAKE(from));
	}
	if (rotation->discarded)
		leftover_forget(rotation->discarded);
	free(TAKE(rotation->discarded));
}

void rotation_free(struct rotation *rotation)
{
	rotation_settle(rotation);
	remove_leftover(TAKE(rotation->staging));
	free(TAKE(rotation->path));
}
