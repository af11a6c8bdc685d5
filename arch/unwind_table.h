/* Builds the unwind table (utils/protocol/plan_unwind.h) of the code that a plan adds. */
#pragma once

#include "utils/base/vec.h"

/* Zeroed to begin with. Addresses are those of the module's ELF file. */
struct unwind_table {
	byte_vec frames; /* a CIE, and FDEs that do not yet say where their code is */
	VEC(struct unwind_range) ranges;
	u32_vec relocations; /* offsets into `frames`: see unwind_table_put_address() */
	uint64_t row; /* the address that the last FDE's rules have reached */
	uint32_t key_b_common; /* where a second CIE starts in `frames`, or 0 */
	uint8_t code_alignment;
};

struct unwind_range {
	uint64_t offset; /* of its code from the module's address 0, plus half the address space */
	uint32_t frame; /* where its FDE starts in `frames` */
	uint32_t size;
};

/* Comes first. `rules` are DWARF's call frame instructions, with a data alignment of -8. */
void unwind_table_start(struct unwind_table *table, uint8_t code_alignment, uint8_t return_column,
			const void *rules, size_t size);
/* Adds a CIE with other first rules. Gives its offset, for unwind_table_begin_under(). */
uint32_t unwind_table_add_common(struct unwind_table *table, uint8_t return_column,
				 const void *rules, size_t size);
void unwind_table_begin_under(struct unwind_table *table, uint32_t common, uint64_t address);
/* Starts an FDE with the first rules again, for code in the area or in the module itself. */
void unwind_table_begin(struct unwind_table *table, uint64_t address);
/* Likewise, where AArch64's key B signs the return address. */
void unwind_table_begin_with_key_b(struct unwind_table *table, uint64_t address);
/* Adds rules that hold from `address` on. */
void unwind_table_row(struct unwind_table *table, uint64_t address, const void *rules, size_t size);
/* Appends to those rules 8 bytes of offset into the area's code, which the guest makes absolute. */
void unwind_table_put_address(struct unwind_table *table, uint64_t offset);
void unwind_table_end(struct unwind_table *table, uint64_t address);

/*
 * Appends it to the code at `code_address`, and then its relocations as struct plan_header has
 * them. Gives the index's offset there, or 0 if it is empty.
 */
uint64_t unwind_table_append(struct unwind_table *table, uint64_t code_address, byte_vec *code);
void unwind_table_free(struct unwind_table *table);
