/* Has the port plan the counting of a module, and keeps the file that its counters are in. */
#include "utils/plan/blocks.h"

#include <stdio.h>
#include <unistd.h>

#include "utils/base/cpus.h"
#include "utils/base/log.h"
#include "utils/base/text.h"
#include "utils/elf/llvm/address_map.h"
#include "utils/plan/module.h"

#define LANE_LIMIT 16
/* A build has more processes than processors, and its drivers wait. */
#define OWN_LANES_PER_CPU 4
/*
 * Room that is never used costs only addresses. An interpreter has a few branches with many
 * targets.
 */
#define EDGES_PER_INDIRECT_BRANCH 8
#define SPARE_EDGES (256 * 1024)
#define READ_SIZE (64 * KIB)

struct block_plan {
	pthread_mutex_t lock; /* for `map` */
	struct block_map *map;
	struct plan_blocks header;
	int counters; /* a descriptor */
};

/* A power of two. More lanes than processors would only take memory. */
static uint32_t lanes_for_machine(void)
{
	uint32_t wanted = MIN(usable_cpus(), LANE_LIMIT);
	uint32_t lanes = 1;

	while (lanes < wanted)
		lanes *= 2;
	return lanes;
}

static struct plan_blocks lay_out_lanes(const struct block_map_size *size)
{
	struct plan_blocks header = {
		.edges_offset = sizeof(struct blocks_lane) + size->counters * sizeof(uint64_t),
		.edge_limit = (uint32_t)(SPARE_EDGES +
					 size->indirect_branches * EDGES_PER_INDIRECT_BRANCH),
		.shared_lanes = lanes_for_machine(),
		.own_lanes = size->has_variant ? OWN_LANES_PER_CPU * usable_cpus() : 0,
	};

	header.lane_distance = header.lane_size = ALIGN_UP(
		header.edges_offset + header.edge_limit * sizeof(struct blocks_edge), PLAN_ALIGN);
	return header;
}

static uint32_t lane_count(const struct plan_blocks *header)
{
	return header->shared_lanes + header->own_lanes;
}

void block_plan_free(struct block_plan *blocks)
{
	if (!blocks)
		return;
	blocks->map->port->free_map(blocks->map);
	if (blocks->counters >= 0)
		close(blocks->counters);
	pthread_mutex_destroy(&blocks->lock);
	free(blocks);
}

static struct block_plan *block_plan_new(const struct block_counting *port,
					 const struct block_request *request, const char *name)
{
	struct block_map *map = block_map_new(port, request);

	if (!map)
		return NULL;
	struct block_plan *blocks = NEW(struct block_plan);
	struct plan_blocks *header = &blocks->header;

	pthread_mutex_init(&blocks->lock, NULL);
	blocks->map = map;
	*header = lay_out_lanes(&map->size);
	blocks->counters = plan_memory_file();
	if (blocks->counters < 0 ||
	    ftruncate(blocks->counters, (off_t)(header->lane_size * lane_count(header)))) {
		log_and_free(error_errno("cannot make the counters for %s", name));
		block_plan_free(blocks);
		return NULL;
	}
	snprintf(header->counters_path, sizeof(header->counters_path), "/proc/%d/fd/%d",
		 (int)getpid(), blocks->counters);
	return blocks;
}

static void find_mapped_blocks(const struct module_plan *plan, u64_vec *starts)
{
	AUTO_VEC mapped_block_vec mapped = { 0 };

	log_and_free(error_hint(address_map_load(plan->file, &mapped),
				"its blocks are found from its branches alone"));
	VEC_FOR_EACH (block, &mapped)
		VEC_PUSH(starts, block->address);
}

/* They would only send events that nothing reads. */
static void find_profiler_calls(const struct module_plan *plan, u64_vec *calls)
{
	struct site_list found = { 0 };

	if (module_find_hooks(plan).calls_profiler)
		module_find_hook_calls(plan, false, &found);
	VEC_FOR_EACH (site, &found.sites)
		VEC_PUSH(calls, site->address);
	site_list_free(&found);
}

static void fill_in_analysis(struct module_plan *plan, const struct block_request *request)
{
	struct analysis *analysis = &plan->analysis;

	for (size_t i = 0; i < request->code.symbols->functions.count; i++) {
		const struct elf_function *function = &request->code.symbols->functions.items[i];

		if (!request->reasons[i])
			analysis->totals.patched_functions += plan->blocks != NULL;
		else if (request->reasons[i] != SKIP_UNASKED)
			VEC_PUSH(&analysis->list.skipped,
				 { function->address, function->size, request->reasons[i] });
	}
	if (!plan->blocks)
		return;

	const struct block_map_size *size = &plan->blocks->map->size;

	analysis->totals.code_size = size->code_size;
	analysis->totals.lowest_patch = size->start;
	analysis->totals.highest_patch = size->end;
	analysis->totals.patched_pages = (size->end - size->start) / SMALLEST_PAGE + 1;
}

void module_analyse_blocks(struct module_plan *plan, uint8_t *reasons)
{
	const char *name = text_base_name(plan->module.path);
	struct block_request request = { .code = module_code(plan), .reasons = reasons };

	log_progress("finding the blocks of %s", name);
	/* Its handler for cancellation goes by the address of the system call. */
	request.leaves_system_calls = text_starts_with(module_library_name(plan), "libc.so.");
	request.may_lose_patches = plan->planner->options.may_switch;
	find_mapped_blocks(plan, &request.block_starts);
	find_profiler_calls(plan, &request.dropped_calls);
	plan->blocks = block_plan_new(plan->arch->blocks, &request, name);
	fill_in_analysis(plan, &request);
	VEC_FREE(&request.block_starts);
	VEC_FREE(&request.dropped_calls);
	log_progress_end();
}

uint64_t block_plan_data_size(const struct block_plan *blocks)
{
	return PLAN_ALIGN + (1 + blocks->map->size.has_variant) * blocks->header.lane_size;
}

void block_plan_emit(struct block_plan *blocks, struct emitter *emitter)
{
	pthread_mutex_lock(&blocks->lock);
	blocks->map->port->emit(blocks->map, blocks->header, emitter);
	pthread_mutex_unlock(&blocks->lock);
	emitter->counts_blocks = true;
}

void planner_counted_modules(struct planner *planner, module_plan_vec *modules)
{
	pthread_mutex_lock(&planner->lock);
	VEC_FOR_EACH (plan, &planner->plans) {
		if ((*plan)->blocks)
			VEC_PUSH(modules, *plan);
	}
	pthread_mutex_unlock(&planner->lock);
}

/* Reads only the pages that were written: most of a large program never runs. */
static void add_counters(int descriptor, off_t start, off_t end, uint64_t *sums)
{
	uint64_t buffer[READ_SIZE / sizeof(uint64_t)];

	for (off_t at = start; (at = lseek(descriptor, at, SEEK_DATA)) >= 0 && at < end;) {
		ssize_t size =
			pread(descriptor, buffer, (size_t)MIN(end - at, (off_t)sizeof(buffer)), at);
		uint64_t *sum = sums + (size_t)(at - start) / sizeof(*sums);

		if (size <= 0)
			return;
		for (size_t i = 0; i < (size_t)size / sizeof(*sums); i++) {
			if (buffer[i])
				sum[i] += buffer[i];
		}
		at += size;
	}
}

/* Gives the number of branches that were lost. */
static uint64_t add_edges(struct block_plan *blocks, off_t lane, struct block_counts *counts)
{
	uint64_t start[2]; /* edges_taken and has_raced */

	if (pread(blocks->counters, start, sizeof(start), lane) != sizeof(start))
		return 0;

	size_t kept = (size_t)MIN(start[0], blocks->header.edge_limit);
	AUTO_FREE struct blocks_edge *edges = NEW_ARRAY(struct blocks_edge, kept);
	ssize_t size = pread(blocks->counters, edges, kept * sizeof(*edges),
			     lane + (off_t)blocks->header.edges_offset);

	for (ssize_t i = 0; i < size / (ssize_t)sizeof(*edges); i++)
		block_counts_add_edge(counts, blocks->map, &edges[i]);
	return start[0] - kept + start[1];
}

uint64_t module_plan_count_blocks(const struct module_plan *plan, struct block_counts *counts)
{
	struct block_plan *blocks = plan->blocks;
	AUTO_FREE uint64_t *sums = NEW_ARRAY(uint64_t, (size_t)blocks->map->size.counters);
	uint64_t lost = 0;

	pthread_mutex_lock(&blocks->lock);
	for (uint32_t i = 0; i < lane_count(&blocks->header); i++) {
		off_t lane = (off_t)(i * blocks->header.lane_size);

		add_counters(blocks->counters, lane + (off_t)sizeof(struct blocks_lane),
			     lane + (off_t)blocks->header.edges_offset, sums);
		lost += add_edges(blocks, lane, counts);
	}
	block_counts_finish(counts, blocks->map, sums);
	pthread_mutex_unlock(&blocks->lock);
	return lost;
}

int module_plan_counters(const struct module_plan *plan)
{
	return plan->blocks ? plan->blocks->counters : -1;
}
