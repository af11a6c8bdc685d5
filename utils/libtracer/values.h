/* Turns payloads, whose values say how to show them, into values that say what they are. */
#pragma once

#include "utils/libtracer/tracer.h"
#include "utils/trace/names.h"
#include "utils/trace/payload.h"

/* Set `names`, and zero the rest. */
struct value_decoder {
	struct names *names;
	VEC(void *) blocks;
};

/* The first value, or NULL. They last until the decoder is cleared. */
const struct tracer_value *values_decode(struct value_decoder *decoder, struct payload payload);
void values_clear(struct value_decoder *decoder);
