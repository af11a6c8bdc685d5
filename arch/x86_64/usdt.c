/* A USDT probe is a NOP of one byte in the middle of a function, so it takes a window too. */
#include <ctype.h>

#include "arch/probing.h"
#include "arch/x86_64/relocate.h"
#include "arch/x86_64/windows.h"

/* Gives its DWARF number, or OPERAND_NONE. */
static uint8_t take_register(const char **text)
{
	static const char *const names[] = { " rax eax ax al ",	 " rdx edx dx dl ",
					     " rcx ecx cx cl ",	 " rbx ebx bx bl ",
					     " rsi esi si sil ", " rdi edi di dil ",
					     " rbp ebp bp bpl ", " rsp esp sp spl " };
	const char *name = *text + (**text == '%');
	size_t length = 0;

	while (name != *text && isalnum((unsigned char)name[length]))
		length++;
	*text = name + length;
	AUTO_FREE char *word = format_string(" %.*s ", (int)length, name);
	long number = length > 1 && *name == 'r' ? strtol(name + 1, NULL, 10) : 0;

	for (uint8_t i = 0; length && i < COUNT_OF(names); i++) {
		if (strstr(names[i], word))
			return i;
	}
	if (!strcmp(word, " rip "))
		return OPERAND_SITE;
	return number >= 8 && number < 16 ? (uint8_t)number : OPERAND_NONE;
}

/* A sum of numbers and at most one symbol, as in `8+table`. */
static bool take_displacement(const char **text, int64_t *sum, char *symbol)
{
	while (**text && **text != '(') {
		const char *term = *text + (**text == '+');
		size_t length = strcspn(term, "+-(");
		char *end;

		*sum = (int64_t)((uint64_t)*sum + strtoull(term, &end, 0));
		if (end != term) {
			*text = end;
			continue;
		}
		if (*symbol || !length || length >= OPERAND_SYMBOL_SIZE || strpbrk(term, "@:"))
			return false;
		memcpy(symbol, term, length);
		*text = term + length;
	}
	return true;
}

/* `(base,index,scale)`, of which any may be missing. */
static bool parse_address(const char *text, struct probe_operand *out)
{
	char *end;

	if (*++text == '%' && (out->base = take_register(&text)) == OPERAND_NONE)
		return false;
	if (*text == ',' && (text++, out->index = take_register(&text)) >= OPERAND_SITE)
		return false;
	if (*text == ',') {
		out->scale = (uint8_t)strtol(text + 1, &end, 10);
		text = end;
	}
	return !strcmp(text, ")");
}

static bool parse_operand(const char *text, struct probe_operand *out, int64_t *displacement,
			  char symbol[OPERAND_SYMBOL_SIZE])
{
	if (*text == '%') {
		out->base = take_register(&text);
		return out->base < OPERAND_SITE && !*text;
	}
	out->is_in_memory = *text != '$';
	text += !out->is_in_memory;
	if (!take_displacement(&text, displacement, symbol) || (*text && !parse_address(text, out)))
		return false;
	/* The assembler makes a symbol's distance from %rip its address. */
	if (out->base != OPERAND_SITE)
		return true;
	out->base = OPERAND_NONE;
	return *symbol;
}

/* Between two calls there is no room, so the second is led to the thunk. */
static bool try_next_call(struct code_study *study, struct site *site)
{
	const uint8_t others = X86_IS_BRANCHED_TO | X86_IS_PINNED | X86_IS_MOVED;
	struct x86_instruction call;

	/* One so early may be led to the thunk of the function's entry. */
	if (site->address - site->function < ENDBR_SIZE + JUMP_SIZE ||
	    (*x86_marks(study, site->address + 1) & (X86_STARTS | others)) != X86_STARTS ||
	    !x86_decode(study->reader.decoder, site->address + 1, &call) || !x86_is_call(&call) ||
	    !x86_can_move(&call) || call.size > GOT_BRANCH_SIZE ||
	    (call.flow != X86_FLOW_CALL && call.base != X86_BASE_RIP))
		return false;
	site->detail[X86_DETAIL_FLAGS] |= X86_SITE_IS_AT_CALL;
	site->detail[X86_DETAIL_CALL_OFFSET] = 1;
	site->size = call.size;
	site->slot_offset = WORD;
	return true;
}

static bool plan(struct code_study *study, const struct elf_function *function, struct site *site,
		 struct site_list *found)
{
	return x86_is_studied(study, site->address) &&
	       *elf_file_code(study->module->file, site->address, 1) == OPCODE_NOP &&
	       (x86_plan_probe(study, function, site, found) || try_next_call(study, site));
}

const struct probing x86_64_probing = { parse_operand, plan };
