/* Who ended each wait of a thread, for -k. */
#pragma once

#include "utils/record/kernel/queues.h"
#include "utils/trace/catalog.h"

/* Of a thread's latest wait. */
struct wake_up {
	uint64_t time; /* 0 if there was none */
	int32_t waker; /* 0 for an interrupt */
};

/* Of the wakers that are not traced. Zeroed to begin with. */
struct waker_names {
	struct string_map all;
	struct map by_tid;
};

void waker_names_free(struct waker_names *names);

/* Takes each of the thread's records in turn. */
void wake_up_follow(struct wake_up *wake_up, const struct perf_record *record);
/* Replaces `note` with the NOTE_WOKEN of a thread that runs again at `time`. */
void wake_up_put_note(struct wake_up wake_up, uint64_t time, const struct thread_queues *queues,
		      const struct catalog *catalog, struct waker_names *names, byte_vec *note);
