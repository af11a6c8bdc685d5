/*
 * Finds PLT entries, which are ARM code in any program. A site is an entry's last instruction,
 * which jumps through ip and so does the same in a thunk. The GOT is never changed.
 */
#include "arch/arm/sites.h"

#define OPERAND 0xfffU
#define ADD_IP_PC 0xe28fc000U
#define ADD_IP_IP 0xe28cc000U
#define LDR_PC_UPDATING_IP 0xe5bcf000U

/* `add ip, pc, #a; add ip, ip, #b; [add ip, ip, #c;] ldr pc, [ip, #d]!` */
static bool read_short_entry(const struct elf_file *file, uint64_t start, uint64_t *jump,
			     uint32_t *slot)
{
	uint32_t word = code_word_at(file, start);

	if ((word & ~OPERAND) != ADD_IP_PC)
		return false;
	*slot = (uint32_t)start + 2 * WORD;
	*jump = start;
	do {
		*slot += arm_immediate(word);
		*jump += WORD;
		word = code_word_at(file, *jump);
	} while ((word & ~OPERAND) == ADD_IP_IP && *jump - start < 4ULL * WORD);
	*slot += word & OPERAND;
	return (word & ~OPERAND) == LDR_PC_UPDATING_IP;
}

/* lld's for a far GOT, and mold's: `ldr ip, 1f; add ip, ip, pc; ldr pc, [ip]; 1: .word` */
static bool read_long_entry(const struct elf_file *file, uint64_t start, uint64_t *jump,
			    uint32_t *slot)
{
	*jump = start + 2ULL * WORD;
	*slot = (uint32_t)start + 3 * WORD + code_word_at(file, *jump + WORD);
	return code_word_at(file, start) == 0xe59fc004 &&
	       code_word_at(file, start + WORD) == 0xe08cc00f &&
	       code_word_at(file, *jump) == 0xe59cf000;
}

static void find_entry_at(const struct module_code *module, uint64_t start, plt_entry_vec *entries)
{
	uint64_t jump;
	uint32_t slot;

	if (!read_short_entry(module->file, start, &jump, &slot) &&
	    !read_long_entry(module->file, start, &jump, &slot))
		return;

	const struct elf_import *import = elf_dynamic_import(module->dynamic, slot);

	if (import) {
		add_plt_entry(module, import, start, jump, entries);
		VEC_LAST(entries).site.detail[ARM_DETAIL_MOVED_SIZE] = WORD;
	}
}

void arm_find_plt_entries(const struct module_code *module, plt_entry_vec *entries)
{
	scan_plt_words(module, find_entry_at, entries);
}
