/*
 * A plan file: how libmcount is to hook one module. The recorder writes it (utils/plan/), already
 * linked for the place where the guest reserved the module's area, so the guest knows nothing of
 * instructions. Fields have fixed widths, since a 64-bit recorder may serve a 32-bit guest.
 *
 * The area, near the module:   | data: struct plan_data, then zeroes | thunks | unwind table |
 *
 * A function's entry, and each of its exits, is overwritten with a jump to a thunk. That calls one
 * of libmcount's entry points, and runs the displaced instructions. Where libmcount returns to (the
 * continuation) names the site. The address of the function's return address (the slot) names the
 * call. arch/<name>/guest/hooks.S gives the registers.
 */
#pragma once

#include "utils/protocol/static_program.h"

#define PLAN_MAGIC 0x314e4c5043525454ULL /* "TTRCPLN1" */

/* The largest page size of any target. Whatever is mapped from the file starts at a multiple. */
#define PLAN_ALIGN 0x10000

enum plan_entry_point {
	PLAN_ENTER,
	PLAN_EXIT,
	PLAN_WATCHED_EXIT, /* records only where a traced call may end: see libmcount/thread_state.h
			    */
	PLAN_CAPTURE, /* those three, with values captured before: see capture.h */
	PLAN_CAPTURE_EXIT,
	PLAN_CAPTURE_WATCHED_EXIT,
	PLAN_DEPART,
	PLAN_TRIGGER, /* as PLAN_CAPTURE, but never dormant: see dormancy.h */
	PLAN_FIRST, /* see utils/protocol/plan_first.h */
	PLAN_FOLLOW, /* a C function: see libmcount/patching/blocks.h */
	/* A port's own forms of the first two, which are quicker but do not suit every site. */
	PLAN_ENTER_QUICKLY,
	PLAN_ENTER_FRAMED,
	PLAN_EXIT_QUICKLY,
	PLAN_WRAP, /* no hook: the thunk jumps to one of the `wrappers` below */
	PLAN_PROBE, /* a USDT probe: see libmcount/values/capture.h */
	PLAN_SYSTEM_CALL, /* see libmcount/processes/raw_calls.h */
	PLAN_ENTRY_POINT_LIMIT = 16,
};

struct plan_data {
	uint64_t entry_points[PLAN_ENTRY_POINT_LIMIT]; /* filled in by the guest */
	uint64_t wrappers[STATIC_FUNCTION_LIMIT]; /* likewise, in a static program */
};

struct plan_patch {
	uint64_t address; /* as in the ELF file: add the load bias */
	uint8_t size;
	uint8_t bytes[23];
};

/* A run of whole pages of the module's code, with its patches applied, to map over the original. */
struct plan_image {
	uint64_t address;
	uint64_t size;
	uint64_t file_offset;
};

/* An instruction whose bytes the patches may take. A thread that stands there goes on at its copy.
 */
struct plan_move {
	uint32_t original; /* from the header's `move_base` */
	uint32_t copy; /* into the area's code */
};

/* At `copy`, a thread's registers are as they would be before an instruction of the module. */
struct plan_origin {
	uint32_t copy : 31; /* into the area's code */
	uint32_t is_overwritten : 1; /* so a thread that is sent there has to go on here */
	int32_t distance; /* from here to there */
};

/* A plan holds patches or images. The guest maps the images and writes the patches. */
struct plan_header {
	uint64_t magic;
	uint64_t data_size; /* a multiple of PLAN_ALIGN; the code follows it in the area */
	uint64_t code_size;
	uint64_t code_offset; /* offsets are into the plan file */
	uint64_t patch_count; /* sorted by address */
	uint64_t patch_offset;
	uint64_t image_count;
	uint64_t image_offset;
	uint64_t move_count; /* sorted; none unless the session may switch */
	uint64_t move_offset;
	uint64_t move_base; /* an ELF address */
	uint64_t unwind_offset; /* of an .eh_frame_hdr, into the area's code; or 0 */
	/* Of 32-bit offsets into the area's code, where 64-bit words of that table lack its
	 * address. */
	uint64_t relocation_count;
	uint64_t relocation_offset;
	uint64_t origin_count; /* sorted; none where the unwind table tells them */
	uint64_t origin_offset; /* into the area's code */
	uint64_t semaphore_count;
	uint64_t semaphore_offset; /* of their ELF addresses, into the area's code */
	uint64_t counts_blocks; /* whether the code starts with a struct plan_blocks */
	/* ELF addresses, or 0. That of a wrapped one is in its thunk, and leads past the wrapper.
	 */
	uint64_t static_functions[STATIC_FUNCTION_LIMIT];
};
