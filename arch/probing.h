/* What a port needs to hook USDT probes (utils/elf/usdt.h), beside emit() and its guest's
 * thunk_probe. */
#pragma once

#include "arch/arch.h"
#include "utils/protocol/capture.h"

#define OPERAND_SYMBOL_SIZE 128

struct probing {
	/*
	 * Reads an argument in the assembler's syntax. If it names a symbol, that goes to `symbol`,
	 * for the caller to add. Fills in all but the size. False if it cannot be evaluated.
	 */
	bool (*parse_operand)(const char *text, struct probe_operand *out, int64_t *displacement,
			      char symbol[OPERAND_SYMBOL_SIZE]);
	/*
	 * Completes a SITE_PROBE that has its addresses. It comes after plan_prologues(), and
	 * plan_exits() may yet drop the site.
	 */
	bool (*plan)(struct code_study *study, const struct elf_function *function,
		     struct site *site, struct site_list *found);
};

extern const struct probing x86_64_probing, aarch64_probing, arm_probing;

/* What the syntaxes of AArch64 and ARM share. These move `text` past what they find. */
bool operand_take(const char **text, const char *word);
bool operand_take_number(const char **text, int64_t *number);
/* It gives the DWARF number, and leaves `text` alone if there is no register. */
typedef bool operand_register_taker(const char **text, uint8_t *number, bool is_address);
/* A register, a number, `[base]`, `[base, offset]` or `[base, index, lsl shift]`. */
bool operand_parse_bracketed(const char *text, operand_register_taker *take_register,
			     struct probe_operand *out, int64_t *displacement);
