/*
 * How a recorder gives orders to a libmcount from outside, to attach, detach and switch. It stops
 * every thread (utils/record/target/tracee.h), fills in the control block, and has one of them call
 * the guest. Code changes only inside that call, which goes on to its end if the recorder dies.
 *
 * The two are of one architecture and one build.
 */
#pragma once

#include <stdint.h>

#include "utils/protocol/session.h"

#define CONTROL_SYMBOL "tracer_control" /* a struct control_points */
#define CONTROL_THREAD_LIMIT (BANK_LIMIT * RINGS_PER_BANK)
#define CONTROL_PLACE_LIMIT (4 * CONTROL_THREAD_LIMIT)
#define CONTROL_FRAME_SIZE 288

/*
 * Each gives 0 or a negated errno. EAGAIN means that a thread is at a bad place, and EBUSY that the
 * session is still open. ENOTSUP is for code that was patched with no way back.
 */
enum control_order { CONTROL_ATTACH, CONTROL_SWITCH_ON, CONTROL_SWITCH_OFF, CONTROL_DETACH };

enum guest_state { GUEST_IS_ON, GUEST_IS_OFF, GUEST_IS_DETACHED };

/* A module that the recorder has planned and linked already. */
struct planned_module {
	uint64_t bias;
	uint64_t area; /* 0 if nothing is to be patched */
	uint64_t area_size;
	uint32_t handle; /* NO_MODULE if it is to be left alone */
	uint32_t plan; /* the recorder's descriptor */
};

/*
 * An area that an earlier recording left. It is never unmapped while its module may be there, since
 * a thread may still be inside. A plan with the same code can take it over.
 */
struct spare_area {
	uint64_t bias; /* of its module */
	uint64_t area;
	uint64_t area_size;
};

struct control {
	/* The guest writes these. */
	uint32_t state;
	uint32_t spare_count;
	uint32_t report_count;
	struct ring_owner identity;

	/* The recorder writes the rest. */
	_Atomic uint32_t gate; /* see gate.h */
	uint32_t order;
	uint32_t thread_count;
	uint32_t place_count;
	uint32_t module_count;
	/* For CONTROL_ATTACH. */
	uint64_t loader; /* its struct r_debug */
	uint64_t program_headers;
	uint64_t program_header_count;
	uint64_t page_size;
	uint64_t vdso;
	uint64_t wraps_locks;
	int64_t tls_offset; /* these two are 0 unless the recorder loaded the guest */
	uint64_t tls_size;
	char name_as_run[SESSION_NAME_SIZE];
	char assignment[512]; /* of SESSION_VARIABLE */

	struct spare_area spares[MODULE_LIMIT]; /* the guest's */
	struct ring_module reports[MODULE_LIMIT]; /* the guest's too, of its modules */
	struct planned_module modules[MODULE_LIMIT];
	uint64_t thread_pointers[CONTROL_THREAD_LIMIT];
	/* The addresses of the words that say where threads, and their signal frames, will go on.
	 */
	uint64_t places[CONTROL_PLACE_LIMIT];
	char frames[CONTROL_THREAD_LIMIT][CONTROL_FRAME_SIZE];
	char stack[0x10000];
};

struct control_points {
	long (*obey)(void);
	struct control *control;
	const void *forbidden_syscalls; /* a bit for each */
	/* Where it notes its program's headers. Under valgrind those are not the kernel's. */
	const void *program_headers;
	void (*finish_transfer)(void); /* see struct remote_ops */
};
