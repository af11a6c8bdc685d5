/* A USDT probe is a NOP. Thumb's has two bytes, so windows.c finds room for it as for an exit. */
#include "arch/arm/sites.h"
#include "arch/arm/study.h"
#include "arch/probing.h"

static bool take_register(const char **text, uint8_t *number, bool is_address)
{
	static const char *const names[ARM_PC] = { [9] = "sb", "sl", "fp", "ip", "sp", "lr" };
	const char *rest = *text;
	int64_t index;

	(void)is_address;
	for (*number = 0; *number < ARM_PC; ++*number) {
		if (names[*number] && operand_take(text, names[*number]))
			return true;
	}
	*number = OPERAND_NONE;
	if (!operand_take(&rest, "r") || !operand_take_number(&rest, &index) ||
	    (uint64_t)index >= ARM_PC)
		return false;
	*number = (uint8_t)index;
	*text = rest;
	return true;
}

static bool parse_operand(const char *text, struct probe_operand *out, int64_t *displacement,
			  char symbol[OPERAND_SYMBOL_SIZE])
{
	*symbol = '\0';
	return operand_parse_bracketed(text, take_register, out, displacement);
}

/* An assembler for an older processor writes a register's move to itself. */
static bool is_nop(const struct arm_instruction *instruction)
{
	uint32_t bits = instruction->bits;

	return instruction->is_thumb ? bits == THUMB_NOP || bits == 0x46c0 || bits == 0xf3af8000 :
				       bits == ARM_NOP || bits == 0xe1a00000;
}

static bool plan(struct code_study *study, const struct elf_function *function, struct site *site,
		 struct site_list *found)
{
	unsigned marks = *arm_marks(study, site->address);
	struct arm_instruction nop;

	(void)function, (void)found;
	if ((marks & (MARK_START | MARK_IN_IT_BLOCK | MARK_DOUBTFUL | MARK_SEQUENCE)) !=
		    MARK_START ||
	    !arm_decode(study->module->file, site->address, marks & MARK_THUMB, 0, &nop))
		return false;
	site->is_thumb = nop.is_thumb;
	site->size = nop.size;
	return is_nop(&nop);
}

const struct probing arm_probing = { parse_operand, plan };
