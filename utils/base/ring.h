/*
 * A ring: the shared memory through which one traced thread sends events to the recorder. The
 * trampolines include this too.
 *
 * Cells lie from RING_START to RING_SIZE. The thread writes a cell and then moves `head` past it,
 * so whatever lies before `head` is whole even if the thread is killed. The recorder moves `tail`.
 * The ring is empty when the two are equal, so `head` never catches up with `tail` from behind.
 */
#pragma once

#define RING_SIZE 0x80000
#define RING_START 256
#define RING_CELL_SIZE 16
#define RING_HEAD 0 /* offsets in struct ring */
#define RING_LIMIT 4

/*
 * A cell's code is a type plus a multiple of RING_CODE_UNIT. For the first three types that is the
 * number of a link (see struct ring_link), and for the others the count of cells that follow.
 */
#define RING_CODE_UNIT 32
#define RING_ENTER 0
#define RING_EXIT 1
#define RING_PAIRED_EXIT 2

/* A process numbers its links from 1. The first STUB_COUNT have a return stub. */
#define STUB_COUNT 0x80000
#define PLAIN_STUB_COUNT 0x40000 /* the others can capture the result, and are slower */
#define LINK_COUNT 0x100000

#ifndef __ASSEMBLER__
#include <stdatomic.h>
#include <stdint.h>

enum ring_message {
	RING_PADDING = RING_PAIRED_EXIT + 1,
	RING_LINK, /* a struct ring_link follows */
	RING_UNWOUND, /* an unwinder has passed the innermost stub */
	RING_RELEASED, /* `slot` holds the real return address again, so no exit will come */
	RING_JUMPED, /* longjmp is about to make `slot` the stack pointer */
	RING_SWITCHED, /* swapcontext or setcontext was called */
	RING_STACK, /* a fiber's or signal stack starts at `slot`; its uint32_t size follows */
	RING_FORKING, /* `slot` is the token that the child's ring will carry */
	RING_BORROWED, /* the events from here on are those of the vfork child with pid `slot` */
	RING_GIVEN_BACK, /* and from here on the thread's own again */
	RING_CRASHED, /* by signal `slot` */
	RING_ARGUMENTS, /* for the next entry at `slot`: see capture.h */
	RING_RESULT, /* likewise for the next exit */
	RING_EXITING, /* the thread is ending the process */
	RING_MODULE, /* `slot` is its handle, and its uint64_t load bias in this process follows */
};

struct ring_cell {
	uint64_t time;
	uint32_t code;
	uint32_t slot; /* the low half of the address at which the return address is kept */
};

enum link_kind {
	LINK_NONE,
	LINK_HIJACKED, /* returns through its stub */
	LINK_TAIL, /* a tail call, which returns through the stub that its caller had */
	LINK_ENTRY_ONLY,
	LINK_PAIRED, /* -finstrument-functions; `slot` is just the stack pointer */
	LINK_KIND_COUNT,
};

/* The handle of a module that the recorder has not planned. Addresses in it are absolute. */
#define NO_MODULE UINT32_MAX

/*
 * A link is a hook site together with one return address. A thread defines it before any thread
 * uses it, and a forked child defines its own.
 */
struct ring_link {
	uint32_t number;
	uint16_t kind;
	uint16_t site_is_thunk; /* then `site` is an offset into the module's area */
	uint32_t site_module;
	uint32_t caller_module;
	uint64_t site; /* ELF addresses */
	uint64_t return_address;
};

/* Who writes to a ring. */
struct ring_owner {
	int32_t tid;
	int32_t pid;
	int32_t parent_pid;
	uint32_t process; /* from session.process_count */
	uint32_t executable; /* a module handle */
	uint32_t fork_token; /* or 0 */
	uint32_t is_forked;
	uint32_t has_foreign_ids; /* from another pid namespace */
	uint64_t start_time;
	char name[16];
};

/* The thread and the recorder each write to a cache line of their own. */
struct ring {
	_Atomic uint32_t head;
	uint32_t limit; /* the trampolines may write cells that start before it */
	_Alignas(128) _Atomic uint32_t tail;
	_Atomic uint32_t thread_waits; /* on `tail`, as a futex */
	_Alignas(64) struct ring_owner owner;
};

_Static_assert(sizeof(struct ring) == RING_START, "the cells follow the header");
_Static_assert(sizeof(struct ring_cell) == RING_CELL_SIZE, "the trampolines write cells");
#endif
