/* The part of arch/system_calls.h that --mode=blocks needs too, for the calls in its copy. */
#pragma once

#include "arch/system_calls.h"
#include "arch/x86_64/decode.h"

/* All but its step_back(), which is the caller's to set. */
extern const struct number_search x86_number_search;

/* For that step. False if control does not simply run on from the instruction. */
bool x86_describe_earlier(struct x86_decoder *decoder, const struct x86_instruction *instruction,
			  bool is_only_way, struct earlier_instruction *out);
