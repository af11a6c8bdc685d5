/* -E: which USDT probes are wanted, and what their sites capture. */
#pragma once

#include "utils/elf/usdt.h"
#include "utils/plan/capture/item.h"
#include "utils/trace/filter/pattern.h"

/* The names of the scheduler's events, which -E takes too, start with this. */
#define SCHEDULER_PROVIDER "linux:"

struct probe_selection;

/* Fails on a spec that is wrong. */
struct error *probe_selection_new(const string_vec *events, const struct pattern_style *style,
				  const struct calling_convention *convention,
				  struct probe_selection **out);
void probe_selection_free(struct probe_selection *selection);
/* Appends those of the file that are wanted, by address. */
void probe_selection_choose(struct probe_selection *selection, const struct elf_file *file,
			    usdt_probe_vec *out);
void probe_selection_warn_unmatched(const struct probe_selection *selection);

/* Appends its arguments, and the operands that they come from. Gives its name, to be freed. */
char *probe_selection_describe(const struct probe_selection *selection, const struct elf_file *file,
			       const struct elf_file *debug, const struct usdt_probe *probe,
			       capture_item_vec *items, operand_vec *operands);
