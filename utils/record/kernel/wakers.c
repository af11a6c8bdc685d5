#include "utils/record/kernel/wakers.h"

#include "utils/record/target/proc.h"
#include "utils/trace/payload.h"

void waker_names_free(struct waker_names *names)
{
	map_free(&names->by_tid);
	string_map_free(&names->all);
}

void wake_up_follow(struct wake_up *wake_up, const struct perf_record *record)
{
	if (record->kind == PERF_SYSTEM_CALL || record->kind == PERF_SYSTEM_RETURN)
		wake_up->time = 0;
	/* It may come while the thread is still on its way to sleep. */
	if (record->kind == PERF_WAKING)
		*wake_up = (struct wake_up){ record->time, record->waker };
}

/* As it was first seen; "" if it had ended by then. */
static const char *untraced_name(struct waker_names *names, int32_t tid)
{
	uint64_t *kept = map_at(&names->by_tid, (uint32_t)tid);

	if (!*kept) {
		AUTO_FREE char *name = proc_name(tid);

		*kept = (uintptr_t)string_map_at(&names->all, name ?: "")->key;
	}
	return (const char *)(uintptr_t)*kept;
}

void wake_up_put_note(struct wake_up wake_up, uint64_t time, const struct thread_queues *queues,
		      const struct catalog *catalog, struct waker_names *names, byte_vec *note)
{
	const struct thread_queue *waker =
		queue_at(map_find(&queues->by_tid, (uint32_t)wake_up.waker));

	note->count = 0;
	payload_put_note(note, NOTE_WOKEN);
	payload_put_number(note, wake_up.waker);
	if (waker && waker->last_task)
		payload_put_string(note, catalog->tasks.items[waker->last_task - 1].name);
	else
		payload_put_string(note, wake_up.waker ? untraced_name(names, wake_up.waker) : "");
	payload_put_number(note, (int64_t)((double)(time - wake_up.time) /
					   trace_clock_ticks_per_ns(queues->clock)));
}
