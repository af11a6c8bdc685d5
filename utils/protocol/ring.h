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
#define RING_COUNTER_SALT 8
#define RING_COUNTER_MASK 16
#define RING_COUNTER_BASE 20
/* The head has this added for each of the last entries that is not published: see counters.h. */
#define RING_DEFERRED_UNIT 0x100000

/* A cell's code is a type, plus RING_CODE_UNIT for each cell that follows as its body. */
#define RING_CODE_UNIT 32

/* The types that the trampolines write. All but the first have a struct ring_call for a body. */
#define RING_EXIT 0 /* a hooked function returns */
#define RING_ENTER 1
/* A function that is not hooked returns, and may end a call that led to it. `site` is not set. */
#define RING_WATCHED_EXIT 2
/* A hooked function jumps to `site`, which may not be hooked. That is 0 if it is not known. */
#define RING_DEPARTURE 3
/* -finstrument-functions: `site` is the function, and `slot` just the stack pointer. */
#define RING_PAIRED_ENTER 4
#define RING_PAIRED_EXIT 5
/* The two kinds of entry, as dormant hooks defer them: see dormancy.h. */
#define RING_DORMANT 29
#define RING_DORMANT_PAIRED 30
#define RING_DEFERRED 31 /* an entry with a key for its time */
#define WITH_CALL(type) ((type) + RING_CODE_UNIT)

#ifndef __ASSEMBLER__
#include <stdatomic.h>
#include <stdint.h>

enum ring_message {
	RING_PADDING = RING_PAIRED_EXIT + 1,
	RING_JUMPED, /* longjmp is about to make `slot` the stack pointer; 0 if that is not known */
	RING_SWITCHED, /* swapcontext or setcontext was called */
	RING_STACK, /* a fiber's or signal stack starts at `slot`; its uint32_t size follows */
	RING_FORKING, /* `slot` is the token that the child's ring will carry */
	RING_BORROWED, /* the events from here on are those of the vfork child with pid `slot` */
	RING_GIVEN_BACK, /* and from here on the thread's own again; `slot` is the same */
	RING_CRASHED, /* by signal `slot` */
	RING_ARGUMENTS, /* for the next entry at `slot`: see capture.h */
	RING_RESULT, /* likewise for the next exit */
	RING_EXITING, /* the thread is ending the process */
	RING_MODULE, /* a struct ring_module follows, which replaces the one numbered `slot` */
	RING_LOCK, /* a struct ring_lock follows: see locks.h */
	RING_STALLED, /* the ring has been full since the uint64_t time that follows */
	RING_WAKING, /* the next entry may switch tracing on */
};

struct ring_cell {
	uint64_t time;
	uint32_t code;
	uint32_t slot; /* the low half of the address at which the return address is kept */
};

struct ring_call {
	uint64_t site; /* a thunk's continuation, or an address in a function that has no thunk */
	uint64_t return_address;
};

/* The handle of a module that the recorder has not planned. Addresses in it are absolute. */
#define NO_MODULE UINT32_MAX
#define MODULE_LIMIT 8192

/* Each thread reports the modules before its first event that follows a change in them. */
struct ring_module {
	uint32_t handle;
	uint32_t
		unloads; /* in the process so far; after each, an address may mean something else */
	uint64_t bias;
	uint64_t start;
	uint64_t size; /* 0 once it is unloaded */
	uint64_t area;
	uint64_t area_size;
};

#define UNKNOWN_NAMESPACE 1

/* Who writes to a ring. */
struct ring_owner {
	int32_t tid;
	int32_t pid;
	int32_t parent_pid;
	uint32_t process; /* from session.process_count */
	uint32_t executable; /* a module handle */
	uint32_t fork_token; /* or 0 */
	uint32_t is_forked;
	uint32_t foreign_namespace; /* that the ids are from, by its inode; 0 for the recorder's */
	uint64_t start_time;
	char name[16];
};

/* The thread and the recorder each write to a cache line of their own. */
struct ring {
	_Atomic uint32_t head;
	uint32_t limit; /* the trampolines may write two cells that start before it */
	/* For counters.h. The recorder writes the last two, and seldom. */
	_Alignas(8) uint64_t counter_salt;
	_Atomic uint32_t counter_mask;
	_Atomic uint32_t counter_base;
	_Alignas(128) _Atomic uint32_t tail;
	_Atomic uint32_t thread_waits; /* on `tail`, as a futex */
	_Alignas(64) struct ring_owner owner;
};

/* Where the next cell goes. */
static inline uint32_t ring_position(uint32_t head)
{
	return head % RING_DEFERRED_UNIT;
}

static inline uint32_t ring_published(uint32_t head)
{
	return ring_position(head) - head / RING_DEFERRED_UNIT * 2 * RING_CELL_SIZE;
}

_Static_assert(sizeof(struct ring) == RING_START, "the cells follow the header");
_Static_assert(sizeof(struct ring_cell) == RING_CELL_SIZE, "the trampolines write cells");
#endif
