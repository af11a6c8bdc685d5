/* task.txt and the sid-*.map files: which threads there were, and what each was running when. */
#include <inttypes.h>

#include "utils/base/text.h"
#include "utils/trace/uftrace/data.h"

#define TASK_FILE "task.txt"
#define BUILD_ID_MARK " build-id:"
#define TASK_NAME_LENGTH 15

/* A stretch of a process's life: from a fork or an exec to the next exec. */
struct image {
	uint64_t since_ns;
	int32_t pid;
	int32_t parent_pid;
	bool is_forked;
	struct uf_session *session;
	uint32_t next; /* of the same process, or 0 */
};

struct thread {
	uint64_t since_ns;
	int32_t tid;
	int32_t pid;
};

struct family {
	struct uf_data *data;
	VEC(struct image) images;
	VEC(struct thread) threads;
	struct map first_image; /* by pid */
	struct map last_image;
	struct map known_tids;
	struct map sessions; /* by id */
};

/* These read a line of " key=value" fields. */
static uint64_t number_field(const char *line, const char *key, int base)
{
	const char *field = strstr(line, key);

	return field ? strtoull(field + strlen(key), NULL, base) : 0;
}

static uint64_t timestamp_field(const char *line)
{
	return number_field(line, " timestamp=", 10) * NS_PER_S + number_field(line, ".", 10);
}

static const char *path_field(char *line)
{
	char *opening = strchr(line, '"');
	char *closing = strrchr(line, '"');

	if (opening == closing)
		return "";
	*closing = '\0';
	return opening + 1;
}

static void take_mapping(struct uf_data *data, struct uf_session *session, char *line)
{
	char *at;
	struct uf_mapping mapping = { .start = strtoull(line, &at, 16) };
	char *path = strchr(line, '/');

	if (*at != '-' || !path)
		return;
	mapping.end = strtoull(at + 1, NULL, 16);
	char *mark = strstr(path, BUILD_ID_MARK);

	if (mark)
		*mark = '\0';
	mapping.module = uf_module_named(data, path, mark ? mark + strlen(BUILD_ID_MARK) : "");
	VEC_PUSH(&session->mappings, mapping);
}

static struct uf_session *load_session(struct uf_data *data, uint64_t id, const char *program)
{
	AUTO_FREE char *name = format_string("sid-%016" PRIx64 ".map", id);
	AUTO_TEXT_FILE struct text_file file = { 0 };
	AUTO(error_free) struct error *error = uf_open_text(data, name, &file);
	struct uf_session *session = VEC_PUSH(&data->sessions, NEW(struct uf_session));

	if (error)
		trace_note_damage(data->trace, name, 0);
	for (char *line; !error && (line = text_file_line(&file));)
		take_mapping(data, session, line);
	session->id = id;
	session->first_opened = session->mappings.count;
	session->executable = NO_INDEX;
	VEC_FOR_EACH (mapping, &session->mappings) {
		if (!strcmp(mapping->module->path, program)) {
			mapping->module->is_executable = true;
			session->executable = uf_module_index(data, mapping);
		}
	}
	AUTO_FREE char *task_name = copy_prefix(text_base_name(program), TASK_NAME_LENGTH);

	session->name = catalog_keep_string(data->trace->catalog, task_name);
	return session;
}

/* The last name that the thread took between those times, by an exec or else by its own choice. */
static const char *name_taken(const struct uf_data *data, int32_t tid, bool is_exec,
			      uint64_t since_ns, uint64_t until_ns)
{
	const uf_perf_vec *events = uf_perf_of(data, tid);
	const char *name = NULL;

	for (size_t i = 0; events && i < events->count; i++) {
		const struct uf_perf_event *event = &events->items[i];

		if (event->name && event->is_exec == is_exec && event->time >= since_ns &&
		    event->time < until_ns)
			name = event->name;
	}
	return name;
}

static const struct image *image_at(const struct family *family, int32_t pid, uint64_t time)
{
	const uint64_t *first = map_find(&family->first_image, (uint32_t)pid);
	const struct image *image = first ? &family->images.items[*first] : NULL;

	while (image && image->next && family->images.items[image->next].since_ns <= time)
		image = &family->images.items[image->next];
	return image;
}

static void add_image(struct family *family, struct image image)
{
	const uint64_t *last = map_find(&family->last_image, (uint32_t)image.pid);

	if (last) {
		family->images.items[*last].next = (uint32_t)family->images.count;
		image.parent_pid = family->images.items[*last].parent_pid;
	} else {
		*map_at(&family->first_image, (uint32_t)image.pid) = family->images.count;
	}
	*map_at(&family->last_image, (uint32_t)image.pid) = family->images.count;
	VEC_PUSH(&family->images, image);
}

static void add_thread(struct family *family, struct thread thread)
{
	if (!(*map_at(&family->known_tids, (uint32_t)thread.tid))++)
		VEC_PUSH(&family->threads, thread);
}

static bool take_line(struct family *family, char *line)
{
	struct uf_data *data = family->data;
	uint64_t time = timestamp_field(line);
	uint64_t id = number_field(line, " sid=", 16);
	int32_t pid = (int32_t)number_field(line, " pid=", 10);

	if (text_starts_with(line, "SESS ")) {
		*map_at(&family->sessions, id) = data->sessions.count;
		const char *program = catalog_keep_string(data->trace->catalog, path_field(line));
		struct uf_session *session = load_session(data, id, program);

		session->name = name_taken(data, pid, true, 0, time) ?: session->name;
		add_image(family,
			  (struct image){ .since_ns = time, .pid = pid, .session = session });
	} else if (text_starts_with(line, "TASK ")) {
		int32_t tid = (int32_t)number_field(line, " tid=", 10);

		add_thread(family, (struct thread){ time, tid, pid });
	} else if (text_starts_with(line, "FORK ")) {
		int32_t parent_pid = (int32_t)number_field(line, " ppid=", 10);
		const struct image *parent = image_at(family, parent_pid, time);

		/* A daemon's parent is gone by the time that the child is noted. */
		if (!parent && !family->images.count)
			return false;
		parent = parent ? parent : &VEC_LAST(&family->images);
		add_image(family,
			  (struct image){ time, pid, parent->pid, true, parent->session, 0 });
		add_thread(family, (struct thread){ time, pid, pid });
	} else if (text_starts_with(line, "DLOP ") && map_find(&family->sessions, id)) {
		struct uf_session *session = data->sessions.items[*map_find(&family->sessions, id)];
		struct uf_mapping mapping = { .start = number_field(line, " base=", 16),
					      .since_ns = time };

		mapping.module = uf_module_named(data, path_field(line), "");
		VEC_PUSH(&session->mappings, mapping);
	} else {
		return false;
	}
	return true;
}

/* Adds a task for each image that the thread ran in. Only the main thread outlives an exec. */
static void add_tasks(const struct family *family, const struct thread *thread)
{
	struct uf_data *data = family->data;
	struct trace *trace = data->trace;
	const struct image *image = image_at(family, thread->pid, thread->since_ns);

	for (uint64_t offset = 0, since_ns = 0; image;) {
		const struct image *next = image->next && thread->tid == thread->pid ?
						   &family->images.items[image->next] :
						   NULL;
		uint64_t until_ns = next ? next->since_ns : UINT64_MAX;
		const char *name = name_taken(data, thread->tid, false, image->since_ns, until_ns);
		uint32_t task = catalog_add_task(
			trace->catalog, &(struct task){
						.tid = thread->tid,
						.pid = thread->pid,
						.parent_pid = image->parent_pid,
						.process = (uint32_t)(image - family->images.items),
						.executable = image->session->executable,
						.is_forked = image->is_forked,
						.name = name ?: image->session->name,
						.session = image->session->id,
					});

		VEC_PUSH(&data->tasks, { .tid = thread->tid,
					 .session = image->session,
					 .offset = offset,
					 .since_ns = since_ns,
					 .until_ns = until_ns });
		VEC_RESIZE(&trace->summaries, task + 1);
		uf_prescan_task(data, task, &trace->summaries.items[task]);
		/* With no scheduler event to go by, a thread is as old as its line. */
		if (!offset && !trace->summaries.items[task].born_ns)
			trace->summaries.items[task].born_ns = thread->since_ns;
		offset += trace->summaries.items[task].bytes;
		since_ns = MAX(since_ns, trace->summaries.items[task].last_ns);
		image = next;
	}
}

/* Last, since a module enters the catalog only with its first call. */
static void place_modules(struct uf_data *data)
{
	struct catalog *catalog = data->trace->catalog;

	for (size_t task = 0; task < data->tasks.count; task++) {
		VEC_FOR_EACH (mapping, &data->tasks.items[task].session->mappings) {
			const struct uf_module *module = mapping->module;

			if (module->index != NO_INDEX)
				catalog_place_module(
					catalog,
					(struct placement){ catalog->tasks.items[task].process,
							    module->index,
							    mapping->start - module->elf_start });
		}
	}
}

/* Ids rise from the first thread's, until the kernel starts them again from below it. */
static int compare_creation(const void *left, const void *right, void *first_tid)
{
	uint32_t first = *(const uint32_t *)first_tid;

	return COMPARE((uint32_t)((const struct thread *)left)->tid - first,
		       (uint32_t)((const struct thread *)right)->tid - first);
}

struct error *uf_load_tasks(struct uf_data *data)
{
	AUTO_TEXT_FILE struct text_file file = { 0 };
	struct family family = { .data = data };

	TRY(error_hint(uf_open_text(data, TASK_FILE, &file), "record the trace again"));
	for (char *line; (line = text_file_line(&file));) {
		if (*line && !take_line(&family, line))
			trace_note_damage(data->trace, TASK_FILE,
					  (uint64_t)(line - (char *)file.bytes.items));
	}
	if (family.threads.count)
		qsort_r(family.threads.items, family.threads.count, sizeof(struct thread),
			compare_creation, &(int32_t){ family.threads.items[0].tid });
	VEC_FOR_EACH (thread, &family.threads)
		add_tasks(&family, thread);
	place_modules(data);
	VEC_FREE(&family.images);
	VEC_FREE(&family.threads);
	map_free(&family.first_image);
	map_free(&family.last_image);
	map_free(&family.known_tids);
	map_free(&family.sessions);
	return NULL;
}
