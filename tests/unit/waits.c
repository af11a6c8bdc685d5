/* Who is blamed for a wait, on traces whose truth is known. */
#include <criterion/criterion.h>
#include <stdio.h>

#include "tests/unit/trace_model.h"
#include "utils/explain/waits.h"

#define THREADS 4

TestSuite(waits, .init = enter_scratch_directory, .fini = leave_scratch_directory);

static struct event_buffer threads[THREADS];
static struct trace *trace;
static struct waits *waits;

static void note(size_t thread, uint64_t time, struct lock_note lock)
{
	AUTO_VEC byte_vec bytes = { 0 };
	lock.object.number = 0x1000;
	lock_note_put(&bytes, &lock);
	event_buffer_add(&threads[thread], (struct event){ .time = time, .kind = EVENT_NOTE },
			 (struct payload){ bytes.items, bytes.count });
}

static void waits_from_to(size_t thread, enum lock_kind kind, uint64_t start, uint64_t end)
{
	note(thread, start, (struct lock_note){ .step = LOCK_WAIT, .kind = kind });
	note(thread, end, (struct lock_note){ .step = LOCK_WAIT_END });
}

static void releases(size_t thread, enum lock_kind kind, uint64_t time, unsigned flags)
{
	note(thread, time,
	     (struct lock_note){ .step = LOCK_RELEASE, .kind = kind, .flags = flags });
}

/* Each thread is a process if `are_apart`. */
static void load(bool are_apart)
{
	AUTO(catalog_free) struct catalog *catalog = catalog_new();
	struct trace_writer *writer;
	cr_assert_null(trace_writer_open("trace", catalog, &writer));
	trace_writer_clock_point(writer, 1, 1);
	trace_writer_clock_point(writer, NS_PER_S, NS_PER_S);
	trace_writer_info(writer, INFO_LOCKS, "true");
	for (uint32_t i = 0; i < THREADS; i++) {
		catalog_add_task(catalog, &(struct task){ .tid = FIRST_TID + (int32_t)i,
							  .process = are_apart ? i : 0,
							  .executable = NO_INDEX,
							  .name = "" });
		struct event_sink *sink = trace_writer_task_sink(writer, i);
		event_buffer_deliver(&threads[i], threads[i].events.count, sink);
		sink->finish(sink);
		event_buffer_free(&threads[i]);
	}
	cr_assert_null(trace_writer_close(writer, NULL));
	cr_assert_null(trace_open("trace", 0, &trace));
	cr_assert_null(waits_load(trace, NULL, &waits));
}

static void unload(void)
{
	waits_free(waits);
	trace_close(trace);
}

/* For each wait its thread, and after a colon each holder's with the time: "0: 1=10 2=5;". */
static void expect_blame(bool are_apart, const char *expected)
{
	AUTO_VEC hold_vec holds = { 0 };
	char text[200] = "", *end = text;
	load(are_apart);
	VEC_FOR_EACH (wait, &waits->all) {
		waits_holds(waits, wait, &holds);
		end += sprintf(end, "%u:", wait->task);
		VEC_FOR_EACH (hold, &holds)
			end += sprintf(end, " %u=%d", hold->task, (int)(hold->to - hold->from));
		end = stpcpy(end, ";");
	}
	cr_assert_str_eq(text, expected);
	unload();
}

/* At each release the mutex goes to any thread, also one that has not waited. */
Test(waits, holders_of_a_mutex_get_exactly_their_time)
{
	for (unsigned short seed = 0; seed < 20; seed++) {
		unsigned short random[3] = { seed };
		int64_t blame[THREADS][THREADS] = { 0 };
		bool is_waiting[THREADS] = { false };
		size_t holder = 0, waiting = 0;
		for (uint64_t time = 10; time < 3000 || waiting; time++) {
			size_t thread = (size_t)nrand48(random) % THREADS;
			for (size_t i = 0; i < THREADS; i++)
				blame[i][holder] += is_waiting[i];
			if (nrand48(random) % 3 == 0) {
				if (waiting)
					releases(holder, LOCK_MUTEX, 10 * time, 0);
				if (is_waiting[thread])
					note(thread, 10 * time,
					     (struct lock_note){ .step = LOCK_WAIT_END });
				waiting -= is_waiting[thread];
				is_waiting[holder = thread] = false;
			} else if (thread != holder && !is_waiting[thread] && time < 3000) {
				note(thread, 10 * time, (struct lock_note){ .step = LOCK_WAIT });
				is_waiting[thread] = true;
				waiting++;
			}
		}
		AUTO_VEC hold_vec holds = { 0 };
		load(false);
		cr_assert_gt(waits->all.count, 100);
		VEC_FOR_EACH (wait, &waits->all) {
			waits_holds(waits, wait, &holds);
			VEC_FOR_EACH (hold, &holds)
				blame[wait->task][hold->task] -=
					(int64_t)(hold->to - hold->from) / 10;
		}
		cr_assert_arr_eq(blame, (int64_t[THREADS][THREADS]){ 0 }, sizeof(blame), "seed %d",
				 seed);
		unload();
	}
}

Test(waits, a_release_that_is_told_after_the_wait_still_counts)
{
	waits_from_to(0, LOCK_MUTEX, 100, 200);
	releases(1, LOCK_MUTEX, 250, LOCK_IS_LATE);
	expect_blame(false, "0: 1=100;");
}

static void sleeps_until_woken(size_t thread, uint64_t start, uint64_t end, int32_t waker)
{
	AUTO_VEC byte_vec woken = { 0 };
	payload_put_note(&woken, NOTE_WOKEN);
	payload_put_number(&woken, waker);
	payload_put_string(&woken, "waker");
	payload_put_number(&woken, 7);
	event_buffer_add(&threads[thread], (struct event){ .time = start, .kind = EVENT_NOTE },
			 (struct payload){ &(uint8_t){ NOTE_SCHED_OUT }, 1 });
	event_buffer_add(&threads[thread], (struct event){ .time = end, .kind = EVENT_NOTE },
			 (struct payload){ woken.items, woken.count });
}

Test(waits, the_kernel_names_the_waker_where_no_lock_does)
{
	note(0, 100, (struct lock_note){ .step = LOCK_WAIT });
	sleeps_until_woken(0, 110, 190, FIRST_TID + 1);
	note(0, 200, (struct lock_note){ .step = LOCK_WAIT_END });
	releases(1, LOCK_MUTEX, 150, 0);
	sleeps_until_woken(0, 300, 400, FIRST_TID + 1);
	sleeps_until_woken(0, 500, 600, 0);
	expect_blame(false, "0: 1=50;0: 1=93;");
}

Test(waits, readers_hold_up_only_writers)
{
	waits_from_to(0, LOCK_READ, 100, 200);
	releases(1, LOCK_WRITE, 150, 0);
	releases(2, LOCK_READ, 190, 0);
	waits_from_to(3, LOCK_WRITE, 160, 195);
	expect_blame(false, "0: 1=50;3: 2=30;");
}

Test(waits, a_signal_wakes_one_and_a_broadcast_all)
{
	for (unsigned flags = 0; flags <= LOCK_IS_BROADCAST; flags += LOCK_IS_BROADCAST) {
		waits_from_to(0, LOCK_CONDITION, 100, 300);
		waits_from_to(1, LOCK_CONDITION, 100, 200);
		releases(2, LOCK_CONDITION, 150, flags);
		releases(3, LOCK_CONDITION, 290, 0);
		expect_blame(false, flags ? "0: 2=50;1: 2=50;" : "0: 3=190;1: 2=50;");
	}
}

Test(waits, a_post_that_a_passer_by_took_woke_no_one)
{
	waits_from_to(0, LOCK_SEMAPHORE, 100, 300);
	releases(2, LOCK_SEMAPHORE, 110, 0);
	waits_from_to(1, LOCK_SEMAPHORE, 111, 112);
	releases(3, LOCK_SEMAPHORE, 290, 0);
	expect_blame(false, "0: 3=190;1:;");
}

Test(waits, processes_have_one_lock_at_an_address_only_if_it_is_shared)
{
	for (unsigned flags = 0; flags <= LOCK_IS_SHARED; flags += LOCK_IS_SHARED) {
		note(0, 100, (struct lock_note){ .step = LOCK_WAIT, .flags = flags });
		note(0, 200, (struct lock_note){ .step = LOCK_WAIT_END });
		releases(1, LOCK_MUTEX, 150, 0);
		expect_blame(true, flags ? "0: 1=50;" : "0:;");
	}
}
