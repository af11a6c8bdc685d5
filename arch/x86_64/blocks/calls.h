/* A call is made from its old place, so that it pushes the same return address. */
#pragma once

#include "arch/x86_64/blocks/writer.h"

void emit_call_and_return(struct writer *writer, const struct counted_function *function,
			  const struct x86_instruction *call);
