/* The part of arch/system_calls.h that --mode=blocks needs too, for the calls in its copy. */
#pragma once

#include "arch/x86_64/decode.h"

/* Gives the instruction that ends at `address`, if control can come only from there. */
typedef bool x86_predecessor(void *context, uint64_t address, struct x86_instruction *out);

/* Whether rax, at `address`, may hold the number of a system call that needs a hook. */
bool x86_may_be_of_interest(struct x86_decoder *decoder, uint64_t address,
			    x86_predecessor *find_predecessor, void *context);
