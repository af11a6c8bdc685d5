/* The perf-cpuN.dat files: raw perf records, each ending in the pid, tid and time. */
#include <dirent.h>
#include <fnmatch.h>
#include <linux/perf_event.h>

#include "utils/base/by_address.h"
#include "utils/base/bytes.h"
#include "utils/base/file.h"
#include "utils/base/log.h"
#include "utils/trace/uftrace/data.h"

#define PERF_SIZE_LIMIT (2 * GIB - 1)
#define PERF_FILE_PREFIX "perf-cpu"
#define TRAILER_SIZE 16

const uf_perf_vec *uf_perf_of(const struct uf_data *data, int32_t tid)
{
	const uint64_t *index = map_find(&data->perf_index, (uint32_t)tid);

	return index ? &data->perf.items[*index - 1] : NULL;
}

void uf_list_scheduler_records(struct trace_source *source, scheduler_record_vec *out)
{
	const struct uf_data *data = CONTAINER_OF(source, struct uf_data, source);

	MAP_FOR_EACH (thread, &data->perf_index) {
		VEC_FOR_EACH (event, &data->perf.items[thread->value - 1])
			VEC_PUSH(out, { event->time, (int32_t)thread->key, event->cpu, event->kind,
					event->name });
	}
}

static void add_event(struct uf_data *data, uint32_t tid, struct uf_perf_event event)
{
	uint64_t *index = map_at(&data->perf_index, tid);

	if (!*index) {
		VEC_RESIZE(&data->perf, data->perf.count + 1);
		*index = data->perf.count;
	}
	VEC_PUSH(&data->perf.items[*index - 1], event);
	data->trace->has_notes = true;
}

static void take_record(struct uf_data *data, uint16_t cpu, uint64_t type, uint64_t misc,
			const uint8_t *body, size_t size)
{
	struct cursor fields = cursor_of(body, size - TRAILER_SIZE);
	struct cursor trailer = cursor_of(fields.end, TRAILER_SIZE);
	uint32_t tid = (uint32_t)(cursor_fixed(&trailer, 8) >> 32);
	struct uf_perf_event event = { .time = cursor_fixed(&trailer, 8), .cpu = cpu };

	if (type == PERF_RECORD_SWITCH) {
		event.kind = !(misc & PERF_RECORD_MISC_SWITCH_OUT)	? NOTE_SCHED_IN :
			     misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? NOTE_SCHED_PREEMPTED :
									  NOTE_SCHED_OUT;
	} else if (type == PERF_RECORD_COMM) {
		event.is_exec = misc & PERF_RECORD_MISC_COMM_EXEC;
		cursor_bytes(&fields, sizeof(uint32_t));
		tid = (uint32_t)cursor_fixed(&fields, 4);
		event.kind = NOTE_TASK_NAME;
		event.name = catalog_keep_string(data->trace->catalog, cursor_string(&fields));
	} else if (type == PERF_RECORD_EXIT || type == PERF_RECORD_FORK) {
		event.kind = type == PERF_RECORD_EXIT ? NOTE_TASK_EXIT : NOTE_TASK_NEW;
		cursor_bytes(&fields, 2 * sizeof(uint32_t));
		tid = (uint32_t)cursor_fixed(&fields, 4);
		cursor_bytes(&fields, sizeof(uint32_t));
		event.time = cursor_fixed(&fields, 8);
	} else {
		return;
	}
	add_event(data, tid, event);
}

static void load_file(struct uf_data *data, const char *name)
{
	AUTO_FREE char *path = format_string("%s/%s", data->trace->path, name);
	AUTO_VEC byte_vec bytes = { 0 };
	uint16_t cpu = (uint16_t)strtoul(name + strlen(PERF_FILE_PREFIX), NULL, 10);

	log_and_free(file_read(path, PERF_SIZE_LIMIT, &bytes));
	for (struct cursor in = cursor_of(bytes.items, bytes.count); cursor_left(&in);) {
		uint64_t offset = bytes.count - cursor_left(&in);
		uint64_t type = cursor_fixed(&in, 4);
		uint64_t misc = cursor_fixed(&in, 2);
		uint64_t size = cursor_fixed(&in, 2) - sizeof(struct perf_event_header);
		const uint8_t *body = cursor_bytes(&in, size);

		if (in.failed) {
			trace_note_damage(data->trace, name, offset);
			return;
		}
		if (size >= TRAILER_SIZE)
			take_record(data, cpu, type, misc, body, (size_t)size);
	}
}

static int is_perf_file(const struct dirent *entry)
{
	return !fnmatch(PERF_FILE_PREFIX "*.dat", entry->d_name, 0);
}

void uf_load_perf(struct uf_data *data)
{
	struct dirent **files;
	int count = scandir(data->trace->path, &files, is_perf_file, alphasort);

	for (int i = 0; i < count; i++) {
		load_file(data, files[i]->d_name);
		free(files[i]);
	}
	if (count >= 0)
		free(files);
	VEC_FOR_EACH (events, &data->perf)
		SORT_BY_ADDRESS(events); /* which here is the time */
}
