/*
 * What a trace knows of a task's time besides its events: where a timer found it, when it was off
 * the CPU, and which calls were only counted. Samples lie apart from the events, so no filter drops
 * them and no timeline has to step over them.
 */
#pragma once

#include "utils/base/bytes.h"
#include "utils/trace/catalog.h"
#include "utils/trace/format/clock.h"

/* The numbers are part of the trace format: add to the end. */
enum sample_kind {
	/* Ticks of the timer, each standing for `amount` of time on the CPU. */
	SAMPLE_PROGRAM, /* at `detail` bytes into the function `item`, which may be NO_INDEX */
	SAMPLE_UNTIMED, /* likewise in the function of the arc `item`, which may have no frame */
	SAMPLE_CALLER, /* the arc of the next such frame, outward from the sample before */
	SAMPLE_TRACER,
	SAMPLE_PAUSED, /* tracing was off */
	/* Stretches of `amount` in which the program did not run. */
	SAMPLE_WAIT,
	SAMPLE_PREEMPTION, /* or a wait while tracing was off */
	SAMPLE_STALL, /* it waited for the recorder */
	/*
	 * `amount` calls with no events, along the arc `item` from the function `detail`, if any.
	 * It has no time. With 0 calls it says that the function has begun to make such calls.
	 */
	SAMPLE_COUNT,
	SAMPLE_KINDS,
};

struct sample {
	uint64_t time; /* ticks while recording, nanoseconds when read; never decreases */
	uint64_t amount;
	uint32_t item;
	uint32_t detail;
	enum sample_kind kind;
};

/* The first moment that it says nothing of. */
static inline uint64_t sample_end(const struct sample *sample)
{
	bool is_absence = sample->kind >= SAMPLE_WAIT && sample->kind <= SAMPLE_STALL;

	return sample->time + (is_absence ? MAX(sample->amount, 1) : 1);
}

void sample_put(byte_vec *bytes, const struct sample *sample);

struct sample_reader {
	const byte_vec *bytes; /* may grow between reads */
	const struct catalog *catalog;
	const clock_points *clock; /* NULL leaves ticks as they are */
	size_t position;
};

/* Passes over those of unknown kinds, and those that name what the catalog lacks. */
bool sample_read(struct sample_reader *reader, struct sample *out);

/* The function that a tick fell in, or NO_INDEX. */
static inline uint32_t sample_function(const struct sample *sample, const struct catalog *catalog)
{
	return sample->kind == SAMPLE_UNTIMED ? catalog->arcs.items[sample->item].function :
	       sample->kind == SAMPLE_PROGRAM ? sample->item :
						NO_INDEX;
}

/* A function with no address or size stands for all the code of its module that has no name. */
static inline bool library_call_covers(const struct function *call, const struct function *code)
{
	return call->library && (code->library || (!code->address && !code->size) ||
				 !strcmp(call->name, code->name));
}
