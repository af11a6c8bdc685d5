/*
 * Any thread, signal handler or process may be in here at once, or die here, so nothing is locked.
 */
#include "libmcount/blocks.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "libmcount/access.h"
#include "libmcount/modules.h"
#include "libmcount/process.h"

static bool counts_blocks; /* then every area holds a copy */

static uintptr_t lane_address(const struct plan_blocks *plan)
{
	return (uintptr_t)plan - (uintptr_t)plan->lane_size;
}

static const struct blocks_run *runs_of(const struct plan_blocks *plan)
{
	return (const void *)((const char *)plan + plan->runs_offset);
}

static uintptr_t code_address(const struct plan_blocks *plan)
{
	return (uintptr_t)plan + (uintptr_t)plan->code_offset;
}

long blocks_map_counters(const struct plan_blocks *plan)
{
	long descriptor = access_file(plan->counters_path, O_RDWR);

	if (syscall_failed(descriptor))
		return descriptor;
	long result =
		map_memory(lane_address(plan), (size_t)plan->lane_size, PROT_READ | PROT_WRITE,
			   MAP_FIXED | MAP_SHARED, (int)descriptor,
			   (process_identity.process & (plan->lane_count - 1)) * plan->lane_size);

	SYSCALL(close, descriptor);
	counts_blocks = true;
	return syscall_failed(result) ? result : 0;
}

static uint32_t find_copy(const struct plan_blocks *plan, uint32_t to)
{
	const struct blocks_run *run = blocks_run_at(runs_of(plan), plan->run_count, to);

	return blocks_translate(run, to) | (run->has_landing ? BLOCKS_HAS_LANDING : 0);
}

/* Gives what struct blocks_edge has as `copy`. */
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

	uint32_t copy = to == BLOCKS_OUTSIDE ? 0 : find_copy(plan, to);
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

struct blocks_way blocks_follow(const struct plan_blocks *plan, uint32_t from, uintptr_t target)
{
	uintptr_t to = target - code_address(plan);

	if (to >= plan->code_size && from == BLOCKS_OUTSIDE)
		return (struct blocks_way){ target, 0 };

	uint32_t copy =
		count_edge(plan, from, to < plan->code_size ? (uint32_t)to : BLOCKS_OUTSIDE);
	uintptr_t address = copy ? (uintptr_t)plan + (copy & ~BLOCKS_HAS_LANDING) : target;

	return (struct blocks_way){ address, copy & BLOCKS_HAS_LANDING ? address - 1 : 0 };
}

const struct plan_blocks *blocks_plan_at(uintptr_t address)
{
	const struct module *module = counts_blocks ? modules_with_thunk(address) : NULL;

	return module ? (const void *)module->thunks : NULL;
}
