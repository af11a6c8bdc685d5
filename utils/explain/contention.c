#include "utils/explain/contention.h"

static void add_time(struct wait_sum *sum, uint64_t ns)
{
	sum->total_ns += ns;
	sum->count++;
	sum->longest_ns = MAX(sum->longest_ns, ns);
}

static void add_to_site(site_sum_vec *sites, struct map *index, struct lock_site site, uint64_t ns)
{
	uint64_t *place = map_at(index, map_pair(site.path, site.caller));
	if (!*place) {
		VEC_PUSH(sites, { .site = site });
		*place = sites->count;
	}
	add_time(&sites->items[*place - 1].sum, ns);
}

static uint64_t ns_within(const struct walk_limits *limits, uint64_t from, uint64_t to)
{
	to = MIN(to, limits->to_ns ?: UINT64_MAX);
	return to - MIN(to, MAX(from, limits->from_ns));
}

static void add_waiter(struct contended_lock *lock, const struct wait *wait, uint64_t ns)
{
	if (!ns)
		return;
	add_time(&lock->sum, ns);
	add_to_site(&lock->waiters, &lock->waiter_index, wait->site, ns);
}

static int compare_sites(const void *left, const void *right)
{
	const struct site_sum *a = left, *b = right;
	return COMPARE(b->sum.total_ns, a->sum.total_ns) ?: COMPARE(a->site.path, b->site.path);
}

static int compare_locks(const void *left, const void *right)
{
	const struct contended_lock *a = left, *b = right;
	return COMPARE(b->sum.total_ns, a->sum.total_ns) ?: COMPARE(a->lock, b->lock);
}

static void free_lock(struct contended_lock *lock)
{
	VEC_FREE(&lock->holders);
	VEC_FREE(&lock->waiters);
	map_free(&lock->holder_index);
	map_free(&lock->waiter_index);
}

contention contention_sum(const struct waits *waits, const struct walk_limits *limits,
			  uint64_t shortest_ns)
{
	const struct catalog *catalog = trace_catalog(waits->trace);
	AUTO_VEC hold_vec holds = { 0 };
	contention locks = { 0 };
	VEC_RESIZE(&locks, waits->locks.count);
	VEC_FOR_EACH (wait, &waits->all) {
		uint64_t ns = ns_within(limits, wait->start, wait->end), for_mutex = 0;
		if (!ns || wait->kind == LOCK_UNKNOWN || wait->end - wait->start < shortest_ns ||
		    !walk_limits_have_thread(limits, catalog->tasks.items[wait->task].tid))
			continue;
		waits_holds(waits, wait, &holds);
		VEC_FOR_EACH (hold, &holds) {
			struct contended_lock *lock = &locks.items[hold->lock];
			uint64_t held = ns_within(limits, hold->from, hold->to);
			for_mutex += hold->lock == wait->lock ? 0 : held;
			if (held && hold->release)
				add_to_site(&lock->holders, &lock->holder_index,
					    hold->release->site, held);
		}
		add_waiter(&locks.items[wait->lock], wait, ns - for_mutex);
		if (for_mutex)
			add_waiter(&locks.items[wait->mutex], wait, for_mutex);
	}
	for (uint32_t i = 0; i < locks.count; i++) {
		locks.items[i].lock = i;
		VEC_SORT(&locks.items[i].holders, compare_sites);
		VEC_SORT(&locks.items[i].waiters, compare_sites);
	}
	VEC_SORT(&locks, compare_locks);
	while (locks.count && !VEC_LAST(&locks).sum.count)
		free_lock(&VEC_POP(&locks));
	return locks;
}

void contention_free(contention *locks)
{
	VEC_FOR_EACH (lock, locks)
		free_lock(lock);
	VEC_FREE(locks);
}
