/* Recognises code that passes more than the ABI says: in the flags, the red zone or the stack. */
#pragma once

#include "arch/x86_64/skim.h"

enum x86_inherited { X86_INHERITS_FLAGS = 1, X86_INHERITS_RED_ZONE = 2, X86_INHERITS_ANY = 3 };

/* Which of `asked` the block at `start` reads unwritten. Flags count after at most some moves. */
unsigned x86_inherited_state(struct x86_skimmer *skimmer, uint64_t start, uint64_t end,
			     unsigned asked);
/* Whether `call` only pushes the address of the data behind it, which its target pops. */
bool x86_calls_over_data(const struct elf_file *file, const struct x86_instruction *call,
			 uint64_t function_end);
/* Whether the function starts with the check of -fsplit-stack. */
bool x86_splits_stack(const struct elf_file *file, uint64_t start, uint64_t end);
/* `mov memory,%rsp`, as __builtin_longjmp does. */
bool x86_loads_stack_pointer(const struct x86_instruction *instruction);
