/* Which values a function's calls record, where each lies, and how it is to be shown. */
#pragma once

#include "utils/plan/capture/item.h"
#include "utils/plan/module_plan.h"
#include "utils/plan/options.h"

/* The names of its enumerators last as long as the planner. */
struct capture {
	struct capture_request request; /* but for its id */
	VEC(struct capture_target) targets;
	uint32_t target_bytes;
	const struct calling_convention *convention;
	uint64_t site; /* its ELF address */
	capture_item_vec arguments;
	capture_item_vec outputs; /* the arguments of -R: strings, which are read at the exit */
	bool has_result;
	struct capture_item result;
};

/* Finds the mistakes in the argument specs of the rules. */
struct error *capture_check_rules(const struct filter_rules *rules,
				  const struct calling_convention *convention);
/* Whether the rules name any function to capture, and whether they name this one. */
bool capture_rules_exist(const struct filter_rules *rules);
bool capture_rules_match(const struct filter_rules *rules, const struct pattern_subject *function);

/* For the site with this continuation, or NULL if it captures nothing. */
struct capture *module_plan_capture(const struct module_plan *plan, uint64_t continuation);
void capture_free(struct capture *capture);
