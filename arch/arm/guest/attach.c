/* What libmcount/attach/ needs from ARM. */
#include "libmcount/attach/port.h"

#define BX_LR 0xe12fff1e
#define THUMB_BX_LR 0x4770
#define THUMB_NOP 0xbf00
#define BRANCH 0xea000000
#define LOAD_PC_AHEAD 0xe51ff004 /* ldr pc, .+4 */
/* Wide Thumb instructions, with the second halfword on top, as they lie in memory. */
#define THUMB_LOAD_PC_AHEAD 0xf000f8df
#define THUMB_BRANCH 0x9000f000

static uint32_t word_at(uintptr_t address)
{
	uint32_t word;

	memcpy(&word, (const void *)address, sizeof(word));
	return word;
}

/* Forwards, by less than 4 MiB. */
static uint32_t branch_to(uintptr_t from, uintptr_t to, bool is_thumb)
{
	uint32_t offset = to - from - (is_thumb ? 4 : 8);

	return is_thumb ? THUMB_BRANCH | 0x28000000 | offset >> 12 | (offset >> 1 & 0x7ff) << 16 :
			  BRANCH | offset >> 2;
}

/* The function has room only for a branch, which does not reach libmcount. */
bool machine_hook_loader(uintptr_t function, uint8_t *code, uintptr_t island, uint8_t *island_code)
{
	bool is_thumb = function & 1;
	uintptr_t start = machine_code_address(function);
	const uint32_t far_jump[] = { is_thumb ? THUMB_LOAD_PC_AHEAD : LOAD_PC_AHEAD,
				      (uintptr_t)machine_on_loader_change };
	uint32_t branch = branch_to(start, island, is_thumb);

	if (island - start >= 4 * MIB ||
	    word_at(start) != (is_thumb ? (uint32_t)THUMB_NOP << 16 | THUMB_BX_LR : BX_LR))
		return false;
	memcpy(code, &branch, sizeof(branch));
	memcpy(island_code, far_jump, sizeof(far_jump));
	return true;
}

uintptr_t machine_leave_loader_hook(uintptr_t function, uintptr_t pc)
{
	(void)function;
	return pc;
}

/* The recorder puts them back, or else the resume frame does. */
long machine_call_keeping_vectors(long (*function)(void))
{
	return function();
}

#define EXIDX_CANNOT_UNWIND 1
#define EXIDX_IS_INLINE 0x80000000

/* An area's table follows the number of its entries, so this is a copy. Its offsets have 31 bits.
 */
const void *machine_own_unwind_table(void)
{
	extern HIDDEN const uint32_t first[] __asm__("__exidx_start"), end[] __asm__("__exidx_end");
	static struct {
		uint32_t count, words[0x2000];
	} copy;
	size_t count = MIN((size_t)(end - first), COUNT_OF(copy.words));
	uint32_t shift = (uintptr_t)first - (uintptr_t)copy.words;

	for (size_t i = 0; i < count; i++) {
		bool is_offset = i % 2 == 0 ||
				 (first[i] != EXIDX_CANNOT_UNWIND && first[i] < EXIDX_IS_INLINE);

		copy.words[i] = is_offset ? (first[i] + shift) & ~EXIDX_IS_INLINE : first[i];
	}
	copy.count = count / 2;
	return copy.words;
}
