/* Any thread, signal handler or process may be in here at once, or die here, so nothing is locked.
 */
#include "libmcount/blocks.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "libmcount/process.h"

static uintptr_t lane_address(const struct plan_blocks *plan)
{
	return (uintptr_t)plan - (uintptr_t)plan->lane_size;
}

long blocks_map_counters(const struct plan_blocks *plan)
{
	long descriptor = SYSCALL(openat, AT_FDCWD, plan->counters_path, O_RDWR | O_CLOEXEC);

	if (syscall_failed(descriptor))
		return descriptor;
	long result =
		map_memory(lane_address(plan), (size_t)plan->lane_size, PROT_READ | PROT_WRITE,
			   MAP_FIXED | MAP_SHARED, (int)descriptor,
			   (process_identity.process & (plan->lane_count - 1)) * plan->lane_size);

	SYSCALL(close, descriptor);
	return syscall_failed(result) ? result : 0;
}

/* Gives the copy of `to`, or 0. */
static uint32_t count_edge(const struct plan_blocks *plan, uint32_t from, uint32_t to)
{
	struct blocks_lane *lane = (struct blocks_lane *)lane_address(plan);
	struct blocks_edge *edges = (void *)((char *)lane + plan->edges_offset);
	uint32_t hash = (from * 0x9e3779b1U + to) * 0x85ebca6bU;
	_Atomic uint32_t *bucket = &lane->buckets[hash >> (32 - BLOCKS_BUCKET_BITS)];

	for (uint32_t number = *bucket; number; number = edges[number - 1].next) {
		struct blocks_edge *edge = &edges[number - 1];

		if (edge->from == from && edge->to == to) {
			edge->count++;
			return edge->copy;
		}
	}

	const struct blocks_run *runs = (const void *)((const char *)plan + plan->runs_offset);
	uint32_t copy = to == BLOCKS_OUTSIDE ? 0 : blocks_translate(runs, plan->run_count, to);
	uint64_t index = lane->edges_taken++;

	if (index >= plan->edge_limit)
		return copy;

	struct blocks_edge *edge = &edges[index];

	edge->from = from;
	edge->to = to;
	edge->copy = copy;
	edge->count = 1; /* last, since the recorder reads the edges whose count is set */
	edge->next = *bucket;
	while (!atomic_compare_exchange_weak(bucket, &edge->next, (uint32_t)index + 1))
		;
	return copy;
}

uintptr_t blocks_follow(const struct plan_blocks *plan, uint32_t from, uintptr_t target)
{
	uintptr_t to = target - (uintptr_t)plan - (uintptr_t)plan->code_offset;
	uint32_t copy =
		count_edge(plan, from, to < plan->code_size ? (uint32_t)to : BLOCKS_OUTSIDE);

	return copy ? (uintptr_t)plan + copy : target;
}
