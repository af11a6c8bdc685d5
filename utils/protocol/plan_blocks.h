/*
 * The part of a plan that serves --mode=blocks, where the area's code is a copy of the module's
 * with a counter on each branch. The counters lie in a file that the recorder holds, so they
 * outlive any death. The file has several lanes, alike in layout, to keep processes off each
 * other's cache lines; the guest maps one over the area's data, from PLAN_ALIGN on.
 *
 * A lane:   | struct blocks_lane | a 64-bit counter for each direct branch | struct blocks_edge...
 * |
 *
 * Places in the module are offsets from the start of its code, and places in the copy are offsets
 * from struct plan_blocks.
 */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#define BLOCKS_BUCKET_BITS 17
#define BLOCKS_OUTSIDE UINT32_MAX /* a place in no code of the module */
#define BLOCKS_HAS_LANDING 0x80000000U

/* From `original` up to the next run, the copy has the instructions at the same distances. */
struct blocks_run {
	uint32_t original : 31;
	uint32_t has_landing : 1; /* it is one instruction, and the byte before that pops %rsp */
	uint32_t copy : 31; /* rises with `original` */
	uint32_t is_in_place : 1; /* the copy has nothing for these */
};

/* At the start of the area's code. */
struct plan_blocks {
	int64_t code_offset; /* from here to the module's code */
	uint64_t code_size;
	uint64_t lane_size; /* a multiple of PLAN_ALIGN; the lane ends where this struct starts */
	uint64_t edges_offset; /* into a lane */
	uint32_t edge_limit;
	uint32_t lane_count;
	uint32_t runs_offset; /* sorted; the first starts at 0 */
	uint32_t run_count;
	char counters_path[64];
};

/* How often an indirect branch went to one target. Racing threads may each add such an edge. */
struct blocks_edge {
	_Alignas(8) _Atomic uint64_t count;
	uint32_t from; /* BLOCKS_OUTSIDE if a signal handler redirected its thread */
	uint32_t to;
	uint32_t copy; /* of `to`, perhaps with BLOCKS_HAS_LANDING; or 0 */
	uint32_t next; /* 1 + the index of the next edge in its bucket, or 0 */
};

struct blocks_lane {
	/* It exceeds the limit by the branches that were lost. */
	_Alignas(8) _Atomic uint64_t edges_taken;
	_Alignas(64) _Atomic uint32_t buckets[1 << BLOCKS_BUCKET_BITS];
};

/* The first of the runs starts at or before the place. */
static inline const struct blocks_run *blocks_run_at(const struct blocks_run *runs, uint32_t count,
						     uint32_t place)
{
	while (count > 1) {
		uint32_t half = count / 2;

		runs += (uint32_t)runs[half].original <= place ? half : 0;
		count -= half;
	}
	return runs;
}

/* Where a place in the run was copied to, or 0. */
static inline uint32_t blocks_translate(const struct blocks_run *run, uint32_t place)
{
	return run->is_in_place ? 0 : run->copy + (place - run->original);
}
