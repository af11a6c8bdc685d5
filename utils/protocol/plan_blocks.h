/*
 * The part of a plan that serves --mode=blocks, where the area's code counts each of the module's
 * branches. The counters lie in a file that the recorder holds, so they outlive any death. The file
 * has lanes that are alike in layout:
 *
 *   | struct blocks_lane | a 64-bit counter for each direct branch | struct blocks_edge... |
 *
 * Processes are spread over the shared lanes, to keep them off each other's cache lines, and add to
 * those atomically. That takes most of the time, so a plan may have a variant of its code with
 * plain additions, for one thread alone on a lane that its process has locked. Wherever control can
 * come in, that variant compares the thread pointer with the owner's, which a fork wipes. The first
 * stranger maps the atomic code back, which is laid out the same and uses the shared lane.
 *
 * The area:   | struct plan_data ... owner | own lane | shared lane | code | runs | other variant |
 *
 * Places in the module are offsets from the start of its code, and places in the copy are offsets
 * from struct plan_blocks.
 */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#define BLOCKS_BUCKETS 0x20000
#define BLOCKS_BUCKET_MASK ((BLOCKS_BUCKETS - 1) * 4)
#define BLOCKS_VARIANT_PAGE 0x1000
#define BLOCKS_STRANGER INT32_MAX /* in the place of a branch: the owner's check has failed */
#define BLOCKS_OUTSIDE UINT32_MAX /* a place in no code of the module */
#define BLOCKS_HAS_LANDING 0x80000000U
#define BLOCKS_LANDING_SIZE 2

/* From `original` up to the next run, the copy has the instructions at the same distances. */
struct blocks_run {
	uint32_t original : 31;
	uint32_t has_landing : 1; /* it is one instruction, and a landing before it pops %rsp */
	uint32_t copy : 31; /* rises with `original` */
	uint32_t is_in_place : 1; /* the copy has nothing for these */
};

/* At the start of the area's code. */
struct plan_blocks {
	int64_t code_offset; /* from here to the module's code */
	uint64_t code_size;
	uint64_t lane_distance; /* back from here to the lane of this variant */
	uint64_t edges_offset; /* into a lane */
	uint32_t is_alone; /* this is the variant with plain additions */
	uint32_t makes_system_calls; /* so it may start a thread that has its parent's pointer */
	uint64_t lane_size; /* a multiple of PLAN_ALIGN */
	uint32_t variant_offset; /* both in whole pages, or 0; the variant replaces the code from
				    here */
	uint32_t variant_size;
	uint32_t edge_limit;
	uint32_t shared_lanes; /* a power of two */
	uint32_t own_lanes; /* they follow those in the file */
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
	uint32_t next; /* as in a bucket: the offset of an edge into the lane, or 0 */
};

struct blocks_lane {
	/* It exceeds the limit by the branches that were lost. */
	_Alignas(8) _Atomic uint64_t edges_taken;
	_Atomic uint64_t has_raced; /* a stranger could not leave the variant */
	_Alignas(64) _Atomic uint32_t buckets[BLOCKS_BUCKETS];
};

/*
 * An edge's bucket lies (this + its target) & BLOCKS_BUCKET_MASK bytes into the buckets. That takes
 * the copy two instructions, and the cases of a switch do not collide.
 */
static inline uint32_t blocks_bucket_base(uint32_t from)
{
	return from * 0x9e3779b1U >> 12;
}

/* Back from the plan to the owner's thread pointer, which has a page to itself. */
static inline uint64_t blocks_owner_distance(const struct plan_blocks *plan)
{
	return 2 * plan->lane_size + BLOCKS_VARIANT_PAGE;
}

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
