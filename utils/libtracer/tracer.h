/*
 * libtracer reads the calls of a trace: tracer's own, or a uftrace.data directory.
 *
 *     tracer_open()  ->  tracer_select()  ->  tracer_next() until it gives no batch
 *
 * Build with `pkg-config --cflags --libs tracer`. The manual's scripting.md has an example.
 *
 * - A function that can fail returns an error to free, or NULL. Nothing is printed, and only the
 *   end of memory ends the process, with abort().
 * - Traces, selections and batches may be freed in any order. Freeing NULL does nothing.
 * - One thread at a time may use a trace and its selections. The same holds for each batch.
 * - Later versions add to the ends of structs and enums. Set the `size` of a struct that you fill
 *   in to its sizeof, zero what you do not need, and index no array of the others.
 * - Times are nanoseconds, and timestamps are on CLOCK_MONOTONIC.
 * - Text is as the traced program had it, so it need not be UTF-8 or safe for a terminal.
 */
#ifndef TRACER_H
#define TRACER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Errors */

enum tracer_error_kind {
	TRACER_ERROR_INVALID = 1, /* an option, such as a malformed pattern or a backward range */
	TRACER_ERROR_NO_TRACE, /* the path is missing, or is something else */
	TRACER_ERROR_DENIED, /* it may not be read */
	TRACER_ERROR_DAMAGED,
	TRACER_ERROR_TOO_NEW, /* the trace, or an option, is of a later tracer */
	TRACER_ERROR_NO_CALLS, /* the trace's mode keeps only sums or first calls */
	TRACER_ERROR_NO_TIMES, /* the selection needs them, and the trace has none of that kind */
};

struct tracer_error {
	enum tracer_error_kind kind;
	int system_error; /* an errno value, or 0 */
	const char *message; /* one line */
};

void tracer_error_free(struct tracer_error *error);

/* Traces */

enum tracer_demangling {
	TRACER_DEMANGLE_SIMPLE, /* scopes and name only */
	TRACER_DEMANGLE_FULL,
	TRACER_DEMANGLE_NO,
};

struct tracer_options {
	size_t size;
	const char *symbol_directory; /* unstripped copies of files that were traced stripped */
	enum tracer_demangling demangling; /* how names are given, and matched */
	bool is_strict; /* damage is an error, and not a warning with the rest still read */
};

struct tracer_trace {
	int64_t start_ns, end_ns; /* of its first and last events */
	uint32_t function_count, thread_count;
	bool has_times; /* if not, every time is 0 */
	bool has_own_times; /* see struct tracer_selection */
};

/* `options` may be NULL. A trace that is still being recorded opens as it is by now. */
struct tracer_error *tracer_open(const char *path, const struct tracer_options *options,
				 struct tracer_trace **trace);
void tracer_close(struct tracer_trace *trace);

/*
 * Takes the oldest warning, or gives NULL. It lasts until the next is taken. Opening, selecting and
 * reading add them: for gaps in the recording, damage, and patterns that match nothing.
 */
const char *tracer_take_warning(struct tracer_trace *trace);

/* What follows in this part lasts until the trace is closed. */

/* A line of `tracer info`, such as "cmdline" or "exit status". NULL if it was not recorded. */
const char *tracer_info(struct tracer_trace *trace, const char *key);

/* Two functions may have one name. Time off the CPU is a call of one named "linux:schedule". */
struct tracer_function {
	const char *name;
	const char *symbol; /* as in the file; "" if it has none */
	const char *module; /* the path of the program or library */
	const char *source_file; /* NULL unless it was recorded with --srcline */
	uint64_t address; /* as in the module's file */
	uint32_t size;
	uint32_t source_line;
	bool is_library_call; /* then the module and address are those of the caller's stub */
};

/* A thread within one program: after exec, the same tid goes on as another. */
struct tracer_thread {
	const char *name;
	const char *program;
	int32_t tid, pid, parent_pid;
};

/* NULL unless the index is below the trace's count. */
const struct tracer_function *tracer_function(struct tracer_trace *trace, uint32_t index);
const struct tracer_thread *tracer_thread(struct tracer_trace *trace, uint32_t index);

/* Selections */

/*
 * As the commands' options, given in this order; the manual's filters.md describes them. ';'
 * separates patterns.
 */
struct tracer_selection {
	size_t size;
	const char *filter; /* -F: only these functions and what they call */
	const char *notrace; /* -N: neither these nor what they call */
	const char *caller; /* -C: only the paths that lead to these */
	const char *hide; /* -H: not these, but what they call */
	const char *location; /* -L: only the functions of these source files */
	const char *trigger; /* -T */
	const int32_t *tids; /* only these threads, if there are any */
	size_t tid_count;
	uint64_t from_ns, to_ns; /* -r, as timestamps; 0 leaves that end open */
	uint64_t min_ns; /* -t */
	uint32_t depth; /* -D */
	uint32_t min_size; /* -Z */
	bool is_glob; /* the patterns are globs, and not regexes */
	bool no_library_calls;
	bool no_schedule;
	bool no_preemption; /* --no-sched-preempt */
	bool starts_off; /* --trace=off */
	/*
	 * Give a single batch, thread by thread in the order in which calls began, so that a call's
	 * id is its row. Otherwise batches take bounded memory, and calls come as they ended.
	 */
	bool in_one_batch;
	/*
	 * Give the program's own CPU time, as `tracer report` does, and not the clock's, which has
	 * hooks and waits in it. Then there is a single batch, with no values, `start_ns` is no
	 * timestamp, and code that has no hooks has TRACER_SAMPLED rows.
	 */
	bool own_times;
};

/* A place in the selected calls. Several may be open on one trace. */
struct tracer_calls;

/* `selection` is copied. NULL selects everything. */
struct tracer_error *tracer_select(struct tracer_trace *trace,
				   const struct tracer_selection *selection,
				   struct tracer_calls **calls);
void tracer_calls_free(struct tracer_calls *calls);

/* Calls */

enum tracer_began {
	TRACER_CALLED,
	TRACER_EARLIER, /* it was running when the time range began, or tracing was switched on */
	/* These two continue a call that has another row, so leave them out of a count. */
	TRACER_RESUMED, /* a fiber's call runs again */
	TRACER_INHERITED, /* a forked child starts inside its parent's call */
};

enum tracer_ended {
	TRACER_RETURNED,
	TRACER_ESTIMATED, /* its return was not seen, so the time is that of a later event */
	TRACER_UNWOUND, /* by an exception, cancellation or longjmp */
	TRACER_UNFINISHED, /* it was running when its thread or the time range ended */
	TRACER_SUSPENDED, /* its fiber was left, or tracing was switched off */
	TRACER_SAMPLED, /* no call but a timer's sample, which begins as TRACER_RESUMED */
};

/* Calls as columns of `count` rows each. */
struct tracer_batch {
	size_t count;
	const int64_t *id; /* numbers the selection's calls from 0 */
	const int64_t *parent; /* the id of the nearest selected caller, or -1 */
	const int64_t *start_ns;
	const int64_t *total_ns;
	const int64_t
		*self_ns; /* less its callees', even those that are left out by name or depth */
	const uint32_t *function; /* for tracer_function() */
	const uint32_t *thread; /* for tracer_thread() */
	const uint32_t *depth; /* how many selected callers it has */
	const uint8_t *began; /* enum tracer_began */
	const uint8_t *ended; /* enum tracer_ended */
	bool has_values; /* if not, no row has any */
};

/* Gives a batch to free, which is never empty, or NULL at the end and with an error. */
struct tracer_error *tracer_next(struct tracer_calls *calls, struct tracer_batch **batch);
void tracer_batch_free(struct tracer_batch *batch);

/* Values */

enum tracer_type {
	TRACER_SIGNED, /* `as_signed` */
	TRACER_UNSIGNED, /* `as_unsigned` */
	TRACER_FLOAT, /* `as_float` */
	TRACER_CHAR, /* `as_unsigned`, and the same byte as `text` */
	TRACER_STRING, /* `text`. One that was null or unreadable comes as a pointer. */
	TRACER_POINTER, /* `as_unsigned`; perhaps its symbol as `text`, and its target's `fields` */
	TRACER_ENUM, /* `as_signed`; perhaps its name, or its flags' names, as `text` */
	TRACER_STRUCT, /* or an array: its type's name as `text`, and perhaps `fields` */
};

struct tracer_value {
	const struct tracer_value *next; /* argument or field; NULL after the last */
	const struct tracer_value *fields; /* the first, or NULL */
	const char *name; /* of a field; "" for an array's element and for what is no field */
	const char *text; /* NULL, or `length` bytes and then a NUL */
	size_t length;
	const char *error; /* of the result of a call that failed: errno's name, as "ENOENT" */
	union {
		int64_t as_signed;
		uint64_t as_unsigned;
		double as_float;
	};
	enum tracer_type type;
	bool is_cut; /* it had more text or fields than were recorded */
};

/*
 * Gives a row's first argument and its result, or NULL for what was not recorded. After the result
 * come the arguments that -R read at the return. They last until the batch is asked again or freed.
 */
void tracer_values(struct tracer_batch *batch, size_t row, const struct tracer_value **arguments,
		   const struct tracer_value **result);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
