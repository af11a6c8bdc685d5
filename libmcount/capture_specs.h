/* What the recorder wants captured at each site. It is asked once, at the site's first call. */
#pragma once

#include "libmcount/guest.h"
#include "libmcount/kept_words.h"
#include "utils/protocol/capture.h"

#define COUNTER_BYTES (COUNTER_COUNT * sizeof(uint64_t))
#define REGISTER_BYTES (MACHINE_ARGUMENT_REGISTERS * sizeof(uintptr_t))

struct capture_spec {
	uintptr_t address;
	struct capture_request request; /* its id is 0 if the recorder sent none */
	const struct capture_target *targets;
	const struct kept_output *outputs; /* of a result */
	size_t output_count;
	size_t largest_size; /* of its message */
};

static inline size_t capture_spec_largest_size(const struct capture_spec *spec)
{
	size_t size = sizeof(spec->request) +
		      MAX(spec->request.word_count * sizeof(uintptr_t), REGISTER_BYTES) +
		      spec->request.float_bytes + COUNTER_BYTES + sizeof(spec->request.id);

	for (size_t i = 0; i < spec->request.target_count; i++)
		size += sizeof(*spec->targets) + sizeof(uint16_t) + spec->targets[i].size;
	for (size_t i = 0; i < spec->output_count; i++)
		size += sizeof(*spec->outputs) + sizeof(uint16_t) + spec->outputs[i].target.size;
	return size;
}

/* NULL if it has to be learnt. */
const struct capture_spec *capture_spec_recall(uintptr_t site);
/* After thread_begin(). `targets` has room for CAPTURE_TARGET_LIMIT, and the spec may use it. */
struct capture_spec capture_spec_learn(uintptr_t site, struct capture_target *targets);
/* Forgets the sites in an area that is no longer mapped. */
void capture_specs_retire(uintptr_t start, size_t size);
