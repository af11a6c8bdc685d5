/*
 * The shared memory that joins a recorder to all the processes that it traces.
 *
 * It is one sparse memfd: the session, and then the banks of rings. A guest opens it through /proc
 * or gets it at the fd socket (fd_socket.h), and the kernel frees it however the last user dies.
 * Where `ulimit -f` forbids a file of that size, the parts are System V segments, which only the
 * recorder's user can attach.
 * Fields have fixed widths and places, since a 64-bit recorder may serve a 32-bit guest.
 */
#pragma once

#include "utils/protocol/counters.h"
#include "utils/protocol/dormancy.h"

/* Its value is a struct session_address, in decimal and with colons. Guests may append more. */
#define SESSION_VARIABLE "TRACER_SESSION"
/* What precedes libmcount's path in the environment. qemu passes the second on to its guest. */
#define NATIVE_PRELOAD "LD_PRELOAD="
#define EMULATED_PRELOAD "QEMU_SET_ENV=" NATIVE_PRELOAD
#define SESSION_MAGIC 0x31535254 /* "TRS1" */

#define SESSION_SIZE 0x30000 /* whole pages of any size */
#define RINGS_PER_BANK 64 /* the bits of a word */
#define BANK_LIMIT 256
#define RING_SPAN(throttles) ((throttles) ? RING_SIZE + COUNTERS_SPAN : RING_SIZE)
#define BANK_SIZE(throttles) (RINGS_PER_BANK * RING_SPAN(throttles))
#define BANK_OFFSET(throttles, bank) \
	(SESSION_SIZE + (uint64_t)(bank) * (uint64_t)BANK_SIZE(throttles))
#define HOOK_COST_CALLS 64
#define MAILBOX_COUNT 32
#define SESSION_PATH_SIZE 4096
#define SESSION_NAME_SIZE 256

#define NO_SEGMENT UINT32_MAX

struct session_address {
	uint32_t pid; /* the recorder's */
	uint32_t descriptor; /* of the file, which stays empty if there is a segment */
	uint32_t segment;
	uint32_t name; /* what follows SESSION_NAME_PREFIX, which anyone can see */
	uint32_t cookie;
};

enum session_clock {
	SESSION_CLOCK_CYCLES,
	SESSION_CLOCK_NONE,
	SESSION_CLOCK_POSIX, /* session.posix_clock, in nanoseconds */
};

enum request_kind {
	REQUEST_PLAN, /* for the module at `path`; the answer is `module` and the area's fields */
	REQUEST_LINK, /* `module` for `area`; the answer is the plan's `path` */
	REQUEST_REPORT_FAILURE, /* the module at `path` stays unhooked, for the errno in `number` */
	/* For the site at `area` of `module`; `path` gets a struct capture_spec. */
	REQUEST_CAPTURE,
	REQUEST_CALL_STACK, /* the thread is in capture_entry(); the answer is `number` */
	REQUEST_REPORT_OBSTACLE, /* the one in `number` is in the way of what `path` names */
	REQUEST_CRASH_STACK, /* the thread is in its handler for a fatal signal */
	/* The thread is about to exec the static program at `path`; or to spawn it, if `number`. */
	REQUEST_WATCH_EXEC,
};

/* When that has failed, the thread makes the system call gettid with this for an argument. */
#define EXEC_IS_OFF 0x7472636c

/* Why a program or a library is not traced. */
enum obstacle {
	OBSTACLE_NONE,
	OBSTACLE_MACHINE,
	OBSTACLE_PRIVILEGES,
	OBSTACLE_UNREADABLE_LIBRARY,
	OBSTACLE_OUT_OF_REACH,
	OBSTACLE_SECCOMP_AT_START,
	OBSTACLE_SECCOMP,
	OBSTACLE_NAMESPACE, /* dlmopen()'s kind */
	OBSTACLE_STATIC_DLOPEN,
	OBSTACLE_MEMORY_TEST,
	OBSTACLE_LOADER, /* it does not tell an attached libmcount of new libraries */
	OBSTACLE_COUNT
};

enum mailbox_state {
	MAILBOX_IDLE,
	MAILBOX_ASKED,
	MAILBOX_TOLD, /* no one waits for an answer, and the recorder frees the mailbox */
	MAILBOX_ANSWERED,
	MAILBOX_REFUSED,
	MAILBOX_LACKS_FILE, /* the guest is to hand in `descriptor` at the fd socket, and ask again
			     */
};

/* What it takes to walk a thread's native stack from outside. Addresses are the thread's own. */
struct stack_origin {
	uint64_t site; /* of a call, with its slot */
	uint64_t slot;
	uint64_t context; /* the ucontext_t of a crash, else 0 */
	uint64_t libmcount; /* its load bias */
};

/* The unwind table of a module's area: see plan_unwind.h. */
struct area_table {
	uint64_t module; /* where that starts */
	uint64_t code; /* which reaches up to the table */
	uint64_t index;
};

#define SESSION_TABLE_LIMIT (SESSION_PATH_SIZE / sizeof(struct area_table))

struct request {
	uint32_t kind;
	uint32_t module; /* handles, which the recorder gives out */
	uint32_t executable; /* NO_MODULE when the request is about the executable */
	/* Whether the process is left out (a plan), or images are wanted (a link). */
	uint32_t number;
	uint64_t load_bias;
	uint64_t inode; /* of the module, which the guest has open as `descriptor` */
	uint32_t descriptor;
	uint32_t is_second_try;
	uint64_t area; /* these are as in struct module_layout */
	uint64_t area_size;
	uint64_t area_min;
	uint64_t area_max;
	struct stack_origin stack;
	char name_as_run[SESSION_NAME_SIZE]; /* the last part of argv[0] */
	union {
		char path[SESSION_PATH_SIZE];
		struct area_table
			tables[SESSION_TABLE_LIMIT]; /* for a stack; the rest are zeroes */
	};
};

struct mailbox {
	_Atomic int32_t owner; /* a thread id, or 0 */
	_Atomic uint32_t state; /* a futex */
	struct request request;
};

/* Something to sleep on until another process has news. */
struct bell {
	_Alignas(64) _Atomic uint32_t rings; /* a futex */
	_Atomic uint32_t has_sleeper;
};

/* What guests could not record. */
enum loss { LOST_NO_RING, LOST_MODULE, LOST_VALUES, LOSS_KIND_COUNT };

/* An emulator's cycle counter, which the recorder cannot read, as the first process found it. */
struct counter_reading {
	uint64_t ticks;
	uint64_t ns; /* of session.posix_clock */
	_Atomic uint32_t ticks_per_second; /* set last */
};

#define SIGNAL_LIMIT 64
#define SIGNAL_LOG_SIZE 256
#define CAUGHT_NONE 0
#define CAUGHT_CLAIMED UINT32_MAX

struct caught_signal {
	uint64_t time;
	_Atomic uint32_t number; /* or one of the two above; the recorder frees the place */
	uint32_t padding;
};

/* For --signal. */
struct signal_log {
	uint64_t signals; /* to be caught: a bit for each, from signal 1 */
	uint64_t opening_signals; /* those of them that switch tracing on */
	_Atomic uint32_t count; /* of all that were ever logged */
	_Atomic uint32_t hooks_are_out; /* a futex, on which the handlers of those wait */
	struct caught_signal caught[SIGNAL_LOG_SIZE];
};

struct session {
	uint32_t magic;
	uint32_t size; /* of this struct, as a check that both sides are of one build */
	uint32_t cookie;
	int32_t recorder_pid;
	uint32_t pid_namespace; /* its inode number */
	uint32_t clock;
	int32_t posix_clock;
	uint16_t is_emulated;
	uint16_t may_switch; /* so patches need a way back: see control.h */
	uint32_t throttles; /* so each ring has counters behind it */
	uint32_t captures_values;
	/* In ticks for HOOK_COST_CALLS calls, as the first process measured it. */
	uint32_t hook_cost;
	_Atomic uint32_t is_closed; /* the recorder wants no more events */
	_Atomic uint32_t process_count;
	_Atomic uint32_t fork_count;
	_Atomic uint32_t activation_count; /* of rings */
	_Atomic uint32_t mailbox_seekers; /* a futex: whether any thread waits for a mailbox */
	/* Threads that found no free ring since the recorder looked. */
	_Atomic uint32_t ring_seekers;
	_Atomic uint32_t ring_supply; /* a futex, raised when the recorder has looked */
	_Atomic uint32_t rings_exhausted;
	_Atomic uint32_t losses[LOSS_KIND_COUNT];
	struct counter_reading guest_counter;
	struct signal_log signal_log;
	struct dormancy dormancy;
	struct bell drain_bell;
	struct bell request_bell;
	/* A robust mutex that the recorder holds. The kernel marks its first word at death. */
	_Alignas(64) _Atomic uint32_t recorder_lock[16];
	char library_path[SESSION_PATH_SIZE]; /* as it stands in LD_PRELOAD */
	int32_t banks[BANK_LIMIT]; /* segment ids */
	/* By bank, a bit for each ring that a thread may claim. */
	_Alignas(8) _Atomic uint64_t free_rings[BANK_LIMIT];
	/* And for each whose owner is filled in, until the recorder has seen that. */
	_Atomic uint64_t new_rings[BANK_LIMIT];
	struct mailbox mailboxes[MAILBOX_COUNT];
};

_Static_assert(sizeof(struct session) <= SESSION_SIZE, "the banks follow the session");
