#include "utils/optimise/trial/written.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "utils/base/text.h"
#include "utils/optimise/trial/pin.h"
#include "utils/optimise/trial/workspace.h"

/* A quarter of the fewest watches that a kernel gives a user. */
#define MOST_DIRECTORIES 2048

struct written {
	int events;
	struct map directories; /* watch -> its path */
	struct string_map pins; /* path -> descriptor + 1 */
	size_t most_pins;
};

uint64_t hash_of_file(const char *path)
{
	char bytes[64 * KIB];
	struct stat status;
	uint64_t hash = 0;

	if (lstat(path, &status) || !S_ISREG(status.st_mode))
		return 0;
	int file = open(path, O_RDONLY | O_CLOEXEC);

	if (file < 0)
		return 0;
	for (ssize_t size; (size = read(file, bytes, sizeof(bytes))) > 0;)
		hash = XXH3_64bits_withSeed(bytes, size, hash);
	close(file);
	return hash | EMPTY_HASH;
}

struct error *written_open(struct written **out)
{
	int events = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);

	if (events < 0)
		return error_hint(error_errno("cannot watch for the files that a command writes"),
				  "raise fs.inotify.max_user_instances");
	*out = NEW(struct written);
	(*out)->events = events;
	/* The other half is left for the rest of the work. */
	(*out)->most_pins = inotify_needs_pins() ? (size_t)sysconf(_SC_OPEN_MAX) / 2 : 0;
	return NULL;
}

static char *path_in(uint64_t value)
{
	return (char *)(uintptr_t)value;
}

void written_close(struct written *written)
{
	MAP_FOR_EACH (entry, &written->directories)
		free(path_in(entry->value));
	map_free(&written->directories);
	VEC_FOR_EACH (pin, &written->pins.entries)
		close((int)pin->value - 1);
	string_map_free(&written->pins);
	close(written->events);
	free(written);
}

static char *join(const char *directory, const char *name)
{
	return strcmp(directory, ".") ? format_string("%s/%s", directory, name) : copy_string(name);
}

static void pin_directory(struct written *written, const char *directory)
{
	if (written->pins.entries.count >= written->most_pins &&
	    !string_map_find(&written->pins, directory))
		return;
	int pin = pin_for_inotify(directory);
	uint64_t *kept = &string_map_at(&written->pins, directory)->value;

	close((int)*kept - 1);
	*kept = (uint64_t)pin + 1;
}

static bool watch_one(struct written *written, const char *directory)
{
	if (written->directories.count >= MOST_DIRECTORIES ||
	    !strcmp(text_base_name(directory), text_base_name(workspace_directory())))
		return false;
	pin_directory(written, directory);
	int watch = inotify_add_watch(written->events, directory,
				      IN_CLOSE_WRITE | IN_MOVED_TO | IN_CREATE | IN_ONLYDIR |
					      IN_DONT_FOLLOW);

	if (watch < 0)
		return false;
	uint64_t *path = map_at(&written->directories, watch);

	free(path_in(*path));
	*path = (uintptr_t)copy_string(directory);
	return true;
}

/* Adds whatever else is in the tree to `others`, unless that is NULL. */
static void watch_tree(struct written *written, const char *top, struct string_map *others)
{
	AUTO_STRING_MAP struct string_map queue = { 0 };

	string_map_at(&queue, top);
	for (size_t i = 0; i < queue.entries.count; i++) {
		const char *directory = queue.entries.items[i].key;
		DIR *listing = watch_one(written, directory) ? opendir(directory) : NULL;

		for (const struct dirent *entry; listing && (entry = readdir(listing));) {
			AUTO_FREE char *path = join(directory, entry->d_name);

			/* Hidden ones hold caches and version control. */
			if (entry->d_name[0] != '.' &&
			    (entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN))
				string_map_at(&queue, path);
			if (others && entry->d_type != DT_DIR)
				string_map_at(others, path);
		}
		if (listing)
			closedir(listing);
	}
}

void written_watch(struct written *written, const char *directory, bool is_deep)
{
	if (is_deep)
		watch_tree(written, directory, NULL);
	else
		watch_one(written, directory);
}

static void note_event(struct written *written, const struct inotify_event *event,
		       struct string_map *paths)
{
	const uint64_t *directory = map_find(&written->directories, event->wd);

	if (!directory)
		return;
	if (event->mask & IN_IGNORED) {
		free(path_in(*directory));
		map_remove(&written->directories, event->wd);
		return;
	}
	AUTO_FREE char *path = join(path_in(*directory), event->len ? event->name : "");

	/* A new directory was filled before it could be watched. */
	if (event->mask & IN_ISDIR)
		watch_tree(written, path, paths);
	else
		string_map_at(paths, path);
}

void written_take(struct written *written, struct string_map *files)
{
	_Alignas(struct inotify_event) char bytes[16 * KIB];
	AUTO_STRING_MAP struct string_map paths = { 0 };

	for (ssize_t size; (size = read(written->events, bytes, sizeof(bytes))) > 0;) {
		for (const char *next = bytes; next < bytes + size;) {
			const struct inotify_event *event = (const void *)next;

			note_event(written, event, &paths);
			next += sizeof(*event) + event->len;
		}
	}
	VEC_FOR_EACH (path, &paths.entries) {
		uint64_t hash = files ? hash_of_file(path->key) : 0;

		if (hash)
			string_map_at(files, path->key)->value = hash;
	}
}
