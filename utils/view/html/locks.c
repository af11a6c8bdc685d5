#include "utils/view/html/locks.h"

#include "utils/base/units.h"
#include "utils/explain/contention.h"
#include "utils/explain/text.h"
#include "utils/view/durations.h"

#define MOST_WAITS 50000
#define MOST_HOLDS_OF_A_WAIT 8
#define MOST_LOCKS 200
#define SITES_SHOWN 5
#define STACK_ROOM 300

struct lock_writer {
	const struct overview *overview;
	const struct waits *waits;
	struct string_map texts; /* which the rest name by position */
	struct map site_texts; /* path and caller -> position + 1 */
};

static uint32_t text_position(struct lock_writer *self, const char *text)
{
	const struct string_map_entry *entry = string_map_at(&self->texts, text);
	return entry - self->texts.entries.items;
}

static uint32_t lock_position(struct lock_writer *self, uint32_t lock)
{
	AUTO_FREE char *text = lock_text(self->waits, lock);
	return text_position(self, text);
}

static uint32_t site_position(struct lock_writer *self, struct lock_site site)
{
	uint64_t *position = map_at(&self->site_texts, map_pair(site.path, site.caller));
	if (!*position) {
		AUTO_TEXTS text_vec frames = { 0 };
		frames_of_path(&frames, self->overview->naming.selection->names,
			       &self->waits->paths, site.path, NULL);
		frames_add_caller(&frames, self->waits, site);
		AUTO_FREE char *stack = frames_joined(&frames, STACK_ROOM);
		*position = 1 + text_position(self, stack);
	}
	return *position - 1;
}

static bool is_selected(const struct lock_writer *self, const struct wait *wait)
{
	const struct selection *selection = self->overview->naming.selection;
	const struct walk_limits *limits = &selection->limits;
	return overview_find_thread(self->overview, wait->task) != NO_INDEX &&
	       wait->end >= limits->from_ns && (!limits->to_ns || wait->start <= limits->to_ns) &&
	       wait->end - wait->start >= selection->rules->options.min_time_ns;
}

static int compare_longest_first(const void *left, const void *right)
{
	const struct hold *a = left, *b = right;
	return COMPARE(b->to - b->from, a->to - a->from) ?: COMPARE(a->from, b->from);
}

struct hold_columns {
	struct pack pack;
	struct pack_column *wait, *start, *duration, *lock, *thread, *holder, *site;
};

static void put_holds(struct lock_writer *self, struct hold_columns *columns,
		      const struct wait *wait, size_t position)
{
	const struct call_naming *naming = &self->overview->naming;
	AUTO_VEC hold_vec holds = { 0 };
	waits_holds(self->waits, wait, &holds);
	VEC_SORT(&holds, compare_longest_first);
	holds.count = MIN(holds.count, MOST_HOLDS_OF_A_WAIT);
	VEC_FOR_EACH (hold, &holds) {
		AUTO_FREE char *holder =
			thread_text(naming->selection->catalog, hold->task, hold->tid);
		pack_put(columns->wait, position);
		pack_put(columns->start, hold->from - MIN(hold->from, naming->origin_ns));
		pack_put(columns->duration, hold->to - hold->from);
		pack_put(columns->lock, lock_position(self, hold->lock));
		/* 0 for a thread that the page lacks. */
		pack_put(columns->thread,
			 (uint32_t)(overview_find_thread(self->overview, hold->task) + 1));
		pack_put(columns->holder, text_position(self, holder));
		pack_put(columns->site, hold->release ? site_position(self, hold->release->site) :
							text_position(self, ""));
	}
}

static void add_waits(struct lock_writer *self, struct html_data *data)
{
	AUTO_FREE struct durations *durations = NEW(struct durations);
	VEC_FOR_EACH (wait, &self->waits->all)
		durations_add(durations, wait->end - wait->start, is_selected(self, wait));
	uint64_t shortest_ns = durations_cutoff_ns(durations, MOST_WAITS);
	if (shortest_ns)
		html_data_add_note(data, "The timeline marks the waits of %s or more.",
				   cutoff_text(shortest_ns).text);

	struct pack waits = { 0 };
	struct pack_column *thread = pack_numbers(&waits, "thread");
	struct pack_column *start = pack_numbers(&waits, "start");
	struct pack_column *duration = pack_numbers(&waits, "duration");
	struct pack_column *lock = pack_numbers(&waits, "lock");
	struct pack_column *is_held = pack_numbers(&waits, "isHeld");
	struct hold_columns holds = { 0 };
	holds.wait = pack_numbers(&holds.pack, "wait");
	holds.start = pack_numbers(&holds.pack, "start");
	holds.duration = pack_numbers(&holds.pack, "duration");
	holds.lock = pack_numbers(&holds.pack, "lock");
	holds.thread = pack_numbers(&holds.pack, "thread");
	holds.holder = pack_numbers(&holds.pack, "holder");
	holds.site = pack_numbers(&holds.pack, "site");
	VEC_FOR_EACH (wait, &self->waits->all) {
		if (wait->end - wait->start < shortest_ns || !is_selected(self, wait))
			continue;
		put_holds(self, &holds, wait, thread->count);
		pack_put(thread, overview_find_thread(self->overview, wait->task));
		pack_put(start, wait->start - MIN(wait->start, self->overview->naming.origin_ns));
		pack_put(duration, wait->end - wait->start);
		pack_put(lock, lock_position(self, wait->lock));
		pack_put(is_held, wait->kind <= LOCK_WRITE);
	}
	html_data_add_pack(data, "waits", pack_finish(&waits));
	html_data_add_pack(data, "holds", pack_finish(&holds.pack));
}

static json_t *sum_json(uint32_t text, const struct wait_sum *sum)
{
	return json_pack("{sI sI sI sI}", "text", (json_int_t)text, "total",
			 (json_int_t)sum->total_ns, "count", (json_int_t)sum->count, "longest",
			 (json_int_t)sum->longest_ns);
}

static json_t *sites_json(struct lock_writer *self, const site_sum_vec *sites)
{
	json_t *list = json_array();
	for (size_t at = 0; at < MIN(sites->count, SITES_SHOWN); at++)
		json_array_append_new(list, sum_json(site_position(self, sites->items[at].site),
						     &sites->items[at].sum));
	return list;
}

static json_t *locks_json(struct lock_writer *self)
{
	const struct selection *selection = self->overview->naming.selection;
	AUTO_CONTENTION contention locks = contention_sum(self->waits, &selection->limits,
							  selection->rules->options.min_time_ns);
	json_t *list = json_array();
	size_t listed[2] = { 0 }; /* of other waits, and of locks that are held */
	VEC_FOR_EACH (lock, &locks) {
		bool is_held = self->waits->locks.items[lock->lock].kind <= LOCK_WRITE;
		if (listed[is_held]++ >= MOST_LOCKS)
			continue;
		json_t *entry = sum_json(lock_position(self, lock->lock), &lock->sum);
		json_object_update_new(entry, json_pack("{sb so so}", "isHeld", is_held, "holders",
							sites_json(self, &lock->holders), "waiters",
							sites_json(self, &lock->waiters)));
		json_array_append_new(list, entry);
	}
	return list;
}

struct error *locks_add_to_page(struct html_data *data)
{
	if (!data->overview || !data->overview->threads.count)
		return NULL;
	struct selection *selection = data->overview->naming.selection;
	AUTO(waits_free) struct waits *waits = NULL;
	TRY(waits_load(selection->trace, selection->names, &waits));
	if (!waits->all.count && !trace_has_locks(selection->trace))
		return NULL;
	struct lock_writer writer = { .overview = data->overview, .waits = waits };
	add_waits(&writer, data);
	json_object_set_new(data->json, "locks", locks_json(&writer));

	struct pack pack = { 0 };
	struct pack_column *texts = pack_texts(&pack, "text");
	VEC_FOR_EACH (entry, &writer.texts.entries)
		pack_put_text(texts, entry->key);
	html_data_add_pack(data, "lockTexts", pack_finish(&pack));
	string_map_free(&writer.texts);
	map_free(&writer.site_texts);
	return NULL;
}
