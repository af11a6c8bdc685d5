#include "arch/probing.h"

#include "utils/base/text.h"

#define LARGEST_SHIFT 7

bool operand_take(const char **text, const char *word)
{
	bool is_there = text_starts_with(*text, word);

	*text += is_there ? strlen(word) : 0;
	return is_there;
}

bool operand_take_number(const char **text, int64_t *number)
{
	char *end;

	operand_take(text, "#");
	*number = (int64_t)strtoull(*text, &end, 0);
	bool is_there = end != *text;

	*text = end;
	return is_there;
}

bool operand_parse_bracketed(const char *text, operand_register_taker *take_register,
			     struct probe_operand *out, int64_t *displacement)
{
	int64_t shift = 0;

	if (!operand_take(&text, "["))
		return (take_register(&text, &out->base, false) ||
			operand_take_number(&text, displacement)) &&
		       !*text;
	out->is_in_memory = true;
	if (!take_register(&text, &out->base, true) ||
	    (operand_take(&text, ", ") && !take_register(&text, &out->index, true) &&
	     !operand_take_number(&text, displacement)) ||
	    (operand_take(&text, ", lsl ") && !operand_take_number(&text, &shift)) ||
	    (uint64_t)shift > LARGEST_SHIFT)
		return false;
	out->scale = (uint8_t)(1U << shift);
	return !strcmp(text, "]");
}
