/* Gathers a selection's calls into columns. It has SELECT_FOR_BATCHES. */
#pragma once

#include "utils/libtracer/tracer.h"
#include "utils/trace/selection.h"

#define SELECT_FOR_BATCHES (SELECT_SCHEDULE_AS_CALLS | SELECT_PLACEHOLDERS)

struct batcher;

/* The selection must outlive the batcher. Own times come in one batch. */
struct error *batcher_new(struct selection *selection, bool in_one_batch, struct batcher **out);
void batcher_free(struct batcher *batcher);
DEFINE_AUTO(batcher_free, struct batcher *)

/* As tracer_next(). */
struct error *batcher_next(struct batcher *batcher, struct tracer_batch **out);
DEFINE_AUTO(tracer_batch_free, struct tracer_batch *)

/* Embed it in the taker's own state. */
struct batch_taker {
	/* The batch lasts until this returns, which is with false to get no more. */
	bool (*take)(struct batch_taker *taker, struct tracer_batch *batch);
	uint64_t hook_cost_ps; /* if set, it is taken off self times: see less_hooks() */
};

/* The rows of batcher_next(), and faster: who gives up control lets a second thread decode. */
struct error *batches_feed(struct selection *selection, struct batch_taker *taker);

/* What tracer_values() decodes. They are empty where nothing was recorded. */
void batch_payloads(const struct tracer_batch *batch, size_t row, struct payload *arguments,
		    struct payload *result);
