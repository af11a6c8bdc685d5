/* A USDT probe is a NOP, which a branch replaces. */
#include "arch/aarch64/sites.h"
#include "arch/probing.h"

/* An address takes all 64 bits. The zero register is none. */
static bool take_register(const char **text, uint8_t *number, bool is_address)
{
	const char *rest = *text;
	int64_t index = A64_SP;

	if (operand_take(text, "xzr") || operand_take(text, "wzr"))
		return true;
	if (!operand_take(&rest, "sp") &&
	    !((operand_take(&rest, "x") || (!is_address && operand_take(&rest, "w"))) &&
	      operand_take_number(&rest, &index) && index >= 0 && index < A64_SP))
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

static bool plan(struct code_study *opaque, const struct elf_function *function, struct site *site,
		 struct site_list *found)
{
	const struct a64_study *study = a64_study_of(opaque);

	(void)function, (void)found;
	site->size = A64_SIZE;
	return code_word_at(study->module->file, site->address) == A64_NOP &&
	       !a64_is_in_sequence(study, site->address);
}

const struct probing aarch64_probing = { parse_operand, plan };
