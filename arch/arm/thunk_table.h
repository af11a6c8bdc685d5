/*
 * Builds an area's .ARM.exidx. An entry has one rule for all its code, so each change of the stack
 * starts another. Unwinders take an interrupted pc for a return address, and look up the halfword
 * before it. So an entry starts that much early, and the rules are right at every instruction.
 */
#pragma once

#include "arch/arm/stack.h"

/* The EHABI's unwinding instructions. A zeroed rule has the return address in lr. */
struct unwind_rule {
	bool is_unknown;
	uint8_t size;
	uint8_t codes[22];
};

struct thunk_table_entry {
	uint32_t offset; /* into the area's code */
	struct unwind_rule rule;
};

typedef VEC(struct thunk_table_entry) thunk_table;

/* What holds after the change, given what held before, and the reverse. */
struct unwind_rule unwind_rule_after(struct unwind_rule before, struct stack_change change);
struct unwind_rule unwind_rule_before(struct unwind_rule after, struct stack_change change);
/* What the module's own table says, which is right in a function's body. */
struct unwind_rule unwind_rule_of_module(const struct elf_file *file, uint64_t address);

/* The rule holds from the instruction at `offset` on. Offsets must rise. */
void thunk_table_add(thunk_table *table, size_t offset, const struct unwind_rule *rule);
/* Appends the number of entries, and the entries. Gives their offset in the code. */
uint64_t thunk_table_append(const thunk_table *table, byte_vec *code);
