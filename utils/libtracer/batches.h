/* Gathers a selection's calls into columns, for libtracer and the commands alike. */
#pragma once

#include "utils/libtracer/tracer.h"
#include "utils/trace/selection.h"

#define SELECT_FOR_BATCHES (SELECT_SCHEDULE_AS_CALLS | SELECT_PLACEHOLDERS)

struct batcher;

/* The selection has SELECT_FOR_BATCHES, and must outlive the batcher. Own times come in one batch.
 */
struct error *batcher_new(struct selection *selection, bool in_one_batch, struct batcher **out);
void batcher_free(struct batcher *batcher);
DEFINE_AUTO(batcher_free, struct batcher *)

/* As tracer_next(). */
struct error *batcher_next(struct batcher *batcher, struct tracer_batch **out);
DEFINE_AUTO(tracer_batch_free, struct tracer_batch *)
