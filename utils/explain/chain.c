#include "utils/explain/chain.h"

#define LONGEST_CHAIN 16
/* A good part is one in this many. */
#define GOOD_PART 4

struct tally {
	delay_vec *delays;
	struct map by_lock; /* -> index + 1 */
	uint64_t from, to;
};

static void add_delay(struct tally *tally, const struct wait *wait, uint32_t lock, uint64_t from,
		      uint64_t to)
{
	from = MAX(from, tally->from);
	to = MIN(to, tally->to);
	if (from >= to)
		return;
	uint64_t *place = map_at(&tally->by_lock, lock);
	if (!*place) {
		VEC_PUSH(tally->delays, { 0 });
		*place = tally->delays->count;
	}
	struct delay *delay = &tally->delays->items[*place - 1];
	if (to - from > delay->to - delay->from)
		*delay = (struct delay){ wait, from, to, delay->total_ns, delay->count };
	delay->total_ns += to - from;
	delay->count++;
}

static int compare_delays(const void *left, const void *right)
{
	const struct delay *a = left, *b = right;
	return COMPARE(b->total_ns, a->total_ns) ?: COMPARE(a->from, b->from);
}

void delays_suffered(const struct waits *waits, uint32_t task, uint64_t from, uint64_t to,
		     delay_vec *delays)
{
	struct tally tally = { delays, { 0 }, from, to };
	delays->count = 0;
	VEC_FOR_EACH (wait, &waits->all)
		if (wait->task == task)
			add_delay(&tally, wait, wait->lock, wait->start, wait->end);
	VEC_SORT(delays, compare_delays);
	map_free(&tally.by_lock);
}

void delays_caused(const struct waits *waits, uint32_t task, uint64_t from, uint64_t to,
		   delay_vec *delays)
{
	struct tally tally = { delays, { 0 }, from, to };
	AUTO_VEC hold_vec holds = { 0 };
	delays->count = 0;
	VEC_FOR_EACH (wait, &waits->all) {
		if (wait->kind > LOCK_WRITE || wait->task == task || wait->end <= from ||
		    wait->start >= to)
			continue;
		waits_holds(waits, wait, &holds);
		uint64_t ns = 0;
		VEC_FOR_EACH (hold, &holds)
			if (hold->task == task && hold->to > from && hold->from < to)
				ns += MIN(hold->to, to) - MAX(hold->from, from);
		add_delay(&tally, wait, wait->lock, from, from + ns);
	}
	VEC_SORT(delays, compare_delays);
	map_free(&tally.by_lock);
}

static uint64_t clip(struct hold *hold, const struct delay *delay)
{
	hold->from = MAX(hold->from, delay->from);
	/* Its end stays, since that is where the thread lets go. */
	return MIN(hold->to, delay->to) - MIN(hold->from, MIN(hold->to, delay->to));
}

static struct chain_link link_for(const struct waits *waits, struct delay delay)
{
	struct chain_link link = { .delay = delay };
	AUTO_VEC hold_vec holds = { 0 };
	AUTO_MAP struct map shares = { 0 };
	int32_t tid = 0;
	waits_holds(waits, delay.longest, &holds);
	VEC_FOR_EACH (hold, &holds) {
		uint64_t share = *map_at(&shares, (uint32_t)hold->tid) += clip(hold, &delay);
		if (share > link.blocker_ns) {
			link.blocker_ns = share;
			tid = hold->tid;
		}
		link.last = *hold;
	}
	uint64_t longest = 0;
	VEC_FOR_EACH (hold, &holds) {
		uint64_t ns = hold->tid == tid ? clip(hold, &delay) : 0;
		link.blocker_holds += ns && hold->lock == VEC_LAST(&holds).lock;
		if (ns > longest) {
			longest = ns;
			link.blocker = *hold;
		}
	}
	return link;
}

void chain_follow(const struct waits *waits, struct delay first, chain *links)
{
	AUTO_VEC delay_vec delays = { 0 };
	links->count = 0;
	for (struct delay next = first; links->count < LONGEST_CHAIN; next = delays.items[0]) {
		VEC_PUSH(links, link_for(waits, next));
		struct chain_link *link = &VEC_LAST(links);
		const struct hold *blocker = &link->blocker;
		if (!blocker->tid || blocker->task == NO_INDEX)
			return;
		VEC_FOR_EACH (earlier, links)
			link->is_deadlock |= !blocker->release &&
					     !wait_has_succeeded(link->delay.longest) &&
					     earlier->delay.longest->task == blocker->task;
		uint64_t to = MIN(blocker->to, next.to);
		delays_suffered(waits, blocker->task, blocker->from, to, &delays);
		if (link->is_deadlock || !delays.count ||
		    delays.items[0].total_ns < (to - blocker->from) / GOOD_PART)
			return;
	}
}
