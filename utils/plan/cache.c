/*
 * A writer holds a lock on its temporary file, so one that is unlocked was left by a killed writer.
 *
 * Checking a large entry would take longer than the program runs. So an entry that is known to be
 * right is sealed: the nanoseconds of its modification time are a hash of its name, its size and
 * the boot's id. Any write breaks the seal, and so does a restart, before which data may have been
 * lost. The access time says when it was last used.
 */
#include "utils/plan/cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>
#include <xxhash.h>

#include "utils/base/by_address.h"
#include "utils/base/file.h"
#include "utils/base/log.h"
#include "utils/base/text.h"

#define TEMPORARY_SUFFIX ".partial"
/* Every new entry lists the directory, so it is kept short. */
#define MAX_ENTRIES 1024
#define CHECKSUM_BLOCK (128 * KIB)

struct plan_cache {
	char *path;
	DIR *directory;
	uint64_t size_limit;
	byte_vec boot_id;
};

static char *cache_home(void)
{
	const char *chosen = getenv("XDG_CACHE_HOME");
	const char *home = getenv("HOME");

	/* The XDG specification says to ignore a relative path. */
	if (chosen && chosen[0] == '/')
		return copy_string(chosen);
	return home && home[0] == '/' ? format_string("%s/.cache", home) : NULL;
}

static void make_directories(char *path)
{
	for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		mkdir(path, S_IRWXU);
		*slash = '/';
	}
	mkdir(path, S_IRWXU);
}

/* Whoever can write an entry can run code in the traced program. */
static bool is_private(const struct stat *status)
{
	return status->st_uid == geteuid() && !(status->st_mode & (S_IWGRP | S_IWOTH));
}

struct plan_cache *plan_cache_open(uint64_t size_limit)
{
	AUTO_FREE char *home = cache_home();

	if (!home)
		return NULL;

	struct plan_cache *cache = NEW(struct plan_cache);
	struct stat status;

	cache->path = format_string("%s/tracer/plans", home);
	cache->size_limit = size_limit;
	error_free(file_read("/proc/sys/kernel/random/boot_id", KIB, &cache->boot_id));
	make_directories(cache->path);
	cache->directory = opendir(cache->path);
	if (cache->directory && fstat(dirfd(cache->directory), &status) == 0 && is_private(&status))
		return cache;
	log_verbose("not using the cache: %s is not a directory of this user's alone", cache->path);
	plan_cache_close(cache);
	return NULL;
}

void plan_cache_close(struct plan_cache *cache)
{
	if (!cache)
		return;
	if (cache->directory)
		closedir(cache->directory);
	VEC_FREE(&cache->boot_id);
	free(cache->path);
	free(cache);
}

bool plan_cache_can_execute(const struct plan_cache *cache)
{
	struct statvfs status;

	return fstatvfs(dirfd(cache->directory), &status) == 0 && !(status.f_flag & ST_NOEXEC);
}

static bool compute_checksum(int descriptor, const char *name, uint64_t size, uint64_t *checksum)
{
	AUTO_FREE uint8_t *block = reallocate(NULL, CHECKSUM_BLOCK, 1);

	*checksum = XXH3_64bits(name, strlen(name));
	for (uint64_t done = 0; done < size; done += CHECKSUM_BLOCK) {
		size_t wanted = MIN(size - done, CHECKSUM_BLOCK);

		if (pread(descriptor, block, wanted, (off_t)done) != (ssize_t)wanted)
			return false;
		*checksum = XXH3_64bits_withSeed(block, wanted, *checksum);
	}
	return true;
}

static long seal_of(const struct plan_cache *cache, const char *name, off_t size)
{
	uint64_t seed =
		XXH3_64bits_withSeed(cache->boot_id.items, cache->boot_id.count, (uint64_t)size);

	/* Never 0, which is all that some file systems keep. */
	return (long)(1 + XXH3_64bits_withSeed(name, strlen(name), seed) % (NS_PER_S - 1));
}

static void seal_and_mark_used(const struct plan_cache *cache, int descriptor, const char *name)
{
	struct stat status;

	if (fstat(descriptor, &status) == 0)
		futimens(descriptor,
			 (struct timespec[]){
				 { .tv_nsec = UTIME_NOW },
				 { status.st_mtime, seal_of(cache, name, status.st_size) } });
}

static bool is_intact(const struct plan_cache *cache, int descriptor, const char *name)
{
	struct stat status;
	uint64_t stated;
	uint64_t actual;

	if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode) || !is_private(&status) ||
	    status.st_size < (off_t)sizeof(stated))
		return false;
	if (cache->boot_id.count && status.st_mtim.tv_nsec == seal_of(cache, name, status.st_size))
		return true;

	off_t size = status.st_size - (off_t)sizeof(stated);

	return pread(descriptor, &stated, sizeof(stated), size) == sizeof(stated) &&
	       compute_checksum(descriptor, name, (uint64_t)size, &actual) && actual == stated;
}

static int open_entry(const struct plan_cache *cache, const char *name)
{
	return openat(dirfd(cache->directory), name,
		      O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
}

int plan_cache_find(struct plan_cache *cache, const char *name)
{
	int descriptor = open_entry(cache, name);

	if (descriptor < 0)
		return -1;
	if (!is_intact(cache, descriptor, name)) {
		log_verbose("%s/%s is damaged, and is made again", cache->path, name);
		close(descriptor);
		return -1;
	}
	seal_and_mark_used(cache, descriptor, name);
	return descriptor;
}

bool plan_cache_begin(struct plan_cache *cache, struct cache_entry *entry)
{
	entry->temporary_path = format_string("%s/XXXXXX" TEMPORARY_SUFFIX, cache->path);
	entry->descriptor = mkostemps(entry->temporary_path, strlen(TEMPORARY_SUFFIX), O_CLOEXEC);
	if (entry->descriptor < 0) {
		free(entry->temporary_path);
		return false;
	}
	flock(entry->descriptor, LOCK_EX);
	return true;
}

static void remove_if_abandoned(const struct plan_cache *cache, const char *name)
{
	int descriptor = open_entry(cache, name);

	if (descriptor < 0)
		return;
	if (flock(descriptor, LOCK_SH | LOCK_NB) == 0)
		unlinkat(dirfd(cache->directory), name, 0);
	close(descriptor);
}

struct listed_entry {
	uint64_t used_ns;
	uint64_t size;
	char *name;
};

static void evict(struct plan_cache *cache)
{
	AUTO_VEC VEC(struct listed_entry) entries = { 0 };
	uint64_t total = 0;
	struct stat status;

	rewinddir(cache->directory);
	for (struct dirent *item; (item = readdir(cache->directory));) {
		if (text_ends_with(item->d_name, TEMPORARY_SUFFIX)) {
			remove_if_abandoned(cache, item->d_name);
		} else if (fstatat(dirfd(cache->directory), item->d_name, &status,
				   AT_SYMLINK_NOFOLLOW) == 0 &&
			   S_ISREG(status.st_mode)) {
			VEC_PUSH(&entries, { (uint64_t)status.st_atim.tv_sec * NS_PER_S +
						     (uint64_t)status.st_atim.tv_nsec,
					     (uint64_t)status.st_size, copy_string(item->d_name) });
			total += (uint64_t)status.st_size;
		}
	}
	SORT_BY_ADDRESS(&entries);
	for (size_t i = 0; i < entries.count; i++) {
		if (total > cache->size_limit || entries.count - i > MAX_ENTRIES) {
			unlinkat(dirfd(cache->directory), entries.items[i].name, 0);
			total -= entries.items[i].size;
		}
		free(entries.items[i].name);
	}
}

int plan_cache_finish(struct plan_cache *cache, struct cache_entry *entry, const char *name,
		      bool is_complete)
{
	AUTO_FREE char *temporary_path = TAKE(entry->temporary_path);
	off_t size = lseek(entry->descriptor, 0, SEEK_END);
	uint64_t checksum;

	if (!is_complete || size < 0 ||
	    !compute_checksum(entry->descriptor, name, (uint64_t)size, &checksum) ||
	    !file_write_all(entry->descriptor, &checksum, sizeof(checksum))) {
		unlink(temporary_path);
		close(entry->descriptor);
		return -1;
	}
	seal_and_mark_used(cache, entry->descriptor, name);
	/* An entry that is too large to keep still serves this recording. */
	if ((uint64_t)size > cache->size_limit ||
	    renameat(AT_FDCWD, temporary_path, dirfd(cache->directory), name) != 0)
		unlink(temporary_path);
	evict(cache);
	return entry->descriptor;
}

void plan_cache_store(struct plan_cache *cache, struct cache_entry *entry, const char *name,
		      bool is_complete)
{
	int descriptor = plan_cache_finish(cache, entry, name, is_complete);

	if (descriptor >= 0)
		close(descriptor);
}
