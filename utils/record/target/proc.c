#include "utils/record/target/proc.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "utils/base/file.h"

enum { STAT_STATE = 3, STAT_PARENT = 4, STAT_START_TIME = 22, STAT_PROCESSOR = 39 };

int proc_open(pid_t pid, const char *name, int flags)
{
	AUTO_FREE char *path = format_string("/proc/%d/%s", pid, name);

	return open(path, flags | O_CLOEXEC);
}

bool proc_read(pid_t pid, const char *name, byte_vec *out)
{
	AUTO_FREE char *path = format_string("/proc/%d/%s", pid, name);
	AUTO(error_free) struct error *error = file_read(path, GIB, out);

	if (error)
		errno = error->code;
	return !error;
}

long proc_status(pid_t pid, const char *label)
{
	AUTO_FREE char *start = format_string("\n%s:", label);
	AUTO_VEC byte_vec text = { 0 };
	char *line = proc_read(pid, "status", &text) ? strstr((char *)text.items, start) : NULL;

	if (!line)
		return -1;
	*strchrnul(line + 1, '\n') = '\0';
	const char *last = strrchr(line, '\t');

	return last ? strtol(last, NULL, 10) : -1;
}

char *proc_name(pid_t tid)
{
	AUTO_VEC byte_vec text = { 0 };

	/* It ends in a newline. */
	return proc_read(tid, "comm", &text) && text.count ?
		       copy_prefix((char *)text.items, text.count - 1) :
		       NULL;
}

/* The field of /proc/PID/stat with that number in proc(5), from the third on; or "". */
static const char *stat_field(pid_t pid, int number, byte_vec *text)
{
	const char *before =
		proc_read(pid, "stat", text) ? strrchr((char *)text->items, ')') : NULL;

	for (int i = 2; before && i < number; i++)
		before = strchr(before + 1, ' ');
	return before ? before + 1 : "";
}

char proc_state(pid_t tid)
{
	AUTO_VEC byte_vec text = { 0 };

	return *stat_field(tid, STAT_STATE, &text);
}

pid_t proc_parent(pid_t pid)
{
	AUTO_VEC byte_vec text = { 0 };

	return (pid_t)strtol(stat_field(pid, STAT_PARENT, &text), NULL, 10);
}

unsigned proc_processor(pid_t tid)
{
	AUTO_VEC byte_vec text = { 0 };

	return (unsigned)strtoul(stat_field(tid, STAT_PROCESSOR, &text), NULL, 10);
}

uint64_t proc_start_time(pid_t pid)
{
	AUTO_VEC byte_vec text = { 0 };

	return strtoull(stat_field(pid, STAT_START_TIME, &text), NULL, 10);
}

uint64_t proc_pid_namespace(pid_t tid)
{
	AUTO_FREE char *path = format_string("/proc/%d/ns/pid", tid);
	struct stat status;

	return stat(path, &status) ? 0 : status.st_ino;
}

size_t proc_read_memory(pid_t tid, uint64_t address, void *to, size_t size)
{
	const struct iovec local = { to, size }, remote = { (void *)(uintptr_t)address, size };
	ssize_t done = process_vm_readv(tid, &local, 1, &remote, 1, 0);

	return done < 0 ? 0 : (size_t)done;
}

void proc_list(const char *directory, u32_vec *numbers)
{
	DIR *entries = opendir(directory);

	if (!entries)
		return;
	for (const struct dirent *entry; (entry = readdir(entries));) {
		if (isdigit(entry->d_name[0]))
			VEC_PUSH(numbers, (uint32_t)strtoul(entry->d_name, NULL, 10));
	}
	closedir(entries);
}

void proc_threads(pid_t pid, u32_vec *tids)
{
	AUTO_FREE char *path = format_string("/proc/%d/task", pid);

	proc_list(path, tids);
}

pid_t proc_live_thread(pid_t pid)
{
	AUTO_VEC u32_vec tids = { 0 };

	if (proc_state(pid) == 'Z')
		proc_threads(pid, &tids);
	return tids.count > 1 ? (pid_t)tids.items[1] : pid;
}

uint64_t proc_auxiliary_value(pid_t tid, uint64_t type)
{
	AUTO_VEC byte_vec bytes = { 0 };
	unsigned long pair[2];

	proc_read(tid, "auxv", &bytes);
	for (size_t at = 0; at + sizeof(pair) <= bytes.count; at += sizeof(pair)) {
		memcpy(pair, bytes.items + at, sizeof(pair));
		if (pair[0] == type)
			return pair[1];
	}
	return 0;
}

/* "START-END PERMISSIONS OFFSET DEVICE INODE PATH" */
static struct mapping parse_mapping(char *line)
{
	struct mapping mapping = { .start = strtoull(line, &line, 16) };

	mapping.end = strtoull(line + 1, &line, 16);
	mapping.is_writable = line[2] == 'w';
	mapping.is_executable = line[3] == 'x';
	mapping.offset = strtoull(line + strlen(" rwxp"), &line, 16);
	mapping.inode = strtoull(strchrnul(line + 1, ' '), &line, 10);
	mapping.path = line + strspn(line, " ");
	return mapping;
}

struct mappings mappings_read(pid_t tid)
{
	struct mappings mappings = { 0 };

	if (!proc_read(tid, "maps", &mappings.text))
		return mappings;
	for (char *rest = (char *)mappings.text.items; rest && *rest;)
		VEC_PUSH(&mappings.list, parse_mapping(strsep(&rest, "\n")));
	return mappings;
}

void mappings_free(struct mappings *mappings)
{
	VEC_FREE(&mappings->text);
	VEC_FREE(&mappings->list);
}

/* Only root may use map_files. The plain path is best, since debug files are sought beside it. */
char *mapping_file(pid_t tid, const struct mapping *mapping)
{
	char *paths[] = {
		format_string("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid, mapping->start,
			      mapping->end),
		format_string("/proc/%d/root%s", tid, mapping->path),
		format_string("/proc/%d/exe", tid),
		copy_string(mapping->path),
	};
	struct stat status, named;
	bool has_name = !stat(mapping->path, &named);
	char *found = NULL;

	for (size_t i = 0; i < COUNT_OF(paths); i++) {
		if (!found && mapping->inode && !access(paths[i], R_OK) &&
		    !stat(paths[i], &status) && (!i || status.st_ino == mapping->inode))
			/* The first path goes as soon as the file is unmapped. */
			found = copy_string(has_name && file_status_is_same(&named, &status) ?
						    mapping->path :
						    paths[i]);
		free(paths[i]);
	}
	return found;
}

static int compare_with_mapping(const void *key, const void *item)
{
	const struct mapping *mapping = item;
	uint64_t address = *(const uint64_t *)key;

	return (address >= mapping->end) - (address < mapping->start);
}

const struct mapping *mapping_at(const struct mappings *mappings, uint64_t address)
{
	return mappings->list.count ? bsearch(&address, mappings->list.items, mappings->list.count,
					      sizeof(struct mapping), compare_with_mapping) :
				      NULL;
}
