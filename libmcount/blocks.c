/*
 * Any thread, signal handler or process may be in here at once, or die here, so nothing is locked.
 */
#include "libmcount/blocks.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "libmcount/access.h"
#include "libmcount/modules.h"
#include "libmcount/process.h"
#include "utils/base/plan.h"

bool blocks_are_counted;
static size_t context_pc_offset;

static uintptr_t lane_address(const struct plan_blocks *plan)
{
	return (uintptr_t)plan - (uintptr_t)plan->lane_size;
}

/* Where an area's data says which plan it has. */
static const struct plan_blocks **plan_of_area(uintptr_t area)
{
	return (const struct plan_blocks **)(area + sizeof(struct plan_data));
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
	*plan_of_area(lane_address(plan) - PLAN_ALIGN) = plan;
	context_pc_offset = (size_t)plan->context_pc_offset;
	blocks_are_counted = true;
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

	uint32_t copy =
		to == BLOCKS_OUTSIDE ? 0 : blocks_translate(runs_of(plan), plan->run_count, to);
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
	uintptr_t to = target - code_address(plan);
	uint32_t copy =
		count_edge(plan, from, to < plan->code_size ? (uint32_t)to : BLOCKS_OUTSIDE);

	return copy ? (uintptr_t)plan + copy : target;
}

/* Gives BLOCKS_OUTSIDE for code that the copy added. */
static uint32_t original_of(const struct plan_blocks *plan, uint32_t offset)
{
	const struct blocks_run *run = runs_of(plan);

	for (uint32_t count = plan->run_count; count > 1; count -= count / 2)
		run += run[count / 2].copy <= offset ? count / 2 : 0;

	uint32_t original = run->original + (offset - run->copy);

	/* The last run is in place. */
	return !run->is_in_place && offset >= run->copy && original < run[1].original ?
		       original :
		       BLOCKS_OUTSIDE;
}

static uintptr_t *program_counter(void *context)
{
	return (uintptr_t *)((char *)context + context_pc_offset);
}

struct blocks_fault blocks_show_original(void *context)
{
	uintptr_t *counter = program_counter(context);
	struct place place = modules_place(*counter);
	const struct plan_blocks *plan =
		place.is_thunk ? *plan_of_area(*counter - place.address) : NULL;
	uint32_t original =
		plan ? original_of(plan, (uint32_t)(*counter - (uintptr_t)plan)) : BLOCKS_OUTSIDE;

	if (original != BLOCKS_OUTSIDE)
		*counter = code_address(plan) + original;
	return (struct blocks_fault){ plan, *counter };
}

void blocks_resume_copy(struct blocks_fault fault, void *context)
{
	const struct plan_blocks *plan = fault.plan;
	uintptr_t *counter = program_counter(context);

	if (!plan || *counter - code_address(plan) >= plan->code_size)
		return;
	if (*counter != fault.shown)
		*counter = blocks_follow(plan, BLOCKS_OUTSIDE, *counter);
	else
		*counter = (uintptr_t)plan +
			   blocks_translate(runs_of(plan), plan->run_count,
					    (uint32_t)(*counter - code_address(plan)));
}
