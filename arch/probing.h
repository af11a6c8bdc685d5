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
	/* Completes a SITE_PROBE that has its addresses. It comes after plan_prologues(). */
	bool (*plan)(struct code_study *study, const struct elf_function *function,
		     struct site *site, struct site_list *found);
};

extern const struct probing x86_64_probing, aarch64_probing;
