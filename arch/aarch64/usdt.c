/* A USDT probe is a NOP, which a branch replaces. */
#include "arch/aarch64/encoding.h"
#include "arch/aarch64/sites.h"
#include "arch/fixed_width.h"
#include "arch/probing.h"
#include "utils/base/text.h"

static bool take(const char **text, const char *word)
{
	bool is_there = text_starts_with(*text, word);

	*text += is_there ? strlen(word) : 0;
	return is_there;
}

static bool take_number(const char **text, int64_t *number)
{
	char *end;

	take(text, "#");
	*number = (int64_t)strtoull(*text, &end, 0);
	bool is_there = end != *text;

	*text = end;
	return is_there;
}

/* Of 64 bits, or with `may_be_narrow` of 32. The zero register is none. */
static bool take_register(const char **text, uint8_t *number, bool may_be_narrow)
{
	int64_t index = A64_SP;

	if (take(text, "xzr") || take(text, "wzr"))
		return true;
	if (!take(text, "sp") && !((take(text, "x") || (may_be_narrow && take(text, "w"))) &&
				   take_number(text, &index) && index >= 0 && index < A64_SP))
		return false;
	*number = (uint8_t)index;
	return true;
}

/* A register, a number, `[base]`, `[base, offset]` or `[base, index, lsl shift]`. */
static bool parse_operand(const char *text, struct probe_operand *out, int64_t *displacement,
			  char symbol[OPERAND_SYMBOL_SIZE])
{
	int64_t shift = 0;

	*symbol = '\0';
	if (!take(&text, "["))
		return (take_register(&text, &out->base, true) ||
			take_number(&text, displacement)) &&
		       !*text;
	out->is_in_memory = true;
	if (!take_register(&text, &out->base, false) ||
	    (take(&text, ", ") && !take_register(&text, &out->index, false) &&
	     !take_number(&text, displacement)) ||
	    (take(&text, ", lsl ") && !take_number(&text, &shift)))
		return false;
	out->scale = (uint8_t)(1U << (shift & 7));
	return !strcmp(text, "]");
}

static bool plan(struct code_study *study, const struct elf_function *function, struct site *site,
		 struct site_list *found)
{
	(void)function, (void)found;
	site->size = A64_SIZE;
	return code_word_at(a64_study_of(study)->module->file, site->address) == A64_NOP;
}

const struct probing aarch64_probing = { parse_operand, plan };
