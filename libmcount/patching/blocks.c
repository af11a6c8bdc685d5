/*
 * Any thread, signal handler or process may be in here at once, or die here, so nothing is locked.
 */
#include "libmcount/patching/blocks.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "libmcount/access.h"
#include "libmcount/process.h"

static _Atomic bool must_share;

static struct blocks_lane *lane_of(const struct plan_blocks *plan)
{
	return (struct blocks_lane *)((uintptr_t)plan - (uintptr_t)plan->lane_distance);
}

static const struct blocks_run *runs_of(const struct plan_blocks *plan)
{
	return (const void *)((const char *)plan + plan->runs_offset);
}

static uintptr_t code_address(const struct plan_blocks *plan)
{
	return (uintptr_t)plan + (uintptr_t)plan->code_offset;
}

/* `place` counts lanes back from the plan. */
static long map_lane(const struct plan_blocks *plan, unsigned place, long descriptor, uint32_t lane)
{
	return map_memory((uintptr_t)plan - place * (uintptr_t)plan->lane_size,
			  (size_t)plan->lane_size, PROT_READ | PROT_WRITE, MAP_FIXED | MAP_SHARED,
			  (int)descriptor, lane * plan->lane_size);
}

static struct flock64 lock_of(uint32_t lane)
{
	return (struct flock64){ .l_type = F_WRLCK, .l_start = lane, .l_len = 1 };
}

/* The lock lasts as long as the mapping, here and in any child. Gives 0 if it got no lane. */
static uint32_t claim_own_lane(const struct plan_blocks *plan)
{
	long descriptor = access_file(plan->counters_path, O_RDWR);
	uint32_t lane = plan->shared_lanes, end = lane + plan->own_lanes;

	if (syscall_failed(descriptor))
		return 0;
	for (; lane < end; lane++) {
		struct flock64 lock = lock_of(lane);

		if (SYSCALL(fcntl, descriptor, F_OFD_SETLK, &lock) == 0)
			break;
	}
	if (lane == end || syscall_failed(map_lane(plan, 2, descriptor, lane)))
		lane = 0;
	SYSCALL(close, descriptor);
	return lane;
}

/* It is not if the descriptors are the recorder's own, handed over a socket. */
static bool is_locked(long descriptor, uint32_t lane)
{
	struct flock64 lock = lock_of(lane);

	return SYSCALL(fcntl, descriptor, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

/* With an old size of 0 the mapping is copied, so any number of threads may do this at once. */
static bool map_atomic_code(const struct plan_blocks *plan)
{
	return !syscall_failed(SYSCALL(mremap, (uintptr_t)plan + plan->variant_offset, 0,
				       plan->variant_size, MREMAP_MAYMOVE | MREMAP_FIXED, plan));
}

static void leave_variant(const struct plan_blocks *plan)
{
	if (plan->is_alone && !map_atomic_code(plan))
		lane_of(plan)->has_raced = 1;
}

/* The variants trade places, once the way back has been tried. */
static void enter_variant(const struct plan_blocks *plan, int plan_file, uint64_t code_offset)
{
	uintptr_t *owner = (uintptr_t *)((uintptr_t)plan - (uintptr_t)blocks_owner_distance(plan));

	if (SYSCALL(madvise, owner, BLOCKS_VARIANT_PAGE, MADV_WIPEONFORK) != 0 ||
	    syscall_failed(map_memory((uintptr_t)plan + plan->variant_offset, plan->variant_size,
				      PROT_READ | PROT_EXEC, MAP_FIXED | MAP_SHARED, plan_file,
				      code_offset)) ||
	    !map_atomic_code(plan))
		return;
	*owner = (uintptr_t)__builtin_thread_pointer();
	map_memory((uintptr_t)plan, plan->variant_size, PROT_READ | PROT_EXEC,
		   MAP_FIXED | MAP_PRIVATE, plan_file, code_offset + plan->variant_offset);
	if (must_share)
		leave_variant(plan);
}

long blocks_map_counters(struct module *module, int plan_file, uint64_t code_offset)
{
	const struct plan_blocks *plan = (const void *)module->thunks;

	if (plan->makes_system_calls)
		blocks_share_counters();

	uint32_t own_lane = plan->variant_size && !must_share && !session->is_emulated ?
				    claim_own_lane(plan) :
				    0;
	long descriptor = access_file(plan->counters_path, O_RDWR);

	if (syscall_failed(descriptor))
		return descriptor;
	long result =
		map_lane(plan, 1, descriptor, process_identity.process & (plan->shared_lanes - 1));

	if (own_lane && is_locked(descriptor, own_lane))
		enter_variant(plan, plan_file, code_offset);
	SYSCALL(close, descriptor);
	module->counts_blocks = true;
	return syscall_failed(result) ? result : 0;
}

void blocks_share_counters(void)
{
	must_share = true;
	FOR_EACH_LOADED (module) {
		if (module->counts_blocks)
			leave_variant((const struct plan_blocks *)module->thunks);
	}
}

static uint32_t find_copy(const struct plan_blocks *plan, uint32_t to)
{
	const struct blocks_run *run = blocks_run_at(runs_of(plan), plan->run_count, to);

	return blocks_translate(run, to) | (run->has_landing ? BLOCKS_HAS_LANDING : 0);
}

/* Gives what struct blocks_edge has as `copy`. */
static uint32_t count_edge(const struct plan_blocks *plan, uint32_t from, uint32_t to)
{
	struct blocks_lane *lane = lane_of(plan);
	_Atomic uint32_t *bucket =
		&lane->buckets[((blocks_bucket_base(from) + to) & BLOCKS_BUCKET_MASK) /
			       sizeof(*bucket)];
	struct blocks_edge *edge;

	for (uint32_t offset = *bucket; offset; offset = edge->next) {
		edge = (void *)((char *)lane + offset);
		if (edge->from == from && edge->to == to) {
			edge->count++;
			return edge->copy;
		}
	}

	uint32_t copy = to == BLOCKS_OUTSIDE ? 0 : find_copy(plan, to);
	uint64_t index = lane->edges_taken++;

	if (index >= plan->edge_limit)
		return copy;

	uint32_t offset = (uint32_t)(plan->edges_offset + index * sizeof(*edge));

	edge = (void *)((char *)lane + offset);
	edge->from = from;
	edge->to = to;
	edge->copy = copy;
	edge->count = 1; /* last, since the recorder reads the edges whose count is set */
	edge->next = *bucket;
	while (!atomic_compare_exchange_weak(bucket, &edge->next, offset))
		;
	return copy;
}

struct blocks_way blocks_follow(const struct plan_blocks *plan, uint32_t from, uintptr_t target)
{
	uintptr_t to = target - code_address(plan);

	if (from == BLOCKS_STRANGER)
		leave_variant(plan);
	if (from == BLOCKS_STRANGER || (to >= plan->code_size && from == BLOCKS_OUTSIDE))
		return (struct blocks_way){ target, 0 };

	uint32_t copy =
		count_edge(plan, from, to < plan->code_size ? (uint32_t)to : BLOCKS_OUTSIDE);
	uintptr_t address = copy ? (uintptr_t)plan + (copy & ~BLOCKS_HAS_LANDING) : target;

	return (struct blocks_way){ address,
				    copy & BLOCKS_HAS_LANDING ? address - BLOCKS_LANDING_SIZE : 0 };
}

const struct plan_blocks *blocks_plan_at(uintptr_t address)
{
	const struct module *module = modules_with_thunk(address);

	return module && module->counts_blocks ? (const void *)module->thunks : NULL;
}
