/* What the recorder wants captured at each site. It is asked once, at the site's first call. */
#pragma once

#include "libmcount/guest.h"
#include "libmcount/kept_words.h"
#include "utils/base/capture.h"

#define COUNTER_BYTES (COUNTER_COUNT * sizeof(uint64_t))
#define REGISTER_BYTES (MACHINE_ARGUMENT_REGISTERS * sizeof(uintptr_t))

struct answer {
	uintptr_t address;
	struct capture_request request; /* its id is 0 if no answer came */
	const struct capture_target *targets;
	const struct kept_output *outputs; /* of a result */
	size_t output_count;
	size_t largest_size; /* of its message */
};

static inline size_t answer_largest_size(const struct answer *answer)
{
	size_t size = sizeof(answer->request) +
		      MAX(answer->request.word_count * sizeof(uintptr_t), REGISTER_BYTES) +
		      answer->request.float_bytes + COUNTER_BYTES + sizeof(answer->request.id);

	for (size_t i = 0; i < answer->request.target_count; i++)
		size += sizeof(*answer->targets) + sizeof(uint16_t) + answer->targets[i].size;
	for (size_t i = 0; i < answer->output_count; i++)
		size += sizeof(*answer->outputs) + sizeof(uint16_t) +
			answer->outputs[i].target.size;
	return size;
}

/* NULL if it has to be learnt. */
const struct answer *answer_recall(uintptr_t site);
/* After thread_begin(). `targets` has room for CAPTURE_TARGET_LIMIT, and the answer may use it. */
struct answer answer_learn(uintptr_t site, struct capture_target *targets);
/* Forgets the sites in an area that is no longer mapped. */
void answers_retire(uintptr_t start, size_t size);
